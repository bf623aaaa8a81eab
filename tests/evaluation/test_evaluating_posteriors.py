"""`evaluate` on environments that observe an information state."""

import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics

from bandit_gym import InformationState, evaluate
from bandit_gym.agents import BetaThompson

BAYES = "MAB-BayesBernoulli-v0"


def plain():
    return gym.make("MAB-Bernoulli-v0", n_arms=2, horizon=10)


def registered():
    return gym.make(BAYES, horizon=10, posterior_reward=True)


def wrapped():
    return InformationState(plain(), encoding="moments", posterior_reward=True)


@pytest.mark.parametrize("make", [registered, wrapped])
@pytest.mark.parametrize("bare", [True, False])
def test_results_are_those_of_the_inner_bandit(make, bare):
    env, agents = make() if bare else RecordEpisodeStatistics(make()), {"ts": BetaThompson(2)}
    results, inner = (evaluate(each, agents, runs=20, trace=True) for each in (env, plain()))
    assert results["ts"].compiled == bare
    assert np.array_equal(results["ts"].actions, inner["ts"].actions)
    assert np.array_equal(results["ts"].rewards, inner["ts"].rewards)
    assert not any("changed the rewards" in note for note in results.notes)
    assert env.get_wrapper_attr("posterior_reward")


@pytest.mark.parametrize("make", [registered, wrapped])
def test_an_outside_agent_sees_the_posterior_and_real_outcomes(make):
    seen = []

    class Watcher:
        def act(self, context):
            return 0

        def update(self, arm, reward, context):
            seen.append((context, reward))

    evaluate(make(), {"watcher": lambda seed: Watcher()}, runs=5, workers=1)
    assert {reward for _, reward in seen} == {0, 1}
    assert all(context in make().observation_space for context, _ in seen)


@pytest.mark.parametrize(
    ("env", "least_regret"),
    [
        (registered, 10 * 2 / 3 - 6.02178571),
        (wrapped, 10 * 2 / 3 - 6.02178571),
        # The best of Beta(2, 1) and Beta(1, 1) is Beta(3, 1), and one step goes to the first.
        (lambda: gym.make(BAYES, horizon=1, prior=[(2, 1), (1, 1)]), 3 / 4 - 2 / 3),
    ],
)
def test_the_gap_to_bayes_optimal_is_reported(env, least_regret):
    results = evaluate(env(), {"ts": BetaThompson(2)}, runs=100)
    regret, gap, _ = map(float, re.findall(r"-?\d+\.\d+", *results.notes))
    assert regret == round(least_regret, 3)
    assert gap == round(results["ts"].final_regret.mean() - least_regret, 3)


@pytest.mark.parametrize(
    "env",
    [
        lambda: gym.make(BAYES, problem_seed=0),
        lambda: gym.make(BAYES, horizon=5000),
        lambda: InformationState(plain(), prior=(2, 2)),
        lambda: InformationState(gym.make("MAB-Bernoulli-v0", probs=[0.2, 0.8], horizon=10)),
    ],
)
def test_no_gap_is_reported_for_other_arms_or_a_large_problem(env):
    assert evaluate(env(), {"ts": BetaThompson(2)}, runs=1).notes == []
