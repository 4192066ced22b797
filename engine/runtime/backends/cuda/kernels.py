"""Triton kernels for a pass of a few rows, whose time goes into starting kernels, not into sums.

Rows always go in tiles of 16, so no row's arithmetic depends on how many share its pass.
`table` is `windows.row_table`'s.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from engine.runtime import windows

TILE = tl.constexpr(16)  # the least that the tensor cores take
COLUMNS = tl.constexpr(windows.COLUMNS)
TEXT_SEEN, SLOT = tl.constexpr(windows.TEXT_SEEN), tl.constexpr(windows.SLOT)
WINDOW_START, WINDOW_STOP = tl.constexpr(windows.WINDOW_START), tl.constexpr(windows.WINDOW_STOP)


@triton.jit
def _take_over(early: tl.constexpr) -> None:
    """Waits for the kernel before, and lets the next one start.

    An `early` kernel starts while the one before it runs (programmatic dependent launch).

    Before this call it may read weights only. After it, the next kernel may start.
    """
    if early:
        gdc_wait()
        gdc_launch_dependents()


@triton.jit
def _rows_at(
    matrix: tl.tensor,
    rows: tl.tensor,
    row_count: tl.tensor,
    columns: tl.tensor,
    width: tl.constexpr,
) -> tl.tensor:
    """[rows, columns], or for columns [parts, n], [parts, rows, n]."""
    rows, columns = rows[:, None], tl.expand_dims(columns, -2)
    return tl.load(matrix + rows * width + columns, (rows < row_count) & (columns < width), 0.0)


@triton.jit
def _add_product(total: tl.tensor, x: tl.tensor, matrix: tl.tensor) -> tl.tensor:
    turned = tl.permute(matrix, 0, 2, 1) if len(matrix.shape) == 3 else tl.trans(matrix)
    return tl.dot(x, turned, total, input_precision="ieee")


@triton.jit
def norm(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    epsilon: tl.tensor,
    width: tl.constexpr,
    padded: tl.constexpr,
    early: tl.constexpr,
) -> None:
    """RMS normalisation of one row."""
    at = tl.arange(0, padded)
    row = tl.program_id(0) * width + at
    norm_weight = tl.load(weight + at, at < width, 0.0).to(tl.float32)
    _take_over(early)
    values = tl.load(x + row, at < width, 0.0)
    scale = tl.rsqrt(tl.sum(values * values) / width + epsilon)
    tl.store(out + row, values * scale * norm_weight, at < width)


@triton.jit
def _finish(
    total: tl.tensor,
    bias: tl.tensor,
    low: tl.tensor,
    b: tl.tensor,
    columns: tl.tensor,
    stop: tl.tensor,
    rank: tl.constexpr,
) -> tl.tensor:
    if b is not None:
        total = _add_product(
            total, low, _rows_at(b, columns, stop, tl.arange(0, low.shape[1]), rank)
        )
    if bias is not None:
        total += tl.load(bias + columns, columns < stop, 0.0).to(tl.float32)[None, :]
    return total


@triton.jit(do_not_specialize=["row_count"])
def product(
    x: tl.tensor,  # [rows, inputs]
    weight: tl.tensor,  # [outputs, inputs]; if gated, the gates' rows and then as many more
    bias: tl.tensor,
    a: tl.tensor,  # the adapter's, for window rows
    b: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,  # [rows, outputs]
    row_count: tl.tensor,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    rank: tl.constexpr,
    padded_rank: tl.constexpr,
    gated: tl.constexpr,
    add: tl.constexpr,
    breadth: tl.constexpr,  # outputs a program
    parts: tl.constexpr,  # of the sum, each on a warp of its own
    step: tl.constexpr,  # inputs of a part at a time
    early: tl.constexpr,
) -> None:
    """One tile of a matrix product, with the adapter's update on window rows."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * breadth + tl.arange(0, breadth)
    _take_over(early)
    total = tl.zeros((parts, TILE, breadth), tl.float32)
    up = tl.zeros((parts, TILE, breadth), tl.float32)
    low = tl.zeros((parts, TILE, padded_rank), tl.float32)
    for start in range(0, inputs, parts * step):
        at = start + step * tl.arange(0, parts)[:, None] + tl.arange(0, step)[None, :]
        part = _rows_at(x, rows, row_count, at, inputs)
        total = _add_product(total, part, _rows_at(weight, columns, outputs, at, inputs))
        if gated:
            up = _add_product(
                up, part, _rows_at(weight, outputs + columns, 2 * outputs, at, inputs)
            )
        if a is not None:  # each program works this out again, which spares a kernel
            low = _add_product(low, part, _rows_at(a, tl.arange(0, padded_rank), rank, at, inputs))
    total, up, low = tl.sum(total, 0), tl.sum(up, 0), tl.sum(low, 0)
    if a is not None:
        in_window = tl.load(table + rows * COLUMNS + WINDOW_STOP, rows < row_count, 0) > 0
        low = tl.where(in_window[:, None], low, 0.0)
    rounded = low.to(x.dtype.element_ty)
    total = _finish(total, bias, rounded, b, columns, outputs, rank)
    if gated:
        up = _finish(up, bias, rounded, b, outputs + columns, 2 * outputs, rank)
        total = total * tl.sigmoid(total) * up
    if add:
        total += _rows_at(out, rows, row_count, columns, outputs)
    inside = (rows < row_count)[:, None] & (columns < outputs)[None, :]
    tl.store(out + rows[:, None] * outputs + columns[None, :], total, inside)


