"""How often each token followed each n-gram, in the adapter's training answers."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.runtime.compiled import import_kernels


@cache
def kernels() -> Any:
    """The compiled module `picker_kernels`. Importing numba is slow, so it waits until needed."""
    source = Path(__file__).with_name("picker_kernels.py")
    return import_kernels("engine.decoding.verified.picker_kernels", [source])


class NGrams:
    """A sorted index of hashed n-grams, with counts."""

    def __init__(self, text: NDArray[np.int64]) -> None:
        """`text`: token ids, with -1 between one answer and the next."""
        self._kernels = kernels()
        longest, id_bits = self._kernels.LONGEST, self._kernels.ID_BITS
        padded = np.concatenate([np.full(longest, -1), text])
        backwards = np.lib.stride_tricks.sliding_window_view(padded, longest)[:-1, ::-1]
        backwards = np.where(np.minimum.accumulate(backwards, 1) < 0, -1, backwards)[text >= 0]
        hashes = ((backwards + 2).astype(np.uint64) * self._kernels.WEIGHTS).cumsum(1)
        keys = np.zeros((len(backwards), longest + 1), np.uint64)
        keys[:, 1:] = hashes >> id_bits << id_bits
        keys |= text[text >= 0, None].astype(np.uint64)
        self._keys, counts = np.unique(keys, return_counts=True)
        self._totals = np.concatenate([[0], counts.cumsum()]).astype(np.int32)

    def counts(self, end: Sequence[int], ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """How often each of `ids`, and then any token, followed the last 0, 1, ... ids of `end`."""
        return self._kernels.ngram_counts(self._keys, self._totals, self._backwards(end), ids)

    def probabilities(self, end: Sequence[int], ids: Sequence[int]) -> dict[int, float]:
        """How likely it is that `end` is followed by each of `ids`, or by its commonest sequels."""
        table, asked = (self._keys, self._totals), np.array(ids, np.int64)
        found, shares = self._kernels.ngram_probabilities(*table, self._backwards(end), asked)
        return dict(zip(found.tolist(), shares.tolist(), strict=True))

    def _backwards(self, end: Sequence[int]) -> NDArray[np.int64]:
        longest = self._kernels.LONGEST
        return np.array([*end[: -longest - 1 : -1], *[-1] * longest], np.int64)
