"""Agents that play the Bernoulli arm with the highest Gittins index."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.agents.base import Agent, Arms
from bandit_gym.agents.models.information_state import BinaryAgent, HorizonAgent, countdown
from bandit_gym.core.interrupts import locked
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, PerArm, PerRun, Shared
from bandit_gym.core.random import Rng
from bandit_gym.planning.calibration import Lookahead, calibrate, cell, endless, single_index
from bandit_gym.planning.finite_horizon import SolvedSpans, solved_spans
from bandit_gym.planning.gittins import checked_discount, checked_tolerance

_TABLE_ROWS = 1000  # Shared among the distinct priors.
_NO_ARM = -1


@compiled
class Record(NamedTuple):
    """Each arm's counts. Arms with equal priors are of one kind, and share a table."""

    priors: Shared
    kind: Shared
    successes: PerArm
    pulls: PerArm

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.successes[arm, lane] += int(reward)
        self.pulls[arm, lane] += 1

    def shapes(self, arm: int, lane: int) -> tuple[float, float]:
        kind, successes = self.kind[arm], self.successes[arm, lane]
        return self.priors[kind, 0] + successes, self.priors[kind, 1] + (self.pulls[arm, lane] - successes)


def _record(agent: Agent, prior: ArrayLike) -> Record:
    priors, kind = np.unique(agent._labels.beta_prior(prior), axis=0, return_inverse=True)
    successes, pulls = (np.zeros((agent.n_arms, 1), np.int64) for _ in range(2))
    return Record(np.ascontiguousarray(priors), kind.ravel(), successes, pulls)


@compiled
class DiscountedIndices(NamedTuple):
    """Indices come from a table, and past its end from a calibration on the spot.

    That is slow, and seldom needed: an index is at least the mean, so an arm whose mean beats every
    other index wins anyway. That one `unsolved` arm holds its mean until something changes.
    """

    record: Record
    table: Shared
    rows: int
    lookahead: Lookahead
    scratch: Array
    indices: PerArm
    pulled: PerRun
    unsolved: PerRun

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        return float(self.indices[arm, lane])

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.record.observe(arm, lane, reward)
        self.pulled[lane] = arm

    def settle(self, lanes: range) -> None:
        for lane in lanes:
            arm = self.pulled[lane]
            if self.unsolved[lane] != arm:
                _solve_unsolved(self, lane)
            successes, pulls = self.record.successes[arm, lane], self.record.pulls[arm, lane]
            if pulls < self.rows:
                self.indices[arm, lane] = self.table[self.record.kind[arm], cell(successes, pulls)]
                continue
            alpha, beta = self.record.shapes(arm, lane)
            self.indices[arm, lane], self.unsolved[lane] = 0.0, arm
            rival = 0.0
            for other in range(len(self.indices)):
                rival = max(rival, self.indices[other, lane])
            self.indices[arm, lane] = alpha / (alpha + beta)
            if self.indices[arm, lane] <= rival:
                _solve_unsolved(self, lane)

    def rearrange(self, places: Array, lanes: range) -> None:
        for lane in lanes:
            if self.unsolved[lane] != _NO_ARM:
                self.unsolved[lane] = places[self.unsolved[lane]]
                _solve_unsolved(self, lane)

    def counts_suffice(self) -> bool:
        return True


@kernel
def _solve_unsolved(state: DiscountedIndices, lane: int) -> None:
    arm = state.unsolved[lane]
    if arm != _NO_ARM:
        # Lanes take turns here, so each may use the memory of all.
        scratch = state.scratch.reshape(state.scratch.size)[: len(state.scratch)]
        alpha, beta = state.record.shapes(arm, lane)
        state.indices[arm, lane] = single_index(alpha, beta, state.lookahead, scratch)
        state.unsolved[lane] = _NO_ARM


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
        record, lookahead = _record(self, prior), endless(discount, 0, tolerance)
        rows = max(_TABLE_ROWS // len(record.priors), 1)
        table = _table(record.priors.tobytes(), rows, endless(discount, rows - 1, tolerance))
        self.state = DiscountedIndices(
            record=record,
            table=table,
            rows=rows,
            lookahead=lookahead,
            scratch=np.zeros((lookahead.scratch_size, 1)),
            indices=self.per_arm(table[record.kind, 0]),
            pulled=np.full(1, _NO_ARM, np.int64),
            unsolved=np.full(1, _NO_ARM, np.int64),
        )

    @locked
    def scores(self, context: Any = None) -> Array:
        """Each arm's Gittins index."""
        if self.state.unsolved[0] != _NO_ARM:
            Call(_solve_unsolved, self.state, 0).run()
        return super().scores(context)


@lru_cache(maxsize=8)  # Agents are often made many times over, one for each run.
def _table(priors: bytes, rows: int, lookahead: Lookahead) -> Array:
    pairs = np.frombuffer(priors).reshape(-1, 2)
    table = np.array([calibrate(alpha, beta, rows, lookahead) for alpha, beta in pairs])
    table.flags.writeable = False
    return table


@compiled
class FiniteHorizonIndices(NamedTuple):
    record: Record
    table: SolvedSpans
    steps_left: PerRun

    def score(self, arm: int, lane: int, rng: Rng) -> float:
        _, kind, successes, pulls = self.record
        return self.table.interpolate(
            kind[arm], successes[arm, lane], pulls[arm, lane], self.steps_left[lane]
        )

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.record.observe(arm, lane, reward)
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
        record, steps_left = _record(self, prior), countdown(horizon)
        self.state = FiniteHorizonIndices(record, solved_spans(int(steps_left[0]), record.priors), steps_left)
