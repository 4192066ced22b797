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
    """The expression would take too many bits or steps to evaluate."""

    def __init__(self) -> None:
        super().__init__("too large to evaluate")


@dataclass
class Scope:
    """The variables, readings and step count of one evaluation."""

    variables: dict[str, Expr]
    readings: frozenset[str] = frozenset()  # the ambiguities that take their less usual meaning
    steps: list[int] = field(default_factory=lambda: [0])  # shared with inner scopes

    def binding(self, name: str, value: Expr) -> "Scope":
        """An inner scope in which `name` has `value`."""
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
    """The exact value of a written number."""
    if len(text) > 200 or len(text.lower().partition("e")[2].lstrip("+-")) > 3:
        raise TooLarge
    exact = Fraction(text)
    return sympy.Rational(exact.numerator, exact.denominator)


def add(left: Expr, right: Expr) -> Expr:
    """The sum, which is zero if two floats cancel to within their rounding error."""
    total = left + right
    cancels = not total.is_Rational and abs(total) * 10**30 <= abs(left)
    return sympy.S.Zero if cancels else total


def power(base: Expr, exponent: Expr) -> Expr:
    """The real value of `base` raised to `exponent`."""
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
    """The value as an integer from 0 to `most`."""
    if not value.is_Integer or value < 0:
        raise Unreadable("it needs a whole number")
    if value > most:
        raise TooLarge
    return int(value)


def apply(function: Callable[[Expr], Expr], argument: Expr) -> Expr:
    """A SymPy function's value, with rounding noise near zero removed."""
    if function is not sympy.log and abs(argument) > _MOST_BITS:
        raise TooLarge
    result = function(argument.evalf(DIGITS))
    if function is sympy.tan and abs(result) > 10**20:
        raise Unreadable("it has no real value")
    return sympy.S.Zero if function is not sympy.exp and abs(result) < 1e-35 else result


def equal(left: Expr, right: Expr) -> bool:
    """Whether two values are equal: exactly if rational, and else to 18 digits."""
    if left.is_Rational and right.is_Rational:
        return bool(left == right)
    return bool(abs(left - right) <= max(abs(left), abs(right)) * 1e-18)


def last_place(literal: str) -> Expr:
    """The place value of a written number's last digit: 1/100 for "3.14"."""
    digits, _, exponent = literal.lower().partition("e")
    return sympy.Integer(10) ** (int(exponent or 0) - len(digits.partition(".")[2]))


def significant_digits(literal: str) -> int:
    """How many digits a written number has after its leading zeros."""
    return len(literal.lower().partition("e")[0].replace(".", "").lstrip("0"))


def terminates(value: Expr) -> bool:
    """Whether the value is a decimal of at most 12 places."""
    if value.is_Rational:
        return bool(10**12 % value.q == 0)
    return equal(value * 10**12, sympy.floor(value * 10**12 + sympy.S.Half)) and abs(value) < 1e4


def shown(value: Expr) -> str:
    """The value as a message prints it."""
    if value.is_Integer and abs(value) < 10**30:
        return str(value)
    decimal = sympy.sstr(value.evalf(10), full_prec=False).removesuffix(".0")
    if value.is_Rational and 10**6 % value.q and value.q < 1000 and abs(value) < 10**6:
        return f"{value} (about {decimal})"
    return str(decimal)
