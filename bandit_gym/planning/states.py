"""The information states of Bernoulli arms: their numbering, and the moves between them.

A state is its counts (successes₁, failures₁, …, successes_K, failures_K), and a layer is all the
states after one number of steps. With cⱼ the running totals of the counts, Σ C(cⱼ + j − 1, j)
numbers the states without gaps, layer after layer (the combinatorial number system; Knuth, TAOCP
7.2.1.3). Without its last term, that sum is a state's rank within its layer.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.lanes import Array

MAX_STATES = 10**12


class Problem(NamedTuple):
    """Checked arguments. `prior` has a row (α, β) for each arm."""

    n_arms: int
    horizon: int
    prior: Array

    def __str__(self) -> str:
        return f"{self.n_arms:,} arms over {self.horizon:,} steps"

    @property
    def last_layer_size(self) -> float:
        return _binomial(self.horizon, 2 * self.n_arms - 1)

    @property
    def decision_states(self) -> float:
        """How many states have a step left."""
        return _binomial(self.horizon - 1, 2 * self.n_arms)

    def require_few_states(self, instead: str) -> None:
        """With few arms, time runs out before memory does."""
        if self.decision_states > MAX_STATES:
            raise InputError(f"{self} make more states than the limit of {MAX_STATES:.0e}; {instead}")

    def rank_terms(self) -> Array:
        """The table of C(total + position, position + 1), as `[position, total]`."""
        terms = np.empty((2 * self.n_arms, self.horizon + 2), np.int64)
        terms[0] = np.arange(self.horizon + 2)
        for position in range(1, len(terms)):
            np.cumsum(terms[position - 1], out=terms[position])
        return terms


def checked_problem(n_arms: Any, horizon: Any, prior: Any) -> Problem:
    n_arms = checks.whole("n_arms", n_arms, 1, checks.MAX_ARMS)
    horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
    return Problem(n_arms, horizon, checks.beta_prior(prior, n_arms))


def _binomial(first: int, second: int) -> float:
    """C(first + second, second), near enough for a memory estimate, and at once at any size."""
    logarithm = math.lgamma(first + second + 1) - math.lgamma(first + 1) - math.lgamma(second + 1)
    return math.exp(logarithm) if logarithm < 690 else math.inf


@kernel
def layer_size(terms: Array, steps: int) -> int:
    return int(terms[-2, steps + 1])


@kernel
def layer_start(terms: Array, steps: int) -> int:
    """The number of a layer's first state."""
    return int(terms[-1, steps])


@kernel
def state_number(terms: Array, counts: Array, lane: int) -> int:
    """The number of the state in one column of `counts`."""
    number = total = 0
    for position in range(len(terms)):
        total += counts[position, lane]
        number += terms[position, total]
    return number


@kernel
def rank_jump(terms: Array, position: int, total: int) -> int:
    """How far the rank moves when the running total at `position` grows from `total` by one."""
    return int(terms[position, total + 1] - terms[position, total]) if position < len(terms) - 1 else 0


@kernel
def write_counts(terms: Array, steps: int, ranks: Array, counts: Array) -> None:
    """Fill a row of `counts` for each rank in the layer after `steps` steps."""
    for row in range(len(ranks)):
        rest, above = ranks[row], steps
        for position in range(len(terms) - 2, -1, -1):
            total = above
            while terms[position, total] > rest:
                total -= 1
            rest -= terms[position, total]
            counts[row, position + 1] = above - total
            above = total
        counts[row, 0] = above


class Transitions(NamedTuple):
    """The two outcomes of a pull, success first."""

    probabilities: Array
    rewards: Array
    next_states: Array


def transitions(state: ArrayLike, arm: int) -> Transitions:
    """Where pulling `arm` leads from the state [α₁, β₁, …, α_K, β_K, steps left].

    This is the Bayes-adaptive MDP of Bellman (1956) and Duff (2002).

    >>> probabilities, rewards, next_states = transitions([3, 1, 1, 1, 5], arm=0)
    >>> probabilities.tolist(), rewards.tolist()
    ([0.75, 0.25], [1.0, 0.0])
    >>> next_states.tolist()
    [[4.0, 1.0, 1.0, 1.0, 4.0], [3.0, 2.0, 1.0, 1.0, 4.0]]
    """
    n_arms, steps_left, posterior = problem_from(state)
    arm = checks.whole("arm", checks.plain(arm), 0, n_arms - 1)
    next_states = np.tile(np.append(posterior, steps_left - 1), (2, 1))
    next_states[:, 2 * arm : 2 * arm + 2] += np.eye(2)
    return Transitions(posterior[arm] / posterior[arm].sum(), np.array([1.0, 0.0]), next_states)


def problem_from(state: ArrayLike) -> Problem:
    """What remains to be played from a state: its posterior is the prior of the rest."""
    row = checks.array("state", state)
    if len(row) < 3 or len(row) % 2 == 0:
        raise InputError(f"state is {shown(state)}; give α and β for each arm, then the steps left")
    steps_left = checks.whole("the number of steps left", float(row[-1]), 1, checks.MAX_HORIZON)
    return checked_problem(len(row) // 2, steps_left, row[:-1].reshape(-1, 2))
