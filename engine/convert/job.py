"""A conversion from start to finish: write examples, train, save."""

import hashlib
import math
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from engine.convert.examples import Example, ExampleFile, write_examples
from engine.convert.objective import held_out_accuracy
from engine.convert.picking import fit_picker
from engine.convert.recipe import LOSSES, Recipe
from engine.convert.trainer import Trainer, new_lora
from engine.errors import PlaygroundError, explain_out_of_memory
from engine.files import cache_folder, check_writable
from engine.models.adapter import (
    DESCRIPTION_FILE,
    Description,
    Training,
    adapter_folder,
    picker_tensors,
    read_description,
    read_lora,
    save_adapter,
)
from engine.models.base import BaseModel, load_base
from engine.prompts import read_prompts
from engine.runtime.device import choose_training_placement, device_name, keeping_freed_memory
from engine.runtime.fastest import fastest, fastest_for_training

_CHECKPOINT_SECONDS = 60.0
_EVALUATIONS = 8
_HELD_OUT_EXAMPLES = 24
_HELD_OUT_EVERY = 16


@dataclass(frozen=True)
class Progress:
    phase: str  # "writing" or "training"
    seconds: float  # of the budget, a resumed run's earlier time included
    examples: int
    window_rows: int
    held_out_accuracy: list[float] | None


def convert(
    source: str,
    output: Path,
    *,
    minutes: float = 60.0,
    prompts: Path | None = None,
    loss: str = LOSSES[0],
    device: str = "auto",
    precision: str = "auto",
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Description:
    """Trains an adapter into `output`, continuing the one in `source` or else in `output`."""
    if not 0 < minutes < math.inf:
        raise PlaygroundError(f"--minutes must be above 0, not {minutes}.")
    seed_prompts = read_prompts(prompts) if prompts else []
    check_writable(output / DESCRIPTION_FILE)
    source_adapter, output_adapter = adapter_folder(source), adapter_folder(str(output.resolve()))
    if source_adapter and output_adapter and not source_adapter.samefile(output_adapter):
        raise PlaygroundError(
            f"{output} already holds another adapter. Choose a new --output, or give it as "
            "--input too to continue it."
        )
    if source_adapter:
        base_name = read_description(source_adapter).base_model
    else:
        folder = Path(source).expanduser()
        base_name = str(folder.resolve()) if folder.is_dir() else source
    base = load_base(base_name, choose_training_placement(device, precision))
    if not base.tokenizer.has_chat_template:
        raise PlaygroundError(f"{base_name} has no chat template. Choose an instruct model.")

    recipe = Recipe(loss=loss)
    if earlier := source_adapter or output_adapter:
        description = read_description(earlier)
        lora = read_lora(earlier, description, base)
        picker: Mapping[str, torch.Tensor] = picker_tensors(earlier)
        recipe = replace(recipe, rank=description.rank, seed=len(description.trainings))
    else:
        widest = max(recipe.window_widths)
        description = Description(base_name, base.fingerprint, recipe.rank, widest, [])
        lora, picker = new_lora(base.decoder, recipe), {}

    work = cache_folder() / "convert" / base.fingerprint[:16]
    examples = ExampleFile(work / f"examples-{_digest(seed_prompts)}.jsonl")
    checkpoint = work / f"checkpoint-{_digest([str(output.resolve()), repr(description), loss])}"
    remedy = "Close other programs, or choose a smaller model. The same command resumes."
    with explain_out_of_memory("preparing to train", remedy):
        trainee = fastest_for_training(base.decoder)
        base = replace(base, decoder=fastest(base.decoder, graphs=False))
    threads = torch.get_num_threads()
    with explain_out_of_memory("training", remedy), trainee.working(), keeping_freed_memory():
        trainer = Trainer(trainee, lora, recipe)
        job = _Job(base, trainer, examples, checkpoint, minutes * 60, on_progress)
        job.write(seed_prompts)
        accuracy = job.train()
        picker = fit_picker(split_examples(examples.examples)[0], trainer.notes(), recipe, picker)

    command = ["convert", "--input", source, "--output", str(output), "--minutes", f"{minutes:g}"]
    command += [] if loss == LOSSES[0] else ["--loss", loss]
    training = Training(
        command=shlex.join(command + (["--prompts", prompts.name] if prompts else [])),
        recipe=asdict(recipe),
        hardware=f"{device_name(base.decoder.device)}, {threads} threads, "
        f"{base.placement.precision}",
        minutes=round(job.seconds / 60, 2),
        steps=trainer.tally.steps,
        window_rows=trainer.tally.window_rows,
        examples=len(examples.examples),
        answer_tokens=sum(len(example.answer_ids) for example in examples.examples),
        held_out_accuracy=accuracy,
    )
    description = replace(
        description, base_model=base_name, trainings=[*description.trainings, training]
    )
    save_adapter(output, trainer.lora, description, picker)
    checkpoint.unlink(missing_ok=True)
    return description


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:16]


