"""What an environment is given is honoured or refused, and what it pays is what it says."""

import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import assert_agrees, play
from scipy import stats

from bandit_gym import ENVIRONMENTS, InputError, evaluate
from bandit_gym.agents import Greedy, LinUCB, Random
from bandit_gym.cli import main


def episode(env, steps=6):
    """Observations and rewards, from one environment or a vector of them."""
    action = np.zeros(env.num_envs, int) if hasattr(env, "num_envs") else 0
    return repr([env.step(action)[:2] for _ in range(steps)])


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_a_time_limit_beyond_the_default_horizon_is_refused(env_id):
    for use in (
        lambda: gym.make(env_id, max_episode_steps=5000).reset(),
        lambda: gym.wrappers.RecordEpisodeStatistics(gym.wrappers.TimeLimit(gym.make(env_id), 5000)).reset(),
        lambda: gym.make_vec(env_id, 2, max_episode_steps=5000),
        lambda: evaluate(gym.make(env_id, max_episode_steps=5000), {"any": Random(2)}, runs=1),
    ):
        with pytest.raises(InputError, match=r"time limit is 5,000 steps.*give horizon=5000"):
            use()


@pytest.mark.parametrize(("horizon", "limit"), [(7, 5000), (5000, 7), (7, 7)])
def test_the_shorter_of_two_stated_lengths_holds(horizon, limit):
    env = gym.make("MAB-Gaussian-v0", horizon=horizon, max_episode_steps=limit)
    assert len(play(env, Random(10), 0)[0]) == evaluate(env, {"any": Random(10)}, runs=1).horizon == 7


@pytest.mark.parametrize("make", [gym.make, lambda env_id: gym.make_vec(env_id, 2)], ids=["one", "vector"])
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_an_assigned_generator_decides_the_next_episode(env_id, make):
    fresh, used = make(env_id), make(env_id)
    used.reset(seed=1)
    for env in (fresh, used):
        env.np_random = np.random.default_rng(5)
        env.reset()
    assert episode(fresh, 30) == episode(used, 30)


@pytest.mark.parametrize("env_id", ["MAB-Gaussian-v0", "MAB-RandomWalk-v0", "CB-Linear-v0"])
def test_an_assigned_generator_decides_the_rest_of_an_episode(env_id):
    def rest(seed):
        env = gym.make(env_id)
        env.reset(seed=1)
        env.np_random = np.random.default_rng(seed)
        return episode(env), repr(env.unwrapped.means)

    assert rest(5) == rest(5)
    assert rest(5)[0] != rest(6)[0]
    assert (rest(5)[1] == rest(6)[1]) == (env_id == "MAB-Gaussian-v0")


@pytest.mark.parametrize("name", ["n_arms", "horizon"])
def test_sizes_cannot_be_assigned(name):
    for env in (gym.make("MAB-Gaussian-v0"), gym.make_vec("MAB-Gaussian-v0", 2)):
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            setattr(env, name, 5000)


def test_arguments_that_contradict_each_other_are_refused(capsys):
    with pytest.raises(InputError, match="prior_mean and prior_std are for means that are drawn"):
        gym.make("MAB-Gaussian-v0", means=[0, 1], prior_std=3)
    assert main(["compare", "MAB-Gaussian-v0", "--horizon", "5", "--set", "horizon=9"]) == 2
    assert "horizon is given twice, as 5 and 9" in capsys.readouterr().err


class Stubborn:
    def act(self, context):
        return 0

    def update(self, arm, reward, context):
        pass


