"""Upper confidence bounds on sample means: UCB1, UCB1-Tuned and MOSS."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Average,
    Derived,
    PerArm,
    PerRun,
    Rng,
    compiled,
    draws,
    fill,
    log,
    quick_log,
    rising,
)
from bandit_gym.agents.models.sample_means import SampleMeans, average, sample_means
from bandit_gym.core import checks


@rising("mean", "width")
@draws(NOTHING)
@compiled
class UCB1Index(NamedTuple):
    pulls: PerArm
    total: PerArm
    steps: PerRun
    mean: Derived[PerArm]  # Infinite for an untried arm, which therefore comes first.
    width: Derived[PerArm]  # 1/√N
    radius: Derived[PerRun]  # c·√(ln t)
    c: float

    def upper_bound(self, arm: int, lane: int) -> float:
        """The paper's index. `score` gives the same, four to eight times as fast."""
        pulls, t = self.pulls[arm, lane], self.steps[lane]
        return float(self.total[arm, lane] / pulls + self.c * math.sqrt(log(t) / pulls))

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        """`upper_bound`, from factors that seldom change."""
        return float(self.mean[arm, lane] + self.radius[lane] * self.width[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pulls, total = self.pulls[arm, lane] + 1.0, self.total[arm, lane] + reward
        self.pulls[arm, lane], self.total[arm, lane] = pulls, total
        self.renew(arm, lane, pulls, total)

    def renew(self, arm: int, lane: int, pulls: float, total: float) -> None:
        per_pull = 1.0 / pulls
        self.mean[arm, lane], self.width[arm, lane] = total * per_pull, math.sqrt(per_pull)

    def settle(self, lanes: range) -> None:
        self.wait(lanes, 1)

    def wait(self, lanes: range, updates: int) -> None:
        t = self.steps[lanes.start] + updates
        fill(self.steps, lanes, t)
        fill(self.radius, lanes, self.c * math.sqrt(quick_log(t)))

    def derive(self, lanes: range) -> None:
        self.wait(lanes, 0)
        for arm in range(len(self.pulls)):
            for lane in lanes:
                self.mean[arm, lane], self.width[arm, lane] = math.inf, 0.0
                if self.pulls[arm, lane] > 0.0:
                    self.renew(arm, lane, self.pulls[arm, lane], self.total[arm, lane])

    def mean_distribution(self, arm: int, lane: int) -> Average:
        return average(self.total[arm, lane], self.pulls[arm, lane])

    def counts_suffice(self) -> bool:
        return True


class UCB1(Agent):
    """Plays each arm once, then the highest Q + range·√(α ln t / 2N) (Auer et al., 2002).

    Args:
        alpha: how much to explore. Sutton and Barto's c is `reward_range`·√(α/2).
        reward_range: the distance from the lowest reward to the highest.

    >>> agent = UCB1(2, seed=0)
    >>> agent.update(0, 1.0)
    >>> agent.act()
    1
    """

    def __init__(
        self, arms: Arms, alpha: float = 4.0, reward_range: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = UCB1Index(
            pulls=self.per_arm(),
            total=self.per_arm(),
            steps=self.per_run(),
            mean=self.per_arm(math.inf),
            width=self.per_arm(),
            radius=self.per_run(),
            c=hoeffding_factor(alpha, reward_range),
        )


def hoeffding_factor(alpha: float, reward_range: float) -> float:
    """The c for which c·√(ln t / N) is range·√(α ln t / 2N)."""
    return checks.positive("reward_range", reward_range) * math.sqrt(checks.positive("alpha", alpha) / 2)


@rising("stats.pulls", "stats.mean", "first", "squares")
@draws(NOTHING)
@compiled
class UCBTunedIndex(NamedTuple):
    stats: SampleMeans
    first: PerArm
    squares: PerArm  # Of the distances from the first reward, so that a variance survives 10⁹ ± 1.
    reward_range: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        per_pull = 1.0 / self.stats.pulls[arm, lane]
        log_t_over_n = self.stats.log_steps[lane] * per_pull
        variance = self.variance(arm, lane, per_pull) / self.reward_range**2
        bonus = math.sqrt(log_t_over_n * min(0.25, variance + math.sqrt(2.0 * log_t_over_n)))
        return self.stats.once_tried(arm, lane, self.stats.mean[arm, lane] + self.reward_range * bonus)

    def variance(self, arm: int, lane: int, per_pull: float) -> float:
        shift = self.stats.mean[arm, lane] - self.first[arm, lane]
        return float(max(self.squares[arm, lane] * per_pull - shift * shift, 0.0))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        first = self.first[arm, lane] if self.stats.pulls[arm, lane] > 0.0 else reward
        self.first[arm, lane] = first
        self.squares[arm, lane] += (reward - first) * (reward - first)
        self.stats.observe(arm, lane, reward)

    def wait(self, lanes: range, updates: int) -> None:
        self.stats.wait(lanes, updates)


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

    effort = 3

    def __init__(self, arms: Arms, reward_range: float = 1.0, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        reward_range = checks.positive("reward_range", reward_range)
        self.state = UCBTunedIndex(sample_means(self), self.per_arm(), self.per_arm(), reward_range)


@rising("stats.pulls", "stats.mean")
@draws(NOTHING)
@compiled
class MOSSIndex(NamedTuple):
    stats: SampleMeans
    horizon: float  # 0 for the anytime form.
    reward_range: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        pulls, steps = self.stats.pulls[arm, lane], self.horizon if self.horizon else self.stats.steps[lane]
        shortage = quick_log(max(steps / (len(self.stats.pulls) * pulls), 1.0))
        bonus = self.reward_range * math.sqrt(shortage / pulls)
        return self.stats.once_tried(arm, lane, self.stats.mean[arm, lane] + bonus)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.stats.observe(arm, lane, reward)

    def wait(self, lanes: range, updates: int) -> None:
        self.stats.wait(lanes, updates)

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

    effort = 3

    def __init__(
        self, arms: Arms, horizon: int | None = None, reward_range: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        steps = 0 if horizon is None else checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        reward_range = checks.positive("reward_range", reward_range)
        self.state = MOSSIndex(sample_means(self), float(steps), reward_range)
