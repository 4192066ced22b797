"""A pass as a list of phases, each cut into tasks that any thread may take.

No row's arithmetic depends on the rows beside it: products are whole numbers, and attention gives
each query a lane of its own and sums its keys in order. So a verified draft gets, bit for bit, the
logits that the baseline would.
"""

from typing import Any

import numba
import numpy as np

from engine.runtime.backends.cpu.attention import attend, rotate
from engine.runtime.backends.cpu.int8_attention import attend_in_int8
from engine.runtime.backends.cpu.quantise import inverse_rms, quantise, row_bytes
from engine.runtime.backends.cpu.simd import (
    OPTIONS,
    call_address,
    compiled,
    exp,
    fetch,
    fetch_add,
    floats,
    larger,
    load,
    multiply_add,
    pause,
    rough_exp2,
    splat,
    store,
)
from engine.runtime.backends.cpu.target import CACHE_LINE, LANES, PANEL, TILE_ROWS, WIDE_SUMS
from engine.runtime.backends.cpu.tiles import int8_tile

QUANTISE, NORM, SILU_GATE, GELU_GATE, MULTIPLY, ADD, ROTATE, FINAL_NORM = range(8)
ATTEND, ATTEND_IN_INT8 = 8, 9  # the only phases in which a row reads other rows
_TASK_ROWS = 4
_SPINS = 200  # before a waiting thread offers its core to others


def _record(names: str, *more: tuple[str, Any]) -> np.dtype[Any]:
    return np.dtype([*((name, np.int64) for name in names.split()), *more], align=True)


# Apart from counts, every field is an address. `int8s` are quantised values, `row_stats` each
# row's scale and sum, and `lora_*` the adapter's matrix, or 0.
# A phase with `rows` takes only that block of the pass, and its addresses are the block's.
# A layer that `is_local` finds its angles after those of the other layers.
PHASE = _record(
    "kind layer source source_stride target channel_scale inputs outputs int8s scales "
    "lora_int8s lora_scales lora_rank lora_channel_scale bias is_local first_row rows"
)
PASS = _record(
    "rows first_window_row vectors most_keys heads kv_heads head_size threads yield_core "
    "int8s row_stats lora_floats lora_int8s lora_row_stats adapted cosines sines scores "
    "scratch_floats local_reach local_mask",
    ("epsilon", np.float64),
)
# One text's share of a pass. `values` is the bytes from a head's keys to its values.
# A text without `masks` sees all of its keys, or in a local layer those that are within reach.
TEXT = _record("first_row rows first_vector cached capacity values keys masks reaches")


@compiled
def _row_count(phase: Any, now: Any) -> int:
    return phase.rows if phase.rows else now.rows


@compiled
def _row(int8s: int, row: int, size: int) -> int:
    return int8s + row * row_bytes(size)


@compiled
def _rows(
    int8s: int, row_stats: int, size: int, first: int, stop: int
) -> tuple[int, int, int, int]:
    return _row(int8s, first, size), row_bytes(size), row_stats + 8 * first, stop - first


