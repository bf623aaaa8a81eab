"""The agents that plan, or learn to."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import bandit_gym
from bandit_gym import planning
from bandit_gym.agents import BayesOptimal, FiniteHorizonGittins, Gittins, KnowledgeGradient, QLearning
from bandit_gym.core.checks import InputError

PRIOR = np.array([(1, 1), (2.5, 2), (1, 1)])
WITH_HORIZON = [BayesOptimal, FiniteHorizonGittins, KnowledgeGradient, QLearning]
ALL = [*WITH_HORIZON, lambda arms, horizon, seed: Gittins(arms, 0.9, seed=seed)]


def uniform_arms(n_arms, horizon):
    return gym.make("MAB-Bernoulli-v0", n_arms=n_arms, horizon=horizon)


def regrets(agent, horizon, runs):
    results = bandit_gym.evaluate(uniform_arms(agent.n_arms, horizon), {"agent": agent}, runs=runs, workers=1)
    return results["agent"].final_regret


def play(agent, rewards):
    arms = []
    for reward in rewards:
        arms.append(agent.act())
        agent.update(arms[-1], reward)
    return arms


def expected_scores(kind, posterior, steps_left):
    if kind is BayesOptimal:
        values = planning.action_values([*posterior.ravel(), steps_left])
        return pytest.approx(
            np.where(values > values.max() - 1e-12, 1, posterior[:, 0] / posterior.sum(axis=1) - 1)
        )
    if kind is KnowledgeGradient:
        means = posterior[:, 0] / posterior.sum(axis=1)
        return pytest.approx(means + (steps_left - 1) * planning.value_of_information(posterior))
    return pytest.approx(
        [planning.finite_horizon_gittins_index(*arm, steps_left) for arm in posterior], abs=5e-4
    )


@pytest.mark.parametrize("kind", [BayesOptimal, FiniteHorizonGittins, KnowledgeGradient])
def test_scores_follow_any_updates(kind):
    rng = np.random.default_rng(0)
    for _ in range(5):
        agent, posterior = kind(3, 14, PRIOR), PRIOR.copy()
        for steps_left in range(14, 0, -1):
            assert agent.steps_left == steps_left
            assert agent.scores() == expected_scores(kind, posterior, steps_left)
            arm, reward = rng.integers(3), rng.integers(2)
            agent.update(arm, reward)
            posterior[arm, 1 - reward] += 1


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
        assert play(agent, results["gittins"].rewards[run]) == results["gittins"].actions[run].tolist()


def test_gittins_is_optimal_for_discounted_reward():
    prior = [(1, 1), (3, 2)]
    value = planning.policy_value(Gittins(2, 0.7, prior), 2, 60, prior, discount=0.7)
    assert value == pytest.approx(planning.optimal_value(2, 60, prior, discount=0.7), abs=1e-7)


@pytest.mark.parametrize(
    ("horizon", "n_arms", "reward", "rounding"),
    [(10, 5, 6.66, 0.005), (10, 50, 6.72, 0.005), (100, 10, 83.7, 0.05), (500, 5, 408.6, 0.05)],
)
def test_finite_horizon_gittins_on_the_rl2_problems(horizon, n_arms, reward, rounding):
    regret = regrets(FiniteHorizonGittins(n_arms, horizon), horizon, runs=4000)
    error = horizon * n_arms / (n_arms + 1) - regret.mean() - reward
    assert abs(error) < rounding + 4 * regret.std() / 4000**0.5


def test_finite_horizon_gittins_on_ten_arms_for_a_thousand_steps():
    regret = regrets(FiniteHorizonGittins(10, 1000), 1000, runs=50_000)
    assert regret.mean() <= 15.5
    assert abs(regret.mean() - 15.20) < 4 * np.hypot(0.09, regret.std() / 50_000**0.5)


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


@pytest.mark.parametrize("make", ALL)
def test_copies_carry_on_alike(make):
    agent = make(["b", "a"], 12, seed=0)
    play(agent, [1, 0, 0, 1])
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), agent
    assert len({tuple(play(twin, [0, 0, 1, 0, 0, 1, 0, 0])) for twin in twins}) == 1


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize(
    ("arm", "reward"), [(0, 0.5), (0, 2), (0, -1.0), (0, float("nan")), (0, "1"), (2, 1)]
)
def test_a_bad_update_changes_nothing(make, arm, reward):
    agent = make(2, 5, seed=0)
    before = pickle.dumps(agent)
    with pytest.raises(InputError, match="the arm is 2" if arm else "the reward is"):
        agent.update(arm, reward)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("kind", WITH_HORIZON)
def test_the_horizon_is_final(kind):
    agent = kind(2, 3, seed=0)
    play(agent, [1, 0, 1])
    before = pickle.dumps(agent)
    for call in (agent.act, agent.scores, lambda: agent.update(0, 1)):
        with pytest.raises(InputError, match="reached its horizon"):
            call()
    assert pickle.dumps(agent) == before
    with pytest.raises(InputError, match="plans for 3 more steps"):
        regrets(kind(2, 3), 4, runs=2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gittins(2, discount=1), "below 1"),
        (lambda: Gittins(2, prior=(0, 1)), "positive"),
        (lambda: BayesOptimal(2, 5, prior=(1, -1)), "positive"),
        (lambda: FiniteHorizonGittins(2, 0), "horizon"),
        (lambda: KnowledgeGradient(2, 2.5), "horizon"),
        (lambda: QLearning(40_000, 1), "number of arms"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(InputError, match=message):
        make()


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
