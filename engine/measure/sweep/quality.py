"""Measures of one answer that need no model."""

import re

from engine.checks.answer import check_code
from engine.measure.race.result import word_diff, words_of

_FUNCTION_WORDS = {
    *("the", "and", "who", "that", "which", "for", "with", "from", "into", "about", "his", "her"),
    *("its", "our", "their", "has", "can", "cannot", "named", "two"),
}


def agreement(text: str, reference: str) -> float:
    """The share of both texts' words that a word-level diff finds in common."""
    total = len(words_of(text)) + len(words_of(reference))
    same = sum(len(words_of(part)) for mark, part in word_diff(reference, text) if mark == "same")
    return 2 * same / total if total else 1.0


def code_parses(text: str, cut_off: bool, code_expected: bool) -> bool | None:
    """Whether the answer's code parses. None if no code was wanted, or it is only cut off."""
    verdicts = {finding.verdict for finding in check_code(text, cut_off=cut_off)}
    if "error" in verdicts or (code_expected and not verdicts):
        return False
    return True if "ok" in verdicts else None


def word_stems(text: str) -> set[str]:
    """The first letters of each word that carries meaning, so that "foxes" meets "fox"."""
    words = set(re.findall(r"[^\W\d_]{3,}", text.lower())) - _FUNCTION_WORDS
    return {re.sub(r"(?<=\w{3})(es|s|ed|ing|e)$", "", word)[:6] for word in words}
