"""Counts and sums in which each update multiplies the weight of all earlier ones by a discount."""

from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Average,
    PerArm,
    PerRun,
    compiled,
)
from bandit_gym.agents.models.sample_means import average
from bandit_gym.core import checks

_FAINTEST = 1e-200


@compiled
class DiscountedSums(NamedTuple):
    """Pulls and rewards, each weighted by the discount to the power of its age."""

    pulls: PerArm
    total: PerArm
    steps: PerRun
    discount: float

    def observe(self, arm: int, lane: int, reward: float) -> None:
        weight = 1.0 / self.discount  # `settle` brings it to 1.
        self.pulls[arm, lane] += weight
        self.total[arm, lane] += weight * reward
        self.steps[lane] = self.discount * self.steps[lane] + 1.0

    def settle(self, lanes: range) -> None:
        for arm in range(len(self.pulls)):
            for lane in lanes:
                # Fading stops short of underflow, so that an idle arm keeps its mean.
                factor = self.discount if self.pulls[arm, lane] > _FAINTEST else 1.0
                self.pulls[arm, lane] *= factor
                self.total[arm, lane] *= factor

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return average(self.total[arm, lane], self.pulls[arm, lane])


def discounted_sums(agent: Agent, discount: float) -> DiscountedSums:
    discount = checks.positive("discount", discount, high=1)
    return DiscountedSums(agent.per_arm(), agent.per_arm(), agent.per_run(), discount)
