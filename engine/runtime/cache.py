"""The KV cache."""

import torch
from torch import Tensor

from engine.runtime.device import trim_heap

_GROWTH_ROWS = 128
_LARGE_BYTES = 2 << 20


class Cache:
    """The KV cache: the keys and values of earlier rows, in every layer.

    A pass writes all its rows after `length`; the caller then keeps a prefix of them.
    """

    def __init__(self, layers: list[Tensor]) -> None:
        self.layers = layers  # each [2, batch, kv heads, capacity, head size]
        self.length = 0

    def extend(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Writes these keys and values after the cached ones, and returns them all."""
        store = self.layers[layer]
        if keys.requires_grad:  # autograd cannot follow writes into a shared buffer
            kept = store[:, :, :, : self.length]
            return torch.cat([kept[0], keys], 2), torch.cat([kept[1], values], 2)
        end = self.length + keys.shape[2]
        store = self._grown(layer, end)
        store[0, :, :, self.length : end] = keys
        store[1, :, :, self.length : end] = values
        return store[0, :, :, :end], store[1, :, :, :end]

    def reserve(self, rows: int) -> None:
        """Makes room for this many rows in every layer."""
        if rows > self.layers[-1].shape[3]:  # the last layer is the last to grow
            for layer in range(len(self.layers)):
                self._grown(layer, rows)

    def _grown(self, layer: int, rows: int) -> Tensor:
        store = self.layers[layer]
        if rows > store.shape[3]:
            capacity = rows + max(_GROWTH_ROWS, rows // 8)  # so that copying stays linear
            grown = store.new_zeros(*store.shape[:3], capacity, store.shape[4])
            grown[:, :, :, : self.length] = store[:, :, :, : self.length]
            self.layers[layer] = store = grown
            if store.is_cpu and store.nbytes > _LARGE_BYTES:
                trim_heap()  # no later store fits the hole that the outgrown one leaves
        return store

    def keep(self, rows: int) -> None:
        """Counts this many of the last pass's rows as cached. The rest will be overwritten."""
        self.length += rows

    def place(self, sequence: int, start: int, single: "Cache", rows: slice) -> None:
        """Copies these rows of one sequence's cache into a batch's, from row `start` on."""
        end = start + rows.stop - rows.start
        for store, source in zip(self.layers, single.layers, strict=True):
            store[:, sequence, :, start:end] = source[:, 0, :, rows]

    def of_sequence(self, sequence: int) -> "Cache":
        """A view of one sequence in a batch's cache. Writes reach the batch until it grows."""
        share = Cache([store[:, sequence : sequence + 1] for store in self.layers])
        share.length = self.length
        return share

    def drop(self, sequence: int) -> None:
        """Removes a sequence from the batch. The last one takes its place, so only it is copied."""
        for layer, store in enumerate(self.layers):
            store[:, sequence, :, : self.length] = store[:, -1, :, : self.length]
            self.layers[layer] = store[:, :-1]
