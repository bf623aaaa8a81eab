"""Counts and sums over a sliding window of the latest updates."""

from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Array,
    Average,
    Derived,
    PerArm,
    PerRun,
    Scratch,
    compiled,
)
from bandit_gym.agents.models.sample_means import average
from bandit_gym.core import checks

MAX_WINDOW = 10**7


@compiled
class WindowSums(NamedTuple):
    """Pulls and rewards among the latest updates, which a ring holds.

    The ring knows an arm by a tag, since positions shift when an arm is removed.
    """

    pulls: PerArm
    total: PerArm
    steps: Derived[PerRun]
    tag: PerArm  # The number of the update that brought the arm into the window.
    updates: PerRun
    slot: Derived[PerRun]
    tags: Array  # [slot, lane]
    rewards: Array
    leaving_tag: Scratch[PerRun]
    leaving_reward: Scratch[PerRun]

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

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.steps[lane] = min(self.updates[lane], len(self.tags))
            self.slot[lane] = int(self.updates[lane]) % len(self.tags)

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return average(self.total[arm, lane], self.pulls[arm, lane])


def window_sums(agent: Agent, window: int) -> WindowSums:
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
