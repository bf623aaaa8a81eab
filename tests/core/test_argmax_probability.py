"""The probability of scoring highest, against closed forms and SciPy's adaptive quadrature."""

import numpy as np
import pytest
from scipy import integrate, stats

from bandit_gym.core.argmax_probability import (
    Distributions,
    argmax_probabilities,
    beta_argmax_and_maximum,
    beta_quadrature,
)


def scores(family, shapes, location=0.0, scale=1.0):
    *shapes, location, scale = np.array(np.broadcast_arrays(*shapes, location, scale), float)
    return Distributions(family, np.reshape(shapes, (-1, len(scale))), location, scale)


def by_adaptive_quadrature(distributions):
    """Integrates SciPy's distribution functions over each arm's quantiles, and so needs no density."""
    family, shapes, location, scale = distributions
    arms = getattr(stats, family)(*shapes, location, scale)
    others = ~np.eye(len(scale), dtype=bool)

    def others_below(level):
        return arms.cdf(arms.ppf(level)[:, None]).prod(axis=1, where=others)

    return integrate.quad_vec(others_below, 0, 1, epsabs=1e-10, epsrel=0)[0]


CASES = {
    "betas": scores("beta", [[4000, 410, 1], [6000, 590, 1]]),
    "betas with poles": scores("beta", [[0.5, 0.3, 7], [0.5, 2, 9]]),
    "shifted betas": scores("beta", [[1, 1, 2.5], [1, 3, 1.5]], [0, 0.2, -0.3], [1, 2, 1.5]),
    "scaled betas with poles": scores("beta", [[0.5, 0.5], [1.5, 2.5]], 0, [1, 1.7]),
    "heavy tails": scores("t", [[1, 2, 30]], [0, 1, 2], [1, 0.1, 3]),
    "nearly normal": scores("t", [[1e9, 1e5]], [0, 1], [1, 2]),
    "normals": scores("norm", [], [0, 0.5, -1, -40], [1, 0.05, 4, 1]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_against_adaptive_quadrature(name):
    expected = by_adaptive_quadrature(CASES[name])
    np.testing.assert_allclose(argmax_probabilities(CASES[name]), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("scale", [1, 1e-3, 1e-7, 1e6])
def test_two_normals_of_any_scale(scale, offset):
    found = argmax_probabilities(scores("norm", [], [offset, offset + 1], [1, scale]))
    assert found[1] == pytest.approx(stats.norm.cdf(1 / np.hypot(1, scale)), abs=1e-8)


@pytest.mark.parametrize(
    "alpha",
    [[1e-6, 3e-6], [0.01, 1, 50], [1e8, 3e7, 1], [1e12, 2e12], np.arange(1, 2001), np.logspace(-6, 8, 40)],
)
def test_betas_that_are_powers_of_a_uniform(alpha):
    """Beta(α, 1) has the distribution function xᵅ, so the highest of several is Beta(Σα, 1)."""
    alpha = np.array(alpha, float)
    probabilities, maximum = beta_argmax_and_maximum(alpha, np.ones_like(alpha))
    np.testing.assert_allclose(probabilities, alpha / alpha.sum(), rtol=0, atol=1e-12)
    assert maximum == pytest.approx(alpha.sum() / (alpha.sum() + 1), abs=1e-12)


@pytest.mark.parametrize("trials", [3, 1e3, 3.5e6, 1e12])
@pytest.mark.parametrize("rate", [1e-3, 0.5, 0.9])
def test_a_sharp_beta_beats_a_uniform_with_its_mean(trials, rate):
    probabilities, _ = beta_argmax_and_maximum(*np.array([[trials * rate, 1], [trials * (1 - rate), 1]]))
    assert probabilities[0] == pytest.approx(rate, abs=1e-10)


def test_a_sharp_arm_keeps_its_tail_wherever_the_edges_fall():
    random = np.random.default_rng(0)
    for location, scale in zip(random.normal(size=300), 10 ** random.uniform(-6, -2, 300), strict=True):
        found = argmax_probabilities(scores("norm", [], [0, location], [1, scale]))
        assert found[1] == pytest.approx(stats.norm.cdf(location / np.hypot(1, scale)), abs=1e-10)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("arms", [2, 7, 500])
def test_one_table_serves_many_sets_of_arms(arms, mirrored):
    shapes, ones = np.logspace(-6, 8, 57), np.ones(57)
    rows = np.random.default_rng(0).integers(57, size=(300, arms))
    if mirrored:  # Of two, Beta(1, β) is the higher when its mirror image is the lower.
        rows = rows[:, :2]
    table = beta_quadrature(*((ones, shapes) if mirrored else (shapes, ones)), rows[0])
    shares = shapes[rows] / shapes[rows].sum(axis=1, keepdims=True)
    expected = 1 - shares if mirrored else shares
    np.testing.assert_allclose(table.argmax_probabilities(rows), expected, rtol=0, atol=1e-12)


def test_sure_scores_split_their_ties():
    assert argmax_probabilities(scores("", [], [2, 1, 2], 0)).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    "distributions",
    [
        scores("norm", [], [0, 1], [1, 0]),
        scores("norm", [], [0, np.nan], 1),
        scores("t", [[0.01, 0.02]]),
        scores("beta", [[1, 1], [0.01, 0.01]], 0, [1, 2]),
        scores("beta", [[1e-200, 2e-200], [1, 1]]),
    ],
)
def test_what_floating_point_cannot_resolve_gets_no_answer(distributions):
    assert argmax_probabilities(distributions) is None


@pytest.mark.parametrize("name", ["shifted betas", "heavy tails", "normals"])
def test_quantiles_and_densities_agree(name):
    distributions = CASES[name].of([1])
    low, high = distributions.quantiles(np.array([0.1, 0.7]))[0]
    assert integrate.quad(lambda x: distributions.call("pdf", x).item(), low, high)[0] == pytest.approx(0.6)
