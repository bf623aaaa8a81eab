"""Results: the table, differences, bounds, plots and files."""

import csv
import json
import math

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bandit_gym import InputError, Results, evaluate
from bandit_gym.agents import UCB1, BetaThompson, EpsilonGreedy, Random

PLOTS = ["plot_regret", "plot_reward", "plot_optimal_share", "plot_arm_counts"]
ODD_NAMES = ["=1+1", "_hidden", r"$\bad{$", 'ε, "quoted"', "../up"]


@pytest.fixture(scope="module")
def results():
    env = gym.make("MAB-Bernoulli-v0", probs=[0.2, 0.5, 0.5, 0.8], horizon=300)
    agents = {"random": Random(4), "ts": BetaThompson(4), "ucb": UCB1(4), "eps": EpsilonGreedy(4, 0.3)}
    return evaluate(env, agents, runs=50, trace=True)


@pytest.fixture(scope="module")
def oddly_named():
    return evaluate("MAB-Gaussian-v0", dict.fromkeys(ODD_NAMES, UCB1(10)), runs=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_table_is_ranked_with_t_intervals(results):
    summary = results.summary()
    assert list(summary.index) == results.ranking
    assert summary["regret"].is_monotonic_increasing
    interval = stats.ttest_1samp(results["ucb"].final_regret, 0).confidence_interval()
    assert summary.loc["ucb", ["regret_low", "regret_high"]].tolist() == pytest.approx(interval)
    first = str(results).splitlines()[3].split()
    assert first[:2] == ["1", "ts"]
    assert float(first[2]) == pytest.approx(summary.loc["ts", "regret"], abs=0.05)


def test_differences_are_paired(results):
    interval = stats.ttest_rel(results["ucb"].final_regret, results["ts"].final_regret).confidence_interval()
    assert results.difference("ucb", "ts")[2:] == pytest.approx(interval)


def test_one_run_has_no_interval(oddly_named):
    assert "no intervals" in str(oddly_named)
    assert "nan" not in str(oddly_named)


def test_bounds(results):
    kl = [stats.entropy([p, 1 - p], [0.8, 0.2]) for p in (0.2, 0.5)]
    assert results.bounds.lai_robbins(300) == pytest.approx(math.log(300) * (0.6 / kl[0] + 0.6 / kl[1]))
    ucb1 = sum(16 * math.log(300) / gap + 8 * gap / 3 for gap in (0.6, 0.3, 0.3))
    assert results.bounds.ucb1(300) == pytest.approx(ucb1)
    assert results["ucb"].regret[-1] < ucb1
    assert results["eps"].regret[-1] > 300 * 0.3 / 4 * 1.2
    gaussian = gym.make("MAB-Gaussian-v0", means=[0, 1, 2, 2], stds=[3, 0, 1, 5], horizon=5)
    bounds = evaluate(gaussian, {"a": Random(4)}, runs=1).bounds
    assert bounds.lai_robbins(math.e) == pytest.approx(2 * 9 / 2)
    with pytest.raises(InputError, match="from 0 to 1"):
        bounds.ucb1(10)


def test_bounds_are_drawn_only_where_they_hold(results, oddly_named):
    ax = results.plot_regret(bounds=["lai-robbins", "ucb1"])
    assert "asymptotic" in ax.get_legend().get_texts()[-2].get_text()
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), results.bounds.ucb1(results["ts"].steps))
    with pytest.raises(InputError, match="constant means"):
        oddly_named.plot_regret(bounds=["lai-robbins"])


@pytest.mark.parametrize("plot", PLOTS)
def test_eight_agents_differ_without_colour(plot):
    results = evaluate("MAB-Gaussian-v0", {str(n): EpsilonGreedy(10, n / 10) for n in range(8)}, runs=10)
    ax = plt.subplots()[1]
    assert getattr(results, plot)(ax) is ax
    assert len({line.get_marker() for line in ax.lines}) == len(ax.collections) == 8


def test_the_regret_plot_shows_the_curves(results):
    for line, result in zip(results.plot_regret().lines, results.values(), strict=True):
        np.testing.assert_array_equal(line.get_xydata().T, [result.steps, result.regret])


@pytest.mark.parametrize("plot", PLOTS)
def test_names_stay_text_in_plots(oddly_named, plot):
    ax = getattr(oddly_named, plot)()
    ax.figure.canvas.draw()
    assert {text.get_text().replace(r"\$", "$") for text in ax.get_legend().get_texts()} == set(ODD_NAMES)


def test_names_stay_text_in_files(oddly_named, tmp_path):
    oddly_named.save(tmp_path)
    with (tmp_path / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["agent"] for row in csv.DictReader(file)] == ["'=1+1", *ODD_NAMES[1:]]
    assert list(Results.load(tmp_path)) == ODD_NAMES


def test_saving_loses_nothing(results, tmp_path):
    results.save(tmp_path / "new" / "folder")
    loaded = Results.load(tmp_path / "new" / "folder")
    assert (str(loaded), loaded.bounds, loaded.run_seed(3)) == (
        str(results),
        results.bounds,
        results.run_seed(3),
    )
    for name in results:
        np.testing.assert_equal(vars(loaded[name]), vars(results[name]))
    curves = pd.read_csv(tmp_path / "new" / "folder" / "curves.csv")
    np.testing.assert_allclose(curves[curves["agent"] == "ts"]["regret"], results["ts"].regret, rtol=1e-14)


def test_saving_replaces_results_but_no_other_file(results, oddly_named, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        results.save(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("summary.csv", "mine")]
    results.save(tmp_path / "out")
    oddly_named.save(tmp_path / "out")
    assert list(Results.load(tmp_path / "out")) == ODD_NAMES


def test_missing_cut_foreign_and_newer_files_are_refused(results, tmp_path):
    archive = tmp_path / "results.npz"
    with pytest.raises(InputError, match="has no results"):
        Results.load(tmp_path)
    results.save(tmp_path)
    for damaged in (archive.read_bytes()[:5000], b"", b"text"):
        archive.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            Results.load(tmp_path)
    np.savez(archive, bandit_gym=json.dumps({"format": 99}))
    with pytest.raises(InputError, match="upgrade"):
        Results.load(tmp_path)


@pytest.mark.parametrize("arms", [[[0, 1], [0, 2]], [[0, 1], [-1, 1]]])
def test_the_ucb1_bound_needs_both_ends_of_the_rewards_in_range(arms):
    results = evaluate(gym.make("MAB-Custom-v0", arms=arms, horizon=5), {"any": Random(2)}, runs=2)
    with pytest.raises(InputError, match="needs rewards from 0 to 1"):
        results.bounds.ucb1(5)


@pytest.mark.parametrize(("arguments", "arms"), [({"n_arms": 2}, [1, 2]), ({"probs": [0.1, 0.9]}, [0, 1])])
def test_ranks_count_from_one_and_arms_from_zero(arguments, arms):
    assert list(evaluate(gym.make("MAB-Bernoulli-v0", **arguments), {"any": Random(2)}, runs=2).arms) == arms
