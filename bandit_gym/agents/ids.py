"""Information-directed sampling, by quadrature over the arms' posteriors.

Each posterior has a density f and a distribution function F on a smooth scale: the log-odds for
a Beta, and the mean itself for a Gaussian. In both, the integral of (mean − its expectation)·f up
to a point is −spread·f there. So how the best arm's identity moves each mean comes down to the
integrals of fᵢfⱼ times the other arms' F.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.models.beta_quantile import log_beta, log_density
from bandit_gym.agents.models.conjugate import beta_posterior
from bandit_gym.agents.models.divergences import Gaussian, reward_family
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit import vectors
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, PerArm, Strip
from bandit_gym.core.maths import exp, quick_log

MAX_ARMS = 10_000
POINTS = 96
_DEPTH = 20.0  # A density is followed until it has fallen by e to this power.
_NEGLIGIBLE = 1e-150
_FAR = 1e60  # A mean this far behind is out of the running, and its square stays finite.
_MOST_PRIOR_RATIO = 1e12


@compiled
class BetaBelief(NamedTuple):
    alpha: PerArm
    beta: PerArm

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.alpha[arm, lane] += reward
        self.beta[arm, lane] += 1.0 - reward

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


@compiled
class InformationRatios(NamedTuple):
    belief: BetaBelief | GaussianBelief
    share: PerArm
    chance_best: PerArm
    regret: PerArm
    information: PerArm
    own_shift: PerArm  # E[(its mean − the expectation) · 1[it is best]]
    # Working space, with a stretch of `POINTS` a lane.
    hazards: PerArm  # f/F
    points: Strip
    widths: Strip
    weights: Strip
    spare: Strip

    def weight(self, arm: int, lane: int) -> float:
        return float(self.share[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.belief.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        stretch = slice(lanes.start * POINTS, (lanes.start + 1) * POINTS)  # One for all stays in the cache.
        for lane in lanes:
            highest = -math.inf
            for arm in range(len(self.share)):
                highest = max(highest, self.belief.mean_and_spread(arm, lane)[0])
            _lay_grid(self, lane, highest, self.points[stretch], self.widths[stretch])
            _tabulate(self, lane, highest, stretch)
            _integrate(self, lane, highest, stretch)
            _mix_two_arms(self, lane)

    def rearrange(self, places: Array, lanes: range) -> None:
        self.settle(lanes)


@kernel
def _lay_grid(state: InformationRatios, lane: int, highest: float, points: Array, widths: Array) -> None:
    """Cover where the best mean may lie. Any narrow posterior there is at the low end, so start fine."""
    low, high, narrowest = -math.inf, -math.inf, math.inf
    for arm in range(len(state.share)):
        start, stop = state.belief.span(arm, lane, highest)
        low, high = max(low, start), max(high, stop)
    for arm in range(len(state.share)):
        start, stop = state.belief.span(arm, lane, highest)
        narrowest = min(narrowest, stop - start if stop > low else math.inf)
    growth = quick_log(1.0 + (high - low) / narrowest) / (POINTS - 1)
    for k in range(POINTS):
        distance = narrowest * exp(growth * k)
        points[k], widths[k] = low + (distance - narrowest), distance * growth


@kernel
def _tabulate(state: InformationRatios, lane: int, highest: float, stretch: slice) -> None:
    """Fill in each arm's f/F, and the quadrature's weights times the product of all the F."""
    widths, weights, below = state.widths[stretch], state.weights[stretch], state.spare[stretch]
    for k in range(POINTS):
        weights[k] = widths[k]
    for arm in range(len(state.share)):
        density, above, higher = state.hazards[arm][stretch], 0.0, 0.0
        state.belief.write_density(arm, lane, highest, state.points[stretch], density)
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
def _integrate(state: InformationRatios, lane: int, highest: float, stretch: slice) -> None:
    """Each arm's expected regret, and the variance of its expected mean given which arm is best."""
    arms, weights, weighted = len(state.share), state.weights[stretch], state.spare[stretch]
    for arm in range(arms):
        state.chance_best[arm, lane] = max(_dot(weights, state.hazards[arm][stretch]), _NEGLIGIBLE)
        state.own_shift[arm, lane] = state.information[arm, lane] = 0.0
    for arm in range(arms):
        hazard = state.hazards[arm][stretch]
        for k in range(POINTS):
            weighted[k] = weights[k] * hazard[k]
        for other in range(arm):
            overlap = _dot(weighted, state.hazards[other][stretch])
            _add_rival(state, lane, arm, other, overlap)
            _add_rival(state, lane, other, arm, overlap)
    # Means are taken from the highest, since that arm's regret is too small to survive a subtraction.
    surplus = 0.0
    for arm in range(arms):
        shift, chance = state.own_shift[arm, lane], state.chance_best[arm, lane]
        state.information[arm, lane] += shift * shift / chance + _NEGLIGIBLE
        state.regret[arm, lane] = min(highest - state.belief.mean_and_spread(arm, lane)[0], _FAR)
        surplus += shift - chance * state.regret[arm, lane]
    for arm in range(arms):
        state.regret[arm, lane] += max(surplus, 0.0)


