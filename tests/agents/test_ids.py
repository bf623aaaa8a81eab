"""Information-directed sampling, against a fine grid."""

import numpy as np
import pytest
from histories import ARMS, counts_and_means, fed, histories
from scipy import integrate, special, stats

from bandit_gym.agents import (
    IDS,
)


def regret_and_information(posteriors):
    """From their definitions, on a grid of every posterior's quantiles."""
    levels = special.expit(np.linspace(-25, 25, 1500))
    grid = np.unique([posterior.ppf(levels) for posterior in posteriors])
    below = np.array([posterior.cdf(grid) for posterior in posteriors])
    partial_means = integrate.cumulative_trapezoid(np.broadcast_to(grid, below.shape), below, initial=0)
    joint, chances = np.zeros((ARMS, ARMS)), np.zeros(ARMS)
    for best in range(ARMS):
        chances[best] = integrate.trapezoid(np.delete(below, best, 0).prod(0), below[best])
        for arm in range(ARMS):
            rest = np.delete(below, [best, arm], 0).prod(0)
            joint[best, arm] = integrate.trapezoid(
                rest * (grid if arm == best else partial_means[arm]), below[best]
            )
    means, possible = np.array([posterior.mean() for posterior in posteriors]), chances > 0
    shifts = joint[possible] / chances[possible, None] - means
    return np.trace(joint) / chances.sum() - means, chances[possible] @ shifts**2


@pytest.mark.parametrize("kind", ["binary", "gaussian"])
def test_ids(kind):
    for arms, rewards in histories(kind, 12, 300):
        counts, means = counts_and_means(arms, rewards)
        if kind == "gaussian":
            agent, unit, precision = IDS(ARMS, "gaussian", 2, (-5, 3)), 2, 1 / 9 + counts / 4
            posteriors = map(stats.norm, (-5 / 9 + counts * means / 4) / precision, precision**-0.5)
        else:
            agent, unit = IDS(ARMS), 1
            posteriors = map(stats.beta, 1 + counts * means, 1 + counts * (1 - means))
        regret, information = regret_and_information(list(posteriors))
        state = fed(agent, arms, rewards).state.gains
        np.testing.assert_allclose(unit * state.regret.ravel(), regret, atol=1e-3 * regret.max())
        np.testing.assert_allclose(
            unit**2 * state.information.ravel(), information, atol=1e-2 * information.max()
        )
        # No mixture of all the arms does better than the two that it found.
        regret, information, chances = state.regret.ravel(), state.information.ravel(), agent.probabilities()
        rivals = np.random.default_rng(0).dirichlet(np.full(ARMS, 0.1), 20_000)
        least = np.min((rivals @ regret) ** 2 / (rivals @ information))
        assert (chances @ regret) ** 2 / (chances @ information) <= least * (1 + 1e-9)
