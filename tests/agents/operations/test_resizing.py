"""Adding and removing arms."""

import numpy as np
import pytest
from histories import (
    taught,
)
from scipy import special

from bandit_gym import InputError, agents


@pytest.mark.parametrize(
    "make",
    [
        agents.UCB1,
        agents.BayesianUCB,
        agents.KLUCB,
        agents.IMED,
        lambda arms: agents.SlidingWindowUCB(arms, 5),
        lambda arms: agents.KnowledgeGradient(arms, 50),
        lambda arms: agents.Gittins(arms, 0.9),
        lambda arms: agents.LinUCB(arms, 2),
    ],
)
def test_changed_arms_score_as_if_they_had_been_so_from_the_start(make):
    rng = np.random.default_rng(0)
    first = [(str(rng.choice(["a", "c"])), rng.integers(2), rng.normal(size=2)) for _ in range(8)]
    later = [("d", 1, [1, 2]), ("c", 0, [0, 1]), ("a", 1, [1, 1])]
    changed, expected = taught(make(["a", "b", "c"]), *first), taught(make(["a", "c", "d"]), *first)
    changed.remove_arm("b")
    changed.add_arm("d")
    for rows in ([], later):
        np.testing.assert_allclose(
            taught(changed, *rows).scores([1, 1]), taught(expected, *rows).scores([1, 1])
        )


def test_arms_with_priors_of_their_own():
    agent = agents.BetaThompson(2, prior=[(1, 2), (3, 4)])
    with pytest.raises(InputError, match="give the new one's"):
        agent.add_arm(2)
    agent.add_arm(2, prior=(5, 6))
    agent.remove_arm(0)
    assert (agent.arms, agent.state.posterior.alpha.ravel().tolist()) == ((1, 2), [3, 5])
    for change, message in (
        (lambda: agent.add_arm(1), "already"),
        (lambda: agent.remove_arm(0), "the arm is 0"),
    ):
        with pytest.raises(InputError, match=message):
            change()


def test_the_softmax_follows_the_arms():
    agent = taught(agents.GradientBandit(2, 1, baseline=False), *[(0, 1.0)] * 30)
    agent.add_arm(2)
    np.testing.assert_allclose(agent.probabilities(), special.softmax(agent.state.preference[:, 0]))
    agent = agents.GradientBandit(3, 1, baseline=False)
    agent.remove_arm(2)
    assert taught(agent, (0, 1.0)).state.preference.ravel().tolist() == [0.5, -0.5]


@pytest.mark.parametrize("kind", [agents.UCB1, agents.Greedy, agents.BayesianUCB])
def test_an_untried_arm_stays_untried_where_the_constructor_learns(kind):
    class Warm(kind):
        def __init__(self, arms):
            super().__init__(arms)
            self.update(self.arms[0], 1.0)

    agent = taught(Warm(["a", "b", "c"]), ("c", 0.0))
    untried = agent.scores()[1]
    agent.remove_arm("a")
    assert agent.scores()[0] == untried
