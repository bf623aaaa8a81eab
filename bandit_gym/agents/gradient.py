"""Agents that draw arms from a softmax of learned preferences."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.jit.reductions import write_highest, write_sums
from bandit_gym.core.jit.simd import each_cell
from bandit_gym.core.lanes import Array, PerArm, PerRun, fill
from bandit_gym.core.maths import quick_exp
from bandit_gym.core.random import NOTHING


@draws(NOTHING)
@compiled
class Preferences(NamedTuple):
    preference: PerArm
    odds: PerArm
    total_odds: PerRun
    highest: PerRun
    mean_reward: PerRun
    steps: PerRun
    step_size: PerRun
    push: PerRun
    learning_rate: float
    decay: float
    baseline: bool

    def weight(self, arm: int, lane: int) -> float:
        return float(self.odds[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.mean_reward[lane] += (reward - self.mean_reward[lane]) / (self.steps[lane] + 1.0)
        push = self.step_size[lane] * (reward - self.mean_reward[lane] if self.baseline else reward)
        self.preference[arm, lane] += push
        self.push[lane] = push

    def settle(self, lanes: range) -> None:
        steps = self.steps[lanes.start] + 1.0
        step_size = self.learning_rate / math.sqrt(steps / self.decay + 1.0)
        fill(self.steps, lanes, steps)
        fill(self.step_size, lanes, step_size)
        self.renew(lanes)

    def rearrange(self, places: Array, lanes: range) -> None:
        fill(self.push, lanes, 0.0)
        self.renew(lanes)

    def renew(self, lanes: range) -> None:
        """Take push × π from every preference, then renew the softmax."""
        arms = len(self.preference)
        for lane in lanes:
            self.push[lane] /= self.total_odds[lane]
        each_cell(arms, len(lanes), _push_back, (self, lanes.start))
        write_highest(self.preference, lanes, self.highest)
        each_cell(arms, len(lanes), _set_odds, (self, lanes.start))
        write_sums(self.odds, lanes, self.total_odds)


@kernel
def _push_back(arm: int, offset: int, state: Preferences, first: int) -> None:
    lane = first + offset
    state.preference[arm, lane] -= state.push[lane] * state.odds[arm, lane]


@kernel
def _set_odds(arm: int, offset: int, state: Preferences, first: int) -> None:
    lane = first + offset
    state.odds[arm, lane] = quick_exp(state.preference[arm, lane] - state.highest[lane])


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
            odds=self.per_arm(1.0),
            total_odds=self.per_run(self.n_arms),
            highest=self.per_run(),
            mean_reward=self.per_run(),
            steps=self.per_run(),
            step_size=self.per_run(learning_rate),
            push=self.per_run(),
            learning_rate=learning_rate,
            decay=math.inf if decay is None else checks.positive("decay", decay),
            baseline=checks.flag("baseline", baseline),
        )
