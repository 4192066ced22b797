"""From logits to tokens, with noise that depends on (seed, position) alone.

Sampling adds Gumbel noise to the logits and takes the largest. Every sampler and step count draws
the same noise at the same position, so a draft that matches the base model's noisy choice is
exactly the baseline's sample.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from engine.core.errors import NotFiniteError
from engine.core.frames import Token
from engine.core.settings import Settings
from engine.runtime.device import send

COLDEST = 1e-4  # to divide by
ALTERNATIVES = 5
_USUAL_NUCLEUS = 256  # most nuclei are smaller, which spares a sort of the vocabulary


@lru_cache(maxsize=80)  # a position is guessed in pass after pass
def _gumbel(seed: int, position: int, vocabulary: int, device: torch.device) -> Tensor:
    (key,) = np.random.SeedSequence([seed, position]).generate_state(1, np.uint64).tolist()
    generator = torch.Generator(device).manual_seed(key)
    uniform = torch.rand(vocabulary, generator=generator, device=device)
    return uniform.clamp_min_(1e-20).log_().neg_().log_().neg_()


def temperature(settings: Settings, settled_share: float) -> float:
    """The creativity, less what cooling has taken by now."""
    return settings.creativity * (1 - settings.cooling * settled_share)


def penalised(
    logits: Tensor, settings: Settings, answer: Sequence[int], drafts: Sequence[int] = ()
) -> Tensor:
    """Applies OpenAI's presence and frequency penalties. `answer` and `drafts` are columns.

    Row n counts the first n drafts too, just as it would if they had settled. So verifying them
    gives exactly the baseline's text. Rows beyond those count the answer alone.
    """
    if not (settings.presence_penalty or settings.frequency_penalty):
        return logits
    counts = torch.zeros(logits.shape, dtype=logits.dtype, device=logits.device)
    counts += torch.bincount(send(answer, torch.int64, logits.device), minlength=logits.shape[1])
    for row, draft in enumerate(drafts, 1):
        counts[row : len(drafts) + 1, draft] += 1
    return logits - settings.presence_penalty * counts.sign() - settings.frequency_penalty * counts


def keep_nucleus(logits: Tensor, temperatures: Tensor | float, top_p: float) -> Tensor:
    """Leaves the fewest likeliest tokens whose probabilities reach `top_p`."""
    if top_p == 1:
        return logits
    probabilities = (logits / temperatures).softmax(-1)
    top = probabilities.topk(min(_USUAL_NUCLEUS, logits.shape[-1])).values
    if logits.device.type != "cpu" or top.sum(-1).min() < top_p:  # a GPU sorts faster than it asks
        top = probabilities.sort(descending=True).values
    last = (top.cumsum(-1) < top_p).sum(-1, keepdim=True).clamp_max(top.shape[-1] - 1)
    return logits.masked_fill(probabilities < top.gather(1, last), -torch.inf)


def add_noise(
    logits: Tensor, positions: Sequence[int], settings: Settings, settled_share: float | None = None
) -> Tensor:
    """Scores [rows, vocabulary] whose argmax is a sample.

    Without `settled_share`, each position cools as if all before it in its block had settled.
    """
    if settings.creativity == 0:
        return logits
    length = settings.block_length
    shares = [p % length / length if settled_share is None else settled_share for p in positions]
    temperatures = send([[temperature(settings, s)] for s in shares], logits.dtype, logits.device)
    noise = [_gumbel(settings.seed, p, logits.shape[-1], logits.device) for p in positions]
    kept = keep_nucleus(logits, temperatures.clamp_min(COLDEST), settings.top_p)
    return kept.addcmul(torch.stack(noise), temperatures)


def describe(
    logits: Tensor, positions: Sequence[int], columns: Tensor, token_ids: Tensor | None = None
) -> list[Token]:
    """The chosen `columns` as tokens, with the model's confidence and its likeliest alternatives.

    `token_ids` has the id of each column, where the two differ.
    """
    probabilities = logits.softmax(-1)
    confidences = probabilities.gather(1, columns[:, None])[:, 0]
    if confidences.isnan().any():
        raise NotFiniteError
    top, others = probabilities.topk(min(ALTERNATIVES, logits.shape[-1]))
    if token_ids is not None:
        columns, others = token_ids[columns], token_ids[others]
    rows = zip(columns.tolist(), confidences.tolist(), others.tolist(), top.tolist(), strict=True)
    return [
        Token(
            position,
            id_,
            round(confidence, 4),
            tuple((other, round(p, 4)) for other, p in zip(other_ids, likelihoods, strict=True)),
        )
        for position, (id_, confidence, other_ids, likelihoods) in zip(positions, rows, strict=True)
    ]
