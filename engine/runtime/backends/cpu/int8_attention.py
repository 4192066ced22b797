"""The encoder's attention, with both of its products in int8, after SageAttention (2410.02367).

A panel of queries takes the place of a matrix's outputs, so each query has a lane of its own.
Each query, key and value has its own scale. A value's scale is multiplied into the weight that it
gets, so a key that draws most of the attention but has a tiny value leaves the others their bits.
"""

import math
from typing import Any

import numpy as np

from engine.runtime.backends.cpu.attention import HIDDEN
from engine.runtime.backends.cpu.quantise import quantise
from engine.runtime.backends.cpu.simd import (
    compiled,
    floats,
    larger,
    load,
    magnitude,
    multiply_add,
    nearest,
    rough_exp2,
    splat,
    store,
    store_group,
    store_int8s,
    transpose,
)
from engine.runtime.backends.cpu.target import BLOCK, GROUP, LANES, PANEL, TILE_ROWS, WEIGHT_EXCESS
from engine.runtime.backends.cpu.tiles import int8_tile

_LARGEST_WEIGHT = 127 + WEIGHT_EXCESS  # weights are never negative, so x86 gives them all 8 bits
_LOG_LARGEST = math.log2(_LARGEST_WEIGHT)


def scratch_floats(size: int, most_keys: int) -> int:
    """The room that one thread needs, for heads of this size. `attend_in_int8` divides it."""
    return (most_keys + 3 * BLOCK) // BLOCK * BLOCK * (size // 2 + 4 + 2 * PANEL) + 4 * size * PANEL


