"""Histories of updates, for checking an index against a slow, plain computation."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import special

import bandit_gym

ARMS = 5


def histories(kind, count=24, longest=20_000):
    """Arms and rewards, with uneven pulls, and means that crowd towards 0 and 1."""
    rng = np.random.default_rng(0)
    for steps in np.geomspace(1, longest, count).astype(int):
        arms = np.r_[np.arange(ARMS), rng.choice(ARMS, steps, p=rng.dirichlet(np.full(ARMS, 0.5)))]
        means = rng.beta(0.4, 0.4, ARMS)[arms]
        if kind == "gaussian":
            yield arms, rng.normal(3 * means - 7, 2)
        else:
            yield (
                arms,
                means * rng.random(len(arms))
                if kind == "fractions"
                else 1.0 * (rng.random(len(arms)) < means),
            )


def fed(agent, arms, rewards):
    agent.update_many(arms, rewards)
    return agent


def counts_and_means(arms, rewards, weights=1.0):
    weights = np.broadcast_to(weights, arms.shape)
    counts = np.bincount(arms, weights, ARMS)
    return counts, np.bincount(arms, weights * rewards, ARMS) / np.where(counts, counts, 1)


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


unit_rewards = pytest.mark.parametrize("kind", ["binary", "fractions"])


def taught(agent, *rows):
    for row in rows:
        agent.update(*row)
    return agent


def normal_gamma(rewards, prior_mean, prior_std):
    """The posterior in closed form, not step by step."""
    count, mean = len(rewards), np.mean(rewards)
    n = count + 1
    b = prior_std**2 + count * np.var(rewards) / 2 + count * (mean - prior_mean) ** 2 / (2 * n)
    return (prior_mean + count * mean) / n, n, 1 + count / 2, b


def uniform_arms(n_arms, horizon):
    return gym.make("MAB-Bernoulli-v0", n_arms=n_arms, horizon=horizon)


def regrets(agent, horizon, runs):
    results = bandit_gym.evaluate(uniform_arms(agent.n_arms, horizon), {"agent": agent}, runs=runs, workers=1)
    return results["agent"].final_regret


def replay(agent, rewards):
    arms = []
    for reward in rewards:
        arms.append(agent.act())
        agent.update(arms[-1], reward)
    return arms
