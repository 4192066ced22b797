"""Matrices laid out for the kernels, and the calls that run them."""

import ctypes
import sys
from functools import cache, cached_property
from queue import SimpleQueue
from threading import Thread
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine.runtime.backends.cpu import kernels
from engine.runtime.backends.cpu.target import (
    BLOCK,
    BLOCK_BYTES,
    CACHE_LINE,
    GROUP,
    PANEL,
    WEIGHT_EXCESS,
)
from engine.runtime.linear import Linear, quantise_rows

THREADS = min(torch.get_num_threads(), 12)  # by then memory is the limit
_MOST_ROWS = 64  # in a product at once: more would not stay in the processor's cache
_NO_TEXTS, _NO_CACHES = np.empty(0, kernels.TEXT), np.empty((0, 0), np.int64)

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield
_YIELD_ADDRESS = ctypes.cast(_yield_core, ctypes.c_void_p).value


class Packed(Linear):
    """An int8 matrix in the layout that the kernels read.

    Its values are [panels, inputs / GROUP, PANEL, GROUP], each raised by WEIGHT_EXCESS.
    """

    def __init__(
        self, weight: Tensor, scales: Tensor, channel_scale: Tensor, bias: Tensor | None = None
    ) -> None:
        """`scales` are for the outputs, and `channel_scale` for the inputs."""
        self.weight, self.bias = weight, bias
        self.scales, self.channel_scale = scales.contiguous(), channel_scale.contiguous()
        self.shape = torch.Size([len(scales), len(channel_scale)])

    @classmethod
    def of_int8s(
        cls, int8s: Tensor, scales: Tensor, channel_scale: Tensor, bias: Tensor | None = None
    ) -> "Packed":
        """Packs a quantised matrix [outputs, inputs]."""
        panels = int8s.view(-1, PANEL, int8s.shape[1] // GROUP, GROUP).transpose(1, 2)
        weight = (
            panels.clone(memory_format=torch.contiguous_format)
            .view(torch.uint8)
            .bitwise_xor_(WEIGHT_EXCESS)
        )
        return cls(weight, scales, channel_scale, bias)

    @classmethod
    def of(cls, matrix: Tensor, channel_scale: Tensor) -> "Packed":
        """Quantises and packs a floating-point matrix."""
        int8s, scales = quantise_rows(matrix.clone())
        return cls.of_int8s(int8s, scales[:, 0], channel_scale)

    @classmethod
    def take_over(cls, matrix: Any, norm: Tensor | None = None) -> "Packed":
        """Packs a calibrated `Int8Linear`, with the weights of the norm before it folded in."""
        channel_scale = matrix.channel_scale * (1 if norm is None else norm)
        return cls.of_int8s(matrix.weight, matrix.output_scale, channel_scale, matrix.bias)

    def times(self, rows: Tensor, threads: int) -> Tensor:
        """Multiplies [rows, inputs] into [rows, outputs], without the bias."""
        source, count = rows.contiguous(), len(rows)
        target = torch.empty(count, self.shape[0])
        scratch = {"int8s": room_for_int8s(*source.shape), "row_stats": torch.empty(count, 2)}
        for first in range(0, count, _MOST_ROWS):
            phases, part = self._phases.copy(), min(count - first, _MOST_ROWS)
            phases["source"][0] = source.data_ptr() + 4 * first * self.shape[1]
            phases["target"][1] = target.data_ptr() + 4 * first * self.shape[0]
            run(phases, threads, rows=part, first_window_row=part, **scratch)
        return target

    @cached_property
    def _phases(self) -> Any:
        """The phases of a product. `times` only fills in where the rows come from and go to."""
        none = torch.empty(0, self.shape[1])
        return np.concatenate(product_phases(self, kernels.QUANTISE, none, kernels.MULTIPLY, none))


def room_for_int8s(rows: int, inputs: int) -> Tensor:
    """Scratch space for the quantised rows that enter a product."""
    return torch.empty(rows, inputs // BLOCK * BLOCK_BYTES, dtype=torch.int8)


def product_phases(
    matrix: Packed,
    preparation: int,
    source: Tensor,
    kind: int,
    target: Tensor,
    adapter: tuple[Packed, Packed] | None = None,
) -> list[Any]:
    """The two phases of a product: prepare and quantise its rows, and then multiply."""
    outputs, inputs = matrix.shape
    down: dict[str, Any] = {}
    up: dict[str, Any] = {}
    if adapter:
        a, b = adapter
        down = {
            "lora_int8s": a.weight,
            "lora_scales": a.scales,
            "lora_channel_scale": b.channel_scale,
        }
        up = {"lora_int8s": b.weight, "lora_scales": b.scales}
        down["lora_rank"] = up["lora_rank"] = b.shape[1]
    reading = {
        "source": source,
        "source_stride": source.shape[1],
        "channel_scale": matrix.channel_scale,
    }
    writing = {
        "target": target,
        "outputs": outputs,
        "int8s": matrix.weight,
        "scales": matrix.scales,
    }
    return [
        phase(preparation, inputs=inputs, **reading, **down),
        phase(kind, inputs=inputs, **writing, **up),
    ]


def record(kind: Any, values: dict[str, Any]) -> Any:
    """Builds one of the kernels' argument records.

    A tensor stands for its address, and whatever is missing is 0.
    """
    given = map(values.get, kind.names)
    return np.array([tuple(v.data_ptr() if isinstance(v, Tensor) else v or 0 for v in given)], kind)


def phase(kind: int, **values: Any) -> Any:
    """One step of a pass, which all threads finish before the next begins."""
    return record(kernels.PHASE, values | {"kind": kind})


def run(
    phases: Any, threads: int, texts: Any = _NO_TEXTS, caches: Any = _NO_CACHES, **values: Any
) -> None:
    """Runs the phases on this thread and its helpers.

    A helper that comes late finds every task taken, so nobody waits for it.
    """
    system = {"threads": threads, "yield_core": _YIELD_ADDRESS}
    counters = np.zeros(len(phases) * (threads + 1) * CACHE_LINE // 8, np.int64)
    work = phases, record(kernels.PASS, values | system), texts, caches, counters
    try:
        for thread in range(1, threads):
            _helper(thread).put((*work, thread))
    finally:  # even on Ctrl-C: helpers must not write into buffers that have been freed
        kernels.run_phases(*work, 0)


@cache
def _helper(thread: int) -> SimpleQueue[Any]:
    """Starts a helper, and returns its queue. An executor's futures would cost 2% of a pass."""
    queue: SimpleQueue[Any] = SimpleQueue()

    def serve() -> None:
        while True:
            kernels.run_phases(*queue.get())

    Thread(target=serve, name=f"kernel-{thread}", daemon=True).start()
    return queue
