"""Bayes-optimal values, against published figures and a plain recursion."""

from functools import cache

import numpy as np
import pytest

from bandit_gym.agents import BayesOptimal, FiniteHorizonGittins, QLearning
from bandit_gym.core.checks import InputError
from bandit_gym.planning import (
    action_values,
    gittins_table,
    optimal_value,
    policy_value,
    transitions,
    two_arms,
)

PROBLEMS = [
    (6, [(2, 3)], 1),
    (6, [(2, 3)], 0.5),
    (1, [(1, 1), (2, 1)], 1),
    (17, [(0.5, 0.5)] * 2, 0.9),
    (18, [(1, 2), (0.5, 3)], 1),
    (5, [(1, 2), (3, 1)], 0),
    (1, [(1, 1), (2, 1), (1, 3)], 1),
    (10, [(1, 1), (2.5, 2), (0.3, 0.4)], 0.95),
    (6, [(1, 1)] * 4, 1),
    (3, [(1 + arm / 7, 2) for arm in range(10)], 1),
]


@cache
def recursive_action_values(posterior, steps_left, discount):
    if steps_left == 0:
        return [0.0]
    values = []
    for arm, (a, b) in enumerate(posterior):
        after = [(*posterior[:arm], pair, *posterior[arm + 1 :]) for pair in ((a + 1, b), (a, b + 1))]
        won, lost = (max(recursive_action_values(state, steps_left - 1, discount)) for state in after)
        values.append((a * (1 + discount * won) + b * discount * lost) / (a + b))
    return values


@pytest.mark.parametrize(
    ("horizon", "value"),
    [
        (2, 13 / 12),
        (10, 6.02178571),
        (25, 15.66963509),
        (50, 31.99671188),
        (60, 38.56234325),
        (100, 64.91842065),
        (300, 197.43359169),
    ],
)
def test_two_uniform_arms(horizon, value):
    assert optimal_value(2, horizon) == pytest.approx(value, abs=5e-9)


@pytest.mark.parametrize(("horizon", "prior", "discount"), PROBLEMS)
def test_values_and_policy_match_a_plain_recursion(horizon, prior, discount):
    expected = recursive_action_values(tuple(prior), horizon, discount)
    best = pytest.approx(max(expected), rel=1e-12)
    assert action_values([*np.ravel(prior), horizon], discount) == pytest.approx(expected, rel=1e-12)
    assert optimal_value(len(prior), horizon, prior, discount) == best
    agent = BayesOptimal(len(prior), horizon, prior, discount)
    assert policy_value(agent, len(prior), horizon, prior, discount) == best


@pytest.mark.parametrize(("horizon", "prior", "discount"), [each for each in PROBLEMS if len(each[1]) == 2])
def test_the_order_for_long_two_arm_problems_matches_it_too(horizon, prior, discount, monkeypatch):
    monkeypatch.setattr(two_arms, "SHORTEST_HORIZON", 1)
    expected = recursive_action_values(tuple(prior), horizon, discount)
    assert action_values([*np.ravel(prior), horizon], discount) == pytest.approx(expected, rel=1e-12)


def test_a_hopeless_third_arm_changes_nothing():
    assert optimal_value(3, 60, [(1, 1), (1e-9, 1e6), (1, 1)]) == pytest.approx(38.56234325, abs=5e-9)


def test_action_values_obey_bellman_under_the_public_transitions():
    state = [2, 1, 0.5, 3, 1, 1, 7]
    for arm, value in enumerate(action_values(state)):
        probabilities, rewards, next_states = transitions(state, arm)
        later = [action_values(after).max() for after in next_states]
        assert probabilities @ (rewards + later) == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize(
    "solve",
    [
        lambda: optimal_value(10, 1000),
        lambda: optimal_value(10**6, 10**12),
        lambda: policy_value(lambda states: states, 5, 100),
        lambda: BayesOptimal(2, 10**5),
        lambda: QLearning(5, 100),
        lambda: FiniteHorizonGittins(2, 10**9),
        lambda: gittins_table(10**6, 0.9),
    ],
)
def test_too_large_a_problem_is_refused_with_its_size_and_an_alternative(solve):
    with pytest.raises(InputError, match=r"needs (about|over) \S+ GB of memory.*; (shorten|use)"):
        solve()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimal_value(0, 5), "n_arms"),
        (lambda: optimal_value(2, 0), "horizon"),
        (lambda: optimal_value(2, 5, (0, 1)), "prior.*positive"),
        (lambda: optimal_value(3, 5, [(1, 1), (1, 2)]), "each of 3 arms"),
        (lambda: optimal_value(2, 5, discount=1.1), "discount"),
        (lambda: action_values([1, 1, 1, 1]), "then the steps left"),
        (lambda: transitions([1, 1, 1, 1, 0], 0), "steps left"),
        (lambda: transitions([1, 1, 1, 1, 3], 2), "arm is 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