@triton.jit
def rotate(
    qkv: tl.tensor,  # [rows, heads + 2 kv heads, size]: queries turn in place
    norm_weights: tl.tensor,  # Qwen3's norm of queries and keys
    cos: tl.tensor,  # [rows, size]
    signed_sin: tl.tensor,
    table: tl.tensor,
    store: tl.tensor,  # [2, kv heads, capacity, size]: gets the keys and values
    capacity: tl.tensor,
    epsilon: tl.tensor,
    heads: tl.constexpr,
    kv_heads: tl.constexpr,
    size: tl.constexpr,
    padded: tl.constexpr,
    early: tl.constexpr,
) -> None:
    """Applies rotary positions to queries and keys, and writes the KV cache."""
    _take_over(early)
    row, head, at = tl.program_id(0), tl.program_id(1), tl.arange(0, padded)
    inside, opposite = at < size, (at + size // 2) % size
    source = qkv + (row * (heads + 2 * kv_heads) + head) * size
    x = tl.load(source + at, inside, 0.0).to(tl.float32)
    if head < heads + kv_heads:
        other = tl.load(source + opposite, inside, 0.0).to(tl.float32)
        if norm_weights is not None:
            scale = tl.rsqrt(tl.sum(x * x) / size + epsilon)
            x *= scale * tl.load(norm_weights + head * size + at, inside, 0.0).to(tl.float32)
            other *= scale * tl.load(norm_weights + head * size + opposite, inside, 0.0).to(
                tl.float32
            )
        x *= tl.load(cos + row * size + at, inside, 0.0).to(tl.float32)
        x += other * tl.load(signed_sin + row * size + at, inside, 0.0).to(tl.float32)
    tl.debug_barrier()  # every thread has read before any writes
    if head < heads:
        tl.store(source + at, x, inside)
    else:
        slot = tl.load(table + row * COLUMNS + SLOT)
        tl.store(store + ((head - heads) * capacity + slot) * size + at, x, inside)


@triton.jit(do_not_specialize=["row_count"])
def attend(
    qkv: tl.tensor,
    store: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,  # [rows, heads, size]
    row_count: tl.tensor,
    capacity: tl.tensor,
    scale: tl.tensor,
    heads: tl.constexpr,
    kv_heads: tl.constexpr,
    size: tl.constexpr,
    padded: tl.constexpr,
    step: tl.constexpr,  # keys at a time
    early: tl.constexpr,
) -> None:
    """Attention for a tile of rows, with a running softmax (FlashAttention, arXiv 2205.14135)."""
    _take_over(early)
    rows, head = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1)
    real, at = rows < row_count, tl.arange(0, padded)
    text_seen = tl.load(table + rows * COLUMNS + TEXT_SEEN, real, 1).to(tl.int32)[:, None]
    first = tl.load(table + rows * COLUMNS + WINDOW_START, real, 0).to(tl.int32)[:, None]
    stop = tl.load(table + rows * COLUMNS + WINDOW_STOP, real, 0).to(tl.int32)[:, None]
    end = tl.max(tl.maximum(text_seen, stop))
    queries = _rows_at(
        qkv, rows * (heads + 2 * kv_heads) + head, row_count * (heads + 2 * kv_heads), at, size
    )
    keys = store + head // (heads // kv_heads) * capacity * size
    values = keys + kv_heads * capacity * size

    peak, weight = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, padded), tl.float32)
    for start in range(0, end, step):
        slots = start + tl.arange(0, step)
        seen = (slots[None, :] < text_seen) | ((slots[None, :] >= first) & (slots[None, :] < stop))
        scores = _add_product(None, queries, _rows_at(keys, slots, end, at, size))
        scores = tl.where(seen, scores * scale, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        fading, weights = tl.exp(peak - higher), tl.exp(scores - higher[:, None])
        block = _rows_at(values, slots, end, at, size)
        mixed = tl.dot(
            weights.to(block.dtype), block, mixed * fading[:, None], input_precision="ieee"
        )
        peak, weight = higher, weight * fading + tl.sum(weights, 1)
    places = (rows[:, None] * heads + head) * size + at[None, :]
    tl.store(out + places, mixed / weight[:, None], real[:, None] & (at < size)[None, :])
