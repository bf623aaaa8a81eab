"""For each arm, the highest mean q with N·kl(Q, q) within an allowance, kept up to date as that grows.

Solving for q is slow, so each arm keeps a short series about the stage, which is the allowance rounded.
The series is renewed when the arm is played and when the stage moves. It depends on the counts alone,
so that like arms tie.
"""

from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    PerArm,
    PerRun,
    compiled,
    for_lanes,
    kernel,
)
from bandit_gym.agents.models.divergences import Bernoulli, Gaussian
from bandit_gym.agents.models.sample_means import SampleMeans
from bandit_gym.core.jit.intrinsics import bits_of_float, float_from_bits

_STAGE_BITS = 47  # Dropping them leaves 32 stages to a doubling.


@compiled
class KLBounds(NamedTuple):
    series: PerArm  # [arm, power of ε, lane]
    stage: PerRun
    last_stage: PerRun
    epsilon: PerRun  # The allowance is stage × (1 + ε).
    family: Bernoulli | Gaussian

    def highest_mean(self, arm: int, lane: int) -> float:
        series, epsilon = self.series, self.epsilon[lane]
        slope = series[arm, 1, lane] + epsilon * (series[arm, 2, lane] + epsilon * series[arm, 3, lane])
        return float(series[arm, 0, lane] + epsilon * slope)

    def allow(self, lane: int, allowance: float) -> None:
        """Follow this with `renew` for the arm that changed, and then `settle`."""
        rounded = (bits_of_float(allowance) + (1 << _STAGE_BITS - 1)) >> _STAGE_BITS << _STAGE_BITS
        stage = self.stage[lane] = float_from_bits(rounded)
        self.epsilon[lane] = allowance / stage - 1.0 if stage else 0.0

    def renew(self, stats: SampleMeans, arm: int, lane: int) -> None:
        budget = self.stage[lane] / max(stats.pulls[arm, lane], 1.0)
        series, terms = self.series, self.family.bound_series(stats.mean[arm, lane], budget)
        series[arm, 0, lane], series[arm, 1, lane], series[arm, 2, lane], series[arm, 3, lane] = terms

    def settle(self, stats: SampleMeans, lanes: range) -> None:
        moved = False
        for lane in lanes:
            moved |= self.stage[lane] != self.last_stage[lane]
        if moved:
            self.renew_all(stats, lanes)

    def renew_all(self, stats: SampleMeans, lanes: range) -> None:
        for lane in lanes:
            self.last_stage[lane] = self.stage[lane]
        for arm in range(len(self.series)):
            for_lanes(lanes, _renew, (self, stats, arm))


@kernel
def _renew(lane: int, bounds: KLBounds, stats: SampleMeans, arm: int) -> None:
    bounds.renew(stats, arm, lane)


def kl_bounds(agent: Agent, family: Bernoulli | Gaussian) -> KLBounds:
    return KLBounds(np.zeros((agent.n_arms, 4, 1)), agent.per_run(), agent.per_run(), agent.per_run(), family)
