"""Thompson sampling draws from the right posteriors."""

import numpy as np
from helpers import assert_frequencies
from histories import fed, normal_gamma, taught
from scipy import stats

from bandit_gym import agents
from bandit_gym.agents import (
    BetaThompson,
)


def test_thompson_matches_the_probability_of_being_best():
    assert_frequencies(taught(agents.BetaThompson(2, seed=0), (0, 1)), [2 / 3, 1 / 3])
    assert_frequencies(agents.BetaThompson(2, prior=[(1, 1), (2, 1)], seed=0), [1 / 3, 2 / 3])


def test_gaussian_thompson_draws_from_the_normal_gamma_posterior():
    rewards, rng = [3.0, -1.0, 4.5], np.random.default_rng(0)
    agent = taught(agents.GaussianThompson(1, 1, 2, seed=0), *((0, reward) for reward in rewards))
    theta, n, a, b = normal_gamma(rewards, 1, 2)
    expected = rng.normal(theta, 1 / np.sqrt(n * rng.gamma(a, 1 / b, 100_000)))
    draws = [(agent.act(), agent.scores()[0])[1] for _ in range(10_000)]
    assert stats.ks_2samp(draws, expected).pvalue > 1e-4


def test_discounted_thompson_draws_from_the_faded_posterior():
    agent, draws = fed(BetaThompson(2, (2, 3), 0.5, seed=0), [0, 1, 1, 1], [1, 1, 0, 1]), []
    for _ in range(5000):
        draws.append(agent.scores())
        agent.act()
    for column, law in zip(np.transpose(draws), [stats.beta(2.125, 3), stats.beta(3.25, 3.5)], strict=True):
        assert stats.kstest(column, law.cdf).pvalue > 1e-4