def split_examples(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Training and held-out examples. The file only grows, so none ever changes sides."""
    held = range(0, min(len(examples), _HELD_OUT_EXAMPLES * _HELD_OUT_EVERY), _HELD_OUT_EVERY)
    return [e for n, e in enumerate(examples) if n not in held], [examples[n] for n in held]


class _Job:
    def __init__(
        self,
        base: BaseModel,
        trainer: Trainer,
        examples: ExampleFile,
        checkpoint: Path,
        budget_seconds: float,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.base = base
        self.trainer = trainer
        self.examples = examples
        self.checkpoint = checkpoint
        self.budget_seconds = budget_seconds
        self.on_progress = on_progress
        self.accuracy: list[float] | None = None
        if checkpoint.exists():
            trainer.restore(checkpoint)
        self.tally = trainer.tally
        self._clock = time.monotonic()

    @property
    def seconds(self) -> float:
        return self.tally.writing_seconds + self.tally.training_seconds

    def write(self, prompts: Sequence[str]) -> None:
        recipe, known = self.trainer.recipe, self.examples.examples
        share = self.budget_seconds * recipe.writing_share
        # A batch cut short by the budget is mostly prompts, so none starts in the share's tail.
        while len(known) < 2 or (not self.tally.steps and self.seconds < 0.9 * share):
            left = max(share - self.seconds, 1.0)
            batch = write_examples(
                self.base, recipe, known, prompts, left, lambda: self._report("writing")
            )
            if not batch and len(known) < 2 and self.seconds > max(share, 30):
                raise PlaygroundError(
                    f"{self.base.name} wrote nothing to train on. Choose a chat model, or give "
                    "--prompts."
                )
            self.examples.add(batch)
            self.trainer.save(self.checkpoint)

    def train(self) -> list[float]:
        training, held_out = split_examples(self.examples.examples)
        allowed = max(self.budget_seconds - self.tally.writing_seconds, 1e-3)
        saved_at = self.tally.training_seconds
        evaluated_at = -math.inf
        while self.tally.training_seconds < allowed or not self.tally.steps:
            self.trainer.step(training, min(self.tally.training_seconds / allowed, 1.0))
            self._report("training")
            now = self.tally.training_seconds
            if now - saved_at >= min(_CHECKPOINT_SECONDS, allowed / 10):
                self.trainer.save(self.checkpoint)
                saved_at = now
            if now - evaluated_at >= max(allowed / _EVALUATIONS, _CHECKPOINT_SECONDS):
                self._evaluate(held_out)
                evaluated_at = now
        return self._evaluate(held_out)

    def _evaluate(self, held_out: Sequence[Example]) -> list[float]:
        self.accuracy = held_out_accuracy(self.base.decoder, self.trainer.working_lora(), held_out)
        self._report("training")
        return self.accuracy

    def _report(self, phase: str) -> None:
        now = time.monotonic()
        if phase == "writing":
            self.tally.writing_seconds += now - self._clock
        else:
            self.tally.training_seconds += now - self._clock
        self._clock = now
        examples, rows = len(self.examples.examples), self.tally.window_rows
        self.on_progress(Progress(phase, self.seconds, examples, rows, self.accuracy))
