"""The wrapper, MAB-BayesBernoulli-v0 and their vector form."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit, TransformReward
from helpers import assert_agrees, python
from scipy import stats

from bandit_gym import InformationState, InputError
from bandit_gym.envs import InformationVectorEnv, draws_from_prior
from bandit_gym.planning import transitions

BAYES = "MAB-BayesBernoulli-v0"
PRIOR = [[0.1, 0.7], [3, 1], [2, 5]]


def registered(**options):
    return gym.make(BAYES, n_arms=3, horizon=12, prior=PRIOR, **options)


def wrapped(**options):
    return InformationState(gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=12, prior=PRIOR), **options)


both_forms = pytest.mark.parametrize("make", [registered, wrapped])
both_encodings = pytest.mark.parametrize("encoding", ["counts", "moments"])


class Coins(gym.Env):
    """Another package's bandit: it never ends, and pays NumPy integers."""

    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, np.int64(action), False, False, {}


@both_forms
@both_encodings
@pytest.mark.parametrize("posterior_reward", [False, True])
def test_an_episode_follows_bayes_rule(make, encoding, posterior_reward):
    env = make(encoding=encoding, posterior_reward=posterior_reward)
    plain = gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=12, prior=PRIOR)
    kept = []
    for seed in (4, None):
        posterior, observation = np.array(PRIOR, float), env.reset(seed=seed)[0]
        plain.reset(seed=seed)
        for left in range(12, -1, -1):
            belief = stats.beta(*posterior.T)
            moments = np.sqrt(12) * np.column_stack([belief.mean() - 0.5, belief.std()])
            expected = np.append(posterior, left) if encoding == "counts" else np.append(moments, left / 12)
            kept.append((observation, expected))
            assert observation in env.observation_space
            if left:
                arm = left**2 % 5 % 3
                observation, reward, terminated, truncated, info = env.step(np.array(arm))
                _, outcome, _, _, plain_info = plain.step(arm)
                assert type(reward) is float
                assert reward == pytest.approx(belief.mean()[arm] if posterior_reward else outcome)
                assert (terminated, truncated, info) == (left == 1, False, plain_info)
                posterior[arm] += outcome, 1 - outcome
    for observation, expected in kept:
        assert observation == pytest.approx(expected, abs=1e-6)


@both_encodings
@pytest.mark.parametrize("prior", [(0.1, 1 / 3), (1e-100, 1e-100), (1e15, 1e-3)])
def test_the_most_lopsided_episodes_stay_inside_the_space(encoding, prior):
    env = InformationState(gym.make("MAB-Bernoulli-v0", probs=[0, 1], horizon=100), prior, encoding)
    for arm in (0, 1):
        assert env.reset()[0] in env.observation_space
        assert all(env.step(arm)[0] in env.observation_space for _ in range(100))


def test_first_steps_happen_as_often_as_the_transition_probabilities_say():
    envs = gym.make_vec(BAYES, 40_000, n_arms=3, prior=PRIOR)
    states = envs.reset(seed=0)[0]
    state = states[0]
    for _ in range(2):
        chances, _, successors = transitions(state, 1)
        here = (states == state).all(axis=1)
        states = envs.step(np.ones(40_000, int))[0]
        shares = [(states[here] == successor).all(axis=1).mean() for successor in successors]
        assert_agrees(shares, chances, np.sqrt(chances.prod() / here.sum()))
        state = successors[1]


@both_encodings
def test_gymnasiums_checker_passes(encoding):
    check_env(registered(encoding=encoding))
    with pytest.warns(UserWarning, match="different from the unwrapped") as warned:  # Said of any wrapper.
        check_env(wrapped(encoding=encoding))
    assert len(warned) == 1


@both_forms
@both_encodings
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_by_itself(make, encoding, duplicate):
    env = make(encoding=encoding)
    env.reset(seed=1)
    env.step(0)
    twin = duplicate(env)
    first, second = ([each.step(arm % 3)[0] for arm in range(11)] for each in (env, twin))
    assert np.array_equal(first, second)


def test_the_wrapper_is_remade_from_its_spec():
    remade = gym.make(wrapped(prior=(2, 2), encoding="moments").spec)
    assert remade.observation_space.encoding == "moments"
    assert remade.prior.tolist() == [[2, 2]] * 3


