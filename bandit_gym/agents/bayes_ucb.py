"""Upper confidence bounds from a posterior: Bayes-UCB's quantile, and the Gaussian form of Rao and Jelvis."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerArm,
    PerRun,
    Rng,
    compiled,
    draws,
    steady,
)
from bandit_gym.agents.models.beta_quantile import BetaQuantiles, medians
from bandit_gym.agents.models.conjugate import (
    BetaPosterior,
    NormalGammaPosterior,
    beta_posterior,
    normal_gamma_posterior,
)
from bandit_gym.core import checks
from bandit_gym.core.special import half_gamma_ratio


@draws(NOTHING)
@compiled
class BayesUCBIndex(NamedTuple):
    posterior: BetaPosterior
    steps: PerRun
    upper: Derived[BetaQuantiles]

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.upper.quantile(arm, lane)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)
        self.steps[lane] += 1.0
        self.upper.set_tail(lane, self.steps[lane] + 1.0)
        self.upper.renew(self.posterior, arm, lane)

    def settle(self, lanes: range) -> None:
        self.upper.settle(self.posterior, lanes)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.upper.set_tail(lane, self.steps[lane] + 1.0)
            for arm in range(len(self.posterior.alpha)):
                self.upper.renew_surely(self.posterior, arm, lane)

    def counts_suffice(self) -> bool:
        return True


class BetaUCB(Agent):
    """At step t, plays the highest 1 − 1/t quantile of the Beta posteriors (Kaufmann et al., 2012).

    The first step, where that would be 0 for every arm, takes the median.

    Args:
        prior: (α, β) for all arms, or a pair for each, from 0.01 to 10⁹.

    >>> agent = BetaUCB(2, seed=0)
    >>> for _ in range(3):
    ...     agent.update(0, 1.0)
    >>> agent.scores().round(4).tolist()
    [0.9306, 0.75]
    """

    effort = 16
    reward_bounds = (0.0, 1.0)

    def __init__(self, arms: Arms, prior: ArrayLike = (1, 1), *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        posterior = beta_posterior(self, prior)
        checks.array("prior", prior, checks.depth(prior), 0.01, 1e9)
        self.state = BayesUCBIndex(posterior, self.per_run(), medians(self, posterior))


@steady
@draws(NOTHING)
@compiled
class CredibleIndex(NamedTuple):
    posterior: NormalGammaPosterior
    bound: Derived[PerArm]
    prior_bound: float
    c: float

    def upper_bound(self, arm: int, lane: int) -> float:
        """θ + c·√(b/n)·Γ(a − ½)/Γ(a), where a − ½ = n/2."""
        theta, n, b = self.posterior
        spread = math.sqrt(b[arm, lane] / n[arm, lane]) * half_gamma_ratio(0.5 * n[arm, lane])
        return float(theta[arm, lane] + self.c * spread)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.bound[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)
        self.bound[arm, lane] = self.upper_bound(arm, lane)

    def derive(self, lanes: range) -> None:
        for arm in range(len(self.bound)):
            for lane in lanes:
                is_tried = self.posterior.n[arm, lane] > 1.0
                self.bound[arm, lane] = self.upper_bound(arm, lane) if is_tried else self.prior_bound


class BayesianUCB(Agent):
    """Plays the highest posterior expectation of μ + cσ/√n (Rao and Jelvis, 2022).

    Args:
        c: how many standard errors to add.
        prior_mean, prior_std: as for `GaussianThompson`.

    >>> agent = BayesianUCB(2, seed=0)
    >>> agent.update(0, 0.0)
    >>> agent.act()
    1
    """

    def __init__(
        self,
        arms: Arms,
        c: float = 2.0,
        prior_mean: float = 0.0,
        prior_std: float = 1.0,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        posterior = normal_gamma_posterior(self, prior_mean, prior_std)
        c = checks.number("c", c, low=0)
        bound = float(prior_mean) + c * float(prior_std) * math.sqrt(math.pi)
        self.state = CredibleIndex(posterior, self.per_arm(bound), bound, c)
