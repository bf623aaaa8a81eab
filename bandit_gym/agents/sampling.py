"""Thompson sampling: draw a mean for each arm from its posterior, and play the largest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.forgetting import FadingSums, fading_sums
from bandit_gym.agents.posteriors import BetaPosterior, beta_posterior, normal_gamma_posterior
from bandit_gym.core.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm
from bandit_gym.core.random import Rng
from bandit_gym.planning.best_arm import BestArmChances


@compiled
class FadingBetaPosterior(NamedTuple):
    """The evidence fades, and the prior stays."""

    prior_alpha: PerArm
    prior_beta: PerArm
    memory: FadingSums

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        successes = self.memory.total[arm, lane]
        failures = self.memory.pulls[arm, lane] - successes
        return rng.beta(self.prior_alpha[arm, lane] + successes, self.prior_beta[arm, lane] + failures)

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

    reward_bounds = (0.0, 1.0)

    def __init__(
        self, arms: Arms, prior: ArrayLike = (1, 1), discount: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        posterior, memory = beta_posterior(self, prior), fading_sums(self, discount)
        self.state = posterior if memory.discount == 1 else FadingBetaPosterior(*posterior, memory)

    def _count_rule(self, horizon: int) -> Callable[[Array], Array] | None:
        if not isinstance(self.state, BetaPosterior):
            return None
        return BestArmChances(np.hstack([self.state.alpha, self.state.beta]), pulls=horizon - 1)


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

    def __init__(
        self, arms: Arms, prior_mean: float = 0.0, prior_std: float = 1.0, *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = normal_gamma_posterior(self, prior_mean, prior_std)
