"""Keeps the engine's warnings, such as a fall to a slower path, for the page to show."""

import logging

from typing_extensions import override


class NoticeBoard(logging.Handler):
    """A log handler that keeps each warning once, in the order of arrival."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.warnings: list[str] = []

    @override
    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.warnings:
            self.warnings.append(text)


NOTICES = NoticeBoard()
