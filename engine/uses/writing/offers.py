"""Claims a request for a story, a note or a poem, so that no other mode is offered for it."""

import re

from engine.uses.offers import READ_LETTERS, Evidence, Offer

_LONGEST_REQUEST = 45  # words
_CREATIVE = re.compile(
    r"(?:please |(?:can|could|would) you )?"
    r"(?:(?:write|tell|compose|give|make|create|draft)(?: up)? (?:me |us )?(?:[\w'’-]+ ){0,4}?"
    r"|(?:an? (?:[\w'’-]+ ){0,3}?|[\w'’-]+ )??)"
    r"(?:story|tale|fable|poem|haiku|limerick|verse|note|invitation|blurb|ad|advert|description)\b"
    r"|(?:thank|invite) |describe (?:an? |the \w+ (?:at|in|on) )"
)


def claim(prompt: str) -> Offer | None:
    """A bare topic needs no claim: it is whatever no other use claims."""
    text = prompt[:READ_LETTERS].strip().lower()
    if len(text.split()) <= _LONGEST_REQUEST and _CREATIVE.match(text):
        return Offer("writing", "a request for short writing", Evidence.REQUEST, prompt)
    return None