@both_encodings
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [None, 5])
def test_the_vector_form_equals_separate_environments(encoding, mode, limit):
    options = {"encoding": encoding, "posterior_reward": encoding == "moments"}
    separate = SyncVectorEnv(
        [lambda: registered(max_episode_steps=limit, **options)] * 5, autoreset_mode=mode
    )
    if limit is None:
        native = gym.make_vec(BAYES, 5, n_arms=3, horizon=12, prior=PRIOR, autoreset_mode=mode, **options)
    else:
        native = InformationVectorEnv(TimeLimit(wrapped(**options), limit), 5, mode)
    assert isinstance(native, InformationVectorEnv)
    assert native.observation_space == separate.observation_space
    assert np.array_equal(native.reset(seed=3)[0], separate.reset(seed=3)[0])
    for arms in np.random.default_rng(0).integers(3, size=(40, 5)):
        (*ours, info), (*theirs, expected) = native.step(arms), separate.step(arms)
        assert all(map(np.array_equal, ours, theirs))
        assert ours[0] in native.observation_space
        assert ("final_obs" in info) == ("final_obs" in expected)
        if "final_obs" in info:
            assert np.array_equal(info["final_obs"], np.stack(expected["final_obs"]))
        if mode is AutoresetMode.DISABLED and (ours[2] | ours[3]).all():
            assert np.array_equal(native.reset()[0], separate.reset()[0])


def test_the_horizon_and_prior_come_from_the_environment():
    assert InformationState(TimeLimit(Coins(), 3)).reset()[0].tolist() == [1, 1, 1, 1, 3]
    env = InformationState(gym.make("MAB-Bernoulli-v0", n_arms=2, prior=(2, 3), max_episode_steps=1))
    assert env.reset()[0].tolist() == [2, 3, 2, 3, 1]
    assert env.step(0)[2:4] == (True, False)
    switching = gym.make("MAB-Switching-v0", means=[[0, 1], [1, 0]], change_points=[1], horizon=2)
    env = InformationState(switching)
    env.reset()
    env.step(1)
    assert env.step(1)[0].tolist() == [1, 1, 2, 2, 0]


def test_only_redrawn_arms_with_the_observed_prior_come_from_it():
    assert draws_from_prior(registered())
    assert draws_from_prior(wrapped())
    assert not draws_from_prior(wrapped(prior=(1, 1)))
    assert not draws_from_prior(registered(problem_seed=0))
    assert not draws_from_prior(InformationState(gym.make("MAB-Bernoulli-v0", probs=[0.2, 0.8])))
    assert not draws_from_prior(gym.make("MAB-Bernoulli-v0"))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: InformationState(BAYES), "gym.make"),
        (lambda: InformationState(gym.make("MAB-Gaussian-v0")), "other than 0 or 1"),
        (lambda: InformationState(gym.make("Pendulum-v1")), "Discrete"),
        (lambda: InformationState(Coins()), "TimeLimit"),
        (lambda: wrapped(prior=(0, 1)), "positive"),
        (lambda: wrapped(prior=[(1, 1), (1, 1)]), "each of 3 arms"),
        (lambda: registered(encoding="moment"), "did you mean 'moments'"),
        (lambda: registered(posterior_reward="yes"), "true or false"),
        (lambda: InformationVectorEnv(RecordEpisodeStatistics(registered()), 2), "would be lost"),
        (lambda: InformationVectorEnv(gym.make("MAB-Bernoulli-v0"), 2), "InformationState"),
    ],
)
def test_bad_arguments(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


@pytest.mark.parametrize("bad", [0.5, -1, np.nan, "1"])
def test_a_reward_other_than_0_or_1_leaves_the_posterior_alone(bad):
    env = InformationState(TransformReward(TimeLimit(Coins(), 9), lambda reward: reward or bad))
    env.reset()
    with pytest.raises(InputError, match="the reward is"):
        env.step(0)
    assert env.step(1)[0].tolist() == [1, 1, 2, 1, 8]


@both_forms
def test_steps_outside_an_episode_and_unknown_arms_are_refused(make):
    env = make()
    with pytest.raises(ResetNeeded, match="no episode"):
        env.step(0)
    env.reset()
    with pytest.raises(InputError, match="from 0 to 2"):
        env.step(3)
    for _ in range(12):
        env.step(0)
    with pytest.raises(ResetNeeded, match="after 12 steps"):
        env.step(0)


def test_heavy_libraries_load_only_when_needed():
    done = python(
        "-c",
        "import sys, bandit_gym\n"
        "assert not {'numba', 'matplotlib', 'pandas', 'torch'} & set(sys.modules)\n"
        "bandit_gym.InformationState, bandit_gym.evaluate\n"
        "assert 'torch' not in sys.modules",
    )
    assert done.returncode == 0, done.stderr
