"""The linear agents' formulas, against hand calculations and direct solutions."""

import numpy as np
import pytest
from helpers import assert_agrees
from scipy.optimize import minimize
from scipy.special import expit

from bandit_gym import InputError
from bandit_gym.agents import LinEpsilonGreedy, LinTS, LinUCB, LogisticTS, SquareCB


def draws(agent, context, count=10_000):
    rows = []
    for _ in range(count):
        rows.append(agent.scores(context))
        agent.act(context)
    return np.array(rows)


def test_the_bound_after_one_update():
    agent = LinUCB(1, dim=1, alpha=2)
    agent.update(0, 1.0, [1.0])
    assert agent.scores([1.0])[0] == pytest.approx(1.914214, abs=1e-6)


def test_an_untrained_arm_heeds_the_ridge():
    assert LinUCB(1, dim=1, ridge=4).scores([1.0])[0] == 0.5


def test_the_sampled_variance_is_the_posteriors():
    agent = LinTS(1, dim=1, seed=0)
    for _ in range(99):
        agent.update(0, 1.0, [1.0])
    sample = draws(agent, [1.0])
    assert_agrees(sample.mean(), 0.99, 0.1 / np.sqrt(len(sample)))
    assert_agrees(sample.var(), 0.01, 0.01 * np.sqrt(2 / len(sample)))


def test_shared_weights_are_drawn_once_for_all_arms():
    rng, agent = np.random.default_rng(0), LinTS(3, dim=2, scale=2, shared=True, seed=0)
    seen, arms = rng.normal(size=(5, 3, 2)), rng.normal(size=(3, 2))
    for context in seen:
        agent.update(1, 1.0, context)
    expected = 4 * arms @ np.linalg.solve(np.eye(2) + seen[:, 1].T @ seen[:, 1], arms.T)
    sample, variances = draws(agent, arms), np.diag(expected)
    error = np.sqrt((np.outer(variances, variances) + expected**2) / len(sample))
    assert_agrees(np.cov(sample.T), expected, error)


