"""Every planner, on extreme and invalid arguments, against bounds that hold for any problem."""

from contextlib import suppress

import numpy as np
import pytest
from fuzzing import JUNK, seeded
from hypothesis import given, note
from hypothesis import strategies as st

from bandit_gym import InputError, planning

SHAPES = [1e-100, 1e-6, 0.01, 0.5, 1, 1, 2, 7, 1e4, 1e8, 1e15]
ROUNDING = 1e-9


class Arguments:
    """A random problem. Now and then an argument is junk."""

    def __init__(self, rng):
        self.rng = rng
        self.n_arms, self.horizon = rng.choice([1, 2, 2, 3, 9]), rng.choice([1, 2, 3, 9])
        self.horizon = min(self.horizon, 3) if self.n_arms == 9 else self.horizon
        self.prior = [[rng.choice(SHAPES), rng.choice(SHAPES)] for _ in range(self.n_arms)]
        self.prior = self.prior if rng.random() < 0.7 else self.prior[:1] * self.n_arms
        self.means = np.array([alpha / (alpha + beta) for alpha, beta in self.prior])
        self.state = [*np.ravel(self.prior), self.horizon]
        self.discount, self.tolerance = rng.choice([0, 5e-324, 0.5, 0.9]), rng.choice([1e-12, 1e-4, 0.1])

    def call(self, function, *args):
        args = [self.rng.choice(JUNK) if self.rng.random() < 0.03 else each for each in args]
        note(f"{function.__name__}{args}")
        return function(*args)


def assert_between(low, value, high):
    assert np.all((low - ROUNDING <= value) & (value <= high + ROUNDING)), (low, value, high)


def optimal_value(a):
    value = a.call(planning.optimal_value, a.n_arms, a.horizon, a.prior)
    assert_between(a.means.max(), value / a.horizon, min(1, a.means.sum()))


def action_values(a):
    assert_between(a.means, a.call(planning.action_values, a.state, a.discount), a.means + a.horizon - 1)


def policy_value(a):
    def uniform(states):
        return np.full((len(states), a.n_arms), 1 / a.n_arms)

    value = a.call(planning.policy_value, uniform, a.n_arms, a.horizon, a.prior)
    assert value == pytest.approx(a.horizon * a.means.mean())


def transitions(a):
    outcomes = a.call(planning.transitions, a.state, a.n_arms - 1)
    assert outcomes.probabilities @ outcomes.rewards == pytest.approx(a.means[-1])


def gittins_index(a):
    assert_between(a.means[0], a.call(planning.gittins_index, *a.prior[0], a.discount, a.tolerance), 1)


def gittins_table(a):
    table = a.call(planning.gittins_table, a.horizon, a.discount, a.prior[0], a.tolerance)
    successes, failures = np.nonzero(np.add.outer(*[range(a.horizon + 1)] * 2) <= a.horizon)
    means = (a.prior[0][0] + successes) / (sum(a.prior[0]) + successes + failures)
    assert_between(means, table[successes, failures], 1)


def finite_horizon_gittins_index(a):
    index = a.call(planning.finite_horizon_gittins_index, *a.prior[0], a.horizon, a.tolerance)
    assert_between(a.means[0], index, 1)


def finite_horizon_table(a):
    table = a.call(planning.FiniteHorizonTable, a.horizon, a.prior[0])
    exact = planning.finite_horizon_gittins_index(*a.prior[0], a.horizon)
    assert a.call(table.index, 0, 0, a.horizon) == pytest.approx(exact, abs=5e-4)


def gaussian_gittins_index(a):
    n = a.rng.choice([1e-12, *SHAPES])
    assert_between(0, a.call(planning.gaussian_gittins_index, n, a.discount) * np.sqrt(n), 3)


def gaussian_gittins_table(a):
    assert_between(-1, np.diff(a.call(planning.gaussian_gittins_table, a.horizon, a.discount)), 0)


def value_of_information(a):
    assert_between(0, a.call(planning.value_of_information, a.prior), 1 - a.means.max())


def value_of_perfect_information(a):
    value = a.call(planning.value_of_perfect_information, a.prior)
    assert_between(planning.value_of_information(a.prior).max(), value, 1 - a.means.max())


CHECKS = {"FiniteHorizonTable": finite_horizon_table, "Transitions": transitions}


@pytest.mark.parametrize("name", planning.__all__)
@seeded
@given(rng=st.randoms(use_true_random=True))
def test_any_arguments_give_an_answer_or_a_refusal(name, rng):
    with suppress(InputError):
        (CHECKS.get(name) or globals()[name])(Arguments(rng))
