"""The conjugate posteriors that several agents share."""

from typing import NamedTuple

from bandit_gym.agents.base import Agent
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import PerArm


@compiled
class BetaPosterior(NamedTuple):
    """Beta(α, β) over each arm's success rate."""

    alpha: PerArm
    beta: PerArm

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.alpha[arm, lane] += reward
        self.beta[arm, lane] += 1.0 - reward


def beta_posterior(agent: Agent, prior: object) -> BetaPosterior:
    alpha, beta = agent._labels.beta_prior(prior).T
    return BetaPosterior(agent.per_arm(alpha), agent.per_arm(beta))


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


def normal_gamma_posterior(agent: Agent, prior_mean: float, prior_std: float) -> NormalGammaPosterior:
    return NormalGammaPosterior(
        theta=agent.per_arm(checks.number("prior_mean", prior_mean)),
        n=agent.per_arm(1.0),
        b=agent.per_arm(checks.positive("prior_std", prior_std) ** 2),
    )
