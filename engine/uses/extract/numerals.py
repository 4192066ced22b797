"""Finds the numbers in a text, in digits or in English words, and reads their values."""

import re
from decimal import Decimal

_UNITS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SMALL_NUMBERS = {word: n for n, word in enumerate(_UNITS)} | {
    word: 10 * n for n, word in enumerate(_TENS, 2)
}
_GROUPS = {"dozen": 12, "hundred": 100}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SUFFIXES = {"k": 10**3, "m": 10**6, "bn": 10**9}
_CURRENCY = "[$€£¥₹]"

_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_UNITS[1:10])}))?|{'|'.join(_UNITS)})\b"
_MULTIPLE = rf" (?:{'|'.join(_GROUPS | _SCALES)})\b"
_WORDS = (
    rf"\b(?:half a dozen|(?:{_BELOW_100}|a(?={_MULTIPLE}))"
    rf"(?:(?:{_MULTIPLE}){{1,2}}(?:(?: and)? {_BELOW_100})?){{0,4}})"
)
_DIGITS = (
    r"\d{1,3}(?:[\u00a0\u202f']\d{3}){1,5}(?:[.,]\d+)?"  # 1'240.50
    r"|\d{1,3}(?: \d{3}){1,5},\d\d(?!\d)"  # 1 240,50
    r"|\d+(?:[.,]\d+)*"
    r"|(?<![\w.])\.\d+"
)
# A hyphen is a minus only at the start of a word. "5m" is millions only after a currency sign.
_NUMERAL = re.compile(
    rf"(?P<minus>(?<![^\s(:=])[-−])?(?P<currency>{_CURRENCY}-?)?(?P<digits>{_DIGITS})"
    rf"(?P<scale>{_MULTIPLE}|(?:k|bn|(?(currency)m|k))\b)?|(?P<words>{_WORDS})",
    re.IGNORECASE,
)
_GROUPED = {
    ",": re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+(?:\.\d+)?"),  # also India's 1,20,000
    ".": re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)"),
}
_LONGEST = 40  # characters


def find_numerals(text: str) -> dict[tuple[int, int], int | float]:
    """Each number's value, by its span of characters. A version such as 1.2.3 is no number."""
    values = {found.span(): _value(found) for found in _NUMERAL.finditer(text)}
    return {span: value for span, value in values.items() if value is not None}


def _value(found: re.Match[str]) -> int | float | None:
    if found["words"]:
        return _value_of_words(found["words"].lower())
    digits = re.sub(r"[\s']", "", found["digits"])
    for separator, pattern in _GROUPED.items():
        if pattern.fullmatch(digits):
            digits = digits.replace(separator, "")
    if len(digits) > _LONGEST or digits.count(",") + digits.count(".") > 1:
        return None
    scale = (_GROUPS | _SCALES | _SUFFIXES).get((found["scale"] or "").strip().lower(), 1)
    sign = -1 if found["minus"] or "-" in (found["currency"] or "") else 1
    value = sign * scale * Decimal(digits.replace(",", "."))
    return int(value) if value == int(value) else float(value)


def _value_of_words(words: str) -> int:
    if words == "half a dozen":
        return 6
    total = group = 0
    for word in re.split("[ -]", words):
        if word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group = group * _GROUPS.get(word, 1) + SMALL_NUMBERS.get(word, int(word == "a"))
    return total + group
