"""The vector operations that only the screen needs. As in `simd`, positions are not checked."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skml_ext._compute.simd import LANES, element_pointer

BYTE_LANES = 128
GAPS_AT_ONCE = 8

_INT = ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), BYTE_LANES)
_SHORTS = ir.VectorType(ir.IntType(16), BYTE_LANES)

_intrinsic: Any = intrinsic


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))


def _load(builder: Any, pointer: Any, kind: Any, offset: Any = None) -> Any:
    pointer = pointer if offset is None else builder.gep(pointer, [offset])
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _saturating(builder: Any, operation: str, a: Any, b: Any) -> Any:
    name = f"llvm.{operation}.sat.v{a.type.count}{a.type.element}"
    kind = ir.FunctionType(a.type, [a.type, a.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b])


@_intrinsic
def store_gaps(_: Any, *arguments: Any) -> Any:
    """Write, for 128 boxes, the sum of max(code − side, 0) over a row's codes, or less.

    The arguments are four (array, position) pairs and a count: the uint8 sides; where to write the
    uint16 sums; uint32 offsets into the sides; the codes, each in all four bytes of a uint32; and
    how many groups of eight codes there are. Sums that do not fit saturate.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, values = signature.args[0].types, cgutils.unpack_tuple(builder, values[0])
        sides, sums, offsets, codes = (
            element_pointer(context, builder, types.void(*kinds[k : k + 2]), values[k : k + 2])
            for k in range(0, 8, 2)
        )
        total = cgutils.alloca_once_value(builder, _SHORTS(None))
        with cgutils.for_range(builder, values[8]) as group:
            first, gaps = builder.mul(group.index, group.index.type(GAPS_AT_ONCE)), _BYTES(None)
            for k in range(GAPS_AT_ONCE):
                at = builder.add(first, first.type(k))
                word = _load(builder, codes, ir.VectorType(_INT, 1), at)
                code = _shuffle(builder, word, word, [0] * (BYTE_LANES // 4))
                side = _load(builder, sides, _BYTES, _load(builder, offsets, _INT, at))
                gap = _saturating(builder, "usub", builder.bitcast(code, _BYTES), side)
                gaps = _saturating(builder, "uadd", gaps, gap)
            wide = builder.zext(gaps, _SHORTS)
            builder.store(_saturating(builder, "uadd", builder.load(total), wide), total)
        builder.store(builder.load(total), builder.bitcast(sums, _SHORTS.as_pointer()), align=1)

    return types.void(types.StarArgTuple(arguments)), lower


@_intrinsic
def load_times(_: Any, array: Any, position: Any, factor: Any) -> Any:
    """The 16 unsigned integers from `position` on, times a vector."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, signature, values)
        integers = _load(builder, pointer, ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES))
        return builder.fmul(builder.uitofp(integers, values[2].type), values[2])

    return factor(array, position, factor), lower


@_intrinsic
def lanes_at_least(_: Any, vector: Any, limit: Any) -> Any:
    """An integer with a bit for each lane in which `vector` is at least the vector `limit`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, limit), lower


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return word(word), lower


@_intrinsic
def add_columns(_: Any, array: Any, position: Any, total: Any) -> Any:
    """Add to `total`, one after the other, the columns of the 16 × 16 floats from `position` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, result = element_pointer(context, builder, signature, values), values[2]
        rows = [_load(builder, pointer, result.type, _INT(LANES * k)) for k in range(LANES)]
        half = LANES // 2
        woven = [lane // 2 + LANES * (lane % 2) for lane in range(2 * LANES)]
        # Four perfect shuffles transpose the square.
        for _ in range(4):
            rows = [
                _shuffle(builder, rows[k], rows[k + half], lanes)
                for k in range(half)
                for lanes in (woven[:LANES], woven[LANES:])
            ]
        for column in rows:
            result = builder.fadd(result, column)
        return result

    return total(array, position, total), lower
