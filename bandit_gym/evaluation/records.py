"""What an evaluation found for one agent, and means with their intervals."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

from bandit_gym.core.lanes import Array


@dataclass(frozen=True, eq=False)
class AgentResult:
    """One agent's results. A name that ends in `_se` is a standard error, and NaN for a single run.

    Attributes:
        compiled: whether the compiled loop played it.
        steps: the steps of the curves, from 1: all of them up to a horizon of 10,000.
        regret: the mean cumulative regret at those steps.
        reward: the mean reward at those steps.
        arm_counts: each arm's mean pulls; best arm first where each run has means of its own.
        final_regret, total_reward: one value for each run.
        optimal_share: the share of runs that played a best arm at those steps, where that is known.
        overall_optimal_share: the same over all steps.
        actions, rewards: runs × horizon, if a trace was asked for.
    """

    compiled: bool
    steps: Array
    regret: Array
    regret_se: Array
    reward: Array
    reward_se: Array
    arm_counts: Array
    arm_counts_se: Array
    final_regret: Array
    total_reward: Array
    optimal_share: Array | None = None
    overall_optimal_share: float | None = None
    actions: Array | None = None
    rewards: Array | None = None


class Estimate(NamedTuple):
    """A mean over runs, its standard error, and its 95% interval by Student's t."""

    mean: float
    se: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "Estimate":
        mean, runs = float(values.mean()), len(values)
        se = float(values.std(ddof=1)) / math.sqrt(runs) if runs > 1 else math.nan
        return cls(mean, se, mean - t_95(runs) * se, mean + t_95(runs) * se)


def t_95(runs: int) -> float:
    """The half-width of a 95% interval, in standard errors."""
    return float(stdtrit(runs - 1, 0.975))
