"""A recursive-descent parser from lexemes to functions of a scope.

SymPy's own LaTeX parsers read neither prose nor units, turn unknown commands into symbols, and
evaluate while they parse, with no limit on size.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from itertools import combinations

import sympy
from sympy import Expr

from engine.checks.maths import calculus, values
from engine.checks.maths.lexer import FUNCTIONS, Lexeme
from engine.checks.maths.values import Scope, Unreadable, Value

_END = Lexeme("stop", "", -1, -1)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TRIGONOMETRIC = {"sin": sympy.sin, "cos": sympy.cos, "tan": sympy.tan}
_DEEPEST = 60
_SMALLEST_IN_DEGREES = 10  # sin(30) is read in degrees, and sin(1) in radians


class Ambiguity(StrEnum):
    """Notation with two meanings; each comment gives the less usual one."""

    PERCENT_SIGN = auto()  # % is only a label, so 75% is 75
    DEGREE_SIGN = auto()  # ° is only a label, so 90° is 90
    ANGLE_UNIT = auto()  # an angle with no unit is in the other of degrees and radians
    MARKUP = auto()  # 80 + 10% is 88
    MINUS = auto()  # ± is a minus
    GROUPING = auto()  # 6/2(1+2) is 1
    MIXED_NUMBER = auto()  # 2\frac{1}{2} is a product
    SCHOOL_PI = auto()  # π is 3.14
    NATURAL_LOG = auto()  # log has base e
    BINARY_LOG = auto()  # log has base 2


# Readers accept these meanings as readily as the usual ones.
CONVENTIONS = frozenset({Ambiguity.MARKUP, Ambiguity.SCHOOL_PI, Ambiguity.NATURAL_LOG})


class Malformed(Exception):
    """The lexemes are not one expression."""


@dataclass(frozen=True)
class Expression:
    """A parsed expression, ready to be evaluated in a scope."""

    value: Value
    variables: frozenset[str]
    ambiguities: frozenset[str]  # those that could change its value


def parse(lexemes: Sequence[Lexeme]) -> Expression:
    """Reads all the lexemes as one expression, or raises `Malformed`."""
    parser = _ExpressionParser(lexemes)
    value = parser.sum()
    if parser.peek() is not _END:
        raise Malformed
    return Expression(value, frozenset(parser.variables), frozenset(parser.ambiguities))


def readings_of(*expressions: Expression) -> Iterator[frozenset[str]]:
    """The usual reading first, then those that differ from it in one or two ambiguities."""
    ambiguities = sorted(frozenset().union(*(e.ambiguities for e in expressions)))
    for count in range(3):
        yield from map(frozenset, combinations(ambiguities, count))


def _combine(function: Callable[..., Expr], *operands: Value) -> Value:
    return lambda scope: scope.settle(function(*(operand(scope) for operand in operands)))


def _constant(value: Expr) -> Value:
    return lambda scope: scope.settle(value)


def _radians(degrees: Expr) -> Expr:
    return degrees * sympy.pi / 180


def _bare_angle(angle: Value, is_constant: bool, usual: bool) -> Value:
    """An angle with no unit, in radians, by its usual reading or by the other."""

    def convert(size: Expr) -> Expr:
        looks_like_degrees = is_constant and bool(abs(size) >= _SMALLEST_IN_DEGREES)
        return _radians(size) if looks_like_degrees == usual else size

    return _combine(convert, angle)


class _ExpressionParser:
    def __init__(self, lexemes: Sequence[Lexeme]) -> None:
        self.rest = list(reversed(lexemes))
        self.last = _END
        self.variables: set[str] = set()
        self.ambiguities: set[str] = set()
        self.depth = 0
        self.in_integral = False
        self.in_angle = False

    def peek(self, ahead: int = 0) -> Lexeme:
        return self.rest[-1 - ahead] if ahead < len(self.rest) else _END

    def take(self, *texts: str) -> bool:
        if self.peek() is _END or (texts and self.peek().text not in texts):
            return False
        self.last = self.rest.pop()
        return True

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise Malformed

    def either(self, reading: Ambiguity, usual: Value, other: Value) -> Value:
        self.ambiguities.add(reading)
        return lambda scope: (other if reading in scope.readings else usual)(scope)

    def sum(self) -> Value:
        value = self.product()
        has_amount = self.last.text != "%"
        while self.take("+", "-", "±"):
            sign, remaining = self.sign(), len(self.rest)
            term = _combine(operator.mul, sign, self.product())
            added = _combine(values.add, value, term)
            if has_amount and self.last.text == "%" and remaining - len(self.rest) == 2:
                marked_up = _combine(lambda amount, rate: amount * (1 + rate), value, term)
                added = self.either(Ambiguity.MARKUP, added, marked_up)
            value = added
        return value

    def sign(self) -> Value:
        plus, minus = _constant(sympy.S.One), _constant(sympy.S.NegativeOne)
        if self.last.text == "±":
            return self.either(Ambiguity.MINUS, plus, minus)
        return plus if self.last.text == "+" else minus

    def product(self) -> Value:
        value = self.signed()
        divided: tuple[Value, Value] | None = None  # the operands, if the last step divided
        was_spaced = False  # whether that division was set off, by spaces or as ÷
        while True:
            end_before = self.last.end
            explicit = self.take("*", "/", "÷")
            spaced = self.last.text == "÷" or self.peek().start - end_before > 1
            if not explicit and not self.starts_factor():
                return value
            divides = explicit and self.last.text != "*"
            step = operator.truediv if divides else operator.mul
            factor = self.signed() if explicit else self.power()
            before, value = value, _combine(step, value, factor)
            if divided and (divides or not explicit):  # "6 / 1/2" and "6/2(1+2)" have two readings
                grouped = _combine(operator.truediv, divided[0], _combine(step, divided[1], factor))
                if divides and was_spaced and not spaced:  # the spacing shows a fraction
                    value, grouped = grouped, value
                value = self.either(Ambiguity.GROUPING, value, grouped)
            divided, was_spaced = (before, factor) if divides else None, spaced

    def starts_factor(self) -> bool:
        ahead = self.peek()
        if self.in_integral and ahead.text == "d" and self.peek(1).kind == "letter":
            return False
        # In prose "5 (3 + 4)" is as often an aside as a product.
        near = ahead.latex or ahead.start == self.last.end
        after_bracket = ahead.kind == "number" and self.last.text == ")"
        return near and (ahead.kind in ("letter", "name", "open") or after_bracket)

    def signed(self) -> Value:
        if self.take("-", "±"):
            return _combine(operator.mul, self.sign(), self.power())
        return self.power()

    def power(self) -> Value:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise Malformed
        value = self.atom()
        while self.take("%", "!", "°"):
            if self.last.text == "!":
                if self.peek().text == "!":  # a double factorial
                    raise Malformed
                value = _combine(lambda n: sympy.factorial(values.whole(n, 450)), value)
            elif self.last.text == "%":
                share = _combine(lambda percent: percent / 100, value)
                value = self.either(Ambiguity.PERCENT_SIGN, share, value)
            elif self.in_angle:
                value = _combine(_radians, value)
            else:
                value = self.either(Ambiguity.DEGREE_SIGN, _combine(_radians, value), value)
        if self.take("^"):
            value = _combine(values.power, value, self.signed())
        self.depth -= 1
        return value

    def atom(self) -> Value:
        lexeme = self.peek()
        if lexeme.kind not in ("number", "letter", "name", "open") and lexeme.text != "|":
            raise Malformed
        self.take()
        if lexeme.kind == "number":
            return self.number(lexeme)
        if lexeme.kind == "letter":
            return self.letter(lexeme.text)
        if lexeme.kind == "name":
            return self.named(lexeme.text)
        inner = self.sum()
        self.expect(_CLOSERS.get(lexeme.text, "|"))
        return inner if lexeme.kind == "open" else _combine(abs, inner)

    def number(self, lexeme: Lexeme) -> Value:
        def value(scope: Scope) -> Expr:
            return scope.settle(values.number(lexeme.text))

        ahead = ["0" if self.peek(n).text.isdigit() else self.peek(n).text for n in range(7)]
        if lexeme.text.isdigit() and ahead[:3] == ["0", "/", "0"]:  # 2 1/2
            top, _, bottom = (self.rest.pop() for _ in range(3))
            self.last = bottom
            part = _combine(operator.truediv, parse([top]).value, parse([bottom]).value)
            return _combine(operator.add, value, part)
        if lexeme.text.isdigit() and ahead == ["frac", "{", "0", "}", "{", "0", "}"]:
            part = self.atom()
            added, multiplied = (_combine(f, value, part) for f in (operator.add, operator.mul))
            return self.either(Ambiguity.MIXED_NUMBER, added, multiplied)
        return value

    def letter(self, name: str) -> Value:
        if name == "e" and (self.peek().text == "^" or self.last.latex):
            return _constant(sympy.E)
        if self.take("_"):
            braced = self.take("{")
            while self.take() and not (braced and self.last.text == "}"):
                name += f"_{self.last.text}"
                if not braced:
                    break
        if name in "fgh" and self.peek().text == "(":  # a function, not a product
            raise Malformed
        self.variables.add(name)

        def value(scope: Scope) -> Expr:
            if name not in scope.variables:
                raise Unreadable(f"{name} has no value")
            return scope.variables[name]

        return value

    def argument(self) -> Value:
        """A TeX argument: a group, or one character, so that \\frac12 is a half."""
        ahead = self.peek()
        if ahead.kind != "number":
            return self.atom()
        self.take()
        if ahead.latex and len(ahead.text) > 1 and ahead.text.isdigit():
            self.rest.append(replace(ahead, text=ahead.text[1:]))
            ahead = replace(ahead, text=ahead.text[0])
        return parse([ahead]).value

    def named(self, name: str) -> Value:
        if name == "pi":
            exact, rough = _constant(sympy.pi), _constant(values.number("3.14"))
            return exact if self.in_angle else self.either(Ambiguity.SCHOOL_PI, exact, rough)
        if name == "frac" and [self.peek(n).text for n in range(5)] == list("{d}{d"):
            variable = self.peek(5).text
            del self.rest[-6:]
            self.expect("}")
            self.variables.add(variable)
            return calculus.derivative(self.product(), variable)
        if name == "frac":
            return _combine(operator.truediv, self.argument(), self.argument())
        if name == "binom":
            n, k = self.argument(), self.argument()
            return _combine(
                lambda *both: sympy.binomial(*(values.whole(v, 2000) for v in both)), n, k
            )
        if name == "sqrt":
            degree = self.atom() if self.peek().text == "[" else _constant(sympy.Integer(2))
            return _combine(lambda x, n: values.power(x, 1 / n), self.atom(), degree)
        return self.function(name) if name in FUNCTIONS else self.ranged(name)

    def function(self, name: str) -> Value:
        base = self.atom() if name == "log" and self.take("_") else None
        exponent = None
        if self.take("^"):
            if "-" in (self.peek().text, self.peek(1).text):  # an inverse function
                raise Malformed
            exponent = self.argument()
        bracketed = self.peek().kind == "open"
        unread, was_in_angle = list(self.rest), self.in_angle
        self.in_angle = name in _TRIGONOMETRIC
        x = self.atom() if bracketed else self.power()
        while not bracketed and self.starts_factor() and self.peek().kind == "letter":
            x = _combine(operator.mul, x, self.power())
        written, self.in_angle = unread[len(self.rest) :], was_in_angle

        def of(function: Callable[[Expr], Expr], argument: Value) -> Value:
            return _combine(lambda inner: values.apply(function, inner), argument)

        def logarithm(to: Value) -> Value:
            return _combine(operator.truediv, of(sympy.log, x), of(sympy.log, to))

        if name == "abs":
            value = _combine(abs, x)
        elif name == "log" and base is None:
            ten, two = (logarithm(_constant(sympy.Integer(n))) for n in (10, 2))
            value = self.either(Ambiguity.BINARY_LOG, ten, two)
            value = self.either(Ambiguity.NATURAL_LOG, value, of(sympy.log, x))
        elif base is not None:
            value = logarithm(base)
        elif name in ("ln", "exp"):
            value = of(sympy.log if name == "ln" else sympy.exp, x)
        else:
            if not any(lexeme.text in ("°", "pi") for lexeme in written):
                is_constant = all(lexeme.kind != "letter" for lexeme in written)
                usual, other = (_bare_angle(x, is_constant, flag) for flag in (True, False))
                x = self.either(Ambiguity.ANGLE_UNIT, usual, other)
            value = of(_TRIGONOMETRIC[name], x)
        return _combine(values.power, value, exponent) if exponent else value

    def ranged(self, name: str) -> Value:
        """A definite integral, or a finite sum or product."""
        outer = set(self.variables)
        self.expect("_")
        if name == "int":
            low = self.argument()
        else:
            self.expect("{")
            variable = self.peek().text
            self.take()
            self.expect("=")
            low = self.sum()
            self.expect("}")
        self.expect("^")
        high = self.argument()
        if name == "int":
            self.in_integral = True
            body = self.sum()
            self.in_integral = False
            self.expect("d")
            variable = self.peek().text
            self.take()
        else:
            body = self.product()
        self.variables -= {variable} - outer
        return calculus.RANGED[name](body, variable, low, high)
