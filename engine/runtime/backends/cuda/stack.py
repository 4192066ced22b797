"""What a graph records: the layers, with all that varies between passes read from one table."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor
from typing_extensions import override

from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder
from engine.runtime.lora import Lora
from engine.runtime.windows import POSITION, SLOT, WINDOW_STOP, embed_table, visible_keys


class RecordedLayers:
    """The layers in PyTorch's own kernels, in a form that a graph can record."""

    path = "CUDA graphs"
    least_capacity = 512  # attention reads a whole store, so a short text gets a small one
    most_error = 0.05  # of a replay, against an eager pass

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def hidden(self, table: Tensor, stores: list[Tensor], lora: Lora | None) -> Tensor:
        """Runs the layers, and returns hidden states [rows, width].

        Each row's keys and values go to its slot in `stores`.
        """
        x, visible = embed_table(self.decoder, table, lora), visible_keys(table, stores[0].shape[3])
        cache = _FixedCache(stores, table[:, SLOT].contiguous())
        gated = lora and _FixedLora(lora.tensors, table[:, WINDOW_STOP, None] == 0)
        positions = table[None, :, POSITION]
        return self.decoder.forward(x[None], positions, visible[None], cache, gated)[0]

    def logits(self, hidden: Tensor) -> Tensor:
        """The output layer, for these rows."""
        return self.decoder.logits(hidden)


class _FixedCache(Cache):
    def __init__(self, layers: list[Tensor], slots: Tensor) -> None:
        super().__init__(layers)
        self._slots = slots  # [rows]: where each row is written

    @override
    def extend(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        all_keys, all_values = self.layers[layer]
        all_keys.index_copy_(2, self._slots, keys)
        all_values.index_copy_(2, self._slots, values)
        return all_keys, all_values


@dataclass
class _FixedLora(Lora):
    is_text: Tensor  # [rows, 1]

    @override
    def add_update(self, projection: str, x: Tensor, y: Tensor, first_row: int) -> Tensor:
        a, b = self.factors(projection)
        y[0].addmm_(F.linear(x[0], a).masked_fill_(self.is_text, 0), b.t())
        return y
