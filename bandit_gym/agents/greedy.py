"""Greedy and ε-greedy: play the best estimate, and explore by optimism or at random."""

import math
from typing import NamedTuple

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.engine import (
    NOTHING,
    Derived,
    PerRun,
    Rng,
    compiled,
    draws,
    exp,
    fill,
    steady,
)
from bandit_gym.agents.models.action_values import ActionValues, action_values
from bandit_gym.core import checks


@steady
@draws(NOTHING)
@compiled
class GreedyChoice(NamedTuple):
    values: ActionValues

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.values.mean[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.values.observe(arm, lane, reward)

    def counts_suffice(self) -> bool:
        return self.values.counts_suffice()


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
        self.state = GreedyChoice(action_values(self, initial_value, initial_count, step_size))


@steady
@draws(NOTHING)
@compiled
class EpsilonGreedyChoice(NamedTuple):
    values: ActionValues
    epsilon: float

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.values.mean[arm, lane])

    def exploration(self, lane: int) -> float:
        return self.epsilon

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.values.observe(arm, lane, reward)

    def counts_suffice(self) -> bool:
        return self.values.counts_suffice()


@compiled
class HalvingEpsilon(NamedTuple):
    first: float
    rate: float  # ln 2 over the half-life.

    def after(self, updates: float) -> float:
        return self.first * exp(-self.rate * updates)


@compiled
class InverseTimeEpsilon(NamedTuple):
    scale: float  # cK/d²

    def after(self, updates: float) -> float:
        return min(1.0, self.scale / (updates + 1.0))


@steady
@draws(NOTHING)
@compiled
class ScheduledChoice(NamedTuple):
    """ε-greedy, with an ε that falls."""

    values: ActionValues
    schedule: HalvingEpsilon | InverseTimeEpsilon
    steps: PerRun
    epsilon: Derived[PerRun]

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.values.mean[arm, lane])

    def exploration(self, lane: int) -> float:
        return float(self.epsilon[lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.values.observe(arm, lane, reward)

    def settle(self, lanes: range) -> None:
        fill(self.steps, lanes, self.steps[lanes.start] + 1.0)
        self.derive(lanes)

    def derive(self, lanes: range) -> None:
        fill(self.epsilon, lanes, self.schedule.after(self.steps[lanes.start]))

    def counts_suffice(self) -> bool:
        return self.values.counts_suffice()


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
        values = action_values(self, initial_value, initial_count, step_size)
        if half_life is None:
            self.state = EpsilonGreedyChoice(values, epsilon)
        else:
            schedule = HalvingEpsilon(epsilon, math.log(2) / checks.positive("half_life", half_life))
            self.state = ScheduledChoice(values, schedule, self.per_run(), self.per_run(epsilon))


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
        values, schedule = action_values(self, 0.0, 0, None), InverseTimeEpsilon(scale)
        self.state = ScheduledChoice(values, schedule, self.per_run(), self.per_run(schedule.after(0.0)))
