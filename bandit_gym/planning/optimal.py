"""Bayes-optimal play on Bernoulli arms, by backward induction over the information states.

States that differ only in the first arm's successes are neighbours, and form a row that
vectorises. Rows that agree on the second arm's failures and on all later arms form a group, whose
successors lie at fixed distances. No successor has a lower rank than its state, so each layer
overwrites the one after it, shifted down by a little more than a row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.vectors import whole_vectors
from bandit_gym.core.lanes import Array
from bandit_gym.planning import two_arms
from bandit_gym.planning.bellman import pull_value
from bandit_gym.planning.memory import require_memory
from bandit_gym.planning.states import (
    Problem,
    checked_problem,
    layer_size,
    layer_start,
    problem_from,
    rank_jump,
)

_TIE = 1e-13  # Action values this close, relatively, differ only by rounding.
_INSTEAD = "shorten the horizon, or simulate FiniteHorizonGittins, which is nearly optimal, with evaluate"


def optimal_value(n_arms: int, horizon: int, prior: ArrayLike = (1, 1), discount: float = 1) -> float:
    """The most total reward that any policy can expect (Bellman, 1956).

    Args:
        prior: the Beta (α, β) from which every arm's mean is drawn, or a pair for each arm.
        discount: the weight of each step's reward relative to the step before.

    >>> round(optimal_value(2, 10), 8)
    6.02178571
    """
    return float(_first_action_values(checked_problem(n_arms, horizon, prior), discount).max())


def action_values(state: ArrayLike, discount: float = 1) -> Array:
    """The expected reward of pulling each arm and then playing optimally.

    Args:
        state: [α₁, β₁, …, α_K, β_K, steps left].

    >>> action_values([1, 1, 6, 5, 10]).round(3).tolist()
    [6.072, 5.996]
    """
    return _first_action_values(problem_from(state), discount)


def optimal_arms(problem: Problem, discount: float) -> Array:
    """The whole policy: bit `arm % 8` of `[arm // 8, state number]` is set where an arm is optimal."""
    discount = checks.number("discount", discount, 0, 1)
    planes = -(-problem.n_arms // 8)
    size = planes * problem.decision_states + 8 * problem.last_layer_size
    require_memory(f"the optimal policy for {problem}", size, _INSTEAD)
    problem.require_few_states(_INSTEAD)
    marks = np.zeros((planes, layer_start(problem.rank_terms(), problem.horizon)), np.uint8)
    if problem.n_arms > 1:
        _backward_induction(problem, discount, marks)
    else:
        marks[:] = 1
    return marks


def _first_action_values(problem: Problem, discount: float) -> Array:
    discount = checks.number("discount", discount, 0, 1)
    means: Array = problem.prior[:, 0] / problem.prior.sum(axis=1)
    if problem.n_arms == 1:
        return means * (
            problem.horizon if discount == 1 else (1 - discount**problem.horizon) / (1 - discount)
        )
    require_memory(f"the optimal value of {problem}", 8 * problem.last_layer_size, _INSTEAD)
    problem.require_few_states(_INSTEAD)
    if problem.n_arms == 2 and problem.horizon >= two_arms.SHORTEST_HORIZON:
        values = two_arms.values_after_one_pull(problem.horizon, problem.prior, discount)
    else:
        values = _backward_induction(problem, discount, np.zeros((0, 0), np.uint8))
    won, lost = values.reshape(-1, 2).T
    return np.asarray(means + discount * (means * won + (1 - means) * lost))


class _Sweep(NamedTuple):
    prior: Array
    discount: float
    terms: Array
    marks: Array
    totals: Array  # The running totals of the present group's counts.
    jumps: Array  # From a state of that group to its successor, for each count but the first two.


def _backward_induction(problem: Problem, discount: float, marks: Array) -> Array:
    """The value after each outcome of the first pull. Optimal arms go into `marks`, unless it is empty."""
    n_arms, horizon, prior = problem
    terms = problem.rank_terms()
    totals, jumps = np.zeros((2, 2 * n_arms), np.int64)
    shift = horizon + 512
    values = np.zeros(layer_size(terms, horizon) + (horizon + 1) * shift)
    back_up = Call(_back_up, _Sweep(prior, discount, terms, marks, totals, jumps), values, shift)
    for steps in reversed(range(0 if marks.size else 1, horizon)):
        totals[-1] = steps
        back_up.run()
    # After one step, the later the position of the single count, the lower the rank.
    return values[shift : shift + 2 * n_arms][::-1]


@kernel
def _back_up(sweep: _Sweep, values: Array, shift: int) -> None:
    """Compute the layer whose steps are the last running total; the others start and end at 0."""
    totals = sweep.totals
    now, later = values[totals[-1] * shift :], values[(totals[-1] + 1) * shift :]
    group = 0
    while True:
        jump = 0
        for position in range(len(totals) - 1, 1, -1):
            jump += rank_jump(sweep.terms, position, totals[position])
            sweep.jumps[position] = jump
        for pulls in range(totals[2] + 1):
            row = group + sweep.terms[1, pulls]
            _back_up_row(sweep, pulls, row, later, now)
            if len(sweep.marks):
                _mark_row(sweep, pulls, row, later, now)
        group += sweep.terms[1, totals[2] + 1]
        if not _next_group(totals):
            break


@kernel
def _next_group(totals: Array) -> bool:
    for position in range(2, len(totals) - 1):
        if totals[position] < totals[position + 1]:
            totals[position] += 1
            return True
        totals[position] = 0
    return False


class _Arm(NamedTuple):
    """An arm along one row: its posterior mean, and the ranks that a pull leads to."""

    mean: float
    mean_slope: float
    won: np.uint64
    lost: np.uint64


@kernel
def _first_arm(sweep: _Sweep, pulls: int, row: int) -> _Arm:
    slope = 1.0 / (sweep.prior[0, 0] + sweep.prior[0, 1] + pulls)
    lost = row + sweep.jumps[2] + pulls + 1
    return _Arm(sweep.prior[0, 0] * slope, slope, np.uint64(lost + 1), np.uint64(lost))


@kernel
def _other_arm(sweep: _Sweep, arm: int, first_pulls: int, row: int) -> _Arm:
    before = first_pulls if arm == 1 else sweep.totals[2 * arm - 1]
    successes, pulls = sweep.totals[2 * arm] - before, sweep.totals[2 * arm + 1] - before
    mean = (sweep.prior[arm, 0] + successes) / (sweep.prior[arm, 0] + sweep.prior[arm, 1] + pulls)
    return _Arm(mean, 0.0, np.uint64(row + sweep.jumps[2 * arm]), np.uint64(row + sweep.jumps[2 * arm + 1]))


@kernel
def _action_value(arm: _Arm, place: np.uint64, later: Array, discount: float) -> float:
    mean = arm.mean + arm.mean_slope * float(place) if arm.mean_slope else arm.mean
    return pull_value(mean, later[arm.won + place], later[arm.lost + place], discount)


@kernel
def _back_up_row(sweep: _Sweep, pulls: int, row: int, later: Array, now: Array) -> None:
    # Unsigned indices need no wraparound check, which would stop these loops from vectorising.
    start, length = np.uint64(row), whole_vectors(pulls + 1)
    first, second = _first_arm(sweep, pulls, row), _other_arm(sweep, 1, pulls, row)
    for successes in range(length):
        place = np.uint64(successes)
        now[start + place] = max(
            _action_value(first, place, later, sweep.discount),
            _action_value(second, place, later, sweep.discount),
        )
    for arm in range(2, len(sweep.prior)):
        other = _other_arm(sweep, arm, pulls, row)
        for successes in range(length):
            place = np.uint64(successes)
            now[start + place] = max(now[start + place], _action_value(other, place, later, sweep.discount))


@kernel
def _mark_row(sweep: _Sweep, pulls: int, row: int, later: Array, now: Array) -> None:
    start, number = np.uint64(row), np.uint64(layer_start(sweep.terms, sweep.totals[-1]) + row)
    for arm in range(len(sweep.prior)):
        pulled = _other_arm(sweep, arm, pulls, row) if arm else _first_arm(sweep, pulls, row)
        plane, bit = sweep.marks[arm // 8], 1 << arm % 8
        for successes in range(pulls + 1):
            place = np.uint64(successes)
            optimal = _action_value(pulled, place, later, sweep.discount) >= now[start + place] * (1 - _TIE)
            plane[number + place] |= bit if optimal else 0
