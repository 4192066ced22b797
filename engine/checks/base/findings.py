"""What a check says about one code block or one equality."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["ok", "error", "unchecked"]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    line: int  # in the whole text, from 1
    column: int  # in characters, from 1
    message: str
    kind: Literal["code", "math"]
    subject: str  # the language, or the equality as it was written


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
