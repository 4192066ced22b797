"""The verdict on one equality.

It is `ok` if it is true as an ordinary reader takes it, `unchecked` if only a strained reading
makes it true, and an `error` if none does.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import sympy
from sympy import Expr

from engine.checks.base.findings import Verdict
from engine.checks.maths import values
from engine.checks.maths.excuses import DISOWNED, PART_OF_MORE, reason_to_doubt, reason_to_excuse
from engine.checks.maths.expressions import CONVENTIONS, Ambiguity, Expression, readings_of
from engine.checks.maths.sides import Equality, Side
from engine.checks.maths.values import Scope, Unreadable

STRAINED = "it is true only under an unusual reading of its notation"

_SAYS_ROUNDED = re.compile(r"\b(rounded|rounding|nearest)\b", re.IGNORECASE)
_ESTIMATES = re.compile(r"\b(round\w*|about|approx\w*|roughly|nearly|around)\b", re.IGNORECASE)
_ROUNDS_UP = re.compile(rf"{_ESTIMATES.pattern}|\b(least|need|requir|must)", re.IGNORECASE)
# Numerators and denominators of arbitrary points. Different functions rarely agree at all five.
_TRIAL_POINTS = ((137, 59), (-211, 97), (31, 83), (1009, 61), (-1733, 71))


@dataclass(frozen=True)
class _Comparison:
    """The values of an equality's sides under one reading."""

    actual: Expr  # of the side that does the arithmetic
    claimed: Expr
    place: Expr | None  # of the claimed number's last digit, if it could be a rounding

    @property
    def gap(self) -> Expr:
        return abs(self.actual - self.claimed)

    @property
    def is_exact(self) -> bool:
        return values.equal(self.actual, self.claimed)

    @property
    def is_nearest(self) -> bool:
        """Whether the claim is the actual value rounded half up."""
        if self.place is None:
            return False
        rounds_up = abs(self.claimed) > abs(self.actual)
        return bool(self.gap <= self.place / 2 if rounds_up else self.gap < self.place / 2)


def judge(
    equality: Equality, sentence: str, rewriting: bool = False, ends_text: bool = False
) -> tuple[Verdict, str]:
    """The verdict and its message.

    With `rewriting`, each step claims to be an identity. With `ends_text`, the result may have
    lost its last digits.
    """
    left, right = equality.left, equality.right
    if not (left.expression and right.expression):
        return "unchecked", "its notation is beyond this check"
    try:
        if left.expression.variables | right.expression.variables:
            return _judge_variables(
                equality, left.expression, right.expression, sentence, rewriting
            )
        return _judge_numbers(equality, left.expression, right.expression, sentence, ends_text)
    except Unreadable as reason:
        return "unchecked", str(reason)


def _judge_variables(
    equality: Equality, left: Expression, right: Expression, sentence: str, rewriting: bool
) -> tuple[Verdict, str]:
    if equality.left.doubtful or equality.right.doubtful:
        return "unchecked", PART_OF_MORE
    signs = (reading for reading in readings_of(left, right) if reading <= {Ambiguity.MINUS})
    if all(_is_identity(left, right, reading) for reading in signs):
        doubt = reason_to_doubt(equality)
        return ("unchecked", doubt) if doubt else ("ok", "an identity")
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


def _is_identity(left: Expression, right: Expression, reading: frozenset[str]) -> bool:
    names = sorted(left.variables | right.variables)
    agreed = 0
    for trial in range(len(_TRIAL_POINTS)):
        point = {
            name: sympy.Rational(*_TRIAL_POINTS[(trial + 2 * n) % 5]) + sympy.Rational(n, 101)
            for n, name in enumerate(names)
        }
        try:
            if not values.equal(*(side.value(Scope(point, reading)) for side in (left, right))):
                return False
        except values.TooLarge:
            raise
        except Unreadable:
            continue  # outside its domain
        agreed += 1
    return agreed >= 2


