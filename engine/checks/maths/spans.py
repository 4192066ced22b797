"""Finds LaTeX in Markdown, and tells it from prices and from code."""

import re
from dataclasses import dataclass

from engine.checks.base.blocks import find_code

HIDDEN = "\0"

_CODE_SPAN = re.compile(r"(?<!`)(`{1,16})(?!`)[^\n]+?(?<!`)\1(?!`)")
_OPENER = re.compile(
    r"\\[\\$]|\$\$?|\\[(\[]"
    r"|\\begin\{((?:align|alignat|aligned|equation|gather|cases|[pbv]?matrix)\*?)\}"
)
_CLOSERS = {"$$": "$$", "\\(": "\\)", "\\[": "\\]"}
_DOLLAR_BODY = re.compile(r"((?:\\.|[^$\\\n\0]){1,500})\$(?!\.?\d)")
_LONGEST = 5000


@dataclass(frozen=True)
class Span:
    """Where one LaTeX formula stands in a text."""

    start: int  # with its delimiters
    end: int
    tex_start: int  # without them
    tex_end: int
    display: bool
    closed: bool = True


def hide_code(text: str) -> str:
    """The text with each character of code replaced, so that offsets still hold."""
    lines = text.split("\n")
    for block in find_code(text):
        for index in block.lines:
            kept = block.lead if index == block.lines.start else ""
            lines[index] = kept.ljust(len(lines[index]), HIDDEN)
    return _CODE_SPAN.sub(lambda match: HIDDEN * len(match[0]), "\n".join(lines))


def find_spans(prose: str) -> list[Span]:
    """The formulas in `prose`, which is a text that has been through `hide_code`."""
    spans = []
    offset = 0
    while opener := _OPENER.search(prose, offset):
        span = _inline_dollars(prose, opener) if opener[0] == "$" else _delimited(prose, opener)
        offset = span.end if span else opener.end()
        spans += [span] if span else []
    return spans


def _delimited(prose: str, opener: re.Match[str]) -> Span | None:
    closer = f"\\end{{{opener[1]}}}" if opener[1] else _CLOSERS.get(opener[0])
    if closer is None:  # an escape
        return None
    start, after = opener.span()
    display = opener[0] != "\\("
    reach = prose[after : after + _LONGEST].partition(HIDDEN)[0]
    body, closed, _ = reach.partition(closer)
    # A delimiter left open must not swallow the next formula, or the prose before it.
    if (
        not closed
        or _opens_again(opener[0], body)
        or re.search(r"\n\s*\n[A-Z][a-z]+,? [a-z]", body)
    ):
        end = after + len(reach.partition("\n")[0] if not display else reach.partition("\n\n")[0])
        end = min(end, after + len(body.partition(opener[0])[0]))
        is_maths = opener[0] != "$$" or re.search(r"[\\^_=]", prose[after:end])
        return Span(start, end, after, end, display, closed=False) if is_maths else None
    end = after + len(body) + len(closer)
    if opener[1]:
        return Span(start, end, start, end, display)
    return Span(start, end, after, after + len(body), display) if body.strip() else None


def _opens_again(opener: str, body: str) -> bool:
    return opener in _CLOSERS and opener in body.replace("\\\\", "")


def _inline_dollars(prose: str, opener: re.Match[str]) -> Span | None:
    match = _DOLLAR_BODY.match(prose, opener.end())
    if not match or not (body := match[1]).strip():
        return None
    has_command = re.search(r"\\[a-zA-Z]|[\^_]", body)
    has_words = re.search(r"(?<![\\\w])[a-z]{2,} | [a-z]{3,}|[^\x00-\u2e7f]", body)
    lopsided = body[0].isspace() != body[-1].isspace()
    dangling = body.rstrip()[-1] in "+-–*/=(,:×" and not has_command
    before = prose[max(opener.start() - 1, 0) : opener.start()]
    priced = body.lstrip()[0].isdigit() or body[0].isspace() or before.isdigit()
    if lopsided or dangling or (priced and has_words and not has_command):
        return None
    return Span(opener.start(), match.end(), opener.end(), match.end(1), display=False)
