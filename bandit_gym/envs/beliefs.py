"""The observation space of an information state, and its two encodings of Beta posteriors.

Users' saved Stable-Baselines3 models name this module, so `InformationSpace` must stay in it.
"""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array

# Moments are in units of the uniform prior's standard deviation, which suits a new network's weights.
MOMENT_SCALE = math.sqrt(12)


class InformationSpace(gym.spaces.Box):
    """A box that says how its observations were made. A saved model keeps its space, and so knows too.

    Attributes:
        prior: a row (α, β) for each arm.
        encoding: "counts" for [α₁, β₁, …, α_K, β_K, steps left] in double precision, or "moments"
            for [√12 (mean₁ − ½), √12 deviation₁, …, steps left / horizon] in single precision.
    """

    def __init__(self, n_arms: int, horizon: int, prior: ArrayLike, encoding: str) -> None:
        self.n_arms, self.horizon = n_arms, horizon
        self.prior = checks.beta_prior(prior, n_arms)
        self.encoding = checks.choice("encoding", encoding, ["counts", "moments"])
        dtype: type[np.floating[Any]] = np.float64 if encoding == "counts" else np.float32
        if encoding == "counts":
            low, high = np.append(self.prior, 0), np.append(self.prior + horizon, horizon)
        else:
            low = np.append(np.tile([-MOMENT_SCALE / 2, 0], n_arms), 0)
            high = np.append(np.full(2 * n_arms, MOMENT_SCALE / 2), 1)
        super().__init__(low.astype(dtype), high.astype(dtype), dtype=dtype)

    def __repr__(self) -> str:
        return f"InformationSpace({self.n_arms} arms, horizon {self.horizon:,}, {self.encoding})"

    def encode(self, counts: ArrayLike) -> Array:
        """Rows [α₁, β₁, …, α_K, β_K, steps left] as observations of this space."""
        rows = checks.array("the batch of counts", counts, ndim=2, low=0)
        if rows.shape[1] != 2 * self.n_arms + 1:
            raise InputError(
                f"the states have {rows.shape[1]} values, but {self} has {2 * self.n_arms + 1}; "
                f"give α and β for each of {self.n_arms} arms, then the steps left"
            )
        if (steps_left := rows[:, -1].max()) > self.horizon:
            raise InputError(
                f"a state has {steps_left:,.0f} steps left, but {self} stops short; use that horizon for both"
            )
        checks.positive("the least α or β", rows[:, :-1].min())
        if self.encoding == "counts":
            return rows
        moments = np.empty(rows.shape, np.float32)
        Call(_write_moments, rows, self.horizon, moments).run()
        return moments


@kernel
def _write_moments(counts: Array, horizon: int, moments: Array) -> None:
    for row in range(len(counts)):
        for arm in range(counts.shape[1] // 2):
            write_arm_moments(counts, horizon, moments, row, arm)


@kernel
def write_arm_moments(counts: Array, horizon: int, moments: Array, row: int, arm: int) -> None:
    weight = counts[row, 2 * arm] + counts[row, 2 * arm + 1]
    mean = counts[row, 2 * arm] / weight
    moments[row, 2 * arm] = MOMENT_SCALE * (mean - 0.5)
    moments[row, 2 * arm + 1] = MOMENT_SCALE * math.sqrt(mean * (1.0 - mean) / (weight + 1.0))
    moments[row, -1] = counts[row, -1] / horizon
