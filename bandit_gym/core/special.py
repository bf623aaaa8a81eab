"""Special functions that vectorise."""

import math

from bandit_gym.core.jit.intrinsics import polynomial
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.maths import exp, quick_log

# √y·Γ(y + ¼)/Γ(y + ¾) as a series in 1/y², highest power first.
_HALF_RATIO = (
    7426362705 / 2**40,
    -20898423 / 2**33,
    180323 / 2**27,
    -671 / 2**19,
    21 / 2**13,
    -1 / 2**6,
    1.0,
)


@kernel
def softplus(x: float) -> float:
    return max(x, 0.0) + quick_log(1.0 + exp(-abs(x)))


@kernel
def log_beta(a: float, b: float) -> float:
    return _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)


@kernel
def _log_gamma(x: float) -> float:
    """Stirling's series at x + 6, good to 10⁻¹⁰."""
    y, rising = x + 6.0, x * (x + 1.0) * (x + 2.0) * (x + 3.0) * (x + 4.0) * (x + 5.0)
    inverse = 1.0 / y
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))
    return (y - 0.5) * quick_log(y) - y + 0.5 * math.log(2 * math.pi) + series - quick_log(rising)


@kernel
def half_gamma_ratio(x: float) -> float:
    """Γ(x)/Γ(x + ½) for x from ½ to 10¹⁶, good to 10⁻¹³. The series is taken at x + 8."""
    above = below = 1.0
    for shift in range(8):
        above, below = above * (x + (shift + 0.5)), below * (x + shift)
    inverse = 1.0 / (x + 7.75)
    return float(above / below * math.sqrt(inverse) * polynomial(inverse * inverse, _HALF_RATIO))
