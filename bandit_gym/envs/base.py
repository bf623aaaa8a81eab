"""The Gymnasium interface of every bandit problem."""

import math
import operator
from functools import cached_property
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from bandit_gym.core import checks
from bandit_gym.core.attributes import Frozen
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array
from bandit_gym.envs import rendering
from bandit_gym.envs.engine import Problem, Simulation
from bandit_gym.envs.time_limits import limit_of_reset

_FOR_WRAPPERS = 0x5EED


class BanditEnv(gym.Env[Any, Any]):
    """A bandit made of a compiled model of the means and one of the noise.

    The action is the arm, from `Discrete(n_arms)`. The observation is always 0. `info["regret"]`
    is the best mean less the chosen arm's. The episode is truncated after `horizon` steps.

    Attributes:
        reward_bounds: the lowest and highest possible reward.
        binary_rewards: whether every reward is 0 or 1.
        redrawn: whether each episode has means of its own.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 10}  # noqa: RUF012
    reward_bounds = (-math.inf, math.inf)
    binary_rewards = False
    n_arms: Any = Frozen("problem", "make a new one")
    horizon: Any = Frozen("problem", "make a new one, with horizon=")

    _has_stated_horizon: bool

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        env = super().__new__(cls)
        env._has_stated_horizon = kwargs.get("horizon") is not None
        return env

    def __init__(
        self,
        means: tuple[Any, ...],
        noise: tuple[Any, ...],
        n_arms: int,
        *,
        random_means: bool,
        horizon: int,
        problem_seed: int | None,
        render_mode: str | None,
    ) -> None:
        self.n_arms = checks.whole("the number of arms", n_arms, 1, checks.MAX_ARMS)
        self.horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        if render_mode is not None:
            self.render_mode = checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        seeds = [] if problem_seed is None else [checks.seed("problem_seed", problem_seed)]
        self.problem = Problem(means, noise, self.n_arms, np.array(seeds, np.uint64))
        self.redrawn = random_means and problem_seed is None
        self.action_space = gym.spaces.Discrete(self.n_arms)
        self.observation_space = gym.spaces.Discrete(1)
        self._simulation: Simulation | None = None
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        seed = None if seed is None else checks.seed("seed", seed)
        problem = self.problem_over(self.steps_within(limit_of_reset(self)))
        if seed is not None:
            # Wrappers draw from this. It must not be `default_rng(seed)`, which an agent may hold too.
            self._np_random, self._np_random_seed = np.random.default_rng([seed, _FOR_WRAPPERS]), seed
        if self._simulation is None:
            self._simulation = Simulation(problem, 1)
            self._attach(self._simulation)
            if seed is None:
                seed = int(draw_seeds(self.np_random, 1)[0])
        elif self._simulation.problem is not problem:
            self._simulation.switch(problem)
            self._attach(self._simulation)
        if seed is not None:
            self._simulation.world.seed[0] = seed
        self._simulation.begin.run()
        self._steps_left = self.horizon
        return 0, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise reset_needed(self._simulation is not None, self.horizon)
        if type(action) is not int or not 0 <= action < self.n_arms:
            action = checked_action(action, self.n_arms)
        self._arm[0] = action
        self._advance()
        self._steps_left -= 1
        return 0, self._reward[0], False, not self._steps_left, {"regret": self._gap[0]}

    def render(self) -> Any:
        return rendering.render(self.render_mode, self.means, self.pulls) if self.render_mode else None

    def steps_within(self, limit: int | None) -> int:
        """The length of an episode under a time limit. One that only a default would cut short is refused."""
        if limit is not None and limit > self.horizon and not self._has_stated_horizon:
            raise InputError(
                f"the time limit is {limit:,} steps, but {type(self).__name__} ends at its horizon of "
                f"{self.horizon:,}; give horizon={limit} in place of max_episode_steps or a TimeLimit"
            )
        return int(self.horizon if limit is None else min(limit, self.horizon))

    def problem_over(self, steps: int) -> Problem:
        """The problem for an episode that ends after so many steps."""
        return self.problem

    @property
    def np_random(self) -> np.random.Generator:
        """Once it is assigned, all that is drawn from then on follows from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if (simulation := vars(self).get("_simulation")) is not None:
            simulation.divert(draw_seeds(generator, 1))
        self._np_random, self._np_random_seed = generator, -1

    @property
    def episode_simulation(self) -> Simulation | None:
        """What plays the episode, from the first `reset` on."""
        return self._simulation

    @property
    def means(self) -> Array:
        """Each arm's expected reward at the next step."""
        return self._present().world.means[:, 0].copy()

    @property
    def optimal_mean(self) -> float:
        """The best arm's expected reward at the next step."""
        return float(self._present().world.best_mean[0])

    @property
    def pulls(self) -> Array:
        """How often each arm has been played in this episode."""
        return self._present().world.pulls[:, 0].copy()

    @property
    def last_reward(self) -> float:
        """What the latest step paid, before any wrapper changed it."""
        return float(self._reward[0])

    @cached_property
    def constant_means(self) -> Array | None:
        """The means, where they are the same at every step of every episode."""
        return None if self.redrawn or hasattr(self.problem.means, "next_mean") else self.means

    def divergences(self) -> Array | None:
        """KL(arm ‖ that arm with the best mean), where the means are constant and it is known."""
        return None

    def _present(self) -> Simulation:
        if self._simulation is not None:
            return self._simulation
        if self.redrawn or self.problem.context_size:
            raise ResetNeeded("the means are drawn when an episode starts; call reset() first")
        preview = Simulation(self.problem, 1)
        preview.begin.run()
        return preview

    def _attach(self, simulation: Simulation) -> None:
        # Memory views index several times faster than arrays, and give Python floats.
        self._arm: Any = simulation.turn.arm.data
        self._reward: Any = simulation.turn.reward.data
        self._gap: Any = simulation.world.gap.data
        self._advance = simulation.advance.run

    def __getstate__(self) -> dict[str, Any]:
        attached = ("_arm", "_reward", "_gap", "_advance")
        return {name: value for name, value in vars(self).items() if name not in attached}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        if self._simulation is not None:
            self._attach(self._simulation)


def draw_seeds(generator: np.random.Generator, count: int) -> Array:
    if not isinstance(generator, np.random.Generator):
        raise InputError(
            f"np_random is {shown(generator)}; give a generator, as from numpy.random.default_rng"
        )
    return generator.integers(2**63, size=count, dtype=np.uint64)


def reset_needed(started: bool, horizon: int) -> ResetNeeded:
    reason = f"the episode ended after {horizon:,} steps" if started else "no episode has started"
    return ResetNeeded(f"{reason}; call reset() before step()")


def checked_action(action: Any, n_arms: int) -> int:
    """The arm that a Python or NumPy integer, or a 0-d array, stands for."""
    try:
        arm = operator.index(action)
    except TypeError:
        arm = -1
    if not 0 <= arm < n_arms:
        raise InputError(f"the action is {shown(action)}; give an integer from 0 to {n_arms - 1}")
    return arm
