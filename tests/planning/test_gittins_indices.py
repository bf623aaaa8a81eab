"""Gittins indices, against published tables and unpruned bisection."""

import numpy as np
import pytest

from bandit_gym.core.checks import InputError
from bandit_gym.planning import (
    FiniteHorizonTable,
    finite_horizon_gittins_index,
    gaussian_gittins_index,
    gittins_index,
    gittins_table,
)

BETA_ARMS = [(1, 1), (2, 1), (1, 2), (5, 5), (10, 2)]
BETA_INDICES = {
    0.8: [0.64131, 0.75963, 0.44296, 0.54306, 0.85645],
    0.9: [0.70289, 0.80006, 0.50013, 0.56763, 0.86949],
    0.95: [0.76143, 0.83814, 0.56011, 0.59575, 0.88381],
    0.99: [0.86986, 0.91018, 0.70054, 0.66972, 0.91826],
}
AWKWARD_ARMS = [(1, 1), (0.01, 0.02), (0.5, 40), (300, 1), (250.5, 310), (1e6, 2e6)]


def bisected_index(alpha, beta, discount, depth):
    low, high = 0.0, 1.0
    for _ in range(38):
        sure, gain = (low + high) / 2, np.zeros(depth + 1)
        for pulls in reversed(range(depth)):
            mean = (alpha + np.arange(pulls + 1)) / (alpha + beta + pulls)
            gain = np.maximum(mean - sure + discount * (mean * gain[1:] + (1 - mean) * gain[:-1]), 0)
        low, high = (sure, high) if gain[0] > 0 else (low, sure)
    return low


@pytest.mark.parametrize("discount", BETA_INDICES)
def test_known_beta_indices(discount):
    table = gittins_table(10, discount)
    expected = pytest.approx(BETA_INDICES[discount], abs=1e-5)
    assert [gittins_index(*arm, discount) for arm in BETA_ARMS] == expected
    assert [table[alpha - 1, beta - 1] for alpha, beta in BETA_ARMS] == expected


def test_published_four_digit_indices():
    indices = [gittins_index(*arm, 0.9) for arm in [(3, 1), (2, 2), (1, 3), (3, 3)]]
    assert np.round(indices, 4).tolist() == [0.8452, 0.6346, 0.3796, 0.6010]


@pytest.mark.parametrize("arm", AWKWARD_ARMS)
@pytest.mark.parametrize("tolerance", [1e-3, 1e-8])
def test_an_index_lies_within_its_tolerance_below_the_truth(arm, tolerance):
    assert -1e-11 < bisected_index(*arm, 0.9, 270) - gittins_index(*arm, 0.9, tolerance) < tolerance
    assert (
        -1e-11 < bisected_index(*arm, 1, 150) - finite_horizon_gittins_index(*arm, 150, tolerance) < tolerance
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pulls", "discount", "prior", "tolerance"),
    [(100, 0.99, (1, 1), 1e-5), (120, 0.7, (0.1, 2.5), 1e-2), (0, 0.5, (3, 1), 1e-7), (9, 0, (1, 2), 1e-5)],
)
def test_every_entry_of_a_table_is_within_its_tolerance(pulls, discount, prior, tolerance):
    table = gittins_table(pulls, discount, prior, tolerance)
    for (wins, losses), index in np.ndenumerate(table):
        if wins + losses > pulls:
            assert np.isnan(index)
        else:
            assert -1e-8 < gittins_index(prior[0] + wins, prior[1] + losses, discount) - index < tolerance


@pytest.mark.slow
@pytest.mark.parametrize(("horizon", "prior"), [(1, (1, 1)), (30, (1, 1)), (170, (0.2, 0.5)), (1000, (1, 1))])
def test_the_finite_horizon_table_is_within_its_tolerance(horizon, prior):
    table, rng = FiniteHorizonTable(horizon, prior), np.random.default_rng(0)
    assert table.nbytes < 50e6
    for pulls in range(horizon):
        most = horizon - pulls
        for steps_left in {1, min(2, most), min(3, most), int(most ** rng.random()), most}:
            wins = int(rng.integers(pulls + 1))
            index = finite_horizon_gittins_index(prior[0] + wins, prior[1] + pulls - wins, steps_left)
            assert table.index(wins, pulls - wins, steps_left) == pytest.approx(index, abs=5e-4)


def test_with_no_future_an_index_is_the_mean():
    assert gittins_index(1, 3, 0) == pytest.approx(0.25, abs=1e-15)
    assert finite_horizon_gittins_index(1, 3, 1) == pytest.approx(0.25, abs=1e-15)
    assert gaussian_gittins_index(3, 0) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gittins_index(1, 1, 1), "below 1.*FiniteHorizonGittins"),
        (lambda: gittins_table(5, 1.0), "below 1"),
        (lambda: gaussian_gittins_index(1, 1), "below 1"),
        (lambda: gittins_index(0, 1, 0.9), "alpha is 0; give a positive"),
        (lambda: gittins_index(1, float("nan"), 0.9), "beta is nan"),
        (lambda: gittins_index(1, 1, 0.9, tolerance=0), "tolerance"),
        (lambda: gittins_table(5, 0.9, prior=(1, -1)), "positive"),
        (lambda: gaussian_gittins_index(0, 0.9), "n is 0"),
        (lambda: finite_horizon_gittins_index(1, 1, 0), "steps_left"),
        (lambda: FiniteHorizonTable(10).index(3, 3, 5), "steps_left is 5"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
