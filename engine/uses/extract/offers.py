"""Claims a pasted document."""

import re

from engine.uses.offers import READ_LETTERS, Evidence, Offer

_LONGEST_TOPIC = 45  # words
_DETAIL = re.compile(r"\S@\w|[$€£] ?\d|\d{3,}|\d:\d\d|\d ?[ap]m\b")
_SEVERAL_PARTS = re.compile(r"[.,:;\n]\s|\S@\w|[$€£]")  # a topic is one phrase


def claim(prompt: str) -> Offer | None:
    """A text with several details in it, or else any long one."""
    text = prompt[:READ_LETTERS].strip().lower()
    if len(_DETAIL.findall(text)) > 1 and _SEVERAL_PARTS.search(text):
        return Offer("extract", "a document", Evidence.DETAILS, prompt)
    if len(text.split()) > _LONGEST_TOPIC or "\n" in text:
        return Offer("extract", "a document", Evidence.LENGTH, prompt)
    return None
