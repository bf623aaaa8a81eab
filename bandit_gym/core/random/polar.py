"""A point of the standard normal distribution in the plane, from two halves of random bits.

The high half is 31 bits of radius. The low half is 19 of angle, a sign, and 12 for a rejection test.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.random.float32 import (
    cosine_of_half_turns,
    minus_log_of_fraction,
    sine_of_half_turns,
    single,
)

LARGEST_NORMAL = 6.7  # Above the largest radius, √(−2 ln 2⁻³²).
LEVELS = 2**12


class Polar(NamedTuple):
    depth: Any  # Half the squared radius, which is exponential.
    sine: Any
    cosine: Any
    low_bits: Any


@kernel
def polar(high_bits: Any, low_bits: Any) -> Polar:
    sine, cosine = direction(low_bits)
    return Polar(minus_log_of_fraction(high_bits), sine, cosine, low_bits)


@kernel
def halves_of_words(first: Any, second: Any) -> tuple[Any, Any]:
    """The first word gives both signs and 30 bits of radius, so that it alone makes a `sketch`."""
    return sketch(first)[0], np.int32(second & 0x7FFFEFFF | first & 2**31 | (first & 2**30) >> 18)


@kernel
def sketch(first: Any) -> tuple[Any, Any, Any]:
    """The high half, whether the sine is positive, and whether the cosine is."""
    return np.int32((first & 0x3FFFFFFF) << 1), np.int32(first) >= 0, np.int32(first << 1) < 0


@kernel
def radius(depth: Any) -> Any:
    return math.sqrt(single(2.0) * depth)


@kernel
def direction(low_bits: Any) -> tuple[Any, Any]:
    """The sine and the cosine. The lowest bits move the angle too, by under 10⁻⁵."""
    angle = single(low_bits) * single(2.0**-32)
    cosine = cosine_of_half_turns(angle)
    return sine_of_half_turns(angle), cosine if np.int32(low_bits << 19) < 0 else -cosine


@kernel
def level(point: Polar) -> Any:
    """Uniform on 0, …, `LEVELS` − 1, whatever the point."""
    return np.int32(point.low_bits & (LEVELS - 1))
