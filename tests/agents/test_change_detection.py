"""The restarts of GLR-klUCB, against the paper's full test."""

import math

import numpy as np
from histories import ARMS, fed, histories, kl

from bandit_gym.agents import (
    KLUCB,
    ChangeDetectingUCB,
)


def first_alarm(rewards, delta):
    """The test of the paper, on every split after every reward."""
    totals = np.cumsum(rewards)
    for n in range(2, len(rewards) + 1):
        s, mean = np.arange(1, n), totals[n - 1] / n
        ratios = s * kl(totals[s - 1] / s, mean) + (n - s) * kl(
            (totals[n - 1] - totals[s - 1]) / (n - s), mean
        )
        if ratios.max() > math.log(3 * n**1.5 / delta):
            return n
    return math.inf


def test_a_restart_comes_no_earlier_than_the_full_test_and_not_much_later():
    rng, delays = np.random.default_rng(0), []
    for change in rng.integers(100, 900, 20):
        rewards = 1.0 * (rng.random(change + 400) < np.where(np.arange(change + 400) < change, 0.7, 0.25))
        agent, steps = ChangeDetectingUCB(1, delta=0.01), 0
        while agent.state.episodes[0] == 1:
            agent.update(0, rewards[steps])
            steps += 1
        assert agent.scores()[0] == math.inf
        delays.append((first_alarm(rewards, 0.01) - change, steps - change))
    full, ours = np.transpose(delays)
    assert np.all(ours >= full)
    assert ours.mean() < 1.5 * full.mean()


def test_change_detecting_ucb_is_kl_ucb_while_nothing_changes():
    for arms, rewards in histories("binary"):
        scores = fed(ChangeDetectingUCB(ARMS, delta=1e-4), arms, rewards).scores()
        np.testing.assert_array_equal(scores, fed(KLUCB(ARMS), arms, rewards).scores())
