"""What the player shows of code while it settles: colours, line numbers, and whether it parses."""

import codecs
from collections.abc import Sequence
from itertools import groupby

from engine.checks.answer import check_code
from engine.checks.base.blocks import find_code
from mercury_ui.views.highlight import styled_lines

Segment = tuple[str, str, int]  # text, style, and the number of the code line that it starts


def parse_state(text: str) -> str | None:
    """Whether the code so far parses, as "ok" or "error", or None if there is none to parse."""
    verdicts = {finding.verdict for finding in check_code(text)}
    return "error" if "error" in verdicts else "ok" if "ok" in verdicts else None


def token_segments(pieces: Sequence[bytes]) -> dict[int, list[Segment]]:
    """For each settled position inside code, its text cut wherever the style or line changes."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    texts = [decoder.decode(piece) for piece in pieces]
    text = "".join(texts)
    lines = text.split("\n")
    marks = [[("", 0)] * (len(line) + 1) for line in lines]  # each character's style and number
    for block in find_code(text):
        for index, (margin, styled) in enumerate(
            zip(block.margins, styled_lines(block), strict=False)
        ):
            line = marks[block.first_line - 1 + index]
            line[margin : margin + len(styled)] = [(style, 0) for _, style in styled]
            line[0] = line[0][0], index + 1

    segments, remaining = {}, (mark for line in marks for mark in line)
    for position, token_text in enumerate(texts):
        marked = groupby(zip(token_text, remaining, strict=False), key=lambda pair: pair[1])
        parts = [("".join(c for c, _ in group), style, number) for (style, number), group in marked]
        if any(style or number for _, style, number in parts):
            segments[position] = parts
    return segments
