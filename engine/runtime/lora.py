"""Gated LoRA (arXiv 2507.11851): low-rank updates that act on window rows only."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

MASK_EMBEDDING = "mask_embedding"


@dataclass
class Lora:
    """Low-rank updates (LoRA, arXiv 2106.09685), by the names of their matrices."""

    # The mask embedding, and "layers.N.PROJECTION.a" [rank, inputs] and ".b" [outputs, rank].
    tensors: dict[str, Tensor]

    @classmethod
    def untrained(cls, shapes: dict[str, tuple[int, ...]], seed: int) -> "Lora":
        """An adapter that changes nothing yet: each A is random, and all else is zero."""
        generator = torch.Generator().manual_seed(seed)
        return cls(
            {
                name: torch.randn(shape, generator=generator) / shape[1] ** 0.5
                if name.endswith(".a")
                else torch.zeros(shape)
                for name, shape in shapes.items()
            }
        )

    @property
    def mask_embedding(self) -> Tensor:
        """The learnt row that stands for a masked position."""
        return self.tensors[MASK_EMBEDDING]

    def updates(self, projection: str) -> bool:
        """Whether it has an update for this matrix."""
        return f"{projection}.a" in self.tensors

    def factors(self, projection: str) -> tuple[Tensor, Tensor]:
        """A and B. The update to the matrix is B times A."""
        return self.tensors[f"{projection}.a"], self.tensors[f"{projection}.b"]

    def add_update(self, projection: str, x: Tensor, y: Tensor, first_row: int) -> Tensor:
        """`y` plus this projection's update of `x`, from `first_row` on."""
        a, b = self.factors(projection)
        if first_row == 0:
            return F.linear(F.linear(x, a), b).add_(y)
        y[:, first_row:] += F.linear(F.linear(x[:, first_row:], a), b)
        return y

    def to(self, device: torch.device, dtype: torch.dtype) -> "Lora":
        """A copy on this device, in this type."""
        return Lora({name: tensor.to(device, dtype) for name, tensor in self.tensors.items()})
