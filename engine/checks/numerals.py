"""Finds the numbers in a text, in digits or in English words, and reads them as people write them.

Some forms have two readings: 12.500 is twelve and a half in London, and 12,500 in Berlin. The
text's other numbers decide, and where they do not, the number is marked as ambiguous.
"""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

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
_SCALES = {"thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
_SCALES |= {"billion": 10**9, "trillion": 10**12}
_SUFFIXES = {
    "k": 10**3,
    "m": 10**6,
    "mn": 10**6,
    "b": 10**9,
    "bn": 10**9,
    "t": 10**12,
    "tn": 10**12,
}
_SIGNS = "[$€£¥₹]"
_CURRENCIES = "USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|CZK|INR|JPY|[Ee]uros?|dollars|kr|zł"
_MONEY = rf"(?:{_SIGNS}|\b(?:{_CURRENCIES})\b)"

_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_UNITS[1:10])}))?|{'|'.join(_UNITS)})\b"
_MULTIPLE = rf"\s(?:{'|'.join(_GROUPS | _SCALES)})\b"
_WORDS = (
    rf"\b(?:{_BELOW_100}(?: and a half)?|(?:half |a quarter of )?a(?={_MULTIPLE}))"
    rf"(?:(?:{_MULTIPLE}){{1,2}}(?:(?: and)? {_BELOW_100})?){{0,4}}"
)
_DIGITS = (
    r"[1-9]\d{0,2}(?:[ \u00a0\u2009\u202f'’]\d{3}){1,5}(?:[.,]\d+)?(?![.,]?\d| \d{4})"  # 1'240.50
    r"|(?<!\w)\d+(?:\.\d+)?e[-+]?\d\d?\b"
    r"|\d+(?:[.,]\d+)*"
    r"|(?<![\w.])\.\d+"
)
# A dash is a minus only at the start of a word.
_NUMERAL = re.compile(
    rf"(?P<minus>(?<![^\s(:=])[-−–])?(?P<currency>{_SIGNS}-?)?(?P<digits>{_DIGITS})"
    rf"(?:(?P<scale>(?:{_MULTIPLE}){{1,2}})|(?P<suffix>k| ?[mbt]n|[mbt])\b)?|(?P<words>{_WORDS})",
    re.IGNORECASE,
)
_GROUPED = {
    ",": re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+(?:\.\d+)?"),  # also India's 1,20,000
    ".": re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)"),
}
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
# Numbers that show which sign a text puts before its decimals.
_SHOWS_DECIMALS = {
    sign: re.compile(
        rf"(?<![\d.,])(?:[\d{other}]*\d[{sign}]\d\d?|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}})(?![.,]?\d)"
    )
    for sign, other in (".,", ",.")
}
_GROUPS_WITHOUT_SPACES = re.compile(r"\d(?:[,.]?\d{3})[.,]\d\d\b")
_LONGEST = 40  # characters
_NEAR = 8  # characters, to each side of a number, in which its currency may stand

Span = tuple[int, int]


class Numeral(NamedTuple):
    """One reading of a number."""

    value: int | float
    is_ambiguous: bool = False
    is_likeliest: bool = True  # else it overlaps a likelier reading, or is a cell of a CSV line


def find_numerals(text: str) -> dict[Span, int | float]:
    """Each number's likeliest value, by its span of characters. A version such as 1.2.3 is none."""
    return {span: found.value for span, found in read_numerals(text).items() if found.is_likeliest}


def read_numerals(text: str) -> dict[Span, Numeral]:
    """Every reading. "Desk 2 450.00" may hold one number or two, so it has three."""
    signs = [sign for sign, shown in _SHOWS_DECIMALS.items() if shown.search(text)]
    reader = _NumeralReader(text, signs[0] if len(signs) == 1 else "")
    return dict(reading for found in _NUMERAL.finditer(text) for reading in reader.readings(found))


