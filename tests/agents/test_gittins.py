"""The Gittins agents, against the planners' indices and published values."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from histories import regrets, replay

import bandit_gym
from bandit_gym import planning
from bandit_gym.agents import FiniteHorizonGittins, Gittins

PRIOR = np.array([(1, 1), (2.5, 2), (1, 1)])


@pytest.mark.slow
def test_gittins_stays_right_past_its_table():
    rng = np.random.default_rng(0)
    agent, posterior = Gittins(3, 0.9, PRIOR, seed=0), PRIOR.copy()
    for step in range(4000):
        indices = np.array([planning.gittins_index(*arm, 0.9) for arm in posterior])
        assert indices[agent.act()] > indices.max() - 1e-4
        if step % 50 == 0:
            assert agent.scores() == pytest.approx(indices, abs=1e-4)
        # Rewards that hold the means together keep the choice close.
        arm = rng.integers(3)
        reward = int(posterior[arm, 0] / posterior[arm].sum() < 0.6)
        agent.update(arm, reward)
        posterior[arm, 1 - reward] += 1
    assert posterior.sum(axis=1).min() > 1100


def test_gittins_past_its_table_plays_alike_on_lanes_and_live():
    env = gym.make("MAB-Bernoulli-v0", probs=[0.5, 0.5], horizon=4000)
    trained = Gittins(2, 0.9)
    for step in range(4000):
        trained.update(step % 2, step // 2 % 2)
    results = bandit_gym.evaluate(env, {"gittins": trained}, runs=16, trace=True, workers=1)
    for run in (0, 15):
        agent = copy.deepcopy(trained)
        agent.reseed(results.run_seed(run))
        assert replay(agent, results["gittins"].rewards[run]) == results["gittins"].actions[run].tolist()


def test_gittins_is_optimal_for_discounted_reward():
    prior = [(1, 1), (3, 2)]
    value = planning.policy_value(Gittins(2, 0.7, prior), 2, 60, prior, discount=0.7)
    assert value == pytest.approx(planning.optimal_value(2, 60, prior, discount=0.7), abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("horizon", "n_arms", "reward", "rounding"),
    [(10, 5, 6.66, 0.005), (10, 50, 6.72, 0.005), (100, 10, 83.7, 0.05), (500, 5, 408.6, 0.05)],
)
def test_finite_horizon_gittins_on_the_rl2_problems(horizon, n_arms, reward, rounding):
    regret = regrets(FiniteHorizonGittins(n_arms, horizon), horizon, runs=4000)
    error = horizon * n_arms / (n_arms + 1) - regret.mean() - reward
    assert abs(error) < rounding + 4 * regret.std() / 4000**0.5


@pytest.mark.slow
def test_finite_horizon_gittins_on_ten_arms_for_a_thousand_steps():
    regret = regrets(FiniteHorizonGittins(10, 1000), 1000, runs=50_000)
    assert regret.mean() <= 15.5
    assert abs(regret.mean() - 15.20) < 4 * np.hypot(0.09, regret.std() / 50_000**0.5)
