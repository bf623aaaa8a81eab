"""The environments, their vector forms, and the contracts of Gymnasium and Stable-Baselines3."""

import copy
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from helpers import assert_agrees, python
from scipy import stats

from bandit_gym import ENVIRONMENTS, InputError

every_env = pytest.mark.parametrize("env_id", ENVIRONMENTS)


def rewards_of(env_id, arm, count=100_000, **arguments):
    envs = gym.make_vec(env_id, count // 100, **arguments)
    envs.reset(seed=0)
    return np.concatenate([envs.step(np.full(envs.num_envs, arm))[1] for _ in range(100)])


def first_means(env_id, **arguments):
    envs = gym.make_vec(env_id, 20_000, **arguments)
    envs.reset(seed=0)
    return envs.means


def episode(env, steps=8):
    return [env.step(step % env.action_space.n) for step in range(steps)]


def test_import_registers_the_ids_and_loads_nothing_heavy():
    heavy = "{'numba', 'matplotlib', 'pandas', 'torch', 'scipy'}"
    program = "import sys, bandit_gym, gymnasium; gymnasium.spec('MAB-Custom-v0')\n"
    program += f"print({heavy} & set(sys.modules))"
    assert python("-c", program).stdout == "set()\n"


@every_env
def test_checkers_pass_without_a_warning(env_id):
    check_env(gym.make(env_id, render_mode="rgb_array").unwrapped)
    check_for_sb3 = pytest.importorskip("stable_baselines3.common.env_checker").check_env
    check_for_sb3(gym.make(env_id, render_mode="rgb_array"), skip_render_check=False)


@every_env
def test_an_episode_keeps_the_contract(env_id):
    env = gym.make(env_id, horizon=8)
    with pytest.raises(ResetNeeded, match="reset"):
        env.step(0)
    env.reset(seed=0)
    infos = []
    for step in range(1, 9):
        arm, means, best = step % 2, env.unwrapped.means, env.unwrapped.optimal_mean
        observation, reward, terminated, truncated, info = env.step(np.array(arm))
        assert observation in env.observation_space
        assert type(reward) is float
        assert (terminated or truncated) == (step == 8)
        assert info["regret"] == best - means[arm]
        assert best == (means[1] if env_id == "MAB-Adversarial-v0" else means.max())
        infos.append(info)
    assert len({id(info) for info in infos}) == 8
    with pytest.raises(ResetNeeded, match="reset"):
        env.step(0)


@every_env
def test_bad_actions_are_named_and_change_nothing(env_id):
    env, untouched = gym.make(env_id), gym.make(env_id)
    env.reset(seed=0), untouched.reset(seed=0)
    for action in (-1, int(env.action_space.n), 0.5, "0", None, np.array([0, 1]), math.nan, 2**70):
        with pytest.raises(InputError, match=r"the action is .*; give an integer from 0 to"):
            env.step(action)
    np.testing.assert_equal(episode(env), episode(untouched))


@every_env
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_alone(env_id, duplicate):
    env = gym.make(env_id)
    env.reset(seed=0)
    episode(env)
    twin = duplicate(env)
    np.testing.assert_equal(episode(twin), episode(env))


@every_env
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_form_equals_separate_environments(env_id, mode):
    native = gym.make_vec(env_id, 11, horizon=4, autoreset_mode=mode)
    separate = gym.make_vec(env_id, 11, "sync", {"autoreset_mode": mode}, horizon=4)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert native.metadata["autoreset_mode"] == separate.metadata["autoreset_mode"]
    np.testing.assert_array_equal(native.reset(seed=3)[0], separate.reset(seed=3)[0])
    native.action_space.seed(0)
    for _ in range(14):
        actions = native.action_space.sample()
        (*ours, info), (*theirs, their_info) = native.step(actions), separate.step(actions)
        np.testing.assert_equal(ours, theirs)
        assert ours[0] in native.observation_space
        assert ("final_obs" in info) == ("final_obs" in their_info)
        expected = their_info.get("final_info", their_info).get("regret", 0)
        np.testing.assert_array_equal(info.get("final_info", info)["regret"], expected)


@every_env
def test_the_vector_form_checks_its_input(env_id):
    envs = gym.make_vec(env_id, 2, horizon=1, autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=[1, 2])
    for actions in ([0, -1], [0, 99], [0], [0.0, 1.0], 0):
        with pytest.raises(InputError, match="action"):
            envs.step(actions)
    envs.step([0, 1])
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])


