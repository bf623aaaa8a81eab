"""A native `VecEnv`, for Stable-Baselines3 to train on."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array
from bandit_gym.envs import BanditVectorEnv, InformationSpace, InformationVectorEnv
from bandit_gym.envs.make import make_env
from bandit_gym.envs.wrapper_stack import Env, wrappers_of

_PER_EPISODE = ("means", "optimal_mean", "pulls")


class BanditVecEnv(VecEnv):
    """Many episodes in one compiled step. It gives the same episodes as a `DummyVecEnv` of `env`.

    Args:
        env: an id, or one of our environments, under no wrapper but `InformationState`.
        arguments: for `gym.make`, with an id.

    >>> BanditVecEnv("MAB-BayesBernoulli-v0", 256, horizon=25).reset().shape
    (256, 5)
    """

    def __init__(self, env: Env | str, n_envs: int, **arguments: Any) -> None:
        if isinstance(env, str):
            env = make_env(env, **arguments)
        elif arguments:
            raise InputError(f"env is already made, so {shown(arguments)} would be lost; give its id")
        observes_posterior = isinstance(getattr(env, "observation_space", None), InformationSpace)
        form = InformationVectorEnv if observes_posterior else BanditVectorEnv
        self._env, self._episodes = env, form(env, n_envs, AutoresetMode.SAME_STEP)
        self._actions = np.zeros(0, np.int64)
        super().__init__(self._episodes.num_envs, env.observation_space, env.action_space)

    def reset(self) -> Array:
        observations, _ = self._episodes.reset(seed=self._seeds)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._episodes.step(self._actions)
        cut_short = bool(truncated[0])
        infos = [{"regret": gap, "TimeLimit.truncated": cut_short} for gap in info["regret"].tolist()]
        if "final_obs" in info:
            for each, last in zip(infos, info["final_obs"], strict=True):
                each["terminal_observation"] = last
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each episode's own `means`, `optimal_mean` or `pulls`, or a shared setting."""
        if attr_name in _PER_EPISODE:
            values = getattr(self._episodes, attr_name)
            return [values[index] for index in self._get_indices(indices)]
        return [self._env.get_wrapper_attr(attr_name) for _ in self._get_indices(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in _PER_EPISODE or self._env.has_wrapper_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise _not_separate(f"set {attr_name} on")

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise _not_separate(f"call {method_name} on")
        frames = self.get_images()
        return [frames[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        wrapped = any(isinstance(layer, wrapper_class) for layer in wrappers_of(self._env))
        return [wrapped for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return list(self._episodes.render() or [None] * self.num_envs)

    def close(self) -> None:
        self._episodes.close()


def _not_separate(action: str) -> InputError:
    return InputError(
        f"BanditVecEnv has no separate environments to {action}; make another, or a DummyVecEnv"
    )
