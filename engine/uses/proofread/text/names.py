"""Which names a program defines. It reads lines, not a syntax tree, since the code is broken."""

import builtins
import keyword
import math
from collections.abc import Iterator, Sequence

from engine.uses.proofread.choices.kinds import CLOSERS, OPENERS
from engine.uses.proofread.text.units import JAVASCRIPT, PYTHON, Unit, indent_of, lines_of

KEYWORDS = {
    PYTHON: frozenset(keyword.kwlist),
    JAVASCRIPT: frozenset({
        "async", "await", "break", "case", "catch", "class", "const", "continue", "default",
        "delete", "do", "else", "export", "extends", "false", "finally", "for", "from", "function",
        "if", "import", "in", "instanceof", "let", "new", "null", "of", "return", "static",
        "super", "switch", "this", "throw", "true", "try", "typeof", "undefined", "var", "void",
        "while", "yield",
    }),
}  # fmt: skip
BUILTINS = {
    PYTHON: frozenset([*dir(builtins), "self", "cls", "match", "case", "__file__"]),
    JAVASCRIPT: frozenset({
        "Array", "Boolean", "Date", "Error", "Infinity", "JSON", "Map", "Math", "NaN", "Number",
        "Object", "Promise", "RegExp", "Set", "String", "Symbol", "TypeError", "alert",
        "arguments", "console", "document", "exports", "fetch", "isNaN", "module", "parseFloat",
        "parseInt", "process", "require", "setInterval", "setTimeout", "window",
    }),
}  # fmt: skip
_REACH = 60  # units. Looking no further along a line keeps minified code linear.
_DEFINE_ALL = ("def", "import", "from", "global", "nonlocal", "case")  # the rest of their line
_DEFINE_NEXT = ("class", "as", "function")
# The names between one of these words and the sign or word that ends their list.
_DEFINE_UNTIL = {"for": ("in", "of", "=", ";"), "lambda": (":",), "catch": (")",)}
_DEFINE_UNTIL |= dict.fromkeys(("const", "let", "var"), ("=", "in", "of", ";"))
_DEFINE_UNTIL |= {"function": (")",)}


def defined_names(units: Sequence[Unit]) -> set[str]:
    """The names that are given a meaning somewhere. When in doubt, it counts a name in."""
    return {name for words in _words_by_line(units) for name in _defined_in(words)}


def names_used_early(units: Sequence[Unit]) -> set[str]:
    """The names that are used before any line defines them, as `n` is in a first `n = n + 1`."""
    defined, early = set[str](), set[str]()
    for words in _words_by_line(units):
        here = {*_defined_in(words)}
        reassigned = {words[0]} & {*words[2:]} if words[1:2] == ["="] else set()
        early |= ({*words} - here | reassigned) - defined
        defined |= here
    return early


def scope_of(units: Sequence[Unit], name: str) -> range:
    """The units of the function in which a name first stands, or else all of them."""
    first = next(place for place, unit in enumerate(units) if unit.word == name)
    starts = [0, *(place for place, unit in enumerate(units) if place and unit.kind == "break")]
    lines = list(zip(starts, lines_of(units), strict=True))
    depth = math.inf
    for start, line in reversed([pair for pair in lines if pair[0] <= first]):
        if len(indent_of(line[0])) < depth:
            depth = len(indent_of(line[0]))
            is_function = any(unit.word in ("def", "function", "=>") for unit in line)
            is_its_name = first < start + len(line) and all(
                u.word != "(" for u in units[start:first]
            )
            if is_function and not is_its_name:
                later = (pair for pair in lines if pair[0] > first and _starts_statement(pair[1]))
                ends = (at for at, other in later if len(indent_of(other[0])) <= depth)
                return range(start, next(ends, len(units)))
    return range(len(units))


def _starts_statement(line: Sequence[Unit]) -> bool:
    return len(line) > 1 and (line[1].kind == "word" or line[1].word == "@")


def is_variable(units: Sequence[Unit], place: int) -> bool:
    """Whether a word could be a variable: not an attribute or a keyword argument."""
    before, after = units[place - 1], units[place + 1]
    if units[place].kind != "word" or before.word in (".", "?."):
        return False
    start = max(place - _REACH, 0)
    start = next((n + 1 for n in range(place, start, -1) if units[n].kind == "break"), start)
    words = [unit.word for unit in units[start:place]]
    is_in_call = words.count("(") > words.count(")") and words[0] not in ("def", "for", "function")
    return not (is_in_call and after.word == "=" and before.word in ("(", ","))


def _words_by_line(units: Sequence[Unit]) -> Iterator[list[str]]:
    lines = ([unit.word for unit in line if unit.kind != "break"] for line in lines_of(units))
    return filter(None, lines)


def _defined_in(words: Sequence[str]) -> Iterator[str]:
    is_method = words[-2:] == [")", "{"] and words[0] not in KEYWORDS[JAVASCRIPT] | {"}"}
    if words[0] in _DEFINE_ALL or words[:2] == ["async", "def"] or is_method:
        yield from words
    for place, word in enumerate(words):
        rest = words[place + 1 : place + _REACH]
        if word in _DEFINE_NEXT:
            yield from rest[:1]
        if word in _DEFINE_UNTIL:
            ends = [n for n, later in enumerate(rest) if later in _DEFINE_UNTIL[word]]
            yield from rest[: min(ends, default=len(rest))]
        if word in ("=", ":=", "=>") and place:
            yield from _targets(words[max(place - _REACH, 0) : place], is_arrow=word == "=>")


def _targets(words: Sequence[str], is_arrow: bool) -> Iterator[str]:
    """What a sign after these words gives a value to: `a` and `b` in `a, b`, but none in `a[b]`."""
    if words[-1] == ")" or (words[-1] == "]" and words[0] == "["):
        start = max((n for n, word in enumerate(words) if word in "(["), default=0)
        yield from words[start:]
    elif is_arrow:
        yield words[-1]
    else:
        depth = 0
        for before, word, after in zip(["", *words], words, [*words[1:], "="], strict=False):
            depth += (word in OPENERS) - (word in CLOSERS)
            if before != "." and (after == "=" or (after in (",", ":") and not depth)):
                yield word
