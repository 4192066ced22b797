"""Sums, products, derivatives and definite integrals, worked out numerically.

Symbolic methods can run for minutes; these stop when the scope's steps are spent.
"""

import operator
from collections.abc import Callable
from functools import cache, partial, reduce

import sympy
from sympy import Expr
from sympy.integrals.quadrature import gauss_legendre

from engine.checks.maths import values
from engine.checks.maths.values import Scope, Unreadable, Value

_STEP = sympy.Rational(1, 10**13)


def derivative(body: Value, variable: str) -> Value:
    """The derivative of `body`, by a central difference."""

    def value(scope: Scope) -> Expr:
        if variable not in scope.variables:
            raise Unreadable(f"{variable} has no value")
        at = scope.variables[variable]
        above, below = (body(scope.binding(variable, at + step)) for step in (_STEP, -_STEP))
        return scope.settle(((above - below) / (2 * _STEP)).evalf(values.DIGITS))

    return value


def _series(
    join: Callable[[Expr, Expr], Expr], empty: int, body: Value, name: str, low: Value, high: Value
) -> Value:
    def value(scope: Scope) -> Expr:
        total = sympy.Integer(empty)
        first, last = (values.whole(limit(scope), values.MOST_STEPS) for limit in (low, high))
        for index in range(first, last + 1):
            total = scope.settle(join(total, body(scope.binding(name, sympy.Integer(index)))))
        return total

    return value


@cache
def _quadrature(points: int) -> list[tuple[Expr, Expr]]:
    return list(zip(*gauss_legendre(points, values.DIGITS), strict=True))


def _integral(body: Value, name: str, low: Value, high: Value) -> Value:
    def value(scope: Scope) -> Expr:
        start, half = low(scope), (high(scope) - low(scope)) / 2

        def estimate(points: int) -> Expr:
            terms = (
                weight * body(scope.binding(name, start + half * (x + 1)))
                for x, weight in _quadrature(points)
            )
            return scope.settle(half * reduce(values.add, terms))

        rough, fine = estimate(13), estimate(16)
        if not values.equal(rough, fine):
            raise Unreadable("the integral is too hard to evaluate")
        return fine

    return value


RANGED: dict[str, Callable[[Value, str, Value, Value], Value]] = {
    "sum": partial(_series, values.add, 0),
    "prod": partial(_series, operator.mul, 1),
    "int": _integral,
}
