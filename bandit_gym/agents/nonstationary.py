"""Sliding-window and discounted UCB, which let old rewards go, for arms whose means move."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerRun,
    Rng,
    compiled,
    draws,
    quick_log,
)
from bandit_gym.agents.models.discounted_sums import DiscountedSums, discounted_sums
from bandit_gym.agents.models.window_sums import WindowSums, window_sums
from bandit_gym.agents.ucb import hoeffding_factor


@draws(NOTHING)
@compiled
class ForgetfulIndex(NamedTuple):
    """UCB1's index, on what is remembered."""

    memory: DiscountedSums | WindowSums
    log_steps: Derived[PerRun]
    c: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        """Q + c·√(ln t / N), over one denominator."""
        pulls, total = self.memory.pulls[arm, lane], self.memory.total[arm, lane]
        bound = float((total + self.c * math.sqrt(self.log_steps[lane] * pulls)) / pulls)
        return bound if pulls > 0.0 else math.inf

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.memory.observe(arm, lane, reward)
        self.log_steps[lane] = quick_log(self.memory.steps[lane])

    def settle(self, lanes: range) -> None:
        self.memory.settle(lanes)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.log_steps[lane] = quick_log(self.memory.steps[lane])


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
        self.state = ForgetfulIndex(window_sums(self, window), self.per_run(), c)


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
        self.state = ForgetfulIndex(discounted_sums(self, discount), self.per_run(), c)
