"""A bandit whose every reward is fixed in advance, by an adversary who need follow no distribution."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.random import Rng
from bandit_gym.envs.base import BanditEnv
from bandit_gym.envs.engine import Problem
from bandit_gym.envs.nonstationary import PhasedMeans

# The second arm collects a long record of zeros, which an index never forgives, and then is the best.
_TRAP = ((0.0, 0.0), (1.0, 0.0), (0.5, 1.0))
_TRAP_TENTHS = (0, 3, 4)


@compiled
class ScriptedRewards(NamedTuple):
    table: PhasedMeans
    best_arm: int

    def first_mean(self, arm: int, rng: Rng) -> float:
        return self.table.first_mean(arm, rng)

    def changes_at(self, step: int) -> bool:
        return self.table.changes_at(step)

    def phase(self, step: int) -> int:
        return self.table.phase(step)

    def next_mean(self, arm: int, mean: float, phase: int, rng: Rng) -> float:
        return self.table.next_mean(arm, mean, phase, rng)

    def benchmark_arm(self) -> int:
        return self.best_arm


@compiled
class NoNoise(NamedTuple):
    scale: float = 1.0

    def reward(self, arm: int, mean: float, rng: Rng) -> float:
        return self.scale * mean


class AdversarialBandit(BanditEnv):
    """`MAB-Adversarial-v0`: step t pays the entry of a table's row t for the chosen arm.

    Regret is against the arm with the highest total over the steps played (the first, if several
    have it), so a step's regret may be negative. `means` is the next row, and `optimal_mean` that arm's
    entry in it. `BanditEnv` describes the spaces and the ending.

    Args:
        rewards: a row for each step, with a value for each arm. The default has two arms and
            traps UCB1: they pay (0, 0) for 30% of the horizon, (1, 0) for 10%, and then (0.5, 1).
        horizon: how many rows are played; by default all, or 1,000 of the default table.
    """

    def __init__(
        self,
        rewards: ArrayLike | None = None,
        *,
        horizon: int | None = None,
        problem_seed: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        table = checks.array("rewards", _TRAP if rewards is None else rewards, 2)
        if horizon is None:
            horizon = 1000 if rewards is None else len(table)
        horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        if rewards is None:
            starts = np.array(_TRAP_TENTHS, np.int64) * max(horizon, 10) // 10
        elif horizon > len(table):
            raise InputError(f"horizon is {horizon:,}, but rewards has only {len(table):,} rows, one a step")
        else:
            table, starts = table[:horizon], np.arange(horizon, dtype=np.int64)
        self.reward_bounds = float(table.min()), float(table.max())
        self.binary_rewards = bool(np.isin(table, (0, 1)).all())
        super().__init__(
            _scripted(PhasedMeans(table, starts), horizon),
            NoNoise(),
            table.shape[1],
            random_means=False,
            horizon=horizon,
            problem_seed=problem_seed,
            render_mode=render_mode,
        )
        self._problems = {horizon: self.problem}

    def problem_over(self, steps: int) -> Problem:
        if steps not in self._problems:
            self._problems[steps] = self.problem._replace(means=_scripted(self.problem.means.table, steps))
        return self._problems[steps]


def _scripted(table: PhasedMeans, steps: int) -> ScriptedRewards:
    lengths = np.diff(np.minimum(table.starts, steps), append=steps)
    return ScriptedRewards(table, int((lengths[:, None] * table.values).sum(axis=0).argmax()))
