"""Agents that play the best estimate, and explore at random or by optimism (Sutton and Barto, ch. 2)."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import draws, steady
from bandit_gym.core import checks
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm, PerRun, fill
from bandit_gym.core.maths import exp
from bandit_gym.core.random import NOTHING, Rng


@compiled
class Indifference(NamedTuple):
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
        self.state = Indifference(0.0)


@steady
@draws(NOTHING)
@compiled
class Estimates(NamedTuple):
    """Sample averages, or with a step size above 0, recency-weighted averages.

    An average is a total over a count, so that equal records tie whatever their order.
    """

    pulls: PerArm
    total: PerArm
    mean: PerArm
    step_size: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.mean[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        if self.step_size > 0.0:
            self.mean[arm, lane] += self.step_size * (reward - self.mean[arm, lane])
        else:
            pulls, total = self.pulls[arm, lane] + 1.0, self.total[arm, lane] + reward
            self.pulls[arm, lane], self.total[arm, lane] = pulls, total
            self.mean[arm, lane] = total / pulls

    def counts_suffice(self) -> bool:
        return self.step_size == 0.0


def _estimates(
    agent: Agent, initial_value: float, initial_count: float, step_size: float | None
) -> Estimates:
    count = checks.number("initial_count", initial_count, low=0)
    if count and step_size is not None:
        raise checks.InputError(
            "initial_count weights a sample average, which step_size replaces; give only one"
        )
    value = checks.number("initial_value", initial_value)
    return Estimates(
        pulls=agent.per_arm(count),
        total=agent.per_arm(count * value),
        mean=agent.per_arm(value),
        step_size=Constant(0) if step_size is None else checks.positive("step_size", step_size, high=1),
    )


class Greedy(Agent):
    """Plays the arm with the highest estimate. A high start makes it explore.

    Args:
        initial_value: every arm's estimate at the start.
        initial_count: the weight of that start in a sample average, in pulls.
        step_size: a constant step towards each reward, in place of the sample average.

    >>> agent = Greedy(2, initial_value=5, initial_count=1, seed=0)
    >>> agent.update(0, 1.0)
    >>> agent.scores().tolist(), agent.act()
    ([3.0, 5.0], 1)
    """

    def __init__(
        self,
        arms: Arms,
        initial_value: float = 0.0,
        initial_count: float = 0,
        step_size: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        self.state = _estimates(self, initial_value, initial_count, step_size)


@steady
@draws(NOTHING)
@compiled
class ExploringEstimates(NamedTuple):
    """Explores with probability min(1, ε·e^(−fade·t) + scale/(t + 1)) after t updates."""

    estimates: Estimates
    steps: PerRun
    chance: PerRun
    epsilon: float
    fade: float
    scale: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return self.estimates.score(arm, lane, rng)

    def exploration(self, lane: int) -> float:
        return float(self.chance[lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.estimates.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        if self.fade > 0.0 or self.scale > 0.0:
            self.renew(lanes, self.steps[lanes.start] + 1.0)

    def rearrange(self, places: Array, lanes: range) -> None:
        """The scale follows the number of arms."""
        for lane in lanes:
            self.renew(range(lane, lane + 1), self.steps[lane])

    def renew(self, lanes: range, steps: float) -> None:
        fill(self.steps, lanes, steps)
        fill(
            self.chance, lanes, min(1.0, self.epsilon * exp(-self.fade * steps) + self.scale / (steps + 1.0))
        )

    def counts_suffice(self) -> bool:
        return self.estimates.counts_suffice()


class EpsilonGreedy(Agent):
    """Plays any arm with probability ε, and otherwise the one with the highest estimate.

    Args:
        epsilon: the probability of exploring at the start.
        half_life: the updates over which that probability halves; by default it stays.
        initial_value, initial_count, step_size: as for `Greedy`.

    >>> agent = EpsilonGreedy(3, epsilon=0.1, seed=0)
    >>> agent.update(2, 1.0)
    >>> agent.act()
    2
    """

    def __init__(
        self,
        arms: Arms,
        epsilon: float = 0.1,
        half_life: float | None = None,
        initial_value: float = 0.0,
        initial_count: float = 0,
        step_size: float | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        epsilon = checks.number("epsilon", epsilon, 0, 1)
        self.state = ExploringEstimates(
            estimates=_estimates(self, initial_value, initial_count, step_size),
            steps=self.per_run(),
            chance=self.per_run(epsilon),
            epsilon=epsilon,
            fade=0.0 if half_life is None else math.log(2) / checks.positive("half_life", half_life),
            scale=0.0,
        )


class DecayingEpsilonGreedy(Agent):
    """ε-greedy with ε = min(1, cK / (d²(t + 1))), from Auer, Cesa-Bianchi and Fischer (2002).

    Args:
        c: scales the exploration.
        min_gap: d, at most the smallest gap between the best arm's mean and another's.

    >>> DecayingEpsilonGreedy(2, c=0.2, min_gap=0.1, seed=0).act() in (0, 1)
    True
    """

    def __init__(self, arms: Arms, c: float = 0.1, min_gap: float = 0.1, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        scale = checks.positive("c", c) * self.n_arms / checks.positive("min_gap", min_gap) ** 2
        self.state = ExploringEstimates(
            estimates=_estimates(self, 0.0, 0, None),
            steps=self.per_run(),
            chance=self.per_run(min(1.0, scale)),
            epsilon=0.0,
            fade=0.0,
            scale=scale,
        )
