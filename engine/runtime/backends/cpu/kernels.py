"""A pass as a list of phases, each cut into tasks that any thread may take.

No row's arithmetic depends on the rows beside it: products are whole numbers, and attention gives
each query a lane of its own and sums its keys in order. So a verified draft gets, bit for bit, the
logits that the baseline would.
"""

import math
from typing import Any

import numba
import numpy as np

from engine.runtime.backends.cpu.quantise import quantise, row_bytes
from engine.runtime.backends.cpu.simd import (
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
    prefetch,
    splat,
    store,
    total,
)
from engine.runtime.backends.cpu.target import (
    FLOAT_TILE,
    LANES,
    PANEL,
    TILE_ROWS,
)
from engine.runtime.backends.cpu.tiles import float_tile, int8_tile

QUANTISE, NORM, SILU_GATE, GELU_GATE, MULTIPLY, ADD, ROTATE, ATTEND, FINAL_NORM = range(9)
CACHE_LINE = 64
_TASK_ROWS = 4
_SPINS = 200  # before a waiting thread offers its core to others
_HIDDEN = -1e30


def _record(names: str, *more: tuple[str, Any]) -> np.dtype[Any]:
    return np.dtype([*((name, np.int64) for name in names.split()), *more], align=True)


# Apart from counts, every field is an address. `int8s` are quantised values, `row_stats` each
# row's scale and sum, and `lora_*` the adapter's matrix, or 0.
# A layer that `is_local` finds its own angles and masks after those of the other layers.
PHASE = _record(
    "kind layer source source_stride target channel_scale inputs outputs int8s scales "
    "lora_int8s lora_scales lora_rank lora_channel_scale bias is_local"
)
PASS = _record(
    "rows first_window_row vectors most_keys heads kv_heads head_size threads yield_core "
    "int8s row_stats lora_floats lora_int8s lora_row_stats adapted cosines sines queries scores",
    ("epsilon", np.float64),
)
# One text's share of a pass. `values` is the bytes from a head's keys to its values.
TEXT = _record("first_row rows first_vector cached capacity values keys masks reaches")


