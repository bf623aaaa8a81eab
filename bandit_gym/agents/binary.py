"""What the agents that count successes and failures share: their checks, and their place in a table."""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.base import Agent
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.kernel import compiled
from bandit_gym.core.lanes import Array, PerArm, PerRun, Shared
from bandit_gym.planning.states import Problem, state_number


class BinaryAgent(Agent):
    """An agent whose tables have entries only for whole successes and failures."""

    reward_bounds = (0.0, 1.0)
    binary_rewards = True

    def update(self, arm: Any, reward: float, context: Any = None) -> None:
        """Learn from a reward of 0 or 1. The arm need not be the one that `act` chose last."""
        if (reward if type(reward) is float else checks.reward(reward)) not in (0.0, 1.0):
            raise InputError(
                f"the reward is {shown(reward)}, but {type(self).__name__} takes only rewards of 0 or 1; "
                "use BetaThompson for rewards between them, or GaussianThompson for any"
            )
        super().update(arm, reward, context)


class HorizonAgent(BinaryAgent):
    """An agent that plans for a number of updates, which its state counts down in `steps_left`."""

    @property
    def steps_left(self) -> int:
        return int(self.state.steps_left[0])

    def act(self, context: Any = None) -> Any:
        """Choose an arm."""
        self._require_a_step()
        return super().act(context)

    def update(self, arm: Any, reward: float, context: Any = None) -> None:
        """Learn from a reward of 0 or 1, which uses up a step."""
        self._require_a_step()
        super().update(arm, reward, context)

    def scores(self, context: Any = None) -> Array:
        """What the next `act` compares."""
        self._require_a_step()
        return super().scores(context)

    def _require_a_step(self) -> None:
        if not self._state.steps_left[0]:
            raise InputError(
                f"{self!r} has reached its horizon; give it a longer one, or start each episode "
                "with a new agent or a copy.deepcopy of an unused one"
            )


def countdown(horizon: int) -> Array:
    """A new `steps_left` field."""
    return np.array([checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)], np.int64)


@compiled
class Position(NamedTuple):
    """Each run's information state, and its number in a table of all states."""

    terms: Shared
    counts: PerArm  # Two rows an arm: successes, then failures.
    number: PerRun

    def observe(self, arm: int, lane: int, reward: float) -> None:
        self.counts[2 * arm + (reward == 0.0), lane] += 1
        self.number[lane] = state_number(self.terms, self.counts, lane)


def first_position(problem: Problem) -> Position:
    return Position(problem.rank_terms(), np.zeros((2 * problem.n_arms, 1), np.int64), np.zeros(1, np.int64))
