"""What `evaluate` needs to know of an environment: ours, ours under wrappers, or another package's."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium import wrappers

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.envs import BanditEnv

Env: TypeAlias = gym.Env[Any, Any]
OptimalMean: TypeAlias = float | Callable[[Any], float]

_LONGEST_UNDECLARED_EPISODE = 1_000_000
_ADDED_BY_MAKE = (
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)


@dataclass(frozen=True)
class Arena:
    """
    Attributes:
        bandit: the inner environment, if it is one of ours.
        bare: whether `bandit`'s compiled problem is all there is to the environment.
    """

    env: Env
    name: str
    n_actions: int
    horizon: int
    bandit: BanditEnv | None
    bare: bool
    optimal_mean: OptimalMean | None

    @property
    def by_rank(self) -> bool:
        """Whether an arm's number means nothing from one run to the next."""
        return self.bandit is not None and self.bandit.redrawn


def make_env(env_id: str, **arguments: Any) -> Env:
    """`gym.make`, with the nearest known ids for an unknown one."""
    if ":" not in env_id and env_id not in gym.registry:
        try:
            gym.spec(env_id)
        except gym.error.Error:
            checks.choice("environment", env_id, (name for name in gym.registry if _is_ours(name)))
    return gym.make(env_id, **arguments)


def _is_ours(env_id: str) -> bool:
    return str(gym.registry[env_id].entry_point).startswith("bandit_gym.")


def survey(env: Env | str, optimal_mean: OptimalMean | None) -> Arena:
    env = make_env(env) if isinstance(env, str) else env
    if not isinstance(env, gym.Env):
        raise InputError(f"env is {shown(env)}; give an id, or one environment from gym.make")
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(f"the action space is {env.action_space}; a bandit needs a Discrete one")
    inner = env.unwrapped
    name = inner.spec.id if inner.spec else type(inner).__name__
    layers = list(_wrappers(env))
    limits = [layer._max_episode_steps for layer in layers if isinstance(layer, wrappers.TimeLimit)]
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
    else:
        limits.append(bandit.horizon)
    bare = (
        bandit is not None
        and all(type(layer) in _ADDED_BY_MAKE for layer in layers)
        and is_built_in(bandit, "reset", "step")
    )
    longest = min(limits, default=_LONGEST_UNDECLARED_EPISODE)
    horizon = longest if bare else _episode_length(env, name, longest)
    return Arena(env, name, int(env.action_space.n), horizon, bandit, bare, optimal_mean)


def is_built_in(instance: object, *methods: str) -> bool:
    """Whether these methods are still ours, so that compiled code may stand in for them."""
    modules = (getattr(getattr(instance, method), "__module__", None) or "" for method in methods)
    return all(module.startswith("bandit_gym.") for module in modules)


def fresh_copy(env: Env) -> Env:
    """A copy for one run, so that no wrapper carries anything from one run into the next."""
    try:
        return copy.deepcopy(env)
    except TypeError as error:
        raise InputError(f"each run needs a copy of {env}, but: {error}; give it a __deepcopy__") from None


def _wrappers(env: Env) -> Iterator[Env]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _episode_length(env: Env, name: str, longest: int) -> int:
    """Play one episode, since Gymnasium has no way to declare its length."""
    env = fresh_copy(env)
    env.reset(seed=0)
    env.action_space.seed(0)
    action = env.action_space.sample()
    for step in range(1, longest + 1):
        if any(env.step(action)[2:4]):
            return step
    raise InputError(f"{name} has not ended after {longest:,} steps; wrap it in gymnasium.wrappers.TimeLimit")
