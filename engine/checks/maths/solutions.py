"""Substitutes an answer's solutions into the equations of its prompt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sympy import Expr

from engine.checks.base.findings import Verdict
from engine.checks.maths import values
from engine.checks.maths.expressions import Expression
from engine.checks.maths.judge import DISOWNED, last_place, readings_of
from engine.checks.maths.lexer import lex
from engine.checks.maths.sides import Equality, find_equalities
from engine.checks.maths.values import Scope, Unreadable

_ASKS_TO_SOLVE = re.compile(
    r"\b(solve|solutions?|roots?|satisf\w+|(find|what is|value of)\W+[a-z]\b)"
    r"|^(?![\s\S]*[a-z]{2})",  # or it has no words at all
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Equation:
    left: Expression
    right: Expression
    source: str

    @property
    def variables(self) -> frozenset[str]:
        return self.left.variables | self.right.variables

    def sides(self, known: dict[str, Expr]) -> tuple[Expr, Expr]:
        return self.left.value(Scope(known)), self.right.value(Scope(known))


@dataclass(frozen=True)
class _Claim:
    index: int  # of the equality that makes it
    name: str
    options: list[Expr]  # two, with a plus-or-minus
    slack: Expr | None  # how far rounding may have moved it


def check_solutions(
    prompt: str, equalities: Sequence[Equality], sentences: Sequence[str]
) -> dict[int, tuple[Verdict, str]]:
    """Verdicts on those of the answer's equalities, by index, that give a variable a value."""
    stated = list(find_equalities(lex(prompt)))
    given = {claim.name: claim.options[0] for claim in _claims(stated)}
    equations = [e for e in _equations(prompt, stated) if not e.variables <= given.keys()]
    claims = [claim for claim in _claims(equalities) if claim.name not in given]
    # With several values for another variable, there is no telling which goes with which.
    for name in {claim.name for claim in claims}:
        own = [claim for claim in claims if claim.name == name]
        if len({option for claim in own for option in claim.options}) == 1 and not own[0].slack:
            given[name] = own[0].options[0]

    verdicts: dict[int, tuple[Verdict, str]] = {}
    last_sentences = {claim.name: sentences[claim.index] for claim in claims}
    for claim in claims:
        usable = [e for e in equations if claim.name in e.variables <= {claim.name, *given}]
        try:
            misses = [_miss(equation, claim, given) for equation in usable]
        except Unreadable:
            continue
        # A system must hold as a whole; equations in one variable are separate exercises.
        system = any(len(equation.variables) > 1 for equation in usable)
        if usable and not (any(misses) if system else all(misses)):
            verdicts[claim.index] = "ok", f"it solves {usable[misses.index('')].source}"
        elif usable and _ASKS_TO_SOLVE.search(prompt):
            sentence = sentences[claim.index]  # earlier values may be trials
            if sentence == last_sentences[claim.name] and not DISOWNED.search(sentence):
                verdicts[claim.index] = "error", next(filter(None, misses))
    return verdicts


def _equations(prompt: str, stated: Sequence[Equality]) -> Iterator[_Equation]:
    for equality in stated:
        left, right = equality.left, equality.right
        if left.expression and right.expression and not (left.doubtful or right.doubtful):
            yield _Equation(left.expression, right.expression, equality.source(prompt))


def _claims(equalities: Sequence[Equality]) -> Iterator[_Claim]:
    """ "x = 4", and the last link of "x = 8/2 = 4"."""
    name = None
    for index, equality in enumerate(equalities):
        left, right = equality.left, equality.right
        if not (index and equalities[index - 1].chained):
            alone = left.expression and len(left.expression.variables) == 1 and not left.doubtful
            bare = len(left.symbols) == 1 or (left.symbols[1:2] == ["_"] and len(left.symbols) == 3)
            name, first = (left.symbols[0] if alone and bare else None), index
        if equality.chained or not name or not right.expression or right.doubtful:
            continue
        signs = [r for r in readings_of(right.expression) if r <= {"minus"}]
        try:
            options = [right.expression.value(Scope({}, reading)) for reading in signs]
        except Unreadable:
            continue
        literal = right.literal or ""
        rounded = "." in literal or (literal and equality.sign.text == "≈")
        yield _Claim(first, name, options, last_place(literal) if rounded else None)


def _miss(equation: _Equation, claim: _Claim, given: dict[str, Expr]) -> str:
    """Empty if the claim solves the equation."""
    for option in claim.options:
        left, right = equation.sides(given | {claim.name: option})
        if values.equal(left, right):
            continue
        if claim.slack:
            nearby = (given | {claim.name: option + step} for step in (-claim.slack, claim.slack))
            below, above = (a - b for a, b in map(equation.sides, nearby))
            if below * above < 0:
                continue
        return (
            f"{claim.name} = {values.shown(option)} does not solve {equation.source}: the left "
            f"side is {values.shown(left)} and the right {values.shown(right)}"
        )
    return ""
