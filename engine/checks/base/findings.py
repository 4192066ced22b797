"""What a check says about one code block or one equality."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

Verdict = Literal["ok", "error", "unchecked"]


@dataclass(frozen=True)
class Finding:
    """A verdict, with its place in the text and its reason."""

    verdict: Verdict
    line: int  # in the whole text, from 1
    column: int  # in characters, from 1
    message: str
    kind: Literal["code", "math"]
    subject: str  # the language, or the equality as it was written


class LineIndex:
    """Converts offsets in a text to lines and columns."""

    def __init__(self, text: str) -> None:
        # The offset of each line, and then that of a line after the last.
        self.starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))

    def locate(self, offset: int) -> tuple[int, int]:
        """The line and the column, both from 1."""
        line = bisect_right(self.starts, offset)
        return line, offset - self.starts[line - 1] + 1
