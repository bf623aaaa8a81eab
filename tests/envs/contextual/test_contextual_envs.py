"""The contextual problems' distributions."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import assert_agrees
from scipy import special, stats

from bandit_gym import InputError

COUNT = 20_000
TABLE = pd.DataFrame({"size": [1, 2, 3], "kind": ["e", "p", "p"]})


def sample(env_id, arm=0, **arguments):
    """The contexts, means and rewards of a second step."""
    envs, arms = gym.make_vec(env_id, COUNT, **arguments), np.full(COUNT, arm)
    envs.reset(seed=0)
    contexts, means = envs.step(arms)[0], envs.means
    _, rewards, _, _, info = envs.step(arms)
    np.testing.assert_array_equal(info["regret"], means.max(axis=1) - means[:, arm])
    return contexts, means, rewards


def assert_share(events, chance):
    assert_agrees(np.mean(events), chance, np.sqrt(chance * (1 - chance) / len(events)))


def assert_follows(values, law):
    assert stats.kstest(np.ravel(values), law.cdf).pvalue > 1e-4


def test_discrete_contexts():
    table = np.array([[0.1, 0.9], [0.5, 0.5], [0.7, 0.2]])
    contexts, means, rewards = sample("CB-Discrete-v0", means=table, context_probs=[0.25, 0, 0.75])
    assert set(contexts) == {0, 2}
    assert_share(contexts == 0, 0.25)
    np.testing.assert_array_equal(means, table[contexts])
    assert_share(rewards[contexts == 2], 0.7)


def test_linear_and_logistic_rewards():
    weights = np.array([[1.0, -2.0, 0.5], [0.0, 3.0, 1.0]])
    contexts, means, rewards = sample("CB-Linear-v0", weights=weights, noise=2)
    assert_follows(contexts, stats.norm(0, 3**-0.5))
    assert_agrees(np.corrcoef(contexts.T), np.eye(3), COUNT**-0.5)
    np.testing.assert_allclose(means, contexts @ weights.T, atol=1e-12)
    assert_follows(rewards - means[:, 0], stats.norm(0, 2))
    contexts, means, rewards = sample("CB-Logistic-v0", weights=weights)
    np.testing.assert_allclose(means, special.expit(contexts @ weights.T))
    likely = means[:, 0] > 0.5
    assert_share(rewards[likely], means[likely, 0].mean())


def test_arm_features_share_their_weights():
    contexts, means, _ = sample("CB-Linear-v0", n_arms=3, weights=[1.0, -2.0])
    np.testing.assert_allclose(means, contexts.reshape(-1, 3, 2) @ [1, -2], atol=1e-12)


def test_weights_are_drawn_for_each_episode_or_for_good():
    contexts, means, _ = sample("CB-Linear-v0", dim=1)
    assert_follows(means / contexts, stats.norm())
    contexts, means, _ = sample("CB-Linear-v0", dim=1, problem_seed=1)
    assert np.ptp(means / contexts, axis=0).max() < 1e-12 < contexts.std()


def test_the_wheel():
    contexts, means, rewards = sample("CB-Wheel-v0", 4, delta=0.7)
    (x, y), radius = contexts.T, np.hypot(*contexts.T)
    assert_follows(radius**2, stats.uniform())
    assert_follows(np.arctan2(y, x), stats.uniform(-np.pi, 2 * np.pi))
    expected = np.tile([1, 1, 1, 1, 1.2], (COUNT, 1))
    expected[radius > 0.7, (2 * (x < 0) + (y < 0))[radius > 0.7]] = 50
    np.testing.assert_array_equal(means, expected)
    assert_follows(rewards, stats.norm(1.2, 0.01))


def test_a_table_pays_for_the_rows_label():
    contexts, _, rewards = sample("CB-Dataset-v0", data=TABLE, label="kind")
    np.testing.assert_allclose(
        np.unique(contexts, axis=0), [[1, -1.224745], [1, 0], [1, 1.224745]], atol=1e-6
    )
    np.testing.assert_array_equal(rewards, contexts[:, 1] < 0)
    assert_share(rewards, 1 / 3)


def test_payoffs_are_equally_likely():
    payoffs = {"pass": 0, "eat": {"p": [5, -35], "e": 5}}
    contexts, means, rewards = sample("CB-Dataset-v0", 1, data=TABLE, label="kind", payoffs=payoffs)
    edible = contexts[:, 1] < 0
    np.testing.assert_array_equal(means, np.where(edible[:, None], [0, 5], [0, -15]))
    assert (set(rewards[edible]), set(rewards[~edible])) == ({5}, {5, -35})
    assert_share(rewards[~edible] == 5, 0.5)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("Discrete", {"context_probs": [0.5, 0.6]}, "add up to 1"),
        ("Linear", {"weights": [1, 2], "dim": 3}, "leave dim out"),
        ("Linear", {"weights": [1, 2], "arm_features": False}, "wrong shape"),
        ("Wheel", {"delta": 2}, "delta is 2"),
        ("Dataset", {"data": TABLE}, "label is missing"),
        ("Dataset", {"label": "outcom"}, "did you mean 'outcome'"),
        ("Dataset", {"payoffs": [1, 2]}, "an entry for each arm"),
        ("Dataset", {"payoffs": {"offer": {"buy": 1}}}, "did you mean 'buys'"),
        ("Dataset", {"payoffs": {"offer": {"buys": 1}}}, "leaves out"),
        ("Dataset", {"payoffs": {"offer": "1"}}, r"payoffs\['offer'\] is '1'"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        gym.make(f"CB-{kind}-v0", **arguments)


def test_ppo_learns_a_fixed_problem():
    problem = {"n_arms": 3, "dim": 4, "problem_seed": 0}
    sb3 = pytest.importorskip("stable_baselines3")
    envs = pytest.importorskip("bandit_gym.sb3").BanditVecEnv("CB-Linear-v0", 128, **problem)
    model = sb3.PPO("MlpPolicy", envs, 3e-3, n_steps=4, batch_size=512, n_epochs=4, gamma=0, seed=0).learn(
        8000
    )
    contexts, means, _ = sample("CB-Linear-v0", **problem)
    gaps = means.max(axis=1, keepdims=True) - means
    assert gaps[range(COUNT), model.predict(contexts, deterministic=True)[0]].mean() < 0.1 * gaps.mean()
