"""What holds for every agent that reads features. A new one is found and checked with no change here."""

import copy
import inspect
import math
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from helpers import play
from sklearn.linear_model import SGDRegressor
from sklearn.neural_network import MLPRegressor

from bandit_gym import InputError, evaluate
from bandit_gym.agents import BUILT_IN, LinEpsilonGreedy, LinTS, LinUCB, NeuralLinear, SquareCB, load

HORIZON = 20
CONTEXTS = np.random.default_rng(0).normal(size=(HORIZON, 2))
AGENTS = {
    name: each for name, each in BUILT_IN.items() if "dim" in inspect.signature(each.__init__).parameters
}
AGENTS |= {
    "NeuralLinear": partial(NeuralLinear, hidden=[4], train_every=8, train_steps=2),
    "adaptive": partial(LinTS, adaptive=True, intercept=True, discount=0.9),
    "regressor": partial(SquareCB, regressor=MLPRegressor(hidden_layer_sizes=[2])),
}
IN_PYTHON = ("NeuralLinear", "regressor")


@pytest.fixture(params=AGENTS)
def name(request):
    return request.param


@pytest.fixture
def make(name):
    return lambda arms, seed=None: AGENTS[name](arms, dim=2, seed=seed)


def carry_on(agent):
    arms = []
    for context in CONTEXTS:
        arms.append(agent.act(context))
        agent.update(arms[-1], context[0] > 0, context)
    return arms


def assert_replays(env, make, runs):
    results = evaluate(env, {"agent": make(None)}, runs=runs, seed=5, trace=True, workers=1)
    result = results["agent"]
    for run in range(runs):
        arms, rewards, regrets = play(env, make(results.run_seed(run)), results.run_seed(run))
        np.testing.assert_array_equal(result.actions[run], arms)
        np.testing.assert_array_equal(result.rewards[run], rewards)
        assert result.final_regret[run] == np.cumsum(regrets)[-1]
    return result


@pytest.mark.parametrize("runs", [3, 40], ids=["lane by lane", "across lanes"])
def test_evaluate_chooses_as_act_and_update_do(name, make, runs):
    env = gym.make("CB-Logistic-v0", n_arms=3, dim=2, horizon=HORIZON)
    result = assert_replays(env, partial(make, 3), 2 if name in IN_PYTHON else runs)
    assert result.compiled == (name not in IN_PYTHON)


@pytest.mark.parametrize("agent_class", [LinUCB, LinTS])
def test_evaluate_chooses_alike_on_arm_features(agent_class):
    env = gym.make("CB-Linear-v0", n_arms=3, dim=2, arm_features=True, horizon=HORIZON)
    assert_replays(env, lambda seed: agent_class(3, 2, shared=True, adaptive=True, seed=seed), 40)


def test_results_are_identical_for_any_number_of_workers():
    env = gym.make("CB-Logistic-v0", n_arms=3, dim=2, horizon=200)
    agents = {name: make(3, 2) for name, make in AGENTS.items() if name in ("adaptive", "SquareCB")}
    one, three = (evaluate(env, agents, runs=7000, workers=count) for count in (1, 3))
    for name in agents:
        np.testing.assert_equal(vars(one[name]), vars(three[name]))


def test_fresh_arms_tie_evenly(make):
    agent = make(2, seed=0)
    assert abs(sum(agent.act([1.0, 2.0]) for _ in range(1000)) - 500) <= 65


def test_labels_are_not_positions(make):
    labels = [10, 3, 7]
    assert carry_on(make(labels, seed=0)) == [labels[arm] for arm in carry_on(make(3, seed=0))]


def test_bad_input_is_named_and_changes_nothing(make):
    agent, untouched = make(3, seed=0), make(3, seed=0)
    for context in (None, 1.0, [1.0], [1, 2, 3], [1, math.nan], np.array([math.inf, 0]), ["1", "2"]):
        with pytest.raises(InputError, match="context"):
            agent.act(context)
        with pytest.raises(InputError, match="context"):
            agent.update(0, 1.0, context)
    for arm, reward in ((3, 1.0), (0, math.nan), (0, "1")):
        with pytest.raises(InputError, match=r"the (arm|reward) is"):
            agent.update(arm, reward, [1, 2])
    assert carry_on(agent) == carry_on(untouched)
    np.testing.assert_array_equal(agent.scores([1, 2]), untouched.scores([1, 2]))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_carries_on_as_the_original_would(make, duplicate):
    agent = make(3, seed=0)
    carry_on(agent)
    twin = duplicate(agent)
    assert carry_on(twin) == carry_on(agent)
    np.testing.assert_array_equal(twin.scores([1, 2]), agent.scores([1, 2]))


def test_a_trained_network_is_saved(tmp_path):
    agent = AGENTS["NeuralLinear"](3, 2, seed=0)
    carry_on(agent)
    agent.save(tmp_path / "agent.npz")
    loaded = load(tmp_path / "agent.npz")
    assert carry_on(loaded) == carry_on(agent)
    np.testing.assert_array_equal(loaded.scores([1, 2]), agent.scores([1, 2]))


@pytest.mark.parametrize("shared", [False, True])
def test_square_cb_follows_its_regressor(shared):
    agent = SquareCB(2, 1 if shared else 2, gamma=10, regressor=SGDRegressor(), shared=shared)
    models = [SGDRegressor()] * 2 if shared else [SGDRegressor(), SGDRegressor()]
    for step, context in enumerate(CONTEXTS):
        rows = context[:, None] if shared else np.array([context, context])
        agent.update(step % 2, context[0], context)
        models[step % 2].partial_fit(rows[[step % 2]], [context[0]])
    predictions = np.array([models[arm].predict(rows[[arm]])[0] for arm in range(2)])
    chance = agent.probabilities(context)[predictions.argmin()]
    assert chance == pytest.approx(1 / (2 + 10 * np.ptp(predictions)))


def test_the_network_learns_what_no_linear_model_can():
    rng = np.random.default_rng(0)
    contexts, arms = rng.normal(size=(900, 2)), rng.integers(2, size=600)
    best = contexts[:, 0] * contexts[:, 1] > 0
    shares = []
    for agent in (
        NeuralLinear(2, 2, train_every=200, seed=0),
        LinEpsilonGreedy(2, 2, 0, intercept=True, seed=0),
    ):
        agent.update_many(arms, arms == best[:600], contexts[:600])
        shares.append(np.mean(agent.act_many(contexts[600:]) == best[600:]))
    assert shares[0] > 0.85 > 0.7 > shares[1]
