"""Agents that let old rewards go, for arms whose means move."""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws
from bandit_gym.agents.models.sample_means import hoeffding_factor
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm, PerRun
from bandit_gym.core.maths import quick_log
from bandit_gym.core.random import NOTHING, Rng

MAX_WINDOW = 10**7
_FAINTEST = 1e-200


@compiled
class FadingSums(NamedTuple):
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


def fading_sums(agent: Agent, discount: float) -> FadingSums:
    discount = checks.positive("discount", discount, high=1)
    return FadingSums(agent.per_arm(), agent.per_arm(), agent.per_run(), discount)


@compiled
class WindowSums(NamedTuple):
    """Pulls and rewards among the latest updates, which a ring holds.

    The ring knows an arm by a tag, since positions shift when an arm is removed.
    """

    pulls: PerArm
    total: PerArm
    steps: PerRun
    tag: PerArm  # The number of the update that brought the arm into the window.
    updates: PerRun
    slot: PerRun
    tags: Array  # [slot, lane]
    rewards: Array
    leaving_tag: PerRun
    leaving_reward: PerRun

    def observe(self, arm: int, lane: int, reward: float) -> None:
        slot, window = self.slot[lane], len(self.tags)
        self.slot[lane] = slot + 1 if slot + 1 < window else 0
        self.updates[lane] += 1.0
        self.steps[lane] = min(self.updates[lane], window)
        tag = self.tag[arm, lane] = self.tag[arm, lane] if self.pulls[arm, lane] else self.updates[lane]
        self.leaving_tag[lane], self.leaving_reward[lane] = self.tags[slot, lane], self.rewards[slot, lane]
        self.tags[slot, lane], self.rewards[slot, lane] = tag, reward
        self.pulls[arm, lane] += 1.0
        self.total[arm, lane] += reward

    def settle(self, lanes: range) -> None:
        for arm in range(len(self.pulls)):
            for lane in lanes:
                leaves = 1.0 if self.tag[arm, lane] == self.leaving_tag[lane] else 0.0
                pulls = self.pulls[arm, lane] = self.pulls[arm, lane] - leaves
                total = self.total[arm, lane] - leaves * self.leaving_reward[lane]
                self.total[arm, lane] = total if pulls else 0.0


def _window_sums(agent: Agent, window: int) -> WindowSums:
    ring = (checks.whole("window", window, 1, MAX_WINDOW), 1)
    return WindowSums(
        pulls=agent.per_arm(),
        total=agent.per_arm(),
        steps=agent.per_run(),
        tag=agent.per_arm(),
        updates=agent.per_run(),
        slot=np.zeros(1, np.int64),
        tags=np.full(ring, -1.0),
        rewards=np.zeros(ring),
        leaving_tag=agent.per_run(),
        leaving_reward=agent.per_run(),
    )


@draws(NOTHING)
@compiled
class RecentBounds(NamedTuple):
    """UCB1's index, on what is remembered."""

    memory: FadingSums | WindowSums
    log_steps: PerRun
    c: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        pulls, total = self.memory.pulls[arm, lane], self.memory.total[arm, lane]
        bound = float((total + self.c * math.sqrt(self.log_steps[lane] * pulls)) / pulls)
        return bound if pulls > 0.0 else math.inf

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.memory.observe(arm, lane, reward)
        self.log_steps[lane] = quick_log(self.memory.steps[lane])

    def settle(self, lanes: range) -> None:
        self.memory.settle(lanes)


class SlidingWindowUCB(Agent):
    """UCB1 on the latest `window` updates alone (Garivier and Moulines, 2011).

    Args:
        alpha, reward_range: as for `UCB1`. The paper's ξ is α/2.

    >>> agent = SlidingWindowUCB(2, window=2, seed=0)
    >>> for arm, reward in [(0, 0.0), (1, 1.0), (1, 1.0)]:
    ...     agent.update(arm, reward)
    >>> agent.act()
    0
    """

    def __init__(
        self,
        arms: Arms,
        window: int,
        alpha: float = 1.0,
        reward_range: float = 1.0,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        c = hoeffding_factor(alpha, reward_range)
        self.state = RecentBounds(_window_sums(self, window), self.per_run(), c)


class DiscountedUCB(Agent):
    """UCB1 on counts and sums that all shrink by `discount` at each update (Garivier and Moulines, 2011).

    Args:
        alpha, reward_range: as for `UCB1`. The paper's ξ is α/8, so its proof needs α above 4.

    >>> agent = DiscountedUCB(2, discount=0.5, seed=0)
    >>> for arm in (0, 1, 1, 1):
    ...     agent.update(arm, 1.0)
    >>> agent.state.memory.pulls.ravel().tolist()
    [0.125, 1.75]
    """

    def __init__(
        self,
        arms: Arms,
        discount: float,
        alpha: float = 1.0,
        reward_range: float = 1.0,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        c = hoeffding_factor(alpha, reward_range)
        self.state = RecentBounds(fading_sums(self, discount), self.per_run(), c)
