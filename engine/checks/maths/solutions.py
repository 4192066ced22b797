"""Substitutes an answer's solutions into the equations of its prompt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sympy import Expr

from engine.checks.base.findings import Verdict
from engine.checks.maths import values
from engine.checks.maths.excuses import DISOWNED
from engine.checks.maths.expressions import CONVENTIONS, Ambiguity, Expression, readings_of
from engine.checks.maths.lexer import lex
from engine.checks.maths.roots import RootClaim, find_root_claims
from engine.checks.maths.sides import Equality, Side, find_equalities
from engine.checks.maths.values import Scope, Unreadable

_ASKS_TO_SOLVE = re.compile(
    r"\b(solve|solutions?|roots?|satisf\w+|(find|what is|value of)\W+[a-z]\b)"
    r"|^(?![\s\S]*[a-z]{2})",  # or it has no words at all
    re.IGNORECASE,
)
_TRIES_A_VALUE = re.compile(
    r"\b(tr(y|ying|ied)|test\w*|check\w*|guess\w*|plug\w*|substitut\w*|assum\w*|start\w*"
    r"|if|let|when|at|for|with|candidates?|possible|exclud\w*|undefined|vertex|axis)\b",
    re.IGNORECASE,
)
_TAKES_BACK = re.compile(
    rf"{DISOWNED.pattern}|\b(but|however|only|fail\w*|cannot|not|no|wait|instead|must)\b|n['’]t\b",
    re.IGNORECASE,
)
_WORST_FIRST: tuple[Verdict, ...] = ("error", "unchecked", "ok")


@dataclass(frozen=True)
class _Equation:
    left: Expression
    right: Expression
    source: str

    @property
    def variables(self) -> frozenset[str]:
        return self.left.variables | self.right.variables

    def sides(self, scope: Scope) -> tuple[Expr, Expr]:
        return self.left.value(scope), self.right.value(scope)


def check_solutions(
    prompt: str, text: str, claims: Sequence[RootClaim], sentences: Sequence[str]
) -> Iterator[tuple[RootClaim, Verdict, str]]:
    """Verdicts on those claims of the answer, `text`, that the prompt's equations can test."""
    lexemes = lex(prompt)
    stated = list(find_equalities(lexemes))
    given = _single_values(find_root_claims(lexemes, stated), exact=False)
    equations = [e for e in _equations(prompt, stated) if not e.variables <= given.keys()]
    unknowns = {name for equation in equations for name in equation.variables} - given.keys()
    only_unknown = min(unknowns) if len(unknowns) == 1 else ""
    known = _single_values(claims, exact=True) | given
    asks_to_solve = bool(_ASKS_TO_SOLVE.search(prompt))
    last_retraction = max((match.start() for match in _TAKES_BACK.finditer(text)), default=-1)
    last_sentences = {c.name or only_unknown: s for c, s in zip(claims, sentences, strict=True)}

    for claim, sentence in zip(claims, sentences, strict=True):
        name = claim.name or only_unknown
        usable = [e for e in equations if name in e.variables <= {name, *known}]
        if not usable or name in given or (not claim.name and not asks_to_solve):
            continue
        results = [_test(usable, name, root, claim.approximate, known) for root in claim.roots]
        verdict, message = min(results, key=lambda result: _WORST_FIRST.index(result[0]))
        # An earlier value may be a trial, or a candidate that the answer goes on to reject.
        is_final = sentence == last_sentences[name] or not (
            _TRIES_A_VALUE.search(sentence) or last_retraction > claim.start
        )
        if verdict == "error" and not (
            asks_to_solve and is_final and not DISOWNED.search(sentence)
        ):
            verdict, message = "unchecked", f"it may not be meant as a solution; {message}"
        yield claim, verdict, message


def _equations(prompt: str, stated: Sequence[Equality]) -> Iterator[_Equation]:
    for equality in stated:
        left, right = equality.left, equality.right
        if left.expression and right.expression and not (left.doubtful or right.doubtful):
            yield _Equation(left.expression, right.expression, equality.source(prompt))


def _single_values(claims: Sequence[RootClaim], exact: bool) -> dict[str, Expr]:
    """The variables that are given one value only; `exact` leaves out those that may be rounded."""
    options: dict[str, set[Expr | None]] = {}
    for claim in claims:
        for root in claim.roots:
            value = None
            if root.expression and not (root.doubtful or "±" in root.symbols):
                with suppress(Unreadable):
                    value = root.expression.value(Scope({}))
            is_rounded = exact and _rounding_place(root, claim.approximate)
            options.setdefault(claim.name, set()).add(None if is_rounded else value)
    return {
        name: found.pop()
        for name, found in options.items()
        if name and len(found) == 1 and None not in found
    }


def _rounding_place(root: Side, approximate: bool) -> Expr | None:
    literal = root.literal or next(iter(root.symbols[1:] if root.symbols[:1] == ["±"] else []), "")
    is_plain = literal[-1:].isdigit() and len(root.symbols) <= 2 and "%" not in root.symbols
    if not is_plain or not (approximate or "." in literal) or len(literal) > 40 or "e" in literal:
        return None
    return values.last_place(literal)


def _test(
    equations: Sequence[_Equation],
    name: str,
    root: Side,
    approximate: bool,
    known: Mapping[str, Expr],
) -> tuple[Verdict, str]:
    """Tests a stated value, or both values of a ±, against the prompt's equations."""
    # A system must hold as a whole. Equations in one variable are separate exercises.
    is_system = any(len(equation.variables) > 1 for equation in equations)
    results = []
    for sign in [frozenset[str](), frozenset({Ambiguity.MINUS})][: 1 + ("±" in root.symbols)]:
        each = [_substitute(e, name, root, sign, approximate, known) for e in equations]
        choose = min if is_system else max
        results.append(choose(each, key=lambda result: _WORST_FIRST.index(result[0])))
    verdict, message = min(results, key=lambda result: _WORST_FIRST.index(result[0]))
    if (verdict == "error" and root.doubtful) or root.partial:
        return "unchecked", "the words or symbols around a value may be part of it"
    return verdict, message


def _substitute(
    equation: _Equation,
    name: str,
    root: Side,
    sign: frozenset[str],
    approximate: bool,
    known: Mapping[str, Expr],
) -> tuple[Verdict, str]:
    assert root.expression
    expression, place = root.expression, _rounding_place(root, approximate)

    def sides(reading: frozenset[str], shift: Expr | int = 0) -> tuple[Expr, Expr]:
        value = expression.value(Scope({}, reading | sign)) + shift
        return equation.sides(Scope({**known, name: value}, reading))

    def has_root_within(reach: Expr, reading: frozenset[str]) -> bool:
        below, at, above = (a - b for a, b in (sides(reading, s) for s in (-reach, 0, reach)))
        return bool(below * above < 0 and min(below, above) < at < max(below, above))  # no pole

    try:
        left, right = sides(frozenset())
        value = expression.value(Scope({}, sign))
    except Unreadable as reason:
        return "unchecked", str(reason)
    excuse = ""
    is_precise = approximate or values.significant_digits(root.symbols[-1]) > 1
    for reading in readings_of(equation.left, equation.right, expression):
        if Ambiguity.MINUS in reading - equation.left.ambiguities - equation.right.ambiguities:
            continue
        with suppress(Unreadable):
            solves = values.equal(*sides(reading)) or bool(
                place and is_precise and has_root_within(place / 2, reading)
            )
            if solves and reading <= CONVENTIONS | {Ambiguity.MINUS}:
                return "ok", f"it solves {equation.source}"
            if solves:
                excuse = f"it solves {equation.source} only under an unusual reading"
            elif place and has_root_within(place, reading):
                excuse = f"it may be rounded from a solution of {equation.source}"
    if excuse:
        return "unchecked", excuse
    return "error", (
        f"{name} = {values.shown(value)} does not solve {equation.source}: the left side is "
        f"{values.shown(left)} and the right {values.shown(right)}"
    )
