"""How often each token followed each n-gram, in the adapter's training answers."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.runtime.compiled import import_kernels

Ids = Sequence[int] | NDArray[np.int64]


@cache
def kernels() -> Any:
    """The compiled module `picker_kernels`. Importing numba is slow, so it waits until needed."""
    source = Path(__file__).with_name("picker_kernels.py")
    return import_kernels("engine.uses.chat.verified.picker_kernels", [source])


class NGrams:
    """A sorted index of hashed n-grams, with counts."""

    def __init__(self, text: NDArray[np.int64]) -> None:
        """`text`: token ids, with -1 between one answer and the next."""
        self._kernels = kernels()
        longest, id_bits = self._kernels.LONGEST, self._kernels.ID_BITS
        padded, places = np.concatenate([np.full(longest, -1), text]), np.flatnonzero(text >= 0)
        keys = np.tile(text[places].astype(np.uint64), (longest + 1, 1))  # a row for each length
        hashes, before = np.zeros(len(places), np.uint64), text[places]
        for length, weight in enumerate(self._kernels.WEIGHTS, 1):
            # An n-gram never reaches back into the answer before.
            before = np.where(before < 0, -1, padded[places + longest - length])
            hashes += (before + 2).astype(np.uint64) * weight
            keys[length] |= hashes >> id_bits << id_bits
        keys = keys.ravel()
        keys.sort()
        edges = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True][: len(keys) + 1])
        self.keys, self.totals = keys[edges[:-1]], edges.astype(np.int32)

    def counts(self, end: Ids, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """How often each of `ids`, and then any token, followed the last 0, 1, ... ids of `end`."""
        return self._kernels.ngram_counts(self.keys, self.totals, np.asarray(end, np.int64), ids)
