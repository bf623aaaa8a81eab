"""The posteriors of A/B tests, against closed forms, adaptive quadrature and sampling."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_agrees
from matplotlib.figure import Figure
from scipy import integrate, special, stats
from simulated_logs import published

from bandit_gym import InputError
from bandit_gym.offline import allocate

TESTS = [
    ([2551, 2629, 2539], [39, 68, 49], (1, 1)),
    ([0, 10, 10_000_000], [0, 10, 9_000_000], (1, 1)),
    ([5, 100_000, 3], [0, 0, 3], (0.5, 0.5)),
    ([0, 0, 4], [0, 0, 1], (0.01, 0.01)),
    ([1000] * 14, list(range(10, 24)), (2, 100)),
]


def analysed(trials, successes, prior=(1, 1)):
    return allocate({"n": trials, "s": successes}, trials="n", successes="s", prior=prior).tests[0]


def by_adaptive_quadrature(posterior):
    """Each arm's chance of being best, over the log-odds and with SciPy's incomplete Beta function."""
    alpha, beta = posterior.T
    others = ~np.eye(len(alpha), dtype=bool)

    def integrand(x):
        log_kernel = alpha * special.log_expit(x) + beta * special.log_expit(-x)
        density = np.exp(log_kernel - special.betaln(alpha, beta))
        near, far = (alpha, beta) if x < 0 else (beta, alpha)
        tail = special.betainc(near, far, special.expit(-abs(x))) if abs(x) < 600 else density / near
        return density * np.where(others, tail if x < 0 else 1 - tail, 1).prod(axis=1)

    peaks = np.log(alpha / beta) + np.outer([-8, 0, 8], np.sqrt(1 / alpha + 1 / beta))
    return integrate.quad_vec(integrand, -4000, 4000, epsabs=1e-7, points=[-50, 50, *peaks.ravel()])[0]


def test_closed_forms():
    """Beta(2, 1) against Beta(1, 1): the higher rate has the mean 3/4."""
    test = analysed([1, 0], [1, 0])
    np.testing.assert_allclose(test.thompson_share, [2 / 3, 1 / 3], atol=1e-9)
    np.testing.assert_allclose(test.expected_loss, [3 / 4 - 2 / 3, 3 / 4 - 1 / 2], atol=1e-9)
    np.testing.assert_allclose([test.low, test.high], [[0.025**0.5, 0.025], [0.975**0.5, 0.975]])


@pytest.mark.parametrize(("trials", "successes", "prior"), TESTS)
def test_against_quadrature_and_sampling(trials, successes, prior):
    test = analysed(trials, successes, prior)
    posterior = np.column_stack([successes, np.subtract(trials, successes)]) + np.array(prior, float)
    exact = by_adaptive_quadrature(posterior)
    np.testing.assert_allclose(test.chance_best, exact, atol=1e-6)
    draws = np.random.default_rng(0).beta(*posterior.T, (200_000, len(trials)))
    losses = draws.max(axis=1, keepdims=True) - draws
    assert_agrees(test.expected_loss, losses.mean(axis=0), stats.sem(losses), rounding=1e-6)


def test_huge_counts_follow_the_normal_limit():
    test = analysed([10**12] * 2, [10**11, 10**11 + 400_000])
    assert test.chance_best[1] == pytest.approx(stats.norm.cdf(400_000 / np.sqrt(2 * 0.09e12)), abs=1e-5)


def test_rows_that_add_up_to_far_more_trials_keep_their_digits():
    rows = 1000
    counts = {"name": ["a", "b"] * rows, "n": [10**12] * 2 * rows, "s": [10**11, 10**11 + 10**4] * rows}
    test = allocate(counts, trials="n", successes="s", variant="name").tests[0]
    assert test.chance_best[1] == pytest.approx(stats.norm.cdf(1e7 / np.sqrt(2 * 0.09e15)), abs=1e-7)


def test_the_most_variants():
    np.testing.assert_allclose(analysed([50] * 300, [0] * 300).chance_best, 1 / 300)
    with pytest.raises(InputError, match="--group"):
        analysed([50] * 301, [0] * 301)


def test_groups_are_separate_and_rows_of_a_variant_add_up():
    counts = {"test": list("xyxyx"), "name": list("abbaa"), "n": [5, 7, 9, 2, 5], "s": [1, 3, 4, 2, 2]}
    found = allocate(counts, trials="n", successes="s", variant="name", group="test")
    assert found.summary()[["group", "variant", "trials"]].to_numpy().tolist() == [
        ["x", "a", 10],
        ["x", "b", 9],
        ["y", "a", 2],
        ["y", "b", 7],
    ]
    np.testing.assert_array_equal(found.tests[0].chance_best, analysed([10, 9], [3, 4]).chance_best)
    assert "added up" in found.notes[0]


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_running_totals_are_not_added_up_unasked(order):
    days = pd.DataFrame({"name": list("ababab"), "n": [10, 12, 25, 20, 31, 33], "s": [1, 2, 1, 5, 4, 6]})[
        order
    ]
    columns = {"trials": "n", "successes": "s", "variant": "name"}
    with pytest.raises(InputError, match="--running-totals"):
        allocate(days, **columns)
    for running, expected in ((True, [[31, 33], [4, 6]]), (False, [[66, 65], [6, 13]])):
        test = allocate(days, **columns, running_totals=running).tests[0]
        assert [test.trials.tolist(), test.successes.tolist()] == expected


def test_a_count_of_two_or_of_two_thousand_is_not_guessed():
    counts = {"n": ["2.000", "950"], "s": [1, 2]}
    with pytest.raises(InputError, match=r"row 1.*--decimal"):
        allocate(counts, trials="n", successes="s")
    assert allocate(counts, trials="n", successes="s", decimal=",").tests[0].trials.tolist() == [2000, 950]


@pytest.mark.parametrize(("trials", "successes"), [(3, 4), (-1, 0), (3, 0.5), (None, 0), (3, "two")])
def test_a_bad_count_names_its_row(trials, successes):
    with pytest.raises(InputError, match="row 2: "):
        analysed([5, trials], [1, successes])


def test_counts_with_thousands_commas():
    assert analysed(["12,551", "950"], [1, 2]).trials.tolist() == [12551, 950]


@pytest.mark.parametrize("groups", [1, 3, 30])
def test_pictures_keep_names_as_text(groups):
    counts = {"g": np.repeat([f"${n}^$" for n in range(groups)], 2), "name": [r"$\x$", "_b"] * groups}
    counts |= {"n": [10, 0] * groups, "s": [9, 0] * groups}
    figure = Figure()
    ax = allocate(counts, trials="n", successes="s", variant="name", group="g").plot(figure.subplots())
    figure.draw_without_rendering()
    assert groups == 30 or r"$\x$" in [text.get_text() for text in (*ax.texts, *ax.get_yticklabels())]


def test_all_upworthy_tests_in_one_call():
    path = published("upworthy_counts.csv")
    found = allocate(path, trials="impressions", successes="clicks", group="test")
    summary, counts = found.summary(), pd.read_csv(path, dtype={"test": str})
    assert (len(found.tests), summary.trials.sum(), summary.successes.sum()) == (4873, 81_024_151, 1_231_208)
    for test in found.tests[::500]:
        own = counts[counts.test == test.group]
        posterior = np.column_stack([own.clicks, own.impressions - own.clicks]) + 1.0
        exact = by_adaptive_quadrature(posterior)
        np.testing.assert_allclose(test.chance_best, exact, atol=1e-6)
