"""Traffic allocation for A/B tests, from the trials and successes of each variant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import printable
from bandit_gym.offline.ab_testing import allocation_plot
from bandit_gym.offline.ab_testing.posteriors import ABTest, analyse_test
from bandit_gym.tables.table import Codes, Floats, Table, read_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_TRIALS = 10**12

_PRIOR_RANGE = (0.01, 1e9)
_MOSTLY = 0.9  # Running totals may dip now and then, when counts are corrected.


@dataclass(frozen=True)
class Allocation:
    """The posteriors of each test, sorted by its group's name."""

    tests: list[ABTest]
    prior: tuple[float, float]
    notes: list[str]

    def summary(self) -> "pd.DataFrame":
        """A row for each variant of each test."""
        import pandas as pd

        return pd.DataFrame([{"group": test.group, **row} for test in self.tests for row in test.rows()])

    def as_dict(self) -> dict[str, Any]:
        tests = [{"group": test.group, "variants": test.rows()} for test in self.tests]
        return {"prior": self.prior, "tests": tests, "notes": self.notes}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """One test's posteriors, or how far each of several tests is from a decision."""
        return allocation_plot.plot(self.tests, ax)

    def __str__(self) -> str:
        key = (
            f"rate: the posterior mean, from the prior Beta({self.prior[0]:g}, {self.prior[1]:g}). "
            "best: the chance of having the highest rate.\n"
            "expected loss: the rate given up by settling on the variant now. "
            "share: its part of the next traffic, by Thompson sampling."
        )
        notes = [f"Note: {printable(note)}" for note in self.notes]
        return "\n\n".join([*map(str, self.tests), "\n".join([key, *notes])])


def allocate(
    data: Any,
    *,
    trials: str,
    successes: str,
    variant: str | None = None,
    group: str | None = None,
    prior: Sequence[float] = (1, 1),
    running_totals: bool | None = None,
    **reading: Any,
) -> Allocation:
    """Each variant's posterior, chance of being best, expected loss and share of the next traffic.

    Args:
        data: a path or a data frame. `reading` takes the `header`, `encoding` and `decimal` of `read_table`.
        trials, successes: columns of counts.
        variant: a column of names; rows of one name are added up. By default each row is a variant.
        group: a column that separates tests.
        prior: the (α, β) of every rate's Beta prior.
        running_totals: whether a variant's rows each include the earlier ones, so that only the largest
            counts. It must be given where they look as if they do.

    >>> test = allocate({"n": [1, 0], "won": [1, 0]}, trials="n", successes="won").tests[0]
    >>> test.chance_best.round(6).tolist()
    [0.666667, 0.333333]
    """
    pair = checks.array("prior", prior, 1, *_PRIOR_RANGE).tolist()
    if len(pair) != 2:
        raise InputError(f"prior is {shown(prior)}; give a pair (α, β)")
    wanted = [name for name in (trials, successes, variant, group) if name is not None]
    table = read_table(data, wanted, **reading)
    if len(table.columns) < len(wanted):
        raise InputError("a column is given twice among the trials, successes, variant and group")
    n_trials, n_successes = _counts(table, table.name(trials)), _counts(table, table.name(successes))
    table.refuse(table.name(successes), n_successes > n_trials, "there cannot be more successes than trials")
    groups, group_names = (
        (np.zeros(len(table), int), [None]) if group is None else table.categories(table.name(group))
    )
    variants: Codes
    if variant is None:
        variants, names = np.arange(len(table)), [f"row {table.row(place)}" for place in range(len(table))]
    else:
        variants, names = table.categories(table.name(variant))

    cells, row_cells = np.unique(groups.astype(np.int64) * len(names) + variants, return_inverse=True)
    n_trials, n_successes = _by_variant(table, row_cells, n_trials, n_successes, running_totals)
    labels = [names[position] for position in cells % len(names)]
    starts = np.searchsorted(cells // len(names), np.arange(len(group_names) + 1))
    tests = [
        analyse_test(name, labels[start:end], n_trials[start:end], n_successes[start:end], pair)
        for name, start, end in zip(group_names, starts[:-1], starts[1:], strict=True)
    ]
    if single := sum(len(test.variant) == 1 for test in tests):
        table.notes.append(f"tests with a single variant, which is best by default: {single:,}")
    return Allocation(tests, (pair[0], pair[1]), table.notes)


def _counts(table: Table, name: str) -> Floats:
    values = table.numbers(name, counts=True)
    bad = (values < 0) | (values > MOST_TRIALS) | (values % 1 != 0)
    table.refuse(name, bad, f"give a whole number from 0 to {MOST_TRIALS:,}")
    return values


def _by_variant(
    table: Table, variants: Codes, n_trials: Floats, n_successes: Floats, running_totals: bool | None
) -> tuple[Floats, Floats]:
    """The trials and successes of each variant, from those of its rows."""
    if running_totals is not None:
        checks.flag("running_totals", running_totals)
    if (count := int(variants.max()) + 1) == len(table):
        order = np.argsort(variants)
        return n_trials[order], n_successes[order]
    if running_totals:
        table.notes.append(f"each variant's row with the most trials was used: {count:,} of {len(table):,}")
        largest = np.lexsort((n_successes, n_trials, variants))[np.bincount(variants).cumsum() - 1]
        return n_trials[largest], n_successes[largest]
    if running_totals is None and _look_like_running_totals(variants, n_trials, n_successes):
        raise InputError(
            "the rows of each variant grow as running totals do, and adding those up would count trials "
            "twice; give --running-totals (running_totals=True) to use each variant's largest row, or "
            "--no-running-totals (running_totals=False) to add the rows up"
        )
    table.notes.append(f"rows of one variant were added up: {len(table):,} rows make {count:,}")
    return np.bincount(variants, n_trials).astype(float), np.bincount(variants, n_successes).astype(float)


def _look_like_running_totals(variants: Codes, n_trials: Floats, n_successes: Floats) -> bool:
    """Successes and failures both rise from row to row, or both fall where the newest row comes first."""
    order = np.argsort(variants, kind="stable")
    steps = np.diff(np.stack([n_successes, n_trials - n_successes])[:, order])[
        :, np.diff(variants[order]) == 0
    ]
    changes = steps[:, steps.any(axis=0)]
    return changes.size > 0 and any((sign * changes >= 0).all(axis=0).mean() >= _MOSTLY for sign in (1, -1))
