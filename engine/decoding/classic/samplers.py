"""The classic samplers. Each scores a block's masked positions; the best are filled first."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.core.declarations import SAMPLERS
from engine.core.frames import Token
from engine.core.settings import Settings
from engine.decoding.classic.score_entropy import analytic_step, log_score


@dataclass(frozen=True)
class MaskGuesses:
    """What one pass guessed for a block's masks."""

    probabilities: Tensor  # [masks, columns]
    columns: Tensor  # [masks]: the column that was sampled for each
    tokens: Sequence[Token]  # the same samples, with their positions and ids


@dataclass(frozen=True)
class ScheduleStep:
    """Where the schedule stands."""

    due: int  # how many masks to fill
    t: float  # the share of the block that should be masked before this step
    dt: float  # and the share that it should fill


def by_confidence(guesses: MaskGuesses, step: ScheduleStep, seed: int) -> list[float]:
    """The probability of the sampled token."""
    return guesses.probabilities.gather(1, guesses.columns[:, None])[:, 0].tolist()


def by_margin(guesses: MaskGuesses, step: ScheduleStep, seed: int) -> list[float]:
    """How far the likeliest token leads the next (arXiv 2502.06768)."""
    best, second = guesses.probabilities.topk(2).values.unbind(-1)
    return (best - second).tolist()


def by_entropy(guesses: MaskGuesses, step: ScheduleStep, seed: int) -> list[float]:
    """The negative entropy of the whole distribution."""
    probabilities = guesses.probabilities
    return (probabilities * probabilities.clamp_min(1e-30).log()).sum(-1).tolist()


def at_random(guesses: MaskGuesses, step: ScheduleStep, seed: int) -> list[float]:
    """A number that depends on the seed and the position alone."""
    # The third key keeps this apart from the noise that picks the token.
    return [np.random.default_rng([seed, token.position, 1]).random() for token in guesses.tokens]


def by_sedd_draw(guesses: MaskGuesses, step: ScheduleStep, seed: int) -> list[float]:
    """Above 0 where SEDD's reverse step takes a position out of the mask state."""
    probabilities, tokens = guesses.probabilities, guesses.tokens
    masked = torch.full((len(tokens),), probabilities.shape[1], device=probabilities.device)
    scores = log_score(probabilities.log(), masked, step.t)
    stays = analytic_step(scores, masked, step.t, step.dt)[:, -1].tolist()
    moment = round(step.t * 1e6)
    return [
        np.random.default_rng([seed, token.position, 2, moment]).random() - stay
        for token, stay in zip(tokens, stays, strict=True)
    ]


def _as_scheduled(scores: Sequence[float], step: ScheduleStep, settings: Settings) -> int:
    return step.due


def _all_sure_enough(scores: Sequence[float], step: ScheduleStep, settings: Settings) -> int:
    """Counts every mask that reaches the threshold (Fast-dLLM, arXiv 2505.22618)."""
    return max(step.due, 1, sum(score >= settings.threshold for score in scores))


def _all_drawn(scores: Sequence[float], step: ScheduleStep, settings: Settings) -> int:
    return len(scores) if step.dt == step.t else sum(score > 0 for score in scores)


class Rule(NamedTuple):
    """A sampler: how it scores each mask, and how many of the best it fills."""

    score: Callable[[MaskGuesses, ScheduleStep, int], list[float]]  # the int is the seed
    due: Callable[[Sequence[float], ScheduleStep, Settings], int] = _as_scheduled
    # Order noise is added in nats. This turns a score into those, if the sampler takes any.
    in_nats: Callable[[Any], Any] | None = None


def _log(probabilities: Any) -> Any:
    return np.log(np.maximum(probabilities, 1e-30))


RULES = {
    "confidence": Rule(by_confidence, in_nats=_log),
    "margin": Rule(by_margin, in_nats=_log),
    "entropy": Rule(by_entropy, in_nats=np.array),
    "random": Rule(at_random),
    "threshold": Rule(by_confidence, _all_sure_enough),
    "sedd": Rule(by_sedd_draw, _all_drawn),
}


def pick(
    guesses: MaskGuesses,
    step: ScheduleStep,
    settings: Settings,
    end_ids: Container[int] = (),
) -> list[Token]:
    """The tokens that this step fills in, in position order."""
    tokens, rule = guesses.tokens, RULES[settings.sampler]
    scores = raw_scores = rule.score(guesses, step, settings.seed)
    if settings.end_last:
        scores = [-np.inf if t.id in end_ids else s for t, s in zip(tokens, scores, strict=True)]
    # A draw stands, wherever its token ranks.
    due = rule.due(
        raw_scores if SAMPLERS[settings.sampler].has_random_order else scores, step, settings
    )
    if settings.order_noise and rule.in_nats:
        scores = _with_order_noise(rule.in_nats(scores), tokens, step, settings)
    ranked = [tokens[index] for index in sorted(range(len(tokens)), key=lambda n: -scores[n])]
    return sorted(_spaced(ranked, due, settings.spacing), key=lambda token: token.position)


def _with_order_noise(
    nats: Any, tokens: Sequence[Token], step: ScheduleStep, settings: Settings
) -> list[float]:
    """Adds Gumbel noise, in nats, that falls to 0 over the steps (MaskGIT, arXiv 2202.04200)."""
    noise = [np.random.default_rng([settings.seed, token.position, 3]).gumbel() for token in tokens]
    scale = settings.order_noise * settings.creativity * (step.t - step.dt)
    return list(nats + scale * np.array(noise))


def _spaced(ranked: Sequence[Token], due: int, spacing: int) -> list[Token]:
    """The first `due`, but a token waits if a better one is near it, or is the same token.

    Tokens of one pass are sampled without knowing each other, and such pairs clash most often.
    """
    apart: list[Token] = []
    waiting: list[Token] = []
    for token in ranked:
        clashes = spacing and any(
            abs(token.position - other.position) < spacing or token.id == other.id
            for other in apart
        )
        (waiting if clashes else apart).append(token)
    return [*apart, *waiting][:due]