def _judge_numbers(
    equality: Equality, left: Expression, right: Expression, sentence: str, ends_text: bool
) -> tuple[Verdict, str]:
    # The side that does the arithmetic gives the right value. The other side is the claim.
    worked, claim = equality.left, equality.right
    if worked.literal and not claim.literal:
        worked, claim, left, right = claim, worked, right, left

    def compare(reading: frozenset[str]) -> _Comparison:
        actual, claimed = left.value(Scope({}, reading)), right.value(Scope({}, reading))
        if not claim.literal or worked.literal:
            return _Comparison(actual, claimed, None)
        written = values.number(claim.literal)
        scale = abs(claimed) / written if written else 1  # 1/100 for a percentage
        return _Comparison(actual, claimed, values.last_place(claim.literal) * scale)

    usual = frozenset[str]({Ambiguity.PERCENT_SIGN} if _scales_to_percent(worked, claim) else ())
    comparisons = {usual: compare(usual)}
    for reading in readings_of(left, right):
        with suppress(Unreadable):
            comparisons[reading] = comparisons.get(reading) or compare(reading)

    def agrees(found: _Comparison | None) -> bool:
        announced = equality.sign.text == "≈" or bool(_SAYS_ROUNDED.search(sentence))
        return bool(found and (found.is_exact or _is_fair_rounding(found, claim, announced)))

    conventions = _conventions(equality)
    signs = [frozenset(), (left.ambiguities | right.ambiguities) & {Ambiguity.MINUS}]
    for reading, found in comparisons.items():
        is_ordinary = reading - conventions == usual
        if is_ordinary and all(agrees(comparisons.get(reading | sign)) for sign in signs):
            if doubt := reason_to_doubt(equality):
                return "unchecked", doubt
            rounding = f"a fair rounding of {values.shown(found.actual)}"
            return "ok", "true" if found.is_exact else rounding

    for reading, found in comparisons.items():
        if Ambiguity.PERCENT_SIGN in reading - usual and _takes_a_percentage(worked, found):
            continue
        if found.is_exact or _may_be_rounded(found, sentence):
            rounding = f"it may be rounded from {values.shown(found.actual)}"
            return "unchecked", rounding if reading == usual and not found.is_exact else STRAINED
    actual, claimed = comparisons[usual].actual, comparisons[usual].claimed
    if excuse := reason_to_excuse(equality, worked, claim, actual, claimed, sentence):
        return "unchecked", excuse
    if ends_text and claim.literal and values.shown(actual).startswith(values.shown(claimed)):
        return "unchecked", "it may be unfinished"
    side = "left" if worked is equality.left else "right"
    return "error", f"the {side} side is {values.shown(actual)}"


def _conventions(equality: Equality) -> frozenset[str]:
    """In "180 - 60 = 120°" the sign is a label, but not next to π or a function."""
    lexemes = [*equality.left.lexemes, *equality.right.lexemes]
    if any(lexeme.kind == "name" and lexeme.text != "frac" for lexeme in lexemes):
        return CONVENTIONS
    return CONVENTIONS | {Ambiguity.DEGREE_SIGN}


def _scales_to_percent(worked: Side, claim: Side) -> bool:
    """Whether it has the customary form "3/4 * 100 = 75%"."""
    symbols = worked.symbols
    times_100 = symbols[-2:] == ["*", "100"] or symbols[:2] == ["100", "*"]
    return times_100 and bool(claim.literal) and "%" in claim.symbols and "%" not in symbols


def _takes_a_percentage(worked: Side, found: _Comparison) -> bool:
    """Whether % has to mean a hundredth, as in "15% of 80". In "2 * 20% = 40" it may be a label."""
    symbols = worked.symbols
    if not {"%", "*"} <= set(symbols) or ("100", "%") in pairwise(symbols):
        return False
    return worked.says_of or bool(abs(found.claimed) > 100)


def _is_fair_rounding(found: _Comparison, claim: Side, announced: bool) -> bool:
    """A rounding that the text does not announce must keep decimals and two significant digits."""
    if not (found.is_nearest and found.claimed and claim.literal):
        return False
    if announced:
        return True
    has_decimals = "." in claim.literal or "%" in claim.symbols
    if not has_decimals or values.significant_digits(claim.literal) < 2:
        return False
    # A decimal that could have been written out in full is only rounded to cents or finer.
    scale = 10 ** max(lexeme.scale for lexeme in claim.lexemes)
    is_fine = values.last_place(claim.literal) * 100 <= scale and found.gap * 100 <= abs(
        found.actual
    )
    return bool(is_fine) or not values.terminates(found.actual / scale)


def _may_be_rounded(found: _Comparison, sentence: str) -> bool:
    """Whether the claim is the value rounded coarsely, truncated, or rounded up for a reason."""
    if found.place is None:
        return False
    is_truncated = abs(found.claimed) < abs(found.actual)
    if found.is_nearest or (
        found.gap < found.place and (is_truncated or _ROUNDS_UP.search(sentence))
    ):
        return True
    return bool(_ESTIMATES.search(sentence) and found.gap <= _last_nonzero_place(found.claimed) / 2)


def _last_nonzero_place(value: Expr) -> Expr:
    digits = str(abs(value)) if value.is_Integer else ""
    zeros = len(digits) - len(digits.rstrip("0"))
    return sympy.Integer(10**zeros if zeros else 0)
