"""Spends a conversion's time budget: first on writing examples, then on training."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic

import torch

from engine.convert.training.trainer import ExampleT, Recipe, Trainer
from engine.core.errors import PlaygroundError
from engine.core.files import append, cache_folder, whole_lines
from engine.core.prompts import Task, read_tasks
from engine.core.settings import LOSSES
from engine.models.trained.adapter_files import DESCRIPTION_FILE, WEIGHTS_FILE, Training
from engine.runtime.device import Placement, device_name

_CHECKPOINT_SECONDS = 60.0
_EVALUATIONS = 8  # at most
_EVALUATING_SHARE = 0.03  # of the time, at most: one evaluation of a large model takes minutes
_HELD_OUT_EXAMPLES = 24
_HELD_OUT_EVERY = 16

Split = tuple[list[ExampleT], list[ExampleT]]  # to learn from, and held out


@dataclass(frozen=True)
class TrainingProgress:
    """Where a conversion stands."""

    is_writing: bool  # examples; or else it is training
    seconds: float  # of the budget, a resumed run's earlier time included
    examples: int
    window_rows: int
    held_out_accuracy: list[float] | None


@dataclass(frozen=True)
class Conversion:
    """What the user asked of `convert`."""

    command: str  # as the result records it
    output: Path
    earlier: Path | None  # a trained folder to continue from
    minutes: float
    tasks: Sequence[Task]  # from --prompts
    options: Mapping[str, Any]  # from the flags that a use adds to `convert`
    loss: str
    placement: Placement
    on_progress: Callable[[TrainingProgress], None]

    @property
    def prompts(self) -> list[str]:
        """The prompts that the user gave to train on, without their answers."""
        return [task.prompt for task in self.tasks]

    def refuse_other_loss(self) -> None:
        """Refuses `--loss`, for a kind of training that has only one loss."""
        if self.loss != LOSSES[0]:
            raise PlaygroundError("--loss is for converting a chat model. Leave it out.")


@dataclass(frozen=True, kw_only=True)
class TrainingMethod:
    """How a use trains its model. Its `training/conversion.py` declares one as `METHOD`."""

    train: Callable[[str, Conversion], Training]  # from the base model's name
    model_type: str | None  # of the base's config.json; None takes those that no other use names
    adapter_kind: str | None = None  # as adapter.json records it
    needs_mode: bool = False  # a new adapter is of this kind only if --mode names the use
    options: tuple[str, ...] = ()  # the names of the flags that its `cli.py` adds to `convert`
    files: tuple[str, ...] = (DESCRIPTION_FILE, WEIGHTS_FILE)  # that it writes, description first
    read_prompts: Callable[[Path, Mapping[str, Any]], list[Task]] = lambda path, options: (
        read_tasks(path, column=options["column"])
    )


class ExampleFile(Generic[ExampleT]):
    """Append-only JSON Lines, so a kill costs one batch at most."""

    def __init__(self, path: Path, kind: Callable[..., ExampleT]) -> None:
        self.path = path
        self.examples = [kind(**json.loads(line)) for line in whole_lines(path)]

    def add(self, examples: Sequence[Any]) -> None:
        """Appends these examples to the file."""
        append(self.path, "".join(json.dumps(asdict(item)) + "\n" for item in examples).encode())
        self.examples += examples


def split_examples(examples: Sequence[ExampleT], most: int = _HELD_OUT_EXAMPLES) -> Split[ExampleT]:
    """Training and held-out examples. The file only grows, so none ever changes sides."""
    held = range(0, min(len(examples), most * _HELD_OUT_EVERY), _HELD_OUT_EVERY)
    return [e for n, e in enumerate(examples) if n not in held], [examples[n] for n in held]


class TrainingJob(Generic[ExampleT]):
    """One conversion's clock, examples and checkpoint. The last two live in the cache folder."""

    def __init__(
        self,
        conversion: Conversion,
        recipe: Recipe,
        kind: Callable[..., ExampleT],
        fingerprint: str,
        trainings: Sequence[Training],
    ) -> None:
        """Conversions of one `fingerprint` share examples. `trainings` are the earlier ones."""
        self.conversion, self.recipe = conversion, recipe
        folder = cache_folder() / "convert" / fingerprint[:16]
        self.file = ExampleFile(folder / f"examples-{_digest(conversion.prompts)}.jsonl", kind)
        identity = [str(conversion.output.resolve()), repr(list(trainings)), conversion.loss]
        self.checkpoint = folder / f"checkpoint-{_digest(identity)}"
        self._accuracy: list[float] | None = None
        self._threads = torch.get_num_threads()

    def start(self, trainer: Trainer[ExampleT]) -> None:
        """Starts the clock, from the checkpoint if an earlier command left one."""
        if self.checkpoint.exists():
            trainer.restore(self.checkpoint)
        self._trainer, self._tally, self._clock = trainer, trainer.tally, time.monotonic()

    @property
    def seconds(self) -> float:
        """How much of the budget is spent."""
        return self._tally.writing_seconds + self._tally.training_seconds

    def write(
        self, write_batch: Callable[[float, Callable[[], None]], Sequence[ExampleT]], writer: str
    ) -> None:
        """Adds examples for the recipe's share of the time.

        `write_batch` gets the seconds that are left, and a function to call now and then.
        """
        known, share = self.file.examples, self.conversion.minutes * 60 * self.recipe.writing_share
        # A batch cut short by the budget is mostly prompts, so none starts in the share's tail.
        while len(known) < 2 or (not self._tally.steps and self.seconds < 0.9 * share):
            batch = write_batch(
                max(share - self.seconds, 1.0), lambda: self._report(is_writing=True)
            )
            if not batch and len(known) < 2 and self.seconds > max(share, 30):
                raise PlaygroundError(
                    f"{writer} wrote nothing to train on. Choose a chat model, or give --prompts."
                )
            self.file.add(batch)
            self._trainer.save(self.checkpoint)

    def train(self, answer_tokens: int, split: Split[ExampleT] | None = None) -> Training:
        """Trains for the rest of the time, on `split` or else on the examples that were written.

        Returns the record of the whole conversion.
        """
        tally, (training, held_out) = self._tally, split or split_examples(self.file.examples)
        allowed = max(self.conversion.minutes * 60 - tally.writing_seconds, 1e-3)
        saved_at, interval = (
            tally.training_seconds,
            max(allowed / _EVALUATIONS, _CHECKPOINT_SECONDS),
        )
        evaluate_at = saved_at + interval if tally.steps else 0.0
        while tally.training_seconds < allowed or not tally.steps:
            self._trainer.step(training, min(tally.training_seconds / allowed, 1.0))
            self._report()
            now = tally.training_seconds
            if now - saved_at >= min(_CHECKPOINT_SECONDS, allowed / 10):
                self._trainer.save(self.checkpoint)
                saved_at = now
            if now >= evaluate_at:
                self._evaluate(held_out)
                earned = (tally.training_seconds - now) / _EVALUATING_SHARE
                evaluate_at = now + max(interval, earned)
        accuracy, placement = self._evaluate(held_out), self.conversion.placement
        return Training(
            command=self.conversion.command,
            recipe=asdict(self.recipe),
            hardware=f"{device_name(placement.device)}, {self._threads} threads, "
            f"{placement.precision}",
            minutes=round(self.seconds / 60, 2),
            steps=tally.steps,
            window_rows=tally.window_rows,
            examples=len(training) + len(held_out),
            answer_tokens=answer_tokens,
            held_out_accuracy=accuracy,
        )

    def finish(self) -> None:
        """Removes the checkpoint. Call it once the result is saved."""
        self.checkpoint.unlink(missing_ok=True)

    def _evaluate(self, held_out: Sequence[ExampleT]) -> list[float]:
        self._accuracy = self._trainer.evaluate(held_out)
        self._report()
        return self._accuracy

    def _report(self, is_writing: bool = False) -> None:
        now = time.monotonic()
        if is_writing:
            self._tally.writing_seconds += now - self._clock
        else:
            self._tally.training_seconds += now - self._clock
        self._clock = now
        examples, rows = len(self.file.examples), self._tally.window_rows
        self.conversion.on_progress(
            TrainingProgress(is_writing, self.seconds, examples, rows, self._accuracy)
        )


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:16]
