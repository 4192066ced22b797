"""Sends each pass to the smallest recording that holds it, and any other to plain PyTorch."""

import subprocess
import sysconfig
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from typing_extensions import override

from engine.core.errors import first_line, notices
from engine.runtime.backends.cuda.passes import FixedPass
from engine.runtime.backends.cuda.recording import Recorder
from engine.runtime.backends.cuda.stack import RecordedLayers
from engine.runtime.cache import Cache
from engine.runtime.decoder import Decoder, Window
from engine.runtime.lora import Lora
from engine.runtime.windows import row_table

ROWS = (1, 16, 32, 64, 128)
CHEAP_ROWS = 32


class _Store:
    """Room for one cache at a time, and the passes that were recorded on its addresses."""

    def __init__(
        self, stack: RecordedLayers, lora: Lora | None, capacity: int, record: Recorder
    ) -> None:
        self._layers = stack.decoder.new_cache(capacity).layers
        self._tenant: weakref.ref[Cache] | None = None
        # The baseline's single row does none of the adapter's work.
        self.passes = {
            rows: FixedPass(stack, lora if rows > 1 else None, self._layers, rows, record)
            for rows in ROWS
        }

    def admit(self, cache: Cache) -> None:
        """Moves `cache` into this store.

        The cache that was here before is given a copy of its own.
        """
        if self._holds(cache):
            return
        if self._tenant and (leaving := self._tenant()) and self._holds(leaving):
            leaving.layers = [layer.clone() for layer in self._layers]
        torch._foreach_zero_(self._layers)  # a NaN left behind would get through a mask
        if cache.length:
            for ours, theirs in zip(self._layers, cache.layers, strict=True):
                ours[:, :, :, : cache.length] = theirs[:, :, :, : cache.length]
        cache.layers, self._tenant = list(self._layers), weakref.ref(cache)

    def _holds(self, cache: Cache) -> bool:
        return cache.layers[0] is self._layers[0]


class Recordings:
    """The recorded graphs, with a KV cache for each power of two of length.

    The shortest is recorded at once, and each other when it is first needed.
    """

    def __init__(self, stack: RecordedLayers, lora: Lora | None, record: Recorder) -> None:
        self.stack, self.lora, self.lock, self.failed = stack, lora, Lock(), False
        self._record = record
        self._stores: dict[int, _Store] = {}
        self._add_store(stack.least_capacity)

    def store_for(self, cached: int) -> _Store | None:
        """The fixed-size KV cache, with its graphs, that has room for this many tokens."""
        # The longest pass decides, so a text does not move to and fro between two stores.
        capacity = max(self.stack.least_capacity, 1 << (cached + ROWS[-1] - 1).bit_length())
        if capacity not in self._stores and not self.failed:
            try:
                self._add_store(capacity)
            except RuntimeError as error:  # out of memory, too
                self.failed = True
                announce_fallback("CUDA graphs on long texts", error)
        return self._stores.get(capacity)

    def _add_store(self, capacity: int) -> None:
        # Its tensors outlive this pass, which may be running in inference mode.
        with torch.inference_mode(False), torch.no_grad():
            self._stores[capacity] = _Store(self.stack, self.lora, capacity, self._record)


def announce_fallback(lost: str, error: Exception) -> None:
    """Says which fast path was lost, and why."""
    has_headers = (Path(sysconfig.get_path("include")) / "Python.h").exists()
    lacks_headers = isinstance(error, subprocess.CalledProcessError) and not has_headers
    remedy = " Triton needs Python's headers: install python3-dev." if lacks_headers else ""
    notices.warning(f"Running without {lost}, which is slower ({first_line(error)}).{remedy}")


@dataclass(frozen=True)
class CudaDecoder(Decoder):
    """A decoder whose passes are replayed as CUDA graphs.

    It passes no gradients.
    """

    recordings: Recordings

    @property
    @override
    def path(self) -> str:
        return self.recordings.stack.path

    @property
    @override
    def rounds_alike(self) -> bool:
        return super().rounds_alike or type(self.recordings.stack) is not RecordedLayers  # fused

    @property
    @override
    def cheap_rows(self) -> int:
        return CHEAP_ROWS

    @override
    def logits(self, hidden: Tensor) -> Tensor:
        return self.recordings.stack.logits(hidden)

    @override
    def read(self, ids: Sequence[int], cache: Cache) -> Tensor:
        parts = []
        for start in range(0, len(ids), ROWS[-1]):
            part = ids[start : start + ROWS[-1]]
            if (hidden := self.recorded_pass(None, cache, part, [])) is None:
                hidden = super().read(part, cache)
            else:
                cache.keep(len(part))
            parts.append(hidden)
        return torch.cat(parts)

    @override
    def recorded_pass(
        self, lora: Lora | None, cache: Cache, text: Sequence[int], windows: Sequence[Window]
    ) -> Tensor | None:
        rows = len(text) + sum(len(window.tokens) for window in windows)
        adapted = rows > len(text)
        sizes = ROWS[1:] if adapted else ROWS  # the single row has no adapter
        size = next((size for size in sizes if size >= rows), None)
        if size is None or (adapted and lora is not self.recordings.lora):
            return None
        with self.recordings.lock:
            if not (store := self.recordings.store_for(cache.length)):
                return None
            store.admit(cache)
            return store.passes[size](row_table(cache.length, text, windows, size))[:rows]

    @override
    def forward(self, *arguments: Any, **options: Any) -> Tensor:
        with self.recordings.lock:  # its cache must not be moved meanwhile
            return super().forward(*arguments, **options)
