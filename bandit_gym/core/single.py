"""Elementary functions in single precision, for random draws: twice the lanes, and half the terms.

They are good to about 2·10⁻⁷. Nothing that accumulates passes through them.
"""

import math
from typing import Any

import numpy as np
from numba import types

from bandit_gym.core.kernel import intrinsic, kernel
from bandit_gym.core.maths import polynomial

_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))
_LN2_HIGH = 355 / 512  # An exponent times it is exact.
_ROUNDER = 1.5 * 2.0**23  # Adding it leaves the nearest integer in the low bits.

# Interpolants at Chebyshev's nodes, highest power first.
_LOG = (-0.09895351, 0.16126248, -0.17278206, 0.19913349, -0.24968907, 0.33334607, -0.50000376, 0.99999994)
_EXPM1 = (0.0013933674, 0.008369175, 0.041666463, 0.16666505, 0.5, 1.0)
_SIN = (0.07765591, -0.5982904, 2.5500774, -5.1677103, 3.1415927)
_COS = (0.21968243, -1.3318729, 4.0584106, -4.934793, 0.99999994)

single: Any = np.float32


@intrinsic
def _from_bits(typing_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.float32))

    return types.float32(types.int32), emit


@intrinsic
def _bits(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.int32))

    return types.int32(types.float32), emit


@kernel
def minus_log_of_fraction(numerator: Any) -> Any:
    """−ln((numerator + ½)/2³¹), for a 31-bit integer."""
    return minus_log(single(np.int32(numerator)) + single(0.5), 31)


@kernel
def minus_log(x: Any, scale: int) -> Any:
    """−ln(x/2^scale), where x is finite and at least 2⁻¹²⁶."""
    bits = _bits(x)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> 23)
    excess = _from_bits(np.int32(bits - (exponent << 23))) - single(1.0)
    return single(np.int32(scale - exponent)) * single(math.log(2.0)) - excess * polynomial(excess, _LOG)


@kernel
def expm1(x: Any) -> Any:
    """eˣ − 1 for x ≥ 0; infinite above e⁸⁸."""
    shifted = x * single(1 / math.log(2.0)) + single(_ROUNDER)
    exponent = shifted - single(_ROUNDER)
    rest = x - exponent * single(_LN2_HIGH) - exponent * single(math.log(2.0) - _LN2_HIGH)
    power = _from_bits(np.int32((_bits(shifted) + 127) << 23))
    result = power * (rest * polynomial(rest, _EXPM1)) + (power - single(1.0))
    return single(math.inf) if x > single(88.0) else result


@kernel
def sine_of_half_turns(x: Any) -> Any:
    """sin πx for |x| ≤ ½."""
    return x * polynomial(x * x, _SIN)


@kernel
def cosine_of_half_turns(x: Any) -> Any:
    """cos πx for |x| ≤ ½."""
    return polynomial(x * x, _COS)