@compiled
def attend_in_int8(phase: Any, now: Any, text: Any, cache: int, head: int, thread: int) -> None:
    """Attention for all of a text's queries in one head."""
    size, room = now.head_size, (text.keys + 3 * BLOCK) // BLOCK * BLOCK
    keys = now.scores + 4 * thread * now.scratch_floats  # int8s [room, size]
    values = keys + room * size  # int8s [size, room]
    key_stats = values + room * size  # [room, 2]
    value_stats = key_stats + 8 * room  # [room, 2]: the logarithm of its scale, and the inverse
    scores = value_stats + 8 * room  # [room, panel]
    weights = scores + 4 * room * PANEL  # int8s [room / GROUP, panel, GROUP]
    columns = weights + 4 * room * PANEL  # [size, panel]
    rows = columns + 4 * size * PANEL  # [panel, size]
    queries = rows + 4 * size * PANEL  # int8s [size / GROUP, panel, GROUP]
    scales = queries + size * PANEL  # [panel]
    unscaled = scales + 4 * PANEL  # [tile rows, 2]: a scale of 1, and no excess to take off
    for row in range(TILE_ROWS):
        floats(unscaled)[2 * row], floats(unscaled)[2 * row + 1] = 1, 0

    stored = cache + 4 * head * text.capacity * size
    reach = now.local_reach if phase.is_local else text.keys
    seen = max(text.cached - reach, 0)
    for key in range(seen, text.keys):
        row = stored + 4 * key * size
        quantise(row, phase.channel_scale, size, 1.0, keys + key * size, key_stats + 8 * key)
    for key in range(seen, text.keys, LANES):
        inverses = _to_lanes(columns, stored + text.values + 4 * key * size, size, size)
        for at in range(size):
            store_int8s(values + at * room + key, nearest(load(columns, at * PANEL) * inverses))
        store(scales, 0, inverses)
        for lane in range(LANES):
            stats, inverse = floats(value_stats + 8 * (key + lane)), floats(scales)[lane]
            stats[0], stats[1] = -np.log2(inverse), inverse
    for key in range(text.keys, text.keys + BLOCK):  # the products take whole blocks of keys
        floats(key_stats)[2 * key], floats(key_stats)[2 * key + 1] = 0, 0
        floats(value_stats)[2 * key], floats(value_stats)[2 * key + 1] = HIDDEN, 0

    width = now.heads * size
    for query in range(0, text.rows, PANEL):
        place = phase.target + 4 * ((text.first_row + query) * width + head * size)
        start = text.cached + query - reach
        first, stop = max(start, 0), min(start + 2 * reach + PANEL, text.keys)
        count = -(-(stop - first) // BLOCK) * BLOCK
        mask = now.local_mask + 4 * PANEL * (first - start) if phase.is_local else 0

        _pack_queries(queries, scales, columns, (place, width), size)
        for at in range(0, count, TILE_ROWS):
            key = first + at
            tile = (keys + key * size, size, key_stats + 8 * key, min(count - at, TILE_ROWS))
            target = scores + 4 * at * PANEL
            int8_tile((queries, scales, size, 0), tile, (target, PANEL, 0, target))
        _pack_weights(weights, scales, scores, count, value_stats + 8 * first, mask)
        for at in range(0, size, TILE_ROWS):
            tile = (values + at * room + first, room, unscaled, min(size - at, TILE_ROWS))
            target = columns + 4 * at * PANEL
            int8_tile((weights, scales, count, 0), tile, (target, PANEL, 0, target))

        for lane in range(0, PANEL, LANES):
            for at in range(0, size, LANES):
                square = columns + 4 * (at * PANEL + lane)
                transpose((rows + 4 * (lane * size + at), size), (square, PANEL))
        for row in range(min(text.rows - query, PANEL)):
            for at in range(0, size, LANES):
                store(place, row * width + at, load(rows, row * size + at))


@compiled
def _to_lanes(columns: int, rows: int, stride: int, size: int) -> Any:
    """Transposes a vector's worth of rows. Returns what scales each of them to the int8 range."""
    for at in range(0, size, LANES):
        transpose((columns + 4 * at * PANEL, PANEL), (rows + 4 * at, stride))
    even, odd = splat(1e-20), splat(1e-20)
    for at in range(0, size, 2):
        even = larger(magnitude(load(columns, at * PANEL)), even)
        odd = larger(magnitude(load(columns, (at + 1) * PANEL)), odd)
    return splat(127.0) / larger(even, odd)


@compiled
def _pack_queries(panel: int, scales: int, columns: int, rows: tuple[int, int], size: int) -> None:
    """Packs queries as a matrix's panel is packed. `scales` then give scores to the base 2."""
    (source, stride), excess = rows, splat(WEIGHT_EXCESS)
    for lane in range(0, PANEL, LANES):
        inverses = _to_lanes(columns, source + 4 * lane * stride, stride, size)
        store(scales, lane, splat(math.log2(math.e) / math.sqrt(size)) / inverses)
        for at in range(0, size * PANEL, GROUP * PANEL):
            group = (
                multiply_add(load(columns, at), inverses, excess),
                multiply_add(load(columns, at + PANEL), inverses, excess),
                multiply_add(load(columns, at + 2 * PANEL), inverses, excess),
                multiply_add(load(columns, at + 3 * PANEL), inverses, excess),
            )
            store_group(panel + at + GROUP * lane, group)


@compiled
def _pack_weights(panel: int, scales: int, scores: int, count: int, stats: int, mask: int) -> None:
    """Packs the softmax of scores [count, panel] as a panel, times the values' scales."""
    low = high = splat(HIDDEN)
    for key in range(count):
        at, log_scale = key * PANEL, splat(floats(stats)[2 * key])
        left, right = load(scores, at) + log_scale, load(scores, at + LANES) + log_scale
        if mask:
            left, right = left + load(mask, at), right + load(mask, at + LANES)
        store(scores, at, left)
        store(scores, at + LANES, right)
        low, high = larger(left, low), larger(right, high)

    for lane, peak in ((0, low), (LANES, high)):
        shift, weight_sum = splat(_LOG_LARGEST) - peak, splat(0.0)
        for key in range(0, count, GROUP):
            at, inverses = key * PANEL + lane, floats(stats + 8 * key + 4)
            a = rough_exp2(load(scores, at) + shift)
            b = rough_exp2(load(scores, at + PANEL) + shift)
            c = rough_exp2(load(scores, at + 2 * PANEL) + shift)
            d = rough_exp2(load(scores, at + 3 * PANEL) + shift)
            store_group(panel + key * PANEL + GROUP * lane, (a, b, c, d))
            pair = multiply_add(a, splat(inverses[0]), b * splat(inverses[2]))
            pair = multiply_add(c, splat(inverses[4]), multiply_add(d, splat(inverses[6]), pair))
            weight_sum = weight_sum + pair
        store(scales, lane, splat(1.0) / weight_sum)
