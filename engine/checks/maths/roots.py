"""Finds the values that a text gives a variable: "x = 2, 7", "x ∈ {2, 7}", "the roots are 2"."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from engine.checks.maths.lexer import Lexeme
from engine.checks.maths.sides import Equality, Side, right_side

_MOST_LEXEMES = 200  # in one list of values
_SEPARATORS = frozenset({",", ";", "，", "、", "or", "and", "或", "和"})
_FILLERS = frozenset({"$", "quad", "qquad", "maybe", "also"})
_VERBS = frozenset({"is", "gives", "has"})  # a value before one of these starts a new clause
_INTRODUCTIONS = frozenset(
    {(noun, verb) for noun in ("roots", "solutions") for verb in ("are", ":")}
    | {("solution", "is"), ("root", "is")}
)
# Before "roots are", these words show that the values are something else: "the sum of the roots".
_QUALIFIERS = frozenset({"of", "square", "cube", "possible", "rational", "candidate", "potential"})


@dataclass(frozen=True)
class RootClaim:
    """A statement that a variable has one or more values."""

    name: str  # empty if the text does not name the variable
    start: int
    sign: Lexeme  # the equals sign or the verb
    roots: Sequence[Side]  # a doubtful one may be no root, but the start of the next clause
    approximate: bool = False

    @property
    def end(self) -> int:
        """The offset after its last value."""
        return max(x.end for x in self.roots[-1].lexemes if x.kind != "word")


def find_root_claims(lexemes: Sequence[Lexeme], equalities: Sequence[Equality]) -> list[RootClaim]:
    """Every claim among the lexemes, in the order of the text."""
    claims = [*_from_equalities(lexemes, equalities), *_from_words(lexemes)]
    return sorted((claim for claim in claims if claim.roots), key=lambda claim: claim.start)


def _from_equalities(
    lexemes: Sequence[Lexeme], equalities: Sequence[Equality]
) -> Iterator[RootClaim]:
    """In a chain such as "x = 8/2 = 4", the last link gives the value."""
    first = None
    for equality in equalities:
        first = first or equality
        if equality.chained:
            continue
        at = bisect_left(lexemes, first.sign.start, key=lambda lexeme: lexeme.start)
        if variable := _variable(first.left, lexemes[max(at - 7, 0) : at]):
            at = bisect_left(lexemes, equality.sign.end, key=lambda lexeme: lexeme.start)
            roots = _values_from(lexemes, at)
            yield RootClaim(
                variable.text, variable.start, first.sign, roots, equality.sign.text == "≈"
            )
        first = None


def _variable(left: Side, before: Sequence[Lexeme]) -> Lexeme | None:
    """The letter of a left side such as "x", "x_1" or "x_{1,2}"."""
    if [lexeme.text for lexeme in before[1:]] == list("_{1,2}") and before[0].kind == "letter":
        return before[0]
    alone = left.expression and len(left.expression.variables) == 1 and not left.doubtful
    bare = len(left.symbols) == 1 or (left.symbols[1:2] == ["_"] and len(left.symbols) == 3)
    return next((x for x in left.lexemes if x.kind == "letter"), None) if alone and bare else None


def _from_words(lexemes: Sequence[Lexeme]) -> Iterator[RootClaim]:
    for at in range(1, len(lexemes) - 1):
        subject, verb, following = lexemes[at - 1 : at + 2]
        if subject.kind == "letter" and verb.text == "in" and following.text == "{":
            yield RootClaim(subject.text, subject.start, verb, _values_from(lexemes, at + 1))
        elif (subject.text, verb.text) in _INTRODUCTIONS and not any(
            lexeme.text in _QUALIFIERS for lexeme in lexemes[max(at - 3, 0) : at]
        ):
            yield RootClaim("", subject.start, verb, _values_from(lexemes, at + 1))


def _values_from(lexemes: Sequence[Lexeme], start: int) -> list[Side]:
    """The values listed from `start`: with commas, "or" or "and" between them, or one a line."""
    rest = lexemes[start : start + _MOST_LEXEMES]
    opening = _leading(rest, _FILLERS | {":", "\n"})
    in_column = opening[:2] == [":", "\n"] or (lexemes[start - 1].text == ":" and "\n" in opening)
    if "\n" in opening and not in_column:
        return []
    separators = _SEPARATORS | {"\n"} if in_column else _SEPARATORS
    rest = rest[len(opening) :]
    is_set = bool(rest) and rest[0].text == "{" and not right_side(rest).expression
    rest = rest[is_set:]
    found: list[Side] = []
    while True:
        side = right_side(
            list(takewhile(lambda x: x.text not in separators and x.kind != "equals", rest))
        )
        rest = rest[len(side.lexemes) :]
        if not side.expression or (rest and rest[0].kind == "equals"):
            return found
        if side.expression.variables and not (found and side.lexemes[0].kind == "number"):
            return found
        runs_on = bool(side.units) or bool(_leading(rest, _VERBS))
        if (found and (runs_on or found[-1].doubtful)) or (not is_set and _is_split(side, rest)):
            side = replace(side, doubtful=True)
        found.append(side)
        if [lexeme.text for lexeme in rest[:2]] == ["(", "or"]:
            rest = rest[1:]
        between = _leading(rest, separators | _FILLERS)
        if separators.isdisjoint(between):
            return found
        rest = rest[len(between) :]


def _is_split(side: Side, rest: Sequence[Lexeme]) -> bool:
    """Whether the value and the next may be one number, as in "2,5" and "2 and 1/2"."""
    if len(rest) < 2 or side.lexemes[-1].kind != "number" or rest[1].kind != "number":
        return False
    is_decimal = rest[0].text == "," and side.lexemes[-1].end + 1 == rest[1].start
    return is_decimal or (rest[0].text == "and" and [x.text for x in rest[2:3]] == ["/"])


def _leading(lexemes: Sequence[Lexeme], texts: frozenset[str]) -> list[str]:
    return list(takewhile(texts.__contains__, (lexeme.text for lexeme in lexemes)))
