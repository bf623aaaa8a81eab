"""Rewards of any size give the same decisions, and counts stay exact past 2³²."""

import copy
import inspect

import gymnasium as gym
import numpy as np
import pytest
from helpers import if_weighted

from bandit_gym import evaluate
from bandit_gym.agents import (
    BUILT_IN,
    IDS,
    UCB1,
    EpsilonGreedy,
    GaussianThompson,
    LinTS,
    PerContext,
    Random,
)

REQUIRED = {"horizon": 24, "discount": 0.9, "window": 8, "budget": 24, "dim": 2}
CHANGES = {"tiny": (1e-9, 0), "huge": (1e9, 0), "shifted": (1, 1e9)}
SHIFT_ROUNDING = 100 * np.spacing(1e9)  # A rounding for each of the updates.


def make(name, scale=1, shift=0):
    """With each parameter that is in the rewards' units changed as they are."""
    if name == "PerContext":
        return PerContext(make("EpsilonGreedy", scale, shift), 2)
    parameters = inspect.signature(BUILT_IN[name].__init__).parameters
    given = {key: REQUIRED[key] for key in REQUIRED if key in parameters}
    given = {key: value for key, value in given.items() if parameters[key].default is inspect.Parameter.empty}
    given |= dict.fromkeys(["initial_value", "prior_mean"], shift)
    given |= dict.fromkeys(["reward_range", "prior_std", "noise_std"], scale)
    given |= {"rewards": "gaussian", "reward_bounds": (shift - 4 * scale, shift + 4 * scale)}
    given |= {
        "GradientBandit": {"learning_rate": 0.1 / scale},
        "IDS": {"prior": (shift, scale)},
        "LinUCB": {"alpha": scale},
        "LinTS": {"scale": scale},
        "NeuralLinear": {"train_steps": 3},
    }.get(name, {})
    return BUILT_IN[name](3, seed=0, **{key: value for key, value in given.items() if key in parameters})


def teach(agent, scale=1, shift=0, steps=100):
    rng = np.random.default_rng(0)
    arms = np.arange(steps) % 3
    rewards = np.rint(1024 * (0.05 * arms + rng.uniform(-1, 1, steps))) / 1024  # Exact when shifted.
    contexts = rng.integers(2, size=steps) if isinstance(agent, PerContext) else rng.normal(size=(steps, 2))
    agent.update_many(
        arms, rewards * scale + shift, contexts, propensities=if_weighted(agent, np.full(steps, 1 / 3))
    )
    return contexts[0]


# Those that take only rewards from 0 to 1 have no scale. A ridge pulls towards 0, and so has no shift.
UNSCALED = {"BetaThompson", "BetaUCB", "LogisticTS", "Gittins", "FiniteHorizonGittins"}
UNSCALED |= {"BayesOptimal", "KnowledgeGradient", "QLearning"}
CASES = [
    (name, change)
    for name in BUILT_IN
    for change in CHANGES
    if name not in UNSCALED
    and not (change == "shifted" and "ridge" in inspect.signature(BUILT_IN[name].__init__).parameters)
]
SCORES_WITHOUT_UNITS = {"Random", "IMED", "IDS", "GradientBandit", "Exp3", "TsallisINF", "SquareCB"}
SCORES_WITHOUT_UNITS |= {"TrackAndStop", "SuccessiveHalving"}


@pytest.mark.parametrize(("name", "change"), CASES)
def test_an_agent_follows_its_rewards_scale(name, change):
    scale, shift = CHANGES[change]
    usual, changed = make(name), make(name, scale, shift)
    context = teach(usual)
    teach(changed, scale, shift)
    scores, tolerance = changed.scores(context), SHIFT_ROUNDING if shift else 1e-9
    if name not in SCORES_WITHOUT_UNITS:
        scores = (scores - shift) / scale
    if name != "TopTwoThompson":  # Its scores are draws for a leader, and evidence for a challenger.
        np.testing.assert_allclose(scores, usual.scores(context), rtol=tolerance, atol=tolerance)
    assert changed.act_many([context] * 50) == usual.act_many([context] * 50)


@pytest.mark.parametrize("name", sorted(UNSCALED))
def test_the_other_agents_refuse_such_rewards(name):
    assert make(name).reward_bounds == (0, 1)


@pytest.mark.parametrize("change", CHANGES)
def test_thompson_probabilities_follow_the_scale(change):
    usual, changed = make("GaussianThompson"), make("GaussianThompson", *CHANGES[change])
    teach(usual), teach(changed, *CHANGES[change])
    np.testing.assert_allclose(changed.probabilities(), usual.probabilities(), atol=SHIFT_ROUNDING)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_default_prior_of_ids_follows_the_noise(scale):
    usual, changed = IDS(3, "gaussian"), IDS(3, "gaussian", noise_std=scale)
    teach(usual), teach(changed, scale)
    np.testing.assert_allclose(changed.probabilities(), usual.probabilities(), atol=1e-9)


