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
from engine.models.hub import is_folder
from engine.runtime.lora import Lora
from engine.uses import upgrade_in_uses

FORMAT = "mercury-playground-adapter"
VERSION = 4  # version 1 had no picker, 2 no kind, and 3 no defaults, 8-bit updates or 16-bit ids
DESCRIPTION_FILE = "adapter.json"
WEIGHTS_FILE = "adapter.safetensors"
_SCALES = ".scales"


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


def require_same_base(folder: Path, description: Description, name: str, fingerprint: str) -> None:
    """Refuses a base model whose weights are not those that the adapter was trained on."""
    if description.base_fingerprint != fingerprint:
        raise PlaygroundError(
            f"The adapter in {folder} was trained on other weights ({description.base_model} as "
            f"it was then) than {name} holds. Use its own base, or run `convert` with a new "
            "--output."
        )


def read_adapter_tensors(folder: Path) -> dict[str, Tensor]:
    """All that the weights file holds, with 8-bit updates and 16-bit ids turned back."""
    try:
        tensors = safetensors.torch.load((folder / WEIGHTS_FILE).read_bytes())
        for name in [name for name, tensor in tensors.items() if tensor.dtype == torch.int8]:
            tensors[name] = (tensors[name] * tensors.pop(name + _SCALES)).bfloat16()
        return {name: t.int() - 1 if t.dtype == torch.uint16 else t for name, t in tensors.items()}
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise damaged_adapter(folder) from error