@compiled
def _inverse_rms(row: int, size: int, epsilon: float) -> float:
    squares = splat(0.0)
    for at in range(0, size, LANES):
        squares = multiply_add(load(row, at), load(row, at), squares)
    return 1 / math.sqrt(total(squares) / size + epsilon)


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
    size, first, stop = phase.inputs, task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, now.rows)
    for row in range(first, stop):
        source = phase.source + 4 * row * phase.source_stride
        if phase.kind in (SILU_GATE, GELU_GATE):
            for at in range(0, size, LANES):
                gate = steepened = load(source, at)
                if phase.kind == GELU_GATE:  # its tanh form, which is x * sigmoid(a cubic in x)
                    steepened = gate * multiply_add(gate * gate, splat(0.0713548), splat(1.5957691))
                damping = splat(1.0) + exp(splat(0.0) - larger(steepened, splat(-80.0)))
                store(source, at, gate / damping * load(source, size + at))
        factor = _inverse_rms(source, size, now.epsilon) if phase.kind == NORM else 1.0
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
    tiles = -(-now.rows // TILE_ROWS)
    weights = (panel, phase.scales + 4 * task * PANEL, size, -(-4 * PANEL // tiles))
    for tile in range(tiles):
        first, stop = tile * now.rows // tiles, (tile + 1) * now.rows // tiles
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
def _rotate(phase: Any, now: Any, text: Any, cache: int, row: int) -> None:
    """Turns a row's queries and keys to its position, and files them and its values.

    For each key head, a text's query `row * group + n` has a lane of its own.
    """
    size, half, group = now.head_size, now.head_size // 2, now.heads // now.kv_heads
    source = phase.source + 4 * row * phase.source_stride
    angles = (phase.is_local * now.rows + row) * half
    if phase.bias:
        for at in range(0, phase.source_stride, LANES):
            store(source, at, load(source, at) + load(phase.bias, at))
    for head in range(now.heads + 2 * now.kv_heads):
        own = source + 4 * head * size
        if head < now.heads + now.kv_heads:
            if phase.channel_scale:
                factor = splat(_inverse_rms(own, size, now.epsilon))
                for at in range(0, size, LANES):
                    store(
                        own,
                        at,
                        load(own, at) * factor * load(phase.channel_scale, head * size + at),
                    )
            for at in range(0, half, LANES):
                cosine, sine = load(now.cosines, angles + at), load(now.sines, angles + at)
                low, high = load(own, at), load(own, half + at)
                store(own, at, low * cosine - high * sine)
                store(own, half + at, high * cosine + low * sine)
        if head >= now.heads:
            is_value, key_head = divmod(head - now.heads, now.kv_heads)
            slot = (key_head * text.capacity + text.cached + row - text.first_row) * size
            for at in range(0, size, LANES):
                store(cache + is_value * text.values, slot + at, load(own, at))
        else:
            query = (row - text.first_row) * group + head % group
            vector = head // group * now.vectors + text.first_vector + query // LANES
            target = floats(now.queries + 4 * (vector * size * LANES + query % LANES))
            for at in range(size):
                target[at * LANES] = floats(own)[at]


@compiled
def _attend(phase: Any, now: Any, text: Any, cache: int, task: int, thread: int) -> None:
    """Attention for one register of queries, all of which share a key head."""
    size, group = now.head_size, now.heads // now.kv_heads
    head, vector = task // now.vectors, task % now.vectors - text.first_vector
    layout = phase.is_local * now.vectors + vector
    reach, mask = int(floats(text.reaches)[layout]), text.masks + 4 * LANES * layout * text.keys
    keys = cache + 4 * head * text.capacity * size
    values = keys + text.values
    mixed = now.scores + 4 * LANES * thread * (size + now.most_keys + FLOAT_TILE)
    scores, queries = mixed + 4 * LANES * size, now.queries + 4 * LANES * task * size

    for key in range(0, reach, FLOAT_TILE):
        for at in range(4 * key * size, 4 * (key + FLOAT_TILE) * size, CACHE_LINE):
            prefetch(keys + at + 2 * 4 * FLOAT_TILE * size)
            prefetch(values + at)  # they are read in strides, which the processor does not foresee
        float_tile(scores + 4 * LANES * key, (keys + 4 * key * size, size, 1), (queries, size))
    peak, weight_sum = splat(_HIDDEN), splat(0.0)
    for at in range(0, reach * LANES, LANES):
        score = multiply_add(load(scores, at), splat(1 / math.sqrt(size)), load(mask, at))
        store(scores, at, score)
        peak = larger(peak, score)
    for at in range(0, reach * LANES, LANES):
        weight = exp(load(scores, at) - peak)
        store(scores, at, weight)
        weight_sum = weight_sum + weight
    for at in range(0, size, FLOAT_TILE):
        float_tile(mixed + 4 * LANES * at, (values + 4 * at, 1, size), (scores, reach))
    for at in range(0, size * LANES, LANES):
        store(mixed, at, load(mixed, at) / weight_sum)

    for query in range(vector * LANES, min((vector + 1) * LANES, text.rows * group)):
        own_head = (text.first_row + query // group) * now.heads + head * group + query % group
        for at in range(size):
            floats(phase.target)[own_head * size + at] = floats(mixed)[at * LANES + query % LANES]


@compiled
def _normalise(phase: Any, now: Any, row: int) -> None:
    """The last RMS norm, in place. Each earlier one is folded into the product that follows it."""
    source = phase.source + 4 * row * phase.inputs
    factor = splat(_inverse_rms(source, phase.inputs, now.epsilon))
    for at in range(0, phase.inputs, LANES):
        store(source, at, load(source, at) * factor * load(phase.channel_scale, at))


@compiled
def _task_count(phase: Any, now: Any) -> int:
    if phase.kind in (ROTATE, FINAL_NORM):
        return now.rows
    if phase.kind == ATTEND:
        return now.kv_heads * now.vectors
    if phase.kind in (MULTIPLY, ADD):
        return phase.outputs // PANEL
    return -(-now.rows // _TASK_ROWS)


@numba.njit(
    (
        numba.from_dtype(PHASE)[::1],
        numba.from_dtype(PASS)[::1],
        numba.from_dtype(TEXT)[::1],
        numba.int64[:, ::1],
        numba.int64[::1],
        numba.int64,
    ),
    nogil=True,
    cache=True,
    error_model="numpy",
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
                    while texts[text].first_row > task:
                        text -= 1
                    _rotate(phase, now, texts[text], caches[text, phase.layer], task)
                elif phase.kind == ATTEND:
                    text = len(texts) - 1
                    while texts[text].first_vector > task % now.vectors:
                        text -= 1
                    _attend(phase, now, texts[text], caches[text, phase.layer], task, thread)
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


@numba.njit((numba.boolean[:, ::1], numba.int64), cache=True)
def lay_out_mask(visible: Any, group: int) -> tuple[Any, Any]:
    """What to add to each score [query vectors, keys, lanes], and each vector's last key."""
    rows, keys = visible.shape
    vectors = -(-rows * group // LANES)
    masks, reaches = np.empty((vectors, keys, LANES), np.float32), np.empty(vectors, np.float32)
    for vector in range(vectors):
        for key in range(keys):
            for lane in range(LANES):
                seen = visible[min((vector * LANES + lane) // group, rows - 1), key]
                masks[vector, key, lane] = 0.0 if seen else _HIDDEN
                if seen:
                    reaches[vector] = key + 1
    return masks, reaches
