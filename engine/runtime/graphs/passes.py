"""A pass whose shapes and addresses never change. All that varies is the contents of tensors."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder
from engine.runtime.graphs.recording import Recorder
from engine.runtime.lora import Lora

_MOST_ERROR = 0.05  # of a replay, against the same work done eagerly


class _FixedCache(Cache):
    def __init__(self, layers: list[Tensor], slots: Tensor) -> None:
        super().__init__(layers)
        self._slots = slots  # [rows]: where each row is written

    def extend(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        all_keys, all_values = self.layers[layer]
        all_keys.index_copy_(2, self._slots, keys)
        all_values.index_copy_(2, self._slots, values)
        return all_keys, all_values


@dataclass
class _FixedLora(Lora):
    is_text: Tensor  # [rows, 1]

    def add_update(self, projection: str, x: Tensor, y: Tensor, first_row: int) -> Tensor:
        a, b = self.tensors[f"{projection}.a"], self.tensors[f"{projection}.b"]
        y[0].addmm_(F.linear(x[0], a).masked_fill_(self.is_text, 0), b.t())
        return y


class FixedPass:
    """Up to `rows` rows, on a cache that lives in `layers`. Recording it overwrites them."""

    def __init__(
        self, decoder: Decoder, lora: Lora | None, layers: list[Tensor], rows: int, record: Recorder
    ) -> None:
        self._row_numbers = torch.arange(rows, device=decoder.device)
        self._x = x = decoder.final_norm.new_zeros(1, rows, len(decoder.final_norm))
        self._positions = positions = self._row_numbers[None].clone()
        self._visible = visible = x.new_ones(1, rows, layers[0].shape[3], dtype=torch.bool)
        self._slots = self._row_numbers.clone()
        self._is_text = x.new_zeros(rows, 1, dtype=torch.bool)
        self._hidden = hidden = torch.zeros_like(x)
        cache = _FixedCache(layers, self._slots)
        gated = None if lora is None else _FixedLora(lora.tensors, self._is_text)

        def work() -> None:
            hidden.copy_(decoder.forward(x, positions, visible, cache, gated))

        self._work = work  # a graph knows addresses only, so this keeps its tensors alive
        self._replay = record(work, decoder.device)
        # A faulty capture can be silent, so try it on rows that it has not seen.
        x.copy_(decoder.embed(positions))
        self._replay()
        replayed = hidden.float().clone()
        work()
        if not (replayed - hidden).norm() <= _MOST_ERROR * hidden.float().norm():
            raise RuntimeError("a replayed pass gave other numbers than an eager one")

    def __call__(
        self, x: Tensor, positions: Tensor, visible: Tensor, cached: int, text_rows: int
    ) -> Tensor:
        rows = x.shape[1]
        self._x.zero_()[:, :rows] = x
        self._positions[:, :rows] = positions
        self._visible.zero_()[:, :rows, : cached + rows] = visible
        self._visible[:, rows:, 0] = True  # a spare row that saw nothing could leave a NaN behind
        torch.add(self._row_numbers, cached, out=self._slots)
        torch.lt(self._row_numbers[:, None], text_rows, out=self._is_text)
        self._replay()
        return self._hidden[:, :rows].clone()
