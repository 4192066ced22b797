"""What a chat model's adapter holds: low-rank updates, a mask embedding and a picker."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from engine.core.files import ASSETS
from engine.models.causal_lm import CausalLm
from engine.models.trained.adapter_files import (
    Description,
    damaged_adapter,
    read_adapter_tensors,
    require_same_base,
)
from engine.runtime.decoder import Decoder
from engine.runtime.lora import MASK_EMBEDDING, Lora
from engine.uses.chat.verified.picker import TRAINING_ANSWERS, Picker, picker_shapes

BUILTIN_ADAPTER = ASSETS / "uses" / "chat" / "adapter"
_PICKER = "picker."


def lora_shapes(decoder: Decoder, rank: int) -> dict[str, tuple[int, ...]]:
    """The shape of each tensor in a chat model's adapter."""
    shapes: dict[str, tuple[int, ...]] = {MASK_EMBEDDING: (decoder.embedding.shape[1],)}
    for index, layer in enumerate(decoder.layers):
        for name, projection in layer.projections.items():
            outputs, inputs = projection.shape
            shapes[f"layers.{index}.{name}.a"] = (rank, inputs)
            shapes[f"layers.{index}.{name}.b"] = (outputs, rank)
    return shapes


def read_lora(folder: Path, description: Description, base: CausalLm) -> Lora:
    """A chat model's adapter, checked against its base."""
    require_same_base(folder, description, base.name, base.fingerprint)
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
