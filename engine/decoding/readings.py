"""All that the host needs of a pass's logits, worked out on the device and fetched at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.core.errors import NotFiniteError
from engine.core.frames import Check, Token
from engine.core.settings import Settings
from engine.decoding.sampling import ALTERNATIVES, add_noise
from engine.runtime.device import send

CANDIDATES = 32
_STRETCH = 64
SAMPLE, ASKED = -2, -1  # the columns after the candidates


class Reading(NamedTuple):
    """One row. Its columns are the likeliest tokens, the row's sample, and one asked about."""

    position: int
    ids: NDArray[np.int64]
    log_probabilities: NDArray[np.float32]
    noise: NDArray[np.float32]  # that sampling adds to a logit

    def token(self, column: int = SAMPLE, check: Check | None = None) -> Token:
        """One of its columns, as a frame holds it."""
        ids, values = self.ids.tolist(), self.log_probabilities.tolist()
        listed = range(min(ALTERNATIVES, len(ids) + SAMPLE))
        alternatives = tuple([(ids[n], _probability(values[n])) for n in listed])
        return Token(self.position, ids[column], _probability(values[column]), alternatives, check)

    @property
    def shortfall(self) -> float:
        """By how many nats the token asked about falls short of the row's sample."""
        scores = self.log_probabilities + self.noise
        return float(scores[SAMPLE] - scores[ASKED])


def _probability(logarithm: float) -> float:
    """To four places. `round(…, 4)` is slower."""
    return round(math.exp(logarithm) * 1e4) / 1e4


def largest(scores: Tensor, count: int, maxima: Tensor | None = None) -> Tensor:
    """Their indices [rows, count]. `maxima`: what `_stretch_maxima` gives, if it is known."""
    maxima = _stretch_maxima(scores) if maxima is None else maxima
    if maxima is None or maxima.shape[1] <= count:
        return _places(scores, min(count, scores.shape[1]))
    indices = (_STRETCH * _places(maxima, count)[:, :, None] + torch.arange(_STRETCH)).flatten(1)
    return indices.gather(1, _places(scores.gather(1, indices), count))


def _stretch_maxima(scores: Tensor) -> Tensor | None:
    """A CPU finds a maximum much faster than its place, so it searches the best stretches alone."""
    if scores.device.type != "cpu" or scores.shape[1] % _STRETCH:
        return None
    return scores.unflatten(1, (-1, _STRETCH)).amax(-1)


def _places(scores: Tensor, count: int) -> Tensor:
    """Of equal maxima the first wins, as in transformers."""
    return scores.argmax(-1, keepdim=True) if count == 1 else scores.topk(count).indices


def read_out(
    logits: Tensor, positions: Sequence[int], settings: Settings, asked: Sequence[int] = ()
) -> list[Reading]:
    """Samples each row, and fetches its likeliest tokens in one transfer from the device.

    `asked` has an id for each of the first rows: a draft, whose probability is wanted too.
    """
    scores, log_probabilities = add_noise(logits, positions, settings), logits.log_softmax(-1)
    questions = send([*asked, *[0] * (len(logits) - len(asked))], torch.int64, logits.device)
    maxima = _stretch_maxima(logits)
    samples = largest(scores, 1, maxima if scores is logits else None)
    ids = torch.cat([largest(logits, CANDIDATES, maxima), samples, questions[:, None]], 1)
    noise = (scores.gather(1, ids) - logits.gather(1, ids)).nan_to_num_(neginf=-math.inf)
    # float32 holds whole numbers up to 16 million.
    table = torch.stack([ids.float(), log_probabilities.gather(1, ids), noise]).cpu().numpy()
    if np.isnan(table[1]).any():
        raise NotFiniteError
    columns = table[0].astype(np.int64), table[1], table[2]
    return [Reading(*fields) for fields in zip(positions, *columns, strict=True)]
