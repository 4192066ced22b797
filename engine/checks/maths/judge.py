"""The verdict on one equality. It is an error only if no fair reading makes it true."""

import re
from collections.abc import Iterator
from itertools import combinations

import sympy
from sympy import Expr

from engine.checks.base.findings import Verdict
from engine.checks.maths import values
from engine.checks.maths.expressions import Expression
from engine.checks.maths.sides import Equality, Side
from engine.checks.maths.values import Scope, Unreadable

DISOWNED = re.compile(
    r"\b(false|wrong|incorrect\w*|untrue|mistake\w*|contradict\w*|impossible|extraneous"
    r"|reject\w*|discard\w*|suppose|mod|modulo|binary|octal|hexadecimal|base[- ](\d+|two))\b"
    r"|(\bnot|\bnever|n['’]t) (\w+ )?(true|right|correct|equal|valid|solution|work|hold|say|write)"
    r"|\\[pb]?mod|\\neq|≠",
    re.IGNORECASE,
)
_ROUNDED = re.compile(r"\b(round\w*|about|approx\w*|roughly|nearly|around)\b", re.IGNORECASE)
_ROUNDED_UP = re.compile(rf"{_ROUNDED.pattern}|\b(least|need|requir|must)", re.IGNORECASE)
_MEASURES = re.compile(
    r"(cent|penn(y|ie)|nickel|dime|dollar|sec(ond)?|min(ute)?|h(ou)?r|day|week|month|year|inch(e)?"
    r"|foot|feet|ft|yard|mile|(milli|centi|kilo)?(met(er|re)|gram|lit(er|re))|[mck]m|[mk]g|ml|[mgl]"
    r"|ounce|oz|pound|lb|ton|cup|pint|quart|gallon|[kmgt]b|pair|degree|radian)s?"
)
# A polynomial that is not zero all but never vanishes at these.
_TRIAL_POINTS = ((137, 59), (-211, 97), (31, 83), (1009, 61), (-1733, 71))


def readings_of(*expressions: Expression) -> Iterator[frozenset[str]]:
    """The usual reading first, then those that differ in one or two points."""
    ambiguities = sorted(frozenset().union(*(e.ambiguities for e in expressions)))
    for count in range(3):
        yield from map(frozenset, combinations(ambiguities, count))


def last_place(literal: str) -> Expr:
    digits, _, exponent = literal.lower().partition("e")
    return sympy.Integer(10) ** (int(exponent or 0) - len(digits.partition(".")[2]))


def judge(equality: Equality, sentence: str, rewriting: bool = False) -> tuple[Verdict, str]:
    """`rewriting`: the task was to expand or simplify, so each step claims an identity."""
    left, right = equality.left, equality.right
    if not (left.expression and right.expression):
        return "unchecked", "its notation is beyond this check"
    try:
        if left.expression.variables | right.expression.variables:
            return _judge_variables(
                equality, left.expression, right.expression, sentence, rewriting
            )
        return _judge_numbers(equality, left.expression, right.expression, sentence)
    except Unreadable as reason:
        return "unchecked", str(reason)


def _judge_variables(
    equality: Equality, left: Expression, right: Expression, sentence: str, rewriting: bool
) -> tuple[Verdict, str]:
    if equality.left.doubtful or equality.right.doubtful:
        return "unchecked", "the words around it may be part of it"
    if _is_identity(left, right):
        return "ok", "an identity"
    plain = not (left.ambiguities | right.ambiguities or DISOWNED.search(sentence))
    if rewriting and plain and left.variables == right.variables and equality.sign.text == "=":
        point = {name: sympy.Integer(n) for n, name in enumerate(sorted(left.variables), 2)}
        ours, theirs = left.value(Scope(point)), right.value(Scope(point))
        if not values.equal(ours, theirs):
            where = ", ".join(f"{name} = {value}" for name, value in point.items())
            return "error", (
                f"at {where} the left side is {values.shown(ours)} and the right "
                f"{values.shown(theirs)}"
            )
    return "unchecked", "it depends on its variables"


