"""Keeps the engine's warnings, such as a fall to a slower path, for the page to show."""

import logging


class NoticeBoard(logging.Handler):
    """Each warning once, in the order of arrival."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.warnings:
            self.warnings.append(text)


NOTICES = NoticeBoard()
