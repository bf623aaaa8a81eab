"""The conjugate posteriors that several agents share."""

import math
from typing import Any, NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Derived,
    PerArm,
    StudentT,
    compiled,
)
from bandit_gym.agents.models.discounted_sums import DiscountedSums
from bandit_gym.core import checks
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.random.distributions import HintedBeta


@compiled
class BetaPosterior(NamedTuple):
    """Beta(α, β) over each arm's success rate."""

    alpha: PerArm
    beta: PerArm
    small_prior: Any  # Whether a shape starts below 1, for which the sampler has another path.

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.alpha[arm, lane] += reward
        self.beta[arm, lane] += 1.0 - reward

    def mean_distribution(self, arm: int, lane: int) -> HintedBeta:
        return HintedBeta(self.alpha[arm, lane], self.beta[arm, lane], self.small_prior)


def beta_posterior(agent: Agent, prior: object) -> BetaPosterior:
    shapes = agent.live_runtime.labels.beta_prior(prior)
    return BetaPosterior(agent.per_arm(shapes[:, 0]), agent.per_arm(shapes[:, 1]), Constant(shapes.min() < 1))


@compiled
class DiscountedBetaPosterior(NamedTuple):
    """The evidence fades, and the prior stays."""

    prior: Derived[BetaPosterior]
    sums: DiscountedSums

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.sums.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        self.sums.settle(lanes)

    def mean_distribution(self, arm: int, lane: int) -> HintedBeta:
        prior, successes = self.prior.mean_distribution(arm, lane), self.sums.total[arm, lane]
        failures = self.sums.pulls[arm, lane] - successes
        return HintedBeta(prior.alpha + successes, prior.beta + failures, prior.often_small)


@compiled
class NormalGammaPosterior(NamedTuple):
    """Precision τ ~ Gamma(a, rate b) and mean μ ~ N(θ, 1/(nτ)), where a = (n + 1)/2."""

    theta: PerArm
    n: PerArm
    b: PerArm

    def observe(self, arm: int, lane: int, reward: float) -> None:
        n, surprise = self.n[arm, lane], reward - self.theta[arm, lane]
        step = surprise / (n + 1.0)
        self.b[arm, lane] += 0.5 * n * surprise * step
        self.theta[arm, lane] += step
        self.n[arm, lane] = n + 1.0

    def mean_distribution(self, arm: int, lane: int) -> StudentT:
        """With the precision integrated out."""
        n = self.n[arm, lane]
        return StudentT(self.theta[arm, lane], math.sqrt(2.0 * self.b[arm, lane] / (n * (n + 1.0))), n + 1.0)


def normal_gamma_posterior(agent: Agent, prior_mean: float, prior_std: float) -> NormalGammaPosterior:
    return NormalGammaPosterior(
        theta=agent.per_arm(checks.number("prior_mean", prior_mean)),
        n=agent.per_arm(1.0),
        b=agent.per_arm(checks.positive("prior_std", prior_std) ** 2),
    )