@pytest.mark.parametrize("spread", [1.0, 0.0], ids=["large", "collinear"])
def test_variances_survive_large_features(spread):
    rng, agent = np.random.default_rng(0), LinUCB(1, dim=3)
    contexts = 1e4 + rng.normal(size=(5000, 1)) + spread * rng.normal(size=(5000, 3))
    for context in contexts:
        agent.update(0, 0.0, context)
    _, triangle = np.linalg.qr(np.vstack([np.eye(3), contexts]))
    for context in (contexts[0], np.array([1.0, -1.0, 0.0])):
        expected = np.linalg.norm(np.linalg.solve(triangle.T, context))
        assert agent.scores(context)[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("agent_class", [LinEpsilonGreedy, LinUCB, LinTS, LogisticTS, SquareCB])
def test_forgetting_keeps_scores_bounded(agent_class):
    agent = agent_class(2, dim=2, discount=0.98, seed=0)
    for _ in range(5000):
        agent.update(0, 1.0, [1.0, 1.0])
    assert np.abs([agent.scores([1.0, 1.0]), agent.scores([1.0, -1.0])]).max() < 20


@pytest.mark.parametrize("discount", [1, 0.95])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("dim", [3, 8, 41])
def test_the_model_equals_a_direct_solution(dim, shared, intercept, discount):
    rng, size, ridge = np.random.default_rng(0), dim + intercept, 0.7
    agent = LinUCB(3, dim, 1.5, ridge, shared=shared, intercept=intercept, discount=discount)
    precisions, targets = np.tile(ridge * np.eye(size), (3, 1, 1)), np.zeros((3, size))
    for step in range(1, 120):
        shape = (3 if shared else 1, dim)
        context = rng.normal(size=shape) * (rng.random(shape) < 0.7)
        rows = np.broadcast_to(np.pad(context, ((0, 0), (0, int(intercept))), constant_values=1), (3, size))
        gains = np.linalg.solve(precisions, rows[..., None])[..., 0]
        expected = (gains * targets).sum(axis=1) + 1.5 * np.sqrt((gains * rows).sum(axis=1))
        np.testing.assert_allclose(agent.scores(context), expected, atol=1e-9)
        arm, reward = rng.integers(3), rng.normal()
        agent.update(arm, reward, context)
        precisions, targets, renewed = discount * precisions, discount * targets, (step - 1) % size
        precisions[:, renewed, renewed] += ridge * (1 - discount**size)
        precisions[slice(None) if shared else arm] += np.outer(rows[arm], rows[arm])
        targets[slice(None) if shared else arm] += reward * rows[arm]


def test_an_adaptive_bonus_follows_the_least_cost_of_the_regression():
    rng, agent = np.random.default_rng(0), LinUCB(2, dim=2, adaptive=True)
    contexts, rewards = rng.normal(size=(30, 2)), rng.normal(size=30)
    agent.update(1, 100.0, [1.0, 0.0])  # The largest square: 100²/2.
    for context, reward in zip(contexts, rewards, strict=True):
        agent.update(0, reward, context)
    weights, (cost,), *_ = np.linalg.lstsq(np.vstack([contexts, np.eye(2)]), np.append(rewards, [0, 0]))
    variance = np.linalg.inv(np.eye(2) + contexts.T @ contexts)[0, 0] * (5000 + cost) / 31
    assert agent.scores([1.0, 0.0])[0] == pytest.approx(weights[0] + np.sqrt(variance))


def test_logistic_updates_go_to_the_posteriors_mode():
    rng, agent = np.random.default_rng(0), LogisticTS(1, dim=2, scale=0)
    weights, precision = np.zeros(2), np.eye(2)

    def cost(new, old, context, reward):
        odds = new @ context
        return (new - old) @ precision @ (new - old) / 2 + np.logaddexp(0, odds) - reward * odds

    for context, reward in zip(3 * rng.normal(size=(20, 2)), rng.integers(2, size=20), strict=True):
        agent.update(0, reward, context)
        weights = minimize(cost, weights, (weights, context, reward), tol=1e-10).x
        precision += expit(weights @ context) * expit(-weights @ context) * np.outer(context, context)
        assert agent.scores(context)[0] == pytest.approx(weights @ context, abs=1e-5)


def test_square_cb_weighs_by_inverse_gaps():
    agent = SquareCB(2, dim=1, gamma=10, seed=0)
    agent.update(0, 2.0, [1.0])
    agent.update(1, 1.0, [1.0])
    np.testing.assert_allclose(agent.probabilities([1.0]), [6 / 7, 1 / 7])
    assert_agrees(np.mean([agent.act([1.0]) for _ in range(10_000)]), 1 / 7, np.sqrt(6 / 49 / 10_000))


def test_square_cb_sharpens_with_time_and_its_leaders_share():
    agent = SquareCB(3, dim=1, gamma_scale=5)
    agent.update(0, -4.0, [1.0])
    agent.update(0, -5.0, [1.0])  # It has missed by 4 and by 3, and now predicts −3.
    behind = 1 / (3 + 5 * np.sqrt(3 * 2) / np.sqrt((16 + 9) / 2) * 3)
    np.testing.assert_allclose(agent.probabilities([1.0]), [behind, (1 - behind) / 2, (1 - behind) / 2])


@pytest.mark.parametrize(
    ("agent_class", "arguments", "message"),
    [
        (LinUCB, {"ridge": 0}, "ridge is 0; give a positive number"),
        (LinUCB, {"dim": 0}, "dim is 0"),
        (LinUCB, {"alpha": -1}, "alpha is -1"),
        (LinTS, {"discount": 0}, "discount is 0"),
        (LinEpsilonGreedy, {"epsilon": 2}, "epsilon is 2"),
        (LogisticTS, {"adaptive": True}, "no noise to learn"),
        (SquareCB, {"gamma": -1}, "gamma is -1"),
        (SquareCB, {"regressor": "tree"}, "partial_fit and predict"),
    ],
)
def test_bad_arguments_are_named(agent_class, arguments, message):
    with pytest.raises(InputError, match=message):
        agent_class(2, **{"dim": 2} | arguments)
