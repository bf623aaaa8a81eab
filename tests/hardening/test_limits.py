"""Sizes past their limits are refused, and below them memory grows no faster than the job."""

import inspect
import os
import sys
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import python

from bandit_gym import ENVIRONMENTS, InputError, planning
from bandit_gym.agents import BUILT_IN, UCB1, EpsilonGreedy, LinUCB, PerContext

REQUIRED = {"horizon": 24, "discount": 0.9, "window": 8, "budget": 10**6, "dim": 2}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_too_large_a_size_is_refused_under_a_memory_cap():
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves address space.
    result = python(Path(__file__).with_name("capped.py"), env=one_thread)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("refused") > 2 * len(BUILT_IN)


def peak_bytes(job, size):
    tracemalloc.start()
    try:
        job(size)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_grows_in_proportion(job, size):
    job(size)  # Compiles.
    assert peak_bytes(job, 10 * size) < 12 * peak_bytes(job, size)  # Python's tables grow in steps.


def make(name, arms):
    if name == "PerContext":
        return PerContext(EpsilonGreedy(arms), 2)
    parameters = inspect.signature(BUILT_IN[name].__init__).parameters
    needed = [
        key for key in REQUIRED if key in parameters and parameters[key].default is inspect.Parameter.empty
    ]
    return BUILT_IN[name](arms, **{key: REQUIRED[key] for key in needed})


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, each in BUILT_IN.items() if not each.fixed_arms])
def test_an_agents_memory_grows_as_its_arms(name):
    def job(arms):
        agent, context = make(name, arms), 1 if name == "PerContext" else [1.0, 0.5]
        agent.update(agent.act(context), 1, context)

    # Well past the integers up to 1,024, which Python 3.15 does not allocate. IDS takes at most 10,000 arms.
    assert_grows_in_proportion(job, 1000 if name == "IDS" else 4000)


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_a_vectors_memory_grows_as_its_episodes(env_id):
    def job(count):
        env = gym.make_vec(env_id, count, **({"dim": 2} if env_id.startswith("CB-L") else {}))
        env.reset(seed=0)
        env.step(np.zeros(count, int))

    assert_grows_in_proportion(job, 1001)


def test_perfect_information_on_many_arms_has_its_closed_form():
    arms = 5000  # The highest of K uniform means has the expectation K/(K + 1).
    value = planning.value_of_perfect_information([(1, 1)] * arms)
    assert value == pytest.approx(arms / (arms + 1) - 0.5, abs=1e-9)


@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_a_full_ranking_of_many_arms(epsilon):
    arms = 200_000
    agent = EpsilonGreedy(arms, epsilon, seed=0)
    agent.update_many(np.arange(arms), np.arange(arms))
    ranking = agent.top(arms)
    assert sorted(ranking, reverse=True) == list(range(arms))[::-1]
    assert (ranking == sorted(ranking, reverse=True)) == (epsilon == 0)


def test_the_largest_features_and_the_least_ridge_are_still_learned():
    agent = LinUCB(3, dim=2, alpha=0, ridge=1e-30)
    agent.update_many([0, 0], [3, 5], [[1e30, 0], [1e30, 0]])
    assert agent.scores([1e30, 0])[0] == pytest.approx(4)
    with pytest.raises(InputError, match=r"context\[0\] is 1e\+31"):
        agent.act([1e31, 0])


@pytest.mark.parametrize("value", [np.float32("inf"), np.float32(0), np.float16("inf")])
def test_narrow_floats_meet_the_same_limits(value):
    with pytest.raises(InputError, match="alpha"):
        UCB1(3, alpha=value)
    assert UCB1(3, alpha=type(value)(2)).state.c == 1


def test_masked_values_are_not_read():
    with pytest.raises(InputError, match="means has masked values"):
        gym.make("MAB-Gaussian-v0", means=np.ma.array([1, 2], mask=[0, 1]))


@pytest.mark.parametrize("name", BUILT_IN)
def test_assigning_a_parameter_is_refused(name):
    agent = BUILT_IN[name](2, 3) if BUILT_IN[name].fixed_arms else make(name, 3)
    for key in set(agent.parameters) - {"arms", "agent"}:
        with pytest.raises(AttributeError, match=f"{key} is fixed"):
            setattr(agent, key, 0.5)
        assert getattr(agent, key) == agent.parameters[key]


def test_a_subclass_may_keep_its_own_attributes():
    class Noted(EpsilonGreedy):
        def __init__(self, arms, rate):
            super().__init__(arms, rate)
            self.epsilon = 2 * rate

    assert Noted(3, 0.25).epsilon == 0.5
