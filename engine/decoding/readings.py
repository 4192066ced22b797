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
from engine.runtime.backend import TopTokens
from engine.runtime.backends import backend_of
from engine.runtime.device import send

CANDIDATES = 32
# A reading has a column for each candidate, and these two at its end.
SAMPLE_COLUMN = -2  # the token that was sampled
DRAFT_COLUMN = -1  # the draft that the row verifies

_Columns = tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]  # as in `Reading`


class Reading(NamedTuple):
    """One row of logits, cut down to the likeliest tokens, the sample and the draft."""

    position: int
    ids: NDArray[np.int64]
    log_probabilities: NDArray[np.float32]
    noise: NDArray[np.float32]  # that sampling adds to a logit

    def token(self, column: int = SAMPLE_COLUMN, check: Check | None = None) -> Token:
        """Returns one of the columns as a frame's token."""
        listed = min(ALTERNATIVES, len(self.ids) - 2)
        values = [*self.log_probabilities[:listed].tolist(), self.log_probabilities.item(column)]
        *likeliest, confidence = [
            round(math.exp(value) * 1e4) / 1e4 for value in values
        ]  # to 4 places
        alternatives = tuple(zip(self.ids[:listed].tolist(), likeliest, strict=True))
        return Token(self.position, self.ids.item(column), confidence, alternatives, check)

    @property
    def shortfall(self) -> float:
        """By how many nats the draft falls short of the row's sample."""
        scores = self.log_probabilities + self.noise
        return float(scores[SAMPLE_COLUMN] - scores[DRAFT_COLUMN])


def read_out(
    logits: Tensor, positions: Sequence[int], settings: Settings, drafts: Sequence[int] = ()
) -> list[Reading]:
    """Samples each row, and fetches its likeliest tokens in one transfer from the device.

    `drafts` has an id for each of the first rows: a draft, whose probability is wanted too.
    """
    scores, count = add_noise(logits, positions, settings), min(CANDIDATES, logits.shape[1])
    questions = [*drafts, *[0] * (len(logits) - len(drafts))]
    if top := backend_of(logits.device).top_tokens(logits, count):
        ids, log_probabilities, noise = _columns_from(top, logits, scores, questions)
    else:
        ids, log_probabilities, noise = _fetch_columns(count, logits, scores, questions)
    if np.isnan(log_probabilities).any():
        raise NotFiniteError
    return [Reading(*row) for row in zip(positions, ids, log_probabilities, noise, strict=True)]


def _fetch_columns(count: int, logits: Tensor, scores: Tensor, drafts: list[int]) -> _Columns:
    """Works out the columns in PyTorch, on any device."""
    questions = send(drafts, torch.int64, logits.device)[:, None]
    # Of equal maxima `argmax` takes the first, as transformers does.
    ids = torch.cat([logits.topk(count).indices, scores.argmax(-1, keepdim=True), questions], 1)
    noise = (scores.gather(1, ids) - logits.gather(1, ids)).nan_to_num_(neginf=-math.inf)
    # float32 holds whole numbers up to 16 million.
    table = torch.stack([ids.float(), logits.log_softmax(-1).gather(1, ids), noise]).cpu().numpy()
    return table[0].astype(np.int64), table[1], table[2]


def _columns_from(top: TopTokens, logits: Tensor, scores: Tensor, drafts: list[int]) -> _Columns:
    """Works out the columns in numpy, whose calls cost far less on a CPU."""
    (likeliest, log_totals), rows = top, np.arange(len(drafts))[:, None]
    samples = likeliest[:, 0] if scores is logits else scores.numpy().argmax(-1)
    ids = np.concatenate([likeliest, np.array([samples, drafts]).T], 1)
    chosen = logits.numpy()[rows, ids]
    with np.errstate(invalid="ignore"):  # an overflow is reported by the caller
        return ids, chosen - log_totals[:, None], scores.numpy()[rows, ids] - chosen
