"""The engine's shortcuts choose what a plain look at every score does, at the sizes that take them."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_agrees, play

from bandit_gym import evaluate
from bandit_gym.agents import UCB1, BayesianUCB, BetaThompson, EpsilonGreedy, GradientBandit, LinTS, LinUCB

AGENTS = {
    "epsilon-greedy": lambda arms, seed=None: EpsilonGreedy(arms, 0.3, seed=seed),
    "constant step": lambda arms, seed=None: EpsilonGreedy(arms, 0.3, step_size=0.5, seed=seed),
    "bayesian": lambda arms, seed=None: BayesianUCB(arms, seed=seed),
    "ucb": lambda arms, seed=None: UCB1(arms, seed=seed),
    "thompson": lambda arms, seed=None: BetaThompson(arms, seed=seed),
    "jeffreys": lambda arms, seed=None: BetaThompson(arms, (0.5, 0.5), seed=seed),
    "gradient": lambda arms, seed=None: GradientBandit(arms, seed=seed),
}


@pytest.mark.parametrize("arms", [17, 64, 65, 130, 700])
@pytest.mark.parametrize("make", AGENTS.values(), ids=list(AGENTS))
def test_evaluate_chooses_as_act_does(make, arms):
    env = gym.make("MAB-Bernoulli-v0", n_arms=arms, horizon=900)
    for runs in (2, 150):
        results = evaluate(env, {"agent": make(arms)}, runs=runs, seed=arms, trace=True)
        for run in (0, 1, runs - 1):
            seed = results.run_seed(run)
            np.testing.assert_array_equal(results["agent"].actions[run], play(env, make(arms, seed), seed)[0])


@pytest.mark.parametrize("arms", [17, 130])
def test_kept_leaders_survive_late_feedback(arms):
    env, agent = gym.make("MAB-Bernoulli-v0", n_arms=arms, horizon=300), EpsilonGreedy(arms, 0.2)
    entrants = {"compiled": agent, "by hand": lambda seed: EpsilonGreedy(arms, 0.2, seed=seed)}
    for runs in (2, 20):
        results = evaluate(env, entrants, runs=runs, trace=True, delay=3, batch_size=7)
        np.testing.assert_array_equal(results["compiled"].actions, results["by hand"].actions)


@pytest.mark.parametrize("arms", [7, 64, 200])
def test_act_plays_the_highest_score(arms):
    agent, rng = BetaThompson(arms, seed=0), np.random.default_rng(0)
    for _ in range(300):
        scores, available = agent.scores(), rng.random(arms) < rng.choice([0.5, 1.0])
        available[-1] = True
        arm = agent.act() if available.all() else agent.act(available=available)
        assert arm == np.where(available, scores, -1).argmax()
        agent.update(arm, rng.integers(2))


def test_ties_across_groups_of_arms_are_even():
    agent, tied = UCB1(200, seed=0), [0, 63, 64, 65, 66, 199]
    for arm in set(range(200)) - set(tied):
        agent.update(arm, 1.0)
    shares = np.bincount(agent.act_many(60_000), minlength=200) / 60_000
    assert shares[tied].sum() == pytest.approx(1)
    assert_agrees(shares[tied], 1 / 6, np.sqrt(5 / 36 / 60_000))


@pytest.mark.parametrize("options", [{}, {"discount": 0.95}, {"ridge": 0.01}, {"adaptive": True}], ids=str)
@pytest.mark.parametrize("kind", [LinUCB, LinTS])
def test_skipped_variances_change_no_choice(kind, options):
    env, agent = gym.make("CB-Linear-v0", n_arms=12, dim=5, horizon=400), kind(12, 5, seed=0, **options)
    context, _ = env.reset(seed=0)
    for _ in range(400):
        scores, arm = agent.scores(context), agent.act(context)
        assert scores[arm] == scores.max()
        following, reward, *_ = env.step(arm)
        agent.update(arm, reward, context)
        context = following
