"""Each arm's chance of being chosen, against known values."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from helpers import assert_agrees, assert_frequencies
from histories import taught
from scipy import integrate, stats

from bandit_gym import agents


def chance_of_highest(laws):
    def integrand(u, arm):
        return math.prod(law.cdf(laws[arm].ppf(u)) for other, law in enumerate(laws) if other != arm)

    return [integrate.quad(integrand, 0, 1, (arm,), epsabs=1e-10, limit=200)[0] for arm in range(len(laws))]


def test_known_probabilities():
    epsilon = taught(agents.EpsilonGreedy(4, 0.4), (2, 1))
    np.testing.assert_allclose(epsilon.probabilities(), [0.1, 0.1, 0.7, 0.1])
    np.testing.assert_allclose(epsilon.probabilities(available=[0, 2]), [0.2, 0, 0.8, 0])
    np.testing.assert_allclose(epsilon.probabilities(available=np.int8([1, 1, 0, 0])), [0.5, 0.5, 0, 0])
    np.testing.assert_allclose(
        taught(agents.BetaThompson(2), (0, 1)).probabilities(), [2 / 3, 1 / 3], atol=1e-8
    )


@pytest.mark.parametrize(
    "prior", [[(0.5, 0.5), (0.5, 3), (4, 9)], [(1, 0.5), (2, 0.5), (1, 1)], [(3e4, 2e6), (301, 2e4), (1, 60)]]
)
def test_beta_quadrature(prior):
    expected = chance_of_highest([stats.beta(*pair) for pair in prior])
    np.testing.assert_allclose(agents.BetaThompson(3, prior).probabilities(), expected, atol=1e-8)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_student_quadrature(shift):
    agent = taught(agents.GaussianThompson(3, shift), (0, shift + 1), (0, shift + 2), (1, shift + 0.5))
    theta, n, b = (field[:, 0] for field in agent.state.posterior)
    laws = [stats.t(*row) for row in zip(n + 1, theta - shift, np.sqrt(2 * b / n / (n + 1)), strict=True)]
    np.testing.assert_allclose(agent.probabilities(), chance_of_highest(laws), atol=1e-8)


def test_a_joint_draw_is_estimated_to_its_stated_error():
    agent = taught(agents.LinTS(2, 2, shared=True), (0, 1.0, [[1, 0], [0, 1]]))
    scale = agent.parameters["scale"]
    # The arms differ in the first weight alone, whose posterior is N(½, scale²/2).
    expected = stats.norm.cdf(0.5 / (scale * math.sqrt(0.5)))
    assert_agrees(agent.probabilities([[1, 5], [0, 5]])[0], expected, 0.002)


def test_a_mask_may_leave_only_arms_whose_weights_underflowed():
    agent = taught(agents.GradientBandit(3, 1, baseline=False, seed=0), (0, 1e6))
    assert agent.probabilities(available=[1, 2]).tolist() == [0, 0.5, 0.5]
    assert set(agent.act_many(50, available=[1, 2])) == {1, 2}


def agent_that_chooses_by(method):
    """On two arms with a `mean` of 0 and of 1."""

    class Fields(NamedTuple):
        mean: agents.PerArm

        def observe(self, arm, lane, reward):
            pass

    agent = agents.Agent(2, seed=0)
    agent.state = agents.compiled(type("Mine", (Fields,), {method.__name__: method}))(agent.per_arm([0, 1]))
    return agent


def test_a_declared_distribution_gives_the_draws_and_exact_probabilities():
    def score_distribution(self, arm, lane):
        return agents.Normal(self.mean[arm, lane], 1 + arm)

    agent, expected = agent_that_chooses_by(score_distribution), stats.norm.cdf([-(5**-0.5), 5**-0.5])
    np.testing.assert_allclose(agent.probabilities(), expected, atol=1e-8)
    assert_frequencies(agent, expected)


def test_a_beta_needs_only_its_two_shapes():
    def score_distribution(self, arm, lane):
        return agents.Beta(1 + self.mean[arm, lane], 1)

    agent = agent_that_chooses_by(score_distribution)
    np.testing.assert_allclose(agent.probabilities(), [1 / 3, 2 / 3], atol=1e-8)
    assert_frequencies(agent, [1 / 3, 2 / 3])


def test_a_score_that_draws_nothing_is_sure():
    def score(self, arm, lane, rng):
        return self.mean[arm, lane]

    assert agent_that_chooses_by(score).probabilities().tolist() == [0, 1]


def test_a_score_that_seldom_draws_high_is_not_taken_for_sure():
    def score(self, arm, lane, rng):
        return 2.0 if arm == 0 and rng.fork(3).uniform() < 0.01 else self.mean[arm, lane]

    assert_agrees(agent_that_chooses_by(score).probabilities()[0], 0.01, math.sqrt(0.01 / 2**16))


def test_a_beta_drawn_in_a_score_is_estimated():
    def score(self, arm, lane, rng):
        return rng.beta(1 + self.mean[arm, lane], 1.0)

    assert_agrees(agent_that_chooses_by(score).probabilities()[0], 1 / 3, 0.002)
