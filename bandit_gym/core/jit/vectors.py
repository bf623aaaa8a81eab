"""Several numbers at once, for loops that LLVM's vectoriser cannot take: short rows, and outer loops.

LLVM splits them to suit the processor. The order of every sum is fixed, and so is the result.
Operators work entry by entry. Comparisons give flags, which `+` counts as 0 or 1.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from bandit_gym.core.jit.kernel import intrinsic, kernel
from bandit_gym.core.jit.simd import STRIDE

QUAD, WIDTH = 4, 8
WORD = 64  # The flags that fit an integer.

_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, entry: Any, count: int) -> None:
        self.entry, self.count = types.unliteral(entry), count
        super().__init__(f"{count} × {self.entry}")

    @property
    def flags(self) -> "_VectorType":
        return _VectorType(types.boolean, self.count)


register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.VectorType(manager[kind.entry].get_value_type(), kind.count)
    )
)
_VECTOR = _VectorType(types.float64, WIDTH)
_MACHINE_TYPE = ir.VectorType(ir.DoubleType(), WIDTH)


def _define(operation: Any, on_floats: str, on_integers: str, *comparison: str) -> None:
    @type_callable(operation)  # type: ignore[untyped-decorator]
    def result_type(context: Any) -> Any:
        def typer(first: Any, second: Any) -> Any:
            if isinstance(first, _VectorType) and second in (first, first.flags):
                return first.flags if comparison else first
            return None

        return typer

    @lower_builtin(operation, _VectorType, _VectorType)  # type: ignore[untyped-decorator]
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        instruction = on_floats if isinstance(signature.args[0].entry, types.Float) else on_integers
        return getattr(builder, instruction)(*comparison, args[0], builder.zext(args[1], args[0].type))


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.or_, "", "or_")
_define(operator.eq, "fcmp_ordered", "icmp_signed", "==")
_define(operator.ne, "fcmp_unordered", "icmp_signed", "!=")
_define(operator.gt, "fcmp_ordered", "icmp_signed", ">")
_define(operator.le, "fcmp_ordered", "icmp_signed", "<=")


def padded(length: int, multiple: int = WIDTH) -> int:
    return -(-length // multiple) * multiple


@kernel
def whole_vectors(length: Any) -> Any:
    """A row's length, rounded up to spare its loop a scalar tail. The spill is never read as a value."""
    return (length + WIDTH - 1) & -WIDTH


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    assert signature.args[0].layout == "C"
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(kind).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    places = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(places)), places))


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [_shuffle(builder, vector, vector, range(start, start + half)) for start in (0, half)]


def _reduce(builder: Any, vector: Any, combine: Any) -> Any:
    while vector.type.count > 1:
        vector = combine(*_halves(builder, vector))
    return builder.extract_element(vector, _INDEX(0))


def _better(builder: Any, order: str, first: Any, second: Any) -> Any:
    is_integer = isinstance(getattr(first.type, "element", first.type), ir.IntType)
    compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
    return builder.select(compare(order, second, first), second, first)


