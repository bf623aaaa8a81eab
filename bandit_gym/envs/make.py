"""Makes an environment from its id."""

from typing import Any

import gymnasium as gym

from bandit_gym.core import checks
from bandit_gym.envs.wrapper_stack import Env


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
