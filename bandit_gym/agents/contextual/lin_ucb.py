"""LinUCB: an upper confidence bound on a linear estimate."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Arms
from bandit_gym.agents.contextual.base import LinearAgent
from bandit_gym.agents.engine import NOTHING, Array, Rng, Turn, compiled, draws, linear
from bandit_gym.agents.models.ridge import Ridge
from bandit_gym.core import checks


@linear
@draws(NOTHING)
@compiled
class LinUCBIndex(NamedTuple):
    model: Ridge
    alpha: float

    def prepare(self, context: Array, keys: Array) -> None:
        self.model.predict(context)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        alpha = self.alpha * self.model.noise(arm, lane)  # The noise is 1, unless `adaptive`.
        return self.model.mean(arm, lane) + alpha * math.sqrt(self.model.variance(arm, lane))

    def learn(self, turn: Turn) -> None:
        self.model.update(turn)


class LinUCB(LinearAgent):
    """Plays the highest xᵀw + α·√(xᵀA⁻¹x) (Li, Chu, Langford and Schapire, 2010).

    `alpha` is in the rewards' units, unless `adaptive`. `LinearAgent` describes the other arguments.

    >>> agent = LinUCB(2, dim=1, alpha=2, seed=0)
    >>> agent.update(0, 1.0, [1.0])
    >>> agent.scores([1.0]).round(3).tolist()
    [1.914, 2.0]
    """

    def __init__(
        self,
        arms: Arms,
        dim: int,
        alpha: float = 1.0,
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
        self.state = LinUCBIndex(model, checks.number("alpha", alpha, low=0))
