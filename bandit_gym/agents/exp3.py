"""Exp3: exponential weights on importance-weighted losses."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerRun,
    compiled,
    draws,
    exp,
    quick_log,
)
from bandit_gym.agents.models.importance_weighted_losses import Losses, new_losses
from bandit_gym.core import checks


@draws(NOTHING)
@compiled
class ExponentialWeights(NamedTuple):
    losses: Losses
    rate: Derived[PerRun]
    anytime: bool

    def weight(self, arm: int, lane: int) -> float:
        # Never quite 0, since a mask may leave only such arms.
        return exp(max(-self.rate[lane] * self.losses.excess[arm, lane], -700.0))

    def observe_weighted(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        self.losses.add(arm, lane, reward, propensity)

    def settle(self, lanes: range) -> None:
        self.losses.settle(lanes)
        self.derive(lanes)

    def derive(self, lanes: range) -> None:
        if self.anytime:
            arms = float(len(self.losses.excess))
            for lane in lanes:
                self.rate[lane] = math.sqrt(quick_log(arms) / (self.losses.step[lane] * arms))


class Exp3(Agent):
    """Draws arms in proportion to exp(−ηL), where L sums each loss over its chance (Auer et al., 2002).

    This is the form of Bubeck and Cesa-Bianchi (2012, section 3.1), which mixes in no uniform play.

    Args:
        learning_rate: η. By default it is √(ln K / tK) at step t, for a regret below 2√(TK ln K).
        reward_bounds: the lowest and highest reward, whose losses are 1 and 0.

    >>> agent = Exp3(2, learning_rate=1, seed=0)
    >>> agent.update(0, 0.0, propensity=0.5)
    >>> agent.scores().round(4).tolist()
    [0.1353, 1.0]
    """

    def __init__(
        self,
        arms: Arms,
        learning_rate: float | None = None,
        reward_bounds: ArrayLike = (0, 1),
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        rate = 0.0 if learning_rate is None else checks.positive("learning_rate", learning_rate)
        losses = new_losses(self, reward_bounds)
        self.state = ExponentialWeights(losses, self.per_run(rate), anytime=learning_rate is None)
