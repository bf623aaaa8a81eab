"""Single machine operations for which Python has no spelling."""

from functools import reduce
from typing import Any

from numba import types
from numba.core.cgutils import alloca_once_value, unpack_tuple

from bandit_gym.core.jit.kernel import intrinsic


def _reinterpret(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@intrinsic
def float_from_bits(typing_context: Any, bits: Any) -> Any:
    """Single precision from 32 bits, and double from 64."""
    return types.Float(f"float{bits.bitwidth}")(bits), _reinterpret


@intrinsic
def bits_of_float(typing_context: Any, value: Any) -> Any:
    return types.Integer.from_bitwidth(value.bitwidth)(value), _reinterpret


@intrinsic
def fused(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    """first × second + addend, in one instruction: in single precision if `first` is, else in double."""
    kind = first if first == types.float32 else types.float64
    return kind(kind, kind, kind), lambda context, builder, signature, args: builder.fma(*args)


@intrinsic
def polynomial(typing_context: Any, x: Any, coefficients: Any) -> Any:
    """Horner's rule at the precision of `x`. Odd and even powers go apart, which halves the wait."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [context.cast(builder, term, types.float64, x) for term in unpack_tuple(builder, args[1])]
        square = builder.fmul(args[0], args[0])
        odd, even = (
            reduce(lambda total, term: builder.fma(total, square, term), terms[start % 2 :: 2])
            for start in (len(terms), len(terms) + 1)
        )
        return builder.fma(odd, args[0], even)

    return x(x, coefficients), emit


@intrinsic
def local_zero(typing_context: Any) -> Any:
    """A pointer to a float on the stack, through which a callee can answer. Inlining makes it a register."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return alloca_once_value(builder, context.get_constant(types.float64, 0.0))

    return types.CPointer(types.float64)(), emit
