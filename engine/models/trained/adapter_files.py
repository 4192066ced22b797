"""An adapter on disk: `adapter.safetensors` beside its description, `adapter.json`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from engine.core.documents import decode_fields, read_fields
from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS, write_atomically
from engine.core.settings import Settings
from engine.models.catalogue import CATALOGUE
from engine.models.causal_lm import CausalLm
from engine.models.hub import is_folder
from engine.runtime.decoder import Decoder
from engine.runtime.lora import MASK_EMBEDDING, Lora
from engine.uses import upgrade_in_uses
from engine.uses.chat.verified.picker import TRAINING_ANSWERS, Picker, picker_shapes

FORMAT = "mercury-playground-adapter"
VERSION = 4  # version 1 had no picker, 2 no kind, and 3 no defaults, 8-bit updates or 16-bit ids
DESCRIPTION_FILE = "adapter.json"
WEIGHTS_FILE = "adapter.safetensors"
_PICKER = "picker."
_SCALES = ".scales"
BUILTIN_ADAPTER = ASSETS / "uses" / "chat" / "adapter"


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
    """The contents of `adapter.json`."""

    base_model: str
    base_fingerprint: str
    rank: int
    window: int  # the widest it was trained on
    trainings: list[Training]
    kind: str = "drafter"  # tells which use it is for; this one drafts for a chat model
    defaults: dict[str, Any] = field(default_factory=dict)  # the settings that it is best run with

    def settings(self, folder: Path) -> Settings:
        """Returns the adapter's default settings, after checking them."""
        return decode_fields(Settings, self.defaults, folder / DESCRIPTION_FILE)


def adapter_folder(name: str) -> Path | None:
    """The folder, if `name` names an adapter."""
    if (entry := CATALOGUE.get(name if is_folder(name) else name.lower())) and entry.asset:
        name = str(ASSETS / entry.asset)
    is_adapter = is_folder(name) and (Path(name).expanduser() / DESCRIPTION_FILE).is_file()
    return Path(name).expanduser() if is_adapter else None


def adapter_fingerprint(folder: Path) -> str:
    """A hash of its weights file."""
    try:
        return hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    except OSError as error:
        raise damaged_adapter(folder) from error


def damaged_adapter(folder: Path) -> PlaygroundError:
    """The error for a weights file that cannot be used."""
    path = folder / WEIGHTS_FILE
    return PlaygroundError(f"{path} is missing or damaged. Restore it, or run `convert` again.")


def lora_shapes(decoder: Decoder, rank: int) -> dict[str, tuple[int, ...]]:
    """The shape of each tensor in a chat model's adapter."""
    shapes: dict[str, tuple[int, ...]] = {MASK_EMBEDDING: (decoder.embedding.shape[1],)}
    for index, layer in enumerate(decoder.layers):
        for name, projection in layer.projections.items():
            outputs, inputs = projection.shape
            shapes[f"layers.{index}.{name}.a"] = (rank, inputs)
            shapes[f"layers.{index}.{name}.b"] = (outputs, rank)
    return shapes


def save_adapter(
    folder: Path, lora: Lora, description: Description, extras: Mapping[str, Tensor] | None = None
) -> None:
    """Writes both files. `extras` are stored beside the low-rank updates, in their own types."""
    tensors = dict(extras or {})
    for name, tensor in lora.tensors.items():
        tensors |= _stored_form(name, tensor.detach().cpu())
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(tensors))
    fields = {"format": FORMAT, "version": VERSION, **asdict(description)}
    write_atomically(folder / DESCRIPTION_FILE, (json.dumps(fields, indent=2) + "\n").encode())


def _stored_form(name: str, tensor: Tensor) -> dict[str, Tensor]:
    """A low-rank factor is 8 bits, with a scale for each of its ranks. The rest is bfloat16."""
    if not name.startswith("layers."):
        return {name: tensor.bfloat16()}
    peaks = tensor.float().abs().amax(int(name.endswith(".a")), keepdim=True)
    scales = peaks.clamp_min(1e-30) / 127
    return {name: (tensor / scales).round().to(torch.int8), name + _SCALES: scales}


def read_description(folder: Path) -> Description:
    """Reads `adapter.json`, of any version."""
    path = folder / DESCRIPTION_FILE
    return decode_fields(Description, read_fields(path, {FORMAT: VERSION}, upgrade_in_uses), path)


def require_own_base(folder: Path, description: Description, name: str, fingerprint: str) -> None:
    """Refuses a base model whose weights are not those that the adapter was trained on."""
    if description.base_fingerprint != fingerprint:
        raise PlaygroundError(
            f"The adapter in {folder} was trained on other weights ({description.base_model} as "
            f"it was then) than {name} holds. Use its own base, or run `convert` with a new "
            "--output."
        )


def read_lora(folder: Path, description: Description, base: CausalLm) -> Lora:
    """A chat model's adapter, checked against its base."""
    require_own_base(folder, description, base.name, base.fingerprint)
    tensors = {
        name: t for name, t in read_adapter_tensors(folder).items() if not name.startswith(_PICKER)
    }
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if shapes != lora_shapes(base.decoder, description.rank):
        raise damaged_adapter(folder)
    return Lora(tensors)


def picker_extras(picker: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A picker's tensors as they are stored.

    Its ids take 16 unsigned bits if they fit. One is added first, since -1 separates its answers.
    """
    stored = dict(picker)
    if stored and (ids := stored[TRAINING_ANSWERS] + 1).max() < 2**16:
        stored[TRAINING_ANSWERS] = ids.to(torch.uint16)
    return {_PICKER + name: tensor for name, tensor in stored.items()}


def picker_tensors(folder: Path) -> dict[str, Tensor]:
    """The picker's tensors, or none."""
    stored = read_adapter_tensors(folder).items()
    return {name.removeprefix(_PICKER): t for name, t in stored if name.startswith(_PICKER)}


def read_picker(folder: Path, vocabulary: int) -> Picker | None:
    """The adapter's picker, checked against the vocabulary's size. None if it has none."""
    if not (tensors := picker_tensors(folder)):
        return None
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if len(shapes.pop(TRAINING_ANSWERS, ())) != 1 or shapes != picker_shapes():
        raise damaged_adapter(folder)
    if (tensors[TRAINING_ANSWERS] >= vocabulary).any():
        raise damaged_adapter(folder)
    return Picker({name: tensor.double().numpy() for name, tensor in tensors.items()})


def read_adapter_tensors(folder: Path) -> dict[str, Tensor]:
    """All that the weights file holds, with 8-bit updates and 16-bit ids turned back."""
    try:
        tensors = safetensors.torch.load((folder / WEIGHTS_FILE).read_bytes())
        for name in [name for name, tensor in tensors.items() if tensor.dtype == torch.int8]:
            tensors[name] = (tensors[name] * tensors.pop(name + _SCALES)).bfloat16()
        return {name: t.int() - 1 if t.dtype == torch.uint16 else t for name, t in tensors.items()}
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise damaged_adapter(folder) from error
