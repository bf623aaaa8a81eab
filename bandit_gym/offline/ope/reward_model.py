"""A ridge regression of the reward for each arm, cross-fitted: no row is predicted from its own fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_gym.core.checks import InputError
from bandit_gym.offline.ope.logs import Log
from bandit_gym.tables.features import FeatureEncoder
from bandit_gym.tables.table import Codes, Floats

FOLDS = 5

_RIDGES = (1.0, 30.0, 1e3, 3e4)
_INTERCEPT_RIDGE = 0.1
_CELLS_A_CHUNK = 1 << 17
_FEWEST_ROWS_A_CHUNK = 1 << 14
_MOST_MOMENTS = 50_000_000


@dataclass(frozen=True)
class Predictions:
    """For each row, the target's predicted reward and the error on the logged action.

    `influence` is the weight with which the row's reward enters the sum of `expected`.
    """

    expected: Floats
    residuals: Floats
    influence: Floats


class RewardModel:
    """Passes over the log in chunks, so that the features of all rows never exist at once."""

    def __init__(self, log: Log, features: FeatureEncoder | None, random: np.random.Generator) -> None:
        self._log, self._features = log, features
        self._arms, self._dim = len(log.arms), len(features.names) if features else 1
        if FOLDS * self._arms * self._dim**2 > _MOST_MOMENTS:
            raise InputError(
                f"a reward model of {self._dim:,} features for each of {self._arms:,} arms is too large; "
                "give fewer context columns, and check the action column"
            )
        self._folds = random.integers(FOLDS, size=len(log), dtype=np.uint8)

    def predict(self, probabilities: Any) -> Predictions:
        """`probabilities` is as in `TargetPolicy`."""
        gram, moment, target_features = self._moments(probabilities)
        coefficients, ridge = _cross_fit(gram, moment)
        influence_coefficients = np.linalg.solve(gram.sum(axis=0) + ridge, target_features[..., None])[..., 0]
        by_arm = coefficients.transpose(1, 0, 2).reshape(self._arms, -1)
        by_cell = coefficients.reshape(-1, self._dim)
        out = Predictions(*np.empty((3, len(self._log))))
        for rows, x, cells in self._chunks():
            folds = self._folds[rows].astype(np.intp)
            if probabilities.shape[0] > 1:
                folds += FOLDS * np.arange(len(x))
            mixed = (_part(probabilities, rows) @ by_arm).reshape(-1, self._dim)
            out.expected[rows] = _dot(x, mixed, folds)
            out.residuals[rows] = self._log.rewards[rows] - _dot(x, by_cell, cells)
            out.influence[rows] = _dot(x, influence_coefficients, self._log.actions[rows])
        return out

    def _chunks(self) -> Iterator[tuple[slice, Floats, Codes]]:
        """Rows, their features, and their cells, each of which is one arm in one fold."""
        size = max(_CELLS_A_CHUNK // self._dim, _FEWEST_ROWS_A_CHUNK)
        for start in range(0, len(self._log), size):
            rows = slice(start, start + size)
            cells = self._folds[rows].astype(np.intp) * self._arms + self._log.actions[rows]
            yield rows, self._features.matrix(rows) if self._features else np.ones((len(cells), 1)), cells

    def _moments(self, probabilities: Any) -> tuple[Floats, Floats, Floats]:
        """Σxxᵀ and Σxr by fold and arm, and by arm the Σx that the target would meet."""
        count, dim = FOLDS * self._arms, self._dim
        gram, moment, target_features = (
            np.zeros((count, dim, dim)),
            np.zeros((count, dim)),
            np.zeros((self._arms, dim)),
        )
        for rows, x, cells in self._chunks():
            met = x if probabilities.shape[0] > 1 else x.sum(axis=0, keepdims=True)
            target_features += _part(probabilities, rows).T @ met
            sizes, rewards = np.bincount(cells, minlength=count), self._log.rewards[rows]
            if dim == 1:
                gram[:, 0, 0] += sizes
                moment[:, 0] += np.bincount(cells, rewards, count)
                continue
            order, ends = np.argsort(cells.astype(np.min_scalar_type(count)), kind="stable"), sizes.cumsum()
            x, rewards = x.take(order, axis=0), rewards[order]
            for cell in np.flatnonzero(sizes):
                own = slice(ends[cell] - sizes[cell], ends[cell])
                gram[cell] += x[own].T @ x[own]
                moment[cell] += rewards[own] @ x[own]
        return gram.reshape(FOLDS, -1, dim, dim), moment.reshape(FOLDS, -1, dim), target_features


def _cross_fit(gram: Floats, moment: Floats) -> tuple[Floats, Floats]:
    """Coefficients by fold and arm, shrunk towards the mean reward by the ridge that predicts best."""
    other_gram, other_moment = gram.sum(axis=0) - gram, moment.sum(axis=0) - moment
    mean = other_moment[..., 0].sum(axis=1) / np.maximum(other_gram[..., 0, 0].sum(axis=1), 1)
    other_moment[..., 0] += _INTERCEPT_RIDGE * mean[:, None]
    fits = []
    for strength in _RIDGES:
        ridge = np.diag([_INTERCEPT_RIDGE, *[strength] * (gram.shape[-1] - 1)])
        coefficients = np.linalg.solve(other_gram + ridge, other_moment[..., None])
        # The constant Σr² is left out.
        held_out_error = (coefficients * (gram @ coefficients - 2 * moment[..., None])).sum()
        fits.append((held_out_error, coefficients[..., 0], ridge))
    return min(fits, key=lambda fit: fit[0])[1:]


def _part(probabilities: Any, rows: slice) -> Any:
    return probabilities[rows] if probabilities.shape[0] > 1 else probabilities


def _dot(x: Floats, coefficients: Floats, which: Codes) -> Floats:
    """Each row of features times its own row of coefficients."""
    return np.asarray(np.einsum("ij,ij->i", x, coefficients.take(which, axis=0)))
