"""The adversarial agents' distributions, against their definitions."""

import math

import numpy as np
import pytest
from scipy import optimize, special

from bandit_gym.agents import (
    Exp3,
    TsallisINF,
)


@pytest.mark.parametrize("n_arms", [2, 5, 3000])
def test_exp3_and_tsallis_inf(n_arms):
    rng = np.random.default_rng(0)
    agents = Exp3(n_arms, None, (-1, 3)), Exp3(n_arms, 0.02, (-1, 3)), TsallisINF(n_arms, (-1, 3))
    losses, step = np.zeros(n_arms), 1
    for steps in (1, 10, 100, 1000, 10_000):
        arms, rewards = rng.integers(n_arms, size=steps), rng.uniform(-1, 3, steps)
        chances = rng.uniform(0.01, 1, steps)
        for agent in agents:
            agent.update_many(arms, rewards, propensities=chances)
        losses, step = losses + np.bincount(arms, (3 - rewards) / 4 / chances, n_arms), step + steps
        rates = math.sqrt(math.log(n_arms) / (step * n_arms)), 0.02
        expected = [special.softmax(-rate * losses) for rate in rates] + [
            tsallis(losses, 2 / math.sqrt(step))
        ]
        for agent, distribution in zip(agents, expected, strict=True):
            np.testing.assert_allclose(agent.probabilities(), distribution, rtol=1e-7)


def tsallis(losses, rate):
    def weights(x):
        return 4 / (rate * (losses - x)) ** 2

    return weights(optimize.brentq(lambda x: weights(x).sum() - 1, losses.min() - 1e6, losses.min() - 1e-3))
