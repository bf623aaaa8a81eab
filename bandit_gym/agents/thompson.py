"""Thompson sampling: draw a mean for each arm from its posterior, and play the largest."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws, plain_beta
from bandit_gym.agents.models.conjugate import (
    BetaPosterior,
    NormalGammaPosterior,
    beta_posterior,
    normal_gamma_posterior,
)
from bandit_gym.agents.nonstationary import FadingSums, fading_sums
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm
from bandit_gym.core.random import BETA, STUDENT_T, Rng
from bandit_gym.planning.best_arm import BestArmChances


@plain_beta
@draws(BETA)
@compiled
class BetaDraws(NamedTuple):
    posterior: BetaPosterior
    small_prior: bool

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        alpha, beta = self.beta_shapes(arm, lane)
        return rng.beta_if_small(alpha, beta, self.small_prior)

    def beta_shapes(self, arm: int, lane: int) -> tuple[float, float]:
        return self.posterior.alpha[arm, lane], self.posterior.beta[arm, lane]

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)


@draws(BETA)
@compiled
class FadingBetaDraws(NamedTuple):
    """The evidence fades, and the prior stays."""

    prior_alpha: PerArm
    prior_beta: PerArm
    small_prior: bool
    memory: FadingSums

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        successes = self.memory.total[arm, lane]
        failures = self.memory.pulls[arm, lane] - successes
        alpha, beta = self.prior_alpha[arm, lane] + successes, self.prior_beta[arm, lane] + failures
        return rng.beta_if_small(alpha, beta, self.small_prior)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.memory.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        self.memory.settle(lanes)


class BetaThompson(Agent):
    """Thompson sampling (1933) for rewards from 0 to 1, with a Beta posterior an arm.

    Args:
        prior: (α, β) for all arms, or a pair for each.
        discount: below 1, every arm's successes and failures shrink by this factor at each update
            (Raj and Kalyani, 2017).

    >>> agent = BetaThompson(["old", "new"], seed=0)
    >>> for _ in range(20):
    ...     agent.update("old", 0)
    ...     agent.update("new", 1)
    >>> agent.act()
    'new'
    """

    effort = 8
    reward_bounds = (0.0, 1.0)

    def __init__(
        self, arms: Arms, prior: ArrayLike = (1, 1), discount: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        posterior, memory = beta_posterior(self, prior), fading_sums(self, discount)
        small: Any = Constant(np.min(posterior) < 1)
        self.state = (
            BetaDraws(posterior, small)
            if memory.discount == 1
            else FadingBetaDraws(*posterior, small, memory)
        )

    def _count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        if not isinstance(self.state, BetaDraws):
            return None
        return BestArmChances(np.hstack(self.state.posterior), pulls=horizon - 1)


@draws(STUDENT_T)
@compiled
class StudentDraws(NamedTuple):
    """With the precision integrated out, a mean's posterior is Student's t with n + 1 degrees of freedom."""

    posterior: NormalGammaPosterior
    scale: PerArm

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        theta, n, _ = self.posterior
        return float(theta[arm, lane] + self.scale[arm, lane] * rng.student_t(n[arm, lane] + 1.0))

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)
        _, n, b = self.posterior
        self.scale[arm, lane] = math.sqrt(2.0 * b[arm, lane] / (n[arm, lane] * (n[arm, lane] + 1.0)))


class GaussianThompson(Agent):
    """Thompson sampling for Gaussian rewards of unknown mean and variance (Rao and Jelvis, 2022).

    Args:
        prior_mean: the guess of each arm's mean, with the weight of one pull.
        prior_std: the guess of the rewards' standard deviation.

    >>> agent = GaussianThompson(2, seed=0)
    >>> for _ in range(20):
    ...     agent.update(0, -3.0)
    ...     agent.update(1, 4.5)
    >>> agent.act()
    1
    """

    effort = 8

    def __init__(
        self, arms: Arms, prior_mean: float = 0.0, prior_std: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = StudentDraws(
            normal_gamma_posterior(self, prior_mean, prior_std), self.per_arm(prior_std)
        )
