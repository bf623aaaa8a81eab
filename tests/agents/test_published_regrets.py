"""Agents reproduce published figures, keep their promises, and survive extreme problems."""

import math
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT, assert_agrees, if_weighted, play

from bandit_gym import InputError, evaluate
from bandit_gym.agents import (
    IDS,
    IMED,
    KLUCB,
    MOSS,
    UCB1,
    BetaThompson,
    BetaUCB,
    ChangeDetectingUCB,
    DiscountedUCB,
    Exp3,
    SlidingWindowUCB,
    TsallisINF,
    UCBTuned,
)
from bandit_gym.experiment import Experiment

MODERN = {
    **{kind.__name__: kind for kind in (KLUCB, BetaUCB, UCBTuned, MOSS, IMED, IDS, Exp3, TsallisINF)},
    "window": partial(SlidingWindowUCB, window=500),
    "discounted UCB": partial(DiscountedUCB, discount=0.998),
    "discounted Thompson": partial(BetaThompson, discount=0.998),
    "change detection": ChangeDetectingUCB,
}


def run_file(name, runs):
    experiment = Experiment.read(ROOT / "experiments" / f"{name}.toml")
    env = experiment.environment.build()
    return evaluate(env, experiment.build_agents(env), runs=runs, seed=experiment.seed)


# Garivier and Cappé's figures are read off curves, to about 2%.
@pytest.mark.slow
def test_pulls_of_the_worse_of_two_arms():
    results = run_file("kl_ucb_two_arms", 2048)
    for name, pulls in {"KL-UCB": 175.5, "UCB": 362.3, "UCB-Tuned": 212.9}.items():
        assert_agrees(
            results[name].arm_counts[1], pulls, results[name].arm_counts_se[1], rounding=0.02 * pulls
        )


def test_regret_on_rare_rewards():
    results = run_file("kl_ucb_rare_rewards", 1024)
    for name, regret in {"KL-UCB": 131.6, "UCB": 393.6, "MOSS": 217.9, "UCB-Tuned": 242.0}.items():
        assert_agrees(results[name].regret[-1], regret, results[name].regret_se[-1], rounding=0.02 * regret)


@pytest.mark.slow
def test_ids_lands_near_18_on_ten_uniform_arms():
    result = evaluate("MAB-Bernoulli-v0", {"IDS": IDS(10)}, runs=1024)["IDS"]
    assert_agrees(result.regret[-1], 18.0, result.regret_se[-1])


def test_gaussian_ids_beats_an_index_on_the_testbed():
    agents = {"IDS": IDS(10, "gaussian"), "KL-UCB": KLUCB(10, rewards="gaussian")}
    assert evaluate("MAB-Gaussian-v0", agents, runs=256).difference("KL-UCB", "IDS").low > 0


@pytest.mark.parametrize(
    ("forgetting", "stationary"),
    [
        ("window", partial(UCB1, alpha=1)),
        ("discounted UCB", partial(UCB1, alpha=1)),
        ("discounted Thompson", BetaThompson),
        ("change detection", KLUCB),
    ],
)
def test_forgetting_wins_when_the_means_switch(forgetting, stationary):
    env = gym.make("MAB-Switching-v0", horizon=10_000)
    results = evaluate(env, {"forgetting": MODERN[forgetting](3), "stationary": stationary(3)}, runs=256)
    assert results.difference("stationary", "forgetting").low > 0


@pytest.mark.parametrize("horizon", [1000, 20_000])
def test_adversarial_agents_keep_their_bounds_where_ucb1_does_not(horizon):
    env = gym.make("MAB-Adversarial-v0", horizon=horizon)
    results = evaluate(env, {"UCB1": UCB1(2), "Exp3": Exp3(2), "Tsallis": TsallisINF(2)}, runs=256)
    assert results["Exp3"].regret[-1] < 2 * math.sqrt(horizon * 2 * math.log(2)) < results["UCB1"].regret[-1]
    assert results["Tsallis"].regret[-1] < 4 * math.sqrt(horizon * 2) + 1


@pytest.mark.parametrize("name", MODERN)
@pytest.mark.parametrize("probs", [[0, 1], [0, 0], [1, 1], [0.5, 0.5, 0], [1]], ids=str)
def test_extreme_means_give_finite_scores(name, probs):
    agent = MODERN[name](len(probs), seed=0)
    play(gym.make("MAB-Bernoulli-v0", probs=probs, horizon=400), agent, 0)
    assert np.isfinite(agent.scores()).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", MODERN)
def test_a_million_steps_give_finite_scores_in_the_same_memory(name):
    agent, fresh = MODERN[name](3), MODERN[name](3)
    arms = np.arange(10**6) % 3
    rewards = np.choose(arms, [0, 1, np.random.default_rng(0).random(10**6) < 0.5])
    agent.update_many(arms, rewards, propensities=if_weighted(agent, np.full(10**6, 1 / 3)))
    assert np.isfinite(agent.scores()).all()
    assert agent.scores().argmax() == 1
    assert lane_bytes(agent.state) == lane_bytes(fresh.state)


def lane_bytes(state):
    return sum(map(lane_bytes, state)) if isinstance(state, tuple) else np.asarray(state).nbytes


def test_an_idle_arm_does_not_fade_to_nothing():
    agent = DiscountedUCB(2, 0.5)
    agent.update_many([0] + [1] * 5000, np.ones(5001))
    assert np.isfinite(agent.scores()).all()
    assert agent.act() == 0


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (KLUCB, {"c": -1}, "c is -1"),
        (KLUCB, {"rewards": "gausian"}, "did you mean 'gaussian'"),
        (IMED, {"noise_std": 2}, "noise_std is for Gaussian rewards"),
        (IMED, {"rewards": "gaussian", "noise_std": 0}, "noise_std is 0"),
        (BetaUCB, {"prior": (1, 1e-5)}, r"prior\[1\] is 1e-05"),
        (UCBTuned, {"reward_range": 0}, "reward_range is 0"),
        (MOSS, {"horizon": 0.5}, "horizon is 0.5"),
        (IDS, {"prior": (1, 1, 1)}, "one pair"),
        (IDS, {"prior": (0.1, 1)}, "from 0.5"),
        (IDS, {"rewards": "gaussian", "prior": (0, -1)}, "deviation is -1"),
        (Exp3, {"learning_rate": math.nan}, "learning_rate is nan"),
        (TsallisINF, {"reward_bounds": (1, 1)}, "a higher one"),
        (SlidingWindowUCB, {"window": 0}, "window is 0"),
        (DiscountedUCB, {"discount": 1.1}, "discount is 1.1"),
        (BetaThompson, {"discount": 0}, "discount is 0"),
        (ChangeDetectingUCB, {"delta": 2}, "delta is 2"),
        (ChangeDetectingUCB, {"explore": -1}, "explore is -1"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        kind(2, **arguments)


@pytest.mark.parametrize("kind", [KLUCB, BetaUCB, IMED, IDS, Exp3, TsallisINF, ChangeDetectingUCB])
def test_rewards_outside_the_model_are_refused(kind):
    with pytest.raises(InputError, match="from 0 to 1"):
        kind(2).update(0, 1.5, propensity=0.5)
    with pytest.raises(InputError, match="from 0 to 1"):
        evaluate("MAB-Gaussian-v0", {"agent": kind(10)}, runs=1)
