"""The gradient bandit: H(a) += α·(R − baseline)·(1[a was played] − π(a))."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerArm,
    PerRun,
    Scratch,
    compiled,
    draws,
    fill,
)
from bandit_gym.agents.models.softmax import Softmax, uniform_softmax
from bandit_gym.core import checks


@draws(NOTHING)
@compiled
class Preferences(NamedTuple):
    preference: PerArm
    mean_reward: PerRun
    steps: PerRun
    policy: Derived[Softmax]
    step_size: Derived[PerRun]
    change: Scratch[PerRun]  # α·(R − baseline)
    learning_rate: float
    decay: float
    baseline: bool

    def weight(self, arm: int, lane: int) -> float:
        return float(self.policy.odds[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.mean_reward[lane] += (reward - self.mean_reward[lane]) / (self.steps[lane] + 1.0)
        change = self.step_size[lane] * (reward - self.mean_reward[lane] if self.baseline else reward)
        self.preference[arm, lane] += change
        self.change[lane] = change

    def settle(self, lanes: range) -> None:
        self.policy.subtract_shares(self.preference, self.change, lanes)
        fill(self.steps, lanes, self.steps[lanes.start] + 1.0)
        self.derive(lanes)

    def derive(self, lanes: range) -> None:
        fill(
            self.step_size, lanes, self.learning_rate / math.sqrt(self.steps[lanes.start] / self.decay + 1.0)
        )
        self.policy.follow(self.preference, lanes)


class GradientBandit(Agent):
    """Stochastic gradient ascent on a softmax policy (Sutton and Barto, section 2.8).

    Args:
        learning_rate: the size of the first step.
        decay: after t updates the step is `learning_rate`/√(t/`decay` + 1); by default it stays.
        baseline: whether to subtract the mean reward so far, the latest included.

    >>> agent = GradientBandit(2, learning_rate=10, baseline=False, seed=0)
    >>> agent.update(1, 1.0)
    >>> agent.act()
    1
    """

    def __init__(
        self,
        arms: Arms,
        learning_rate: float = 0.1,
        decay: float | None = None,
        baseline: bool = True,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        learning_rate = checks.positive("learning_rate", learning_rate)
        self.state = Preferences(
            preference=self.per_arm(),
            mean_reward=self.per_run(),
            steps=self.per_run(),
            policy=uniform_softmax(self),
            step_size=self.per_run(learning_rate),
            change=self.per_run(),
            learning_rate=learning_rate,
            decay=math.inf if decay is None else checks.positive("decay", decay),
            baseline=checks.flag("baseline", baseline),
        )
