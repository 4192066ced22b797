"""Score Entropy Discrete Diffusion (arXiv 2310.16834), with masks as the absorbing state.

The mask is the last state, after the vocabulary. Time runs from 1, all masked, to 0.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

MOST_MASKED = 0.999  # the share of positions that are masked at time 1


def noise_level(t: float) -> float:
    """The total noise at time `t`, under the log-linear schedule."""
    return -math.log1p(-MOST_MASKED * t)


def noise_rate(t: float) -> float:
    """How fast `noise_level` grows at time `t`."""
    return MOST_MASKED / (1 - MOST_MASKED * t)


def log_score(log_probabilities: Tensor, states: Tensor, t: float) -> Tensor:
    """A masked model's prediction [positions, vocabulary] as a score [positions, states]."""
    ratios = log_probabilities - math.log(math.expm1(noise_level(t)))
    return F.pad(ratios, (0, 1)).scatter(1, states[:, None], 0.0)


def analytic_step(log_scores: Tensor, states: Tensor, t: float, dt: float) -> Tensor:
    """Each position's probability [positions, states] of being in each state at time t - dt."""
    mask, growth = log_scores.shape[1] - 1, math.exp(noise_level(t) - noise_level(t - dt))
    scores = log_scores.exp()
    earlier = scores * growth
    earlier[:, mask] += (1 - growth) * scores.sum(1)
    # The forward process, from each state to the one that the position holds now.
    arrivals = torch.zeros_like(scores).scatter(1, states[:, None], 1 / growth)
    arrivals += (states[:, None] == mask) * (1 - scores.new_tensor(1 / growth))
    weights = (earlier * arrivals).clamp_min(0)
    return weights / weights.sum(1, keepdim=True)


def score_entropy(log_scores: Tensor, states: Tensor, clean: Tensor, t: float) -> Tensor:
    """The loss at each position, which `noise_rate(t)` weights. It is 0 where nothing is masked."""
    ratio = 1 / math.expm1(noise_level(t))
    right = log_scores.gather(1, clean[:, None])[:, 0]
    loss = log_scores[:, :-1].exp().sum(1) - ratio * right + ratio * (math.log(ratio) - 1)
    return loss * (states == log_scores.shape[1] - 1)
