"""Each arm's expected regret, and what it would tell of the best arm, by quadrature over the posteriors.

Each posterior has a density f and a distribution function F on a smooth scale: the log-odds for
a Beta, and the mean itself for a Gaussian. In both, the integral of (mean − its expectation)·f up
to a point is −spread·f there. So how the best arm's identity moves each mean comes down to the
integrals of fᵢfⱼ times the other arms' F.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Array,
    Normal,
    PerArm,
    Strip,
    compiled,
    exp,
    kernel,
    quick_log,
)
from bandit_gym.agents.models.beta_tail import log_density
from bandit_gym.agents.models.conjugate import BetaPosterior
from bandit_gym.core.jit import vectors
from bandit_gym.core.special import log_beta

POINTS = 96
_DEPTH = 20.0  # A density is followed until it has fallen by e to this power.
NEGLIGIBLE = 1e-150
_FAR = 1e60  # A mean this far behind is out of the running, and its square stays finite.


@compiled
class BetaBelief(BetaPosterior):
    def mean_and_spread(self, arm: int, lane: int) -> tuple[float, float]:
        spread = 1.0 / (self.alpha[arm, lane] + self.beta[arm, lane])
        return self.alpha[arm, lane] * spread, spread

    def span(self, arm: int, lane: int, highest: float) -> tuple[float, float]:
        a, b = self.alpha[arm, lane], self.beta[arm, lane]
        mode, left, right = quick_log(a / b), 0.5 * _DEPTH / a, 0.5 * _DEPTH / b
        core = 4.0 * (left + right)  # Gaussian near the mode, and exponential in each tail.
        return mode - left - math.sqrt(left * left + core), mode + right + math.sqrt(right * right + core)

    def write_density(self, arm: int, lane: int, highest: float, points: Array, out: Array) -> None:
        a, b = self.alpha[arm, lane], self.beta[arm, lane]
        log_norm = log_beta(a, b)
        for k in range(POINTS):
            out[k] = exp(log_density(a, b, log_norm, points[k]))


@compiled
class GaussianBelief(NamedTuple):
    """In units of the noise's deviation, from the prior's mean.

    The grid is laid from the `highest` mean, so that its points stay distinct for rewards of any size.
    """

    total: PerArm
    precision: PerArm
    origin: float
    unit: float

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.total[arm, lane] += (reward - self.origin) / self.unit
        self.precision[arm, lane] += 1.0

    def mean_and_spread(self, arm: int, lane: int) -> tuple[float, float]:
        variance = 1.0 / self.precision[arm, lane]
        return self.total[arm, lane] * variance, variance

    def span(self, arm: int, lane: int, highest: float) -> tuple[float, float]:
        mean, variance = self.mean_and_spread(arm, lane)
        reach = math.sqrt(2.0 * _DEPTH * variance)
        return (mean - highest) - reach, (mean - highest) + reach

    def write_density(self, arm: int, lane: int, highest: float, points: Array, out: Array) -> None:
        mean, precision = max(self.mean_and_spread(arm, lane)[0] - highest, -_FAR), self.precision[arm, lane]
        peak = math.sqrt(precision / (2.0 * math.pi))
        for k in range(POINTS):
            out[k] = peak * exp(-0.5 * precision * (points[k] - mean) * (points[k] - mean))

    def mean_distribution(self, arm: int, lane: int) -> Normal:
        mean, variance = self.mean_and_spread(arm, lane)
        return Normal(self.origin + self.unit * mean, self.unit * math.sqrt(variance))


type Belief = BetaBelief | GaussianBelief


@compiled
class InformationGains(NamedTuple):
    regret: PerArm
    information: PerArm
    chance_best: PerArm
    own_shift: PerArm  # E[(its mean − the expectation) · 1[it is best]]
    # The rest has a stretch of `POINTS` for each lane.
    hazards: PerArm  # f/F
    points: Strip
    widths: Strip
    weights: Strip
    spare: Strip

    def compute(self, belief: Belief, lane: int, lanes: range) -> None:
        stretch = slice(lanes.start * POINTS, (lanes.start + 1) * POINTS)  # One for all stays in the cache.
        highest = -math.inf
        for arm in range(len(self.regret)):
            highest = max(highest, belief.mean_and_spread(arm, lane)[0])
        _lay_grid(self, belief, lane, highest, self.points[stretch], self.widths[stretch])
        _tabulate(self, belief, lane, highest, stretch)
        _integrate(self, belief, lane, highest, stretch)


def information_gains(agent: Agent) -> InformationGains:
    per_arm, strips = [agent.per_arm() for _ in range(4)], [np.zeros(POINTS) for _ in range(4)]
    fields: Any = *per_arm, np.zeros((agent.n_arms, POINTS)), *strips
    return InformationGains(*fields)


@kernel
def _lay_grid(
    gains: InformationGains, belief: Belief, lane: int, highest: float, points: Array, widths: Array
) -> None:
    """Cover where the best mean may lie. Any narrow posterior there is at the low end, so start fine."""
    low, high, narrowest = -math.inf, -math.inf, math.inf
    for arm in range(len(gains.regret)):
        start, stop = belief.span(arm, lane, highest)
        low, high = max(low, start), max(high, stop)
    for arm in range(len(gains.regret)):
        start, stop = belief.span(arm, lane, highest)
        narrowest = min(narrowest, stop - start if stop > low else math.inf)
    growth = quick_log(1.0 + (high - low) / narrowest) / (POINTS - 1)
    for k in range(POINTS):
        distance = narrowest * exp(growth * k)
        points[k], widths[k] = low + (distance - narrowest), distance * growth


@kernel
def _tabulate(gains: InformationGains, belief: Belief, lane: int, highest: float, stretch: slice) -> None:
    """Fill in each arm's f/F, and the quadrature's weights times the product of all the F."""
    widths, weights, below = gains.widths[stretch], gains.weights[stretch], gains.spare[stretch]
    for k in range(POINTS):
        weights[k] = widths[k]
    for arm in range(len(gains.regret)):
        density, above, higher = gains.hazards[arm][stretch], 0.0, 0.0
        belief.write_density(arm, lane, highest, gains.points[stretch], density)
        for k in range(POINTS - 1, -1, -1):
            # The trapezoid rule, with Euler and Maclaurin's correction at the open end.
            mass = density[k] * widths[k]
            lower = density[k - 1] * widths[k - 1] if k else 2.0 * mass - higher
            below[k] = 1.0 - above - 0.5 * mass - (higher - lower) * (1 / 24)
            above, higher = above + mass, mass
        for k in range(POINTS):
            chance = max(below[k], 1e-12)
            density[k] /= chance
            weights[k] *= chance


@kernel
def _integrate(gains: InformationGains, belief: Belief, lane: int, highest: float, stretch: slice) -> None:
    """Each arm's expected regret, and the variance of its expected mean given which arm is best."""
    arms, weights, weighted = len(gains.regret), gains.weights[stretch], gains.spare[stretch]
    for arm in range(arms):
        gains.chance_best[arm, lane] = max(_dot(weights, gains.hazards[arm][stretch]), NEGLIGIBLE)
        gains.own_shift[arm, lane] = gains.information[arm, lane] = 0.0
    for arm in range(arms):
        hazard = gains.hazards[arm][stretch]
        for k in range(POINTS):
            weighted[k] = weights[k] * hazard[k]
        for other in range(arm):
            overlap = _dot(weighted, gains.hazards[other][stretch])
            _add_rival(gains, belief, lane, arm, other, overlap)
            _add_rival(gains, belief, lane, other, arm, overlap)
    # Means are taken from the highest, since that arm's regret is too small to survive a subtraction.
    surplus = 0.0
    for arm in range(arms):
        shift, chance = gains.own_shift[arm, lane], gains.chance_best[arm, lane]
        gains.information[arm, lane] += shift * shift / chance + NEGLIGIBLE
        gains.regret[arm, lane] = min(highest - belief.mean_and_spread(arm, lane)[0], _FAR)
        surplus += shift - chance * gains.regret[arm, lane]
    for arm in range(arms):
        gains.regret[arm, lane] += max(surplus, 0.0)


@kernel
def _add_rival(
    gains: InformationGains, belief: Belief, lane: int, arm: int, rival: int, overlap: float
) -> None:
    drop = belief.mean_and_spread(arm, lane)[1] * overlap
    gains.own_shift[arm, lane] += drop
    gains.information[arm, lane] += drop * drop / gains.chance_best[rival, lane]


@kernel
def _dot(first: Array, second: Array) -> float:
    sums = vectors.repeated(0.0)
    for k in range(0, POINTS, vectors.WIDTH):
        sums = vectors.multiply_add(vectors.load(first, k), vectors.load(second, k), sums)
    return float(vectors.total(sums))
