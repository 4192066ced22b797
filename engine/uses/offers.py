"""Offers another mode for a prompt that belongs there. Each use claims prompts in `offers.py`."""

from enum import IntEnum, auto
from typing import NamedTuple

from engine.uses import PAGE_MODES, USE_OF_MODE, plug_ins

READ_LETTERS = 2000  # of a prompt, which are enough to tell its kind


class Evidence(IntEnum):
    """How much speaks for a claim. The strongest claim wins."""

    LENGTH = auto()  # only how long the prompt is
    PHRASING = auto()  # some words in it
    DETAILS = auto()  # what it holds, such as prices and addresses
    OPENING = auto()  # it is plainly code, a question or an instruction
    REQUEST = auto()  # it asks for this very job


class Offer(NamedTuple):
    """A mode that suits a prompt."""

    mode: str
    looks_like: str  # what the prompt is, such as "a question"
    evidence: Evidence
    prompt: str  # as that mode should be given it
    beats_chat: bool = False  # it does the job better than a model that can be asked anything


def offer_for(mode: str, prompt: str) -> Offer | None:
    """A better mode for a prompt that was typed in this one, if there is any."""
    claims = filter(None, (module.claim(prompt) for module in plug_ins("offers").values()))
    best = max(claims, key=lambda claim: claim.evidence, default=None)
    if not best or best.mode == mode:
        return None
    is_offered = PAGE_MODES[mode].is_narrow or (best.beats_chat and USE_OF_MODE[mode].chats)
    return best if is_offered else None
