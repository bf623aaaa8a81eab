"""What the wrappers around an environment say about it."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

from bandit_gym.envs.base import BanditEnv

type Env = gym.Env[Any, Any]

ADDED_BY_MAKE = (
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)


def wrappers_of(env: Env) -> Iterator[Env]:
    """From the outermost inwards."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def is_bare(env: Env, *understood: type) -> bool:
    """Whether it is one of our bandits, under no wrappers but these and those that `gym.make` adds."""
    return (
        isinstance(env.unwrapped, BanditEnv)
        and is_built_in(env.unwrapped, "reset", "step")
        and all(type(layer) in ADDED_BY_MAKE + understood for layer in wrappers_of(env))
    )


def is_built_in(instance: object, *methods: str) -> bool:
    """Whether these methods are still ours, so that compiled code may stand in for them."""
    modules = (getattr(getattr(instance, method), "__module__", None) or "" for method in methods)
    return all(module.startswith("bandit_gym.") for module in modules)


def declared_horizon(env: Env) -> int | None:
    """The shortest of the time limits and, for one of our bandits, its horizon."""
    limits = [layer._max_episode_steps for layer in wrappers_of(env) if isinstance(layer, wrappers.TimeLimit)]
    limit = min(limits, default=None)
    return env.unwrapped.steps_within(limit) if isinstance(env.unwrapped, BanditEnv) else limit
