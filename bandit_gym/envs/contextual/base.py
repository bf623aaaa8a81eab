"""The Gymnasium interface of contextual problems."""

from typing import Any

import gymnasium as gym

from bandit_gym.core import checks
from bandit_gym.envs.base import BanditEnv

MAX_PARAMETERS = 10**7


class ContextualBandit(BanditEnv):
    """A bandit that shows a context before each step. The means, and so the regret, depend on it.

    The contexts do not depend on the arms played, and `problem_seed` does not fix them.
    """

    def __init__(
        self,
        means: Any,
        noise: Any,
        n_arms: int,
        contexts: gym.Space[Any],
        n_parameters: int = 0,
        **common: Any,
    ) -> None:
        super().__init__(means, noise, n_arms, random_means=n_parameters > 0, **common)
        checks.whole("the number of hidden parameters", n_parameters, 0, MAX_PARAMETERS)
        self.observation_space = contexts
        size = contexts.shape[0] if contexts.shape else 1
        self.problem = self.problem._replace(context_size=size, n_parameters=n_parameters)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        _, info = super().reset(seed=seed, options=options)
        return self._next_context(), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        _, reward, terminated, truncated, info = super().step(action)
        return self._next_context(), reward, terminated, truncated, info

    @property
    def constant_means(self) -> None:
        return None

    def _next_context(self) -> Any:
        simulation = self._present()
        simulation.pose[0].run()
        context = simulation.turn.context
        return context[:, 0].copy() if self.observation_space.shape else int(context[0, 0])
