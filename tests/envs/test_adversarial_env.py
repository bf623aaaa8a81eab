"""Regret against the best fixed arm in hindsight."""

import gymnasium as gym
import numpy as np
import pytest

from bandit_gym import InputError, evaluate
from bandit_gym.agents import Random

TABLE = np.random.default_rng(0).normal(size=(60, 4))


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["compiled", "Gymnasium loop"])
@pytest.mark.parametrize("horizon", [None, 1, 7])
def test_regret_and_optimal_share_follow_one_arm(wrap, horizon):
    env = wrap(gym.make("MAB-Adversarial-v0", rewards=TABLE, horizon=horizon))
    result, played = evaluate(env, {"any": Random(4)}, runs=20, trace=True)["any"], TABLE[:horizon]
    totals = played.sum(axis=0)
    np.testing.assert_array_equal(result.rewards, played[np.arange(len(played)), result.actions])
    np.testing.assert_allclose(result.final_regret, totals.max() - result.rewards.sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(result.optimal_share, (result.actions == totals.argmax()).mean(axis=0))


def test_a_step_may_gain_on_the_best_arm():
    envs = gym.make_vec("MAB-Adversarial-v0", 2, rewards=[[1, 0], [0, 1], [0, 1]])
    envs.reset(seed=0)
    assert envs.optimal_mean.tolist() == [0, 0]
    assert [envs.step([0, 1])[4]["regret"].tolist() for _ in range(3)] == [[-1, 0], [1, 0], [1, 0]]


@pytest.mark.parametrize("horizon", [1, 4, 7, 10, 33])
def test_the_default_table_at_any_horizon(horizon):
    env = gym.make("MAB-Adversarial-v0", horizon=horizon)
    regrets = []
    for arm in (0, 1):
        env.reset(seed=0)
        regrets.append(sum(env.step(arm)[4]["regret"] for _ in range(horizon)))
    assert min(regrets) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rewards": [1, 0]}, "equally long lists"),
        ({"rewards": [[1, np.nan]]}, r"rewards\[0, 1\] is nan"),
        ({"rewards": TABLE, "horizon": 61}, "only 60 rows"),
        ({"horizon": 0}, "horizon is 0"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        gym.make("MAB-Adversarial-v0", **arguments)
