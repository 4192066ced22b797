"""Matrices laid out for the kernels, and the calls that run them."""

import ctypes
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from engine.runtime.linear import Linear, quantise_rows
from engine.runtime.tuned import kernels
from engine.runtime.tuned.target import BLOCK, BLOCK_BYTES, GROUP, PANEL

THREADS = min(torch.get_num_threads(), 12)  # by then memory is the limit
_helpers = ThreadPoolExecutor(max(THREADS - 1, 1), "kernel")
_NO_TEXTS, _NO_CACHES = np.empty(0, kernels.TEXT), np.empty((0, 0), np.int64)

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield


class Packed(Linear):
    """int8 levels as [panels, inputs / GROUP, PANEL, GROUP], raised by 128 to be unsigned."""

    def __init__(self, levels: Tensor, scales: Tensor, gain: Tensor, bias: Tensor | None) -> None:
        self.shape, self.bias = levels.shape, bias
        self.scales, self.gain = scales.contiguous(), gain.contiguous()  # for outputs; for inputs
        panels = levels.view(-1, PANEL, levels.shape[1] // GROUP, GROUP).transpose(1, 2)
        self.weight = panels.contiguous().view(torch.uint8).bitwise_xor_(128)

    @classmethod
    def of(cls, matrix: Tensor, gain: Tensor) -> "Packed":
        levels, scales = quantise_rows(matrix.clone())
        return cls(levels, scales[:, 0], gain, None)

    def times(self, rows: Tensor, threads: int) -> Tensor:
        """[rows, inputs] to [rows, outputs], without the bias."""
        source, count = rows.contiguous(), len(rows)
        target = torch.empty(count, self.shape[0])
        phases = product_phases(self, kernels.QUANTISE, source, kernels.MULTIPLY, target)
        scratch = {"levels": room_for_levels(*source.shape), "facts": torch.empty(count, 2)}
        run(np.concatenate(phases), threads, rows=count, first_window_row=count, **scratch)
        return target


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """PyTorch's idle threads spin, and would take the cores from ours."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def room_for_levels(rows: int, inputs: int) -> Tensor:
    return torch.empty(rows, inputs // BLOCK * BLOCK_BYTES, dtype=torch.int8)


def product_phases(
    matrix: Packed,
    preparation: int,
    source: Tensor,
    kind: int,
    target: Tensor,
    adapter: tuple[Packed, Packed] | None = None,
) -> list[Any]:
    outputs, inputs = matrix.shape
    down: dict[str, Any] = {}
    up: dict[str, Any] = {}
    if adapter:
        a, b = adapter
        down = {"low_levels": a.weight, "low_scales": a.scales, "low_gain": b.gain}
        up = {"low_levels": b.weight, "low_scales": b.scales}
        down["low_size"] = up["low_size"] = b.shape[1]
    reading = {"source": source, "source_stride": source.shape[1], "gain": matrix.gain}
    writing = {
        "target": target,
        "outputs": outputs,
        "levels": matrix.weight,
        "scales": matrix.scales,
    }
    return [
        phase(preparation, inputs=inputs, **reading, **down),
        phase(kind, inputs=inputs, **writing, **up),
    ]


def record(kind: Any, values: dict[str, Any]) -> Any:
    """A tensor stands for its address, and whatever is missing is 0."""
    given = map(values.get, kind.names)
    return np.array([tuple(v.data_ptr() if isinstance(v, Tensor) else v or 0 for v in given)], kind)


def phase(kind: int, **values: Any) -> Any:
    return record(kernels.PHASE, values | {"kind": kind})


def run(
    phases: Any, threads: int, texts: Any = _NO_TEXTS, caches: Any = _NO_CACHES, **values: Any
) -> None:
    """A helper that comes late finds every task taken, so nobody waits for it."""
    system = {"threads": threads, "yield_core": ctypes.cast(_yield_core, ctypes.c_void_p).value}
    counters = np.zeros(len(phases) * (threads + 1) * kernels.CACHE_LINE // 8, np.int64)
    work = phases, record(kernels.PASS, values | system), texts, caches, counters
    try:
        for thread in range(1, threads):
            _helpers.submit(kernels.run_phases, *work, thread)
    finally:  # even on Ctrl-C: helpers must not write into buffers that have been freed
        kernels.run_phases(*work, 0)
