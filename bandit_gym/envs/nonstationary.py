"""Bandits whose means move during an episode."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, Shared
from bandit_gym.core.random import Rng
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.stationary import BernoulliBandit, BernoulliNoise, GaussianNoise, gaussian_noise


@compiled
class WalkingMeans(NamedTuple):
    drift: float

    def first_mean(self, arm: int, rng: Rng) -> float:
        return 0.0

    def changes_at(self, step: int) -> bool:
        return True

    def next_mean(self, arm: int, mean: float, phase: int, rng: Rng) -> float:
        return mean + self.drift * rng.normal()


class RandomWalkBandit(BanditEnv):
    """`MAB-RandomWalk-v0`: the means start at 0 and each takes a Gaussian step after every pull.

    This is exercise 2.5 of Sutton and Barto. `BanditEnv` describes the spaces, the info and the
    ending.

    Args:
        drift: the standard deviation of a mean's step.
        stds: the standard deviation of the rewards' Gaussian noise, for all arms or for each.
        problem_seed: draws the walks once and for all, in place of at each reset.
    """

    def __init__(
        self,
        n_arms: int = 10,
        drift: float = 0.01,
        *,
        stds: ArrayLike = 1.0,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        n_arms = checks.whole("n_arms", n_arms, 1, checks.MAX_ARMS)
        super().__init__(
            WalkingMeans(checks.number("drift", drift, low=0)),
            gaussian_noise(checks.per_arm("stds", stds, n_arms, low=0)),
            n_arms,
            random_means=True,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )


@kernel
def last_at_most(ascending: Array, start: int, stop: int, value: float) -> int:
    """The last position from `start` to before `stop` whose entry is at most `value`, else `start`."""
    length = stop - start
    while length > 1:  # Always as many rounds, and no branch to mispredict.
        half = length >> 1
        start, length = start + half * (ascending[start + half] <= value), length - half
    return start


@compiled
class PhasedMeans(NamedTuple):
    values: Shared
    starts: Shared

    def first_mean(self, arm: int, rng: Rng) -> float:
        return float(self.values[0, arm])

    def phase(self, step: int) -> int:
        return last_at_most(self.starts, 0, len(self.starts), step)

    def changes_at(self, step: int) -> bool:
        return bool(self.starts[self.phase(step)] == step)

    def next_mean(self, arm: int, mean: float, phase: int, rng: Rng) -> float:
        return float(self.values[phase, arm])


class SwitchingBandit(BanditEnv):
    """`MAB-Switching-v0`: the means jump from one row of a table to the next at given steps.

    `BanditEnv` describes the spaces, the info and the ending.

    Args:
        means: a row for each phase, with a value for each arm.
        change_points: the first step of each later phase, counted from 0. By default the phases
            share the horizon equally.
        rewards: "bernoulli" or "gaussian".
        stds: the standard deviation of Gaussian rewards, for all arms or for each; 1 by default.
    """

    def __init__(
        self,
        means: ArrayLike = ((0.8, 0.5, 0.2), (0.2, 0.8, 0.5), (0.5, 0.2, 0.8)),
        change_points: ArrayLike | None = None,
        rewards: str = "bernoulli",
        *,
        stds: ArrayLike | None = None,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        noise: BernoulliNoise | GaussianNoise
        if checks.choice("rewards", rewards, ("bernoulli", "gaussian")) == "gaussian":
            table = checks.array("means", means, 2)
            noise = gaussian_noise(checks.per_arm("stds", 1 if stds is None else stds, table.shape[1], low=0))
        elif stds is not None:
            raise InputError('stds is for Gaussian rewards; leave it out, or give rewards="gaussian"')
        else:
            table, noise = checks.array("means", means, 2, low=0, high=1), BernoulliNoise()
            self.reward_bounds, self.binary_rewards = BernoulliBandit.reward_bounds, True
        super().__init__(
            PhasedMeans(table, _phase_starts(change_points, len(table), horizon)),
            noise,
            table.shape[1],
            random_means=False,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )


def _phase_starts(change_points: object, phases: int, horizon: int) -> Array:
    if change_points is None:
        length = max(checks.whole("horizon", horizon, 1, checks.MAX_HORIZON), phases)
        return np.arange(phases, dtype=np.int64) * length // phases
    is_list = np.iterable(change_points) and not isinstance(change_points, str | bytes)
    points: Any = change_points if is_list else [change_points]
    starts = np.array([0, *(checks.whole("a change point", step, 1, checks.MAX_HORIZON) for step in points)])
    if len(starts) != phases or (np.diff(starts) <= 0).any():
        raise InputError(
            f"change_points is {shown(change_points)}; for {phases} rows of means, "
            f"give {phases - 1} in rising order"
        )
    return starts
