"""Tsallis-INF: mirror descent that suits both fixed and adversarial rewards."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerRun,
    Scratch,
    compiled,
    draws,
)
from bandit_gym.agents.models.importance_weighted_losses import Losses, new_losses

_NEWTON_STEPS = 6


@draws(NOTHING)
@compiled
class TsallisWeights(NamedTuple):
    """With η = 2/√t, the paper's 4/(η(L − x))² is t/(excess + offset)²."""

    losses: Losses
    offset: Derived[PerRun]
    squares: Scratch[PerRun]
    cubes: Scratch[PerRun]

    def weight(self, arm: int, lane: int) -> float:
        distance = self.losses.excess[arm, lane] + self.offset[lane]
        return float(self.losses.step[lane] / (distance * distance))

    def observe_weighted(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        self.losses.add(arm, lane, reward, propensity)

    def settle(self, lanes: range) -> None:
        self.losses.settle(lanes)
        self.derive(lanes)

    def derive(self, lanes: range) -> None:
        """Find the offset at which the weights sum to 1.

        Newton's method runs on their sum to the power −½, which is concave and nearly straight.
        """
        for lane in lanes:
            self.offset[lane] = math.sqrt(self.losses.step[lane])
        for _ in range(_NEWTON_STEPS):
            for lane in lanes:
                self.squares[lane] = self.cubes[lane] = 0.0
            for arm in range(len(self.losses.excess)):
                for lane in lanes:
                    inverse = 1.0 / (self.losses.excess[arm, lane] + self.offset[lane])
                    self.squares[lane] += inverse * inverse
                    self.cubes[lane] += inverse * inverse * inverse
            for lane in lanes:
                squares = self.squares[lane]
                surplus = math.sqrt(self.losses.step[lane] * squares) - 1.0
                self.offset[lane] += surplus * squares / self.cubes[lane]


class TsallisINF(Agent):
    """Mirror descent with the ½-Tsallis entropy and importance weights (Zimmert and Seldin, 2021).

    With no tuning, its regret is of the order √(KT) against an adversary and ln T on fixed arms.

    Args:
        reward_bounds: as for `Exp3`.

    >>> agent = TsallisINF(2, seed=0)
    >>> agent.update(0, 0.0, propensity=0.5)
    >>> agent.scores().round(4).tolist()
    [0.1594, 0.8406]
    """

    def __init__(self, arms: Arms, reward_bounds: ArrayLike = (0, 1), *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        offset = self.per_run(math.sqrt(self.n_arms))
        self.state = TsallisWeights(new_losses(self, reward_bounds), offset, self.per_run(), self.per_run())
