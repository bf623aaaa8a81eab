"""Each classic agent against its definition."""

import math

import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_agrees, assert_frequencies, play
from scipy import special, stats

from bandit_gym import InputError, agents


def taught(agent, *pulls):
    for arm, reward in pulls:
        agent.update(arm, reward)
    return agent


def test_estimates_are_means():
    assert taught(agents.Greedy(2), (0, 1), (0, 1), (0, 1), (0, 0)).scores().tolist() == [0.75, 0]
    assert taught(agents.Greedy(1, 3, initial_count=5), (0, 0)).scores()[0] == pytest.approx(2.5)
    assert taught(agents.Greedy(1, 4, step_size=0.5), (0, 0), (0, 1)).scores()[0] == 1.5


def test_ties_are_even_among_the_leaders_only():
    agent = taught(agents.Greedy(40, seed=0), *((arm, 1) for arm in range(0, 40, 3)))
    assert_frequencies(agent, [1 / 14 if arm % 3 == 0 else 0 for arm in range(40)], acts=200_000)


def test_epsilon_greedy_explores_every_arm():
    assert_frequencies(taught(agents.EpsilonGreedy(4, 0.4, seed=0), (2, 1)), [0.1, 0.1, 0.7, 0.1])
    assert_frequencies(taught(agents.EpsilonGreedy(4, 1, seed=0), (2, 1)), [0.25] * 4)


def test_epsilon_schedules():
    halved_twice = taught(agents.EpsilonGreedy(2, 0.8, half_life=3, seed=0), *[(0, 1)] * 6)
    assert_frequencies(halved_twice, [0.9, 0.1])
    decaying = agents.DecayingEpsilonGreedy(2, c=0.5, min_gap=0.5, seed=0)
    assert_frequencies(taught(decaying, (0, 1)), [0.5, 0.5])
    assert_frequencies(taught(decaying, *[(0, 1)] * 8), [0.8, 0.2])  # ε = 0.5 × 2 / (0.25 × 10)


def test_ucb1_renews_an_idle_arms_bonus():
    agent = taught(agents.UCB1(3), (0, 1), *[(1, 0)] * 9)
    assert agent.scores()[0] == pytest.approx(3.145966, abs=1e-6)
    assert agent.scores()[2] == math.inf
    wide = taught(agents.UCB1(1, alpha=2, reward_range=10), (0, -3), (0, -5))
    assert wide.scores()[0] == pytest.approx(-4 + 10 * math.sqrt(2 * math.log(2) / 4))


def test_ucb1_tries_each_arm_first():
    arms, _, _ = play(gym.make("MAB-Gaussian-v0", horizon=10), agents.UCB1(10, seed=0), seed=0)
    assert sorted(arms) == list(range(10))


def test_thompson_matches_the_probability_of_being_best():
    assert_frequencies(taught(agents.BetaThompson(2, seed=0), (0, 1)), [2 / 3, 1 / 3])
    assert_frequencies(agents.BetaThompson(2, prior=[(1, 1), (2, 1)], seed=0), [1 / 3, 2 / 3])


def normal_gamma(rewards, prior_mean, prior_std):
    """The posterior in closed form, not step by step."""
    count, mean = len(rewards), np.mean(rewards)
    n = count + 1
    b = prior_std**2 + count * np.var(rewards) / 2 + count * (mean - prior_mean) ** 2 / (2 * n)
    return (prior_mean + count * mean) / n, n, 1 + count / 2, b


def test_gaussian_thompson_draws_from_the_normal_gamma_posterior():
    rewards, rng = [3.0, -1.0, 4.5], np.random.default_rng(0)
    agent = taught(agents.GaussianThompson(1, 1, 2, seed=0), *((0, reward) for reward in rewards))
    theta, n, a, b = normal_gamma(rewards, 1, 2)
    expected = rng.normal(theta, 1 / np.sqrt(n * rng.gamma(a, 1 / b, 100_000)))
    draws = [(agent.act(), agent.scores()[0])[1] for _ in range(10_000)]
    assert stats.ks_2samp(draws, expected).pvalue > 1e-4


@pytest.mark.parametrize("count", [1, 2, 9, 100_000])
def test_bayesian_ucb_index(count):
    rewards = np.random.default_rng(0).normal(5, 3, count)
    agent = taught(agents.BayesianUCB(2, 1.5, 1, 2), *((0, reward) for reward in rewards))
    theta, n, a, b = normal_gamma(rewards, 1, 2)
    index = theta + 1.5 * math.sqrt(b / n) * math.exp(special.gammaln(a - 0.5) - special.gammaln(a))
    np.testing.assert_allclose(agent.scores(), [index, 1 + 1.5 * 2 * math.sqrt(math.pi)], rtol=1e-10)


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


def test_counts_stay_exact_past_32_bits():
    agent = taught(agents.Greedy(1, initial_count=2**40), (0, 1))
    assert agent.state.pulls[0, 0] == 2**40 + 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: agents.UCB1(0), "arms is 0"),
        (lambda: agents.UCB1([]), "number of arms is 0"),
        (lambda: agents.UCB1(2.5), "arms is 2.5"),
        (lambda: agents.UCB1("ab"), "arms is 'ab'"),
        (lambda: agents.UCB1(["a", "a"]), "distinct labels"),
        (lambda: agents.UCB1({"a", "b"}), "give a list"),
        (lambda: agents.UCB1(10**9), "to 1,000,000"),
        (lambda: agents.UCB1(2, alpha=-1), "alpha is -1"),
        (lambda: agents.UCB1(2, seed=-1), "seed is -1"),
        (lambda: agents.EpsilonGreedy(2, 1.2), "epsilon is 1.2; give a number from 0 to 1"),
        (lambda: agents.EpsilonGreedy(2, half_life=0), "half_life is 0"),
        (lambda: agents.Greedy(2, step_size=2), "step_size is 2"),
        (lambda: agents.Greedy(2, initial_value=math.nan), "initial_value is nan"),
        (lambda: agents.BetaThompson(2, prior=(0, 1)), r"prior \(0, 1\) is 0"),
        (lambda: agents.BetaThompson(2, prior=[(1, 1)] * 3), "each of 2 arms"),
        (lambda: agents.GaussianThompson(2, prior_std=-1), "prior_std is -1"),
        (lambda: agents.GradientBandit(2, baseline="no"), "baseline is 'no'"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
