"""Elementary functions in single precision, for random draws: twice the lanes, and half the terms.

They are good to about 2·10⁻⁷. Nothing that accumulates passes through them.
"""

import math
from typing import Any

import numpy as np

from bandit_gym.core.jit.intrinsics import bits_of_float, float_from_bits, fused, polynomial
from bandit_gym.core.jit.kernel import kernel

_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))
_CUBE_ROOT_BITS = 4 / 3 * (127 - 0.05) * 2**23  # The 0.05 centres the first guess's error.
_LN2_HIGH = 355 / 512  # An exponent times it is exact.
_ROUNDER = 1.5 * 2.0**23  # Adding it leaves the nearest integer in the low bits.

# Interpolants at Chebyshev's nodes, highest power first.
_LOG = (-0.09895351, 0.16126248, -0.17278206, 0.19913349, -0.24968907, 0.33334607, -0.50000376, 0.99999994)
_EXPM1 = (0.0013933674, 0.008369175, 0.041666463, 0.16666505, 0.5, 1.0)
_SIN = (0.07765591, -0.5982904, 2.5500774, -5.1677103, 3.1415927)
_COS = (0.21968243, -1.3318729, 4.0584106, -4.934793, 0.99999994)

single: Any = np.float32


@kernel
def minus_log_of_fraction(numerator: Any) -> Any:
    """−ln((numerator + ½)/2³¹), for a 31-bit integer."""
    return minus_log(single(np.int32(numerator)) + single(0.5), 31)


@kernel
def above_minus_log_of_fraction(numerator: Any, addend: float) -> Any:
    """A little above `minus_log_of_fraction` plus the addend: a float's bits are chords of its logarithm."""
    bits = single(bits_of_float(single(np.int32(numerator))))
    return fused(bits, -math.log(2.0) / 2**23, (127 + 31) * math.log(2.0) + 1e-4 + addend)


@kernel
def minus_log(x: Any, scale: int) -> Any:
    """−ln(x/2^scale), where x is finite and at least 2⁻¹²⁶."""
    bits = bits_of_float(x)
    exponent = np.int32(np.int32(bits - _SQRT_HALF_BITS) >> 23)
    excess = float_from_bits(np.int32(bits - (exponent << 23))) - single(1.0)
    return single(np.int32(scale - exponent)) * single(math.log(2.0)) - excess * polynomial(excess, _LOG)


@kernel
def expm1(x: Any) -> Any:
    """eˣ − 1 for x ≥ 0; infinite above e⁸⁸."""
    shifted = x * single(1 / math.log(2.0)) + single(_ROUNDER)
    exponent = shifted - single(_ROUNDER)
    rest = x - exponent * single(_LN2_HIGH) - exponent * single(math.log(2.0) - _LN2_HIGH)
    power = float_from_bits(np.int32((bits_of_float(shifted) + 127) << 23))
    result = power * (rest * polynomial(rest, _EXPM1)) + (power - single(1.0))
    return single(math.inf) if x > single(88.0) else result


@kernel
def inverse_cube_root(x: Any) -> Any:
    """For x from 10⁻³⁵ to 10³⁵: Newton's method, from a third of the exponent."""
    root = float_from_bits(np.int32(single(_CUBE_ROOT_BITS) - single(bits_of_float(x)) * single(1 / 3)))
    for _ in range(3):
        root *= single(4 / 3) - x * root * (root * root * single(1 / 3))
    return root


@kernel
def sine_of_half_turns(x: Any) -> Any:
    """sin πx for |x| ≤ ½."""
    return x * polynomial(x * x, _SIN)


@kernel
def cosine_of_half_turns(x: Any) -> Any:
    """cos πx for |x| ≤ ½."""
    return polynomial(x * x, _COS)
