"""The classic samplers. Each scores a block's masked positions; the best are filled first."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from engine.frames import Token
from engine.settings import Settings

# (probabilities [masks, vocabulary], the token chosen for each mask, seed) -> a score for each
Scorer = Callable[[Tensor, Sequence[Token], int], list[float]]


def by_confidence(probabilities: Tensor, tokens: Sequence[Token], seed: int) -> list[float]:
    ids = torch.tensor([[token.id] for token in tokens], device=probabilities.device)
    return probabilities.gather(1, ids)[:, 0].tolist()


def by_margin(probabilities: Tensor, tokens: Sequence[Token], seed: int) -> list[float]:
    best, second = probabilities.topk(2).values.unbind(-1)
    return (best - second).tolist()


def by_entropy(probabilities: Tensor, tokens: Sequence[Token], seed: int) -> list[float]:
    return (probabilities * probabilities.clamp_min(1e-30).log()).sum(-1).tolist()


def at_random(probabilities: Tensor, tokens: Sequence[Token], seed: int) -> list[float]:
    # The third key keeps this apart from the noise that picks the token.
    return [np.random.default_rng([seed, token.position, 1]).random() for token in tokens]


SCORERS: dict[str, Scorer] = {
    "confidence": by_confidence,
    "margin": by_margin,
    "entropy": by_entropy,
    "random": at_random,
    "threshold": by_confidence,
}


def pick(
    probabilities: Tensor, tokens: Sequence[Token], due: int, settings: Settings
) -> list[Token]:
    """The `due` best tokens, in position order. `threshold` also takes all that are sure enough."""
    scores = SCORERS[settings.sampler](probabilities, tokens, settings.seed)
    if settings.sampler == "threshold":  # Fast-dLLM, arXiv 2505.22618
        due = max(due, sum(score >= settings.threshold for score in scores))
    best = sorted(range(len(tokens)), key=lambda index: -scores[index])[:due]
    return [tokens[index] for index in sorted(best)]
