"""Beta posteriors as observations: their space, their encodings, and their update on any number of lanes."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, Turn, chosen_arm, lane_arrays, writable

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


class Beliefs:
    """The posteriors of some episodes that run in step. `learn` takes in the arms and rewards of `turn`.

    Attributes:
        counts: a row [α₁, β₁, …, α_K, β_K, steps left] for each lane.
        observations: those rows in the space's encoding. They change in place.
        expected_reward: the posterior mean that each lane's latest arm had when it was chosen.
    """

    def __init__(self, space: InformationSpace, turn: Turn) -> None:
        lanes = len(turn.arm)
        self.space, self.turn = space, turn
        self._outcomes = np.zeros((lanes, 2 * space.n_arms), np.int64)
        self._first_counts = np.append(space.prior, space.horizon)
        self._first_observation = space.encode([self._first_counts])[0]
        self.counts = np.empty((lanes, len(self._first_counts)))
        self._moments = np.empty(self.counts.shape if space.encoding == "moments" else (0, 0), np.float32)
        self.expected_reward = np.zeros(lanes)
        self._bind()
        self.begin()

    def begin(self) -> None:
        self._outcomes[:] = 0
        self.counts[:] = self._first_counts
        self.observations[:] = self._first_observation

    def learn_one(self, arm: int, reward: Any) -> None:
        """Check and take in a reward from outside, on a single lane."""
        if type(reward) is not float:
            reward = checks.reward(reward)
        if reward != 0.0 and reward != 1.0:
            raise InputError(f"the reward is {shown(reward)}, but a Beta posterior counts rewards of 0 or 1")
        self.turn.arm[0], self.turn.reward[0] = arm, reward
        self.learn()

    def _bind(self) -> None:
        self.observations = self._moments if self._moments.size else self.counts
        arrays = self._outcomes, self.counts, self._moments, self.expected_reward
        self.learn = Call(_learn, self.turn, self.space.prior, self.space.horizon, *arrays).run

    def follow(self, turn: Turn) -> None:
        self.turn = turn
        self._bind()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("learn", "observations")}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update({name: writable(value, lane_arrays((value,))) for name, value in values.items()})
        self._bind()


@kernel
def _learn(
    turn: Turn, prior: Array, horizon: int, outcomes: Array, counts: Array, moments: Array, expected: Array
) -> None:
    for lane in range(len(counts)):
        arm, failed = chosen_arm(turn, lane), int(turn.reward[lane] == 0.0)
        expected[lane] = counts[lane, 2 * arm] / (counts[lane, 2 * arm] + counts[lane, 2 * arm + 1])
        # Adding 1 again and again to a fractional prior could round past the space's bound.
        outcomes[lane, 2 * arm + failed] += 1
        counts[lane, 2 * arm + failed] = prior[arm, failed] + outcomes[lane, 2 * arm + failed]
        counts[lane, -1] -= 1.0
        if len(moments):
            _write_arm_moments(counts, horizon, moments, lane, arm)


@kernel
def _write_moments(counts: Array, horizon: int, moments: Array) -> None:
    for row in range(len(counts)):
        for arm in range(counts.shape[1] // 2):
            _write_arm_moments(counts, horizon, moments, row, arm)


@kernel
def _write_arm_moments(counts: Array, horizon: int, moments: Array, row: int, arm: int) -> None:
    weight = counts[row, 2 * arm] + counts[row, 2 * arm + 1]
    mean = counts[row, 2 * arm] / weight
    moments[row, 2 * arm] = MOMENT_SCALE * (mean - 0.5)
    moments[row, 2 * arm + 1] = MOMENT_SCALE * math.sqrt(mean * (1.0 - mean) / (weight + 1.0))
    moments[row, -1] = counts[row, -1] / horizon
