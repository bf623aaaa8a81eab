"""What an evaluation found for one agent, and means with their intervals."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from scipy.special import betaincinv, stdtrit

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
        recommended, stopped, stopping_time: for a best-arm agent, each run's arm, whether its rule
            stopped, and the steps played until then, or else the horizon.
        simple_regret: the best mean less the recommended arm's, for each run, where that is known.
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
    recommended: Array | None = None
    stopped: Array | None = None
    stopping_time: Array | None = None
    simple_regret: Array | None = None

    @property
    def error_rate(self) -> "Estimate | None":
        """The share of runs that recommended an arm other than a best one."""
        return None if self.simple_regret is None else Estimate.of_share(self.simple_regret > 0)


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

    @classmethod
    def of_share(cls, events: Array) -> "Estimate":
        """With Clopper and Pearson's interval, which has a width even where no run had the event."""
        count, rest = int(events.sum()), int((~events).sum())
        low = float(betaincinv(count, rest + 1, 0.025)) if count else 0.0
        high = float(betaincinv(count + 1, rest, 0.975)) if rest else 1.0
        return cls.of(events)._replace(low=low, high=high)

    def columns(self, name: str) -> dict[str, float]:
        return dict(zip((name, f"{name}_se", f"{name}_low", f"{name}_high"), self, strict=True))


def search_columns(result: AgentResult) -> dict[str, Any]:
    """A row's columns on the search for the best arm. They are None where they do not apply."""
    estimates = {
        "error_rate": result.error_rate,
        "simple_regret": None if result.simple_regret is None else Estimate.of(result.simple_regret),
        "stopping_time": None if result.stopping_time is None else Estimate.of(result.stopping_time),
    }
    row: dict[str, Any] = {}
    for name, estimate in estimates.items():
        row |= estimate.columns(name) if estimate else dict.fromkeys(Estimate(0, 0, 0, 0).columns(name))
    return row | {"stopped_share": None if result.stopped is None else float(result.stopped.mean())}


def t_95(runs: int) -> float:
    """The half-width of a 95% interval, in standard errors."""
    return float(stdtrit(runs - 1, 0.975))