def _spaced_entries(
    context: Any, builder: Any, kind: Any, array: Any, start: Any, count: int
) -> Iterator[Any]:
    """Pointers into a GPU thread's array, whose entries are evenly spaced."""
    spaced = context.make_array(kind)(context, builder, array)
    stride = builder.udiv(
        builder.extract_value(spaced.strides, kind.ndim - 1), start.type(kind.dtype.bitwidth // 8)
    )
    for place in range(count):
        yield builder.gep(spaced.data, [builder.mul(builder.add(start, start.type(place)), stride)])


def _loader(count: int) -> Callable[..., Any]:
    def load(typing_context: Any, array: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = signature.return_type
            if array.layout == "C":
                return builder.load(
                    _pointer(context, builder, signature, args, kind), align=array.dtype.bitwidth // 8
                )
            vector = context.get_constant_null(kind)
            for place, entry in enumerate(_spaced_entries(context, builder, array, args[0], args[1], count)):
                vector = builder.insert_element(vector, builder.load(entry), _INDEX(place))
            return vector

        return _VectorType(array.dtype, count)(array, types.int64), emit

    return intrinsic(load)


def _repeater(count: int) -> Callable[..., Any]:
    def repeated(typing_context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            blank = ir.Constant(context.get_value_type(signature.return_type), None)
            return _shuffle(builder, builder.insert_element(blank, args[0], _INDEX(0)), blank, [0] * count)

        return _VectorType(value, count)(types.unliteral(value)), emit

    return intrinsic(repeated)


# `load(array, start)` counts through the array as if it were flat. A tile has an entry for each of its lanes.
load_quad, load, load_tile, load_word = map(_loader, (QUAD, WIDTH, STRIDE, WORD))
quad_of, repeated, tile_of, word_of = map(_repeater, (QUAD, WIDTH, STRIDE, WORD))


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.layout == "C":
            builder.store(
                args[2], _pointer(context, builder, signature, args, vector), array.dtype.bitwidth // 8
            )
        else:
            for place, entry in enumerate(
                _spaced_entries(context, builder, array, args[0], args[1], vector.count)
            ):
                builder.store(builder.extract_element(args[2], _INDEX(place)), entry)
        return context.get_dummy_value()

    return types.none(array, types.int64, _VectorType(array.dtype, vector.count)), emit


@intrinsic
def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """The larger of each pair, or of two numbers. A NaN in `second` is passed over."""
    return first(first, first), lambda context, builder, signature, args: _better(builder, ">", *args)


@intrinsic
def minimum(typing_context: Any, first: Any, second: Any) -> Any:
    return first(first, first), lambda context, builder, signature, args: _better(builder, "<", *args)


@intrinsic
def largest(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], partial(_better, builder, ">"))

    return types.float64(_VECTOR), emit


@intrinsic
def where(typing_context: Any, flags: Any, if_set: Any, otherwise: Any) -> Any:
    return if_set(if_set.flags, if_set, if_set), lambda context, builder, signature, args: builder.select(
        *args
    )


_SHORTS = _VectorType(types.int16, STRIDE)
_TRANSPOSED = [4 * (place % 4) + place // 4 for place in range(STRIDE)]  # It is its own inverse.


@intrinsic
def narrowed(typing_context: Any, tile: Any) -> Any:
    """A tile of flags or small integers in 16 bits each, in an order that `widened` undoes.

    In that order no entry crosses a register's halves, which would take slow shuffles.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = builder.sext(args[0], ir.VectorType(ir.IntType(64), STRIDE))
        parts = builder.bitcast(wide, ir.VectorType(ir.IntType(16), 4 * STRIDE))
        if tile != tile.flags:
            return _shuffle(builder, parts, parts, (4 * lane for lane in _TRANSPOSED))
        # A flag is now −1 in all four of its parts, so the one that is already in place will do.
        narrow = _shuffle(builder, parts, parts, (4 * lane + lane // 4 for lane in _TRANSPOSED))
        return builder.sub(ir.Constant(narrow.type, None), narrow)

    return _SHORTS(tile), emit


@intrinsic
def widened(typing_context: Any, shorts: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = (part for place in _TRANSPOSED for part in (place, STRIDE, STRIDE, STRIDE))
        parts = _shuffle(builder, args[0], ir.Constant(args[0].type, None), order)
        return builder.bitcast(parts, context.get_value_type(signature.return_type))

    return _VectorType(types.int64, STRIDE)(_SHORTS), emit


@intrinsic
def as_bits(typing_context: Any, flags: Any) -> Any:
    """An integer with a bit for each flag, the first lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(flags.count)), ir.IntType(64))

    return types.int64(flags.flags), emit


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
def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(args[0].type, [args[0].type] * 3), f"llvm.fma.v{first.count}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return first(first, first, first), emit


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], builder.fadd)

    return types.float64(vector), emit


@intrinsic
def folded(typing_context: Any, vector: Any) -> Any:
    """The sum of a vector's two halves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*_halves(builder, args[0]))

    return _VectorType(vector.entry, vector.count // 2)(vector), emit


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
def totals(typing_context: Any, quads: Any) -> Any:
    """The `total` of each of four quads, in fewer shuffles than one by one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def add(first: Any, second: Any, *orders: Iterable[int]) -> Any:
            return builder.fadd(*(_shuffle(builder, first, second, order) for order in orders))

        a, b, c, d = cgutils.unpack_tuple(builder, args[0])
        pairs = (add(*pair, (0, 4, 2, 6), (1, 5, 3, 7)) for pair in ((a, b), (c, d)))
        return add(*pairs, (0, 1, 6, 7), (2, 3, 4, 5))

    return quads.dtype(quads), emit
