"""The baseline that plays at random."""

from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    Rng,
    compiled,
)


@compiled
class EqualScores(NamedTuple):
    value: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.value

    def observe(self, arm: int, lane: int, reward: float) -> None:
        pass

    def counts_suffice(self) -> bool:
        return True


class Random(Agent):
    """Plays every arm with equal probability, and learns nothing.

    >>> Random(["a", "b"], seed=0).act() in ("a", "b")
    True
    """

    def __init__(self, arms: Arms, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        self.state = EqualScores(0.0)
