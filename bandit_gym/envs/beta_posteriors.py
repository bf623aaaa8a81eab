"""Updates the Beta posteriors of an information state, on any number of lanes."""

from typing import Any

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array, Turn, chosen_arm, lane_arrays, writable
from bandit_gym.envs.beliefs import InformationSpace, write_arm_moments


class BetaPosteriors:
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
            write_arm_moments(counts, horizon, moments, lane, arm)
