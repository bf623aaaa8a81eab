"""ε-greedy on linear estimates."""

from typing import NamedTuple

from bandit_gym.agents.base import Arms
from bandit_gym.agents.contextual.base import LinearAgent
from bandit_gym.agents.engine import NOTHING, Array, Rng, Turn, compiled, draws
from bandit_gym.agents.models.ridge import Ridge
from bandit_gym.core import checks


@draws(NOTHING)
@compiled
class LinearEstimates(NamedTuple):
    model: Ridge
    epsilon: float

    def prepare(self, context: Array, keys: Array) -> None:
        self.model.predict_means(context)

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.model.mean(arm, lane)

    def exploration(self, lane: int) -> float:
        return self.epsilon

    def learn(self, turn: Turn) -> None:
        self.model.update(turn)


class LinEpsilonGreedy(LinearAgent):
    """Plays any arm with probability ε, and otherwise the one with the highest linear estimate.

    `LinearAgent` describes the other arguments.

    >>> agent = LinEpsilonGreedy(2, dim=1, epsilon=0, seed=0)
    >>> agent.update(1, 1.0, [1.0])
    >>> agent.act([2.0]), agent.act([-2.0])
    (1, 0)
    """

    def __init__(
        self,
        arms: Arms,
        dim: int,
        epsilon: float = 0.05,
        ridge: float = 1.0,
        *,
        discount: float = 1.0,
        shared: bool = False,
        intercept: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        model = self._model(dim, ridge, discount, shared, intercept)
        self.state = LinearEstimates(model, checks.number("epsilon", epsilon, 0, 1))
