"""Each arm's discounted Gittins index: from a table, and past its end from a calibration on the spot.

That is slow, and seldom needed: an index is at least the mean, so an arm whose mean beats every
other index wins anyway. That one `unsolved` arm holds its mean until something changes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.agents.engine import (
    Array,
    PerArm,
    PerRun,
    Shared,
    compiled,
    kernel,
)
from bandit_gym.agents.models.beta_counts import BetaCounts
from bandit_gym.core.jit.call import Call
from bandit_gym.planning.calibration import Lookahead, calibrate, cell, endless, single_index

_TABLE_ROWS = 1000  # Shared among the distinct priors.
_NO_ARM = -1


@compiled
class GittinsTable(NamedTuple):
    table: Shared
    rows: int
    lookahead: Lookahead
    scratch: Array
    indices: PerArm
    unsolved: PerRun

    def renew(self, counts: BetaCounts, arm: int, lane: int) -> None:
        if self.unsolved[lane] != arm:
            _solve_unsolved(self, counts, lane)
        successes, pulls = counts.successes[arm, lane], counts.pulls[arm, lane]
        if pulls < self.rows:
            self.indices[arm, lane] = self.table[counts.kind[arm], cell(successes, pulls)]
            return
        alpha, beta = counts.shapes(arm, lane)
        self.indices[arm, lane], self.unsolved[lane] = 0.0, arm
        rival = 0.0
        for other in range(len(self.indices)):
            rival = max(rival, self.indices[other, lane])
        self.indices[arm, lane] = alpha / (alpha + beta)
        if self.indices[arm, lane] <= rival:
            _solve_unsolved(self, counts, lane)


@kernel
def _solve_unsolved(table: GittinsTable, counts: BetaCounts, lane: int) -> None:
    arm = table.unsolved[lane]
    if arm != _NO_ARM:
        # Lanes take turns here, so each may use the memory of all.
        scratch = table.scratch.reshape(table.scratch.size)[: len(table.scratch)]
        alpha, beta = counts.shapes(arm, lane)
        table.indices[arm, lane] = single_index(alpha, beta, table.lookahead, scratch)
        table.unsolved[lane] = _NO_ARM


def solve_all(table: GittinsTable, counts: BetaCounts) -> None:
    """Make every index of a single lane exact."""
    if table.unsolved[0] != _NO_ARM:
        Call(_solve_unsolved, table, counts, 0).run()


def gittins_table(agent: Agent, counts: BetaCounts, discount: float, tolerance: float) -> GittinsTable:
    lookahead, rows = endless(discount, 0, tolerance), max(_TABLE_ROWS // len(counts.priors), 1)
    table = _table(counts.priors.tobytes(), rows, endless(discount, rows - 1, tolerance))
    return GittinsTable(
        table=table,
        rows=rows,
        lookahead=lookahead,
        scratch=np.zeros((lookahead.scratch_size, 1)),
        indices=agent.per_arm(table[counts.kind, 0]),
        unsolved=np.full(1, _NO_ARM, np.int64),
    )


@lru_cache(maxsize=8)  # Agents are often made many times over, one for each run.
def _table(priors: bytes, rows: int, lookahead: Lookahead) -> Array:
    pairs = np.frombuffer(priors).reshape(-1, 2)
    table = np.array([calibrate(alpha, beta, rows, lookahead) for alpha, beta in pairs])
    table.flags.writeable = False
    return table
