"""Error rates, simple regrets and stopping times."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT, assert_agrees
from scipy import stats

from bandit_gym import Results, evaluate
from bandit_gym.agents import UCB1, SuccessiveHalving, TopTwoThompson, TrackAndStop
from bandit_gym.evaluation import Estimate
from bandit_gym.experiment import Experiment

FIELDS = ("recommended", "stopped", "stopping_time", "simple_regret")


def searchers(arms, budget=60, seed=None):
    return {
        "track": TrackAndStop(arms, 0.1, seed=seed),
        "top two": TopTwoThompson(arms, 0.1, seed=seed),
        "halving": SuccessiveHalving(arms, budget, seed=seed),
    }


def bernoulli(probs, horizon):
    return gym.make("MAB-Bernoulli-v0", probs=probs, horizon=horizon)


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "draws"), [(1, 4052), (2, 1406)])
def test_the_published_mean_draws(problem, draws):
    experiment = Experiment.read(ROOT / "experiments" / f"track_and_stop_{problem}.toml")
    experiment.runs = 1000
    env, name = experiment.environment.build(), "Track-and-Stop, heuristic"
    result = experiment.evaluation(env, {name: experiment.build_agents(env)[name]}).run()[name]
    time = Estimate.of(result.stopping_time)
    assert result.stopped.all()
    assert_agrees(time.mean, draws, time.se, time.se / 3**0.5)  # The paper had 3,000 runs.
    assert result.error_rate.high < 0.1


@pytest.mark.parametrize("rewards", ["bernoulli", "gaussian"])
def test_the_proven_threshold_holds_where_any_stop_is_a_toss_up(rewards):
    env = bernoulli([0.5, 0.5001], 500)
    if rewards == "gaussian":
        env = gym.make("MAB-Gaussian-v0", means=[0, 1e-4], horizon=500)
    agents = {kind.__name__: kind(2, 0.2, rewards) for kind in (TrackAndStop, TopTwoThompson)}
    for result in evaluate(env, agents, runs=1000).values():
        assert Estimate.of_share(result.stopped & (result.simple_regret > 0)).high < 0.2


def test_both_loops_report_what_a_run_by_hand_does():
    env, labels = gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=150), ["x", "y", "z"]
    results = evaluate(env, searchers(labels), runs=40)
    wrapped = evaluate(gym.Wrapper(env), searchers(labels), runs=40)
    assert 0 < results["track"].stopped.mean() < 1
    for name, result in results.items():
        assert (result.compiled, wrapped[name].compiled) == (True, False)
        for run in range(40):
            agent, steps = searchers(3, seed=results.run_seed(run))[name], 0
            env.reset(seed=results.run_seed(run))
            while not agent.stopped and steps < 150:
                agent.update(arm := agent.act(), env.step(arm)[1])
                steps += 1
            means, arm = env.unwrapped.means, agent.recommend()
            for each in (result, wrapped[name]):
                found = [getattr(each, field)[run] for field in FIELDS]
                assert found == [arm, agent.stopped, steps, means.max() - means[arm]]


def test_late_feedback_postpones_the_stop():
    env = bernoulli([0, 1], 100)
    for each in (env, gym.Wrapper(env)):
        result = evaluate(each, {"halving": SuccessiveHalving(2, 2)}, runs=3, batch_size=30, delay=5)
        assert result["halving"].stopping_time.tolist() == [35] * 3


class FirstSuccess:
    def __init__(self, seed):
        self.arm, self.stopped = 0, False

    def act(self, context):
        return self.arm

    def update(self, arm, reward, context):
        self.stopped |= reward > 0
        self.arm += not self.stopped

    def recommend(self):
        return self.arm


def test_a_plain_python_agent_is_judged_too():
    result = evaluate(bernoulli([0, 0, 1], 10), {"mine": FirstSuccess}, runs=2)["mine"]
    assert [getattr(result, field).tolist() for field in FIELDS] == [[2, 2], [True, True], [3, 3], [0, 0]]


def test_the_figures_are_printed_summarised_and_saved(tmp_path):
    results = evaluate(bernoulli([0.4, 0.5, 0.7], 900), searchers(3) | {"ucb": UCB1(3)}, runs=200)
    row, result = results.summary().loc["halving"], results["halving"]
    errors = int(np.sum(result.recommended != 2))
    interval = stats.binomtest(errors, 200).proportion_ci()
    assert errors > 0
    assert [row.error_rate, row.error_rate_low, row.error_rate_high] == pytest.approx(
        [errors / 200, *interval]
    )
    assert row.simple_regret == pytest.approx(np.array([0.3, 0.2, 0])[result.recommended].mean())
    assert (row.stopping_time, row.stopped_share) == (60, 1)
    assert np.isnan(results.summary().loc["ucb"].stopping_time)
    assert f"{errors / 200:.1%} ({interval.low:.1%} to {interval.high:.1%})" in str(results)
    results.save(tmp_path)
    loaded = Results.load(tmp_path)
    assert str(loaded) == str(results)
    np.testing.assert_equal(vars(loaded["halving"]), vars(result))
    assert "stopping_time_high" in (tmp_path / "summary.csv").read_text("utf-8")


@pytest.mark.parametrize("mean", [0, 1])
def test_a_rule_that_cannot_stop_ends_at_the_horizon_and_says_so(mean):
    results = evaluate(bernoulli([mean] * 3, 100), searchers(3), runs=3000)
    assert "track had not stopped by the horizon in 3,000 of 3,000 runs." in str(results)
    assert "halving had not" not in str(results)
    assert set(results["top two"].stopping_time) == {100}
    for result in results.values():
        assert result.error_rate.mean == 0
        assert_agrees(np.bincount(result.recommended) / 3000, 1 / 3, np.sqrt(2 / 9 / 3000))


@pytest.mark.parametrize("probs", [[0.3], [0, 1, 0], [1, 0, 1], [0.5, 0.1, 0.5]])
def test_scores_stay_finite_for_a_million_steps(probs):
    rng = np.random.default_rng(0)
    arms = rng.integers(len(probs), size=10**6)
    for agent in searchers(len(probs), 10**6).values():
        agent.update_many(arms, rng.random(10**6) < np.array(probs)[arms])
        assert np.isfinite(agent.scores()).all()
        assert probs[agent.recommend()] == max(probs)


@pytest.mark.parametrize(
    "env",
    [
        gym.make("MAB-RandomWalk-v0", n_arms=2, horizon=20),
        gym.wrappers.TransformAction(bernoulli([0, 1], 20), lambda arm: 1 - arm, None),
    ],
    ids=["drifting", "swapped actions"],
)
def test_recommendations_are_not_judged_without_steady_means(env):
    results = evaluate(env, {"halving": SuccessiveHalving(2, 10)}, runs=3)
    assert results["halving"].error_rate is None
    assert results["halving"].stopping_time.tolist() == [10] * 3
    assert "judged only where" in str(results)
