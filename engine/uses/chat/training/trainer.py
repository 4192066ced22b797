"""Trains a chat model's adapter, and notes its guesses for the picker to learn from."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from typing_extensions import override

from engine.convert.training.trainer import Trainer, parallel_map
from engine.runtime.decoder import Decoder, Window
from engine.runtime.lora import MASK_EMBEDDING, Lora
from engine.uses.chat.adapter import lora_shapes
from engine.uses.chat.training.examples import ChatExample
from engine.uses.chat.training.objective import (
    NotedGuesses,
    distillation_loss,
    draw_noised_windows,
    draw_windows,
    held_out_accuracy,
    score_entropy_loss,
)
from engine.uses.chat.training.recipe import DrafterRecipe

_MOST_NOTES = 600_000


@dataclass(frozen=True)
class _Lesson:
    number: int
    example: ChatExample
    windows: list[Window]
    times: list[float] | None = None  # of each window's noise, under score entropy

    @property
    def rows(self) -> int:
        return sum(len(window.tokens) for window in self.windows)


def _draw_lesson(
    number: int, example: ChatExample, recipe: DrafterRecipe, generator: random.Random
) -> _Lesson:
    if recipe.loss == "score-entropy":
        return _Lesson(number, example, *draw_noised_windows(example, recipe, generator))
    return _Lesson(number, example, draw_windows(example, recipe, generator))


def groups_of_like_work(
    examples: Sequence[ChatExample], workers: int, recipe: DrafterRecipe
) -> list[list[int]]:
    """The examples' numbers, one for each worker, grouped so that no worker waits for long."""
    # An answer's token is read once, and its windows are run forward and backward.
    rows_a_token = 1 + 2 * recipe.rows_per_answer_token
    work = [len(e.prompt_ids) + rows_a_token * len(e.answer_ids) for e in examples]
    order = sorted(range(len(examples)), key=lambda number: -work[number])
    return [order[first : first + workers] for first in range(0, len(order), workers)]


def new_lora(decoder: Decoder, recipe: DrafterRecipe) -> Lora:
    """An adapter that changes nothing yet; its mask is the mean embedding."""
    tensors = Lora.untrained(lora_shapes(decoder, recipe.rank), recipe.seed).tensors
    tensors[MASK_EMBEDDING] = decoder.embedding.mean(0, dtype=torch.float32)
    return Lora(tensors)


class DrafterTrainer(Trainer[ChatExample]):
    """Each step runs windows at random places of a few answers."""

    def __init__(
        self, decoder: Decoder, lora: Lora, recipe: DrafterRecipe, judge: Decoder | None = None
    ) -> None:
        """`judge`: a decoder to evaluate on, if there is a faster one that passes no gradients."""
        self.decoder, self.recipe, self._judge = decoder, recipe, judge or decoder
        self._notes: list[dict[str, Tensor]] = []
        self.lora = lora.to(decoder.device, torch.float32)
        super().__init__(self.lora.tensors, recipe)

    def working_lora(self) -> Lora:
        """The float32 parameters in the decoder's own type."""
        return self.lora.to(self.decoder.device, self.decoder.dtype)

    @override
    def step(self, examples: Sequence[ChatExample], share_done: float) -> None:
        recipe, tally = self.recipe, self.tally
        generator = random.Random(f"{recipe.seed} {tally.steps}")
        lessons: list[_Lesson] = []
        rows, groups = 0, groups_of_like_work(examples, self.decoder.workers, recipe)
        while rows < recipe.rows_per_step:
            for number in groups[self.next_example(len(groups))]:
                lessons.append(_draw_lesson(number, examples[number], recipe, generator))
                rows += lessons[-1].rows
        lessons.sort(key=lambda lesson: -lesson.rows)  # so that the workers end together
        results = parallel_map(self.decoder.workers, self._learn, lessons)
        self.update(self._noting_guesses(lessons, results), share_done)
        tally.window_rows += rows

    @override
    def evaluate(self, held_out: Sequence[ChatExample]) -> list[float]:
        return held_out_accuracy(self._judge, self.working_lora(), held_out)

    @torch.enable_grad()
    def _learn(self, lesson: _Lesson) -> tuple[Sequence[Tensor], NotedGuesses | None]:
        task = self.decoder, self.working_lora(), lesson.example, lesson.windows
        if lesson.times is None:
            loss, guesses = distillation_loss(*task, self.recipe)
        else:
            loss, guesses = score_entropy_loss(*task, lesson.times), None
        return self.gradients(loss / self.recipe.rows_per_step), guesses

    def _noting_guesses(
        self,
        lessons: Sequence[_Lesson],
        results: Iterable[tuple[Sequence[Tensor], NotedGuesses | None]],
    ) -> Iterator[Sequence[Tensor]]:
        for lesson, (gradients, guesses) in zip(lessons, results, strict=True):
            if guesses:
                numbers = torch.full((len(guesses.ids),), lesson.number, dtype=torch.int32)
                self._notes.append(vars(guesses) | {"examples": numbers})
            yield gradients

    @override
    def extra_state(self) -> dict[str, Tensor]:
        """The latest guesses, each made before the step that learnt from it, and their examples."""
        if self._notes:
            whole = {key: torch.cat([note[key] for note in self._notes]) for key in self._notes[0]}
            self._notes = [{key: rows[-_MOST_NOTES:] for key, rows in whole.items()}]
        return self._notes[0] if self._notes else {}

    @override
    def restore_extra_state(self, state: dict[str, Tensor]) -> None:
        self._notes = [state] if state else []
