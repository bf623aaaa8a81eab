"""How far a linear model's predictions miss, so that exploration can suit rewards of any scale."""

import math
from typing import NamedTuple

import numpy as np

from bandit_gym.agents.models.ridge import Ridge
from bandit_gym.core import checks
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import PerArm, PerRun, Turn, chosen_arm

_LARGEST_SQUARE = (2 * checks.MAX_REWARD) ** 2  # A wild prediction could overflow the sum.


@compiled
class Residuals(NamedTuple):
    """Estimates each model's noise variance, if `adaptive`. Otherwise it is taken to be 1.

    The squares add up to the ridge regression's least cost, as in the normal-inverse-gamma posterior.
    The prior is one square, the largest so far on any arm, since an arm may be hiding one like it.
    """

    squares: PerArm
    updates: PerArm
    largest: PerRun
    adaptive: int

    def noise(self, model: Ridge, arm: int, lane: int) -> float:
        """The standard deviation."""
        if not self.adaptive:
            return 1.0
        own = 0 if model.shared else arm
        return math.sqrt((self.largest[lane] + self.squares[own, lane]) / (1.0 + self.updates[own, lane]))

    def train(self, model: Ridge, turn: Turn) -> None:
        if not self.adaptive:
            model.learn(turn)
            return
        for lane in range(len(turn.arm)):
            error, variance = model.fit(turn, lane)
            square = min(error / (1.0 + variance) * error, _LARGEST_SQUARE)
            own = 0 if model.shared else chosen_arm(turn, lane)
            self.squares[own, lane] += square
            self.updates[own, lane] += 1.0
            self.largest[lane] = max(self.largest[lane], square)


def new_residuals(model: Ridge, adaptive: bool) -> Residuals:
    shape = len(model.models), 1
    return Residuals(
        np.zeros(shape), np.zeros(shape), np.zeros(1), Constant(checks.flag("adaptive", adaptive))
    )
