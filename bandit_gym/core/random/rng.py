"""Counter-based random numbers: each is a hash of a run's seed, a purpose and a step.

Nothing is consumed by a draw. So lanes vectorise, and a run does not depend on its neighbours.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core.jit.intrinsics import float_from_bits
from bandit_gym.core.jit.kernel import compiled, kernel, methods
from bandit_gym.core.random import beta
from bandit_gym.core.random.float32 import expm1, single
from bandit_gym.core.random.polar import Polar, halves_of_words, polar, radius

# The purposes of a seed's independent streams.
AGENT, PROBLEM, NOISE, NEXT_EPISODE, CONTEXT, DIVERSION = range(6)

# How hard a rejection sampler tries. The first two have no branches, and so vectorise.
ONE_TRY, TWO_TRIES, EXACT = range(3)

# Which of a generator's hashes each distribution starts from.
NOTHING, NORMAL, STUDENT_T, BETA = 0, 3, 5, 7

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FORK = np.uint64(0xD1342543DE82EF95)
_DRAW = np.uint64(0xDB4F0B9175AE2165)
_STEP = np.uint64(0xBBE0563303A4615F)
_ARM = np.uint64(0xA0F2EC75A1FE1575)
_ONE_BITS = 0x3FF << 52


@kernel
def mix(word: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def short_mix(word: Any, salt: Any) -> Any:
    """Wellons's `triple32` (2018), salted after its first round. Its vectors cost a third of `mix`'s."""
    word = np.uint32(np.uint32(word ^ (word >> 17)) * 0xED5AD4BB + salt)
    word = np.uint32(np.uint32(word ^ (word >> 11)) * 0xAC4C1B51)
    word = np.uint32(np.uint32(word ^ (word >> 15)) * 0x31848BAB)
    return np.uint32(word ^ (word >> 14))


@kernel
def stream(seed: Any, purpose: int) -> Any:
    """The key of one of a seed's streams. From Python, give an array of seeds."""
    return mix(mix(seed + _GOLDEN) + np.uint64(purpose))


@kernel
def step_key(key: Any, step: int) -> Any:
    """The key of one step of a stream. Unlike `Rng.fork`, it costs a lane only an addition."""
    return key + np.uint64(step + 1) * _STEP


@kernel
def arm_key(key: Any, arm: int) -> Any:
    """The key of one arm's draws within a step."""
    return key + np.uint64(arm + 1) * _ARM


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
        return unit(self.bits(1))

    def integer(self, count: int) -> int:
        """Uniform on 0, …, count − 1."""
        return int(unit(self.bits(2)) * count)

    def words(self, draw: int) -> tuple[Any, Any]:
        """Two hashes of 32 bits, for where the first often suffices."""
        key = self.key + np.uint64(draw) * _DRAW
        low, high = np.uint32(key), np.uint32(key >> np.uint64(32))
        return short_mix(low, high), short_mix(high, low)

    def halves(self, draw: int) -> tuple[Any, Any]:
        """A point's bits."""
        if draw >= BETA:
            return halves_of_words(*self.words(draw))
        bits = self.bits(draw)
        return np.int32(bits >> np.uint64(33)), np.int32(bits)

    def point(self, draw: int) -> Polar:
        return polar(*self.halves(draw))

    def normal(self) -> float:
        """Standard normal, by Box and Muller."""
        point = self.point(NORMAL)
        return np.float64(radius(point.depth) * point.sine)

    def student_t(self, freedom: float) -> float:
        """Student's t, by the polar form of Bailey (1994)."""
        point, capped = self.point(STUDENT_T), single(min(freedom, 1e30))
        return np.float64(math.sqrt(capped * expm1(single(2.0) * point.depth / capped)) * point.sine)

    def beta(self, a: float, b: float) -> float:
        return self.beta_if_small(a, b, False)

    def beta_if_small(self, a: float, b: float, often_small: bool) -> float:
        """The same draw. Where a shape is often below 1, saying so keeps it on the vector path."""
        if self.effort == EXACT:
            return beta.lowered(_exact_beta(self, beta.raised(a), beta.raised(b)), self.bits(-1), a, b)
        value = _quick_beta(self, beta.raised(a) if often_small else a, beta.raised(b) if often_small else b)
        return beta.lowered(value, self.bits(-1), a, b) if often_small else value


@kernel
def _quick_beta(rng: Rng, a: float, b: float) -> float:
    proposal = beta.propose(rng.point(BETA), a, b, True)
    if rng.effort == TWO_TRIES:
        second = beta.propose(polar(*rng.halves(BETA + 2)), a, b, False)
        passed = beta.passes(proposal, rng.words(BETA + 1)[0], a, b)
        proposal = beta.accepted(proposal) if passed else second
    return beta.quick_value(proposal, a, b)


@kernel
def _exact_beta(rng: Rng, a: float, b: float) -> float:
    draw = BETA
    while 0.0 < a < math.inf and 0.0 < b < math.inf:
        proposal = beta.propose(polar(*rng.halves(draw)), a, b, draw == BETA)
        if beta.passes(proposal, rng.words(draw + 1)[0], a, b):
            return beta.value(proposal, a, b)
        draw += 2
    return math.nan


class PreparedRng(NamedTuple):
    """An `Rng` with one of its points drawn ahead. Short loops run faster than one long one."""

    key: Any
    effort: int
    draw: int
    ready: Polar

    def point(self, draw: int) -> Polar:
        return self.ready if draw == self.draw else Rng(self.key, self.effort).point(draw)


for _name, _method in methods(Rng).items():
    if _name != "point":
        setattr(PreparedRng, _name, _method)
compiled(PreparedRng)


@kernel
def unit(bits: Any) -> float:
    """The top 52 bits, as the midpoint of one of 2⁵² equal parts of the unit interval."""
    value: float = float_from_bits(np.int64(bits >> np.uint64(12)) | _ONE_BITS) - (1.0 - 2.0**-53)
    return value
