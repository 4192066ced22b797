"""What the extraction adapter adds to ModernBERT: updates to its upper layers, and a pointer."""

from pathlib import Path
from typing import Any

from engine.models.encoder_weights import encoder_lora_shapes
from engine.models.trained.adapter_files import (
    Description,
    damaged_adapter,
    read_adapter_tensors,
    read_description,
    require_same_base,
)
from engine.models.weights import Checkpoint
from engine.runtime.lora import Lora
from engine.uses.extract.pointer import pointer_shapes

_FROZEN_SHARE = 0.28  # of the layers, from the bottom. Training need pass no gradient through them.


def edition_of(description: Description) -> int:
    """The edition of the layout that it was trained on. See `FormLayout`."""
    recipes = [training.recipe for training in description.trainings]
    return 2 if recipes and recipes[0].get("edition") == 2 else 1


def extraction_adapter_shapes(config: Any, rank: int) -> dict[str, tuple[int, ...]]:
    """The shape of each tensor that is trained."""
    first_layer = int(_FROZEN_SHARE * config.num_hidden_layers)
    return pointer_shapes(config.hidden_size) | encoder_lora_shapes(config, rank, first_layer)


def read_extraction_adapter(folder: Path, checkpoint: Checkpoint, base_name: str) -> Lora:
    """Reads one, and checks it against its base. The pointer is among its tensors."""
    description, tensors = read_description(folder), read_adapter_tensors(folder)
    require_same_base(folder, description, base_name, checkpoint.fingerprint)
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if shapes != extraction_adapter_shapes(checkpoint.config, description.rank):
        raise damaged_adapter(folder)
    return Lora(tensors)