class _NumeralReader:
    def __init__(self, text: str, decimal_sign: str) -> None:
        self._text, self._decimal_sign = text, decimal_sign
        self._groups_without_spaces = bool(_GROUPS_WITHOUT_SPACES.search(text))

    def readings(self, found: re.Match[str]) -> Iterator[tuple[Span, Numeral]]:
        if found["words"]:
            yield found.span(), Numeral(_as_number(_value_of_words(found["words"].lower())))
            return
        digits, whole = found["digits"], self._read(found)
        if not whole:
            yield from self._parts(found, ",", is_likeliest=False) if "," in digits else ()
        elif self._groups_without_spaces and re.fullmatch(r"\d+ [1-9]\d\d\.\d+", digits):
            yield from self._parts(found, " ")
        elif " " not in digits or self._is_one_number(found):
            yield whole
        else:
            is_one = "." not in digits  # those who group by spaces mostly write a decimal comma
            yield whole[0], whole[1]._replace(is_ambiguous=True, is_likeliest=is_one)
            yield from self._parts(found, " ", is_ambiguous=True, is_likeliest=not is_one)

    def _parts(
        self, found: re.Match[str], separator: str, **changes: bool
    ) -> Iterator[tuple[Span, Numeral]]:
        for part in re.compile(f"[^{separator}]+").finditer(self._text, *found.span()):
            if (inner := _NUMERAL.fullmatch(self._text, *part.span())) and (
                read := self._read(inner)
            ):
                yield read[0], Numeral(read[1].value, **changes)

    def _around(self, found: re.Match[str]) -> tuple[str, str]:
        start, stop = found.span()
        return self._text[max(start - _NEAR, 0) : start], self._text[stop : stop + _NEAR]

    def _is_money(self, found: re.Match[str]) -> bool:
        before, after = self._around(found)
        return bool(
            found["currency"]
            or re.search(rf"{_MONEY}\s?$", before)
            or re.match(rf"\s?{_MONEY}", after)
        )

    def _is_one_number(self, found: re.Match[str]) -> bool:
        """Whether digits with spaces between them can only be one number."""
        follows_label = re.search(r"[:=]\s*$", self._around(found)[0])
        return bool(" 0" in found["digits"] or follows_label or self._is_money(found))

    def _read(self, found: re.Match[str]) -> tuple[Span, Numeral] | None:
        digits, is_ambiguous = self._plain_digits(found)
        if len(digits) > _LONGEST or digits.count(".") > 1:
            return None
        value, (start, stop) = Fraction(digits), found.span()
        for word in (found["scale"] or "").lower().split():
            value *= (_GROUPS | _SCALES)[word]
        if suffix := found["suffix"]:
            # Without a currency, "5m" may be metres and "12B" a seat, while "2.5M" is millions.
            is_sure = len(suffix) > 1 or suffix in "kK" or self._is_money(found)
            if is_sure or (suffix in "MB" and "." in digits):
                value *= _SUFFIXES[suffix.strip().lower()]
            else:
                stop, is_ambiguous = found.end("digits"), is_ambiguous or suffix in "MB"
        is_negative, is_sign_unclear = self._sign(found)
        numeral = Numeral(
            _as_number(-value if is_negative else value), is_ambiguous or is_sign_unclear
        )
        return (start, stop), numeral

    def _plain_digits(self, found: re.Match[str]) -> tuple[str, bool]:
        """The digits with no grouping and a decimal point, and whether that was a guess."""
        digits = found["digits"]
        if either := _EITHER_WAY.fullmatch(digits):
            sign, known = either[1], self._decimal_sign
            is_euros = re.search("€|EUR", found[0].join(self._around(found))) and not found["scale"]
            is_decimal = sign == known if known else sign == "." and not is_euros
            is_odd = (
                is_decimal and self._is_money(found) and not (found["scale"] or found["suffix"])
            )
            is_guess = is_odd or (is_decimal if sign == "," else not known)
            return digits.replace(sign, "." if is_decimal else ""), is_guess
        digits = re.sub(r"[\s'’]", "", digits)
        for separator, pattern in _GROUPED.items():
            if pattern.fullmatch(digits):
                digits = digits.replace(separator, "")
        return digits.replace(",", "."), False

    def _sign(self, found: re.Match[str]) -> tuple[bool, bool]:
        """Whether it is negative, and whether that was a guess."""
        before, after = self._around(found)
        if found["minus"] and re.search(r"\w:$", before):  # in India, ":-" only ends a label
            return False, True
        if found["minus"] or "-" in (found["currency"] or ""):
            return True, False
        if not (found["currency"] or re.search(r"[.,]\d\d$", found["digits"])):
            return False, False
        if re.match(r"[-−](\s|$)", after):  # as tills and ledgers print it
            return True, False
        if before.endswith("(") and after.startswith(")"):  # so do accountants, and so is an aside
            is_in_column = bool(re.search(r"(:\s*|\s\s|\t|^)\($", before))
            is_last = bool(re.match(r"\) *(\n|$)", after))
            return is_in_column or is_last, is_last and not is_in_column
        return False, False


def _as_number(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def _value_of_words(words: str) -> Fraction:
    for phrase, word in (("and a half", "half"), ("half a", "half"), ("a quarter of a", "quarter")):
        words = words.replace(phrase, word)
    parts: dict[str, int | Fraction] = {"a": 1, "half": Fraction(1, 2), "quarter": Fraction(1, 4)}
    parts |= SMALL_NUMBERS
    total = group = Fraction(0)
    for word in re.split(r"[\s-]", words):
        if word in _SCALES:
            total, group = total + group * _SCALES[word], Fraction(0)
        else:
            group = group * _GROUPS.get(word, 1) + parts.get(word, 0)
    return total + group
