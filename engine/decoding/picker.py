"""A small learnt head that picks, among a window's guesses, the one that fits the text before it.

A window guesses its positions side by side, so no guess knows what the one before became (after
the sampler head of arXiv 2507.11851). The picker never proposes a token of its own.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.decoding.phrases import LONGEST, Phrases

Floats = NDArray[np.float32]

FEATURES = 19 + 3 * LONGEST
LAYERS = ((FEATURES, 48), (48, 48), (48, 2))  # inputs and outputs
PHRASES = "phrases"
_FLOOR = -12.0  # nats, for a token that a row did not list
_RECENT = 8


def picker_shapes() -> dict[str, tuple[int, ...]]:
    """All but `PHRASES`, which is as long as the training text."""
    weights = {f"{n}.weight": shape for n, shape in enumerate(LAYERS)}
    return weights | {f"{n}.bias": shape[1:] for n, shape in enumerate(LAYERS)}


def features(
    text: Sequence[int],
    ids: NDArray[np.int64],
    log_probabilities: Floats,
    before: Mapping[int, float],
    distance: int,
    echoes: Mapping[int, int],
    counts: NDArray[np.int64],
) -> Floats:
    """[candidates, FEATURES]. `before`: the log-probabilities that the row before gave."""
    candidates, seen, recent = ids.tolist(), set(text), text[-_RECENT:]
    lead = max(before.get(text[-1], _FLOOR), _FLOOR)  # low if the window expected another word
    own = np.array(
        [
            (before.get(id_, _FLOOR), echoes.get(id_, 0), id_ in recent, id_ in seen)
            for id_ in candidates
        ],
        np.float32,
    ).T
    earlier, guessed = np.maximum(own[0], _FLOOR), np.maximum(log_probabilities, 2 * _FLOOR)
    followers, phrases = counts[:, :-1], counts[1:, -1:]
    shared = [
        *(distance == 0, distance == 1, distance == 2, lead / 4, np.exp(lead), np.exp(guessed[0])),
        *(max(echoes.values(), default=0) ** 0.5, np.log1p(len(echoes))),
        *np.log1p(phrases[:, 0]) / 3,
    ]
    columns = (
        [guessed / 4, np.exp(guessed), earlier / 4, np.exp(earlier), own[1] > 0, np.sqrt(own[1])],
        [ids == text[-1], ids == text[-min(2, len(text))], own[2], own[3]],
        np.log1p(followers) / 3,
        followers[1:] / (phrases + 1),
        np.repeat(np.array(shared)[:, None], len(ids), 1),
    )
    return np.concatenate(columns, dtype=np.float32).T


class Picker:
    def __init__(self, tensors: Mapping[str, NDArray[np.generic]]) -> None:
        self.phrases = Phrases(tensors[PHRASES].astype(np.int64))
        self._layers = [
            (tensors[f"{n}.weight"].astype(np.float32), tensors[f"{n}.bias"].astype(np.float32))
            for n in range(len(LAYERS))
        ]

    def log_probabilities(self, x: Floats) -> Floats:
        """Of each candidate being the base's choice, and last, of none being."""
        for weight, bias in self._layers[:-1]:
            x = np.maximum(x @ weight + bias, 0)
        outputs = x @ self._layers[-1][0] + self._layers[-1][1]
        logits = np.append(outputs[:, 0], outputs[0, 1])
        return np.asarray(logits - np.logaddexp.reduce(logits))
