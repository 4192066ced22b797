"""Makes a run of drafts hang together, and says how likely each is to be accepted.

A window guesses each position on its own, so neighbours often guess the same word. Drafts are
therefore picked in order, each given the text before it. An adapter with no picker gets fixed
nudges: toward what followed the same words earlier (prompt lookup), and away from doubling.
docs/decoding.md says how the constants were chosen.
"""

import math
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core.frames import Token
from engine.decoding.readings import SAMPLE_COLUMN, Reading
from engine.uses.chat.verified.lookup import prompt_matches
from engine.uses.chat.verified.ngrams import kernels
from engine.uses.chat.verified.picker import Floats, Listed, Picker, features

_MATCH_NATS = (1.4, 2.0, 2.5, 3.0)  # by distance: a far guess needs more help ...
_TRUST = (1.0, 0.94, 0.88, 0.82)  # ... and is surer than it should be
_NATS_FOR_DOUBLING = -4.0
_SURE_ENOUGH_TO_REPEAT = 0.9


class Guess(NamedTuple):
    """What a window predicted for one position."""

    reading: Reading
    before: Reading  # of the position before, in the same pass
    distance: int  # its row in its window


def draft_after(
    text: NDArray[np.int64],
    answer_start: int,
    guess: Guess,
    picker: Picker | None = None,
    shunned: Collection[int] = (),
) -> tuple[Token, float]:
    """The draft, whose confidence is the model's own, and the probability of its acceptance.

    `text` is the prompt and the answer so far. A `shunned` id is drafted only if the window is all
    but sure of it.
    """
    reading = guess.reading
    *listed, sample, _ = reading.ids.tolist()
    # A sample that is not among the likeliest takes the place of their last.
    last = len(listed) - 1 if sample in listed else SAMPLE_COLUMN
    columns = _columns(len(listed), last)
    candidates = reading.ids[columns], reading.log_probabilities[columns]
    log_probabilities, trust = (
        _picked(picker, text, answer_start, guess, candidates)
        if picker
        else _nudged(text, guess.distance, candidates)
    )
    scores = log_probabilities + reading.noise[columns]
    if shunned:
        unsure = candidates[1] < math.log(_SURE_ENOUGH_TO_REPEAT)
        scores = np.where(np.isin(candidates[0], list(shunned)) & unsure, -np.inf, scores)
    best, share = kernels().best_and_share(scores)
    return reading.token(columns.item(best)), trust * share


@cache
def _columns(count: int, last: int) -> NDArray[np.int64]:
    return np.array([*range(count - 1), last])


def _picked(
    picker: Picker, text: NDArray[np.int64], answer_start: int, guess: Guess, candidates: Listed
) -> tuple[Floats, float]:
    """Logits for the candidates, and the probability that one of them is right."""
    before = guess.before.ids[:SAMPLE_COLUMN], guess.before.log_probabilities[:SAMPLE_COLUMN]
    counts = picker.ngrams.counts(text[answer_start:], candidates[0])
    picked = picker.log_probabilities(features(text, candidates, before, guess.distance, counts))
    return picked[:-1], 1 - math.exp(picked.item(-1))


def _nudged(text: NDArray[np.int64], distance: int, candidates: Listed) -> tuple[Floats, float]:
    (ids, log_probabilities), distance = candidates, min(distance, len(_TRUST) - 1)
    nudges = {id_: _MATCH_NATS[distance] * math.sqrt(n) for id_, n in prompt_matches(text).items()}
    nudges = {text.item(-1): _NATS_FOR_DOUBLING} | nudges
    nats = np.array([nudges.get(id_, 0.0) for id_ in ids.tolist()], np.float32)
    return log_probabilities + nats, _TRUST[distance]
