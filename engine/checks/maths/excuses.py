"""Reasons to leave an equality unchecked, although its numbers agree or differ."""

import re
from collections.abc import Iterable

from sympy import Expr

from engine.checks.maths import values
from engine.checks.maths.sides import Equality, Side

DISOWNED = re.compile(
    r"\b(false|wrong|incorrect\w*|untrue|mistake\w*|contradict\w*|impossible|extraneous"
    r"|reject\w*|discard\w*|suppose|mod|modulo|binary|octal|hexadecimal|base[- ](\d+|two))\b"
    r"|(\bnot|\bnever|n['’]t) (\w+ )?(true|right|correct|equal|valid|solution|work|hold|say|write)"
    r"|\\[pb]?mod|\\neq|≠",
    re.IGNORECASE,
)
PART_OF_MORE = "the words or symbols around it may be part of it"

# Each dimension's units, with their spellings.
_UNITS = {
    "money": "cent|penny|pennie nickel dime dollar",
    "time": "second|sec minute|min hour|hr day week month year",
    "length": "inch|inche|in foot|feet|ft yard mile millimeter|millimetre|mm "
    "centimeter|centimetre|cm meter|metre|m kilometer|kilometre|km",
    "mass": "milligram|mg gram|g kilogram|kg ounce|oz pound|lb ton",
    "volume": "milliliter|millilitre|ml liter|litre|l cup pint quart gallon",
    "data": "kb mb gb tb",
    "angle": "degree|deg radian|rad",
    "count": "pair",
}
_MEASURES = {
    spelling: (dimension, unit)
    for dimension, units in _UNITS.items()
    for unit in units.split()
    for spelling in unit.split("|")
}
_CONVERSIONS = (7, 12, 16, 24, 60, 100, 1000, 3600)


def measures_in(words: Iterable[str]) -> set[tuple[str, str]]:
    """The units of measure among the words, each with its dimension."""
    singular = (word.removesuffix("s") for word in words)
    return {_MEASURES[word] for word in singular if word in _MEASURES}


def reason_to_doubt(equality: Equality) -> str:
    """Why sides with equal numbers may still differ, or an empty string."""
    sides = equality.left, equality.right
    if any(side.partial for side in sides):
        return PART_OF_MORE
    left, right = (
        measures_in(side.labels | {"dollar" for lexeme in side.lexemes if lexeme.is_price})
        for side in sides
    )
    symbols = {symbol for side in sides for symbol in side.symbols}
    multiplies = bool(symbols & {"*", "/", "÷", "frac"})
    adds_whole_numbers = not multiplies and not any("." in symbol for symbol in symbols)
    gains_percent = "%" in equality.right.symbols and "%" not in equality.left.symbols
    if adds_whole_numbers and gains_percent and not equality.left.literal:
        return "its percent sign may be only a label"  # "25 - 5 = 2000%"
    converts = multiplies and bool(symbols & set(map(str, _CONVERSIONS)))
    for dimension in {dimension for dimension, _ in left | right}:
        ours, theirs = ({unit for d, unit in side if d == dimension} for side in (left, right))
        if dimension == "angle" and symbols & {"sin", "cos", "tan"}:
            return "its angle's unit is in words"
        added_as_they_are = len(ours | theirs) > 1 and not multiplies
        if added_as_they_are or (ours and theirs and not ours & theirs and not converts):
            return "its numbers agree, but its units differ"
    return ""


def reason_to_excuse(
    equality: Equality, worked: Side, claim: Side, actual: Expr, claimed: Expr, sentence: str
) -> str:
    """Why sides with unequal numbers may still be no mistake, or an empty string."""
    if worked.doubtful or claim.doubtful:
        return PART_OF_MORE
    if equality.sign.text == "≈":
        return "it is only an estimate"
    if DISOWNED.search(sentence):
        return "the text may not be asserting it"
    if worked.literal and claim.literal:
        return "it equates two amounts, with no sum to check"
    if claim is equality.left and (claim.units or equality.chained):
        return "its left side may be a label"  # "2 kg = 2 * 1000 = 2000 g"
    if len({unit for _, unit in measures_in(worked.labels)}) > 1 and not {"*", "/"} & {
        *worked.symbols
    }:
        return "it adds amounts in different units"
    if _may_convert(measures_in(worked.units), measures_in(claim.units), actual, claimed):
        return "its units may be converted"
    if "%" in claim.symbols and values.equal(actual, claimed * 100):
        return "it is true only without its percent sign"
    if abs(actual - claimed) <= abs(actual) / 100 and _has_rounded_input(worked, claim, actual):
        return "it uses rounded numbers"
    is_share = len(worked.symbols) == 3 and worked.symbols[1] == "/" and 0 < actual < 1
    if is_share and (worked.units or claim.units) and claim.literal and float(claim.literal) > 1:
        return "it equates a share with an amount"
    numbers = [lexeme.text for lexeme in equality.right.lexemes if lexeme.kind == "number"]
    if (
        equality.chained
        and _goes_on(equality.right)
        and values.equal(values.number(numbers[0]), actual)
    ):
        return "it may be a running total"
    return ""


def _goes_on(side: Side) -> bool:
    """Whether a number is followed by a further step. A fraction or a power is one number."""
    first, sign = [*(x for x in side.lexemes if x.kind != "word"), None, None][:2]
    if not (first and sign and first.kind == "number"):
        return False
    return sign.text in ("+", "-", "*", "÷") or (sign.text == "/" and sign.start > first.end)


def _may_convert(
    ours: set[tuple[str, str]], theirs: set[tuple[str, str]], actual: Expr, claimed: Expr
) -> bool:
    if ours == theirs and len(ours) < 2:
        return False
    return bool(ours and theirs and not ours & theirs) or any(
        values.equal(actual * factor, claimed) or values.equal(claimed * factor, actual)
        for factor in _CONVERSIONS
    )


def _has_rounded_input(worked: Side, claim: Side, actual: Expr) -> bool:
    rounded = r"3\.14|1\.41|1\.73|\d*\.(33|66|67|\d{3,})"
    if any(re.fullmatch(rounded, symbol) for symbol in worked.symbols):
        return True
    # A step such as "sqrt(2) + 1 = 1.41 + 1" rounds a term, and "6.7 * 10^2" rounds a mantissa.
    has_decimals = not claim.literal and any("." in symbol for symbol in claim.symbols)
    return has_decimals and ("^" in claim.symbols or not values.terminates(actual))
