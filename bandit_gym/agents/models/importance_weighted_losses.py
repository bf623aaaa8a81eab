"""Unbiased estimates of each arm's total loss, against any sequence of rewards."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Array,
    PerArm,
    PerRun,
    Scratch,
    compiled,
)
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.reductions import write_lowest


@compiled
class Losses(NamedTuple):
    """Each arm's estimated total loss, beyond the least of them."""

    excess: PerArm
    least: Scratch[PerRun]
    step: PerRun  # The number of the next decision, from 1.
    low: float
    high: float

    def add(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        self.excess[arm, lane] += (self.high - reward) / ((self.high - self.low) * propensity)
        self.step[lane] += 1.0

    def settle(self, lanes: range) -> None:
        write_lowest(self.excess, lanes, self.least)
        for arm in range(len(self.excess)):
            for lane in lanes:
                self.excess[arm, lane] -= self.least[lane]

    def rearrange(self, places: Array, lanes: range) -> None:
        self.settle(lanes)


def new_losses(agent: Agent, reward_bounds: ArrayLike) -> Losses:
    bounds = checks.array("reward_bounds", reward_bounds).tolist()
    if len(bounds) != 2 or bounds[1] - bounds[0] < 1 / checks.MAX_MAGNITUDE:
        raise InputError(
            f"reward_bounds is {shown(reward_bounds)}; give the lowest reward, then a higher one"
        )
    agent.reward_bounds = low, high = bounds[0], bounds[1]
    return Losses(agent.per_arm(), agent.per_run(), agent.per_run(1.0), low, high)
