"""Eight numbers at once, for loops that LLVM's vectoriser cannot take: short rows, and outer loops.

LLVM splits them to suit the processor. The order of every sum is fixed, and so is the result.
Vectors hold floats or integers. `+`, `*` and comparisons work entry by entry; the last give 0 or 1.
"""

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from bandit_gym.core.kernel import intrinsic

WIDTH = 8

_MACHINE_TYPE = ir.VectorType(ir.DoubleType(), WIDTH)
_MACHINE_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR, _INTEGERS = _VectorType("vector"), _VectorType("vector of integers")
_OF = {types.float64: _VECTOR, types.int64: _INTEGERS}
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, _MACHINE_TYPE if kind == _VECTOR else _MACHINE_INTEGERS
    )
)


def _define(operation: Any, on_floats: str, on_integers: str, *comparison: str) -> None:
    @type_callable(operation)  # type: ignore[untyped-decorator]
    def result_type(context: Any) -> Any:
        def typer(first: Any, second: Any) -> Any:
            if isinstance(first, _VectorType) and first == second:
                return _INTEGERS if comparison else first
            return None

        return typer

    @lower_builtin(operation, _VectorType, _VectorType)  # type: ignore[untyped-decorator]
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        instruction = getattr(builder, on_floats if signature.args[0] == _VECTOR else on_integers)
        result = instruction(*comparison, *args)
        return builder.zext(result, _MACHINE_INTEGERS) if comparison else result


_define(operator.add, "fadd", "add")
_define(operator.mul, "fmul", "mul")
_define(operator.eq, "fcmp_ordered", "icmp_signed", "==")
_define(operator.ne, "fcmp_unordered", "icmp_signed", "!=")
_define(operator.gt, "fcmp_ordered", "icmp_signed", ">")


def padded(length: int, multiple: int = WIDTH) -> int:
    return -(-length // multiple) * multiple


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    assert signature.args[0].layout == "C"
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(kind).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    places = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(places)), places))


def _reduce(builder: Any, vector: Any, combine: Any) -> Any:
    while half := vector.type.count // 2:
        vector = combine(
            *(_shuffle(builder, vector, vector, range(start, start + half)) for start in (0, half))
        )
    return builder.extract_element(vector, _INDEX(0))


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", second, first), second, first)


def _is_set(builder: Any, flags: Any) -> Any:
    return builder.icmp_signed("!=", flags, ir.Constant(_MACHINE_INTEGERS, None))


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Eight entries of an array, counting through it as if it were flat."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.layout == "C":
            return builder.load(_pointer(context, builder, signature, args, signature.return_type), align=8)
        # A GPU thread's entries are evenly spaced.
        spaced, vector = (
            context.make_array(array)(context, builder, args[0]),
            context.get_constant_null(signature.return_type),
        )
        stride = builder.lshr(builder.extract_value(spaced.strides, array.ndim - 1), args[1].type(3))
        for place in range(WIDTH):
            entry = builder.gep(spaced.data, [builder.mul(builder.add(args[1], args[1].type(place)), stride)])
            vector = builder.insert_element(vector, builder.load(entry), _INDEX(place))
        return vector

    return _OF[array.dtype](array, types.int64), emit


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, signature, args, signature.args[2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, _OF[array.dtype]), emit


@intrinsic
def repeated(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), None)
        return _shuffle(builder, builder.insert_element(blank, args[0], _INDEX(0)), blank, [0] * WIDTH)

    entry = types.int64 if isinstance(value, types.Integer) else types.float64
    return _OF[entry](entry), emit


@intrinsic
def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """The larger of each pair. A NaN in `second` is passed over."""
    return _VECTOR(_VECTOR, _VECTOR), lambda context, builder, signature, args: _larger(builder, *args)


@intrinsic
def largest(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], partial(_larger, builder))

    return types.float64(_VECTOR), emit


@intrinsic
def where(typing_context: Any, flags: Any, if_set: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_is_set(builder, args[0]), *args[1:])

    return if_set(_INTEGERS, if_set, if_set), emit


@intrinsic
def as_bits(typing_context: Any, flags: Any) -> Any:
    """An integer with a bit for each flag, the first lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(_is_set(builder, args[0]), ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_INTEGERS), emit


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or 64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@intrinsic
def count_bits(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def share_of(typing_context: Any, fraction: Any, count: Any) -> Any:
    """⌊fraction/2³² × count⌋, from the low 32 bits of each."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low_half, half = (ir.Constant(_MACHINE_INTEGERS, [value] * WIDTH) for value in (2**32 - 1, 32))
        return builder.lshr(builder.mul(*(builder.and_(factor, low_half) for factor in args)), half)

    return _INTEGERS(_INTEGERS, _INTEGERS), emit


@intrinsic
def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_MACHINE_TYPE, [_MACHINE_TYPE] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.fma.v8f64"), args)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], builder.fadd)

    return types.float64(_VECTOR), emit


@intrinsic
def sums_before(typing_context: Any, vector: Any, earlier: Any) -> Any:
    """`earlier` plus the entries before each entry, and `earlier` plus them all, repeated."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shifted(vector: Any, places: int) -> Any:
            zeros = ir.Constant(_MACHINE_TYPE, None)
            return _shuffle(builder, zeros, vector, range(WIDTH - places, 2 * WIDTH - places))

        sums = args[0]
        for places in (1, 2, 4):
            sums = builder.fadd(sums, shifted(sums, places))
        parts = (shifted(sums, 1), _shuffle(builder, sums, sums, [WIDTH - 1] * WIDTH))
        return cgutils.pack_array(builder, [builder.fadd(part, args[1]) for part in parts])

    return types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR), emit


@intrinsic
def store_totals(typing_context: Any, array: Any, start: Any, vectors: Any) -> Any:
    """The `total` of each of four vectors, in fewer shuffles than one by one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def add(first: Any, second: Any, *orders: Iterable[int]) -> Any:
            return builder.fadd(*(_shuffle(builder, first, second, order) for order in orders))

        a, b, c, d = (
            add(each, each, range(4), range(4, 8)) for each in cgutils.unpack_tuple(builder, args[2])
        )
        pairs = (add(*pair, (0, 4, 2, 6), (1, 5, 3, 7)) for pair in ((a, b), (c, d)))
        totals = add(*pairs, (0, 1, 4, 5), (2, 3, 6, 7))
        place = builder.bitcast(
            _pointer(context, builder, signature, args, _VECTOR), totals.type.as_pointer()
        )
        builder.store(totals, place, align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.UniTuple(_VECTOR, 4)), emit
