"""`convert`: finds out what kind of model it is given, and hands it to that kind's training."""

import math
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from engine.actions.loading import find_model
from engine.convert.training.job import Conversion, TrainingProgress
from engine.core.errors import OutOfMemoryError, PlaygroundError, explain_out_of_memory, notices
from engine.core.files import check_writable
from engine.core.prompts import read_tasks
from engine.core.settings import LOSSES
from engine.models.encoder_weights import ENCODER_TYPE
from engine.models.hub import is_folder
from engine.models.trained.adapter_files import (
    DESCRIPTION_FILE,
    WEIGHTS_FILE,
    Training,
    adapter_folder,
    read_description,
)
from engine.runtime.device import (
    Placement,
    choose_training_placement,
    keeping_freed_memory,
    return_freed_memory,
)
from engine.uses.chat.training.conversion import train_drafter
from engine.uses.extract import BUILTIN_EXTRACT
from engine.uses.extract.fields import field_names
from engine.uses.extract.training.conversion import train_extraction_adapter
from engine.uses.gaps import MASKED_BASE
from engine.uses.sudoku.files import SUDOKU_TYPE, SUDOKU_WEIGHTS
from engine.uses.sudoku.training.conversion import train_sudoku
from engine.uses.writing.training.conversion import EXAMPLES_FILE, train_masked_adapter

_MEMORY_REMEDY = "Close other programs, or choose a smaller model. The same command resumes."


def convert(
    source: str,
    output: Path,
    *,
    minutes: float = 60.0,
    prompts: Path | None = None,
    fields: str | None = None,
    extracts: bool = False,
    loss: str = LOSSES[0],
    device: str = "auto",
    precision: str = "auto",
    on_progress: Callable[[TrainingProgress], None] = lambda progress: None,
) -> Training:
    """Trains into `output`, continuing what is in `source` or else in `output`."""
    if not 0 < minutes < math.inf:
        raise PlaygroundError(f"--minutes must be above 0, not {minutes}.")
    tasks = read_tasks(prompts, field_names(fields)) if prompts else []
    check_writable(output / DESCRIPTION_FILE)
    source_adapter, output_adapter = adapter_folder(source), adapter_folder(str(output.resolve()))
    if source_adapter and output_adapter and not source_adapter.samefile(output_adapter):
        raise PlaygroundError(
            f"{output} already holds another adapter. Choose a new --output, or give it as "
            "--input too to continue it."
        )
    placement = choose_training_placement(device, precision)
    command = ["convert", "--input", source, "--output", str(output), "--minutes", f"{minutes:g}"]
    command += [] if loss == LOSSES[0] else ["--loss", loss]
    command += ["--prompts", prompts.name] if prompts else []
    command += ["--mode", "extract"] if extracts else []
    earlier = source_adapter or output_adapter
    conversion = Conversion(
        shlex.join(command), output, earlier, minutes, tasks, fields, loss, placement, on_progress
    )
    found = find_model(source)
    _refuse_foreign_files(output, found.model_type)
    base = found.location
    if is_folder(base) and not source_adapter:  # the adapter must find it from any folder
        base = str(Path(base).expanduser().resolve())
    train = _TRAININGS.get(found.model_type, train_drafter)
    goes_on_extracting = earlier and read_description(earlier).kind == "extraction"
    if extracts and not (goes_on_extracting or (found.model_type == ENCODER_TYPE and not earlier)):
        raise PlaygroundError(
            f"--mode extract starts from {MASKED_BASE} or {BUILTIN_EXTRACT}, into a folder that "
            "holds no other kind of adapter. Change --input or --output."
        )
    if extracts or goes_on_extracting:
        train = train_extraction_adapter
    elif fields:
        raise PlaygroundError(f"--fields is for training {BUILTIN_EXTRACT}. Leave it out.")

    def train_in(placement: Placement) -> Training:
        with explain_out_of_memory("training", _MEMORY_REMEDY), keeping_freed_memory():
            return train(base, replace(conversion, placement=placement))

    try:
        return train_in(placement)
    except OutOfMemoryError:
        if device != "auto" or placement.device.type == "cpu":
            raise
    notices.warning("The GPU has no room for this training, so the CPU goes on with it.")
    return_freed_memory()
    return train_in(choose_training_placement("cpu"))


def _refuse_foreign_files(output: Path, model_type: str) -> None:
    """A description says who wrote the files beside it. Without one of ours, they are another's."""
    description, *others = (
        ("config.json", SUDOKU_WEIGHTS)
        if model_type == SUDOKU_TYPE
        else (DESCRIPTION_FILE, WEIGHTS_FILE, EXAMPLES_FILE)
    )
    check_writable(output / description)
    for name in () if (output / description).exists() else others:
        check_writable(output / name)


_TRAININGS = {ENCODER_TYPE: train_masked_adapter, SUDOKU_TYPE: train_sudoku}
