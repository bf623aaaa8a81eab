"""Two refinements of UCB1's bonus: by the arm's variance, and by its share of the pulls."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws, rising
from bandit_gym.agents.models.sample_means import Averages, new_averages
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import PerArm
from bandit_gym.core.maths import quick_log
from bandit_gym.core.random import NOTHING, Rng


@rising("seen.pulls", "seen.mean", "first", "squares")
@draws(NOTHING)
@compiled
class VarianceBounds(NamedTuple):
    seen: Averages
    first: PerArm
    squares: PerArm  # Of the distances from the first reward, so that a variance survives 10⁹ ± 1.
    reward_range: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        mean, weight = self.seen.mean[arm, lane], 1.0 / self.seen.pulls[arm, lane]
        shift, budget = mean - self.first[arm, lane], self.seen.log_steps[lane] * weight
        variance = max(self.squares[arm, lane] * weight - shift * shift, 0.0) / self.reward_range**2
        bonus = math.sqrt(budget * min(0.25, variance + math.sqrt(2.0 * budget)))
        return self.seen.once_tried(arm, lane, mean + self.reward_range * bonus)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        first = self.first[arm, lane] if self.seen.pulls[arm, lane] > 0.0 else reward
        self.first[arm, lane] = first
        self.squares[arm, lane] += (reward - first) * (reward - first)
        self.seen.observe(arm, lane, reward)

    def wait(self, lanes: range, updates: int) -> None:
        self.seen.wait(lanes, updates)


class UCBTuned(Agent):
    """Plays each arm once, then the highest Q + √(ln t/N · min(¼, V + √(2 ln t/N))) (Auer et al., 2002).

    V is the variance of the arm's rewards.

    Args:
        reward_range: the distance from the lowest reward to the highest, and the formula's unit.

    >>> agent = UCBTuned(2, seed=0)
    >>> agent.update(0, 1.0)
    >>> agent.act()
    1
    """

    def __init__(self, arms: Arms, reward_range: float = 1.0, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        reward_range = checks.positive("reward_range", reward_range)
        self.state = VarianceBounds(new_averages(self), self.per_arm(), self.per_arm(), reward_range)


@rising("seen.pulls", "seen.mean")
@draws(NOTHING)
@compiled
class MinimaxBounds(NamedTuple):
    seen: Averages
    horizon: float  # 0 for the anytime form.
    reward_range: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        pulls, steps = self.seen.pulls[arm, lane], self.horizon if self.horizon else self.seen.steps[lane]
        shortage = quick_log(max(steps / (len(self.seen.pulls) * pulls), 1.0))
        bonus = self.reward_range * math.sqrt(shortage / pulls)
        return self.seen.once_tried(arm, lane, self.seen.mean[arm, lane] + bonus)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.seen.observe(arm, lane, reward)

    def wait(self, lanes: range, updates: int) -> None:
        self.seen.wait(lanes, updates)

    def counts_suffice(self) -> bool:
        return True


class MOSS(Agent):
    """Plays each arm once, then the highest Q + range·√(max(0, ln(T/KN))/N) (Audibert and Bubeck, 2009).

    Args:
        horizon: T. By default the number of updates so far stands in for it.
        reward_range: the distance from the lowest reward to the highest.

    >>> agent = MOSS(2, seed=0)
    >>> agent.update(0, 0.25)
    >>> agent.update(1, 0.75)
    >>> agent.scores().tolist()
    [0.25, 0.75]
    """

    def __init__(
        self, arms: Arms, horizon: int | None = None, reward_range: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        steps = 0 if horizon is None else checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        reward_range = checks.positive("reward_range", reward_range)
        self.state = MinimaxBounds(new_averages(self), float(steps), reward_range)
