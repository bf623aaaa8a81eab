"""Agents with a guarantee against any sequence of rewards. They learn from importance-weighted losses."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.jit.reductions import write_lowest
from bandit_gym.core.lanes import Array, PerArm, PerRun
from bandit_gym.core.maths import exp, quick_log
from bandit_gym.core.random import NOTHING

_NEWTON_STEPS = 6


@compiled
class Losses(NamedTuple):
    """Each arm's estimated total loss, beyond the least of them."""

    excess: PerArm
    least: PerRun
    step: PerRun  # The number of the next decision, from 1.
    low: float
    high: float

    def add(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        self.excess[arm, lane] += (self.high - reward) / ((self.high - self.low) * propensity)
        self.step[lane] += 1.0

    def settle(self, lanes: range) -> None:
        write_lowest(self.excess, lanes, self.least)
        for arm in range(len(self.excess)):
            for lane in lanes:
                self.excess[arm, lane] -= self.least[lane]


def _new_losses(agent: Agent, reward_bounds: ArrayLike) -> Losses:
    bounds = checks.array("reward_bounds", reward_bounds).tolist()
    if len(bounds) != 2 or bounds[1] - bounds[0] < 1 / checks.MAX_MAGNITUDE:
        raise InputError(
            f"reward_bounds is {shown(reward_bounds)}; give the lowest reward, then a higher one"
        )
    agent.reward_bounds = low, high = bounds[0], bounds[1]
    return Losses(agent.per_arm(), agent.per_run(), agent.per_run(1.0), low, high)


@draws(NOTHING)
@compiled
class ExponentialWeights(NamedTuple):
    losses: Losses
    rate: PerRun
    anytime: bool

    def weight(self, arm: int, lane: int) -> float:
        # Never quite 0, since a mask may leave only such arms.
        return exp(max(-self.rate[lane] * self.losses.excess[arm, lane], -700.0))

    def observe_weighted(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        self.losses.add(arm, lane, reward, propensity)

    def settle(self, lanes: range) -> None:
        self.losses.settle(lanes)
        if self.anytime:
            arms = float(len(self.losses.excess))
            for lane in lanes:
                self.rate[lane] = math.sqrt(quick_log(arms) / (self.losses.step[lane] * arms))

    def rearrange(self, places: Array, lanes: range) -> None:
        self.settle(lanes)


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
        losses = _new_losses(self, reward_bounds)
        self.state = ExponentialWeights(losses, self.per_run(rate), anytime=learning_rate is None)


@draws(NOTHING)
@compiled
class TsallisWeights(NamedTuple):
    """With η = 2/√t, the paper's 4/(η(L − x))² is t/(excess + offset)²."""

    losses: Losses
    offset: PerRun
    squares: PerRun
    cubes: PerRun

    def weight(self, arm: int, lane: int) -> float:
        distance = self.losses.excess[arm, lane] + self.offset[lane]
        return float(self.losses.step[lane] / (distance * distance))

    def observe_weighted(self, arm: int, lane: int, reward: float, propensity: float) -> None:
        self.losses.add(arm, lane, reward, propensity)

    def settle(self, lanes: range) -> None:
        """Find the offset at which the weights sum to 1.

        Newton's method runs on their sum to the power −½, which is concave and nearly straight.
        """
        self.losses.settle(lanes)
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

    def rearrange(self, places: Array, lanes: range) -> None:
        self.settle(lanes)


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
        self.state = TsallisWeights(_new_losses(self, reward_bounds), offset, self.per_run(), self.per_run())
