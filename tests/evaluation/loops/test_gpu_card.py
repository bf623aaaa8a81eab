"""`device="cuda"` on a real card. Without one, these are skipped."""

import gymnasium as gym
import numpy as np
import pytest
from gpu_problems import ENVIRONMENTS
from helpers import assert_agrees
from prizes import prize_bandit

from bandit_gym import evaluate
from bandit_gym.agents import UCB1, EpsilonGreedy, GradientBandit, Random
from bandit_gym.core.gpu import cuda as launcher
from bandit_gym.evaluation.loops import gpu_loop

pytest.importorskip("numba_cuda")
from numba import cuda

pytestmark = pytest.mark.skipif(not cuda.is_available(), reason="there is no GPU")


@pytest.fixture(autouse=True, scope="module")
def _own_kernels():
    launcher.on_threads.cache_clear()  # Kernels compiled for the stand-in were never loaded.


def on_both(env, agent, runs, **options):
    return [
        evaluate(env, {"a": agent}, runs=runs, device=device, **options)["a"] for device in ("cuda", "cpu")
    ]


@pytest.mark.parametrize("kind", gpu_loop.AGENTS, ids=lambda kind: kind.__name__)
def test_each_agent_plays_as_on_the_processor(kind):
    on_card, expected = on_both(gym.make("MAB-Bernoulli-v0", horizon=300), kind(10), 1000, trace=True)
    same = (on_card.actions == expected.actions).all(axis=1)
    assert_agrees(on_card.regret, expected.regret, expected.regret_se)
    np.testing.assert_array_equal(on_card.rewards[same], expected.rewards[same])
    np.testing.assert_allclose(on_card.final_regret[same], expected.final_regret[same], atol=1e-3)
    assert same.mean() > 0.5  # A near tie may go the other way, but a wrong stream would match no run.


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_each_environment(env_id):
    on_card, expected = on_both(
        gym.make(env_id, horizon=150, **ENVIRONMENTS[env_id]), Random(3), 500, trace=True
    )
    for name, value in vars(expected).items():
        if value is not None:  # Normal draws have single precision.
            np.testing.assert_allclose(getattr(on_card, name), value, rtol=1e-5, atol=1e-4, err_msg=name)


def test_many_arms_and_a_thinned_curve():
    on_card, expected = on_both(
        gym.make("MAB-Bernoulli-v0", n_arms=300, horizon=25_000), EpsilonGreedy(300), 64
    )
    assert_agrees(on_card.regret, expected.regret, expected.regret_se)


def test_more_runs_than_a_block_holds():
    on_card, expected = on_both(gym.make("MAB-Bernoulli-v0", horizon=40), UCB1(10), 600_000)
    assert_agrees(on_card.regret, expected.regret, expected.regret_se)
    assert np.isclose(on_card.final_regret, expected.final_regret, atol=1e-3).mean() > 0.5


def test_an_edit_takes_effect(monkeypatch):
    env = prize_bandit()
    for prize in (1.0, 7.0):
        monkeypatch.setattr("prizes.PRIZE", prize)
        result = evaluate(env, {"a": Random(3)}, runs=2, device="cuda")["a"]
        assert result.total_reward.tolist() == [5 * prize] * 2


def test_a_nan_is_not_silent():
    agent = GradientBandit(10)
    agent.state.policy.odds[:] = np.nan
    with pytest.raises(FloatingPointError, match="stopped early"):
        evaluate("MAB-Bernoulli-v0", {"a": agent}, runs=2, device="cuda")


def test_more_than_a_card_holds():
    with pytest.raises(MemoryError, match="GPU is out of memory"):
        launcher.Card().empty((2**40,), np.int64)
