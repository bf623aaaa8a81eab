"""The posterior bounds, against SciPy."""

import math

import numpy as np
import pytest
from histories import ARMS, counts_and_means, fed, histories, normal_gamma, taught, unit_rewards
from scipy import special, stats

from bandit_gym import agents
from bandit_gym.agents import (
    BetaUCB,
)


@unit_rewards
@pytest.mark.parametrize("prior", [(1, 1), (0.5, 0.5), (0.01, 0.01), (2, 3000), (1e9, 3e8)])
def test_beta_ucb(kind, prior):
    assert BetaUCB(1, prior).scores() == pytest.approx(stats.beta.median(*prior))
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        posterior = stats.beta(prior[0] + counts * means, prior[1] + counts * (1 - means))
        errors = fed(BetaUCB(ARMS, prior), arms, rewards).scores() - posterior.isf(1 / (len(arms) + 1))
        assert np.all(abs(errors) < 1e-4 * posterior.std()), errors / posterior.std()


@pytest.mark.parametrize("count", [1, 2, 9, 100_000])
def test_bayesian_ucb_index(count):
    rewards = np.random.default_rng(0).normal(5, 3, count)
    agent = taught(agents.BayesianUCB(2, 1.5, 1, 2), *((0, reward) for reward in rewards))
    theta, n, a, b = normal_gamma(rewards, 1, 2)
    index = theta + 1.5 * math.sqrt(b / n) * math.exp(special.gammaln(a - 0.5) - special.gammaln(a))
    np.testing.assert_allclose(agent.scores(), [index, 1 + 1.5 * 2 * math.sqrt(math.pi)], rtol=1e-10)
