"""A small learnt head that picks, among a window's guesses, the one that fits the text before it.

A window guesses its positions side by side, so no guess knows what the one before became (after
the sampler head of arXiv 2507.11851). The picker never proposes a token of its own.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from engine.uses.chat.verified.ngrams import Ids, NGrams, kernels

Floats = NDArray[np.float32]
Listed = tuple[NDArray[np.int64], Floats]  # ids, and their log-probabilities

_WIDTH = 48
TRAINING_ANSWERS = "phrases"  # the name of the stored tensor that the n-grams are counted in


def picker_layers() -> list[tuple[int, int]]:
    """The inputs and outputs of each layer."""
    return [(kernels().FEATURES, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 2)]


def picker_shapes() -> dict[str, tuple[int, ...]]:
    """The shape of each stored tensor but `TRAINING_ANSWERS`, whose length varies."""
    weights = {f"{n}.weight": shape for n, shape in enumerate(picker_layers())}
    return weights | {f"{n}.bias": shape[1:] for n, shape in enumerate(picker_layers())}


def features(
    text: Ids, candidates: Listed, before: Listed, distance: int, counts: NDArray[np.int64]
) -> Floats:
    """The picker's inputs [candidates, FEATURES]. `before` is what the row before listed."""
    return kernels().features(np.asarray(text, np.int64), *candidates, *before, distance, counts)


class Picker:
    """A tiny network that reranks a window's likeliest tokens, given the token before."""

    def __init__(self, tensors: Mapping[str, NDArray[np.generic]]) -> None:
        self.ngrams = NGrams(tensors[TRAINING_ANSWERS].astype(np.int64))
        self._layers = [
            (tensors[f"{n}.weight"].astype(np.float32), tensors[f"{n}.bias"].astype(np.float32))
            for n in range(len(picker_layers()))
        ]

    def log_probabilities(self, x: Floats) -> Floats:
        """The log-probability that each candidate is the base's choice, and last, that none is."""
        for weight, bias in self._layers[:-1]:
            x = np.maximum(x.dot(weight) + bias, 0)
        return kernels().log_softmax(x.dot(self._layers[-1][0]) + self._layers[-1][1])
