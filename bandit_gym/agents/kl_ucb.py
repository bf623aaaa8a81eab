"""KL-UCB: the highest mean that the Kullback-Leibler divergence from an arm's rewards still allows."""

from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    Rng,
    compiled,
    draws,
    quick_log,
)
from bandit_gym.agents.models.divergences import Bernoulli, Gaussian, reward_family
from bandit_gym.agents.models.kl_bounds import KLBounds, kl_bounds
from bandit_gym.agents.models.sample_means import SampleMeans, sample_means
from bandit_gym.core import checks


@draws(NOTHING)
@compiled
class KLUCBIndex(NamedTuple):
    stats: SampleMeans
    bounds: Derived[KLBounds]
    c: float

    def allowance(self, lane: int) -> float:
        """ln t + c ln ln t"""
        log_t = self.stats.log_steps[lane]
        return float(log_t + self.c * quick_log(max(log_t, 1.0)))

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        """The highest q with N·kl(Q, q) within the allowance."""
        return self.stats.once_tried(arm, lane, self.bounds.highest_mean(arm, lane))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.stats.observe(arm, lane, reward)
        self.bounds.allow(lane, self.allowance(lane))
        self.bounds.renew(self.stats, arm, lane)

    def settle(self, lanes: range) -> None:
        self.bounds.settle(self.stats, lanes)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.bounds.allow(lane, self.allowance(lane))
        self.bounds.renew_all(self.stats, lanes)

    def counts_suffice(self) -> bool:
        return True


def kl_ucb_index(agent: Agent, family: Bernoulli | Gaussian, c: float = 0.0) -> KLUCBIndex:
    return KLUCBIndex(sample_means(agent), kl_bounds(agent, family), checks.number("c", c, 0, 1000))


class KLUCB(Agent):
    """Plays each arm once, then the highest q with N·kl(Q, q) ≤ ln t + c ln ln t (Garivier and Cappé, 2011).

    Args:
        c: the proof needs 3, and the authors advise 0.
        rewards: "bernoulli", which serves any rewards from 0 to 1, or "gaussian".
        noise_std: the standard deviation of Gaussian rewards; 1 by default.

    >>> agent = KLUCB(2, seed=0)
    >>> agent.update(0, 0.0)
    >>> agent.update(1, 1.0)
    >>> agent.scores().round(6).tolist()
    [0.5, 1.0]
    """

    effort = 4

    def __init__(
        self,
        arms: Arms,
        c: float = 0.0,
        rewards: str = "bernoulli",
        noise_std: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = kl_ucb_index(self, reward_family(self, rewards, noise_std), c)
