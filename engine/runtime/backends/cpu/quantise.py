"""Rounds a row of activations to int8, in the form that this processor's products read."""

import math

from engine.runtime.backends.cpu.simd import (
    add_neighbour,
    add_next_group,
    add_other_half,
    compiled,
    floats,
    larger,
    largest,
    load,
    magnitude,
    multiply_add,
    nearest,
    splat,
    store_int8s,
    store_shorts,
    total,
)
from engine.runtime.backends.cpu.target import AVX512, BLOCK, BLOCK_BYTES, LANES, WIDE_SUMS


@compiled
def row_bytes(size: int) -> int:
    """The room that a quantised row of `size` inputs takes."""
    return size // BLOCK * BLOCK_BYTES


@compiled
def inverse_rms(row: int, size: int, epsilon: float) -> float:
    """What an RMS norm multiplies this row by."""
    even = odd = splat(0.0)  # two sums, so that one need not wait for the other
    for at in range(0, size, 2 * LANES):
        even = multiply_add(load(row, at), load(row, at), even)
        odd = multiply_add(load(row, at + LANES), load(row, at + LANES), odd)
    return 1 / math.sqrt(total(even + odd) / size + epsilon)


@compiled
def _quantise_in_full(
    row: int, channel_scale: int, size: int, factor: float, int8s: int, row_stats: int
) -> None:
    """Quantises `row` times `channel_scale`. `row_stats` gets its scale times `factor`, and sum."""
    peaks, sums = splat(1e-30), splat(0.0)
    for at in range(0, size, LANES):
        peaks = larger(peaks, magnitude(load(row, at) * load(channel_scale, at)))
    peak = largest(peaks)
    for at in range(0, size, LANES):
        rounded = nearest(load(row, at) * load(channel_scale, at) * splat(127 / peak))
        store_int8s(int8s + at, rounded)
        sums = sums + rounded
    floats(row_stats)[0], floats(row_stats)[1] = peak / 127 * factor, total(sums)


@compiled
def _quantise_for_avx2(
    row: int, channel_scale: int, size: int, factor: float, int8s: int, row_stats: int
) -> None:
    """Quantises a row on a scale at which 16 bits hold every sum, whatever the weights.

    After rounding, a pair of int8 values adds up to 128 at most (times 255), and the magnitudes of
    the eight that share a sum to 258 (times 127).
    """
    peaks = splat(1e-30)
    for at in range(0, size, BLOCK):
        low = load(row, at) * load(channel_scale, at)
        high = load(row, at + LANES) * load(channel_scale, at + LANES)
        singles = larger(magnitude(low), magnitude(high))
        pairs = larger(magnitude(add_neighbour(low)), magnitude(add_neighbour(high)))
        eights = add_next_group(add_neighbour(magnitude(low) + magnitude(high)))
        peaks = larger(peaks, larger(larger(singles, pairs), eights * splat(0.5)))
    peak = largest(peaks)
    for at in range(0, size, BLOCK):
        low = nearest(load(row, at) * load(channel_scale, at) * splat(127 / peak))
        high = nearest(load(row, at + LANES) * load(channel_scale, at + LANES) * splat(127 / peak))
        block = int8s + row_bytes(at)
        store_int8s(block, low)
        store_int8s(block + LANES, high)
        store_shorts(block + BLOCK, add_next_group(add_neighbour(low + high)) * splat(-128.0))
    floats(row_stats)[0] = peak / 127 * factor


@compiled
def _quantise_for_avx512(
    row: int, channel_scale: int, size: int, factor: float, int8s: int, row_stats: int
) -> None:
    """Quantises a row as `_quantise_for_avx2` does, with a whole block in one register."""
    peaks = splat(1e-30)
    for at in range(0, size, BLOCK):
        block = load(row, at) * load(channel_scale, at)
        singles, pairs = magnitude(block), magnitude(add_neighbour(block))
        eights = add_next_group(add_neighbour(add_other_half(singles)))
        peaks = larger(peaks, larger(larger(singles, pairs), eights * splat(0.5)))
    peak = largest(peaks)
    for at in range(0, size, BLOCK):
        block = nearest(load(row, at) * load(channel_scale, at) * splat(127 / peak))
        store_int8s(int8s + row_bytes(at), block)
        eights = add_next_group(add_neighbour(add_other_half(block)))
        store_shorts(int8s + row_bytes(at) + BLOCK, eights * splat(-128.0))
    floats(row_stats)[0] = peak / 127 * factor


_quantise_with_room = _quantise_for_avx512 if AVX512 else _quantise_for_avx2
quantise = _quantise_in_full if WIDE_SUMS else _quantise_with_room
