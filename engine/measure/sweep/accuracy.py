"""Whether an answer gives the expected result, as a person marking it would judge."""

import re
from decimal import Decimal

_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:,\d\d?(?![\d,]))?)(?:\.\d+)?"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_ONE_UNIT = re.compile(r"\b(in|per|for|every|each|of|to) (1|one)(?= [a-z])")  # "in 1 hour"
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_SMALL = [*_UNITS.split(), "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: n for n, word in enumerate(_SMALL)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_NUMBER_WORD = re.compile(
    rf"\b(?:(?:{'|'.join(_TENS)})[- ](?:{'|'.join(_SMALL[1:10])})|{'|'.join(_VALUES)})\b"
)


def is_correct(text: str, expected: str, prompt: str = "") -> bool:
    """Marks an answer against the expected result.

    A number must be the answer's final one, and other text must appear as whole words.
    """
    wanted = expected.strip().rstrip(".!").strip("$€£% ") or expected
    if _NUMBER.fullmatch(wanted):
        return _final_number(text, prompt) == _value(wanted)
    if re.fullmatch(r"[A-J]", wanted):  # a choice, which the article "A" is not
        return bool(re.search(rf"(?<![\w']){wanted}(?![\w']| (?!is\b)[a-z])", text))
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(wanted.lower())}(?![a-z0-9])", text.lower()))


def _final_number(text: str, prompt: str) -> Decimal | None:
    """The last sentence's last number, leaving out those that only restate the question."""
    text = _ONE_UNIT.sub("", " ".join(_BOXED.findall(text)[-1:]) or text.lower())
    if not _NUMBER.search(text):
        text = _NUMBER_WORD.sub(_in_digits, text)
    sentences = [part for part in _SENTENCE_END.split(text) if _NUMBER.search(part)]
    if not sentences:
        return None
    _, equals, result = sentences[-1].rpartition("=")
    numbers = list(map(_value, _NUMBER.findall(result) or _NUMBER.findall(sentences[-1])))
    given = set() if equals else set(map(_value, _NUMBER.findall(prompt)))
    return ([number for number in numbers if number not in given] or numbers)[-1]


def _in_digits(words: re.Match[str]) -> str:
    return str(sum(_VALUES[word] for word in re.split("[- ]", words[0])))


def _value(number: str) -> Decimal:
    """A comma before three digits groups thousands. Before one or two, it is a decimal comma."""
    return Decimal(re.sub(r",(?=\d\d?$)", ".", number).replace(",", ""))
