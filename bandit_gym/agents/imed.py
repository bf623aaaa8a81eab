"""IMED: the indexed minimum empirical divergence."""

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
from bandit_gym.agents.models.divergences import Bernoulli, Gaussian, reward_family
from bandit_gym.agents.models.sample_means import SampleMeans, sample_means


@draws(NOTHING)
@compiled
class IMEDIndex(NamedTuple):
    stats: SampleMeans
    best_mean: Derived[PerRun]
    family: Bernoulli | Gaussian

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        pulls, mean, best = self.stats.pulls[arm, lane], self.stats.mean[arm, lane], self.best_mean[lane]
        divergence = self.family.divergence(mean, best) if mean < best else 0.0
        return self.stats.once_tried(arm, lane, -(pulls * divergence + quick_log(pulls)))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.stats.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            self.best_mean[lane] = -math.inf
        for arm in range(len(self.stats.mean)):
            for lane in lanes:
                mean, best = self.stats.mean[arm, lane], self.best_mean[lane]
                self.best_mean[lane] = mean if (mean > best) & (self.stats.pulls[arm, lane] > 0.0) else best

    def derive(self, lanes: range) -> None:
        self.settle(lanes)

    def counts_suffice(self) -> bool:
        return True


class IMED(Agent):
    """Plays each arm once, then the lowest N·kl(Q, best Q) + ln N (Honda and Takemura, 2015).

    Its scores are those indices negated.

    Args:
        rewards, noise_std: as for `KLUCB`.

    >>> agent = IMED(2, seed=0)
    >>> agent.update(0, 0.2)
    >>> agent.update(1, 0.9)
    >>> agent.act()
    1
    """

    effort = 8

    def __init__(
        self,
        arms: Arms,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        family = reward_family(self, rewards, noise_std)
        self.state = IMEDIndex(sample_means(self), self.per_run(), family)
