"""The two inner loops, written as LLVM IR so that their sums stay in registers."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from engine.runtime.backends.cpu.simd import (
    FLOATS,
    INTS,
    VECTOR_NAME,
    call,
    emit_prefetch,
    pointer,
    primitive,
    repeat,
)
from engine.runtime.backends.cpu.target import (
    AVX512,
    BLOCK,
    BLOCK_BYTES,
    FLOAT_TILE,
    GROUP,
    LANES,
    NEON,
    PANEL,
    TILE_ROWS,
    VNNI,
)

binding.initialize_native_asmparser()

_INT32, _INT64, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
_QUAD = ir.VectorType(_INT32, 4)  # one NEON register
_VECTORS, _VECTOR_BYTES = PANEL // LANES, 4 * LANES
_AVX2_ROWS = 4  # that share each load of the weights


def _integers(count: int) -> Any:
    return types.UniTuple(types.int64, count)


@primitive(types.void(_integers(4), _integers(4), _integers(4)))
def int8_tile(builder: Any, weights: Any, rows: Any, output: Any) -> None:
    """Up to TILE_ROWS rows times one panel of a matrix.

    weights: int8s [inputs / GROUP, PANEL, GROUP], plus WEIGHT_EXCESS; scales [PANEL]; inputs;
        and how many bytes to advance the prefetch by, for each 4 inputs
    rows: int8s; bytes between rows; (scale, sum of int8s) for each; how many
    output: floats; floats between rows; whether to add to them; where to prefetch from
    """
    unpacked = [cgutils.unpack_tuple(builder, group) for group in (weights, rows, output)]
    done = builder.append_basic_block()
    switch = builder.switch(unpacked[1][3], done)
    for count in range(1, TILE_ROWS + 1):
        switch.add_case(_INT64(count), block := builder.append_basic_block())
        builder.position_at_end(block)
        emit_int8_tile(builder, count, *unpacked)
        builder.branch(done)
    builder.position_at_end(done)


def emit_int8_tile(builder: Any, count: int, weights: Any, rows: Any, output: Any) -> None:
    """Emits `int8_tile` for exactly `count` rows."""
    int8s, scales, inputs, prefetch_step = weights
    row_int8s, row_stride, row_stats, _ = rows
    target, target_stride, adds, ahead = output
    register = _QUAD if NEON else INTS
    across = PANEL // register.count
    slots = _variables(builder, register, count * across)
    sums = [slots[row * across :][:across] for row in range(count)]
    starts = [builder.add(row_int8s, builder.mul(row_stride, _INT64(r))) for r in range(count)]
    step = GROUP if VNNI else BLOCK
    emit = _emit_group if VNNI else _emit_avx512_block
    with cgutils.for_range(builder, builder.udiv(inputs, _INT64(step))) as loop:
        lines = step * PANEL // 64
        line_step = builder.udiv(prefetch_step, _INT64(GROUP * PANEL // 64))
        for line in range(lines):
            index = builder.add(builder.mul(loop.index, _INT64(lines)), _INT64(line))
            wanted = pointer(builder, ahead, ir.IntType(8), builder.mul(index, line_step))
            emit_prefetch(builder, wanted)
        here = builder.add(int8s, builder.mul(loop.index, _INT64(step * PANEL)))
        offset = builder.mul(loop.index, _INT64(GROUP if VNNI else BLOCK_BYTES))
        blocks = [builder.add(start, offset) for start in starts]
        if NEON:
            _emit_neon_block(builder, here, blocks, sums)
        elif not AVX512:
            for row in range(0, count, _AVX2_ROWS):
                _emit_avx2_block(builder, here, blocks[row:][:_AVX2_ROWS], sums[row][0])
        else:
            columns = [
                builder.load(pointer(builder, here, INTS, n, _VECTOR_BYTES), align=1)
                for n in range(step // GROUP * _VECTORS)
            ]
            for block, row_sums in zip(blocks, sums, strict=True):
                emit(builder, columns, block, row_sums)

    for row, row_sums in enumerate(sums):
        scale, row_sum = (
            builder.load(pointer(builder, row_stats, _FLOAT, 2 * row + n, 4)) for n in (0, 1)
        )
        excess = repeat(builder, builder.shl(builder.fptosi(row_sum, _INT32), _INT32(7)))
        excess = excess if VNNI else INTS(None)  # none, or taken off block by block
        start = builder.add(target, builder.mul(target_stride, _INT64(4 * row)))
        whole = [builder.load(slot) for slot in row_sums]
        if NEON:
            pairs = zip(whole[::2], whole[1::2], strict=True)
            whole = [builder.shuffle_vector(*pair, INTS([*range(LANES)])) for pair in pairs]
        for vector, row_total in enumerate(whole):
            exact = builder.sitofp(builder.sub(row_total, excess), FLOATS)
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


def _emit_neon_block(builder: Any, weights: Any, blocks: Any, sums: Any) -> None:
    """Emits the products of one block of inputs, for all rows, with NEON's `sdot`.

    A row's block fills one register, and each instruction picks a group out of it. As assembly it
    compiles for any Arm core, where LLVM's own name for it aborts the process on an unknown one.
    """
    rows = [builder.load(pointer(builder, block, _QUAD), align=1) for block in blocks]
    kind, across = ir.FunctionType(_QUAD, [_QUAD] * 3), len(sums[0])
    for group in range(BLOCK // GROUP):
        code = f".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.4b[{group}]"
        for index in range(across):
            place = pointer(builder, weights, _QUAD, group * across + index, 16)
            column = builder.load(place, align=1)
            for row, row_sums in zip(rows, sums, strict=True):
                operands = [builder.load(row_sums[index]), column, row]
                builder.store(builder.asm(kind, code, "=w,0,w,w", operands, False), row_sums[index])


def _emit_group(builder: Any, columns: Any, int8s: Any, sums: Any) -> None:
    """Emits VNNI's multiply-and-add instruction.

    It is written as assembly, since LLVM's own name for it has changed its types between releases.
    """
    group = repeat(builder, builder.load(pointer(builder, int8s, _INT32)))
    kind, code = ir.FunctionType(INTS, [INTS] * 3), "vpdpbusd $3, $2, $0"
    for column, slot in zip(columns, sums, strict=True):
        operands = [builder.load(slot), column, group]
        builder.store(builder.asm(kind, code, "=v,0,v,v", operands, False), slot)


def _emit_avx512_block(builder: Any, columns: Any, int8s: Any, sums: Any) -> None:
    """Emits the products of one block of inputs, for AVX-512 without VNNI.

    The 16-bit sums start at minus the weights' excess. They may wrap, but end in range.
    """
    *groups, start = (
        builder.bitcast(
            repeat(builder, builder.load(pointer(builder, int8s, _INT32, n, 4))), _SHORTS
        )
        for n in range(BLOCK_BYTES // 4)
    )

    def apply(name: str, result: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        return builder.asm(kind, f"{name} $2, $1, $0", "=v,v,v", operands, False)

    for vector, slot in enumerate(sums):
        short_sum = start
        for column, group in zip(columns[vector::_VECTORS], groups, strict=True):
            short_sum = builder.add(short_sum, apply("vpmaddubsw", _SHORTS, column, group))
        widened = apply("vpmaddwd", INTS, short_sum, _SHORTS(1))
        builder.store(builder.add(builder.load(slot), widened), slot)


def _emit_avx2_block(builder: Any, weights: Any, blocks: Any, sums: Any) -> None:
    """Emits the products of one block of inputs, for a few rows, with AVX2.

    The rows' 16-bit sums fill the registers, so their 32-bit sums stay in memory, from `sums` on.
    The rows take turns, so that no addition has to wait for the one before it.
    """
    code = []
    for group in range(BLOCK // GROUP):
        for vector in range(_VECTORS):
            offset = (_VECTORS * group + vector) * _VECTOR_BYTES
            code.append(f"vmovdqu {offset}($0), %ymm{8 + vector}")
        for row in range(len(blocks)):
            block, low, high = f"(${3 + row})", f"%ymm{2 * row}", f"%ymm{2 * row + 1}"
            if not group:  # both sums start at minus the weights' excess
                code.append(f"vpbroadcastd {BLOCK}{block}, {low}")
            code += [
                f"vpbroadcastd {GROUP * group}{block}, %ymm10",
                "vpmaddubsw %ymm10, %ymm9, %ymm11",
                "vpmaddubsw %ymm10, %ymm8, %ymm10",
                f"vpaddw %ymm11, {high if group else low}, {high}",
                f"vpaddw %ymm10, {low}, {low}",
            ]
    for index in range(_VECTORS * len(blocks)):
        short_sum, slot = f"%ymm{index}", f"{index * _VECTOR_BYTES}($1)"
        code.append(f"vpmaddwd $2, {short_sum}, {short_sum}")
        code.append(f"vpaddd {slot}, {short_sum}, {short_sum}")
        code.append(f"vmovdqu {short_sum}, {slot}")
    operands = [weights, sums, _SHORTS(1), *blocks]
    kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    scratch = "".join(f",~{{ymm{n}}}" for n in range(12))
    constraints = "r,r,x" + ",r" * len(blocks) + scratch + ",~{memory}"
    builder.asm(kind, "\n".join(code), constraints, operands, True)


@primitive(types.void(types.int64, _integers(3), _integers(2)))
def float_tile(builder: Any, target: Any, scalars: Any, vectors: Any) -> None:
    """target[i] = the sum over k, in order, of scalars[i, k] * vectors[k], for FLOAT_TILE of i.

    scalars: floats; floats between one i and the next; between one k and the next
    vectors: lanes; how many
    """
    source, i_stride, k_stride = cgutils.unpack_tuple(builder, scalars)
    others, count = cgutils.unpack_tuple(builder, vectors)
    sums = _variables(builder, FLOATS, FLOAT_TILE)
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


def _variables(builder: Any, kind: Any, count: int) -> list[Any]:
    """Zeros that lie end to end. LLVM keeps them in registers unless their address is used."""
    room = cgutils.alloca_once(builder, ir.ArrayType(kind, count))
    slots = [cgutils.gep_inbounds(builder, room, 0, index) for index in range(count)]
    for slot in slots:
        builder.store(kind(None), slot)
    return slots
