"""A register of floats, raw memory and atomics, for numba. An address is a plain integer."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from engine.runtime.backends.cpu.target import LANES, NEON

FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
VECTOR_NAME = f"v{LANES}f32"
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_ROUNDER = 1.5 * 2**23  # added to a small float, this leaves its nearest integer in the low bits

# Without numba's runtime, the threads do not contend for the reference counts of shared arrays.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
compiled: Any = njit(no_cpython_wrapper=True, **OPTIONS)  # type: ignore[call-overload]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


lanes = _LanesType()


def primitive(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)`, which writes LLVM IR, callable from compiled code."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            result = emit(builder, *values)
            return context.get_dummy_value() if result is None else result

        # numba reads the number of arguments off the typing function.
        typers: list[Callable[..., Any]] = [
            lambda context: (signature, generate),
            lambda context, a: (signature, generate),
            lambda context, a, b: (signature, generate),
            lambda context, a, b, c: (signature, generate),
        ]
        return intrinsic(typers[len(signature.args)])

    return define


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emits a call to an LLVM intrinsic."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def pointer(builder: Any, address: Any, kind: Any, offset: Any = 0, unit: int = 1) -> Any:
    """Emits a pointer to a `kind`, `offset` times `unit` bytes past the address."""
    offset = _INT64(offset) if isinstance(offset, int) else offset
    start = builder.inttoptr(address, ir.IntType(8).as_pointer())
    return builder.bitcast(
        builder.gep(start, [builder.mul(offset, _INT64(unit))]), kind.as_pointer()
    )


def repeat(builder: Any, value: Any) -> Any:
    """Emits a vector with `value` in every lane."""
    blank = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(blank, value, _INT32(0)), blank, INTS(None)
    )


@primitive(types.CPointer(types.float32)(types.int64))
def floats(builder: Any, address: Any) -> Any:
    """An address, as a pointer to floats."""
    return pointer(builder, address, ir.FloatType())


@primitive(lanes(types.int64, types.int64))
def load(builder: Any, address: Any, index: Any) -> Any:
    """The vector that starts at float number `index`."""
    return builder.load(pointer(builder, address, FLOATS, index, 4), align=4)


@primitive(types.void(types.int64, types.int64, lanes))
def store(builder: Any, address: Any, index: Any, value: Any) -> None:
    """Writes a vector at float number `index`."""
    builder.store(value, pointer(builder, address, FLOATS, index, 4), align=4)


@primitive(types.void(types.int64, lanes))
def store_int8s(builder: Any, address: Any, value: Any) -> None:
    """Writes a vector of whole numbers as bytes."""
    kind = ir.VectorType(ir.IntType(8), LANES)
    int8s = builder.trunc(builder.fptosi(value, INTS), kind)
    builder.store(int8s, pointer(builder, address, kind), align=1)


@primitive(types.void(types.int64, lanes))
def store_shorts(builder: Any, address: Any, value: Any) -> None:
    """Writes lanes 0 and 2 as 16-bit numbers, modulo 2 ** 16."""
    whole, kind = builder.fptosi(value, INTS), ir.IntType(16)
    for lane in (0, 2):
        short = builder.trunc(builder.extract_element(whole, _INT32(lane)), kind)
        builder.store(short, pointer(builder, address, kind, lane))


@primitive(types.void(types.int64, types.UniTuple(lanes, 4)))
def store_group(builder: Any, address: Any, vectors: Any) -> None:
    """Rounds four vectors to bytes, and writes the four of each lane side by side."""
    group = INTS(None)
    for place, vector in enumerate(cgutils.unpack_tuple(builder, vectors)):
        bits = builder.bitcast(builder.fadd(vector, FLOATS([_ROUNDER] * LANES)), INTS)
        byte = bits if place == 3 else builder.and_(bits, INTS([255] * LANES))
        group = builder.or_(group, builder.shl(byte, INTS([8 * place] * LANES)))
    builder.store(group, pointer(builder, address, INTS), align=1)


@primitive(types.void(types.UniTuple(types.int64, 2), types.UniTuple(types.int64, 2)))
def transpose(builder: Any, target: Any, source: Any) -> None:
    """Transposes a square of floats [lanes, lanes], by interleaving its halves.

    Each square is its address and the floats between its rows. They may be the same square.
    """

    def rows_of(square: Any) -> list[Any]:
        address, stride = cgutils.unpack_tuple(builder, square)
        return [pointer(builder, address, FLOATS, stride, 4 * n) for n in range(LANES)]

    half, rows = LANES // 2, [builder.load(place, align=4) for place in rows_of(source)]
    orders = [INTS([first + n // 2 + n % 2 * LANES for n in range(LANES)]) for first in (0, half)]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in orders]
    for row, place in zip(rows, rows_of(target), strict=True):
        builder.store(row, place, align=4)


def _plus_partner(distance: int) -> Any:
    """Adds lane `n ^ distance` to each lane `n`."""
    order = INTS([lane ^ distance for lane in range(LANES)])
    return primitive(lanes(lanes))(
        lambda builder, value: builder.fadd(value, builder.shuffle_vector(value, value, order))
    )


add_neighbour, add_next_group, add_other_half = map(_plus_partner, (1, 4, LANES // 2))


@primitive(lanes(types.float32))
def splat(builder: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    return repeat(builder, value)


@primitive(lanes(lanes, lanes, lanes))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, with one rounding."""
    return call(builder, f"llvm.fma.{VECTOR_NAME}", FLOATS, a, b, c)


