"""Finds the strings and comments that span lines, so that a fence inside one ends no block."""

import re
from collections.abc import Iterator
from functools import cache

_LONGEST_STRING = 20_000
_QUOTED = r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_CHARACTER = r"'(?:\\.|[^'\\\n])'"
_BACKTICK = r"(?<!`)`(?!``)"
_C_FAMILY = r'/\*|R"[^\s()]{0,16}\(', rf"//.*|{_QUOTED}"
_JAVASCRIPT = rf"/\*|{_BACKTICK}", rf"//.*|{_QUOTED}|```+"
# For each language: what opens a long string or comment, and what hides such an opener.
_SYNTAX = {
    "python": ("\"\"\"|'''", rf"#.*|{_QUOTED}"),
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "c": _C_FAMILY,
    "cpp": _C_FAMILY,
    "java": (r'/\*|"""', rf"//.*|{_QUOTED}"),
    "go": _JAVASCRIPT,
    "rust": (r'/\*|\br#*"|"', rf"//.*|{_CHARACTER}"),
    "bash": (r"(?<!<)<<-? ?['\"]?[A-Za-z_]\w*['\"]?|['\"]", r"(?<!\S)#.*|\\."),
}
LANGUAGES_WITH_STRINGS = frozenset(_SYNTAX)


@cache
def _scanner(language: str) -> re.Pattern[str]:
    opener, skipped = _SYNTAX[language]
    return re.compile(rf"(?P<opener>{opener})|{skipped}|\n")


def _closer(opener: str, language: str) -> str:
    """A pattern for the rest of the string or comment that `opener` begins."""
    if opener.startswith("<<"):  # a here-document
        word = re.sub(r"\W", "", opener)
        return rf".*?\n[ \t>]*{word}(?=\s|$)"
    if opener.startswith('R"'):
        return rf'.*?\){re.escape(opener[2:-1])}"'
    if opener.startswith("r"):
        return f'.*?"{opener[1:-1]}'
    if opener == "/*":
        return r".*?\*/"
    if opener == "`":
        return r"(?:\\.|[^\\])*?`" if language != "go" else ".*?`"
    if (opener, language) == ("'", "bash"):
        return ".*?'"
    return rf"(?:\\.|[^\\])*?{opener}"


def code_line_ends(text: str, start: int, language: str) -> Iterator[int]:
    """The offset of each line end from `start` that is outside strings and comments.

    The text's end counts as a line end. It stops early at a string that is never closed.
    """
    offset = start
    while token := _scanner(language).search(text, offset):
        offset = token.end()
        if token[0] == "\n":
            yield token.start()
        elif opener := token["opener"]:
            rest = re.compile(_closer(opener, language), re.DOTALL).match(
                text, offset, offset + _LONGEST_STRING
            )
            if not rest:
                return
            offset = rest.end()
    yield len(text)
