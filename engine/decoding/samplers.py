"""The classic samplers. Each scores a block's masked positions; the best are filled first."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from engine.frames import Token
from engine.score_entropy import analytic_step, log_score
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


@dataclass(frozen=True)
class Step:
    """Where the schedule stands."""

    due: int  # how many masks to fill
    t: float  # the share of the block that should be masked before this step
    dt: float  # and the share that it should fill


def pick(
    probabilities: Tensor,
    tokens: Sequence[Token],
    step: Step,
    settings: Settings,
    end_ids: Container[int] = (),
) -> list[Token]:
    """The tokens that this step fills in, in position order."""
    if settings.sampler == "sedd":
        scores = _unmasking_luck(probabilities, tokens, step, settings.seed)
        due = len(tokens) if step.dt == step.t else sum(score > 0 for score in scores)
    else:
        scores, due = SCORERS[settings.sampler](probabilities, tokens, settings.seed), step.due
    if settings.end_last:
        scores = [-np.inf if t.id in end_ids else s for t, s in zip(tokens, scores, strict=True)]
    if settings.sampler == "threshold":  # Fast-dLLM, arXiv 2505.22618
        due = max(due, 1, sum(score >= settings.threshold for score in scores))
    best = sorted(range(len(tokens)), key=lambda index: -scores[index])[:due]
    return [tokens[index] for index in sorted(best)]


def _unmasking_luck(
    probabilities: Tensor, tokens: Sequence[Token], step: Step, seed: int
) -> list[float]:
    """Above 0 where SEDD's reverse step takes a position out of the mask state."""
    masked = torch.full((len(tokens),), probabilities.shape[1], device=probabilities.device)
    scores = log_score(probabilities.log(), masked, step.t)
    stays = analytic_step(scores, masked, step.t, step.dt)[:, -1].tolist()
    moment = round(step.t * 1e6)
    return [
        np.random.default_rng([seed, token.position, 2, moment]).random() - stay
        for token, stay in zip(tokens, stays, strict=True)
    ]
