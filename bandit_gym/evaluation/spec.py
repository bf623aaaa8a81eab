"""What `evaluate` needs to know of an environment: ours, ours under wrappers, or another package's."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.envs import BanditEnv
from bandit_gym.envs.engine import Problem
from bandit_gym.envs.information_state import InformationState, observers
from bandit_gym.envs.make import make_env
from bandit_gym.envs.wrapper_stack import Env, declared_horizon, is_bare

type OptimalMean = float | Callable[[Any], float]

_LONGEST_UNDECLARED_EPISODE = 1_000_000


@dataclass(frozen=True)
class EnvironmentSpec:
    """
    Attributes:
        bandit: the inner environment, if it is one of ours.
        bare: whether `bandit`'s compiled problem is all there is to the rewards. An
            information state may be observed on top, since built-in agents do not look at it.
    """

    env: Env
    name: str
    n_actions: int
    horizon: int
    bandit: BanditEnv | None
    bare: bool
    optimal_mean: OptimalMean | None

    @property
    def problem(self) -> Problem:
        assert self.bandit is not None
        return self.bandit.problem_over(self.horizon)

    @property
    def best_arm(self) -> int:
        """The one arm that regret is measured against, or −1 for the best at each step."""
        return -1 if self.bandit is None else getattr(self.problem.means, "best_arm", -1)

    @property
    def by_rank(self) -> bool:
        """Whether an arm's number means nothing from one run to the next."""
        return self.bandit is not None and self.bandit.redrawn and not self.bandit.problem.context_size

    @property
    def has_steady_means(self) -> bool:
        """Whether the means are known and last an episode, so that there is a best arm to find."""
        if self.bandit is None:
            return False
        return not self.bandit.problem.context_size and not hasattr(self.bandit.problem.means, "next_mean")

    @property
    def context_size(self) -> int:
        if self.bandit is None:
            return math.prod(self.env.observation_space.shape or (0,))
        return self.bandit.problem.context_size


def spec_of(env: Env | str, optimal_mean: OptimalMean | None) -> EnvironmentSpec:
    env = make_env(env) if isinstance(env, str) else env
    if not isinstance(env, gym.Env):
        raise InputError(f"env is {shown(env)}; give an id, or one environment from gym.make")
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(f"the action space is {env.action_space}; a bandit needs a Discrete one")
    n_actions, env = int(env.action_space.n), _with_real_rewards(env)
    inner = env.unwrapped
    name = inner.spec.id if inner.spec else type(inner).__name__
    bandit = inner if isinstance(inner, BanditEnv) else None
    if bandit is None:
        if optimal_mean is None:
            raise InputError(
                f"{name} does not tell its best mean; give optimal_mean=, a number or a function of the env"
            )
        if not callable(optimal_mean):
            optimal_mean = checks.number("optimal_mean", optimal_mean)
    elif optimal_mean is not None:
        raise InputError(f"{name} knows its own best mean; leave optimal_mean out")
    bare = is_bare(env, InformationState)
    longest = declared_horizon(env) or _LONGEST_UNDECLARED_EPISODE
    horizon = longest if bare else _episode_length(env, name, longest)
    if bandit is not None and horizon < longest and bandit.problem_over(horizon) is not bandit.problem:
        env = gym.wrappers.TimeLimit(env, horizon)  # From which alone the bandit can learn of its early end.
    return EnvironmentSpec(env, name, n_actions, horizon, bandit, bare, optimal_mean)


def fresh_copy(env: Env) -> Env:
    """A copy for one run, so that no wrapper carries anything from one run into the next."""
    try:
        return copy.deepcopy(env)
    except TypeError as error:
        raise InputError(f"each run needs a copy of {env}, but: {error}; give it a __deepcopy__") from None


def _with_real_rewards(env: Env) -> Env:
    if any(observer.posterior_reward for observer in observers(env)):
        env = fresh_copy(env)
        for observer in observers(env):
            observer.posterior_reward = False
    return env


def _episode_length(env: Env, name: str, longest: int) -> int:
    """Play one episode, since Gymnasium has no way to declare its length."""
    env = fresh_copy(env)
    env.reset(seed=0)
    env.action_space.seed(0)
    action = env.action_space.sample()
    for step in range(1, longest + 1):
        if len(outcome := env.step(action)) != 5:
            raise InputError(
                f"{name}.step gives {len(outcome)} values; Gymnasium's gives the observation, the reward, "
                "terminated, truncated and the info"
            )
        if any(outcome[2:4]):
            return step
    raise InputError(f"{name} has not ended after {longest:,} steps; wrap it in gymnasium.wrappers.TimeLimit")
