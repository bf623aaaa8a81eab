"""KL-UCB that starts afresh when a likelihood-ratio test finds that an arm's mean has changed."""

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
from bandit_gym.agents.kl_ucb import KLUCBIndex, kl_ucb_index
from bandit_gym.agents.models.divergences import reward_family
from bandit_gym.agents.models.glr_change_test import ChangeTest, change_test
from bandit_gym.core import checks


@draws(NOTHING)
@compiled
class RestartingKLUCB(NamedTuple):
    kl_ucb: KLUCBIndex
    change: ChangeTest
    steps: PerRun
    episodes: PerRun
    chance: Derived[PerRun]
    least_threshold: float  # ln(3/δ)
    explore: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.kl_ucb.score(arm, lane, rng)

    def exploration(self, lane: int) -> float:
        return float(self.chance[lane])

    def forced_exploration(self, k: float, t: float) -> float:
        """`explore`·√(kK ln t / t), in episode k."""
        return min(self.explore * math.sqrt(k * len(self.kl_ucb.stats.pulls) * quick_log(t) / t), 1.0)

    def threshold(self, lane: int) -> float:
        """ln(3n√n/δ)"""
        n = self.kl_ucb.stats.pulls[self.change.latest_arm[lane], lane]
        return 1.5 * quick_log(n) + self.least_threshold

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.kl_ucb.observe(arm, lane, reward)
        self.change.note_pull(self.kl_ucb.stats, arm, lane)
        self.steps[lane] += 1.0
        self.chance[lane] = self.forced_exploration(self.episodes[lane], self.steps[lane])

    def settle(self, lanes: range) -> None:
        self.kl_ucb.settle(lanes)
        self.change.test(self.kl_ucb.stats, lanes)
        for lane in lanes:
            log_ratio = self.change.log_ratio[lane]
            if log_ratio > self.least_threshold and log_ratio > self.threshold(lane):
                self.episodes[lane] += 1.0
                self.kl_ucb.stats.forget(lane)
                self.change.forget(lane)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            just_restarted = (
                self.kl_ucb.stats.steps[lane] == 0.0
            )  # A new episode counts from its first update.
            self.chance[lane] = self.forced_exploration(
                self.episodes[lane] - just_restarted, self.steps[lane]
            )


class ChangeDetectingUCB(Agent):
    """GLR-klUCB with global restarts (Besson, Kaufmann, Maillard and Seznec, 2022).

    All arms are forgotten when some split of one arm's n rewards has a log-likelihood ratio above
    ln(3n√n/δ). The paper keeps every reward. This keeps 32 splits an arm, which reach back about
    500,000 pulls, and tests each at every fourth pull, so neither memory nor time grows.

    Args:
        delta: δ. The smaller, the rarer the false alarms and the later the true ones.
        explore: after k − 1 restarts, any arm is played with the chance `explore`·√(kK ln t / t).
        rewards, noise_std: as for `KLUCB`.

    >>> agent = ChangeDetectingUCB(1, seed=0)
    >>> for reward in [1.0] * 100 + [0.0] * 20:
    ...     agent.update(0, reward)
    >>> bool(agent.scores()[0] < 0.5)
    True
    """

    effort = 16

    def __init__(
        self,
        arms: Arms,
        delta: float = 0.1,
        explore: float = 0.1,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        family = reward_family(self, rewards, noise_std)
        self.state = RestartingKLUCB(
            kl_ucb=kl_ucb_index(self, family),
            change=change_test(self, family),
            steps=self.per_run(),
            episodes=self.per_run(1.0),
            chance=self.per_run(),
            least_threshold=math.log(3 / checks.positive("delta", delta, high=1)),
            explore=checks.number("explore", explore, low=0),
        )
