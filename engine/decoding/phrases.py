"""How often each token followed each short phrase, in a text."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compiled import import_kernels

LONGEST = 5  # tokens of a phrase
# A key is a hash of the phrase, latest token first, with the id that followed in its low bits.
ID_BITS = np.uint64(20)
WEIGHTS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, LONGEST + 1, dtype=np.uint64)


@cache
def kernels() -> Any:
    sources = [Path(__file__), *Path(__file__).parent.glob("picker*.py")]
    return import_kernels("engine.decoding.picker_kernels", sources)


class Phrases:
    def __init__(self, text: NDArray[np.int64]) -> None:
        """-1 stands between answers."""
        padded = np.concatenate([np.full(LONGEST, -1), text])
        backwards = np.lib.stride_tricks.sliding_window_view(padded, LONGEST)[:-1, ::-1]
        backwards = np.where(np.minimum.accumulate(backwards, 1) < 0, -1, backwards)[text >= 0]
        keys = np.zeros((len(backwards), LONGEST + 1), np.uint64)
        keys[:, 1:] = ((backwards + 2).astype(np.uint64) * WEIGHTS).cumsum(1) >> ID_BITS << ID_BITS
        keys |= text[text >= 0, None].astype(np.uint64)
        self._keys, counts = np.unique(keys, return_counts=True)
        self._totals = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
        self._kernels = kernels()

    def counts(self, end: Sequence[int], ids: NDArray[np.int64]) -> NDArray[np.int64]:
        """After the last 0 to LONGEST tokens of `end`: each of `ids`, and then any token at all."""
        return self._kernels.phrase_counts(self._keys, self._totals, _backwards(end), ids)

    def chances(self, end: Sequence[int], ids: Sequence[int]) -> dict[int, float]:
        """To follow `end`: of `ids`, and of the commonest token after each phrase that ends it."""
        table, asked = (self._keys, self._totals), np.array(ids, np.int64)
        found, chances = self._kernels.phrase_chances(*table, _backwards(end), asked)
        return dict(zip(found.tolist(), chances.tolist(), strict=True))


def _backwards(end: Sequence[int]) -> NDArray[np.int64]:
    return np.array([*end[: -LONGEST - 1 : -1], *[-1] * LONGEST], np.int64)
