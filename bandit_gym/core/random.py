"""Counter-based random numbers: each is a hash of a run's seed, a purpose and a step.

Nothing is consumed by a draw. So lanes vectorise, and a run does not depend on its neighbours.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.kernel import compiled, kernel
from bandit_gym.core.maths import exp, float_from_bits, log, log_of_normal, sine

# The purposes of a seed's independent streams.
AGENT, PROBLEM, NOISE, NEXT_EPISODE = range(4)

# How hard a rejection sampler tries. The first two have no branches, and so vectorise.
ONE_TRY, TWO_TRIES, EXACT = range(3)

LARGEST_NORMAL = 8.6  # Above √(−2 ln u) for the smallest uniform number, 2⁻⁵³.

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FORK = np.uint64(0xD1342543DE82EF95)
_DRAW = np.uint64(0xDB4F0B9175AE2165)
_ONE_BITS = 0x3FF << 52


@kernel
def mix(word: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def stream(seed: Any, purpose: int) -> Any:
    """The key of one of a seed's streams. From Python, give an array of seeds."""
    return mix(mix(seed + _GOLDEN) + np.uint64(purpose))


@compiled
class Rng(NamedTuple):
    """One draw of each distribution. A method always returns the same value: `fork` for more.

    Where `effort` does not settle a rejection sampler's value, it returns NaN, and the engine
    asks again with more, for those few lanes alone. The value never depends on the effort.
    """

    key: Any
    effort: int

    def fork(self, index: int) -> "Rng":
        """The generator numbered `index` among this one's independent children."""
        return Rng(self.key * _FORK + np.uint64(index + 1) * _GOLDEN, self.effort)

    def bits(self, draw: int) -> Any:
        return mix(self.key + np.uint64(draw) * _DRAW)

    def uniform(self) -> float:
        """Uniform between 0 and 1, both excluded."""
        return _unit(self.bits(1))

    def integer(self, count: int) -> int:
        """Uniform on 0, …, count − 1."""
        return int(_unit(self.bits(2)) * count)

    def normal(self) -> float:
        """Standard normal, by Box and Muller."""
        return math.sqrt(-2.0 * log_of_normal(_unit(self.bits(3)))) * _projection(self.bits(4))

    def student_t(self, freedom: float) -> float:
        """Student's t, by the polar form of Bailey (1994)."""
        spread = exp(-2.0 / freedom * log_of_normal(_unit(self.bits(5)))) - 1.0
        return math.sqrt(freedom * spread) * _projection(self.bits(6))

    def beta(self, a: float, b: float) -> float:
        """Beta(a, b), from two gamma variates of Marsaglia and Tsang (2000)."""
        if self.effort == ONE_TRY:
            value, _, _, sure = _propose_beta(self.bits(7), self.bits(8), a, b)
            return value if sure & (a >= 1.0) & (b >= 1.0) else math.nan
        # Below 1, Gamma(shape) is Gamma(shape + 1) × U^(1/shape).
        raised_a, raised_b = a + (a < 1.0), b + (b < 1.0)
        if self.effort == TWO_TRIES:
            first = _try_beta(self, 7, raised_a, raised_b)
            second = _try_beta(self, 9, raised_a, raised_b)
            value = second if math.isnan(first) else first
        else:
            value, draw = math.nan, 7
            while math.isnan(value) and 0.0 < a < math.inf and 0.0 < b < math.inf:
                value, draw = _try_beta(self, draw, raised_a, raised_b), draw + 2
        if a >= 1.0 and b >= 1.0:
            return value
        shrink_a = log_of_normal(_unit(self.bits(-1))) / a if a < 1.0 else 0.0
        shrink_b = log_of_normal(_unit(self.bits(-2))) / b if b < 1.0 else 0.0
        return value / (value + (1.0 - value) * exp(shrink_b - shrink_a))


@kernel
def _unit(bits: Any) -> float:
    """The top 52 bits, as the midpoint of one of 2⁵² equal parts of the unit interval."""
    value: float = float_from_bits(np.int64(bits >> np.uint64(12)) | _ONE_BITS) - (1.0 - 2.0**-53)
    return value


@kernel
def _projection(bits: Any) -> float:
    """One coordinate of a random point on the unit circle."""
    return sine(math.pi * (_unit(bits) - 0.5))


@kernel
def _propose_beta(first: Any, second: Any, a: float, b: float) -> tuple[float, float, float, bool]:
    """A proposal for shapes of at least 1, the normal pair behind it, and whether it surely passes.

    With d = shape − ⅓ and x normal, the gamma proposal is (√d + x/3)³/√d. It passes with a
    chance above 1 − x⁴/(108 √d min(√d, √d + x/3)), which needs no logarithm.
    """
    radius = math.sqrt(-2.0 * log_of_normal(_unit(first)))
    along = _projection(second << np.uint64(32))
    across = math.sqrt(max(1.0 - along * along, 0.0))
    x, y = radius * along, radius * (across if first & np.uint64(1) else -across)
    root_a, root_b = math.sqrt(a - 1 / 3), math.sqrt(b - 1 / 3)
    base_a, base_b = root_a + x * (1 / 3), root_b + y * (1 / 3)
    room_a, room_b = root_a * min(root_a, base_a), root_b * min(root_b, base_b)
    risk = (x * x) * (x * x) * room_b + (y * y) * (y * y) * room_a
    sure = (min(base_a, base_b) > 0.0) & (risk < 108.0 * _unit(second) * room_a * room_b)
    gamma_a, gamma_b = base_a * base_a * base_a * root_b, base_b * base_b * base_b * root_a
    return gamma_a / (gamma_a + gamma_b), x, y, sure


@kernel
def _log_acceptance(x: float, shape: float) -> float:
    """NaN, which passes no test, where the proposal is negative."""
    d = shape - 1 / 3
    y = x / (3.0 * math.sqrt(d))
    return 3.0 * d * (log(1.0 + y) - ((1.0 + y) - 1.0) + y * y * (0.5 - y / 3.0))


@kernel
def _try_beta(rng: Rng, draw: int, a: float, b: float) -> float:
    """One proposal, or NaN if it is rejected."""
    second = rng.bits(draw + 1)
    value, x, y, sure = _propose_beta(rng.bits(draw), second, a, b)
    if sure or 1.0 - _unit(second) < exp(_log_acceptance(x, a) + _log_acceptance(y, b)):
        return value
    return math.nan
