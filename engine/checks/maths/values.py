"""SymPy arithmetic whose every step has a bounded cost.

A value is an exact rational, or a 40-digit float once it is irrational. Sizes are checked before
each step, so nothing needs a time-out.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import sympy
from sympy import Expr

DIGITS = 40
_MOST_BITS = 4000
_LARGEST = sympy.Float(2) ** _MOST_BITS
MOST_STEPS = 6000
_STEPS_A_FLOAT = 8


class Unreadable(Exception):
    """The expression cannot be given a value. The message says why."""


class TooLarge(Unreadable):
    def __init__(self) -> None:
        super().__init__("too large to evaluate")


@dataclass
class Scope:
    variables: dict[str, Expr]
    readings: frozenset[str] = frozenset()  # the less usual meanings of ambiguous notation
    steps: list[int] = field(default_factory=lambda: [0])  # shared with inner scopes

    def binding(self, name: str, value: Expr) -> "Scope":
        return Scope(self.variables | {name: value}, self.readings, self.steps)

    def settle(self, value: Expr) -> Expr:
        """Counts a step, and brings its result back to a real number of bounded size."""
        self.steps[0] += 1 if value.is_Rational else _STEPS_A_FLOAT
        if self.steps[0] > MOST_STEPS:
            raise TooLarge
        if value.is_Rational:
            if _bits(value) > _MOST_BITS:
                raise TooLarge
            return value
        value = value.evalf(DIGITS)
        if not (value.is_Float or value.is_zero):
            raise Unreadable("it has no real value")
        if abs(value) > _LARGEST or 0 < abs(value) < 1 / _LARGEST:
            raise TooLarge
        return value


Value = Callable[[Scope], Expr]


def _bits(value: Expr) -> int:
    return int(max(value.p.bit_length(), value.q.bit_length()))


def number(text: str) -> Expr:
    if len(text) > 200 or len(text.lower().partition("e")[2].lstrip("+-")) > 3:
        raise TooLarge
    exact = Fraction(text)
    return sympy.Rational(exact.numerator, exact.denominator)


def power(base: Expr, exponent: Expr) -> Expr:
    if abs(exponent) > _MOST_BITS:
        raise TooLarge
    if base.is_Rational and exponent.is_Integer:
        if (_bits(base) - 1) * abs(exponent) > _MOST_BITS:
            raise TooLarge
        return base**exponent
    if base < 0 and exponent.is_Rational and exponent.q % 2:  # an odd root is real
        return (-1) ** (exponent.p % 2) * power(-base, exponent)
    return base.evalf(DIGITS) ** exponent.evalf(DIGITS)


def whole(value: Expr, most: int) -> int:
    if not value.is_Integer or value < 0:
        raise Unreadable("it needs a whole number")
    if value > most:
        raise TooLarge
    return int(value)


def apply(function: Callable[[Expr], Expr], argument: Expr) -> Expr:
    if function is not sympy.log and abs(argument) > _MOST_BITS:
        raise TooLarge
    result = function(argument.evalf(DIGITS))
    if function is sympy.tan and abs(result) > 10**20:
        raise Unreadable("it has no real value")
    return sympy.S.Zero if function is not sympy.exp and abs(result) < 1e-35 else result


def equal(left: Expr, right: Expr) -> bool:
    if left.is_Rational and right.is_Rational:
        return bool(left == right)
    return bool(abs(left - right) <= max(abs(left), abs(right), 1e-12) * 1e-18)


def shown(value: Expr) -> str:
    if value.is_Integer and abs(value) < 10**30:
        return str(value)
    decimal = sympy.sstr(value.evalf(10), full_prec=False).removesuffix(".0")
    if value.is_Rational and 10**6 % value.q and value.q < 1000 and abs(value) < 10**6:
        return f"{value} (about {decimal})"
    return str(decimal)
