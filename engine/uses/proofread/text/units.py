"""Splits a text into the units that the proofreader keeps, replaces or deletes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

PROSE, PYTHON, JAVASCRIPT = "prose", "python", "javascript"
# Stands for a word that is missing, until a pass fills it. No real text holds a lone surrogate.
GAP = "\ud800"

# "fixed" is never edited: a number, a link, a string or a comment. "break" is a line break with
# the indentation after it. "end" closes every text, so that something can be inserted there.
Kind = Literal["word", "sign", "fixed", "break", "gap", "end"]


class Unit(NamedTuple):
    """A word or a sign, with the space before it."""

    start: int  # of its space, in the text's characters
    space: str
    word: str
    kind: Kind

    @property
    def text(self) -> str:
        """All its characters."""
        return self.space + self.word

    @property
    def end(self) -> int:
        """Where the next unit starts."""
        return self.start + len(self.space) + len(self.word)


class Change(NamedTuple):
    """A text to put in place of a span of characters."""

    start: int
    end: int
    text: str


def apply_changes(text: str, changes: Iterable[Change]) -> tuple[str, list[Change]]:
    """The changed text, and the changes that would undo these. None may overlap another."""
    parts, undoing, done, length = [], [], 0, 0
    for start, end, new in sorted(changes):
        parts += [text[done:start], new]
        length += start - done
        undoing.append(Change(length, length + len(new), text[start:end]))
        length, done = length + len(new), end
    return "".join([*parts, text[done:]]), undoing


def _unit_pattern(fixed: str, word: str, sign: str) -> re.Pattern[str]:
    kinds = rf"(?P<break>[\r\n]\s*)|(?P<gap>{GAP})|(?P<fixed>{fixed})|(?P<word>{word})"
    return re.compile(rf"([^\S\r\n]*)(?:{kinds}|(?P<sign>{sign})|(?P<end>\Z))", re.VERBOSE)


_LETTERS = r"(?:[^\W\d_]|[\u0300-\u036f\u00ad])+"
_PROSE = _unit_pattern(
    fixed=rf"""
        ```[\s\S]*?(?:```|\Z) | `[^`\r\n]{{1,300}}`        # code
      | </?[A-Za-z][^<>\r\n]{{0,300}}> | &\w+;               # markup
      | \{{\{{?[\w. ]{{1,80}}\}}\}}?                         # placeholders
      | (?:[A-Za-z]\.){{2,}} | \.\.+ | [\#@$]\w+ | (?<![\w-])--?[a-z][\w-]*  # "p.m.", tags, flags
      | (?=[\w.:+~%-]{{0,200}}?(?:[\d_@\\]|\w\.[a-z]|:/|/[\w.~-]*[/.]\w)|/\w+/)
        [^\s"“”<>()\[\]`{GAP}]*[\w/%]                       # numbers, links, addresses and paths
    """,
    word=rf"{_LETTERS}(?:['’]{_LETTERS})*|(?<=\w\ )['’](?:s|m|d|re|ve|ll)\b",
    sign=r"[^\s\w\x00-\x7f‘’“”\ud800]+|\S",
)
_OPERATORS = (
    r"===|!==|\*\*=?|//=?|<<=?|>>>?=?|[-+*/%&|^<>=!:]=|=[<>]|->|&&|\|\||\+\+|--|\?[?.]|\.\.\."
)
_NAME, _NUMBER = r"(?:[^\W\d]|\$)[\w$]*", r"\d\w*(?:\.\d\w*)?"
_WORDS = {PYTHON: rf"else\ if\b|{_NAME}", JAVASCRIPT: _NAME}  # so one edit can make it "elif"
_STRING = r""" [rRbBuUfF]{0,2}(?:"(?:\\[\s\S]|[^"\\\r\n])*"|'(?:\\[\s\S]|[^'\\\r\n])*') """
_COMMENTS = {
    PYTHON: r"""\#[^\r\n]* | [rRbBuUfF]{0,2}(?:\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?''') | \\\r?\n""",
    JAVASCRIPT: r"""//[^\r\n]* | /\*[\s\S]*?\*/ | `(?:\\.|[^`\\])*`
        | (?:(?<=[(,=:!])|(?<=[(,=:&|]\ )|(?<=return\ ))
          /(?:\\.|\[[^\]\r\n]*\]|[^/\\\r\n\[])+/[a-z]*  # a regular expression
    """,
}
_CODE, _CODE_WITHOUT_STRINGS = (
    {
        language: _unit_pattern(
            rf"{comment}|{strings}{_NUMBER}", _WORDS[language], rf"{_OPERATORS}|\S"
        )
        for language, comment in _COMMENTS.items()
    }
    for strings in (f"{_STRING}|", "")
)
_INTERPOLATING = re.compile(r"""`|[rR]?[fF][rR]?["']""")
_INTERPOLATED = re.compile(r"(?<!\{)\{([^{}\"'`:!\r\n]+)")
QUOTES = ('"', "'")


