"""`plot_beliefs` draws the centres and intervals that each agent's formulas give."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from histories import taught
from scipy import stats

from bandit_gym import agents


def drawn(agent, context=None):
    """The axis's label, and the centre, low end and high end of the first arm's interval."""
    ax = agent.plot_beliefs(context)
    centres, _, (bars,) = ax.containers[0]
    plt.close(ax.figure)
    return ax.get_xlabel(), [centres.get_xdata()[0], *bars.get_segments()[0][:, 0]]


@pytest.mark.parametrize(
    "make",
    [agents.BetaThompson, agents.BetaUCB, agents.IDS, lambda arms: agents.Gittins(arms, 0.9)],
    ids=["Thompson", "BetaUCB", "IDS", "Gittins"],
)
def test_a_beta_posterior(make):
    label, marks = drawn(taught(make(2), (0, 1), (0, 1), (0, 0)))
    assert label.startswith("posterior density")
    np.testing.assert_allclose(marks, stats.beta(3, 2).ppf([0.5, 0.025, 0.975]))


@pytest.mark.parametrize(
    ("inner", "centre"), [(agents.BetaThompson, 0.5**0.5), (agents.BetaUCB, 0.5**0.5), (agents.UCB1, 1)]
)
def test_each_context_has_its_own(inner, centre):
    agent = taught(agents.PerContext(inner(2), 3), (0, 1, 2), (0, 0, 0))
    assert drawn(agent, 2)[1][0] == pytest.approx(centre)
    assert drawn(agent, 0)[1][0] == pytest.approx(1 - centre)


def test_a_sample_mean():
    label, marks = drawn(taught(agents.UCB1(2, reward_range=4), (0, 1), (0, 2), (1, 0)))
    assert "within 4 of each other" in label
    np.testing.assert_allclose(marks, stats.norm(1.5, 2 / math.sqrt(2)).ppf([0.5, 0.025, 0.975]), atol=1e-6)


@pytest.mark.parametrize(
    ("agent", "words", "std"),
    [
        (agents.LinUCB(2, 1), "prediction", 0.5**0.5),
        (agents.LinTS(2, 1, scale=3), "drawn score", 3 * 0.5**0.5),
    ],
    ids=["LinUCB", "LinTS"],
)
def test_a_linear_model(agent, words, std):
    label, marks = drawn(taught(agent, (0, 1.0, [1.0])), [1.0])
    assert words in label
    np.testing.assert_allclose(marks, stats.norm(0.5, std).ppf([0.5, 0.025, 0.975]), atol=1e-6)
