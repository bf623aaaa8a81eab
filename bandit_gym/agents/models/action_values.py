"""Estimates of each arm's mean, as in Sutton and Barto's chapter 2."""

from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Average,
    Derived,
    PerArm,
    compiled,
)
from bandit_gym.core import checks


@compiled
class SampleAverages(NamedTuple):
    """An average is a total over a count, so that equal records tie whatever their order."""

    pulls: PerArm
    total: PerArm
    mean: Derived[PerArm]
    initial_value: float
    initial_count: float

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pulls, total = self.pulls[arm, lane] + 1.0, self.total[arm, lane] + reward
        self.pulls[arm, lane], self.total[arm, lane], self.mean[arm, lane] = pulls, total, total / pulls

    def derive(self, lanes: range) -> None:
        for arm in range(len(self.mean)):
            for lane in lanes:
                pulls, total = self.pulls[arm, lane], self.total[arm, lane]
                self.mean[arm, lane] = total / pulls if pulls > self.initial_count else self.initial_value

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return Average(self.mean[arm, lane], self.pulls[arm, lane])

    def counts_suffice(self) -> bool:
        return True


@compiled
class RecencyWeightedAverages(NamedTuple):
    mean: PerArm
    step_size: float

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.mean[arm, lane] += self.step_size * (reward - self.mean[arm, lane])

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return Average(self.mean[arm, lane], 0.0)

    def counts_suffice(self) -> bool:
        return False


type ActionValues = SampleAverages | RecencyWeightedAverages


def action_values(
    agent: Agent, initial_value: float, initial_count: float, step_size: float | None
) -> ActionValues:
    count = checks.number("initial_count", initial_count, low=0)
    if count and step_size is not None:
        raise checks.InputError(
            "initial_count weights a sample average, which step_size replaces; give only one"
        )
    value = checks.number("initial_value", initial_value)
    if step_size is None:
        return SampleAverages(
            agent.per_arm(count), agent.per_arm(count * value), agent.per_arm(value), value, count
        )
    return RecencyWeightedAverages(agent.per_arm(value), checks.positive("step_size", step_size, high=1))
