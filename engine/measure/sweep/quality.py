"""Measures of one answer that need no model."""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from engine.checks.answer import check_code
from engine.measure.race.result import word_diff, words_of

_NUMBER = re.compile(r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_FUNCTION_WORDS = {
    *("the", "and", "who", "that", "which", "for", "with", "from", "into", "about", "his", "her"),
    *("its", "our", "their", "has", "can", "cannot", "named", "two"),
}


def repetition(ids: Sequence[int]) -> float:
    """The share of three-token stretches that have come before."""
    triples = list(zip(ids, ids[1:], ids[2:], strict=False))
    return 1 - len(set(triples)) / len(triples) if triples else 0.0


def agreement(text: str, reference: str) -> float:
    """The share of both texts' words that a word-level diff finds in common."""
    total = len(words_of(text)) + len(words_of(reference))
    same = sum(len(words_of(part)) for mark, part in word_diff(reference, text) if mark == "same")
    return 2 * same / total if total else 1.0


def code_parses(text: str, cut_off: bool, code_expected: bool) -> bool | None:
    """None if there is no telling: no code was wanted, or it is only cut off."""
    verdicts = {finding.verdict for finding in check_code(text, cut_off=cut_off)}
    if "error" in verdicts or (code_expected and not verdicts):
        return False
    return True if "ok" in verdicts else None


def is_correct(text: str, expected: str) -> bool:
    """A number must be the answer's last; other text must appear in it as whole words."""
    try:
        wanted = Decimal(expected.strip("$€£% ").replace(",", ""))
    except InvalidOperation:
        wanted = Decimal("NaN")
    if not wanted.is_finite():
        return bool(
            re.search(rf"(?<![a-z0-9]){re.escape(expected.lower())}(?![a-z0-9])", text.lower())
        )
    numbers = _NUMBER.findall(text)
    return bool(numbers) and Decimal(numbers[-1].replace(",", "")) == wanted


def word_stems(text: str) -> set[str]:
    """The first letters of each word that carries meaning, so that "foxes" meets "fox"."""
    words = set(re.findall(r"[^\W\d_]{3,}", text.lower())) - _FUNCTION_WORDS
    return {re.sub(r"(?<=\w{3})(es|s|ed|ing|e)$", "", word)[:6] for word in words}
