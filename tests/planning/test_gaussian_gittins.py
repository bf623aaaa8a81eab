"""Gaussian Gittins indices, against published ones and a fine grid."""

import numpy as np
import pytest

from bandit_gym.planning import (
    gaussian_gittins_index,
    gaussian_gittins_table,
)

SCALED_GAUSSIAN_INDICES = {  # At n = 1, 2, 10 and 100, good to about three digits.
    0.8: [0.22582, 0.27584, 0.36525, 0.41008],
    0.9: [0.23609, 0.29485, 0.41526, 0.49266],
    0.95: [0.22263, 0.28366, 0.42458, 0.54037],
    0.99: [0.15758, 0.20830, 0.35285, 0.54864],
}


def gridded_gaussian_index(n, discount, depth, spacing):
    means = spacing * np.arange(-round(4 / spacing), round(4 / spacing) + 1)
    value = np.maximum(means, 0) / (1 - discount)
    for precision in n + np.arange(depth)[::-1]:
        spread = 1 / np.sqrt(precision * (precision + 1))
        reach = round(8 * spread / spacing)
        weights = np.exp(-0.5 * (spacing * np.arange(-reach, reach + 1) / spread) ** 2)
        extended = np.pad(value, reach, mode="reflect", reflect_type="odd")
        playing = means + discount * np.convolve(extended, weights / weights.sum(), mode="valid")
        value = np.maximum(playing, 0)
    return -np.interp(0, playing, means)


@pytest.mark.parametrize("discount", SCALED_GAUSSIAN_INDICES)
def test_published_gaussian_indices(discount):
    n = np.array([1, 2, 10, 100])
    indices = np.array([gaussian_gittins_index(count, discount) for count in n])
    assert n * np.sqrt(1 - discount) * indices == pytest.approx(SCALED_GAUSSIAN_INDICES[discount], abs=5e-4)
    assert gaussian_gittins_table(100, discount)[n - 1] == pytest.approx(indices, rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "discount", "depth"), [(2.5, 0.5, 25), (7, 0.8, 70)])
def test_gaussian_indices_match_a_fine_grid(n, discount, depth):
    expected = gridded_gaussian_index(n, discount, depth, spacing=2e-4)
    assert gaussian_gittins_index(n, discount) == pytest.approx(expected, rel=1e-6)
