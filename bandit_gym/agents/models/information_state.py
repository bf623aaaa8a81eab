"""What the agents that count successes and failures share: their checks, and their place in a table."""

from typing import NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, Derived, PerArm, PerRun, Shared
from bandit_gym.planning.states import Problem, state_number


class BinaryAgent(Agent):
    """An agent whose tables have entries only for whole successes and failures."""

    reward_bounds = (0.0, 1.0)
    binary_rewards = True


class HorizonAgent(BinaryAgent):
    """An agent that plans for a number of updates, which its state counts down in `steps_left`."""

    plans_ahead = True


def countdown(horizon: int) -> Array:
    """A new `steps_left` field."""
    return np.array([checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)], np.int64)


@compiled
class Position(NamedTuple):
    """Each run's information state, and its number in a table of all states."""

    terms: Derived[Shared]
    counts: PerArm  # Two rows an arm: successes, then failures.
    number: Derived[PerRun]

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.counts[2 * arm + (reward == 0.0), lane] += 1
        self.number[lane] = state_number(self.terms, self.counts, lane)

    def derive(self, lanes: range) -> None:
        for lane in lanes:
            self.number[lane] = state_number(self.terms, self.counts, lane)


def first_position(problem: Problem) -> Position:
    return Position(problem.rank_terms(), np.zeros((2 * problem.n_arms, 1), np.int64), np.zeros(1, np.int64))
