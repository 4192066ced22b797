"""An adapter on disk: `adapter.safetensors` beside its description, `adapter.json`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from engine.decoding.picker import PHRASES, Picker, picker_shapes
from engine.documents import decode_fields, read_fields
from engine.errors import PlaygroundError
from engine.files import ASSETS, write_atomically
from engine.models.base import BaseModel
from engine.models.catalogue import BUILTIN
from engine.models.hub import is_folder
from engine.runtime.decoder import Decoder
from engine.runtime.lora import MASK_EMBEDDING, Lora

FORMAT = "mercury-playground-adapter"
VERSION = 2  # version 1 had no picker
DESCRIPTION_FILE = "adapter.json"
WEIGHTS_FILE = "adapter.safetensors"
_PICKER = "picker."
BUILTIN_ADAPTER = ASSETS / "adapter"


@dataclass(frozen=True)
class Training:
    """One finished `convert` command."""

    command: str
    recipe: dict[str, Any]
    hardware: str
    minutes: float
    steps: int
    window_rows: int
    examples: int
    answer_tokens: int
    held_out_accuracy: list[float]


@dataclass(frozen=True)
class Description:
    base_model: str
    base_fingerprint: str
    rank: int
    window: int  # the widest it was trained on
    trainings: list[Training]


def adapter_folder(name: str) -> Path | None:
    """The folder, if `name` names an adapter."""
    if name == BUILTIN:
        return BUILTIN_ADAPTER
    is_adapter = is_folder(name) and (Path(name).expanduser() / DESCRIPTION_FILE).is_file()
    return Path(name).expanduser() if is_adapter else None


def adapter_fingerprint(folder: Path) -> str:
    try:
        return hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    except OSError as error:
        raise _damaged(folder) from error


def _damaged(folder: Path) -> PlaygroundError:
    path = folder / WEIGHTS_FILE
    return PlaygroundError(f"{path} is missing or damaged. Restore it, or run `convert` again.")


def lora_shapes(decoder: Decoder, rank: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {MASK_EMBEDDING: (decoder.embedding.shape[1],)}
    for index, layer in enumerate(decoder.layers):
        for name, projection in layer.projections.items():
            outputs, inputs = projection.shape
            shapes[f"layers.{index}.{name}.a"] = (rank, inputs)
            shapes[f"layers.{index}.{name}.b"] = (outputs, rank)
    return shapes


def save_adapter(
    folder: Path, lora: Lora, description: Description, picker: Mapping[str, Tensor] | None = None
) -> None:
    stored = Lora({name: tensor.detach() for name, tensor in lora.tensors.items()})
    tensors = stored.to(torch.device("cpu"), torch.bfloat16).tensors
    tensors |= {_PICKER + name: tensor for name, tensor in (picker or {}).items()}
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(tensors))
    fields = {"format": FORMAT, "version": VERSION, **asdict(description)}
    write_atomically(folder / DESCRIPTION_FILE, (json.dumps(fields, indent=2) + "\n").encode())


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION_FILE
    return decode_fields(Description, read_fields(path, {FORMAT: VERSION}), path)


def read_lora(folder: Path, description: Description, base: BaseModel) -> Lora:
    if description.base_fingerprint != base.fingerprint:
        raise PlaygroundError(
            f"The adapter in {folder} was trained on other weights ({description.base_model} as "
            f"it was then) than {base.name} holds. Use its own base, or run `convert` with a new "
            "--output."
        )
    tensors = {name: t for name, t in _read_tensors(folder).items() if not name.startswith(_PICKER)}
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if shapes != lora_shapes(base.decoder, description.rank):
        raise _damaged(folder)
    return Lora(tensors)


def picker_tensors(folder: Path) -> dict[str, Tensor]:
    stored = _read_tensors(folder).items()
    return {name.removeprefix(_PICKER): t for name, t in stored if name.startswith(_PICKER)}


def read_picker(folder: Path, vocabulary: int) -> Picker | None:
    if not (tensors := picker_tensors(folder)):
        return None
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if len(shapes.pop(PHRASES, ())) != 1 or shapes != picker_shapes():
        raise _damaged(folder)
    if (tensors[PHRASES] >= vocabulary).any():
        raise _damaged(folder)
    return Picker({name: tensor.double().numpy() for name, tensor in tensors.items()})


def _read_tensors(folder: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load((folder / WEIGHTS_FILE).read_bytes())
    except (OSError, SafetensorError) as error:
        raise _damaged(folder) from error
