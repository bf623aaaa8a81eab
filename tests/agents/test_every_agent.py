"""What holds for every built-in agent. A new agent is found and checked with no change here."""

import copy
import inspect
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from helpers import if_weighted, play

from bandit_gym import InputError, evaluate
from bandit_gym.agents import BUILT_IN
from bandit_gym.evaluation.loops import compiled_loop

HORIZON = 30
REQUIRED = {"horizon": HORIZON, "budget": HORIZON, "discount": 0.9, "window": 8}


# Agents that read a context have checks of their own, in the folder contextual.
WITHOUT_CONTEXT = {
    name: agent_class
    for name, agent_class in BUILT_IN.items()
    if not {"dim", "n_contexts"} & set(inspect.signature(agent_class.__init__).parameters)
}


@pytest.fixture(params=WITHOUT_CONTEXT.values(), ids=list(WITHOUT_CONTEXT))
def make(request):
    parameters = inspect.signature(request.param.__init__).parameters
    needed = {key: value for key, value in REQUIRED.items() if key in parameters}
    needed = {
        key: value for key, value in needed.items() if parameters[key].default is inspect.Parameter.empty
    }
    return lambda arms, seed=None: request.param(arms, seed=seed, **needed)


def carry_on(agent, steps=10):
    arms = []
    for step in range(steps):
        arms.append(agent.act())
        agent.update(arms[-1], step % 3 == 0)
    return arms


@pytest.mark.parametrize("runs", [3, 40], ids=["lane by lane", "across lanes"])
def test_the_compiled_loop_chooses_as_act_and_update_do(make, runs):
    agent = make(3)
    envs = [gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=HORIZON)]
    if agent.reward_bounds[0] < 0:
        envs.append(gym.make("MAB-RandomWalk-v0", n_arms=3, drift=0.3, horizon=HORIZON))
    for env in envs:
        results = evaluate(env, {"agent": agent}, runs=runs, seed=5, trace=True)
        result = results["agent"]
        assert result.compiled
        for run in range(runs):
            seed = results.run_seed(run)
            arms, rewards, regrets = play(env, make(3, seed), seed)
            np.testing.assert_array_equal(result.actions[run], arms)
            np.testing.assert_array_equal(result.rewards[run], rewards)
            assert result.final_regret[run] == np.cumsum(regrets)[-1]


def test_results_are_identical_for_any_number_of_workers(make, monkeypatch):
    monkeypatch.setattr(compiled_loop, "_WORTHWHILE_SCORES", 2**16)  # Many blocks, from few runs.
    env, agent = gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=HORIZON), make(3)
    one, three = (evaluate(env, {"agent": agent}, runs=3000, workers=n)["agent"] for n in (1, 3))
    np.testing.assert_equal(vars(one), vars(three))


def test_fresh_arms_tie_evenly(make):
    agent = make(2, seed=0)
    assert abs(sum(agent.act() for _ in range(1000)) - 500) <= 65


def test_a_single_arm_works(make):
    assert carry_on(make(1)) == [0] * 10


@pytest.mark.parametrize("labels", [[10, 3, 7], ["b", "a"]])
def test_labels_are_not_positions(make, labels):
    agent = make(labels, seed=0)
    assert carry_on(agent) == [labels[arm] for arm in carry_on(make(len(labels), seed=0))]
    with pytest.raises(InputError, match="the arm is 0; give one of"):
        agent.update(0, 1.0)


def test_bad_updates_are_named_and_change_nothing(make):
    agent, untouched = make(3, seed=0), make(3, seed=0)
    bad_rewards = [math.nan, math.inf, -math.inf, "1", None, [1.0], 10**400, np.float32("nan")]
    if agent.reward_bounds == (0, 1):
        bad_rewards += [-1, 2.0]
    for reward in bad_rewards:
        with pytest.raises(InputError, match="reward is"):
            agent.update(0, reward)
    for arm in (3, -1, 0.5, "0", None, [0]):
        with pytest.raises(InputError, match="the arm is"):
            agent.update(arm, 1.0)
    np.testing.assert_equal(agent.state, untouched.state)
    assert carry_on(agent) == carry_on(untouched)


def test_numpy_values_are_taken(make):
    agent, plain = make(3), make(3)
    for arm, reward in ((np.int64(1), np.float32(1)), (np.array(2), np.array(0.0)), (0, np.True_)):
        agent.update(arm, reward, propensity=if_weighted(agent, np.float32(0.5)))
        plain.update(int(arm), float(reward), propensity=if_weighted(agent, 0.5))
    np.testing.assert_equal(agent.state, plain.state)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_carries_on_as_the_original_would(make, duplicate):
    agent = make(3, seed=0)
    carry_on(agent)
    twin = duplicate(agent)
    assert carry_on(twin) == carry_on(agent)


def test_reading_scores_changes_nothing(make):
    agent, unread = make(3, seed=0), make(3, seed=0)
    assert agent.scores().shape == (3,)
    assert carry_on(agent) == carry_on(unread)


@pytest.mark.slow
def test_memory_stays_flat(make):
    agent = make(3, seed=0)
    carry_on(agent, 1)
    size = len(pickle.dumps(agent))
    carry_on(agent, min(100_000, agent.steps_left))
    assert len(pickle.dumps(agent)) <= size + 16
