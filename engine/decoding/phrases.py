"""How often each token followed each short phrase, in a text."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

LONGEST = 5  # tokens of a phrase
_ID_BITS = np.uint64(20)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_WEIGHTS = _MIX ** np.arange(1, LONGEST + 1, dtype=np.uint64)


def _phrase_keys(backwards: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Of ids [..., LONGEST], latest first: a hash for each length from 0, with room for an id."""
    hashes = ((backwards + 2).astype(np.uint64) * _WEIGHTS).cumsum(-1)
    empty = np.zeros_like(hashes[..., :1])
    return np.concatenate([empty, hashes], -1) >> _ID_BITS << _ID_BITS


class Phrases:
    def __init__(self, text: NDArray[np.int64]) -> None:
        """-1 stands between answers."""
        padded = np.concatenate([np.full(LONGEST, -1), text])
        backwards = np.lib.stride_tricks.sliding_window_view(padded, LONGEST)[:-1, ::-1]
        backwards = np.where(np.minimum.accumulate(backwards, 1) < 0, -1, backwards)
        keys = _phrase_keys(backwards)[text >= 0] | text[text >= 0, None].astype(np.uint64)
        self._keys = np.sort(keys, axis=None)

    def counts(self, end: Sequence[int], ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """After the last 0 to LONGEST tokens of `end`: each of `ids`, and then any token at all."""
        backwards = np.array([*end[: -LONGEST - 1 : -1], *[-1] * LONGEST][:LONGEST])
        spans = np.array([[*ids, 0], [*(ids + 1), (1 << int(_ID_BITS)) - 1]], np.uint64)
        first, stop = self._keys.searchsorted(_phrase_keys(backwards)[:, None] | spans[:, None])
        return np.asarray(stop - first)
