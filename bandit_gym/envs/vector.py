"""Many episodes of a bandit side by side, stepped by the same compiled code as one."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bandit_gym.core import checks
from bandit_gym.core.attributes import Frozen
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array
from bandit_gym.envs import rendering
from bandit_gym.envs.base import BanditEnv, checked_action, draw_seeds, reset_needed
from bandit_gym.envs.engine import Simulation
from bandit_gym.envs.wrapper_stack import Env, declared_horizon, is_bare

MAX_ENVS = 10**7
MAX_CELLS = 10**8  # Arms, features and hidden parameters, over all episodes.


class BanditVectorEnv(VectorEnv[Any, Any, Any]):
    """What `gym.make_vec` returns. It gives the same episodes as a `SyncVectorEnv` of `env`.

    All episodes have the same length, so they end and restart together.

    Args:
        autoreset_mode: an `AutoresetMode` or its value: "NextStep", "SameStep" or "Disabled".
    """

    _understood_wrappers: tuple[type, ...] = ()
    n_arms: Any = Frozen("_simulation", "make a new one")
    horizon: Any = Frozen("_simulation", "make a new one, with horizon=")
    _terminates = False  # Whether an episode ends with `terminated`, in place of `truncated`.

    def __init__(
        self, env: Env, num_envs: int, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    ) -> None:
        if not isinstance(env, gym.Env) or not is_bare(env, *self._understood_wrappers):
            raise InputError(
                f"{env} is not a built-in bandit, or is under a wrapper that would be lost; "
                "use Gymnasium's SyncVectorEnv or Stable-Baselines3's DummyVecEnv"
            )
        bandit, horizon = env.unwrapped, declared_horizon(env)
        assert isinstance(bandit, BanditEnv)
        assert horizon is not None
        cells = bandit.n_arms + bandit.problem.context_size + bandit.problem.n_parameters
        self.num_envs = checks.whole("num_envs", num_envs, 1, min(MAX_ENVS, MAX_CELLS // cells))
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        self.autoreset_mode = AutoresetMode(
            checks.choice("autoreset_mode", mode, (known.value for known in AutoresetMode))
        )
        self.metadata = env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode, self.n_arms, self.horizon = env.render_mode, bandit.n_arms, horizon
        self.single_action_space = env.action_space
        self.single_observation_space = env.observation_space
        self.action_space = batch_space(env.action_space, self.num_envs)
        self.observation_space = batch_space(env.observation_space, self.num_envs)
        self._simulation = Simulation(bandit.problem_over(horizon), self.num_envs)
        self._started = False
        self._steps_left = 0

    @classmethod
    def of(
        cls,
        make_env: Callable[..., BanditEnv],
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> Self:
        env: Env = make_env(**arguments)
        if max_episode_steps is not None:
            env = gym.wrappers.TimeLimit(
                env, checks.whole("max_episode_steps", max_episode_steps, 1, checks.MAX_HORIZON)
            )
        return cls(env, num_envs, autoreset_mode)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start new episodes: from `seed`, `seed` + 1 and so on, or from a list with a seed for each."""
        if not np.all((options or {}).get("reset_mask", True)):
            raise InputError("reset_mask leaves some episodes out, but they run in step; reset them all")
        seeds = self._simulation.world.seed.copy()
        if not self._started:
            seeds = draw_seeds(self.np_random, self.num_envs)
        if np.iterable(seed):
            if len(listed := list(seed)) != self.num_envs:
                raise InputError(f"seed has {len(listed)} values; give one, or {self.num_envs}")
            for lane, given in enumerate(listed):
                if given is not None:
                    seeds[lane] = checks.seed("seed", given)
        elif seed is not None:
            first = checks.seed("seed", seed)
            super().reset(seed=first)
            seeds = np.arange(self.num_envs, dtype=np.uint64) + np.uint64(first)
        self._simulation.world.seed[:] = seeds
        self._begin()
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        count = self.num_envs
        none = np.zeros(count, bool)
        if not self._steps_left:
            if not self._started or self.autoreset_mode is AutoresetMode.DISABLED:
                raise reset_needed(self._started, self.horizon)
            self._begin()
            info = {"regret": np.zeros(count), "_regret": none.copy()}
            return self._observe(), np.zeros(count), none, none.copy(), info
        self._simulation.turn.arm[:] = self._checked(actions)
        rewards = self._advance()
        self._steps_left -= 1
        ended = none.copy() if self._steps_left else ~none
        infos: dict[str, Any] = {"regret": self._simulation.world.gap.copy(), "_regret": ~none}
        if not self._steps_left and self.autoreset_mode is AutoresetMode.SAME_STEP:
            infos |= {
                "final_obs": self._observe(),
                "_final_obs": ~none,
                "final_info": {key: value.copy() for key, value in infos.items()},
                "_final_info": ~none,
            }
            self._begin()
        terminated, truncated = (ended, none) if self._terminates else (none, ended)
        return self._observe(), rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        episodes = zip(self.means, self._simulation.world.pulls.T, strict=True)
        return tuple(rendering.render(self.render_mode, *episode) for episode in episodes)

    @property
    def np_random(self) -> np.random.Generator:
        """Once it is assigned, all that is drawn from then on follows from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if self._started:
            self._simulation.divert(draw_seeds(generator, self.num_envs))
        self._np_random, self._np_random_seed = generator, -1

    @property
    def means(self) -> Array:
        """Each episode's means at the next step, a row an episode."""
        if not self._started:
            raise reset_needed(False, self.horizon)
        return self._simulation.world.means.T.copy()

    @property
    def optimal_mean(self) -> Array:
        if not self._started:
            raise reset_needed(False, self.horizon)
        return self._simulation.world.best_mean.copy()

    @property
    def pulls(self) -> Array:
        """How often each arm has been played, a row an episode."""
        return self._simulation.world.pulls.T.copy()

    def _begin(self) -> None:
        self._simulation.begin.run()
        self._pose()
        self._started, self._steps_left = True, self.horizon

    def _advance(self) -> Array:
        """Play the chosen arms, and return the rewards."""
        self._simulation.advance.run()
        self._pose()
        return self._simulation.turn.reward.copy()

    def _pose(self) -> None:
        for pose in self._simulation.pose:
            pose.run()

    def _observe(self) -> Array:
        return self._simulation.turn.observations(self.single_observation_space.shape)

    def _checked(self, actions: Any) -> Array:
        try:
            arms = np.asarray(actions)
        except ValueError:  # Lists of unequal lengths.
            arms = np.empty(0)
        if arms.shape != (self.num_envs,) or arms.dtype.kind not in "iu":
            raise InputError(f"the actions are {shown(actions)}; give {self.num_envs} integers")
        # A negative number is a huge unsigned one, so a single pass finds both faults.
        unsigned = arms.astype(np.int64, copy=False).view(np.uint64)
        checked_action(arms[unsigned.argmax()], self.n_arms)
        return arms
