"""The wheel bandit, whose best arm pays only at the rim of the disc of contexts."""

import math
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array
from bandit_gym.core.maths import sine
from bandit_gym.envs.contextual.base import ContextualBandit
from bandit_gym.envs.engine import World, context_rng
from bandit_gym.envs.stationary import gaussian_noise


@compiled
class WheelMeans(NamedTuple):
    delta: float

    def pose(self, world: World, context: Array) -> None:
        for lane in range(context.shape[1]):
            rng = context_rng(world, lane)
            radius, quadrant = math.sqrt(rng.uniform()), rng.integer(4)
            angle = math.pi / 2 * rng.fork(0).uniform()
            context[0, lane] = radius * sine(angle) * (1 if quadrant < 2 else -1)
            context[1, lane] = radius * sine(math.pi / 2 - angle) * (-1 if quadrant & 1 else 1)
            for arm in range(4):
                world.means[arm, lane] = 50.0 if arm == quadrant and radius > self.delta else 1.0
            world.means[4, lane] = 1.2


class WheelBandit(ContextualBandit):
    """`CB-Wheel-v0`: a rare, large prize at the rim tests exploration (Riquelme et al., 2018).

    The observation is a point drawn uniformly from the unit disc. Arms 0 to 3 pay 1 and arm 4 pays
    1.2, with noise of 0.01. Outside the radius `delta`, the arm of the point's quadrant pays 50:
    in order, (+, +), (+, −), (−, +) and (−, −). `BanditEnv` describes the rest.
    """

    def __init__(
        self,
        delta: float = 0.5,
        *,
        horizon: int = 1000,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(
            WheelMeans(checks.number("delta", delta, 0, 1)),
            gaussian_noise(np.full(5, 0.01)),
            5,
            gym.spaces.Box(-1.0, 1.0, (2,), np.float64),
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )
