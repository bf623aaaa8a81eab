"""The arguments that the agents on a ridge model share."""

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.models.ridge import MAX_DIM, Ridge, new_ridge
from bandit_gym.core import checks

MAX_CONTEXT = 10**7


class LinearAgent(Agent):
    """An agent on a ridge model.

    Args:
        dim: the number of features.
        ridge: the prior precision of each weight.
        discount: the forgetting factor. Each update multiplies the weight of all earlier ones by it.
        shared: one model for all arms. A context then has a row of `dim` features for each arm.
        intercept: whether to add a feature that is always 1.
        adaptive: for `LinUCB` and `LinTS`, whether to measure `alpha` or `scale` in each arm's own
            noise, learned from its errors, and not in the rewards' units.
    """

    def _model(
        self, dim: int, ridge: float, discount: float, shared: bool, intercept: bool, adaptive: bool = False
    ) -> Ridge:
        self._set_context_size(dim, checks.flag("shared", shared))
        return new_ridge(self.n_arms, dim, ridge, discount, shared, intercept, adaptive)

    def _set_context_size(self, dim: int, shared: bool) -> None:
        self.has_context_row_per_arm = shared
        size = checks.whole("dim", dim, 1, MAX_DIM) * (self.n_arms if shared else 1)
        self.context_size = checks.whole("arms × dim", size, 1, MAX_CONTEXT)

    def _generator(self, purpose: int) -> np.random.Generator:
        """For learning in Python. It depends on the agent's seed, so `reseed` fixes it too."""
        return np.random.default_rng([self.random_stream.key, purpose])
