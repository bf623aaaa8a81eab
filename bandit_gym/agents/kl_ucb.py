"""Agents that measure evidence by the Kullback-Leibler divergence, and so meet the Lai-Robbins bound."""

import math
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws
from bandit_gym.agents.models.divergences import Bernoulli, Gaussian, reward_family
from bandit_gym.agents.models.sample_means import Averages, new_averages
from bandit_gym.core import checks
from bandit_gym.core.jit.intrinsics import bits_of_float, float_from_bits
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.simd import each_in_two_vectors
from bandit_gym.core.lanes import ARM_MASK, Array, PerArm, PerRun
from bandit_gym.core.maths import quick_log
from bandit_gym.core.random import NOTHING, Rng

_STAGE_BITS = 47  # Dropping them leaves 32 stages to a doubling.


@draws(NOTHING)
@compiled
class DivergenceBounds(NamedTuple):
    """The allowance ln t + c ln ln t moves slowly, so each arm keeps its bound as a short series.

    The series is about the stage: the allowance, rounded. It is renewed when the arm is played and
    when the stage moves, and depends on the counts alone, so that like arms tie.
    """

    seen: Averages
    series: PerArm  # [arm, power of ε, lane]
    stage: PerRun
    last_stage: PerRun
    epsilon: PerRun  # The allowance is stage × (1 + ε).
    family: Bernoulli | Gaussian
    c: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        series, epsilon = self.series, self.epsilon[lane]
        slope = series[arm, 1, lane] + epsilon * (series[arm, 2, lane] + epsilon * series[arm, 3, lane])
        return self.seen.once_tried(arm, lane, series[arm, 0, lane] + epsilon * slope)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.seen.observe(arm, lane, reward)
        log_steps = self.seen.log_steps[lane]
        allowance = log_steps + self.c * quick_log(max(log_steps, 1.0))
        rounded = (bits_of_float(allowance) + (1 << _STAGE_BITS - 1)) >> _STAGE_BITS << _STAGE_BITS
        stage = self.stage[lane] = float_from_bits(rounded)
        self.epsilon[lane] = allowance / stage - 1.0 if stage else 0.0
        self.renew(arm, lane)

    def settle(self, lanes: range) -> None:
        moved = False
        for lane in lanes:
            moved |= self.stage[lane] != self.last_stage[lane]
            self.last_stage[lane] = self.stage[lane]
        for arm in range(len(self.series) if moved else 0):
            each_in_two_vectors(len(lanes), renew_lane, (self, arm, lanes.start))

    def renew(self, arm: int, lane: int) -> None:
        budget = self.stage[lane] / max(self.seen.pulls[arm, lane], 1.0)
        series, terms = self.series, self.family.bound_series(self.seen.mean[arm, lane], budget)
        series[arm, 0, lane], series[arm, 1, lane], series[arm, 2, lane], series[arm, 3, lane] = terms

    def counts_suffice(self) -> bool:
        return True


@kernel
def renew_lane(offset: int, state: Any, arm: int, first_lane: int) -> None:
    state.renew(arm, (first_lane + offset) & ARM_MASK)


def divergence_bounds(agent: Agent, family: Bernoulli | Gaussian, c: float = 0.0) -> DivergenceBounds:
    return DivergenceBounds(
        seen=new_averages(agent),
        series=np.zeros((agent.n_arms, 4, 1)),
        stage=agent.per_run(),
        last_stage=agent.per_run(),
        epsilon=agent.per_run(),
        family=family,
        c=checks.number("c", c, 0, 1000),
    )


class KLUCB(Agent):
    """Plays each arm once, then the highest q with N·kl(Q, q) ≤ ln t + c ln ln t (Garivier and Cappé, 2011).

    Args:
        c: the proof needs 3, and the authors advise 0.
        rewards: "bernoulli", which serves any rewards from 0 to 1, or "gaussian".
        noise_std: the standard deviation of Gaussian rewards; 1 by default.

    >>> agent = KLUCB(2, seed=0)
    >>> agent.update(0, 0.0)
    >>> agent.update(1, 1.0)
    >>> agent.scores().round(6).tolist()
    [0.5, 1.0]
    """

    effort = 4

    def __init__(
        self,
        arms: Arms,
        c: float = 0.0,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = divergence_bounds(self, reward_family(self, rewards, noise_std), c)


@draws(NOTHING)
@compiled
class EmpiricalDivergences(NamedTuple):
    seen: Averages
    best_mean: PerRun
    family: Bernoulli | Gaussian

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        pulls, mean, best = self.seen.pulls[arm, lane], self.seen.mean[arm, lane], self.best_mean[lane]
        divergence = self.family.divergence(mean, best) if mean < best else 0.0
        return self.seen.once_tried(arm, lane, -(pulls * divergence + quick_log(pulls)))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.seen.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            self.best_mean[lane] = -math.inf
        for arm in range(len(self.seen.mean)):
            for lane in lanes:
                mean, best = self.seen.mean[arm, lane], self.best_mean[lane]
                self.best_mean[lane] = mean if (mean > best) & (self.seen.pulls[arm, lane] > 0.0) else best

    def rearrange(self, places: Array, lanes: range) -> None:
        self.settle(lanes)

    def counts_suffice(self) -> bool:
        return True


class IMED(Agent):
    """Plays each arm once, then the lowest N·kl(Q, best Q) + ln N (Honda and Takemura, 2015).

    Its scores are those indices negated.

    Args:
        rewards, noise_std: as for `KLUCB`.

    >>> agent = IMED(2, seed=0)
    >>> agent.update(0, 0.2)
    >>> agent.update(1, 0.9)
    >>> agent.act()
    1
    """

    effort = 8

    def __init__(
        self,
        arms: Arms,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        family = reward_family(self, rewards, noise_std)
        self.state = EmpiricalDivergences(new_averages(self), self.per_run(), family)
