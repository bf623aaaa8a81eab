"""The experiment files reproduce figures from independent simulations and from the literature."""

import functools

import numpy as np
import pytest
from helpers import ROOT, assert_agrees

from bandit_gym import evaluate
from bandit_gym.experiment import Experiment

# Regret, its standard error, and mean pulls, from 100,000 runs of a separate NumPy implementation.
RACES = {
    "gaussian_race": {
        "optimistic greedy": (583.86, 0.32, [10.5, 13.6, 16.3, 24.6, 45.5, 82.4, 306.9]),
        "ε-greedy": (796.70, 0.43, [22.2, 24.8, 22.8, 25.3, 33.9, 70.3, 300.6]),
        "fading ε-greedy": (590.44, 0.49, [15.1, 17.7, 15.7, 18.4, 29.0, 71.8, 332.3]),
        "Thompson": (533.22, 0.54, [8.6, 23.8, 7.1, 20.1, 26.9, 79.9, 333.5]),
        "gradient": (478.23, 1.26, [4.8, 13.4, 6.4, 15.9, 43.9, 132.4, 283.0]),
    },
    "bernoulli_race": {
        "optimistic greedy": (61.30, 0.02, [11.1, 12.5, 17.1, 20.9, 27.0, 48.0, 65.0, 99.3, 199.1]),
        "ε-greedy": (61.09, 0.03, [17.0, 17.2, 17.9, 18.6, 19.8, 27.9, 42.6, 93.3, 245.7]),
        "fading ε-greedy": (45.87, 0.04, [11.5, 11.7, 12.4, 13.1, 14.3, 23.5, 41.4, 101.0, 271.0]),
        "UCB1": (72.03, 0.02, [10.9, 13.1, 20.2, 26.3, 35.6, 63.6, 80.6, 105.6, 144.1]),
        "Thompson": (25.96, 0.03, [2.8, 3.3, 5.2, 6.9, 10.1, 25.3, 43.4, 97.0, 305.9]),
        "gradient": (58.64, 0.05, [11.2, 12.4, 16.0, 18.9, 23.5, 43.4, 64.6, 109.1, 201.0]),
    },
}

pytestmark = pytest.mark.slow


@functools.cache
def run(name, runs):
    experiment = Experiment.read(ROOT / "experiments" / f"{name}.toml")
    env = experiment.environment.build()
    agents = experiment.build_agents(env)
    return evaluate(env, agents, runs=runs, seed=experiment.seed)


@pytest.mark.parametrize("race", RACES)
def test_races(race):
    results = run(race, 100_000)
    assert set(results) == set(RACES[race])
    for name, (regret, error, pulls) in RACES[race].items():
        result = results[name]
        assert_agrees(result.regret[-1], regret, error, result.regret_se[-1])
        # With as many runs, the reference's counts have the same standard errors as ours.
        assert_agrees(result.arm_counts, pulls, result.arm_counts_se, result.arm_counts_se, rounding=0.05)


@pytest.mark.parametrize(
    ("figure", "curve", "expected", "good_to"),
    [
        ("2_2", "reward", [1.37, 1.32, 1.04], 0.02),
        ("2_2", "optimal_share", [0.80, 0.60], 0.01),
        ("2_3", "optimal_share", [0.86, 0.74], 0.04),
        ("2_4", "reward", [1.48, 1.35], 0.05),
        ("2_5", "optimal_share", [0.85, 0.74, 0.48, 0.28], 0.04),
    ],
)
def test_testbed_figures(figure, curve, expected, good_to):
    results = run(f"sutton_barto_{figure}", 100_000)
    at_the_end = [getattr(result, curve)[-1] for result in results.values()]
    np.testing.assert_allclose(at_the_end[: len(expected)], expected, rtol=0, atol=good_to)


def test_the_greedy_share_of_figure_2_2_against_a_plain_loop():
    # A simulation of 20,000 runs gave 37%, with a standard error of a third of a point.
    runs, rng = 100_000, np.random.default_rng(0)
    means, rows = rng.standard_normal((runs, 10)), np.arange(runs)
    totals, pulls, estimates = np.zeros((3, runs, 10))
    for _ in range(1000):
        arms = estimates.argmax(axis=1)  # The means are in random order, so this breaks ties evenly.
        totals[rows, arms] += means[rows, arms] + rng.standard_normal(runs)
        pulls[rows, arms] += 1
        estimates[rows, arms] = totals[rows, arms] / pulls[rows, arms]
    plain = np.mean(arms == means.argmax(axis=1))
    ours, error = (
        run("sutton_barto_2_2", 100_000)["greedy"].optimal_share[-1],
        np.sqrt(plain * (1 - plain) / runs),
    )
    assert_agrees(ours, plain, error, error)
    assert_agrees(ours, 0.37, error, np.sqrt(0.37 * 0.63 / 20_000))


def test_a_constant_step_wins_on_the_random_walk():
    assert run("random_walk", 300).difference("sample averages", "constant step 0.1").low > 0


def test_small_epsilon_starts_slowly_and_wins_in_the_end():
    results = run("epsilon_long_run", 1000)
    assert results["ε = 0.01"].regret[999] > results["ε = 0.1"].regret[999]
    assert results.difference("ε = 0.1", "ε = 0.01").low > 0
