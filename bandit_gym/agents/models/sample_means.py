"""The counts and sample means that the index agents share."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import PerArm, PerRun
from bandit_gym.core.maths import quick_log


@compiled
class Averages(NamedTuple):
    pulls: PerArm
    total: PerArm
    mean: PerArm
    steps: PerRun
    log_steps: PerRun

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


def new_averages(agent: Agent) -> Averages:
    return Averages(agent.per_arm(), agent.per_arm(), agent.per_arm(), agent.per_run(), agent.per_run())


def hoeffding_factor(alpha: float, reward_range: float) -> float:
    """The c for which c·√(ln t / N) is range·√(α ln t / 2N)."""
    return checks.positive("reward_range", reward_range) * math.sqrt(checks.positive("alpha", alpha) / 2)