@every_env
def test_rendering_shows_the_episode(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(1)
    assert before.dtype == np.uint8
    assert (env.render() != before).any()
    envs = gym.make_vec(env_id, 2, render_mode="ansi")
    envs.reset(seed=0)
    envs.step([0, 1])
    assert [text.splitlines()[1].split()[2] for text in envs.render()] == ["1", "0"]


def test_rewards_have_their_distributions():
    gaussian = rewards_of("MAB-Gaussian-v0", 1, means=[0, 2], stds=[1, 20])
    assert stats.kstest(gaussian, stats.norm(2, 20).cdf).pvalue > 1e-4
    assert_agrees(rewards_of("MAB-Bernoulli-v0", 1, probs=[0, 0.3]).mean(), 0.3, math.sqrt(0.21 / 100_000))
    assert set(rewards_of("MAB-Bernoulli-v0", 0, probs=[0, 1])) == {0}
    assert set(rewards_of("MAB-Bernoulli-v0", 1, probs=[0, 1])) == {1}


def test_means_are_drawn_from_the_prior():
    normal = first_means("MAB-Gaussian-v0", n_arms=2, prior_mean=4, prior_std=2)
    assert stats.kstest(normal.ravel(), stats.norm(4, 2).cdf).pvalue > 1e-4
    assert abs(np.corrcoef(normal.T)[0, 1]) < 4 / math.sqrt(len(normal))
    beta = first_means("MAB-Bernoulli-v0", n_arms=2, prior=[(1, 1), (2, 5)])
    assert stats.kstest(beta[:, 1], stats.beta(2, 5).cdf).pvalue > 1e-4


@pytest.mark.parametrize("env_id", ["MAB-Gaussian-v0", "MAB-Bernoulli-v0", "MAB-RandomWalk-v0"])
def test_problem_seed_fixes_the_problem_but_not_the_noise(env_id):
    def outcome(env, seed):
        env.reset(seed=seed)
        return [step[1] for step in episode(env, 50)], env.means.tolist()

    fixed, redrawn = gym.make(env_id, problem_seed=7), gym.make(env_id)
    assert outcome(fixed, 0)[1] == outcome(fixed, 1)[1]
    assert outcome(fixed, 0)[0] != outcome(fixed, 1)[0]
    assert outcome(redrawn, 0) == outcome(redrawn, 0)
    assert outcome(redrawn, 0)[1] != outcome(redrawn, None)[1]


def test_the_random_walk_spreads_with_the_root_of_time():
    envs = gym.make_vec("MAB-RandomWalk-v0", 2000, drift=0.05)
    envs.reset(seed=0)
    assert not envs.means.any()
    for _ in range(100):
        envs.step(np.zeros(2000, int))
    assert stats.kstest(envs.means.ravel(), stats.norm(0, 0.5).cdf).pvalue > 1e-4


@pytest.mark.parametrize("rewards", ["bernoulli", "gaussian"])
def test_regret_follows_the_best_arm_through_a_switch(rewards):
    env = gym.make("MAB-Switching-v0", means=[[0.9, 0.1], [0.1, 0.9]], change_points=[2], rewards=rewards)
    env.reset(seed=0)
    assert np.cumsum([env.step(0)[4]["regret"] for _ in range(4)]) == pytest.approx([0, 0, 0.8, 1.6])


@pytest.mark.parametrize(
    "law", [stats.expon(scale=2), stats.t(2.5), stats.beta(0.5, 0.5), stats.Normal(mu=3, sigma=2)]
)
def test_custom_continuous_arms(law):
    assert gym.make("MAB-Custom-v0", arms=[[0], law]).means[1] == law.mean()
    assert stats.kstest(rewards_of("MAB-Custom-v0", 1, arms=[[0], law]), law.cdf).pvalue > 1e-4


def test_custom_quantiles_are_accurate():
    # The same seed gives the same uniform numbers, whatever the distribution.
    law = stats.lognorm(1)
    uniform, rewards = (rewards_of("MAB-Custom-v0", 0, arms=[arm]) for arm in (stats.uniform(), law))
    np.testing.assert_allclose(rewards, law.ppf(uniform), rtol=1e-4)


@pytest.mark.parametrize(
    ("arm", "chances"),
    [
        ([2.5, -1, 2.5, 2.5], {-1: 0.25, 2.5: 0.75}),
        (stats.binom(2, 0.5, loc=3), {3: 0.25, 4: 0.5, 5: 0.25}),
        (stats.rv_discrete(values=([0.5, 7], [0.1, 0.9])), {0.5: 0.1, 7: 0.9}),
        ({"distribution": "bernoulli", "p": 0.2}, {0: 0.8, 1: 0.2}),
    ],
)
def test_custom_discrete_arms(arm, chances):
    values, counts = np.unique(rewards_of("MAB-Custom-v0", 1, arms=[[9], arm, [9]]), return_counts=True)
    expected = np.array(list(chances.values()))
    assert values.tolist() == list(chances)
    assert_agrees(counts / 100_000, expected, np.sqrt(expected * (1 - expected) / 100_000))
    assert gym.make("MAB-Custom-v0", arms=[arm]).means[0] == pytest.approx(values @ expected)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("Bernoulli", {"probs": [0.5, 1.2]}, r"probs\[1\] is 1.2; give a number from 0 to 1"),
        ("Bernoulli", {"probs": []}, "one or more numbers"),
        ("Bernoulli", {"probs": ["0.5"]}, "one or more numbers"),
        ("Bernoulli", {"probs": [0.5], "n_arms": 2}, "leave n_arms out"),
        ("Bernoulli", {"prior": (1, -1)}, "is -1"),
        ("Gaussian", {"means": [0, math.nan]}, r"means\[1\] is nan"),
        ("Gaussian", {"stds": -1}, "stds is -1"),
        ("Gaussian", {"means": [0, 1], "stds": [1, 1, 1]}, "3 values for 2 arms"),
        ("Gaussian", {"n_arms": 0}, "n_arms is 0"),
        ("Gaussian", {"horizon": 0}, "horizon is 0"),
        ("RandomWalk", {"drift": -0.1}, "drift is -0.1"),
        ("Switching", {"means": [[0.1, 0.2], [0.3]]}, "equally long"),
        ("Switching", {"means": [[0.1, 2]]}, r"means\[0, 1\] is 2"),
        ("Switching", {"change_points": [5]}, "give 2 in rising order"),
        ("Switching", {"change_points": [5, 5]}, "rising order"),
        ("Switching", {"rewards": "gausian"}, "did you mean 'gaussian'"),
        ("Custom", {"arms": []}, "give a list"),
        ("Custom", {"arms": [[1, math.inf]]}, r"arms\[0\]\[1\] is inf"),
        ("Custom", {"arms": [stats.cauchy()]}, "finite mean"),
        ("Custom", {"arms": [stats.norm(0, -1)]}, "valid parameters"),
        ("Custom", {"arms": [stats.geom(1e-9)]}, "give a sample"),
        ("Custom", {"arms": [{"distribution": "poison"}]}, "did you mean 'poisson'"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        gym.make(f"MAB-{kind}-v0", **arguments)
