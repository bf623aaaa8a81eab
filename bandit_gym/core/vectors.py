"""Eight numbers at once, for small matrices, whose rows are too short for LLVM's loop vectoriser.

LLVM splits them to suit the processor. The order of every sum is fixed, and so is the result.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from bandit_gym.core.kernel import intrinsic

WIDTH = 8

_MACHINE_TYPE = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _MACHINE_TYPE))


def padded(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _MACHINE_TYPE.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Eight entries of an array, counting through it as if it were flat."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args), align=8)

    return _VECTOR(array, types.int64), emit


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, signature, args), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, _VECTOR), emit


@intrinsic
def repeated(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_MACHINE_TYPE, None), args[0], _INDEX(0))
        return _shuffle(builder, first, [0] * WIDTH)

    return _VECTOR(types.float64), emit


@intrinsic
def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_MACHINE_TYPE, [_MACHINE_TYPE] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.fma.v8f64"), args)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for half in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [index ^ half for index in range(WIDTH)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_VECTOR), emit


@intrinsic
def multiply(typing_context: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fmul(*args)

    return _VECTOR(_VECTOR, _VECTOR), emit


@intrinsic
def sums_after(typing_context: Any, vector: Any, beyond: Any) -> Any:
    """`beyond` plus the entries after each entry, and `beyond` plus them all, repeated."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shifted(vector: Any, places: int) -> Any:
            order = ir.Constant(ir.VectorType(_INDEX, WIDTH), list(range(places, places + WIDTH)))
            return builder.shuffle_vector(vector, ir.Constant(_MACHINE_TYPE, None), order)

        sums = args[0]
        for places in (1, 2, 4):
            sums = builder.fadd(sums, shifted(sums, places))
        parts = (shifted(sums, 1), _shuffle(builder, sums, [0] * WIDTH))
        return cgutils.pack_array(builder, [builder.fadd(part, args[1]) for part in parts])

    return types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR), emit


@intrinsic
def first_entry(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INDEX(0))

    return types.float64(_VECTOR), emit
