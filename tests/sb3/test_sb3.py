"""The native VecEnv and the adapter, against Stable-Baselines3's own components."""

import copy
import io
from contextlib import nullcontext
from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import (
    RecordEpisodeStatistics,
    TimeAwareObservation,
    TransformObservation,
    TransformReward,
)
from helpers import assert_agrees, play, python
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from stable_baselines3.dqn.policies import DQNPolicy

from bandit_gym import ENVIRONMENTS, InformationState, InputError, evaluate
from bandit_gym.agents import Random
from bandit_gym.evaluation import Estimate
from bandit_gym.planning import policy_value
from bandit_gym.sb3 import BanditVecEnv, SB3Agent

BAYES = "MAB-BayesBernoulli-v0"
HORIZON = 6
STATES = [[1, 1, 1, 1, 6], [3, 1, 1, 2, 3], [1, 3, 4, 1, 1]]
ENCODINGS = ["counts", "moments"]
ALGORITHMS = [PPO, A2C, TRPO, MaskablePPO, DQN, QRDQN, ARS]
REQUIRED = {
    "MAB-Switching-v0": {"means": [[0.2, 0.8], [0.9, 0.1]], "change_points": [3]},
    "MAB-Custom-v0": {"arms": [[0, 1, 5], [2, 3]]},
}


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """PyTorch's threads make small networks very slow on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def bayes(**options):
    return gym.make(BAYES, **{"horizon": HORIZON} | options)


def bernoulli(**options):
    return gym.make("MAB-Bernoulli-v0", **{"n_arms": 2, "horizon": HORIZON} | options)


def with_random_weights(model):
    """An arbitrary policy that depends strongly on every part of the observation."""
    generator = torch.Generator().manual_seed(0)
    for name, weights in model.policy.named_parameters():
        weights.data = torch.randn(weights.shape, generator=generator) * (0 if "bias" in name else 0.3)
    return model


@cache
def model_of(encoding="moments", algorithm=PPO):
    options = {"buffer_size": 10} if algorithm in (DQN, QRDQN) else {}
    model = with_random_weights(algorithm("MlpPolicy", bayes(encoding=encoding), seed=0, **options))
    model.exploration_rate = 0.4
    return model


def episode_by_predict(model, env, seed):
    observation, arms = env.reset(seed=seed)[0], []
    for _ in range(HORIZON):
        arms.append(model.predict(observation, deterministic=True)[0])
        observation = env.step(arms[-1])[0]
    return np.array(arms)


@pytest.mark.parametrize("encoding", ["counts", "moments"])
def test_the_checker_passes(encoding):
    check_env(bayes(encoding=encoding, render_mode="rgb_array"), skip_render_check=False)
    check_env(InformationState(bernoulli(), encoding=encoding, posterior_reward=True))


@pytest.mark.parametrize(
    "make",
    [
        *(partial(gym.make, name, horizon=HORIZON, **REQUIRED.get(name, {})) for name in ENVIRONMENTS),
        partial(bayes, encoding="moments", posterior_reward=True),
        partial(bayes, max_episode_steps=4),
        lambda: InformationState(bernoulli(max_episode_steps=4), prior=(2, 3)),
    ],
)
def test_the_vec_env_equals_a_dummy_vec_env(make):
    native, dummy = BanditVecEnv(make(), 4), DummyVecEnv([make] * 4)
    assert (native.observation_space, native.action_space) == (dummy.observation_space, dummy.action_space)
    for seed in (7, None, 7):
        if seed is not None:
            assert native.seed(seed) == dummy.seed(seed)
        np.testing.assert_array_equal(native.reset(), dummy.reset(), strict=True)
        actions = np.random.default_rng(0).integers(2, size=(15, 4))
        ours, theirs = ([env.step(row) for row in actions] for env in (native, dummy))
        np.testing.assert_equal(ours, theirs)
        assert [part.dtype for part in ours[0][:3]] == [part.dtype for part in theirs[0][:3]]
        for name in ("means", "optimal_mean", "pulls", "horizon", "render_mode"):
            np.testing.assert_equal(native.get_attr(name, [3, 1]), dummy.get_attr(name, [3, 1]))


def test_the_vec_env_works_with_monitors_and_rendering():
    env = BanditVecEnv("MAB-Bernoulli-v0", 2, probs=[1, 1], horizon=HORIZON, render_mode="rgb_array")
    model = A2C("MlpPolicy", VecMonitor(env), seed=0).learn(30)
    assert evaluate_policy(model, model.get_env(), 4) == (HORIZON, 0)
    assert env.render().shape == (960, 640, 3)
    assert env.has_attr("means")
    assert not env.has_attr("action_masks")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: BanditVecEnv("MAB-Bernouli-v0", 2), "did you mean"),
        (lambda: BanditVecEnv("CartPole-v1", 2), "DummyVecEnv"),
        (lambda: BanditVecEnv(TransformReward(bayes(), abs), 2), "would be lost"),
        (lambda: BanditVecEnv(bayes(), 2, horizon=3), "give its id"),
        (lambda: BanditVecEnv(BAYES, 0), "whole number"),
        (lambda: BanditVecEnv(BAYES, 2).set_attr("horizon", 3), "no separate"),
        (lambda: SB3Agent("model.zip"), "PPO.load"),
        (lambda: SB3Agent(PPO("MlpPolicy", "Pendulum-v1")), "Discrete"),
        (lambda: SB3Agent(RecurrentPPO("MlpLstmPolicy", bayes())), "recurrent"),
        (lambda: SB3Agent(model_of())([[1, 1, 0, 1, 3]]), "positive"),
        (lambda: SB3Agent(model_of()).act(bayes().reset()[0]), "the model observes"),
        (lambda: SB3Agent(model_of()).update(0, 0.5), "0 or 1"),
        (lambda: SB3Agent(model_of()).update(2, 1), "from 0 to 1"),
        (lambda: policy_value(model_of(), 3, HORIZON), "2 arms"),
        (lambda: policy_value(model_of(), 2, HORIZON + 1), "horizon"),
        (lambda: policy_value(SB3Agent(model_of()), 2, HORIZON - 1), "trained for 6 steps"),
        (lambda: policy_value(PPO("MlpPolicy", bernoulli()), 2, HORIZON), "not an information state"),
        (lambda: evaluate(bayes(), {"raw": model_of()}, runs=1), r"SB3Agent\(model\)"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: bayes(n_arms=3), "has 2 arms"),
        (lambda: bayes(horizon=7), "trained for 6 steps"),
        (lambda: bayes(horizon=9, max_episode_steps=HORIZON), "trained for 6 steps"),
        (lambda: gym.make("MAB-Gaussian-v0", n_arms=2, horizon=HORIZON), "0 or 1"),
        (lambda: TimeAwareObservation(bayes(max_episode_steps=HORIZON)), "the model observes"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_any_run(env, message):
    with pytest.raises(InputError, match=f"agent 'ppo': .*{message}"):
        evaluate(env(), {"ppo": SB3Agent(model_of())}, runs=10**8)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("encoding", ["counts", "moments"])
def test_a_loaded_model_plays_as_predict_does_whatever_is_observed(algorithm, encoding, tmp_path):
    model = model_of(encoding, algorithm)
    model.save(tmp_path / "model.zip")
    agents = {"model": SB3Agent(algorithm.load(tmp_path / "model.zip"))}
    envs = [bayes(), bayes(encoding="moments", posterior_reward=True), bernoulli()]
    for env in [*envs, *map(RecordEpisodeStatistics, envs)]:
        results = evaluate(env, agents, runs=64, trace=True)
        seeds = map(results.run_seed, range(64))
        expected = [episode_by_predict(model, bayes(encoding=encoding), seed) for seed in seeds]
        assert np.array_equal(results["model"].actions, expected)
        assert len(np.unique(expected, axis=0)) > 1
        assert set(results["model"].rewards.flat) == {0, 1}
        assert not results["model"].compiled


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("prior", [(1, 1), [(3, 1), (0.5, 2)]])
def test_simulation_agrees_with_the_exact_value(algorithm, deterministic, prior):
    agent = SB3Agent(model_of("moments", algorithm), deterministic=deterministic)
    reward = Estimate.of(evaluate(bayes(prior=prior), {"model": agent}, runs=20_000)["model"].total_reward)
    assert_agrees(reward.mean, policy_value(agent, 2, HORIZON, prior), reward.se)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_probabilities_are_those_of_the_models_own_sampling(algorithm):
    model, calls = model_of("moments", algorithm), 3000
    model.set_random_seed(0)
    chances = SB3Agent(model, deterministic=False)(STATES)
    observations = model.observation_space.encode(STATES)
    shares = np.mean([model.predict(observations)[0] for _ in range(calls)], axis=0)
    assert_agrees(shares, chances[:, 1], np.sqrt(chances.prod(axis=1) / calls))


class Contrary(PPO):
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return 1 - super().predict(observation, state, episode_start, deterministic)[0], state


class Boltzmann(DQNPolicy):
    def _predict(self, obs, deterministic=True):
        values = self.q_net(obs)
        return values.argmax(dim=1) if deterministic else torch.multinomial(values.softmax(dim=1), 1)


class SquaredOdds(CategoricalDistribution):
    def sample(self):
        return torch.multinomial(self.distribution.probs**2, 1)


class Sharpened(ActorCriticPolicy):
    def _build(self, lr_schedule):
        self.action_dist = SquaredOdds(2)
        super()._build(lr_schedule)


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda: Contrary("MlpPolicy", bayes()), "Contrary.predict"),
        (lambda: DQN(Boltzmann, bayes(), buffer_size=10), "Boltzmann._predict"),
        (lambda: PPO(Sharpened, bayes()), "SquaredOdds.sample"),
    ],
)
def test_a_model_that_draws_in_its_own_way_is_played_only_deterministically(make, method):
    model, first = make(), bayes().reset()[0]
    with pytest.raises(InputError, match=f"{method}.*deterministic=True"):
        SB3Agent(model, deterministic=False)
    assert SB3Agent(model).act(first) == model.predict(first, deterministic=True)[0]


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_run_depends_on_its_seed_alone_and_can_be_replayed(deterministic):
    make = partial(SB3Agent, model_of(), deterministic=deterministic)
    many = evaluate(bayes(), {"model": make(), "random": Random(2)}, runs=1100, trace=True, workers=2)
    few = evaluate(bayes(), {"model": make()}, runs=515, trace=True, workers=1)
    assert np.array_equal(many["model"].actions[:515], few["model"].actions)
    for run in (0, 511, 512, 1099):
        for env in (bayes(encoding="moments"), bernoulli()):
            arms, rewards, regrets = play(env, make(seed=many.run_seed(run)), many.run_seed(run))
            assert np.array_equal(arms, many["model"].actions[run])
            assert np.array_equal(rewards, many["model"].rewards[run])
            assert regrets.sum() == pytest.approx(many["model"].final_regret[run])
    same_arm = many["model"].actions == many["random"].actions
    assert np.array_equal(many["model"].rewards[same_arm], many["random"].rewards[same_arm])


def test_all_runs_of_a_batch_share_one_pass_through_the_network():
    model, passes = with_random_weights(PPO("MlpPolicy", bayes())), []
    model.policy.action_net.register_forward_hook(lambda *_: passes.append(1))
    evaluate(bayes(), {"model": SB3Agent(model)}, runs=500)
    assert len(passes) == HORIZON


def test_an_agent_that_counts_for_itself_stops_at_its_horizon():
    agent = SB3Agent(model_of())
    fresh = copy.deepcopy(agent)
    arms = play(bernoulli(), agent, 0)[0]
    with pytest.raises(InputError, match="call reset"):
        agent.act()
    agent.reset()
    assert all(np.array_equal(play(bernoulli(), each, 0)[0], arms) for each in (agent, fresh))


def test_models_of_other_observations_play_where_they_were_trained():
    def gaussian():
        return gym.make("MAB-Gaussian-v0", means=[0, 1, 2], horizon=HORIZON, max_episode_steps=HORIZON)

    for env in (gaussian(), TimeAwareObservation(gaussian())):
        model = with_random_weights(PPO("MlpPolicy", env))
        actions = evaluate(env, {"model": SB3Agent(model)}, runs=1, trace=True)["model"].actions
        assert np.array_equal(actions[0], episode_by_predict(model, env, 0))


@pytest.mark.parametrize("name", [name for name in ENVIRONMENTS if name.startswith("CB-")])
def test_a_contextual_model_sees_each_runs_contexts(name):
    env = gym.make(name, horizon=HORIZON, **REQUIRED.get(name, {}))
    model = with_random_weights(PPO("MlpPolicy", env))
    results = evaluate(env, {"model": SB3Agent(model)}, runs=8, trace=True)
    expected = [episode_by_predict(model, env, results.run_seed(run)) for run in range(8)]
    assert np.array_equal(results["model"].actions, expected)


def test_normalised_observations_are_normalised_for_the_model():
    env = VecNormalize(BanditVecEnv(bayes(), 8))
    model = with_random_weights(A2C("MlpPolicy", env, seed=0).learn(200))
    states = np.random.default_rng(0).integers(1, 6, size=(200, 5)).astype(float)
    expected = model.predict(env.normalize_obs(states), deterministic=True)[0]
    assert np.array_equal(SB3Agent(model)(states), expected)
    assert not np.array_equal(model.predict(states, deterministic=True)[0], expected)


BRIEFLY = {
    PPO: {"n_steps": 4, "batch_size": 4, "n_epochs": 1},
    DQN: {"buffer_size": 200, "learning_starts": 200},
    ARS: {"n_delta": 2},
}
rewards_only = partial(VecNormalize, norm_obs=False)


def episodes(encoding="counts", n_envs=4, **options):
    return BanditVecEnv(bayes(encoding=encoding, **options), n_envs)


def trained(algorithm, env, steps=100, **options):
    return algorithm("MlpPolicy", env, seed=0, **BRIEFLY[algorithm]).learn(steps, **options)


def reloaded(model, env=None):
    model.save(file := io.BytesIO())
    return type(model).load(file, env=env)


def chances_of(model):
    return SB3Agent(model, deterministic=False)(STATES)


@pytest.mark.parametrize("algorithm", BRIEFLY)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_normalised_model_is_played_only_with_its_statistics(algorithm, encoding, tmp_path):
    model = with_random_weights(trained(algorithm, VecNormalize(episodes(encoding))))
    model.env.save(tmp_path / "statistics.pkl")
    used = VecNormalize(episodes(encoding))
    used.reset()
    for env in (None, episodes(encoding), VecNormalize(episodes(encoding), training=False), used):
        loaded = reloaded(model, env)
        for attempt in (SB3Agent, partial(policy_value, n_arms=2, horizon=HORIZON)):
            with pytest.raises(InputError, match=r"load\(path, env=VecNormalize.load\("):
                attempt(loaded)
    loaded = reloaded(model, VecNormalize.load(tmp_path / "statistics.pkl", episodes(encoding, 1)))
    assert policy_value(loaded, 2, HORIZON) == policy_value(model, 2, HORIZON)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("n_envs", [1, 4])
@pytest.mark.parametrize(
    ("wrap", "refused"),
    [
        (VecMonitor, False),
        (rewards_only, False),
        (VecNormalize, True),
        (partial(VecNormalize, clip_obs=1), True),
    ],
    ids=["plain", "rewards", "normalised", "clipped"],
)
def test_a_checkpoint_at_any_step_shows_whether_it_was_normalised(
    algorithm, encoding, n_envs, wrap, refused, tmp_path
):
    env = wrap(episodes(encoding, n_envs, prior=[(3, 1), (0.1, 2)]))
    model = trained(algorithm, env, 20 * n_envs)
    model.learn(HORIZON * n_envs, CheckpointCallback(1, tmp_path), reset_num_timesteps=False)
    paths = list(tmp_path.iterdir())
    assert len(paths) >= HORIZON
    for path in paths:
        with pytest.raises(InputError, match=r"VecNormalize\.load") if refused else nullcontext():
            SB3Agent(algorithm.load(path))


@pytest.mark.parametrize("algorithm", BRIEFLY)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_model_of_plain_observations_is_played_however_it_is_loaded(algorithm, encoding):
    for wrap in (VecMonitor, rewards_only):
        model = trained(algorithm, wrap(episodes(encoding)))
        for env in (None, wrap(episodes(encoding, 1))):
            assert np.array_equal(chances_of(reloaded(model, env)), chances_of(model))


@pytest.mark.parametrize("length", [3, 5, HORIZON])
def test_a_plain_dqn_loaded_with_an_env_is_not_mistaken_wherever_it_stopped(length):
    for steps in range(1, 26):
        model = DQN("MlpPolicy", episodes(n_envs=1, max_episode_steps=length), train_freq=1, **BRIEFLY[DQN])
        model.learn(steps).set_env(episodes(n_envs=1))
        SB3Agent(model)


@pytest.mark.parametrize("algorithm", BRIEFLY)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_contextual_model_shows_whether_it_was_normalised(algorithm, dtype):
    def wheel():
        space = gym.spaces.Box(-1, 1, (2,), dtype)
        return TransformObservation(gym.make("CB-Wheel-v0", horizon=HORIZON), dtype, space)

    def contexts():
        return DummyVecEnv([wheel] * 4)

    SB3Agent(reloaded(trained(algorithm, contexts())))
    SB3Agent(reloaded(trained(algorithm, rewards_only(contexts())), rewards_only(contexts())))
    if (algorithm, dtype) != (PPO, np.float32):  # There it cannot be told from a normalised one.
        SB3Agent(reloaded(trained(algorithm, rewards_only(contexts()))))
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        SB3Agent(reloaded(trained(algorithm, VecNormalize(contexts()))))


def test_a_model_of_plain_observations_is_not_shown_normalised_ones():
    other = trained(PPO, VecNormalize(episodes()))
    with pytest.raises(InputError, match="trained without VecNormalize"):
        SB3Agent(reloaded(trained(PPO, episodes()), other.env))


def test_statistics_that_were_frozen_early_are_accepted():
    env = trained(PPO, VecNormalize(episodes()), 16).env
    env.training = False
    model = trained(PPO, env)
    assert np.array_equal(chances_of(reloaded(model, env)), chances_of(model))


def test_the_statistics_change_only_when_the_model_learns():
    model = with_random_weights(trained(PPO, VecNormalize(episodes())))
    agent = SB3Agent(model, deterministic=False)
    before = agent(STATES)
    evaluate_policy(model, model.env, warn=False)
    assert np.array_equal(agent(STATES), before)
    assert np.array_equal(copy.deepcopy(agent)(STATES), before)
    model.learn(100)
    assert np.array_equal(agent(STATES), chances_of(model))


def test_every_normaliser_is_applied():
    inner = VecNormalize(episodes())
    model = with_random_weights(trained(PPO, rewards_only(inner)))
    states = np.random.default_rng(0).integers(1, 6, size=(200, 5)).astype(float)
    expected = model.predict(inner.normalize_obs(states), deterministic=True)[0]
    assert np.array_equal(SB3Agent(model)(states), expected)


class Shrunk(VecEnvWrapper):
    """Changes the observations, and keeps their space."""

    def reset(self):
        return self.venv.reset() / 7

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations / 7, *rest


@pytest.mark.parametrize("algorithm", BRIEFLY)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_model_under_another_wrapper_of_observations_is_refused(algorithm, encoding):
    model = trained(algorithm, Shrunk(episodes(encoding)))
    for each in (model, reloaded(model), trained(algorithm, VecNormalize(Shrunk(episodes(encoding))))):
        with pytest.raises(InputError, match="a wrapper changed"):
            SB3Agent(each)


def test_a_model_of_stacked_frames_is_refused():
    with pytest.raises(InputError, match="the model observes"):
        evaluate(bayes(), {"model": SB3Agent(trained(PPO, VecFrameStack(episodes(), 2)))}, runs=1)
    with pytest.raises(InputError, match="a wrapper changed"):
        SB3Agent(trained(PPO, VecFrameStack(VecNormalize(episodes()), 2)))


def test_without_the_extra_the_rest_works_and_the_module_says_how_to_install_it():
    done = python(
        "-c",
        "import sys\n"
        "sys.modules['torch'] = sys.modules['stable_baselines3'] = None\n"
        "import bandit_gym, bandit_gym.agents\n"
        "print(bandit_gym.evaluate('MAB-BayesBernoulli-v0', {'a': bandit_gym.agents.Random(2)}, runs=2))\n"
        "import bandit_gym.sb3",
    )
    assert "Bayes-optimal" in done.stdout
    assert 'pip install ".[sb3]"' in done.stderr


@pytest.mark.parametrize("late", [{"delay": 2}, {"batch_size": 3}])
def test_late_feedback_reaches_a_model_late(late):
    env, model = bernoulli(), model_of()
    results = evaluate(env, {"model": SB3Agent(model)}, runs=12, trace=True, workers=1, **late)
    delay, size = late.get("delay", 0), late.get("batch_size", 1)
    for arms, rewards in zip(results["model"].actions, results["model"].rewards, strict=True):
        for step in range(HORIZON):
            arrived = max(step - delay, 0) // size * size
            counts = np.bincount(2 * arms[:arrived] + (rewards[:arrived] == 0), minlength=4)
            observation = model.observation_space.encode([[*(1 + counts), HORIZON - arrived]])
            assert arms[step] == model.predict(observation, deterministic=True)[0].item()
    with pytest.raises(InputError, match="would show it each reward at once"):
        evaluate(bayes(), {"model": SB3Agent(model)}, runs=2, **late)


@pytest.mark.parametrize(("seed", "streams"), [(None, 3), (0, 1)])
def test_copies_share_a_stream_only_with_a_seed(seed, streams):
    model = PPO("MlpPolicy", BanditVecEnv(BAYES, 2, horizon=HORIZON), n_steps=HORIZON, batch_size=12, seed=0)
    agent = SB3Agent(model, deterministic=False, seed=seed)
    agents = copy.copy(agent), copy.copy(agent), agent
    assert len({tuple(each.act() for _ in range(60)) for each in agents}) == streams


def test_two_normalisers_apply_from_the_inside_out():
    inner = VecNormalize(BanditVecEnv(BAYES, 8, horizon=HORIZON))
    outer = VecNormalize(inner)
    model = PPO("MlpPolicy", outer, n_steps=HORIZON, batch_size=48, n_epochs=1, seed=0).learn(96)
    seen = model.policy.obs_to_tensor(outer.normalize_obs(inner.normalize_obs(np.array(STATES, float))))[0]
    expected = model.policy.get_distribution(seen).distribution.probs.detach().numpy()
    np.testing.assert_allclose(SB3Agent(model, deterministic=False)(STATES), expected, atol=1e-6)
