"""`convert`: finds out what kind of model it is given, and hands it to that kind's training."""

import math
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.actions.loading import find_model
from engine.convert.training.job import Conversion, TrainingMethod, TrainingProgress
from engine.core.errors import OutOfMemoryError, PlaygroundError, explain_out_of_memory, notices
from engine.core.files import check_writable
from engine.core.settings import LOSSES
from engine.models.hub import is_folder
from engine.models.trained.adapter_files import (
    DESCRIPTION_FILE,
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
from engine.uses import USES, plug_ins
from engine.uses.use import Use

_MEMORY_REMEDY = "Close other programs, or choose a smaller model. The same command resumes."


def convert(
    source: str,
    output: Path,
    *,
    minutes: float = 60.0,
    prompts: Path | None = None,
    column: str | None = None,
    mode: str | None = None,
    loss: str = LOSSES[0],
    device: str = "auto",
    precision: str = "auto",
    on_progress: Callable[[TrainingProgress], None] = lambda progress: None,
    **options: Any,
) -> Training:
    """Trains into `output`, continuing what is in `source` or else in `output`.

    `mode` names the use to train for. `options` are the flags that a use adds to the command.
    """
    if not 0 < minutes < math.inf:
        raise PlaygroundError(f"--minutes must be above 0, not {minutes}.")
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
    command += ["--column", column] if column else []
    command += ["--mode", mode] if mode else []
    earlier = source_adapter or output_adapter
    found = find_model(source)
    use = _use_to_train(found.model_type, earlier, mode)
    method, options = methods()[use], {name: value for name, value in options.items() if value}
    for name in options.keys() - set(method.options):
        takers = [other.models[0].name for other, way in methods().items() if name in way.options]
        raise PlaygroundError(f"--{name} is for training {' or '.join(takers)}. Leave it out.")
    tasks = method.read_prompts(prompts, {**options, "column": column}) if prompts else []
    conversion = Conversion(
        shlex.join(command), output, earlier, minutes, tasks, options, loss, placement, on_progress
    )
    _refuse_foreign_files(output, *method.files)
    base = found.location
    if is_folder(base) and not source_adapter:  # the adapter must find it from any folder
        base = str(Path(base).expanduser().resolve())

    def train_in(placement: Placement) -> Training:
        with explain_out_of_memory("training", _MEMORY_REMEDY), keeping_freed_memory():
            return method.train(base, replace(conversion, placement=placement))

    try:
        return train_in(placement)
    except OutOfMemoryError:
        if device != "auto" or placement.device.type == "cpu":
            raise
    notices.warning("The GPU has no room for this training, so the CPU goes on with it.")
    return_freed_memory()
    return train_in(choose_training_placement("cpu"))


def methods() -> dict[Use, TrainingMethod]:
    """How each use trains its model."""
    return {use: module.METHOD for use, module in plug_ins("training.conversion").items()}


def _use_to_train(model_type: str, earlier: Path | None, mode: str | None) -> Use:
    """Among the uses that train such a base: the earlier adapter's, `mode`, or the usual one."""
    ways = methods()
    wanted = model_type if any(way.model_type == model_type for way in ways.values()) else None
    able = [use for use, way in ways.items() if way.model_type == wanted]
    kind = read_description(earlier).kind if earlier else None
    continuing = [use for use in able if earlier and ways[use].adapter_kind == kind]
    if not mode:
        return (continuing or [use for use in able if not ways[use].needs_mode])[0]
    if (use := USES[mode]) in (continuing if earlier else able):
        return use
    starts = " or ".join(filter(None, [use.models[0].hub_id, use.models[0].name]))
    raise PlaygroundError(
        f"--mode {mode} starts from {starts}, into a folder that holds no other kind of adapter. "
        "Change --input or --output."
    )


def _refuse_foreign_files(output: Path, description: str, *others: str) -> None:
    """Refuses to replace files in `output` unless a description of ours stands beside them."""
    check_writable(output / description)
    for name in () if (output / description).exists() else others:
        check_writable(output / name)