@kernel
def _add_rival(state: InformationRatios, lane: int, arm: int, rival: int, overlap: float) -> None:
    drop = state.belief.mean_and_spread(arm, lane)[1] * overlap
    state.own_shift[arm, lane] += drop
    state.information[arm, lane] += drop * drop / state.chance_best[rival, lane]


@kernel
def _dot(first: Array, second: Array) -> float:
    sums = vectors.repeated(0.0)
    for k in range(0, POINTS, vectors.WIDTH):
        sums = vectors.multiply_add(vectors.load(first, k), vectors.load(second, k), sums)
    return float(vectors.total(sums))


@kernel
def _mix_two_arms(state: InformationRatios, lane: int) -> None:
    """Minimise regret²/information over all distributions. Some best one has at most two arms."""
    arms, regret, information = len(state.share), state.regret, state.information
    lowest, safe, bold, boldness = math.inf, 0, 0, 0.0
    for first in range(arms):
        for second in range(arms):
            cost = regret[second, lane] - regret[first, lane]
            gain = information[second, lane] - information[first, lane]
            if (cost > 0.0 and gain > 0.0) or first == second:
                turning = regret[first, lane] / cost - 2.0 * information[first, lane] / gain
                q = min(max(turning, 0.0), 1.0) if first != second else 0.0
                ratio = (regret[first, lane] + q * cost) ** 2 / (information[first, lane] + q * gain)
                if ratio < lowest:
                    lowest, safe, bold, boldness = ratio, first, second, q
    for arm in range(arms):  # A trace is left on each, for when a mask removes both.
        state.share[arm, lane] = _NEGLIGIBLE * state.chance_best[arm, lane]
    _share_among_equals(state, lane, safe, 1.0 - boldness)
    _share_among_equals(state, lane, bold, boldness)


@kernel
def _share_among_equals(state: InformationRatios, lane: int, chosen: int, share: float) -> None:
    posterior, equals = state.belief.mean_and_spread(chosen, lane), 0
    for arm in range(len(state.share)):
        equals += state.belief.mean_and_spread(arm, lane) == posterior
    for arm in range(len(state.share)):
        if state.belief.mean_and_spread(arm, lane) == posterior:
            state.share[arm, lane] += share / equals


class IDS(Agent):
    """Draws from the distribution with the least (expected regret)²/information (Russo and Van Roy, 2018).

    This is the paper's variance-based form. A decision takes time in proportion to K², for up
    to 10,000 arms.

    Args:
        rewards, noise_std: as for `KLUCB`.
        prior: one pair for all arms. For Bernoulli rewards it is (α, β), from 0.5 to 10⁹ and by
            default (1, 1). For Gaussian ones it is (mean, standard deviation), by default (0, `noise_std`).

    >>> agent = IDS(2, seed=0)
    >>> for _ in range(20):
    ...     agent.update(0, 0.0)
    ...     agent.update(1, 1.0)
    >>> agent.act()
    1
    """

    effort = 1000

    def __init__(
        self,
        arms: Arms,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        prior: ArrayLike | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        checks.whole("the number of arms", self.n_arms, 1, MAX_ARMS)
        family = reward_family(self, rewards, noise_std)
        default = (0, math.sqrt(family.variance)) if isinstance(family, Gaussian) else (1, 1)
        pair = checks.array("prior", default if prior is None else prior)
        if len(pair) != 2:
            raise InputError(f"prior is {checks.shown(prior)}; give one pair for all arms")
        belief: BetaBelief | GaussianBelief
        if isinstance(family, Gaussian):
            unit, std = math.sqrt(family.variance), checks.positive("the prior's deviation", pair[1])
            checks.number(
                "the prior's deviation over noise_std", std / unit, 1 / _MOST_PRIOR_RATIO, _MOST_PRIOR_RATIO
            )
            belief = GaussianBelief(self.per_arm(), self.per_arm((unit / std) ** 2), pair[0], unit)
        else:
            belief = BetaBelief(*beta_posterior(self, checks.array("prior", pair, low=0.5, high=1e9)))
        self.state = InformationRatios(
            belief=belief,
            share=self.per_arm(1 / self.n_arms),
            chance_best=self.per_arm(),
            regret=self.per_arm(),
            information=self.per_arm(),
            own_shift=self.per_arm(),
            hazards=np.zeros((self.n_arms, POINTS)),
            points=np.zeros(POINTS),
            widths=np.zeros(POINTS),
            weights=np.zeros(POINTS),
            spare=np.zeros(POINTS),
        )
