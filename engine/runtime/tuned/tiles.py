"""The two inner loops, written as LLVM IR so that their sums stay in registers."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from engine.runtime.tuned.lanes import FLOATS, INTS, VECTOR_NAME, call, pointer, primitive, repeat
from engine.runtime.tuned.target import (
    FLOAT_TILE,
    GROUP,
    LANES,
    LEVEL_BYTES,
    PANEL,
    TILE_ROWS,
    VNNI,
)

binding.initialize_native_asmparser()

_INT32, _INT64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_VECTORS, _VECTOR_BYTES = PANEL // LANES, 4 * LANES


def _integers(count: int) -> Any:
    return types.UniTuple(types.int64, count)


@primitive(types.void(_integers(4), _integers(4), _integers(4)))
def int8_tile(builder: Any, weights: Any, rows: Any, output: Any) -> None:
    """Up to TILE_ROWS rows times one panel of a matrix.

    weights: levels [inputs / GROUP, PANEL, GROUP], each 128 too high; scales [PANEL]; inputs; and
        how many bytes to advance the prefetch by, for each 4 inputs
    rows: levels; levels between rows; (scale, sum of levels) for each; how many
    output: floats; floats between rows; whether to add to them; where to prefetch from
    """
    unpacked = [cgutils.unpack_tuple(builder, group) for group in (weights, rows, output)]
    done = builder.append_basic_block()
    switch = builder.switch(unpacked[1][3], done)
    for count in range(1, TILE_ROWS + 1):
        switch.add_case(_INT64(count), block := builder.append_basic_block())
        builder.position_at_end(block)
        _emit_int8_tile(builder, count, *unpacked)
        builder.branch(done)
    builder.position_at_end(done)


def _emit_int8_tile(builder: Any, count: int, weights: Any, rows: Any, output: Any) -> None:
    levels, scales, inputs, prefetch_step = weights
    row_levels, row_stride, row_facts, _ = rows
    target, target_stride, adds, ahead = output
    sums = [[_variable(builder, INTS) for _ in range(_VECTORS)] for _ in range(count)]
    starts = [
        builder.add(row_levels, builder.mul(row_stride, _INT64(r * LEVEL_BYTES)))
        for r in range(count)
    ]
    with cgutils.for_range(builder, builder.lshr(inputs, _INT64(2))) as loop:
        here = builder.add(levels, builder.mul(loop.index, _INT64(4 * PANEL)))
        wanted = builder.add(ahead, builder.mul(loop.index, prefetch_step))
        for offset in (_INT64(0), builder.lshr(prefetch_step, _INT64(1)))[: 4 * PANEL // 64]:
            line = pointer(builder, wanted, ir.IntType(8), offset)
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT32(0), _INT32(2), _INT32(1))
        for part in range(4 // GROUP):
            columns = [_columns(builder, here, part * _VECTORS + v) for v in range(_VECTORS)]
            index = builder.add(builder.mul(loop.index, _INT64(4 // GROUP)), _INT64(part))
            for start, row_sums in zip(starts, sums, strict=True):
                group = repeat(builder, builder.load(pointer(builder, start, _INT32, index, 4)))
                for column, slot in zip(columns, row_sums, strict=True):
                    builder.store(_dot_add(builder, builder.load(slot), column, group), slot)

    for row, row_sums in enumerate(sums):
        scale, level_sum = (
            builder.load(pointer(builder, row_facts, _FLOAT, 2 * row + n, 4)) for n in (0, 1)
        )
        excess = repeat(builder, builder.shl(builder.fptosi(level_sum, _INT32), _INT32(7)))
        start = builder.add(target, builder.mul(target_stride, _INT64(4 * row)))
        for vector, slot in enumerate(row_sums):
            exact = builder.sitofp(builder.sub(builder.load(slot), excess), FLOATS)
            column_scale = builder.load(
                pointer(builder, scales, FLOATS, vector, _VECTOR_BYTES), align=4
            )
            value = builder.fmul(builder.fmul(exact, repeat(builder, scale)), column_scale)
            place = pointer(builder, start, FLOATS, vector, _VECTOR_BYTES)
            with builder.if_else(cgutils.is_not_null(builder, adds)) as (adding, setting):
                with adding:
                    builder.store(builder.fadd(builder.load(place, align=4), value), place, align=4)
                with setting:
                    builder.store(value, place, align=4)


def _columns(builder: Any, levels: Any, index: int) -> Any:
    """GROUP inputs of LANES outputs, as the multiplying instruction takes them."""
    stored = ir.VectorType(ir.IntType(8), GROUP * LANES)
    value = builder.load(pointer(builder, levels, stored, index, stored.count), align=1)
    if not VNNI:
        value = builder.zext(value, ir.VectorType(ir.IntType(16), stored.count))
    return builder.bitcast(value, INTS)


def _dot_add(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """As assembly, since LLVM's own name for it has changed its types between releases."""
    kind, operands = ir.FunctionType(INTS, [INTS] * 3), [sums, unsigned, signed]
    if VNNI:
        return builder.asm(kind, "vpdpbusd $3, $2, $0", "=v,0,v,v", operands, False)
    code = "vpmaddwd $3, $2, %ymm15\nvpaddd %ymm15, $0, $0"  # one scratch register, so none spill
    return builder.asm(kind, code, "=x,0,x,x,~{ymm15}", operands, False)


@primitive(types.void(types.int64, _integers(3), _integers(2)))
def float_tile(builder: Any, target: Any, scalars: Any, vectors: Any) -> None:
    """target[i] = the sum over k, in order, of scalars[i, k] * vectors[k], for FLOAT_TILE of i.

    scalars: floats; floats between one i and the next; between one k and the next
    vectors: lanes; how many
    """
    source, i_stride, k_stride = cgutils.unpack_tuple(builder, scalars)
    others, count = cgutils.unpack_tuple(builder, vectors)
    sums = [_variable(builder, FLOATS) for _ in range(FLOAT_TILE)]
    starts = [builder.add(source, builder.mul(i_stride, _INT64(4 * i))) for i in range(FLOAT_TILE)]
    with cgutils.for_range(builder, count) as loop:
        vector = builder.load(pointer(builder, others, FLOATS, loop.index, _VECTOR_BYTES), align=4)
        offset = builder.mul(loop.index, k_stride)
        for start, slot in zip(starts, sums, strict=True):
            scalar = repeat(builder, builder.load(pointer(builder, start, _FLOAT, offset, 4)))
            builder.store(
                call(
                    builder, f"llvm.fma.{VECTOR_NAME}", FLOATS, scalar, vector, builder.load(slot)
                ),
                slot,
            )
    for index, slot in enumerate(sums):
        builder.store(
            builder.load(slot), pointer(builder, target, FLOATS, index, _VECTOR_BYTES), align=4
        )


def _variable(builder: Any, kind: Any) -> Any:
    slot = cgutils.alloca_once(builder, kind)
    builder.store(kind(None), slot)
    return slot
