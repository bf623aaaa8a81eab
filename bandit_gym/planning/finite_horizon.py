"""Finite-horizon Gittins indices: the calibration of Bradt, Johnson and Karlin (1956), undiscounted.

A pull moves a step from the steps left to the arm's pulls, so their sum, the arm's span, stays the
same, and each span is a problem of its own. A table solves every short span and a geometric series
of long ones. Between those, an index is close to linear in the root of the steps left.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_gym.core import checks
from bandit_gym.core.jit.kernel import compiled
from bandit_gym.core.lanes import Array, Shared
from bandit_gym.planning.calibration import calibrate, cell, finite
from bandit_gym.planning.gittins import MAX_PULLS, checked_shapes, checked_tolerance
from bandit_gym.planning.memory import require_memory

_SPAN_RESOLUTION = 24  # Solved spans differ by at most one part in this many.
_TOLERANCE_A_STEP, _TOLERANCE = 1e-6, 3e-4  # Short spans are cheap to solve more finely.


def finite_horizon_gittins_index(
    alpha: float, beta: float, steps_left: int, tolerance: float = 1e-8
) -> float:
    """The sure reward a step that is worth as much as a Beta(α, β) arm and the freedom to retire.

    The result is at most `tolerance` below the true index, and never above it.

    >>> round(9 * finite_horizon_gittins_index(1, 1, steps_left=2), 6)
    5.0
    """
    lookahead = finite(checks.whole("steps_left", steps_left, 1, MAX_PULLS), checked_tolerance(tolerance))
    return float(calibrate(*checked_shapes(alpha, beta), 1, lookahead)[0])


@compiled
class SolvedSpans(NamedTuple):
    """The indices of the solved spans, for each of some priors."""

    priors: Shared
    indices: Shared  # [prior, the span's start + the state's cell]
    spans: Shared
    starts: Shared
    solved_below: Shared  # For any span, the position of the longest solved one within it.

    def interpolate(self, prior: int, successes: int, pulls: int, steps_left: int) -> float:
        below, place = self.solved_below[pulls + steps_left], cell(successes, pulls)
        fewer, more = self.spans[below] - pulls, self.spans[below + 1] - pulls
        # Where the arm has outrun the shorter span, the other known point is the last step.
        alpha, beta = self.priors[prior, 0], self.priors[prior, 1]
        mean = (alpha + successes) / (alpha + beta + pulls)
        low = self.indices[prior, self.starts[below] + place] if fewer > 1 else mean
        high = self.indices[prior, self.starts[below + 1] + place]
        root = math.sqrt(max(fewer, 1))
        return float(low + (high - low) * (math.sqrt(steps_left) - root) / (math.sqrt(more) - root))


class FiniteHorizonTable:
    """`finite_horizon_gittins_index`, to 5e-4, for every state that an arm can reach within a horizon.

    >>> table = FiniteHorizonTable(horizon=10)
    >>> round(table.index(successes=0, failures=0, steps_left=2), 3)
    0.556
    """

    def __init__(self, horizon: int, prior: ArrayLike = (1, 1)) -> None:
        self.horizon = checks.whole("horizon", horizon, 1, checks.MAX_HORIZON)
        self._solved = solved_spans(self.horizon, checks.beta_prior(prior, 1))

    def index(self, successes: int, failures: int, steps_left: int) -> float:
        successes = checks.whole("successes", successes, 0, self.horizon - 1)
        pulls = successes + checks.whole("failures", failures, 0, self.horizon - 1 - successes)
        steps_left = checks.whole("steps_left", steps_left, 1, self.horizon - pulls)
        return self._solved.interpolate(0, successes, pulls, steps_left)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._solved)


def solved_spans(horizon: int, priors: Array) -> SolvedSpans:
    return _solve(horizon, tuple(map(tuple, priors.tolist())))


@lru_cache(maxsize=2)  # Agents are often made many times over, one for each run.
def _solve(horizon: int, priors: tuple[tuple[float, float], ...]) -> SolvedSpans:
    spans = [horizon]
    while spans[0] > 1:
        spans.insert(0, spans[0] - max(spans[0] // _SPAN_RESOLUTION, 1))
    sizes = [cell(0, span) for span in spans]
    require_memory(
        f"the finite-horizon Gittins table for {horizon:,} steps",
        4 * len(priors) * sum(sizes) + 40 * sizes[-1],
        "use Gittins with a discount near 1, or BetaThompson",
    )
    starts = np.cumsum([0, *sizes])
    indices = np.empty((len(priors), starts[-1]), np.float32)
    for row, (alpha, beta) in zip(indices, priors, strict=True):
        for span, start, size in zip(spans, starts, sizes, strict=False):
            lookahead = finite(span, min(span * _TOLERANCE_A_STEP, _TOLERANCE))
            row[start : start + size] = calibrate(alpha, beta, span, lookahead)
    indices.flags.writeable = False
    # A last entry that repeats the longest span's indices gives that span a neighbour above.
    starts[-1] = starts[-2]
    solved_below = np.searchsorted(spans, np.arange(horizon + 1), side="right") - 1
    return SolvedSpans(np.array(priors), indices, np.array([*spans, horizon + 1]), starts, solved_below)
