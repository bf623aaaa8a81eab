"""Agents that play the Bernoulli arm with the highest Gittins index."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Arms
from bandit_gym.agents.engine import (
    Array,
    Derived,
    PerRun,
    Rng,
    Scratch,
    compiled,
)
from bandit_gym.agents.models.beta_counts import BetaCounts, beta_counts
from bandit_gym.agents.models.gittins_table import GittinsTable, gittins_table, solve_all
from bandit_gym.agents.models.information_state import BinaryAgent, HorizonAgent, countdown
from bandit_gym.core.interrupts import locked
from bandit_gym.planning.finite_horizon import SolvedSpans, solved_spans
from bandit_gym.planning.gittins import checked_discount, checked_tolerance


@compiled
class GittinsIndex(NamedTuple):
    counts: BetaCounts
    table: Derived[GittinsTable]
    pulled: Scratch[PerRun]

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.table.indices[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.counts.observe(arm, lane, reward)
        self.pulled[lane] = arm

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            self.table.renew(self.counts, self.pulled[lane], lane)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            for arm in range(len(self.table.indices)):
                self.table.renew(self.counts, arm, lane)

    def counts_suffice(self) -> bool:
        return True


class Gittins(BinaryAgent):
    """Plays the highest Gittins index, which is optimal for discounted reward (Gittins and Jones, 1974).

    Args:
        discount: the weight of each step's reward relative to the step before; below 1.
        prior: (α, β) for all arms, or a pair for each.
        tolerance: the most by which a score may fall short of the true index.

    >>> agent = Gittins(2, discount=0.9, seed=0)
    >>> agent.update(0, 1)
    >>> agent.scores().round(3).tolist()
    [0.8, 0.703]
    """

    def __init__(
        self,
        arms: Arms,
        discount: float = 0.99,
        prior: ArrayLike = (1, 1),
        tolerance: float = 1e-4,
        *,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed=seed)
        discount, tolerance = checked_discount(discount), checked_tolerance(tolerance)
        counts = beta_counts(self, prior)
        table = gittins_table(self, counts, discount, tolerance)
        self.state = GittinsIndex(counts, table, np.zeros(1, np.int64))

    @locked
    def scores(self, context: Any = None) -> Array:
        """Each arm's Gittins index."""
        solve_all(self.state.table, self.state.counts)
        return super().scores(context)


@compiled
class FiniteHorizonIndex(NamedTuple):
    counts: BetaCounts
    table: SolvedSpans
    steps_left: PerRun

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        _, kind, successes, pulls = self.counts
        return self.table.interpolate(
            kind[arm], successes[arm, lane], pulls[arm, lane], self.steps_left[lane]
        )

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.counts.observe(arm, lane, reward)
        self.steps_left[lane] -= 1

    def counts_suffice(self) -> bool:
        return True


class FiniteHorizonGittins(HorizonAgent):
    """Plays the highest Gittins index for the steps left: not optimal, but close (Niño-Mora, 2011).

    Args:
        horizon: the number of steps to play.
        prior: (α, β) for all arms, or a pair for each.

    >>> FiniteHorizonGittins(2, horizon=2, seed=0).scores().round(4).tolist()
    [0.5556, 0.5556]
    """

    effort = 16

    def __init__(
        self, arms: Arms, horizon: int, prior: ArrayLike = (1, 1), *, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed=seed)
        counts, steps_left = beta_counts(self, prior), countdown(horizon)
        self.state = FiniteHorizonIndex(counts, solved_spans(int(steps_left[0]), counts.priors), steps_left)