@primitive(lanes(lanes, lanes))
def larger(builder: Any, a: Any, b: Any) -> Any:
    """The larger of each pair of lanes, or `b` if either is a NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(lanes(lanes))
def magnitude(builder: Any, value: Any) -> Any:
    """Each lane's absolute value."""
    return call(builder, f"llvm.fabs.{VECTOR_NAME}", FLOATS, value)


@primitive(lanes(lanes))
def nearest(builder: Any, value: Any) -> Any:
    """Each lane, rounded to a whole number."""
    return call(builder, f"llvm.rint.{VECTOR_NAME}", FLOATS, value)


@primitive(lanes(lanes))
def power_of_two(builder: Any, exponent: Any) -> Any:
    """2 to the power of each lane.

    For whole exponents up to 127. At -127 it is exactly 0.
    """
    biased = builder.add(builder.fptosi(exponent, INTS), repeat(builder, _INT32(127)))
    return builder.bitcast(builder.shl(biased, repeat(builder, _INT32(23))), FLOATS)


@primitive(lanes(lanes, lanes))
def _add_to_exponent(builder: Any, value: Any, rounded: Any) -> Any:
    """Multiplies by 2 to the power of the integers in the low bits of `rounded`."""
    exponent = builder.shl(builder.bitcast(rounded, INTS), repeat(builder, _INT32(23)))
    return builder.bitcast(builder.add(builder.bitcast(value, INTS), exponent), FLOATS)


@primitive(types.float32(lanes))
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _reduce(builder, value, builder.fadd)


@primitive(types.float32(lanes))
def largest(builder: Any, value: Any) -> Any:
    """The largest lane."""
    return _reduce(
        builder, value, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


def _reduce(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combines the lanes as a tree, which takes fewer steps than one by one."""
    for power in reversed(range(LANES.bit_length() - 1)):
        partners = INTS([lane ^ 1 << power for lane in range(LANES)])
        value = combine(value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, _INT32(0))


@primitive(types.int64(types.int64, types.int64))
def fetch_add(builder: Any, address: Any, amount: Any) -> Any:
    """Adds to a counter atomically, and returns its old value."""
    return builder.atomic_rmw("add", pointer(builder, address, _INT64), amount, "seq_cst")


@primitive(types.int64(types.int64))
def fetch(builder: Any, address: Any) -> Any:
    """Reads a counter that other threads write."""
    return builder.load_atomic(pointer(builder, address, _INT64), "acquire", 8)


@primitive(types.void(types.int64))
def prefetch(builder: Any, address: Any) -> None:
    """Starts to bring a line of memory into the cache."""
    emit_prefetch(builder, pointer(builder, address, ir.IntType(8)))


def emit_prefetch(builder: Any, line: Any) -> None:
    """Emits `prefetch`, inside another primitive."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _INT32(0), _INT32(2), _INT32(1))


@primitive(types.void())
def pause(builder: Any) -> None:
    """Tells the processor that this thread is only waiting."""
    # Arm's own `yield` does nothing on most cores, and `isb` waits for a few dozen cycles.
    builder.asm(ir.FunctionType(ir.VoidType(), []), "isb" if NEON else "pause", "", [], True)


@primitive(types.void(types.int64))
def call_address(builder: Any, address: Any) -> None:
    """Calls a C function that takes no arguments."""
    builder.call(builder.inttoptr(address, ir.FunctionType(_INT32, []).as_pointer()), [])


def _define_operator(function: Any, instruction: str) -> None:
    apply = primitive(lanes(lanes, lanes))(
        lambda builder, a, b: getattr(builder, instruction)(a, b)
    )

    @overload(function)
    def _(a: Any, b: Any) -> Any:
        def on_lanes(a: Any, b: Any) -> Any:
            return apply(a, b)

        return on_lanes if a == b == lanes else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@compiled
def exp(x: Any) -> Any:
    """The exponential of each lane.

    Good to 2e-7, and exactly 0 from -88 down. A NaN stays one.
    """
    x = larger(splat(-88.0), x)
    exponent = nearest(x * splat(1.442695041))
    rest = multiply_add(exponent, splat(-0.693359375), x)
    rest = multiply_add(exponent, splat(2.12194440e-4), rest)
    series = splat(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = multiply_add(series, rest, splat(coefficient))
    return series * power_of_two(exponent)


@compiled
def rough_exp2(x: Any) -> Any:
    """2 to the power of each lane, from -100 to 127. It is good to 1e-4: enough for int8."""
    x = larger(splat(-100.0), x)
    rounded = x + splat(_ROUNDER)
    rest = x - (rounded - splat(_ROUNDER))
    series = splat(0.05517167)
    for coefficient in (0.24261112, 0.69326099, 0.99992807):
        series = multiply_add(series, rest, splat(coefficient))
    return _add_to_exponent(series, rounded)
