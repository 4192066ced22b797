"""Makes a run of drafts hang together.

A window guesses each position on its own, so neighbours often guess the same word. Drafts are
therefore picked in order, each nudged by the text before it: toward what followed the same words
earlier (prompt lookup), and away from doubling. The nudges were tuned on held-out examples.
"""

from collections.abc import Sequence

from torch import Tensor

from engine.decoding.choice import add_noise, describe
from engine.frames import Token
from engine.settings import Settings

_LONGEST_ECHO = 4
_NATS_AN_ECHOED_TOKEN = 2.0
_NATS_FOR_DOUBLING = -4.0


def nudges(text: Sequence[int]) -> dict[int, float]:
    """What to add to the logits of the token after `text`, by id."""
    echoes: dict[int, float] = {}
    for end in [index for index, id_ in enumerate(text[:-1]) if id_ == text[-1]]:
        length = 1
        while length < min(_LONGEST_ECHO, end + 1) and text[end - length] == text[-1 - length]:
            length += 1
        follower = text[end + 1]
        echoes[follower] = max(echoes.get(follower, 0.0), length * _NATS_AN_ECHOED_TOKEN)
    return {text[-1]: _NATS_FOR_DOUBLING} | echoes


def draft_after(text: Sequence[int], logits: Tensor, position: int, settings: Settings) -> Token:
    """The draft for `position`. Its confidence is the model's own, without the nudges."""
    scores = add_noise(logits[None], [position], settings).clone()
    nudge = nudges(text)
    scores[0, list(nudge)] += scores.new_tensor(list(nudge.values()))
    return describe(logits[None], [position], scores.argmax(-1))[0]
