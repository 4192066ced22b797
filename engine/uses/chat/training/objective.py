"""What the adapter learns: to guess, from behind masks, what the base model goes on to write."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.decoding.classic.score_entropy import MOST_MASKED, log_score, noise_rate, score_entropy
from engine.decoding.readings import CANDIDATES
from engine.runtime.decoder import Decoder, Window
from engine.runtime.lora import Lora
from engine.runtime.windows import run_windows
from engine.uses.chat.training.examples import ChatExample
from engine.uses.chat.training.recipe import DrafterRecipe

HELD_OUT_OFFSETS = 4
_HEAD_ROWS = 64  # at a time, so that logits fit in memory that the allocator reuses


@dataclass(frozen=True)
class Target:
    """One row that the loss is taken at, and the position that it must predict."""

    row: int
    position: int  # the sequence position that the row predicts
    weight: float


@dataclass(frozen=True)
class NotedGuesses:
    """What the adapter guessed in training, for the picker to learn from.

    For each window: the base's guess at its start, as row -1, and then its own first rows.
    """

    places: Tensor  # [rows, 3]: the position guessed, the row in its window, the window's width
    ids: Tensor  # [rows, CANDIDATES], the likeliest first
    log_probabilities: Tensor


def draw_windows(
    example: ChatExample, recipe: DrafterRecipe, generator: random.Random
) -> list[Window]:
    """Windows of masks at random places in the example's answer."""
    ids = example.prompt_ids + example.answer_ids
    starts = list(range(len(example.prompt_ids), len(ids) - 1))
    generator.shuffle(starts)
    windows: list[Window] = []
    rows = 0
    while starts and rows < recipe.rows_per_answer_token * len(example.answer_ids):
        start = starts.pop()
        width = generator.choices(recipe.window_widths, recipe.window_weights)[0]
        reveals = width > 4 and generator.random() < recipe.revealed_share
        share = generator.uniform(0, recipe.most_revealed) if reveals else 0.0
        # A window keeps its width past the answer's end, or its width would give the end away.
        tokens = [
            ids[at] if start < at < len(ids) - 1 and generator.random() < share else None
            for at in range(start, start + width)
        ]
        windows.append(Window(start, tokens))
        rows += width
    return sorted(windows, key=lambda window: window.start)  # neighbours then share most keys


def list_targets(windows: Sequence[Window], length: int, recipe: DrafterRecipe) -> list[Target]:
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
    lora: Lora,
    example: ChatExample,
    windows: Sequence[Window],
    recipe: DrafterRecipe,
) -> tuple[Tensor, NotedGuesses]:
    """Weighted cross-entropy to the base's sharpened top tokens, summed over the rows."""
    ids = example.prompt_ids + example.answer_ids
    targets = list_targets(windows, len(ids), recipe)
    first = len(example.prompt_ids)
    cache = decoder.new_cache(len(ids))
    with torch.no_grad():
        read = decoder.read(ids[:-1], cache)[first - 1 :]
        tops = [_predict(decoder, rows).topk(CANDIDATES) for rows in read.split(_HEAD_ROWS)]
        teacher_odds, teacher_ids = (torch.cat(parts) for parts in zip(*tops, strict=True))
        taught = [target.position - first for target in targets]
        wanted_ids = teacher_ids[taught, : recipe.teacher_top]
        wanted = (teacher_odds[taught, : recipe.teacher_top] / recipe.teacher_temperature).softmax(
            -1
        )
    hidden = run_windows(decoder, lora, cache, [], windows)[[target.row for target in targets]]
    given = []
    for rows, taught_ids in zip(
        hidden.split(_HEAD_ROWS), wanted_ids.split(_HEAD_ROWS), strict=True
    ):
        student = _predict(decoder, rows)
        given.append(student.gather(1, taught_ids))
        tops.append(student.detach().topk(CANDIDATES))
    per_row = -(torch.cat(given) * wanted).sum(-1)
    loss = (per_row * per_row.new_tensor([target.weight for target in targets])).sum()

    places = _near_places(windows, targets, first, len(read))
    noted = [index for index, *_ in places]
    log_probabilities, guessed = (
        torch.cat(parts)[noted].cpu() for parts in zip(*tops, strict=True)
    )
    table = torch.tensor(places, dtype=torch.int32)[:, 1:]
    return loss, NotedGuesses(table, guessed.int(), log_probabilities.half())


def _predict(decoder: Decoder, hidden: Tensor) -> Tensor:
    return decoder.logits(hidden).log_softmax(-1)


def _near_places(
    windows: Sequence[Window], targets: Sequence[Target], first: int, teacher_rows: int
) -> list[tuple[int, int, int, int]]:
    """Lists the places for `NotedGuesses`. Each starts with the index of its row of logits."""
    indices = {target.row: teacher_rows + index for index, target in enumerate(targets)}
    places, row = [], 0
    for window in windows:
        width = len(window.tokens)
        places.append((window.start - first, window.start, -1, width))
        for offset in range(min(width, HELD_OUT_OFFSETS)):
            if row + offset not in indices:
                break
            places.append((indices[row + offset], window.start + offset + 1, offset, width))
        row += width
    return places


def draw_noised_windows(
    example: ChatExample, recipe: DrafterRecipe, generator: random.Random
) -> tuple[list[Window], list[float]]:
    """Windows under SEDD's forward process, and the time of each."""
    ids = example.prompt_ids + example.answer_ids
    windows = draw_windows(example, recipe, generator)
    times = [generator.uniform(recipe.earliest_time, 1) for _ in windows]
    noised = []
    for window, t in zip(windows, times, strict=True):
        tokens = [
            ids[at]
            if window.start < at < len(ids) and generator.random() > MOST_MASKED * t
            else None
            for at in range(window.start, window.start + len(window.tokens))
        ]
        noised.append(Window(window.start, tokens))
    return noised, times


def score_entropy_loss(
    decoder: Decoder,
    lora: Lora,
    example: ChatExample,
    windows: Sequence[Window],
    times: Sequence[float],
) -> Tensor:
    """SEDD's objective against the example's own tokens, summed over the masked positions."""
    ids = example.prompt_ids + example.answer_ids
    cache = decoder.new_cache(len(ids))
    with torch.no_grad():
        decoder.read(ids[:-1], cache)
    hidden = run_windows(decoder, lora, cache, [], windows)
    log_probabilities = decoder.logits(hidden).log_softmax(-1)
    losses, mask = [], len(decoder.embedding)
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
def held_out_accuracy(decoder: Decoder, lora: Lora, examples: Sequence[ChatExample]) -> list[float]:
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
