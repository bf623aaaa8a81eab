"""Every environment, alone and as a vector, with extreme parameters, under random calls."""

import copy
import pickle
from contextlib import suppress

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from fuzzing import BOUNDS_CHECKED, JUNK, pairs, seeded, some_arguments
from gymnasium.error import ResetNeeded
from hypothesis import given, note
from hypothesis import strategies as st

from bandit_gym import ENVIRONMENTS, InputError, envs

ROWS = [[0, 1, 0.5], [1e100, -1e100, 0], [1e-100, 0, 5e-324], [1e9, 1e9 + 1, 1e9], [1, 1]]
TABLES = [[first, second] for first, second in pairs(ROWS)]
DISTRIBUTIONS = [
    {"distribution": "norm", "loc": 1e99, "scale": 1e98},
    {"distribution": "norm", "scale": 1e-100},
    {"distribution": "norm", "scale": -1},
    {"distribution": "cauchy"},
    {"distribution": "pareto", "b": 1.01},
    {"distribution": "bernoulli", "p": 0},
    {"distribution": "poisson", "mu": 1e100},
    {"distribution": "poisson", "mu": 1, "loc": 1e100},
    {"distribution": "geom", "p": 1e-100},
    [1e100, -1e100],
    [0],
]
CHOICES = {
    **dict.fromkeys(["data", "label", "drop", "header", "decimal", "dim", "arm_features"], ()),
    "n_arms": [2, 3, 0, 10**7],
    "n_contexts": [2, 3, 10**7],
    "horizon": [1, 2, 5, 10**12],
    "problem_seed": [0, 2**64 - 1, -1],
    "render_mode": ["ansi"],
    "means": ROWS + TABLES[:12],
    "probs": ROWS,
    "stds": [0, 1e-100, 1e100],
    "context_probs": [[0, 1], [1, 0, 0], [5e-324, 1], [0.5, 0.6]],
    "change_points": [[1], [1, 2], [2, 10**12], [2, 2], [0]],
    "rewards": ["bernoulli", "gaussian", *TABLES[:8]],
    "weights": [[row[:2] for row in ROWS], [[1e100, 1e100], [-1e100, 1e100], [0, 0]]],
    "prior": pairs([1e-100, 0.01, 1, 1e9, 1e15]),
    "encoding": ["counts", "moments"],
    "posterior_reward": [True],
    "payoffs": [{"a": 1e100, "b": [-1e100, 0]}, {"a": {"buys": 1}}],
    "arms": [[first, [0, 1]] for first in DISTRIBUTIONS],
}
TABLE = pd.DataFrame({"size": [1e100, -1e100, 0, 1e-100], "outcome": ["buys", "leaves"] * 2})
USUAL = {"horizon": 4, "dim": 2, "data": TABLE, "label": "outcome"}


def new_env(rng, env_id, count):
    env_class = getattr(envs, ENVIRONMENTS[env_id])
    arguments = some_arguments(rng, env_class, CHOICES, USUAL)
    note(f"{env_id} {arguments}")
    if count is None:
        return env_class(**arguments)  # `gym.make` has its own errors for a render mode.
    mode = rng.choice(["NextStep", "SameStep", "Disabled"])
    return gym.make_vec(env_id, count, autoreset_mode=mode, **arguments)


def step(rng, env, count):
    arms = [rng.randrange(env.unwrapped.n_arms) for _ in range(count or 1)]
    if rng.random() < 0.15:
        arms[-1] = rng.choice([-1, env.unwrapped.n_arms, 2**24, 2**63, 0.5, None, *JUNK])
    note(f"step {arms}")
    pulls = env.unwrapped.pulls
    try:
        observation, reward, _, _, info = env.step(arms if count else arms[0])
    except InputError:
        np.testing.assert_array_equal(env.unwrapped.pulls, pulls)
        raise
    assert observation in env.observation_space
    for values in (reward, info["regret"], env.unwrapped.means, env.unwrapped.optimal_mean):
        assert np.isfinite(values).all()
    return env


def reset(rng, env, count):
    seed = rng.choice([None, 0, 2**64 - 1, rng.choice(JUNK)])
    note(f"reset {seed}")
    assert env.reset(seed=seed)[0] in env.observation_space
    return env


def duplicate(rng, env, count):
    return copy.deepcopy(env) if rng.random() < 0.5 else pickle.loads(pickle.dumps(env))


def render(rng, env, count):
    frames = env.render() if env.render_mode else ""
    assert "nan" not in str(frames)
    return env


@pytest.mark.parametrize("count", [5] if BOUNDS_CHECKED else [None, 5])
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
@seeded
@given(rng=st.randoms(use_true_random=True))
def test_any_calls_give_an_answer_or_a_refusal(env_id, count, rng):
    try:
        env = new_env(rng, env_id, count)
    except InputError:
        return
    env.reset(seed=rng.getrandbits(64))
    for call in rng.choices([step, reset, duplicate, render], [12, 3, 1, 1], k=25):
        with suppress(InputError, ResetNeeded):
            env = call(rng, env, count)
