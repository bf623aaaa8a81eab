"""The elementary functions and the samplers, against NumPy and SciPy."""

import numpy as np
import pytest
from helpers import assert_agrees
from scipy import special, stats

from bandit_gym.core import maths
from bandit_gym.core.jit.call import Call
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.random import beta, float32
from bandit_gym.core.random.rng import BETA, EXACT, ONE_TRY, TWO_TRIES, Rng, arm_key, step_key, stream

DRAWS = 400_000
SIGNIFICANCE = 1e-4


@kernel
def elementary(x, out):
    for i in range(len(x)):
        out[0, i], out[1, i], out[2, i] = maths.log(x[i]), maths.exp(x[i]), maths.sine(x[i])


def log_exp_sine(x):
    out = np.zeros((3, len(x)))
    Call(elementary, np.array(x, float), out).run()
    return out


@kernel
def simple_draws(freedom, out):
    for i in range(out.shape[1]):
        rng = Rng(stream(np.uint64(i // 1000), 0), EXACT).fork(i % 1000)
        out[0, i], out[1, i], out[2, i] = rng.uniform(), rng.normal(), rng.student_t(freedom)
        out[3, i], out[4, i] = rng.integer(7), rng.fork(0).uniform()


@kernel
def beta_draws(a, b, effort, out):
    for i in range(len(out)):
        out[i] = Rng(stream(np.uint64(0), 0), effort).fork(i).beta_if_small(a, b, min(a, b) < 1)


def betas(a, b, effort=EXACT):
    out = np.zeros(DRAWS)
    Call(beta_draws, float(a), float(b), effort, out).run()
    return out


def test_elementary_functions_match_numpy():
    wide = np.concatenate([np.geomspace(5e-324, 1e308, 50_000), np.linspace(0.5, 2, 50_000)])
    np.testing.assert_allclose(log_exp_sine(wide)[0], np.log(wide), rtol=1e-15)
    exponents = np.linspace(-708, 709, 100_001)
    np.testing.assert_allclose(log_exp_sine(exponents)[1], np.exp(exponents), rtol=1e-15)
    angles = np.linspace(-np.pi / 2, np.pi / 2, 10_001)
    np.testing.assert_allclose(log_exp_sine(angles)[2], np.sin(angles), rtol=0, atol=1e-11)


def test_special_values_keep_their_meaning():
    log, exp, _ = log_exp_sine([0, -np.inf, np.inf, np.nan, -1e9])
    np.testing.assert_array_equal(log, [-np.inf, np.nan, np.inf, np.nan, np.nan])
    np.testing.assert_array_equal(exp, [1, 0, np.inf, np.nan, 0])


@pytest.mark.parametrize("freedom", [2.0, 7.0, 1e8])
def test_draws_have_their_distributions_and_are_uncorrelated(freedom):
    out = np.zeros((5, DRAWS))
    Call(simple_draws, freedom, out).run()
    for sample, law in zip(out, (stats.uniform, stats.norm, stats.t(freedom)), strict=False):
        assert stats.kstest(sample, law.cdf).pvalue > SIGNIFICANCE
    assert stats.chisquare(np.bincount(out[3].astype(int))).pvalue > SIGNIFICANCE
    neighbours = [np.roll(out[0], 1), np.roll(out[0], 1000)]
    correlations = stats.spearmanr([*out, *neighbours], axis=1).statistic
    assert np.abs(correlations - np.eye(7)).max() < 4 / np.sqrt(DRAWS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 1),
        (2, 1),
        (1, 30),
        (3.5, 7),
        (0.5, 0.5),
        (0.05, 2),
        (400, 100),
        (5e7, 2e8),
        (1e9, 3e9),
    ],
)
def test_beta_is_exact_at_every_effort(a, b):
    exact = betas(a, b)
    assert stats.kstest(exact, stats.beta(a, b).cdf).pvalue > SIGNIFICANCE
    for effort in (ONE_TRY, TWO_TRIES):
        hurried = betas(a, b, effort)
        settled = ~np.isnan(hurried)
        np.testing.assert_array_equal(hurried[settled], exact[settled])
    assert settled.mean() > 0.98 or max(a, b) > 2**28  # Such shapes need double precision.


def test_beta_keeps_its_spread_at_huge_shapes():
    law = stats.beta(1e15, 1e14)  # Normal, to within far less than the test can see.
    assert stats.kstest(betas(1e15, 1e14), stats.norm(law.mean(), law.std()).cdf).pvalue > SIGNIFICANCE


def test_extreme_beta_shapes_neither_hang_nor_give_nan():
    assert abs(betas(1e-50, 3e-50).mean() - 0.25) < 4 * np.sqrt(0.25 * 0.75 / DRAWS)
    assert np.isnan(betas(0, 1)).all()
    assert np.isnan(betas(np.nan, 1)).all()


@kernel
def single_precision(x, out):
    for i in range(len(x)):
        out[0, i], out[1, i] = float32.minus_log(x[i], 0), float32.expm1(x[i])
        out[2, i], out[3, i] = float32.sine_of_half_turns(x[i]), float32.cosine_of_half_turns(x[i])


def test_single_precision_functions_match_numpy():
    x = np.geomspace(1e-9, 20, 100_000, dtype=np.float32)
    out, exact, angles = np.zeros((4, len(x))), x.astype(float), x <= 0.5
    Call(single_precision, x, out).run()
    np.testing.assert_allclose(out[:2], [-np.log(exact), np.expm1(exact)], rtol=1e-6)
    turned = np.pi * exact[angles]
    np.testing.assert_allclose(out[2:, angles], [np.sin(turned), np.cos(turned)], rtol=0, atol=3e-7)


@kernel
def count_above(a, b, levels, counts):
    """The first row is for normal draws, and the second for Beta draws."""
    for i in range(50 * DRAWS):
        rng = Rng(arm_key(step_key(stream(np.uint64(1), 0), i // 100), i % 100), EXACT)
        draws = rng.normal(), rng.beta(a, b)
        for row in range(2):
            for column in range(levels.shape[1]):
                counts[row, column] += draws[row] > levels[row, column]


@pytest.mark.slow
@pytest.mark.parametrize(("a", "b"), [(1.0, 1.0), (1.0, 12.0), (2.0, 5.0), (300.0, 20.0)])
def test_draws_have_the_right_tails(a, b):
    tails = np.array([1e-6, 1e-4, 0.01, 0.3, 0.5, 0.7, 0.99, 1 - 1e-4, 1 - 1e-6])
    levels, counts = np.array([stats.norm.isf(tails), stats.beta(a, b).isf(tails)]), np.zeros((2, len(tails)))
    Call(count_above, a, b, levels, counts).run()
    assert_agrees(counts / (50 * DRAWS), tails, np.sqrt(tails * (1 - tails) / (50 * DRAWS)))


@kernel
def short_functions(x, out):
    for i in range(len(x)):
        out[0, i], out[1, i] = maths.quick_exp(x[i]), float32.inverse_cube_root(np.float32(x[i]))
        out[2, i] = beta._disc(x[i])


def short(x):
    out = np.zeros((3, len(x)))
    Call(short_functions, np.array(x, float), out).run()
    return out


def test_odds_and_cube_roots_match_numpy():
    exponents, wide = np.linspace(-708, 0, 100_001), np.geomspace(1e-35, 1e35, 100_001)
    np.testing.assert_allclose(short(exponents)[0], np.exp(exponents), rtol=2e-10)
    np.testing.assert_array_equal(short([0, -710, -np.inf, np.nan])[0], [1, 0, 0, np.nan])
    np.testing.assert_allclose(short(wide)[1], 1 / np.cbrt(wide), rtol=5e-7)


def test_the_disc_is_the_share_of_proposals_that_fail():
    shapes = np.geomspace(1, 1e4, 1000)
    d = shapes - 1 / 3
    exact = np.log(2 * np.pi) / 2 + (shapes - 0.5) * np.log(d) - d - special.gammaln(shapes)
    np.testing.assert_allclose(short(shapes)[2], exact, rtol=0, atol=3e-8)
    assert 2 * exact.max() < beta._DEEPEST_DISC


@pytest.mark.slow
@pytest.mark.parametrize(("a", "b"), [(1.0, 1.0), (1.0, 3.0), (0.5, 1.0), (6.0, 2.0)])
def test_redraws_leave_no_seam_in_the_middle(a, b):
    tails = np.linspace(0.02, 0.98, 49)
    levels, counts = np.array([stats.norm.isf(tails), stats.beta(a, b).isf(tails)]), np.zeros((2, len(tails)))
    Call(count_above, a, b, levels, counts).run()
    assert stats.chisquare(-np.diff([50 * DRAWS, *counts[1][::-1], 0])).pvalue > SIGNIFICANCE


@kernel
def grid_of_words(out):
    for step in range(out.shape[1]):
        for arm in range(out.shape[2]):
            rng = Rng(arm_key(step_key(stream(np.uint64(2), 0), step), arm), EXACT)
            out[0, step, arm], out[1, step, arm] = rng.words(BETA)


def test_words_are_independent_of_their_neighbours():
    words = np.zeros((2, DRAWS // 10, 10), np.int64)
    Call(grid_of_words, words).run()
    for axis in range(3):
        here, there = (np.moveaxis(words, axis, 0)[start::2].ravel() for start in (0, 1))
        for shift in range(0, 32, 4):
            pairs = (here >> shift & 15) * 16 + (there >> shift & 15)
            assert stats.chisquare(np.bincount(pairs, minlength=256)).pvalue > SIGNIFICANCE


@kernel
def count_ruled_out(a, b, high, counts):
    """How many draws are said to fall short of their own value, and of a high one."""
    outline = beta.draw_bound(a, b)
    for i in range(5 * DRAWS):
        rng = Rng(arm_key(stream(np.uint64(3), 0), i), EXACT)
        word = rng.words(BETA)[0]
        counts[0] += beta.falls_short(outline, word, beta.bar(rng.beta(a, b)))
        counts[1] += beta.falls_short(outline, word, beta.bar(high))


SHAPES = [0.01, 0.5, 1.0, 2.0, 37.0, 1e4, 2.0**28 - 1, 1e12, 1e40]


@pytest.mark.slow
@pytest.mark.parametrize("a", SHAPES)
def test_no_draw_is_ruled_out_wrongly(a):
    for b in SHAPES:
        counts = np.zeros(2, np.int64)
        Call(count_ruled_out, a, b, 0.5, counts).run()
        assert counts[0] == 0, b


@pytest.mark.parametrize(("a", "b"), [(1.0, 1.0), (2.0, 9.0), (300.0, 20.0)])
def test_most_draws_are_ruled_out_below_a_high_quantile(a, b):
    counts = np.zeros(2, np.int64)
    Call(count_ruled_out, a, b, stats.beta(a, b).isf(0.001), counts).run()
    assert counts[1] > 0.9 * 5 * DRAWS
