"""The optimiser's side of a conversion: steps, and checkpoints to resume from."""

import json
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from engine.convert.examples import Example
from engine.convert.objective import (
    Guesses,
    distillation_loss,
    draw_noised_windows,
    draw_windows,
    score_entropy_loss,
)
from engine.convert.recipe import Recipe
from engine.convert.workers import side_by_side
from engine.errors import PlaygroundError
from engine.files import write_atomically
from engine.models.adapter import lora_shapes
from engine.runtime.decoder import Decoder
from engine.runtime.lora import MASK_EMBEDDING, Lora
from engine.runtime.windows import Window

_MOST_NOTES = 600_000
_NOTES = "notes."
_MOMENTS = ("exp_avg", "exp_avg_sq")


@dataclass
class Tally:
    writing_seconds: float = 0.0
    training_seconds: float = 0.0
    steps: int = 0
    window_rows: int = 0
    examples_seen: int = 0


@dataclass(frozen=True)
class _Lesson:
    number: int
    example: Example
    windows: list[Window]
    times: list[float] | None = None  # of each window's noise, under score entropy

    @property
    def rows(self) -> int:
        return sum(len(window.tokens) for window in self.windows)


def new_lora(decoder: Decoder, recipe: Recipe) -> Lora:
    """An adapter that changes nothing yet; its mask is the mean embedding."""
    noise = torch.Generator().manual_seed(recipe.seed)
    tensors = {
        name: torch.randn(shape, generator=noise) / shape[1] ** 0.5
        if name.endswith(".a")
        else torch.zeros(shape)
        for name, shape in lora_shapes(decoder, recipe.rank).items()
    }
    tensors[MASK_EMBEDDING] = decoder.embedding.mean(0, dtype=torch.float32)
    return Lora(tensors)


class Trainer:
    def __init__(self, decoder: Decoder, lora: Lora, recipe: Recipe) -> None:
        self.decoder = decoder
        self.recipe = recipe
        self.tally = Tally()
        self._notes: list[dict[str, Tensor]] = []
        self.lora = lora.to(decoder.device, torch.float32)
        self._parameters = [tensor.requires_grad_() for tensor in self.lora.tensors.values()]
        self._optimiser = torch.optim.AdamW(
            self._parameters, betas=recipe.betas, weight_decay=0.0, fused=True
        )

    def working_lora(self) -> Lora:
        """The float32 parameters in the decoder's own type."""
        return self.lora.to(self.decoder.device, self.decoder.dtype)

    def step(self, examples: Sequence[Example], share_done: float) -> None:
        recipe, tally = self.recipe, self.tally
        chance = random.Random(f"{recipe.seed} {tally.steps}")
        lessons: list[_Lesson] = []
        rows = 0
        while rows < recipe.rows_per_step or len(lessons) % self.decoder.workers:
            number = self._next_example(len(examples))
            example = examples[number]
            if recipe.loss == "score-entropy":
                lessons.append(
                    _Lesson(number, example, *draw_noised_windows(example, recipe, chance))
                )
            else:
                lessons.append(_Lesson(number, example, draw_windows(example, recipe, chance)))
            rows += lessons[-1].rows
        lessons.sort(key=lambda lesson: -lesson.rows)  # so that the workers end together
        results = side_by_side(self.decoder, self._gradients, lessons)
        for lesson, (gradients, guesses) in zip(lessons, results, strict=True):
            if guesses:
                self._note(lesson.number, guesses)
            for parameter, own in zip(self._parameters, gradients, strict=True):
                parameter.grad = own if parameter.grad is None else parameter.grad.add_(own)
        torch.nn.utils.clip_grad_norm_(self._parameters, recipe.gradient_clip)
        warmup, decay = (
            (tally.steps + 1) / recipe.warmup_steps,
            (1 - share_done) / recipe.decay_share,
        )
        self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * min(1.0, warmup, decay)
        self._optimiser.step()
        self._optimiser.zero_grad()
        tally.steps += 1
        tally.window_rows += rows

    @torch.enable_grad()
    def _gradients(self, lesson: _Lesson) -> tuple[Sequence[Tensor], Guesses | None]:
        task = self.decoder, self.working_lora(), lesson.example, lesson.windows
        if lesson.times is None:
            loss, guesses = distillation_loss(*task, self.recipe)
        else:
            loss, guesses = score_entropy_loss(*task, lesson.times), None
        gradients = torch.autograd.grad(loss / self.recipe.rows_per_step, self._parameters)
        # The fused optimiser takes gradients to be contiguous.
        return [gradient.contiguous() for gradient in gradients], guesses

    def _note(self, example: int, guesses: Guesses) -> None:
        numbers = torch.full((len(guesses.ids),), example, dtype=torch.int32)
        self._notes.append(vars(guesses) | {"examples": numbers})

    def notes(self) -> dict[str, Tensor]:
        """The latest guesses, each made before the step that learnt from it, and their examples."""
        if self._notes:
            whole = {key: torch.cat([note[key] for note in self._notes]) for key in self._notes[0]}
            self._notes = [{key: rows[-_MOST_NOTES:] for key, rows in whole.items()}]
        return self._notes[0] if self._notes else {}

    def _next_example(self, count: int) -> int:
        epoch, place = divmod(self.tally.examples_seen, count)
        self.tally.examples_seen += 1
        return random.Random(f"{self.recipe.seed} {epoch} {count}").sample(range(count), count)[
            place
        ]

    def save(self, path: Path) -> None:
        tensors = {_NOTES + key: rows for key, rows in self.notes().items()}
        for name, parameter in self.lora.tensors.items():
            tensors[name] = parameter.detach().cpu()
            if state := self._optimiser.state.get(parameter):
                tensors |= {f"{name}.{moment}": state[moment].cpu() for moment in _MOMENTS}
        metadata = {"tally": json.dumps(asdict(self.tally))}
        write_atomically(path, safetensors.torch.save(tensors, metadata))

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                self.tally = Tally(**json.loads(file.metadata()["tally"]))
                keys = [key for key in file.keys() if key.startswith(_NOTES)]  # noqa: SIM118
                notes = {key.removeprefix(_NOTES): file.get_tensor(key).clone() for key in keys}
                self._notes = [notes] if notes else []
                for name, parameter in self.lora.tensors.items():
                    parameter.copy_(file.get_tensor(name))
                    if self.tally.steps:
                        state = {m: file.get_tensor(f"{name}.{m}") for m in _MOMENTS}
                        state["step"] = torch.tensor(float(self.tally.steps))
                        self._optimiser.state[parameter] = {
                            key: value.to(parameter.device, copy=True)
                            for key, value in state.items()
                        }
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise PlaygroundError(
                f"The checkpoint {path} is damaged. Delete it to start this conversion afresh."
            ) from error
