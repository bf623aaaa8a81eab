"""Bad arguments are named."""

import math

import pytest

from bandit_gym import InputError, agents


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: agents.UCB1(0), "arms is 0"),
        (lambda: agents.UCB1([]), "number of arms is 0"),
        (lambda: agents.UCB1(2.5), "arms is 2.5"),
        (lambda: agents.UCB1("ab"), "arms is 'ab'"),
        (lambda: agents.UCB1(["a", "a"]), "distinct labels"),
        (lambda: agents.UCB1({"a", "b"}), "give a list"),
        (lambda: agents.UCB1(10**9), "to 1,000,000"),
        (lambda: agents.UCB1(2, alpha=-1), "alpha is -1"),
        (lambda: agents.UCB1(2, seed=-1), "seed is -1"),
        (lambda: agents.EpsilonGreedy(2, 1.2), "epsilon is 1.2; give a number from 0 to 1"),
        (lambda: agents.EpsilonGreedy(2, half_life=0), "half_life is 0"),
        (lambda: agents.Greedy(2, step_size=2), "step_size is 2"),
        (lambda: agents.Greedy(2, initial_value=math.nan), "initial_value is nan"),
        (lambda: agents.BetaThompson(2, prior=(0, 1)), r"prior \(0, 1\) is 0"),
        (lambda: agents.BetaThompson(2, prior=[(1, 1)] * 3), "each of 2 arms"),
        (lambda: agents.GaussianThompson(2, prior_std=-1), "prior_std is -1"),
        (lambda: agents.GradientBandit(2, baseline="no"), "baseline is 'no'"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