class EndsEarly(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated, self.unwrapped.pulls.sum() == 10, info


# Arm 0 is the best over all 100 steps. Over the first ten, arm 1 pays 8 to its 2.
TABLE = [[0.2, 0.8]] * 10 + [[1, 0]] * 90


@pytest.mark.parametrize("cut", [lambda env: gym.wrappers.TimeLimit(env, 10), EndsEarly])
def test_an_adversarys_best_arm_is_that_of_the_steps_played(cut):
    whole, compiled = gym.make("MAB-Adversarial-v0", rewards=TABLE), Greedy(2, initial_value=-1)
    compiled.update(0, 1.0)
    agents = {"compiled": compiled, "plain": lambda seed: Stubborn()}
    for env, regret, share in ((cut(whole), 6, 0), (whole, 0, 1)):
        for result in evaluate(env, agents, runs=2).values():
            assert result.final_regret == pytest.approx([regret] * 2)
            assert result.overall_optimal_share == share


def test_the_same_holds_step_by_step():
    env = gym.make("MAB-Adversarial-v0", rewards=TABLE, max_episode_steps=10)
    assert play(env, Stubborn(), 0)[2].sum() == pytest.approx(6)
    assert play(env.unwrapped, Stubborn(), 0)[2].sum() == 0
    envs = gym.make_vec("MAB-Adversarial-v0", 2, rewards=TABLE, max_episode_steps=10)
    envs.reset()
    assert sum(envs.step([0, 1])[4]["regret"] for _ in range(10)) == pytest.approx([6, 0])


def rewards_of(arm, count=20_000):
    envs = gym.make_vec("MAB-Custom-v0", count, arms=[arm])
    envs.reset(seed=0)
    return envs.step(np.zeros(count, int))[1]


@pytest.mark.parametrize(
    "unshifted",
    [(stats.bernoulli, 0.3), (stats.binom, 4, 0.3), (stats.rv_discrete(values=([0.1, 0.7], [0.2, 0.8])),)],
)
def test_a_discrete_arm_keeps_its_chances_under_any_shift(unshifted):
    family, *shapes = unshifted
    values = np.asarray(getattr(family, "xk", np.arange(5)), float)
    chances = family(*shapes).pmf(values)
    for step, shift in enumerate(np.arange(-99, 100) / 100):
        arm = family(*shapes, loc=shift) if step % 2 else family(*shapes, shift)
        shares = np.isclose(rewards_of(arm, 4000)[:, None], values + shift).mean(axis=0)
        assert shares.sum() == pytest.approx(1)
        assert np.abs(shares - chances).max() < 4 * np.sqrt(0.25 / 4000)


def test_a_table_that_would_not_pay_its_mean_is_refused():
    class Boastful(stats.rv_continuous):
        def _cdf(self, x):
            return x

        def _ppf(self, q):
            return q

        def _stats(self):
            return 0.51, None, None, None

    for arm in (Boastful(a=0, b=1)(), stats.lognorm(8)):
        with pytest.raises(InputError, match=r"arms\[0\] has the mean .*, but its quantiles give"):
            rewards_of(arm)
    assert np.median(rewards_of(stats.pareto(1.1))) == pytest.approx(2 ** (1 / 1.1), rel=0.03)


def numbered_table(rows):
    return pd.DataFrame({"x": np.sqrt(np.arange(rows) + 2.5), "y": np.arange(rows) % 2})


def orders(rows, episodes, **arguments):
    """The rows that each episode shows, by their numbers."""
    envs = gym.make_vec("CB-Dataset-v0", episodes, data=numbered_table(rows), label="y", **arguments)
    seen = [envs.reset(seed=0)[0], *(envs.step(np.zeros(episodes, int))[0] for _ in range(envs.horizon - 1))]
    return np.unique(np.array(seen)[..., 1], return_inverse=True)[1].reshape(-1, episodes).T


@pytest.mark.parametrize("rows", [2, 3, 63, 64, 65, 300, 1000])
def test_an_episode_shows_each_row_once(rows):
    assert (np.sort(orders(rows, 20, problem_seed=1)) == np.arange(rows)).all()


def test_all_orders_are_equally_likely():
    counts = Counter(map(tuple, orders(4, 24_000)))
    assert stats.chisquare([counts[order] for order in itertools.permutations(range(4))]).pvalue > 1e-4
    first, second = orders(90, 200_000, horizon=2).T
    pairs = np.bincount(first * 90 + second, minlength=90**2)[~np.eye(90, dtype=bool).ravel()]
    assert stats.chisquare(pairs).pvalue > 1e-4


def test_the_horizon_fits_the_table():
    def horizon(rows, **arguments):
        return gym.make("CB-Dataset-v0", data=numbered_table(rows), label="y", **arguments).horizon

    assert [horizon(300), horizon(1200), horizon(1200, horizon=1200)] == [300, 1000, 1200]
    assert [horizon(300, replacement=True), horizon(300, replacement=True, horizon=5000)] == [1000, 5000]
    with pytest.raises(InputError, match=r"horizon is 301, but the table has 300 rows.*--replacement"):
        horizon(300, horizon=301)
    assert len(set(orders(300, 1, replacement=True, horizon=300)[0])) < 220  # 190 are expected.


def test_a_coin_toss_cannot_be_predicted():
    rng, shares = np.random.default_rng(0), []
    for _ in range(12):
        table = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("x").assign(y=rng.integers(2, size=300))
        results = evaluate(gym.make("CB-Dataset-v0", data=table, label="y"), {"a": LinUCB(2, 31)}, runs=16)
        assert results["a"].compiled
        shares.append(results["a"].total_reward.mean() / results.horizon)
    assert_agrees(np.mean(shares), 0.5, stats.sem(shares))


def test_the_bounds_of_custom_rewards_cover_every_arm():
    assert gym.make("MAB-Custom-v0", arms=[[-2, 1], [0, 5], [1]]).reward_bounds == (-2, 5)


@pytest.mark.parametrize("limits", [(10, 50), (50, 10)])
def test_the_shortest_of_several_time_limits_picks_the_best_arm(limits):
    inner = gym.make("MAB-Adversarial-v0", rewards=TABLE, max_episode_steps=limits[0])
    assert play(gym.wrappers.TimeLimit(inner, limits[1]), Stubborn(), 0)[2].sum() == pytest.approx(6)
