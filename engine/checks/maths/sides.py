"""Finds the expression on each side of an equals sign, among words and units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from engine.checks.maths.expressions import Expression, Malformed, parse
from engine.checks.maths.lexer import Lexeme

_MOST_LEXEMES = 160  # a side
_MOST_UNIT_WORDS = 5


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Next to a number, these words are part of the sum.
_ARITHMETIC_WORDS = _words(
    "plus minus times over twice double triple half halves third thirds quarter quarters fourth "
    "fifth squared cubed divided multiplied dozen dozens hundred thousand million billion percent "
    "root power factorial mod modulo remainder choose negative point k"
)
_COUNTED_WORDS = _words("times quarter quarters point")  # these are also things that are counted
# Before a number, a link after one of these words is part of the sum too: "half of", "more than".
_LINKS = _words("of by than from")
_LINKED_WORDS = _ARITHMETIC_WORDS | _words("more less fewer subtracted sum product % )")
_NEVER_UNITS = _words("and or so then but is are was were be has have had if because gives which")


@dataclass(frozen=True)
class Side:
    """The expression on one side of an equals sign, with its units."""

    lexemes: Sequence[Lexeme]  # with its units
    expression: Expression | None
    units: frozenset[str] = frozenset()
    doubtful: bool = False  # what surrounds it may belong to it, so it is never an error
    partial: bool = False  # what surrounds it probably does, so it is never ok either

    @property
    def symbols(self) -> list[str]:
        """The text of its lexemes, without words and braces."""
        return [x.text for x in self.lexemes if x.kind != "word" and x.text not in "{}"]

    @property
    def labels(self) -> set[str]:
        """The words that directly follow a value: "hours" in "3 hours a week"."""
        return {b.text for a, b in pairwise(self.lexemes) if a.ends_value and b.kind == "word"}

    @property
    def says_of(self) -> bool:
        """Whether it multiplies with the word "of", which the lexer has turned into "*"."""
        return any(x.text == "*" and x.end - x.start == 2 for x in self.lexemes)

    @property
    def literal(self) -> str | None:
        """The number, if the side is no more than one."""
        numbers = [x.text for x in self.lexemes if x.kind == "number"]
        return (
            numbers[0]
            if [s for s in self.symbols if s not in "-%°()"] == numbers[:1] != []
            else None
        )


@dataclass(frozen=True)
class Equality:
    """An equals sign and its two sides."""

    left: Side
    sign: Lexeme
    right: Side
    chained: bool  # another equals sign follows the right side

    def source(self, text: str) -> str:
        """As it was written, on one line, without the words after its result."""
        result = [lexeme for lexeme in self.right.lexemes if lexeme.kind != "word"]
        start = (self.left.lexemes or [self.sign])[0].start
        start -= text[start - 1 : start] == "$" and not self.sign.latex
        return one_line(text[start : (result or [self.sign])[-1].end])


def one_line(source: str) -> str:
    """The source without line breaks and alignment marks."""
    return " ".join(source.replace("&", "").split())


def find_equalities(lexemes: Sequence[Lexeme]) -> Iterator[Equality]:
    """One equality for each equals sign that makes a claim."""
    # The "=" under a sum, as in _{i=1}, is no claim.
    signs = [
        index
        for index, lexeme in enumerate(lexemes)
        if lexeme.kind == "equals"
        and [x.text for x in lexemes[index - 3 : index - 1]] != ["_", "{"]
    ]
    edges = [-1, *signs, len(lexemes)]
    for previous, index, following in zip(edges, signs, edges[2:], strict=False):
        before, after = lexemes[previous + 1 : index], lexemes[index + 1 : following]
        right = right_side(after)
        chained = len(right.lexemes) == len(after) and following < len(lexemes)
        yield Equality(_left_side(before), lexemes[index], right, chained)


def _within_clause(lexemes: Sequence[Lexeme]) -> list[Lexeme]:
    return list(takewhile(lambda lexeme: lexeme.kind != "stop", lexemes))


def _left_side(before: Sequence[Lexeme]) -> Side:
    clause = _within_clause(before[: -_MOST_LEXEMES - 1 : -1])[::-1]
    for start in range(len(clause)):
        if side := _read(clause[start:]):
            outside = before[: len(before) - len(clause) + start][-2:]
            partial = side.partial or _continues_left(outside, side)
            doubtful = side.doubtful or partial or _may_continue_left(clause[:start], side)
            return replace(side, doubtful=doubtful, partial=partial)
    return Side(clause[-12:], None)


def right_side(after: Sequence[Lexeme]) -> Side:
    """The longest expression that the lexemes begin with."""
    clause = _within_clause(after[:_MOST_LEXEMES])
    for stop in range(len(clause), 0, -1):
        if side := _read(clause[:stop]):
            partial = side.partial or _continues_right(clause[stop - 1], after[stop : stop + 3])
            # In "1 - 2/3 = 1/3 of 150", the "of" is no part of the sum.
            return replace(side, doubtful=side.doubtful or partial or side.says_of, partial=partial)
    return Side(clause[:12], None)


def _read(lexemes: Sequence[Lexeme]) -> Side | None:
    """The lexemes as one expression, with the words after its numbers set aside as units."""
    kept: list[Lexeme] = []
    units: list[str] = []
    for is_unit, group in groupby(range(len(lexemes)), lambda index: _in_unit(lexemes, index)):
        run = [lexemes[index] for index in group]
        if not is_unit:
            if units and run[0].kind not in ("operator", "close"):
                return None
            kept += run
            continue
        words = [lexeme.text for lexeme in run if lexeme.kind != "operator"]
        if not (kept and kept[-1].ends_value) or len(words) > _MOST_UNIT_WORDS:
            return None
        if _NEVER_UNITS & set(words):
            return None
        units += words
    try:
        side = Side(lexemes, parse(kept), frozenset(units), bool(_ARITHMETIC_WORDS & set(units)))
    except Malformed:
        return None
    return replace(side, partial=bool(side.labels & _ARITHMETIC_WORDS - _COUNTED_WORDS))


def _in_unit(lexemes: Sequence[Lexeme], index: int) -> bool:
    """Words, and what joins them: "miles/hour", "$5/day", "t-shirts", "cm^2"."""
    lexeme = lexemes[index]
    before = lexemes[index - 1] if index else None
    after = lexemes[index + 1] if index + 1 < len(lexemes) else None
    if lexeme.text in ("/", "-") and after and after.kind == "word":
        return lexeme.end == after.start or bool(before and before.kind == "word")
    if lexeme.text == "^":
        return bool(before and before.kind == "word" and after and after.text in ("2", "3"))
    if lexeme.kind == "number":
        return bool(before and before.text == "^" and _in_unit(lexemes, index - 1))
    return lexeme.kind == "word"


def _continues_left(outside: Sequence[Lexeme], side: Side) -> bool:
    """Whether what stands before the side looks like more of the same sum."""
    if not outside:
        return False
    first = side.lexemes[0]
    earlier, last = outside[max(len(outside) - 2, 0)], outside[-1]
    if last.kind == "stop":
        # "1,5 + 2" has a decimal comma, and "3 +" runs on from the line before.
        split_number = earlier.kind == "number" and last.text in ",.:" and last.end == first.start
        return split_number or (earlier.kind == "operator" and earlier.text in "+-*/÷")
    if last.kind == "open":
        return earlier.kind in ("name", "unknown", "operator")
    if last.kind in ("letter", "close"):
        return last.end == first.start or first.text in ("-", "(")
    return (
        last.kind != "word"
        or (last.text == "and" and earlier.kind == "number" and side.symbols[1:2] == ["/"])
        or (last.end == first.start and last.text.isascii())
        or last.text in _ARITHMETIC_WORDS
        or (last.text in _LINKS and (earlier.kind == "number" or earlier.text in _LINKED_WORDS))
    )


def _may_continue_left(in_clause: Sequence[Lexeme], side: Side) -> bool:
    """Whether the clause has weaker signs that the sum starts earlier, such as an operator."""
    if not in_clause or in_clause[-1].kind == "open":
        return False
    same_phrase = takewhile(lambda lexeme: lexeme.text not in _NEVER_UNITS, reversed(in_clause))
    return (
        in_clause[-1].kind != "word"
        or (side.lexemes[0].text == "-" and in_clause[-1].text not in _NEVER_UNITS)
        or any(lexeme.text in ("+", "*", "÷", "/") for lexeme in same_phrase)
    )


def _continues_right(last: Lexeme, outside: Sequence[Lexeme]) -> bool:
    """Whether what follows the side looks like more of the same sum."""
    if not outside:
        return False
    first, second = outside[0], outside[min(1, len(outside) - 1)]
    if first.kind == "stop":
        split_number = first.text in ",:" and second.kind == "number" and second.start == first.end
        return split_number or (first.latex and second.text in ("+", "-", "*"))
    if first.kind in ("word", "close"):
        return first.text == "and" and "/" in [x.text for x in outside[2:3]]  # "3 and 1/2"
    if last.kind == "word":
        names_operator = last.text in _ARITHMETIC_WORDS and first.kind == "number"
        return names_operator or (first.kind == "operator" and first.text in "+*")
    return not (first.kind == "open" and not first.latex and first.start > last.end)
