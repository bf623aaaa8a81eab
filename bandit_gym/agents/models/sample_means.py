"""The counts and sample means that the index agents share."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Average,
    Derived,
    PerArm,
    PerRun,
    compiled,
    kernel,
    quick_log,
)


@compiled
class SampleMeans(NamedTuple):
    """N, ΣR and Q for each arm, and t and ln t, where t counts the updates."""

    pulls: PerArm
    total: PerArm
    mean: Derived[PerArm]
    steps: PerRun
    log_steps: Derived[PerRun]

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pulls, total = self.pulls[arm, lane] + 1.0, self.total[arm, lane] + reward
        self.pulls[arm, lane], self.total[arm, lane], self.mean[arm, lane] = pulls, total, total / pulls
        self.add_steps(lane, 1)

    def wait(self, lanes: range, updates: int) -> None:
        for lane in lanes:
            self.add_steps(lane, updates)

    def add_steps(self, lane: int, updates: int) -> None:
        self.steps[lane] += updates
        self.log_steps[lane] = quick_log(self.steps[lane])

    def once_tried(self, arm: int, lane: int, index: float) -> float:
        """The index, or infinity for an arm that has not been played."""
        return index if self.pulls[arm, lane] > 0.0 else math.inf

    def forget(self, lane: int) -> None:
        self.steps[lane] = self.log_steps[lane] = 0.0
        for arm in range(len(self.pulls)):
            self.pulls[arm, lane] = self.total[arm, lane] = self.mean[arm, lane] = 0.0

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.log_steps[lane] = quick_log(max(self.steps[lane], 1.0))
            for arm in range(len(self.pulls)):
                self.mean[arm, lane] = self.total[arm, lane] / max(self.pulls[arm, lane], 1.0)

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return Average(self.mean[arm, lane], self.pulls[arm, lane])


def sample_means(agent: Agent) -> SampleMeans:
    return SampleMeans(agent.per_arm(), agent.per_arm(), agent.per_arm(), agent.per_run(), agent.per_run())


@kernel
def average(total: float, pulls: float) -> Average:
    return Average(total / pulls if pulls > 0.0 else 0.0, pulls)
