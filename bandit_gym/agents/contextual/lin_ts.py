"""Thompson sampling on a linear model: draw θ ~ N(w, scale²·A⁻¹), and play the highest xᵀθ."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Arms
from bandit_gym.agents.contextual.base import LinearAgent
from bandit_gym.agents.engine import (
    EXACT,
    NORMAL,
    NOTHING,
    Array,
    Normal,
    PerArm,
    Rng,
    Scratch,
    Turn,
    compiled,
    draws,
    linear,
)
from bandit_gym.agents.models.ridge import Ridge
from bandit_gym.core import checks


@linear
@draws(NORMAL)
@compiled
class DisjointSampling(NamedTuple):
    """With a model an arm, each xᵀθ is an independent normal number."""

    model: Ridge
    scale: float

    def prepare(self, context: Array, keys: Array) -> None:
        self.model.predict(context)

    def score_distribution(self, arm: int, lane: int) -> Normal:
        scale = self.scale * self.model.noise(arm, lane)
        return Normal(self.model.mean(arm, lane), scale * math.sqrt(self.model.variance(arm, lane)))

    def learn(self, turn: Turn) -> None:
        self.model.update(turn)


@draws(NOTHING)
@compiled
class SharedSampling(NamedTuple):
    """With one model, all arms meet the same θ."""

    model: Ridge
    deviations: Scratch[PerArm]
    scale: float

    def prepare(self, context: Array, keys: Array) -> None:
        self.model.predict_means(context)
        for lane in range(len(keys)):
            self.model.draw_deviations(context, lane, Rng(keys[lane], EXACT).fork(-2), self.deviations)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        scale = self.scale * self.model.noise(arm, lane)
        return float(self.model.mean(arm, lane) + scale * self.deviations[arm, lane])

    def learn(self, turn: Turn) -> None:
        self.model.update(turn)


class LinTS(LinearAgent):
    """Draws weights from N(w, scale²·A⁻¹), and plays the best arm under them (Agrawal and Goyal, 2013).

    `scale` is in the rewards' units, unless `adaptive`. `LinearAgent` describes the other arguments.

    >>> agent = LinTS(2, dim=1, seed=0)
    >>> for _ in range(50):
    ...     agent.update(0, -1.0, [1.0])
    ...     agent.update(1, 1.0, [1.0])
    >>> agent.act([1.0])
    1
    """

    def __init__(
        self,
        arms: Arms,
        dim: int,
        scale: float = 1.0,
        ridge: float = 1.0,
        *,
        adaptive: bool = False,
        discount: float = 1.0,
        shared: bool = False,
        intercept: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        model = self._model(dim, ridge, discount, shared, intercept, adaptive)
        scale = checks.number("scale", scale, low=0)
        self.state = (
            SharedSampling(model, self.per_arm(), scale) if shared else DisjointSampling(model, scale)
        )
