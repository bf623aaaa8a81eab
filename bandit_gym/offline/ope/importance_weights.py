"""Importance weights, and what they reveal about a log's fitness for a target."""

import math
from dataclasses import dataclass

from bandit_gym.core.checks import InputError, shown
from bandit_gym.offline.ope.logs import Log
from bandit_gym.tables.table import Floats

# Pairs of a gap from 1 and a number of standard errors. A few heavy weights can make the error look small.
_REFUSED_GAPS = ((0.2, 4), (0.05, 8))
_FEW_ROWS = 100


@dataclass(frozen=True)
class ImportanceWeights:
    """`typical` is the weight of a row drawn in proportion to weight: Σw² / Σw."""

    values: Floats
    total: float
    typical: float
    notes: list[str]

    @property
    def effective_size(self) -> float:
        return self.total / self.typical


def importance_weights(log: Log, target: Floats) -> ImportanceWeights:
    """Weights average 1 only if the log could play whatever the target does, so that is checked."""
    values = target / log.propensities
    rows, total, squares = len(values), float(values.sum()), float(values @ values)
    mean = total / rows
    error, gap = math.sqrt(max(squares / rows - mean**2, 0) / rows), abs(mean - 1)
    never_explored = mean < 1 - 1e-9 and log.propensities.min() == 1
    if never_explored or any(gap > max(least, errors * error) for least, errors in _REFUSED_GAPS):
        cause = (
            "the logging policy seldom or never tried what the target would do, as with a deterministic one"
            if mean < 1
            else "the log plays the target's actions more often than its propensities say"
        )
        raise InputError(
            f"the mean importance weight is {mean:.3g}, far {'below' if mean < 1 else 'above'} 1, so any "
            f"estimate would be biased: {cause}. Use a randomised log, with each action's true propensity "
            f"and one spelling for each of its arms, {shown(log.arms)}"
        )
    weights = ImportanceWeights(values, total, squares / total, [])
    if gap > max(3 * error, 1e-3):
        weights.notes.append(
            f"the mean weight is {mean:.3g} ± {2 * error:.2g} and should be 1; check the propensities"
        )
    if weights.effective_size < _FEW_ROWS:
        weights.notes.append(f"the log is worth only about {weights.effective_size:.0f} rows of the target's")
    return weights
