"""The agents that `bandit-gym compare` races on contextual problems, and the sizes that they need."""

from collections.abc import Container
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from bandit_gym.core.checks import InputError
from bandit_gym.envs import BanditEnv, BanditVectorEnv, WheelBandit

_SAMPLE_SIZE = 256
_PRIOR_DEVIATIONS = 2  # An untrained prediction is this many times as uncertain as a reward.


def feature_agents(env: BanditEnv) -> dict[str, dict[str, Any]]:
    """Agent settings by name. Each agent learns the rewards' scale, so only the features' is measured."""
    shared, intercept = getattr(env, "arm_features", False), isinstance(env, WheelBandit)
    contexts, _ = BanditVectorEnv(env, _SAMPLE_SIZE).reset(seed=0)
    squared_length = np.square(contexts).sum(axis=1).mean() / (env.n_arms if shared else 1) + intercept
    ridge = float(f"{squared_length / _PRIOR_DEVIATIONS**2:.2g}")
    model = {"ridge": ridge, "intercept": intercept}
    agents: dict[str, dict[str, Any]] = {
        "linear greedy": {"type": "LinEpsilonGreedy", "epsilon": 0, **model},
        "linear ε-greedy": {"type": "LinEpsilonGreedy", **model},
        "LinUCB": {"type": "LinUCB", "alpha": 1, "adaptive": True, **model},
        "curious LinUCB": {"type": "LinUCB", "alpha": 2, "adaptive": True, **model},
        "LinTS": {"type": "LinTS", "scale": 0.5, "adaptive": True, **model},
        "SquareCB": {"type": "SquareCB", **model},
    }
    if env.reward_bounds[0] >= 0 and env.reward_bounds[1] <= 1:
        agents["LogisticTS"] = {"type": "LogisticTS", "scale": 0.5, **model, "ridge": ridge / 4}
    return agents


def by_context(agents: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The same agents, with a copy for each discrete context."""
    return {f"{name} by context": {"type": "PerContext", "agent": agent} for name, agent in agents.items()}


def context_arguments(env: BanditEnv, taken: Container[str], given: dict[str, Any]) -> dict[str, Any]:
    """An agent's arguments, with those of `n_contexts`, `dim` and `shared` that it takes filled in."""
    space, size = env.observation_space, env.problem.context_size
    known: dict[str, Any] = {}
    if "n_contexts" in taken:
        if not size or not isinstance(space, Discrete):
            raise InputError("it needs discrete contexts; use CB-Discrete-v0, or for features use LinUCB")
        known["n_contexts"] = int(space.n)
    if "dim" in taken:
        if not size or not space.shape:
            raise InputError("it needs features; use CB-Linear-v0, or for discrete contexts use PerContext")
        if "shared" in taken:
            known["shared"] = given.get("shared", getattr(env, "arm_features", False))
        known["dim"] = size // env.n_arms if known.get("shared") else size
    return known | given
