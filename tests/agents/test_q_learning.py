"""Q-learning on the information state."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from histories import (
    regrets,
    uniform_arms,
)

from bandit_gym import InputError, planning
from bandit_gym.agents import (
    QLearning,
)


@pytest.mark.slow
def test_q_learning_nears_the_optimum():
    agent = QLearning(2, 10, seed=0)
    assert planning.policy_value(agent, 2, 10) == pytest.approx(5)
    agent.learn(uniform_arms(2, 10), episodes=10_000_000)
    value = planning.policy_value(agent, 2, 10)
    assert 6.02 <= value <= planning.optimal_value(2, 10) + 1e-12
    assert agent.scores() == pytest.approx(planning.action_values([1, 1, 1, 1, 10]), abs=0.01)
    regret = regrets(agent, 10, runs=100_000)
    assert abs(20 / 3 - regret.mean() - value) < 4 * regret.std() / 100_000**0.5


def test_q_learning_is_seeded_and_each_lesson_is_new():
    env = uniform_arms(2, 4)
    first, same, other = (QLearning(2, 4, seed=seed).learn(env, 100) for seed in (0, 0, 1))
    assert np.array_equal(first.scores(), same.scores())
    assert not np.array_equal(first.scores(), other.scores())
    before = first.scores()
    copy.deepcopy(first).learn(env, 100)
    assert np.array_equal(first.scores(), before)
    for _ in range(3000):  # Repeating one episode would leave the values at whole numbers of successes.
        first.learn(env, 1)
    assert first.episodes == 3100
    assert first.scores() == pytest.approx(planning.action_values([1, 1, 1, 1, 4]), abs=0.2)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (gym.make("MAB-Gaussian-v0", n_arms=2, horizon=4), "pays 0 or 1"),
        ("MAB-Bernoulli-v0", "pays 0 or 1"),
        (uniform_arms(3, 4), "3 arms"),
        (uniform_arms(2, 5), "5 steps"),
        (gym.wrappers.ClipReward(uniform_arms(2, 4), 0, 0.5), "ClipReward"),
    ],
)
def test_q_learning_refuses_an_unsuitable_environment(env, message):
    with pytest.raises(InputError, match=message):
        QLearning(2, 4).learn(env, 10)


def test_q_learning_refuses_what_its_compiled_loop_would_skip():
    class Flipped(gym.Wrapper):
        def step(self, action):
            return super().step(1 - action)

    env = gym.make("MAB-Bernoulli-v0", probs=[0.1, 0.9], horizon=3)
    with pytest.raises(InputError, match="would skip Flipped"):
        QLearning(2, horizon=3).learn(Flipped(env), 10)
    with pytest.raises(InputError, match="2 arms and 2 steps"):
        QLearning(2, horizon=3).learn(gym.wrappers.TimeLimit(env, 2), 10)
    assert QLearning(2, horizon=3).learn(gym.wrappers.RecordEpisodeStatistics(env), 10_000).act() == 1
