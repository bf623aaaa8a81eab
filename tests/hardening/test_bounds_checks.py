"""The random tests again, with every index checked. Numba reads that setting once, so each is a process."""

import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from fuzzing import BOUNDS_CHECKED
from helpers import python

from bandit_gym import evaluate
from bandit_gym.agents import BUILT_IN, UCB1, BetaThompson, EpsilonGreedy, Exp3, LinUCB, QLearning, kernel
from bandit_gym.core.jit.call import Call

HERE = Path(__file__).parent
AGENT_TEST = "test_agent_sequences.py::test_any_calls_give_an_answer_or_a_refusal[{}]"
# These work out an index from what they have seen, or stand for a way of choosing. Each agent costs
# seconds to compile again, so the others wait for BANDIT_GYM_THOROUGH=1.
INDEXING = ["BayesOptimal", "BetaThompson", "ChangeDetectingUCB", "FiniteHorizonGittins", "Gittins", "IDS"]
INDEXING += ["LinTS", "PerContext", "SlidingWindowUCB"]
OTHERS = [name for name in BUILT_IN if name not in INDEXING]
THOROUGH = pytest.mark.skipif(not os.environ.get("BANDIT_GYM_THOROUGH"), reason="set BANDIT_GYM_THOROUGH=1")
PARTS = [
    pytest.param([AGENT_TEST.format(name) for name in INDEXING], id="agents"),
    pytest.param([AGENT_TEST.format(name) for name in OTHERS[:13]], id="more agents", marks=THOROUGH),
    pytest.param([AGENT_TEST.format(name) for name in OTHERS[13:]], id="last agents", marks=THOROUGH),
    pytest.param(
        ["test_env_sequences.py", "test_planner_inputs.py", "test_bounds_checks.py::test_many_lanes"],
        id="environments, planners and many lanes",
    ),
]

pytestmark = pytest.mark.slow


@kernel
def _read_past_the_end(values):
    values[0] = values[len(values)]


def test_many_lanes():
    """One agent for each way of choosing: by draws, by a kept leader, by weight, and from a context."""
    agents = {"draws": BetaThompson(3), "leader": EpsilonGreedy(3), "weights": Exp3(3)}
    results = evaluate(gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=40), agents, runs=37)
    env = gym.make("CB-Linear-v0", n_arms=3, dim=2, horizon=40)
    contextual = evaluate(env, {"ridge": LinUCB(3, dim=2)}, runs=37)
    for result in [*(results[name] for name in agents), contextual["ridge"]]:
        assert result.compiled
        assert result.arm_counts.sum() == pytest.approx(40)
        assert (result.final_regret >= 0).all()
    skipping = {"contenders": BetaThompson(131, (1e15, 1)), "shortlist": UCB1(131)}  # Such draws often tie.
    results = evaluate(gym.make("MAB-Bernoulli-v0", n_arms=131, horizon=1500), skipping, runs=16)
    assert all(results[name].arm_counts.sum() == pytest.approx(1500) for name in skipping)
    env = gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=4)
    assert QLearning(3, horizon=4, seed=0).learn(env, episodes=1000).state.values.max() > 0
    if BOUNDS_CHECKED:
        with pytest.raises(IndexError):
            Call(_read_past_the_end, np.zeros(2)).run()


@pytest.mark.parametrize("part", PARTS)
def test_no_index_leaves_its_array(part):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}  # Optimising would only cost time.
    tests = [HERE / name for name in part]
    result = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, env=checked)
    assert result.returncode == 0, result.stdout + result.stderr
