"""`PerContext` against separate agents."""

import inspect
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from helpers import if_weighted, play

from bandit_gym import InputError, evaluate
from bandit_gym.agents import (
    BUILT_IN,
    Agent,
    BetaThompson,
    GradientBandit,
    LinUCB,
    PerArm,
    PerContext,
    TopTwoThompson,
    compiled,
)

STEPS = 30
REQUIRED = {"horizon": STEPS + 1, "budget": STEPS + 1, "discount": 0.9, "window": 5}
PARAMETERS = {name: inspect.signature(each.__init__).parameters for name, each in BUILT_IN.items()}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if not {"dim", "agent"} & set(PARAMETERS[name])])
def test_it_chooses_as_separate_agents_would(name):
    needed = [key for key, each in PARAMETERS[name].items() if key in REQUIRED and each.default is each.empty]
    inner, *separate = (BUILT_IN[name](3, seed=0, **{key: REQUIRED[key] for key in needed}) for _ in range(3))
    agent, rng = PerContext(inner, 2), np.random.default_rng(0)
    for context, reward in rng.integers(2, size=(STEPS, 2)):
        choices = [each.act() for each in separate]  # All act, so that their streams stay in step.
        arm = choices[context]
        assert agent.act(context) == arm
        separate[1 - context].withdraw(choices[1 - context])
        agent.update(arm, reward, context, propensity=if_weighted(agent, 0.5))
        separate[context].update(arm, reward, propensity=if_weighted(agent, 0.5))


@pytest.mark.parametrize("runs", [3, 40], ids=["lane by lane", "across lanes"])
@pytest.mark.parametrize("inner", [TopTwoThompson, GradientBandit])
def test_the_compiled_loop_chooses_as_act_and_update_do(inner, runs):
    env = gym.make("CB-Discrete-v0", horizon=STEPS)
    results = evaluate(env, {"agent": PerContext(inner(4), 4)}, runs=runs, trace=True)
    assert results["agent"].compiled
    for run in range(runs):
        seed = results.run_seed(run)
        arms, _, _ = play(env, PerContext(inner(4), 4, seed=seed), seed)
        np.testing.assert_array_equal(results["agent"].actions[run], arms)


def test_bad_contexts_are_named_and_change_nothing():
    agent, untouched = (PerContext(BetaThompson(3), 2, seed=0) for _ in range(2))
    for context in (None, -1, 2, 0.5, "0", [0, 1]):
        with pytest.raises(InputError, match="give an integer from 0 to 1"):
            agent.update(0, 1.0, context)
    np.testing.assert_equal(agent.state, untouched.state)
    with pytest.raises(InputError, match="reads no context"):
        PerContext(LinUCB(3, 2), 2)


def test_a_state_that_draws_by_weight_hears_of_pending_choices():
    @compiled
    class Spreading(NamedTuple):
        pending: PerArm

        def weight(self, arm, lane):
            return 1 / (1 + self.pending[arm, lane])

        def note_pending(self, arm, lane, change):
            self.pending[arm, lane] += change

        def observe(self, arm, lane, reward):
            pass

    inner = Agent(2, seed=0)
    inner.state = Spreading(inner.per_arm())
    agent = PerContext(inner, 2)
    agent.act_many([1] * 10)
    assert [(1 / agent.scores(context) - 1).sum() for context in (0, 1)] == pytest.approx([0, 10])
