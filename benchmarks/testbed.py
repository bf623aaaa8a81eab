"""Baselines on the Gaussian testbed, in the manner of batched.py: each run draws its own means.

ε-greedy (0.1), Thompson sampling with a normal-gamma posterior, and the gradient bandit (0.1, with a
baseline). Each function returns every run's final pseudo-regret. Whatever can be is float32.
"""

import functools
from collections.abc import Callable

import numpy as np

AGENTS = ("epsilon-greedy", "gaussian-thompson", "gradient")
EPSILON = RATE = 0.1


def gaussian_numpy(agent: str, arms: int, horizon: int, runs: int, seed: int = 0) -> np.ndarray:
    rng, first = np.random.default_rng(seed), np.arange(runs) * arms
    means = rng.standard_normal(runs * arms, np.float32)
    pulls, value = np.zeros(runs * arms, np.float32), np.zeros(runs * arms, np.float32)
    rate, scale, freedom = np.ones_like(value), np.ones_like(value), np.full(runs * arms, 2.0)
    # Sums and maxima over the arms are quicker down columns.
    preference, average, columns = (
        np.zeros((arms, runs), np.float32),
        np.zeros(runs, np.float32),
        np.arange(runs),
    )
    for t in range(horizon):
        if agent == "epsilon-greedy":
            explore = rng.random(runs, np.float32) < EPSILON
            arm = np.where(explore, rng.integers(arms, size=runs), value.reshape(runs, arms).argmax(1))
        elif agent == "gaussian-thompson":
            arm = (value + scale * rng.standard_t(freedom)).reshape(runs, arms).argmax(1)
        else:
            chance = np.exp(preference - preference.max(0))
            chance /= chance.sum(0)
            left, arm = rng.random(runs, np.float32), np.zeros(runs, np.int16)
            for each in chance[:-1]:
                left -= each
                arm += left > 0
        cell = first + arm
        reward = means[cell] + rng.standard_normal(runs, np.float32)
        n = pulls[cell] = pulls[cell] + 1
        if agent == "epsilon-greedy":
            value[cell] += (reward - value[cell]) / n
        elif agent == "gaussian-thompson":
            surprise = reward - value[cell]
            value[cell] += surprise / (n + 1)
            b = rate[cell] = rate[cell] + 0.5 * n / (n + 1) * surprise**2
            scale[cell], freedom[cell] = np.sqrt(2 * b / ((n + 1) * (n + 2))), n + 2
        else:
            average += (reward - average) / (t + 1)
            push = RATE * (reward - average)
            preference -= push * chance
            preference.ravel()[arm * np.int64(runs) + columns] += push
    means = means.reshape(runs, arms)
    return (pulls.reshape(runs, arms) * (means.max(1, keepdims=True) - means)).sum(1)


@functools.cache
def _gaussian_program(agent: str, arms: int, horizon: int, runs: int) -> Callable:
    import jax
    import jax.numpy as jnp

    def program(key):
        rows, (problem, key) = jnp.arange(runs), jax.random.split(key)
        means = jax.random.normal(problem, (runs, arms))

        def step(state, t):
            pulls, value, rate, average = state
            choose, explore, pay = jax.random.split(jax.random.fold_in(key, t), 3)
            if agent == "epsilon-greedy":
                anywhere = jax.random.randint(choose, (runs,), 0, arms)
                arm = jnp.where(jax.random.uniform(explore, (runs,)) < EPSILON, anywhere, value.argmax(1))
            elif agent == "gaussian-thompson":
                # Bailey's polar form, since jax.random.t rejects gamma variates in a loop.
                u, v = jax.random.uniform(choose, (2, runs, arms), minval=1e-7)
                spread = jnp.expm1(-2 * jnp.log(u) / (pulls + 2)) * 2 * rate / (pulls + 1)
                arm = (value + jnp.sqrt(spread) * jnp.cos(jnp.pi * v)).argmax(1)
            else:
                chance = jax.nn.softmax(value)
                arm = (chance.cumsum(1)[:, :-1] < jax.random.uniform(choose, (runs, 1))).sum(1)
            reward = means[rows, arm] + jax.random.normal(pay, (runs,))
            n, surprise = pulls[rows, arm] + 1, reward - value[rows, arm]
            if agent == "epsilon-greedy":
                value = value.at[rows, arm].add(surprise / n)
            elif agent == "gaussian-thompson":
                value = value.at[rows, arm].add(surprise / (n + 1))
                rate = rate.at[rows, arm].add(0.5 * n / (n + 1) * surprise**2)
            else:
                average += (reward - average) / (t + 1)
                value += RATE * (reward - average)[:, None] * (jax.nn.one_hot(arm, arms) - chance)
            return (pulls.at[rows, arm].add(1), value, rate, average), None

        zeros = jnp.zeros((runs, arms))
        (pulls, *_), _ = jax.lax.scan(step, (zeros, zeros, zeros + 1, zeros[:, 0]), jnp.arange(horizon))
        return (pulls * (means.max(1, keepdims=True) - means)).sum(1)

    return jax.jit(program)


def gaussian_jax(agent: str, arms: int, horizon: int, runs: int, seed: int = 0) -> np.ndarray:
    import jax

    return np.asarray(_gaussian_program(agent, arms, horizon, runs)(jax.random.key(seed)))