def split_units(text: str, language: str) -> list[Unit]:
    """The units, which add up to the text exactly. The last is of the kind "end"."""
    if language == PROSE:
        return [*_matches(_PROSE, text, 0, len(text)), _end_of(text)]
    units: list[Unit] = []
    for line in lines_of(list(_matches(_CODE[language], text, 0, len(text)))):
        # With a quote left over, nobody can tell which of a line's quotes belong together.
        if any(unit.word in QUOTES for unit in line):
            units += _matches(_CODE_WITHOUT_STRINGS[language], text, line[0].start, line[-1].end)
        else:
            units += (part for unit in line for part in _opened(unit, text, language))
    return [*units, _end_of(text)]


def _matches(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[Unit]:
    for match in pattern.finditer(text, start, end):
        if (kind := match.lastgroup or "end") != "end":
            yield Unit(match.start(), match[1], match[kind], kind)  # type: ignore[arg-type]


def _end_of(text: str) -> Unit:
    space = text[len(text.rstrip()) :]
    space = "" if "\n" in space or "\r" in space else space
    return Unit(len(text) - len(space), space, "", "end")


def _opened(unit: Unit, text: str, language: str) -> Iterator[Unit]:
    """A string such as f"{name}" in parts, so that the names in it can be edited."""
    start, space = unit.start, unit.space
    if unit.kind == "fixed" and _INTERPOLATING.match(unit.word):
        for inner in _INTERPOLATED.finditer(text, unit.start, unit.end):
            for name in _matches(_CODE[language], text, *inner.span(1)):
                if name.kind == "word" and (language == PYTHON or text[inner.start() - 1] == "$"):
                    yield Unit(start, space, text[start + len(space) : name.start], "fixed")
                    yield name
                    start, space = name.end, ""
    yield unit._replace(start=start, space=space, word=text[start + len(space) : unit.end])


def lines_of(units: Sequence[Unit]) -> Iterator[Sequence[Unit]]:
    """The units of each line. Every line but the first starts with its break."""
    starts = [0, *(n for n, unit in enumerate(units) if n and unit.kind == "break")]
    for start, end in zip(starts, [*starts[1:], len(units)], strict=True):
        if start < end:
            yield units[start:end]


def indent_of(unit: Unit) -> str:
    """The indentation of the line that this unit starts."""
    return re.split(r"[\r\n]", unit.word)[-1] if unit.kind == "break" else unit.space


_SENTENCE_ENDS = (".", "?", "!")
# A window ends at the first good place after the fewest units, and anywhere after the most.
WINDOW_UNITS = {PROSE: (24, 110), PYTHON: (120, 260), JAVASCRIPT: (120, 260)}


def windows_of(units: Sequence[Unit], language: str) -> list[range]:
    """The stretches that the model reads one by one: a few sentences, or a function or two."""
    fewest, most = WINDOW_UNITS[language]
    windows, start, last = [], 0, len(units) - 1
    for place in range(1, last):
        unit, size = units[place], place - start
        if language == PROSE:
            follows_stop = units[place - 1].word in _SENTENCE_ENDS and unit.text[:1].isspace()
            is_good = follows_stop or unit.word.count("\n") > 1
            is_good = is_good and len(units[place - 2].word) > 2  # not "Dr." or an initial
        else:
            is_good = unit.kind == "break" and unit.word[-1] in "\r\n"
        is_due = size >= most or (size >= 0.7 * most and unit.kind == "break")
        if (is_good and size >= fewest and last - place > fewest // 4) or is_due:
            windows.append(range(start, place))
            start = place
    return [*windows, range(start, last)]
