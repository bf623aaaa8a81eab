"""The windowed and discounted agents, against sums over their histories."""

import math

import numpy as np
import pytest
from histories import ARMS, counts_and_means, fed, histories

from bandit_gym.agents import (
    BetaThompson,
    DiscountedUCB,
    SlidingWindowUCB,
)


@pytest.mark.parametrize(("window", "discount"), [(1, None), (60, None), (None, 0.99), (None, 1)])
def test_forgetting_ucb(window, discount):
    for arms, rewards in histories("gaussian"):
        ages = np.arange(len(arms))[::-1]
        agent = SlidingWindowUCB(ARMS, window, 3, 2) if window else DiscountedUCB(ARMS, discount, 3, 2)
        counts, means = counts_and_means(
            arms, rewards, 1.0 * (ages < window) if window else float(discount) ** ages
        )
        bonuses = [2 * math.sqrt(3 * math.log(counts.sum()) / (2 * n)) if n else math.inf for n in counts]
        np.testing.assert_allclose(fed(agent, arms, rewards).scores(), means + bonuses)


def test_a_window_follows_its_arms_when_one_is_removed():
    agent = SlidingWindowUCB(["a", "b", "c"], 3)
    agent.update_many(["a", "b", "c"], [0.1, 0.2, 0.3])
    agent.remove_arm("a")
    agent.add_arm("d")
    agent.update_many(["d", "d"], [1, 1])
    assert agent.scores() == pytest.approx(
        [math.inf, 0.3 + (math.log(3) / 2) ** 0.5, 1 + (math.log(3) / 4) ** 0.5]
    )


def test_every_arm_is_discounted():
    ucb, thompson = DiscountedUCB(2, 0.5), BetaThompson(2, discount=0.5)
    for agent, sums in ((ucb, ucb.state.memory), (thompson, thompson.state.posterior.sums)):
        fed(agent, [0, 1, 1, 1], [1] * 4)
        assert sums.pulls.ravel().tolist() == [0.125, 1.75]
