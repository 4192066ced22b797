"""The kernels' two phases of attention. Each query has a lane of its own in a register.

A row's queries are written to the phase's target, and then replaced there by what they attend to.
"""

import math
from typing import Any

import numba
import numpy as np

from engine.runtime.backends.cpu.quantise import inverse_rms
from engine.runtime.backends.cpu.simd import (
    compiled,
    exp,
    floats,
    larger,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    transpose,
)
from engine.runtime.backends.cpu.target import CACHE_LINE, FLOAT_TILE, LANES
from engine.runtime.backends.cpu.tiles import float_tile

HIDDEN = -1e30  # added to the score of a key that a query may not see


@compiled
def rotate(phase: Any, now: Any, text: Any, cache: int, row: int) -> None:
    """Turns a row's queries and keys to its position, and stores them and its values."""
    size, half = now.head_size, now.head_size // 2
    qkv = phase.source + 4 * row * phase.source_stride
    angles = (phase.is_local * now.rows + phase.first_row + row) * half
    if phase.bias:
        for at in range(0, phase.source_stride, LANES):
            store(qkv, at, load(qkv, at) + load(phase.bias, at))
    slot = cache + 4 * (text.cached + phase.first_row + row - text.first_row) * size
    for head in range(now.heads + now.kv_heads):
        source = qkv + 4 * head * size
        target = phase.target + 4 * (row * now.heads + head) * size
        if head >= now.heads:  # a key, whose value goes with it
            target = slot + 4 * (head - now.heads) * text.capacity * size
            for at in range(0, size, LANES):
                store(target + text.values, at, load(source, now.kv_heads * size + at))
        if phase.channel_scale:
            factor = splat(inverse_rms(source, size, now.epsilon))
            for at in range(0, size, LANES):
                weights = load(phase.channel_scale, head * size + at)
                store(source, at, load(source, at) * factor * weights)
        for at in range(0, half, LANES):
            cosine, sine = load(now.cosines, angles + at), load(now.sines, angles + at)
            low, high = load(source, at), load(source, half + at)
            store(target, at, low * cosine - high * sine)
            store(target, half + at, high * cosine + low * sine)


@compiled
def _visible_keys(phase: Any, now: Any, text: Any, vector: int) -> tuple[int, int, int]:
    """The first key that a register of queries sees, how many it sees, and their mask, or 0."""
    if text.masks:
        return 0, int(floats(text.reaches)[vector]), text.masks + 4 * LANES * vector * text.keys
    if not phase.is_local:
        return 0, text.keys, 0
    start = text.cached + vector * LANES - now.local_reach
    first, stop = max(start, 0), min(start + 2 * now.local_reach + LANES, text.keys)
    return first, stop - first, now.local_mask + 4 * LANES * (first - start)


@compiled
def attend(phase: Any, now: Any, text: Any, cache: int, task: int, thread: int) -> None:
    """Attention for one register of queries, all of which share a key head."""
    size, group = now.head_size, now.heads // now.kv_heads
    head, vector = task // now.vectors, task % now.vectors - text.first_vector
    first, count, mask = _visible_keys(phase, now, text, vector)
    keys = cache + 4 * (head * text.capacity + first) * size
    values = keys + text.values
    columns = now.scores + 4 * LANES * thread * (size + now.most_keys + FLOAT_TILE)  # [size, lanes]
    scores, used_lanes = columns + 4 * LANES * size, min(text.rows * group - vector * LANES, LANES)

    def query_in(lane: int) -> int:
        row, member = divmod(vector * LANES + lane, group)
        return (
            phase.target + 4 * ((text.first_row + row) * now.heads + head * group + member) * size
        )

    for lane in range(LANES):
        query = query_in(min(lane, used_lanes - 1))
        for at in range(0, size, LANES):
            store(columns, (at + lane) * LANES, load(query, at))
    for at in range(0, size, LANES):
        square = columns + 4 * LANES * at, LANES
        transpose(square, square)

    for key in range(0, count, FLOAT_TILE):
        if not vector:  # later registers find this head in the processor's cache
            for at in range(4 * key * size, 4 * (key + FLOAT_TILE) * size, CACHE_LINE):
                prefetch(keys + at + 2 * 4 * FLOAT_TILE * size)
                prefetch(values + at)  # they are read in strides, which it does not foresee
        float_tile(scores + 4 * LANES * key, (keys + 4 * key * size, size, 1), (columns, size))
    weight_sum = _softmax_numerators(scores, count, 1 / math.sqrt(size), mask)
    for at in range(0, size, FLOAT_TILE):
        float_tile(columns + 4 * LANES * at, (values + 4 * at, 1, size), (scores, count))

    for at in range(0, size * LANES, LANES):
        store(columns, at, load(columns, at) / weight_sum)
    for at in range(0, size, LANES):
        square = columns + 4 * LANES * at, LANES
        transpose(square, square)
    for lane in range(used_lanes):
        query = query_in(lane)
        for at in range(0, size, LANES):
            store(query, at, load(columns, (at + lane) * LANES))


@compiled
def _softmax_numerators(scores: int, count: int, scale: float, mask: int) -> Any:
    """Replaces scores [count, lanes] by their exponentials, and returns each lane's sum."""
    peak, weight_sum = splat(HIDDEN), splat(0.0)
    for at in range(0, count * LANES, LANES):
        score = multiply_add(load(scores, at), splat(scale), load(mask, at) if mask else splat(0.0))
        store(scores, at, score)
        peak = larger(peak, score)
    for at in range(0, count * LANES, LANES):
        weight = exp(load(scores, at) - peak)
        store(scores, at, weight)
        weight_sum = weight_sum + weight
    return weight_sum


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
                masks[vector, key, lane] = 0.0 if seen else HIDDEN
                if seen:
                    reaches[vector] = key + 1
    return masks, reaches
