"""Finds the likeliest tokens in rows of logits, several times as fast as PyTorch's `topk`."""

import math
from typing import Any

import numba
import numpy as np

from engine.runtime.backends.cpu.simd import compiled, exp, larger, largest, load, splat, total
from engine.runtime.backends.cpu.target import LANES, STRETCH


@compiled
def _insert(values: Any, ids: Any, value: float, id_: int) -> None:
    """Files a value in a falling list, after its equals. The list's last value drops out."""
    at = len(values) - 1
    while at and values[at - 1] < value:
        values[at], ids[at] = values[at - 1], ids[at - 1]
        at -= 1
    values[at], ids[at] = value, id_


@numba.njit("Tuple((i8[:, ::1], f4[::1]))(f4[:, ::1], i8)", cache=True, error_model="numpy")
def top_tokens(logits: Any, count: int) -> tuple[Any, Any]:
    """Each row's `count` likeliest ids, and the logarithm of its sum of exponentials.

    Most stretches of a row hold nothing that beats the list so far, and are skipped whole.
    """
    ids, log_totals = np.zeros((len(logits), count), np.int64), np.empty(len(logits), np.float32)
    for row in range(len(logits)):
        values, best = logits[row], np.full(count, -np.inf, np.float32)
        address = np.int64(values.ctypes.data)
        ids[row] = np.arange(count)
        for start in range(0, len(values), STRETCH):
            peaks = load(address, start)
            for at in range(LANES, STRETCH, LANES):
                peaks = larger(peaks, load(address, start + at))
            if largest(peaks) > best[-1]:
                for id_ in range(start, start + STRETCH):
                    if values[id_] > best[-1]:
                        _insert(best, ids[row], values[id_], id_)
        sums, peak = splat(0.0), splat(best[0])
        for at in range(0, len(values), LANES):
            sums = sums + exp(load(address, at) - peak)
        log_totals[row] = best[0] + math.log(total(sums))
    return ids, log_totals