@compiled
def _prepare(phase: Any, now: Any, task: int) -> None:
    """Makes a few rows ready for a product, and runs window rows through the adapter's A."""
    size, first = phase.inputs, task * _TASK_ROWS
    stop = min(first + _TASK_ROWS, _row_count(phase, now))
    for row in range(first, stop):
        source = phase.source + 4 * row * phase.source_stride
        if phase.kind == SILU_GATE:
            for at in range(0, size, LANES):
                gate = load(source, at)
                damping = splat(1.0) + exp(splat(0.0) - larger(gate, splat(-80.0)))
                store(source, at, gate / damping * load(source, size + at))
        elif phase.kind == GELU_GATE:  # its tanh form, which is x * sigmoid(a cubic in x)
            for at in range(0, size, LANES):
                gate = larger(splat(-9.0), load(source, at))  # lower ones would overflow
                cubic = gate * multiply_add(gate * gate, splat(-0.1029432), splat(-2.3022082))
                store(source, at, gate / (splat(1.0) + rough_exp2(cubic)) * load(source, size + at))
        factor = inverse_rms(source, size, now.epsilon) if phase.kind == NORM else 1.0
        quantise(
            source,
            phase.channel_scale,
            size,
            factor,
            _row(now.int8s, row, size),
            now.row_stats + 8 * row,
        )

    first, rank = max(first, now.first_window_row), phase.lora_rank
    if first >= stop or not rank:
        return
    width = -(-rank // PANEL) * PANEL
    rows = _rows(now.int8s, now.row_stats, size, first, stop)
    for at in range(0, width, PANEL):
        panel = phase.lora_int8s + at * size
        target = (now.lora_floats + 4 * (first * width + at), width, 0, panel + 2048)
        int8_tile((panel, phase.lora_scales + 4 * at, size, 4 * PANEL), rows, target)
    for row in range(first, stop):
        update, int8s = now.lora_floats + 4 * row * width, _row(now.lora_int8s, row, rank)
        factor = floats(now.adapted)[row]  # 0 for a later text's own rows
        quantise(
            update, phase.lora_channel_scale, rank, factor, int8s, now.lora_row_stats + 8 * row
        )


@compiled
def _multiply(phase: Any, now: Any, task: int) -> None:
    """One panel for all rows. Meanwhile the next is fetched, evenly, so memory never idles."""
    size, stride, rank, adds = phase.inputs, phase.outputs, phase.lora_rank, int(phase.kind == ADD)
    panel, column = phase.int8s + task * PANEL * size, phase.target + 4 * task * PANEL
    count = _row_count(phase, now)
    tiles = -(-count // TILE_ROWS)
    weights = (panel, phase.scales + 4 * task * PANEL, size, -(-4 * PANEL // tiles))
    for tile in range(tiles):
        first, stop = tile * count // tiles, (tile + 1) * count // tiles
        rows = _rows(now.int8s, now.row_stats, size, first, stop)
        ahead = panel + PANEL * size + tile * PANEL * size // tiles
        int8_tile(weights, rows, (column + 4 * first * stride, stride, adds, ahead))
    if not rank:
        return
    panel = phase.lora_int8s + task * PANEL * rank
    weights = (panel, phase.lora_scales + 4 * task * PANEL, rank, 4 * PANEL)
    for first in range(now.first_window_row, now.rows, TILE_ROWS):
        rows = _rows(
            now.lora_int8s, now.lora_row_stats, rank, first, min(first + TILE_ROWS, now.rows)
        )
        int8_tile(weights, rows, (column + 4 * first * stride, stride, 1, panel + PANEL * rank))


@compiled
def _normalise(phase: Any, now: Any, row: int) -> None:
    """The last RMS norm, in place. Each earlier one is folded into the product that follows it."""
    source = phase.source + 4 * row * phase.inputs
    factor = splat(inverse_rms(source, phase.inputs, now.epsilon))
    for at in range(0, phase.inputs, LANES):
        store(source, at, load(source, at) * factor * load(phase.channel_scale, at))


@compiled
def _task_count(phase: Any, now: Any) -> int:
    if phase.kind in (ROTATE, FINAL_NORM):
        return _row_count(phase, now)
    if phase.kind >= ATTEND:
        return now.kv_heads * now.vectors
    if phase.kind in (MULTIPLY, ADD):
        return phase.outputs // PANEL
    return -(-_row_count(phase, now) // _TASK_ROWS)


@numba.njit(
    (
        numba.from_dtype(PHASE)[::1],
        numba.from_dtype(PASS)[::1],
        numba.from_dtype(TEXT)[::1],
        numba.int64[:, ::1],
        numba.int64[::1],
        numba.int64,
    ),
    cache=True,
    **OPTIONS,
)
def run_phases(
    phases: Any, passes: Any, texts: Any, caches: Any, counters: Any, thread: int
) -> None:
    """Runs a pass on one of the threads that share it.

    Each thread takes its own share of a phase and then what others have left, so a thread that
    loses its core holds up one task at most. `counters` starts at zero.
    """
    now = passes[0]
    for index in range(len(phases)):
        phase, taken = phases[index], 0
        tasks = _task_count(phase, now)
        finished = np.int64(counters.ctypes.data) + CACHE_LINE * index * (now.threads + 1)
        for turn in range(now.threads):
            owner = (thread + turn) % now.threads
            first, stop = tasks * owner // now.threads, tasks * (owner + 1) // now.threads
            for _ in range(first, stop):
                task = first + fetch_add(finished + CACHE_LINE * (owner + 1), 1)
                if task >= stop:
                    break
                if phase.kind in (MULTIPLY, ADD):
                    _multiply(phase, now, task)
                elif phase.kind == ROTATE:
                    text = len(texts) - 1
                    while texts[text].first_row > phase.first_row + task:
                        text -= 1
                    rotate(phase, now, texts[text], caches[text, phase.layer], task)
                elif phase.kind == ATTEND:
                    text = len(texts) - 1
                    while texts[text].first_vector > task % now.vectors:
                        text -= 1
                    attend(phase, now, texts[text], caches[text, phase.layer], task, thread)
                elif WIDE_SUMS and phase.kind == ATTEND_IN_INT8:
                    head, text = divmod(task, len(texts))
                    attend_in_int8(phase, now, texts[text], caches[text, phase.layer], head, thread)
                elif phase.kind == FINAL_NORM:
                    _normalise(phase, now, task)
                else:
                    _prepare(phase, now, task)
                taken += 1
        fetch_add(finished, taken)
        spins = 0
        while fetch(finished) < tasks:
            pause()
            spins += 1
            if spins > _SPINS:
                call_address(now.yield_core)
