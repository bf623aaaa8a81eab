"""The probability that each Beta arm has the highest mean, for every state within some pulls."""

import numpy as np

from bandit_gym.core.argmax_probability import beta_argmax_and_maximum, beta_quadrature
from bandit_gym.core.checks import InputError
from bandit_gym.core.lanes import Array
from bandit_gym.planning.memory import require_memory

_SMALLEST_SHAPE, _LARGEST_SHAPE = 1e-6, 1e8
_BYTES_A_POSTERIOR = 50_000  # Several working arrays of about a thousand nodes.


class BestArmChances:
    """Tabulates the posteriors within `pulls` pulls of each arm's (α, β), to answer for many counts."""

    def __init__(self, posterior: Array, pulls: int) -> None:
        _require_moderate_shapes(posterior)
        priors, prior_of_arm = np.unique(posterior, axis=0, return_inverse=True)
        rows_a_prior = (pulls + 1) * (pulls + 2) // 2
        size = _BYTES_A_POSTERIOR * (len(priors) * rows_a_prior + len(posterior) // 5)
        require_memory(f"the chance of being best over {pulls:,} pulls", size, "simulate with evaluate")
        pulled, successes = np.tril_indices(pulls + 1)
        alpha, beta = priors[:, :1] + successes, priors[:, 1:] + (pulled - successes)
        self._first_rows = prior_of_arm.ravel() * rows_a_prior
        self._quadrature = beta_quadrature(alpha.ravel(), beta.ravel(), self._first_rows)

    def __call__(self, counts: Array) -> Array:
        """Each arm's chance, for each row of [successes₁, failures₁, …]."""
        successes, pulls = counts[:, 0::2], counts[:, 0::2] + counts[:, 1::2]
        return self._quadrature.argmax_probabilities(self._first_rows + pulls * (pulls + 1) // 2 + successes)


def expected_best(posterior: Array) -> float:
    """The expectation of the highest mean."""
    _require_moderate_shapes(posterior)
    arms = len(posterior)
    require_memory(f"the expected best of {arms:,} arms", _BYTES_A_POSTERIOR * arms, "give fewer arms")
    return beta_argmax_and_maximum(posterior[:, 0], posterior[:, 1])[1]


def _require_moderate_shapes(posterior: Array) -> None:
    if posterior.min() < _SMALLEST_SHAPE or posterior.max() > _LARGEST_SHAPE:
        raise InputError(
            f"α and β run from {posterior.min():g} to {posterior.max():g}; the chance of being best "
            f"is exact only from {_SMALLEST_SHAPE:g} to {_LARGEST_SHAPE:g}"
        )
