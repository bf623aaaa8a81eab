"""Elementary functions that vectorise. Calls into the C library would keep a loop scalar.

They use only exactly rounded operations, so every processor and lane count gives the same bits.
"""

import math

import numpy as np

from bandit_gym.core.jit.intrinsics import bits_of_float, float_from_bits, fused, polynomial
from bandit_gym.core.jit.kernel import kernel

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # k × the first is exact
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.

# Taylor coefficients, highest power first.
_ATANH = tuple(2 / (2 * k + 1) for k in reversed(range(10)))
_EXP = tuple(1 / math.factorial(k) for k in reversed(range(14)))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(8)))

# An interpolant at Chebyshev's nodes, for |x| ≤ ½ ln 2.
_SHORT_EXP = (
    0.000198992742976,
    0.0013941108434,
    0.00833329848318,
    0.0416663528968,
    0.16666666719,
    0.500000004712,
    1.0,
    1.0,
)


@kernel
def quick_log(x: float) -> float:
    """ln x, where x is known to be finite and at least 2⁻¹⁰²²."""
    bits = bits_of_float(x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = float_from_bits(bits - (exponent << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    result: float = np.int32(exponent) * math.log(2.0) + ratio * polynomial(ratio * ratio, _ATANH)
    return result


@kernel
def log(x: float) -> float:
    """ln x, to a few units in the last place."""
    tiny = x < 2.0**-1022
    result = quick_log(x * 2.0**54 if tiny else x) - (54 * math.log(2.0) if tiny else 0.0)
    special = -math.inf if x == 0.0 else x if x > 0.0 else math.nan
    return result if (x > 0.0) & (x < math.inf) else special


@kernel
def exp(x: float) -> float:
    """eˣ, to a few units in the last place; 0 below e⁻⁷⁰⁸ and infinite above e⁷⁰⁹."""
    shifted = x * (1 / math.log(2.0)) + _ROUNDER
    exponent = shifted - _ROUNDER
    rest = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    result: float = polynomial(rest, _EXP) * float_from_bits((bits_of_float(shifted) + 1023) << 52)
    return 0.0 if x < -708.0 else math.inf if x > 709.0 else result


@kernel
def quick_exp(x: float) -> float:
    """eˣ for x ≤ 0, to 2·10⁻¹⁰ and in half the work of `exp`. It is 0 below e⁻⁷⁰⁹."""
    x = -709.0 if x < -709.0 else x  # Whose power of two has the bits of 0.
    shifted = fused(x, 1 / math.log(2.0), _ROUNDER + 1023)
    rest = fused(shifted - (_ROUNDER + 1023), -math.log(2.0), x)
    result: float = polynomial(rest, _SHORT_EXP) * float_from_bits(bits_of_float(shifted) << 52)
    return result


@kernel
def sine(x: float) -> float:
    """sin x for |x| ≤ π/2, to 10⁻¹¹."""
    result: float = x * polynomial(x * x, _SIN)
    return result
