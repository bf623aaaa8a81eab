"""What a block's runs came to, in a form that can be pooled with other blocks."""

from dataclasses import dataclass

import numpy as np

from bandit_gym.core.lanes import Array
from bandit_gym.evaluation.metrics.best_arm import Recommendations


@dataclass(frozen=True)
class Moments:
    """The mean and the summed squared deviations of some runs' values."""

    runs: int
    mean: Array
    squares: Array

    @classmethod
    def of(cls, values: Array) -> "Moments":
        """From a column for each run."""
        mean = values.mean(axis=1)
        deviations = values - mean[:, None]
        return cls(values.shape[1], mean, np.einsum("ij,ij->i", deviations, deviations))

    @classmethod
    def of_sums(cls, runs: int, rows: Array) -> "Moments":
        origin, total, squares = rows.T
        return cls(runs, origin + total / runs, squares - total * (total / runs))

    def __add__(self, other: "Moments") -> "Moments":
        """Pool two sets of runs (Chan, Golub and LeVeque, 1979)."""
        runs, shift = self.runs + other.runs, other.mean - self.mean
        squares = self.squares + other.squares + shift**2 * (self.runs * other.runs / runs)
        return Moments(runs, self.mean + shift * (other.runs / runs), squares)

    @property
    def standard_error(self) -> Array:
        if self.runs == 1:
            return np.full_like(self.mean, np.nan)
        return np.asarray(np.sqrt(np.maximum(self.squares, 0) / (self.runs - 1) / self.runs))


@dataclass(frozen=True)
class BlockStats:
    """What some consecutive runs of one agent came to."""

    regret: Moments
    reward: Moments
    arm_counts: Moments
    optimal_runs: Array
    optimal_steps: int
    final_regret: Array
    total_reward: Array
    actions: Array
    rewards: Array
    rewards_changed: bool
    recommendations: Recommendations | None
