"""What several test files share."""

import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    """Run a fresh interpreter."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def play(env, agent, seed):
    """One episode by hand: its arms, rewards and regrets."""
    observation, _ = env.reset(seed=seed)
    steps, over = [], False
    while not over:
        arm = agent.act(observation)
        following, reward, terminated, truncated, info = env.step(arm)
        agent.update(arm, reward, observation)
        steps.append((arm, reward, info["regret"]))
        observation, over = following, terminated or truncated
    return [np.array(column) for column in zip(*steps, strict=True)]


def if_weighted(agent, propensity):
    """The propensity, or propensities, for an agent that takes them."""
    return propensity if agent.needs_propensity else None


def assert_agrees(value, expected, *errors, rounding=0.0):
    """Within four combined standard errors, and the rounding of a printed figure."""
    tolerance = 4 * np.sqrt(sum(np.square(error) for error in errors)) + rounding
    assert np.all(np.abs(np.subtract(value, expected)) <= tolerance), (value, expected, tolerance)


def assert_frequencies(agent, expected, acts=20_000):
    expected = np.array(expected)
    shares = np.bincount([agent.act() for _ in range(acts)], minlength=len(expected)) / acts
    assert_agrees(shares, expected, np.sqrt(expected * (1 - expected) / acts))
