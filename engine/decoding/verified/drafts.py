"""Makes a run of drafts hang together, and says how likely each is to be accepted.

A window guesses each position on its own, so neighbours often guess the same word. Drafts are
therefore picked in order, each given the text before it. An adapter with no picker gets fixed
nudges: toward what followed the same words earlier (prompt lookup), and away from doubling.
docs/decoding.md says how the constants were chosen.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.core.frames import Token
from engine.decoding.readings import SAMPLE, Reading
from engine.decoding.verified.lookup import prompt_matches
from engine.decoding.verified.picker import Floats, Picker, features

_MATCH_NATS = (1.4, 2.0, 2.5, 3.0)  # by distance: a far guess needs more help ...
_TRUST = (1.0, 0.94, 0.88, 0.82)  # ... and is surer than it should be
_NATS_FOR_DOUBLING = -4.0
_SURE_ENOUGH_TO_REPEAT = 0.9

Columns = NDArray[np.int64]


class Guess(NamedTuple):
    """What a window predicted for one position."""

    reading: Reading
    before: Reading  # of the position before, in the same pass
    distance: int  # its row in its window


def draft_after(
    prompt: Sequence[int],
    answer: Sequence[int],
    guess: Guess,
    picker: Picker | None = None,
    shunned: Collection[int] = (),
) -> tuple[Token, float]:
    """The draft, whose confidence is the model's own, and the probability of its acceptance.

    A `shunned` id is drafted only if the window is all but sure of it.
    """
    reading = guess.reading
    listed = reading.ids.tolist()
    columns = np.arange(len(listed) + SAMPLE)
    if listed[SAMPLE] not in listed[:SAMPLE]:
        columns[-1] = SAMPLE
    log_probabilities, trust = (
        _picked(picker, prompt, answer, guess, columns)
        if picker
        else _nudged([*prompt, *answer], guess, columns)
    )
    scores = log_probabilities + reading.noise[columns]
    if shunned:
        unsure = reading.log_probabilities[columns] < math.log(_SURE_ENOUGH_TO_REPEAT)
        scores = np.where(np.isin(reading.ids[columns], list(shunned)) & unsure, -np.inf, scores)
    best = int(scores.argmax())
    return reading.token(int(columns[best])), trust / float(np.exp(scores - scores[best]).sum())


def _picked(
    picker: Picker, prompt: Sequence[int], answer: Sequence[int], guess: Guess, columns: Columns
) -> tuple[Floats, float]:
    """Logits for the candidates, and the probability that one of them is right."""
    text, reading, earlier = [*prompt, *answer], guess.reading, guess.before
    ids, log_probabilities = reading.ids[columns], reading.log_probabilities[columns]
    before = earlier.ids[:SAMPLE], earlier.log_probabilities[:SAMPLE]
    counts = picker.ngrams.counts(answer, ids)
    x = features(
        text, (ids, log_probabilities), before, guess.distance, prompt_matches(text), counts
    )
    picked = picker.log_probabilities(x)
    return picked[:-1], 1 - math.exp(picked[-1])


def _nudged(text: Sequence[int], guess: Guess, columns: Columns) -> tuple[Floats, float]:
    reading, distance = guess.reading, min(guess.distance, len(_TRUST) - 1)
    nudges = {id_: _MATCH_NATS[distance] * math.sqrt(n) for id_, n in prompt_matches(text).items()}
    nudges = {text[-1]: _NATS_FOR_DOUBLING} | nudges
    own = np.array([nudges.get(id_, 0.0) for id_ in reading.ids[columns].tolist()], np.float32)
    return reading.log_probabilities[columns] + own, _TRUST[distance]
