"""What the adapter learns: to guess, from behind masks, what the base model goes on to write."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.convert.examples import Example
from engine.convert.recipe import Recipe
from engine.runtime.decoder import Decoder
from engine.runtime.lora import Lora
from engine.runtime.windows import Window, run_windows
from engine.score_entropy import MOST_MASKED, log_score, noise_rate, score_entropy

HELD_OUT_OFFSETS = 4


@dataclass(frozen=True)
class Target:
    row: int
    position: int  # the sequence position that the row predicts
    weight: float


def draw_windows(example: Example, recipe: Recipe, chance: random.Random) -> list[Window]:
    ids = example.prompt_ids + example.answer_ids
    starts = list(range(len(example.prompt_ids), len(ids) - 1))
    chance.shuffle(starts)
    windows: list[Window] = []
    rows = 0
    while starts and rows < recipe.rows_per_answer_token * len(example.answer_ids):
        start = starts.pop()
        width = chance.choices(recipe.window_widths, recipe.window_odds)[0]
        reveals = width > 4 and chance.random() < recipe.revealed_share
        share = chance.uniform(0, recipe.most_revealed) if reveals else 0.0
        # A window keeps its width past the answer's end, or its width would give the end away.
        tokens = [
            ids[position] if start < position < len(ids) and chance.random() < share else None
            for position in range(start, start + width)
        ]
        windows.append(Window(start, tokens))
        rows += width
    return windows


def list_targets(windows: Sequence[Window], length: int, recipe: Recipe) -> list[Target]:
    """The rows whose next position is masked and inside the sequence."""
    targets = []
    row = 0
    for window in windows:
        masks_before = 0
        for offset, token in enumerate(window.tokens):
            position = window.start + offset + 1
            next_is_masked = offset + 1 == len(window.tokens) or window.tokens[offset + 1] is None
            if next_is_masked and position < length:
                weight = math.exp(-masks_before / recipe.offset_decay)
                targets.append(Target(row, position, max(weight, recipe.least_weight)))
            masks_before += token is None
            row += 1
    return targets


def distillation_loss(
    decoder: Decoder,
    head_weight: Tensor,
    lora: Lora,
    example: Example,
    windows: Sequence[Window],
    recipe: Recipe,
) -> Tensor:
    """Weighted cross-entropy to the base's sharpened top tokens, summed over the rows."""
    ids = example.prompt_ids + example.answer_ids
    targets = list_targets(windows, len(ids), recipe)
    first = len(example.prompt_ids)
    cache = decoder.new_cache(len(ids))
    with torch.no_grad():
        teacher = decoder.logits(decoder.read(ids[:-1], cache)[first:]).topk(recipe.teacher_top)
        teacher_rows = [target.position - 1 - first for target in targets]
        wanted = (teacher.values[teacher_rows] / recipe.teacher_temperature).softmax(-1)
    hidden = run_windows(decoder, lora, cache, [], windows)[[target.row for target in targets]]
    # The head stays in floating point: int8 would round the softmax's long tail to zero.
    student = F.linear(hidden, head_weight).float().log_softmax(-1)
    per_row = -(student.gather(1, teacher.indices[teacher_rows]) * wanted).sum(-1)
    return (per_row * per_row.new_tensor([target.weight for target in targets])).sum()


def draw_noised_windows(
    example: Example, recipe: Recipe, chance: random.Random
) -> tuple[list[Window], list[float]]:
    """Windows under SEDD's forward process, and the time of each."""
    ids = example.prompt_ids + example.answer_ids
    windows = draw_windows(example, recipe, chance)
    times = [chance.uniform(recipe.earliest_time, 1) for _ in windows]
    noised = []
    for window, t in zip(windows, times, strict=True):
        tokens = [
            ids[at] if window.start < at < len(ids) and chance.random() > MOST_MASKED * t else None
            for at in range(window.start, window.start + len(window.tokens))
        ]
        noised.append(Window(window.start, tokens))
    return noised, times


def score_entropy_loss(
    decoder: Decoder,
    head_weight: Tensor,
    lora: Lora,
    example: Example,
    windows: Sequence[Window],
    times: Sequence[float],
) -> Tensor:
    """SEDD's objective against the example's own tokens, summed over the masked positions."""
    ids = example.prompt_ids + example.answer_ids
    cache = decoder.new_cache(len(ids))
    with torch.no_grad():
        decoder.read(ids[:-1], cache)
    hidden = run_windows(decoder, lora, cache, [], windows)
    log_probabilities = F.linear(hidden, head_weight).float().log_softmax(-1)
    losses, mask = [], len(head_weight)
    by_window = log_probabilities.split([len(window.tokens) for window in windows])
    for window, t, rows in zip(windows, times, by_window, strict=True):
        # A row predicts the next position, so the last has none in the window.
        clean = ids[window.start + 1 : window.start + len(window.tokens)]
        held = [mask if token is None else token for token in window.tokens[1 : len(clean) + 1]]
        states, targets = (torch.tensor(row, device=rows.device) for row in (held, clean))
        scores = log_score(rows[: len(clean)], states, t)
        losses.append(noise_rate(t) * score_entropy(scores, states, targets, t).sum())
    return torch.stack(losses).sum()


@torch.no_grad()
def held_out_accuracy(decoder: Decoder, lora: Lora, examples: Sequence[Example]) -> list[float]:
    """How often a fully masked window guesses the base's token 1, 2, 3 and 4 places ahead."""
    hits, totals = [0] * HELD_OUT_OFFSETS, [0] * HELD_OUT_OFFSETS
    for example in examples:
        ids = example.prompt_ids + example.answer_ids
        cache = decoder.new_cache(len(ids))
        decoder.read(ids[:-1], cache)
        starts = range(len(example.prompt_ids), len(ids) - 1, HELD_OUT_OFFSETS)
        windows = [Window(start, [None] * HELD_OUT_OFFSETS) for start in starts]
        guesses = decoder.logits(run_windows(decoder, lora, cache, [], windows)).argmax(-1)
        for row, (guess, token) in enumerate(
            zip(guesses.tolist(), ids[starts[0] + 1 :], strict=False)
        ):
            hits[row % HELD_OUT_OFFSETS] += guess == token
            totals[row % HELD_OUT_OFFSETS] += 1
    return [round(hit / max(total, 1), 3) for hit, total in zip(hits, totals, strict=True)]
