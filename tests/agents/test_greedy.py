"""The greedy and ε-greedy agents, against their definitions."""

import pytest
from helpers import assert_frequencies
from histories import taught

from bandit_gym import agents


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


def test_counts_stay_exact_past_32_bits():
    agent = taught(agents.Greedy(1, initial_count=2**40), (0, 1))
    assert agent.state.values.pulls[0, 0] == 2**40 + 1