@pytest.mark.parametrize("size", [1e17, 1e100, 1e140])
def test_ids_tells_arms_apart_far_beyond_its_noise(size):
    agent = IDS(3, "gaussian")
    agent.update_many([0, 1, 2], [size, -size, size])
    np.testing.assert_allclose(agent.probabilities(), [0.5, 0, 0.5], atol=1e-12)


def test_a_shared_model_keeps_its_noise_when_the_first_arm_goes():
    agent = LinTS(3, dim=2, shared=True, adaptive=True)
    rows = np.array([[1.0, 0], [0, 1], [1, 1]])
    agent.update_many([0, 1, 2, 1], [5, -3, 4, 9], [rows] * 4)
    before = agent.scores(rows)
    agent.remove_arm(0)
    np.testing.assert_array_equal(agent.scores(rows[1:]), before[1:])


@pytest.mark.parametrize("change", CHANGES)
def test_evaluation_follows_the_scale(change):
    def race(scale, shift):
        env = gym.make("MAB-Gaussian-v0", means=np.array([0, 0.5, 1]) * scale + shift, stds=scale, horizon=30)
        agents = {name: make(name, scale, shift) for name in ("Random", "EpsilonGreedy", "UCB1")}
        return evaluate(env, agents, runs=32, seed=0)

    scale, shift = CHANGES[change]
    usual, changed = race(1, 0), race(scale, shift)
    for name in ("Random", "EpsilonGreedy", "UCB1"):
        for field in ("final_regret", "regret", "regret_se"):
            expected = getattr(usual[name], field)
            np.testing.assert_allclose(getattr(changed[name], field) / scale, expected, rtol=1e-9, atol=1e-12)
        np.testing.assert_array_equal(changed[name].optimal_share, usual[name].optimal_share)
        rewards = (changed[name].reward - shift) / scale
        np.testing.assert_allclose(rewards, usual[name].reward, atol=SHIFT_ROUNDING if shift else 1e-12)
    for column in ("regret_low", "behind", "behind_se", "reward_se"):
        expected = usual.summary()[column]
        np.testing.assert_allclose(changed.summary()[column] / scale, expected, atol=SHIFT_ROUNDING)


COUNTS = {"pulls", "steps", "step", "updates", "n", "alpha"}


def counts_of(state, path=""):
    for name, value in zip(state._fields, state, strict=True):
        if hasattr(value, "_fields"):
            yield from counts_of(value, f"{path}{name}.")
        elif name in COUNTS and isinstance(value, np.ndarray):
            yield path + name, value


# These have no counts, or counts that are held below a window, a table's size or a sum that fades.
UNCOUNTED = {
    "Random",
    "SlidingWindowUCB",
    "DiscountedUCB",
    "FiniteHorizonGittins",
    "BayesOptimal",
    "QLearning",
}


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - UNCOUNTED))
def test_counts_stay_exact_past_32_bits(name):
    usual, context = make(name), 1 if name == "PerContext" else [1.0, 0.5]
    if name in ("IDS", "SuccessiveHalving"):  # With Beta counts, and with a round that lasts.
        usual = BUILT_IN[name](3, **({} if name == "IDS" else {"budget": 10**12}))
    usual.update_many([0, 1, 2], [1, 1, 1], [context] * 3, propensities=if_weighted(usual, [0.5] * 3))
    aged, age = copy.copy(usual), 2**32 - 2
    for _, counts in counts_of(aged.state):
        counts += age
    for agent in (usual, aged):
        agent.update_many([0] * 5, [1] * 5, [context] * 5, propensities=if_weighted(usual, [0.5] * 5))
    expected = {path: counts + age for path, counts in counts_of(usual.state)}
    assert expected
    np.testing.assert_equal(dict(counts_of(aged.state)), expected)
    assert not np.isnan(aged.scores(context)).any()


def test_a_mean_still_moves_after_2_to_the_32_pulls():
    agent = EpsilonGreedy(3, initial_value=0, initial_count=2**32)
    agent.update(0, 1.0)
    assert agent.scores()[0] == 1 / (2**32 + 1)


@pytest.mark.parametrize("agent_class", [Random, UCB1, GaussianThompson])
def test_an_agents_stream_does_not_repeat_after_2_to_the_32_acts(agent_class):
    young, old = agent_class(3, seed=0), agent_class(3, seed=0)
    old.random_stream.streams.acts[0] = 2**32
    assert young.act_many(50) != old.act_many(50)
    assert old.random_stream.streams.acts[0] == 2**32 + 50


def test_an_episode_goes_on_past_2_to_the_32_steps():
    means = [[0, 1], [1, 0]]
    env = gym.make("MAB-Switching-v0", means=means, change_points=[2**32 + 1], horizon=10**12).unwrapped
    env.reset(seed=0)
    world = env._simulation.world
    world.step[0] = world.pulls[0, 0] = 2**32 - 1
    assert [env.step(0)[1] for _ in range(4)] == [0, 0, 1, 1]
    assert env.pulls.tolist() == [2**32 + 3, 0]
