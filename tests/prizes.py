"""A user's compiled environment, whose every arm pays the global `PRIZE`, for tests to edit."""

from typing import NamedTuple

from bandit_gym.agents import compiled
from bandit_gym.envs import BanditEnv

PRIZE = 1.0


@compiled
class Prizes(NamedTuple):
    unused: float

    def first_mean(self, arm, rng):
        return PRIZE

    def reward(self, arm, mean, rng):
        return mean


def prize_bandit():
    common = {"horizon": 5, "problem_seed": None, "render_mode": None}
    return BanditEnv(Prizes(0.0), Prizes(0.0), 3, random_means=False, **common)
