"""How far a linear model's predictions miss, so that exploration can suit rewards of any scale."""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.agents.engine import PerArm, PerRun, compiled
from bandit_gym.core import checks
from bandit_gym.core.jit.call import Constant

_LARGEST_SQUARE = (2 * checks.MAX_REWARD) ** 2  # A wild prediction could overflow the sum.


@compiled
class KnownNoise(NamedTuple):
    deviation: int = Constant(1)

    def std(self, model: int, lane: int) -> float:
        return float(self.deviation)

    def observe(self, model: int, lane: int, error: float, variance: float) -> None:
        pass


@compiled
class LearnedNoise(NamedTuple):
    """The squares add up to the ridge regression's least cost, as in the normal-inverse-gamma posterior.

    The prior is one square, the largest so far on any arm, since an arm may be hiding one like it.
    """

    squares: PerArm
    updates: PerArm
    largest: PerRun

    def std(self, model: int, lane: int) -> float:
        return math.sqrt((self.largest[lane] + self.squares[model, lane]) / (1.0 + self.updates[model, lane]))

    def observe(self, model: int, lane: int, error: float, variance: float) -> None:
        square = min(error / (1.0 + variance) * error, _LARGEST_SQUARE)
        self.squares[model, lane] += square
        self.updates[model, lane] += 1.0
        self.largest[lane] = max(self.largest[lane], square)


def new_noise_scale(n_models: int, adaptive: bool) -> KnownNoise | LearnedNoise:
    if not checks.flag("adaptive", adaptive):
        return KnownNoise()
    return LearnedNoise(np.zeros((n_models, 1)), np.zeros((n_models, 1)), np.zeros(1))