def _is_identity(left: Expression, right: Expression) -> bool:
    names = sorted(left.variables | right.variables)
    agreed = 0
    for trial in range(len(_TRIAL_POINTS)):
        point = {
            name: sympy.Rational(*_TRIAL_POINTS[(trial + 2 * n) % 5]) + sympy.Rational(n, 101)
            for n, name in enumerate(names)
        }
        try:
            if not values.equal(left.value(Scope(point)), right.value(Scope(point))):
                return False
        except values.TooLarge:
            raise
        except Unreadable:
            continue  # outside its domain
        agreed += 1
    return agreed >= 2


def _judge_numbers(
    equality: Equality, left: Expression, right: Expression, sentence: str
) -> tuple[Verdict, str]:
    # The worked side has the right value; the other is the claim.
    worked, claim = equality.left, equality.right
    if worked.literal and not claim.literal:
        worked, claim, left, right = claim, worked, right, left
    pairs = [
        (left.value(Scope({}, reading)), right.value(Scope({}, reading)), reading)
        for reading in readings_of(left, right)
    ]
    if any(values.equal(actual, claimed) for actual, claimed, _ in pairs):
        return "ok", "true"
    excuse = _excuse(equality, worked, claim, pairs[0][0], sentence)
    for actual, claimed, reading in pairs if claim.literal and not worked.literal else []:
        place = last_place(claim.literal or "")
        if "%" in claim.symbols and "unit" not in reading:
            place /= 100
        gap = abs(actual - claimed)
        if gap < place / 2 or (gap == place / 2 and abs(claimed) > abs(actual)):
            return "ok", f"a fair rounding of {values.shown(actual)}"
        if gap < place and (abs(claimed) < abs(actual) or _ROUNDED_UP.search(sentence)):
            excuse = f"it may be rounded from {values.shown(actual)}"
        elif gap <= abs(actual) / 100 and _has_rounded_input(worked):
            excuse = "it starts from rounded numbers"
        elif _ROUNDED.search(sentence) and gap <= _last_nonzero_place(claimed) / 2:
            excuse = f"it may be rounded from {values.shown(actual)}"
    if excuse:
        return "unchecked", excuse
    side = "left" if worked is equality.left else "right"
    return "error", f"the {side} side is {values.shown(pairs[0][0])}"


def _excuse(equality: Equality, worked: Side, claim: Side, actual: Expr, sentence: str) -> str:
    """Why unequal sides may still be no mistake."""
    if worked.doubtful or claim.doubtful:
        return "the words around it may be part of the sum"
    if equality.sign.text == "≈":
        return "it is only an estimate"
    if DISOWNED.search(sentence):
        return "the text may not be asserting it"
    if worked.literal and claim.literal:
        return "it equates two amounts, with no sum to check"
    if claim is equality.left and (claim.units or equality.chained):
        return "its left side may be a label"  # "2 kg = 2 * 1000 = 2000 g"
    measures = [{u.rstrip("s") for u in s.units if _MEASURES.fullmatch(u)} for s in (worked, claim)]
    if measures[0] != measures[1] or len(measures[0]) > 1:
        claimed = claim.expression.value(Scope({})) if claim.expression else actual
        if _differ_by_a_conversion(actual, claimed) or (
            all(measures) and not measures[0] & measures[1]
        ):
            return "its units may be converted"
    is_share = len(worked.symbols) == 3 and worked.symbols[1] == "/" and 0 < actual < 1
    if is_share and (worked.units or claim.units) and claim.literal and float(claim.literal) > 1:
        return "it equates a share with an amount"
    numbers = [lexeme.text for lexeme in equality.right.lexemes if lexeme.kind == "number"]
    if equality.chained and len(numbers) > 1 and values.equal(values.number(numbers[0]), actual):
        return "it is a running total"
    return ""


def _differ_by_a_conversion(actual: Expr, claimed: Expr) -> bool:
    factors = (7, 12, 16, 24, 60, 100, 1000, 3600)
    return any(
        values.equal(a * f, b) for f in factors for a, b in [(actual, claimed), (claimed, actual)]
    )


def _has_rounded_input(side: Side) -> bool:
    return any(re.fullmatch(r"3\.14|1\.41|1\.73|\d*\.(33|66|67|\d{3,})", s) for s in side.symbols)


def _last_nonzero_place(value: Expr) -> int:
    digits = str(abs(value)) if value.is_Integer else ""
    return int(10 ** (len(digits) - len(digits.rstrip("0")))) if digits.endswith("0") else 0
