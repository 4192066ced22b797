"""What a whole-canvas adapter adds to ModernBERT, and how it is stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from engine.models.encoder_weights import encoder_lora_shapes
from engine.models.trained.adapter_files import (
    damaged_adapter,
    read_adapter_tensors,
    read_description,
    require_same_base,
)
from engine.models.weights import Checkpoint
from engine.runtime.lora import Lora

CRITIC = "critic"  # [width + 1]: weights, then a bias
_VOCABULARY = "vocabulary"


@dataclass(frozen=True)
class MaskedAdapter:
    """Low-rank updates for every matrix, a critic, and the tokens that it has learnt to write.

    The critic is one linear unit. From a settled token's hidden state it gives the log-odds that
    the token is out of place (after Token-Critic, arXiv 2209.04439).
    """

    lora: Lora  # the critic is among its tensors
    vocabulary: Tensor  # token ids, ascending

    @property
    def extras(self) -> dict[str, Tensor]:
        """The tensors that the adapter's file holds beside the trained ones."""
        return {_VOCABULARY: self.vocabulary.int().cpu()}


def misfit_logits(critic: Tensor, hidden: Tensor) -> Tensor:
    """Returns the log-odds that each row's token is out of place."""
    critic = critic.to(hidden)
    return (hidden @ critic[:-1] + critic[-1]).float()


def masked_adapter_shapes(config: Any, rank: int) -> dict[str, tuple[int, ...]]:
    """The shape of each tensor that is trained."""
    return {CRITIC: (config.hidden_size + 1,), **encoder_lora_shapes(config, rank)}


def read_masked_adapter(folder: Path, checkpoint: Checkpoint, base_name: str) -> MaskedAdapter:
    """Reads a whole-canvas adapter, and checks it against its base."""
    description, config = read_description(folder), checkpoint.config
    require_same_base(folder, description, base_name, checkpoint.fingerprint)
    tensors = read_adapter_tensors(folder)
    vocabulary = tensors.pop(_VOCABULARY, torch.empty(0)).flatten().long()
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if shapes != masked_adapter_shapes(config, description.rank):
        raise damaged_adapter(folder)
    if not len(vocabulary) or vocabulary.min() < 0 or vocabulary.max() >= config.vocab_size:
        raise damaged_adapter(folder)
    return MaskedAdapter(Lora(tensors), vocabulary)
