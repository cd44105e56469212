"""Vectors of 16 float32 lanes for Numba kernels.

Numba's loop vectoriser cannot keep a tile of results in registers, so the hot kernels spell their
vectors out. LLVM maps each to one AVX-512 register, two AVX2 registers or four NEON registers.
Vectors support `+ - * /`, `abs` and negation; a number mixed with a vector fills every lane.

These functions exist only inside kernels. Positions count elements from the start of a C-ordered
array, whatever its shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from skml_ext._compute.jit import subroutine
from skml_ext._core.types import Array

Vector: TypeAlias = Any

LANES = 16
_ALIGNMENT = 64
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def padded(count: int) -> int:
    """Round up to whole vectors."""
    return -(-count // LANES) * LANES


def aligned_zeros(*shape: int) -> Array:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = np.zeros(size + LANES, dtype=np.float32)
    start = -raw.ctypes.data % _ALIGNMENT // raw.itemsize
    return raw[start : start + size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType()


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTS, lanes))


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first_lane = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), scalar, _INT(0))
    return _shuffle(builder, first_lane, [0] * LANES)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return lower


def _define(emit: Callable[..., Any], result: Any = _VECTOR, name: Any = None) -> Any:
    """Make `emit(builder, *vectors)` callable in kernels, under a new name or as an operator."""
    is_operator = name is not None

    def only_in_kernels(*_: Any) -> None:
        raise TypeError("Vector operations can be called only from compiled kernels.")

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        return result if _VECTOR in (a, b, c) or not is_operator else None

    name = name or only_in_kernels
    type_callable(name)(lambda _: typer)
    operands: list[tuple[Any, ...]]
    if is_operator:
        number = types.Number
        operands = [(_VECTOR,), (_VECTOR, _VECTOR), (_VECTOR, number), (number, _VECTOR)]
    else:
        operands = [(types.VarArg(types.Any),)]
    for operand_types in operands:
        lower_builtin(name, *operand_types)(_lowering(emit))
    return name


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
        function = get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors)

    return emit


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _across_lanes(combine: Callable[..., Any]) -> Any:
    """A reduction in a fixed order, so that every processor rounds alike."""

    def emit(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1):
            partner = _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)])
            vector = combine(builder, vector, partner)
        return builder.extract_element(vector, _INT(0))

    return _define(emit, types.float32)


def _mask(comparison: str) -> Any:
    ones, zeros = ir.Constant(_FLOATS, [1.0] * LANES), ir.Constant(_FLOATS, [0.0] * LANES)
    return _define(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(comparison, a, b), ones, zeros))


def _times_power_of_two(builder: Any, value: Any, exponent: Any) -> Any:
    bits = builder.shl(builder.fptosi(exponent, _INTS), ir.Constant(_INTS, [23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTS), bits), _FLOATS)


for _emit, _operators in (
    (ir.IRBuilder.fadd, (operator.add, operator.iadd)),
    (ir.IRBuilder.fsub, (operator.sub, operator.isub)),
    (ir.IRBuilder.fmul, (operator.mul, operator.imul)),
    (ir.IRBuilder.fdiv, (operator.truediv,)),
    (ir.IRBuilder.fneg, (operator.neg,)),
    (_llvm("fabs"), (abs,)),
):
    for _operator in _operators:
        _define(_emit, name=_operator)

splat = _define(lambda _, vector: vector)
fma = _define(_llvm("fmuladd"))  # a * b + c
sqrt = _define(_llvm("sqrt"))
minimum = _define(_smaller)  # the second argument, if either is NaN
maximum = _define(_larger)
equal = _mask("==")  # 1 where true, 0 elsewhere
greater = _mask(">")
lane_sum = _across_lanes(ir.IRBuilder.fadd)
lane_min = _across_lanes(_smaller)
lane_max = _across_lanes(_larger)
_round = _define(_llvm("rint"))
_ldexp = _define(_times_power_of_two)


# Callers do not pass the first argument, which a type checker cannot know.
_intrinsic: Callable[[Any], Any] = intrinsic


def element_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _is_float32(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@_intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The 16 elements from `position` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, signature, values)
        return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    return (_VECTOR(array, position), lower) if _is_float32(array) else None


@_intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write 16 elements from `position` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = element_pointer(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    fits = _is_float32(array) and array.mutable and vector == _VECTOR
    return (types.void(array, position, vector), lower) if fits else None


@_intrinsic
def element(_: Any, array: Any, position: Any) -> Any:
    """One element, without the test for a negative index that `array[position]` makes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(element_pointer(context, builder, signature, values))

    return (array.dtype(array, position), lower) if array.layout == "C" else None


@_intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to fetch the cache line of an element. Any position is safe."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, _INT, _INT, _INT])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.bitcast(element_pointer(context, builder, signature, values), byte)
        # For reading, into every cache, as data.
        builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])

    return types.void(array, position), lower


@subroutine
def exp(x: Vector) -> Vector:
    """e**x to float32 accuracy, for x clipped to ±80."""
    x = minimum(80.0, maximum(-80.0, x))
    exponent = _round(x * 1.4426950408889634)
    # ln 2 in two parts, the first exact in float32.
    rest = fma(exponent, -1.42860677e-06, fma(exponent, -0.693145751953125, x))
    square = rest * rest
    # The Taylor series, in pairs of terms that can be computed side by side.
    tail = fma(square, fma(square, 1 / 720, fma(rest, 1 / 120, 1 / 24)), fma(rest, 1 / 6, 0.5))
    return _ldexp(fma(square, tail, rest + 1.0), exponent)


@subroutine
def tanh(x: Vector) -> Vector:
    """tanh to within 3e-7, and exactly 0 at 0."""
    return 1.0 - 2.0 / (exp(x + x) + 1.0)
