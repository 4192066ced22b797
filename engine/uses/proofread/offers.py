"""Claims a request to mend a text or code, and hands over that text without the request."""

import re

from engine.checks.base.blocks import find_code
from engine.uses.offers import Evidence, Offer

_SLIPS = r"(?:spelling|grammar|grammatical|punctuation|typos?|syntax)"
_REQUEST = re.compile(
    r"\s*(?:(?:please|can you|could you|would you|help me) ){0,2}"
    r"(?:proof-?read|spell-?check"
    rf"|(?:fix|correct|mend|repair|check|find)\b[^:?\n]{{0,30}}?\b{_SLIPS}"
    r"|(?:fix|correct|mend|repair)(?=:| (?:this|these|it|my|the)\b))"
    r"[^:?.\n]{0,60}(?:[:?.]\s+|:|\n)(?P<text>.*\S.*)",
    re.IGNORECASE | re.DOTALL,
)


def claim(prompt: str) -> Offer | None:
    """The request must come with the text, after a colon, a sentence's end or a line break."""
    if not (found := _REQUEST.match(prompt)):
        return None
    text = found["text"].strip("\n")
    fenced = find_code(text) if text.lstrip().startswith("```") else []
    text = fenced[0].code if len(fenced) == 1 else text
    return Offer("proofread", "a request to fix a text", Evidence.REQUEST, text, beats_chat=True)
