"""A Bernoulli bandit as a Markov decision process whose state is the posterior (Bellman, 1956)."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array, new_turn
from bandit_gym.envs.base import BanditEnv, checked_action, reset_needed
from bandit_gym.envs.beliefs import InformationSpace
from bandit_gym.envs.beta_posteriors import BetaPosteriors
from bandit_gym.envs.stationary import BernoulliBandit
from bandit_gym.envs.vector import BanditVectorEnv
from bandit_gym.envs.wrapper_stack import Env, declared_horizon, is_bare, wrappers_of


class InformationState(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Observe each arm's Beta posterior and the steps left, on any bandit that pays 0 or 1.

    The episode ends with `terminated`, since nothing lies beyond a state with no steps left.
    `bandit_gym.planning.transitions` gives the transition probabilities.

    Args:
        env: one of our bandits, or another package's with a `TimeLimit` or a `horizon` attribute.
        prior: (α, β) for all arms, or a pair for each. By default the environment's own, else (1, 1).
        encoding: "counts" or "moments"; see `InformationSpace`.
        posterior_reward: pay the chosen arm's posterior mean in place of the outcome. That has the
            same expectation under the prior and less noise. `evaluate` always uses the outcome.

    >>> env = InformationState(gym.make("MAB-Bernoulli-v0", probs=[0, 1], horizon=5))
    >>> env.reset(seed=0)[0].tolist()
    [1.0, 1.0, 1.0, 1.0, 5.0]
    >>> env.step(1)[0].tolist()
    [1.0, 1.0, 2.0, 1.0, 4.0]
    """

    observation_space: InformationSpace  # type: ignore[override]

    def __init__(
        self,
        env: Env,
        prior: ArrayLike | None = None,
        encoding: str = "counts",
        posterior_reward: bool = False,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise InputError(f"env is {shown(env)}; give one environment from gym.make")
        if not isinstance(actions := env.action_space, gym.spaces.Discrete) or actions.start != 0:
            raise InputError(f"the action space is {actions}; a bandit needs a Discrete one, from 0")
        inner = env.unwrapped
        # A wrapper may turn other rewards into 0 and 1. Then `step` checks each one.
        if is_bare(env) and isinstance(inner, BanditEnv) and not inner.binary_rewards:
            raise InputError(
                f"{type(inner).__name__} pays rewards other than 0 or 1; wrap a Bernoulli bandit, "
                "such as MAB-Bernoulli-v0"
            )
        horizon = declared_horizon(env) or getattr(inner, "horizon", None)
        if horizon is None:
            raise InputError(f"{env} does not tell its horizon; wrap it in gymnasium.wrappers.TimeLimit")
        gym.utils.RecordConstructorArgs.__init__(
            self, prior=prior, encoding=encoding, posterior_reward=posterior_reward
        )
        super().__init__(env)
        self.horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        self.n_arms = int(actions.n)
        if prior is None:
            prior = inner.prior if isinstance(inner, BernoulliBandit) else (1, 1)
        self.observation_space = InformationSpace(self.n_arms, self.horizon, prior, encoding)
        self.prior = self.observation_space.prior
        self.posterior_reward = checks.flag("posterior_reward", posterior_reward)
        self._posteriors = BetaPosteriors(self.observation_space, new_turn(1))
        self._started, self._steps_left = False, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._posteriors.begin()
        self._started, self._steps_left = True, self.horizon
        return self._posteriors.observations[0].copy(), info

    def step(self, action: Any) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise reset_needed(self._started, self.horizon)
        arm, posteriors = checked_action(action, self.n_arms), self._posteriors
        _, outcome, terminated, truncated, info = self.env.step(arm)
        posteriors.learn_one(arm, outcome)
        self._steps_left -= 1
        if not self._steps_left:
            terminated, truncated = True, False
        reward = posteriors.expected_reward.item() if self.posterior_reward else float(outcome)
        return posteriors.observations[0].copy(), reward, terminated, truncated, info


class BayesBernoulliBandit(BernoulliBandit):
    """`MAB-BayesBernoulli-v0`: the `InformationState` of arms that each episode draws from the prior.

    The action is the arm, the observation is an `InformationSpace`'s, and `info["regret"]` is the
    best mean less the chosen arm's. The episode is terminated after `horizon` steps.

    Args:
        prior: (α, β) for all arms, or a pair for each.
        encoding, posterior_reward: as for `InformationState`.
        problem_seed: draws the arms once and for all. A learner can then memorise the best one.
    """

    observation_space: InformationSpace

    def __init__(
        self,
        n_arms: int = 2,
        *,
        horizon: int = 50,
        prior: ArrayLike = (1, 1),
        encoding: str = "counts",
        posterior_reward: bool = False,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(
            n_arms=n_arms, prior=prior, horizon=horizon, problem_seed=problem_seed, render_mode=render_mode
        )
        self.observation_space = InformationSpace(self.n_arms, self.horizon, self.prior, encoding)
        self.posterior_reward = checks.flag("posterior_reward", posterior_reward)
        self._posteriors = BetaPosteriors(self.observation_space, new_turn(1))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        _, info = super().reset(seed=seed, options=options)
        self._posteriors.begin()
        return self._posteriors.observations[0].copy(), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        _, outcome, _, ended, info = super().step(action)
        posteriors = self._posteriors
        posteriors.learn_one(self._arm[0], outcome)
        reward = posteriors.expected_reward.item() if self.posterior_reward else outcome
        return posteriors.observations[0].copy(), reward, ended, False, info


class InformationVectorEnv(BanditVectorEnv):
    """The vector form of `MAB-BayesBernoulli-v0`, or of an `InformationState` of one of our bandits."""

    _understood_wrappers = (InformationState,)

    def __init__(
        self, env: Env, num_envs: int, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    ) -> None:
        super().__init__(env, num_envs, autoreset_mode)
        if not observers(env):
            raise InputError(f"{env} observes no posterior; wrap it in InformationState")
        observer = observers(env)[0]
        self._terminates = self.horizon == observer.horizon  # A time limit may come first.
        self.posterior_reward = observer.posterior_reward
        self._posteriors = BetaPosteriors(observer.observation_space, self._simulation.turn)

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        self._posteriors.follow(self._simulation.turn)  # Each may have had to copy it.

    def _begin(self) -> None:
        super()._begin()
        self._posteriors.begin()

    def _advance(self) -> Array:
        outcomes = super()._advance()
        self._posteriors.learn()
        return self._posteriors.expected_reward.copy() if self.posterior_reward else outcomes

    def _observe(self) -> Array:
        return self._posteriors.observations.copy()


def observers(env: Env) -> list[InformationState | BayesBernoulliBandit]:
    """The layers of an environment that observe an information state, from the outermost inwards."""
    layers = [*wrappers_of(env), env.unwrapped]
    return [layer for layer in layers if isinstance(layer, InformationState | BayesBernoulliBandit)]


def draws_from_prior(env: Env) -> bool:
    """Whether each episode draws its arms from the prior that the observations start at.

    Only then is `optimal_value` the most that a learner can expect.
    """
    bandit, space = env.unwrapped, env.observation_space
    return (
        isinstance(bandit, BernoulliBandit)
        and isinstance(space, InformationSpace)
        and bandit.redrawn
        and np.array_equal(bandit.prior, space.prior)
    )
