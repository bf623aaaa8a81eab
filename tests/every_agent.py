"""Builds, teaches and plays any built-in agent, for the tests that hold for them all."""

import inspect
import math

import numpy as np
import pytest
from helpers import if_weighted

from bandit_gym.agents import BUILT_IN, PerContext

ARMS = ["b", "a", "c"]
REQUIRED = {"horizon": 24, "discount": 0.9, "window": 8, "budget": 24, "dim": 2}


def build(agent_class, arms, seed, **overrides):
    if agent_class is PerContext:
        return PerContext(BUILT_IN["EpsilonGreedy"](arms, 0.3), 2, seed=seed)
    parameters = inspect.signature(agent_class.__init__).parameters
    needed = {
        key: value
        for key, value in (REQUIRED | overrides).items()
        if key in parameters and parameters[key].default is inspect.Parameter.empty
    }
    return agent_class(arms, seed=seed, **needed)


def context_at(agent, step):
    if isinstance(agent, PerContext):
        return step % 2
    return np.array([math.sin(step), 1.0]) if agent.context_size else None


def log_of(agent, arms, steps=9):
    """Columns of arms, rewards, contexts and propensities."""
    rng = np.random.default_rng(1)
    contexts = [context_at(agent, step) for step in range(steps)] if agent.context_size else None
    return (
        [arms[i] for i in rng.integers(len(arms), size=steps)],
        rng.integers(2, size=steps),
        contexts,
        if_weighted(agent, [0.4] * steps),
    )


def taught(agent, arms=ARMS):
    *columns, propensities = log_of(agent, arms)
    agent.update_many(*columns, propensities=propensities)
    return agent


def carry_on(agent, steps):
    chosen = []
    for step in steps:
        chosen.append(agent.act(context_at(agent, step)))
        agent.update(chosen[-1], (step + agent.arms.index(chosen[-1])) % 3 == 0, context_at(agent, step))
    return chosen


@pytest.fixture(params=BUILT_IN.values(), ids=list(BUILT_IN), name="make")
def make_every_agent(request):
    """A test file imports this, and takes it as `make`."""
    return lambda arms=ARMS, seed=0, **overrides: build(request.param, arms, seed, **overrides)
