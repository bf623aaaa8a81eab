"""The distributions with which a state describes an arm's score, or its belief about the arm's mean."""

from typing import NamedTuple

from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.random.rng import BETA, NORMAL, NOTHING, STUDENT_T, Rng

type Description = tuple[int, float, float, float, float]  # The family, location, scale and two shapes.


@compiled
class Normal(NamedTuple):
    mean: float
    std: float

    def sample(self, rng: Rng) -> float:
        return self.mean + self.std * rng.normal()

    def describe(self) -> Description:
        return NORMAL, float(self.mean), float(self.std), 0.0, 0.0


@compiled
class StudentT(NamedTuple):
    location: float
    scale: float
    freedom: float

    def sample(self, rng: Rng) -> float:
        return self.location + self.scale * rng.student_t(self.freedom)

    def describe(self) -> Description:
        return STUDENT_T, float(self.location), float(self.scale), float(self.freedom), 0.0


@compiled
class Beta(NamedTuple):
    alpha: float
    beta: float

    def sample(self, rng: Rng) -> float:
        return rng.beta(self.alpha, self.beta)

    def describe(self) -> Description:
        return BETA, 0.0, 1.0, float(self.alpha), float(self.beta)


@compiled
class HintedBeta(NamedTuple):
    """A `Beta` that knows whether a shape is often below 1. That changes the speed, and no draw."""

    alpha: float
    beta: float
    often_small: bool

    def sample(self, rng: Rng) -> float:
        return rng.beta_if_small(self.alpha, self.beta, self.often_small)

    def describe(self) -> Description:
        return Beta(self.alpha, self.beta).describe()


@compiled
class Average(NamedTuple):
    """The belief of an agent that keeps no distribution: the mean of so many rewards."""

    mean: float
    pulls: float

    def describe(self) -> Description:
        return NOTHING, float(self.mean), 0.0, float(self.pulls), 0.0


type Distribution = Normal | StudentT | Beta | HintedBeta
