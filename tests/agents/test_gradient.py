"""The gradient bandit, against its definition."""

import numpy as np
import pytest
from helpers import assert_agrees, assert_frequencies
from histories import taught
from scipy import special

from bandit_gym import agents


@pytest.mark.parametrize("baseline", [True, False])
def test_gradient_bandit_follows_the_gradient(baseline):
    rng, agent = np.random.default_rng(0), agents.GradientBandit(4, 0.5, 20, baseline, seed=0)
    preferences, rewards = np.zeros(4), []
    for t in range(30):
        arm, reward = rng.integers(4), rng.normal()
        rewards.append(reward)
        gradient = np.eye(4)[arm] - special.softmax(preferences)
        preferences += 0.5 * (t / 20 + 1) ** -0.5 * (reward - baseline * np.mean(rewards)) * gradient
        agent.update(arm, reward)
    np.testing.assert_allclose(agent.scores() / agent.scores().sum(), special.softmax(preferences))
    assert_frequencies(agent, special.softmax(preferences))


def test_softmax_does_not_overflow():
    agent = agents.GradientBandit(2, baseline=False)
    agent.state.preference[:, 0] = 1000, 999
    weights = taught(agent, (0, 0)).scores()
    assert_agrees(weights / weights.sum(), [0.731059, 0.268941], rounding=5e-7)
