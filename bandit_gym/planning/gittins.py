"""Discounted Gittins indices of Bernoulli arms with Beta posteriors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.lanes import Array
from bandit_gym.planning.calibration import calibrate, endless
from bandit_gym.planning.memory import require_memory

MAX_DISCOUNT = 0.99999
MAX_PULLS = 10**6


def gittins_index(alpha: float, beta: float, discount: float, tolerance: float = 1e-8) -> float:
    """The sure reward a step that is worth as much as a Beta(α, β) arm (Gittins and Jones, 1974).

    The result is at most `tolerance` below the true index, and never above it.

    >>> round(gittins_index(1, 1, discount=0.9), 5)
    0.70289
    """
    lookahead = endless(checked_discount(discount), 0, checked_tolerance(tolerance))
    return float(calibrate(*checked_shapes(alpha, beta), 1, lookahead)[0])


def gittins_table(pulls: int, discount: float, prior: ArrayLike = (1, 1), tolerance: float = 1e-5) -> Array:
    """`gittins_index` after up to `pulls` pulls, as `[successes, failures]`, and NaN beyond them.

    >>> gittins_table(1, discount=0.9).round(4).tolist()
    [[0.7029, 0.5001], [0.8001, nan]]
    """
    pulls = checks.whole("pulls", pulls, 0, MAX_PULLS)
    lookahead = endless(checked_discount(discount), pulls, checked_tolerance(tolerance))
    alpha, beta = checks.beta_prior(prior, 1)[0]
    require_memory(
        f"a table for {pulls:,} pulls", 28 * (pulls + 1) ** 2, "use gittins_index for single states"
    )
    table = np.full((pulls + 1, pulls + 1), np.nan)
    pulled, successes = np.tril_indices(pulls + 1)
    table[successes, pulled - successes] = calibrate(alpha, beta, pulls + 1, lookahead)
    return table


def checked_discount(discount: Any) -> float:
    try:
        return checks.number("discount", discount, 0, MAX_DISCOUNT)
    except InputError:
        raise InputError(
            f"discount is {shown(discount)}; a Gittins index needs a discount below 1, from 0 to "
            f"{MAX_DISCOUNT}. With no discount, use FiniteHorizonGittins or finite_horizon_gittins_index"
        ) from None


def checked_tolerance(tolerance: Any) -> float:
    return checks.number("tolerance", tolerance, 1e-12, 0.1)


def checked_shapes(alpha: Any, beta: Any) -> tuple[float, float]:
    return checks.positive("alpha", alpha, 1e15), checks.positive("beta", beta, 1e15)
