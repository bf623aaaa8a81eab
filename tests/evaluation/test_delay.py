"""Feedback that comes late or in batches, against a loop written by hand."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from helpers import if_weighted

from bandit_gym import InputError, Results, evaluate
from bandit_gym.agents import UCB1, BetaThompson, Exp3, LinUCB, PerContext

HORIZON = 40
BERNOULLI = {"id": "MAB-Bernoulli-v0", "n_arms": 3}
DISCRETE = {"id": "CB-Discrete-v0", "means": [[0.1, 0.5, 0.9], [0.8, 0.4, 0.2]]}
CASES = {
    "plain": (BERNOULLI, lambda seed: BetaThompson(3, seed=seed)),
    "propensities": (BERNOULLI, lambda seed: Exp3(3, seed=seed)),
    "features": ({"id": "CB-Linear-v0", "n_arms": 3, "dim": 2}, lambda seed: LinUCB(3, 2, seed=seed)),
    "contexts": (DISCRETE, lambda seed: PerContext(UCB1(3), 2, seed=seed)),
}


def play_late(env, agent, seed, delay, batch_size):
    observation, _ = env.reset(seed=seed)
    history, told = [], 0
    for step in range(1, HORIZON + 1):
        chances = agent.probabilities(observation) if agent.needs_propensity else np.ones(3)
        arm = agent.act(observation)
        following, reward, *_ = env.step(arm)
        history.append((arm, reward, observation, chances[arm]))
        known = max(0, step - delay) // batch_size * batch_size
        for *outcome, propensity in history[told:known]:
            agent.update(*outcome, propensity=if_weighted(agent, propensity))
        told, observation = known, following
    return [arm for arm, *_ in history], [reward for _, reward, *_ in history]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("delay", "batch_size"), [(1, 1), (7, 1), (0, 6), (3, 4), (9, 2), (0, HORIZON)])
def test_both_loops_match_a_loop_by_hand(case, delay, batch_size):
    settings, make = CASES[case]
    env, options = gym.make(**settings, horizon=HORIZON), {"delay": delay, "batch_size": batch_size}
    # Enough runs for a second block of lanes, which must not see the first one's queue.
    results = evaluate(env, {"agent": make(0)}, runs=200, trace=True, **options)
    result = results["agent"]
    wrapped = evaluate(gym.Wrapper(env), {"agent": make(0)}, runs=4, trace=True, **options)["agent"]
    assert (result.compiled, wrapped.compiled) == (True, False)
    np.testing.assert_array_equal(wrapped.actions, result.actions[:4])
    np.testing.assert_array_equal(wrapped.final_regret, result.final_regret[:4])
    for run in (0, 3, 199):
        seed = results.run_seed(run)
        arms, rewards = play_late(env, make(seed), seed, delay, batch_size)
        np.testing.assert_array_equal(result.actions[run], arms)
        np.testing.assert_array_equal(result.rewards[run], rewards)


class Counter(gym.Env):
    """Observes and pays the step's number, and writes over its one observation."""

    action_space = gym.spaces.Discrete(1)
    observation_space = gym.spaces.Box(0, 9, (1,))

    def reset(self, *, seed=None, options=None):
        self.step_number = np.zeros(1, np.float32)
        return self.step_number, {}

    def step(self, action):
        reward = float(self.step_number[0])
        self.step_number += 1
        return self.step_number, reward, False, reward == 8, {}


def test_an_outside_agent_gets_each_context_as_it_was():
    events = []

    class Listener:
        def act(self, context):
            events.append("act")
            return 0

        def update(self, arm, reward, context):
            assert context[0] == reward
            events.append(reward)

    evaluate(Counter(), {"mine": lambda seed: Listener()}, runs=1, optimal_mean=9, delay=1, batch_size=3)
    assert events == ["act"] * 4 + [0, 1, 2] + ["act"] * 3 + [3, 4, 5] + ["act"] * 2
    with pytest.raises(InputError, match="would show it each reward at once"):
        evaluate("MAB-BayesBernoulli-v0", {"mine": lambda seed: Listener()}, runs=1, delay=1)


def test_memory_does_not_grow_with_the_runs():
    env = gym.make(**BERNOULLI, horizon=100_001)
    evaluate(env, {"ucb": UCB1(3)}, runs=13, delay=100_000, workers=1)
    tracemalloc.start()
    evaluate(env, {"ucb": UCB1(3)}, runs=128, delay=100_000, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26  # A queue for every run would take 300 MB.


def test_the_results_say_so(tmp_path):
    evaluate(gym.make(**BERNOULLI), {"ucb": UCB1(3)}, runs=2, delay=5, batch_size=10).save(tmp_path)
    results = Results.load(tmp_path)
    assert (results.delay, results.batch_size) == (5, 10)
    assert "Feedback reached the agents in batches of 10 steps, 5 steps late." in str(results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delay": -1}, "delay is -1"),
        ({"delay": 0.5}, "delay is 0.5"),
        ({"batch_size": 0}, "batch_size is 0"),
        ({"delay": 10**9}, "no feedback arrives"),
        ({"batch_size": 10**8}, "over 256 MiB"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(gym.make(**BERNOULLI, horizon=10**9), {"ucb": UCB1(3)}, runs=1, **options)
