"""Sends each pass to the smallest recording that holds it, and any other to plain PyTorch."""

import sys
import weakref
from dataclasses import dataclass
from threading import Lock

import torch
from torch import Tensor

from engine.errors import first_line
from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder
from engine.runtime.graphs.passes import FixedPass
from engine.runtime.graphs.recording import Recorder
from engine.runtime.lora import Lora

_DIFFUSION_ROWS = (16, 64)
LEAST_CAPACITY = 512  # attention reads a whole store, so a short text gets a small one


class _Store:
    """Room for one cache at a time, and the passes that were recorded on its addresses."""

    def __init__(
        self, decoder: Decoder, lora: Lora | None, capacity: int, record: Recorder
    ) -> None:
        self._layers = decoder.new_cache(capacity).layers
        self._tenant: weakref.ref[Cache] | None = None
        # The baseline's single row does none of the adapter's work.
        self.passes = {1: FixedPass(decoder, None, self._layers, 1, record)}
        for rows in _DIFFUSION_ROWS if lora else ():
            self.passes[rows] = FixedPass(decoder, lora, self._layers, rows, record)

    def admit(self, cache: Cache) -> None:
        """Moves `cache` in. The one that was here leaves with a copy."""
        if self._holds(cache):
            return
        if self._tenant and (leaving := self._tenant()) and self._holds(leaving):
            leaving.layers = [layer.clone() for layer in self._layers]
        for ours, theirs in zip(self._layers, cache.layers, strict=True):
            ours.zero_()[:, :, :, : cache.length] = theirs[:, :, :, : cache.length]
        cache.layers, self._tenant = list(self._layers), weakref.ref(cache)

    def _holds(self, cache: Cache) -> bool:
        return cache.layers[0] is self._layers[0]


class Recordings:
    """A store for each power of two of length. The least is recorded now, the others when met."""

    def __init__(self, decoder: Decoder, lora: Lora | None, record: Recorder) -> None:
        self.lock, self.failed = Lock(), False
        self._decoder, self._lora, self._record = decoder, lora, record
        self._stores: dict[int, _Store] = {}
        self._store_for(LEAST_CAPACITY)

    def ready_pass(self, rows: int, lora: Lora | None, cache: Cache) -> FixedPass | None:
        sizes = [1] if lora is None else []
        if self._lora is not None and (lora is None or lora is self._lora):
            sizes += _DIFFUSION_ROWS
        size = next((size for size in sizes if size >= rows), None)
        # The longest pass decides, so a text does not move to and fro between two stores.
        if size is None or not (store := self._store_for(cache.length + _DIFFUSION_ROWS[-1])):
            return None
        store.admit(cache)
        return store.passes[size]

    def _store_for(self, length: int) -> _Store | None:
        capacity = max(LEAST_CAPACITY, 1 << (length - 1).bit_length())
        if capacity not in self._stores and not self.failed:
            try:
                # Its tensors outlive this pass, which may be running in inference mode.
                with torch.inference_mode(False), torch.no_grad():
                    store = _Store(self._decoder, self._lora, capacity, self._record)
                self._stores[capacity] = store
            except RuntimeError as error:  # out of memory, too
                self.failed = True
                notice = f"Running without CUDA graphs, which is slower ({first_line(error)})."
                print(notice, file=sys.stderr)
        return self._stores.get(capacity)


@dataclass(frozen=True)
class GraphedDecoder(Decoder):
    """Runs without gradients."""

    recordings: Recordings

    @property
    def path(self) -> str:
        return super().path if self.recordings.failed else "CUDA graphs"

    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        visible: Tensor | None,
        cache: Cache,
        lora: Lora | None = None,
        first_window_row: int = 0,
    ) -> Tensor:
        batch, rows, _ = x.shape
        with self.recordings.lock:  # an eager pass too: its cache must not be moved meanwhile
            if (
                batch > 1
                or visible is None
                or not (fixed := self.recordings.ready_pass(rows, lora, cache))
            ):
                return super().forward(x, positions, visible, cache, lora, first_window_row)
            text_rows = rows if lora is None else first_window_row
            return fixed(x, positions, visible, cache.length, text_rows)
