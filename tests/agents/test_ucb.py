"""UCB1, UCB1-Tuned and MOSS, against their papers."""

import math

import gymnasium as gym
import numpy as np
import pytest
from helpers import play
from histories import ARMS, counts_and_means, fed, histories, taught

from bandit_gym import agents
from bandit_gym.agents import (
    MOSS,
    UCBTuned,
)
from bandit_gym.core.jit.call import Call


def test_ucb1_renews_an_idle_arms_bonus():
    agent = taught(agents.UCB1(3), (0, 1), *[(1, 0)] * 9)
    assert agent.scores()[0] == pytest.approx(3.145966, abs=1e-6)
    assert agent.scores()[2] == math.inf
    wide = taught(agents.UCB1(1, alpha=2, reward_range=10), (0, -3), (0, -5))
    assert wide.scores()[0] == pytest.approx(-4 + 10 * math.sqrt(2 * math.log(2) / 4))


def test_ucb1_tries_each_arm_first():
    arms, _, _ = play(gym.make("MAB-Gaussian-v0", horizon=10), agents.UCB1(10, seed=0), seed=0)
    assert sorted(arms) == list(range(10))


@pytest.mark.parametrize("kind", ["binary", "gaussian"])
def test_ucb1s_rearranged_score_is_the_papers_index(kind):
    for arms, rewards in histories(kind):
        agent, written = fed(agents.UCB1(ARMS, 3, 2), arms, rewards), np.zeros(ARMS)
        Call(write_upper_bounds, agent.state, written).run()
        counts, means = counts_and_means(arms, rewards)
        np.testing.assert_allclose(
            written, means + 2 * np.sqrt(3 * math.log(len(arms)) / (2 * counts)), rtol=1e-9
        )
        np.testing.assert_allclose(agent.scores(), written, rtol=1e-12)


@agents.kernel
def write_upper_bounds(state, written):
    for arm in range(len(written)):
        written[arm] = state.upper_bound(arm, 0)


@pytest.mark.parametrize(("kind", "unit"), [("binary", 1), ("fractions", 1), ("gaussian", 12)])
def test_ucb_tuned_and_moss(kind, unit):
    for arms, rewards in histories(kind):
        counts, means = counts_and_means(arms, rewards)
        budget = math.log(len(arms)) / counts
        variances = np.array([np.var(rewards[arms == arm] / unit) for arm in range(ARMS)])
        expected = means + unit * np.sqrt(budget * np.minimum(0.25, variances + np.sqrt(2 * budget)))
        np.testing.assert_allclose(fed(UCBTuned(ARMS, unit), arms, rewards).scores(), expected)
        for horizon in (None, 700):
            shortage = np.maximum(np.log((horizon or len(arms)) / (ARMS * counts)), 0)
            scores = fed(MOSS(ARMS, horizon, unit), arms, rewards).scores()
            np.testing.assert_allclose(scores, means + unit * np.sqrt(shortage / counts))
