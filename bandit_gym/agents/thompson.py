"""Thompson sampling: draw a mean for each arm from its posterior, and play the largest.

The posteriors and their updates are in `models/conjugate.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    BETA,
    STUDENT_T,
    Array,
    Derived,
    Distribution,
    PerArm,
    StudentT,
    compiled,
    draws,
    steady,
)
from bandit_gym.agents.models.conjugate import (
    BetaPosterior,
    DiscountedBetaPosterior,
    NormalGammaPosterior,
    beta_posterior,
    normal_gamma_posterior,
)
from bandit_gym.agents.models.discounted_sums import discounted_sums
from bandit_gym.planning.best_arm import BestArmChances


@steady
@draws(BETA)
@compiled
class BetaSampling(NamedTuple):
    posterior: BetaPosterior | DiscountedBetaPosterior

    def score_distribution(self, arm: int, lane: int) -> Distribution:
        return self.posterior.mean_distribution(arm, lane)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)


@draws(BETA)
@compiled
class DiscountedBetaSampling(BetaSampling):
    posterior: DiscountedBetaPosterior

    def settle(self, lanes: range) -> None:
        self.posterior.settle(lanes)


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
        posterior, sums = beta_posterior(self, prior), discounted_sums(self, discount)
        if sums.discount == 1:
            self.state = BetaSampling(posterior)
        else:
            self.state = DiscountedBetaSampling(DiscountedBetaPosterior(posterior, sums))

    def count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        posterior = self.state.posterior
        if type(self.state) is not BetaSampling:
            return None
        return BestArmChances(np.hstack([posterior.alpha, posterior.beta]), pulls=horizon - 1)


@draws(STUDENT_T)
@compiled
class StudentSampling(NamedTuple):
    posterior: NormalGammaPosterior
    scale: Derived[PerArm]  # Kept, since it takes a division and a root.

    def score_distribution(self, arm: int, lane: int) -> StudentT:
        location, _, freedom = self.posterior.mean_distribution(arm, lane)
        return StudentT(location, self.scale[arm, lane], freedom)

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.posterior.observe(arm, lane, reward)
        self.scale[arm, lane] = self.posterior.mean_distribution(arm, lane).scale

    def derive(self, lanes: range) -> None:
        for arm in range(len(self.scale)):
            for lane in lanes:
                self.scale[arm, lane] = self.posterior.mean_distribution(arm, lane).scale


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
        self.state = StudentSampling(
            normal_gamma_posterior(self, prior_mean, prior_std), self.per_arm(prior_std)
        )
