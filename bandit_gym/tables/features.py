"""Turns a table's columns into the features of a linear model, and says what became of each."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import printable
from bandit_gym.tables.table import Codes, Floats, Table, read_table

MOST_FEATURES = 1000
MOST_CLASSES = 1000

_MOST_LEVELS = 50  # Features from one column of categories.
_LEVEL_BUDGET = 250  # Features from all of them, unless two for each are more.
_FEW_VALUES = 20
_MOSTLY_NUMBERS = 0.8
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[^a-z])(id|index|key))$|[a-z]I[dD]$")


@dataclass(frozen=True)
class _Numbers:
    names: list[str]
    values: Floats

    def write(self, out: Floats, rows: slice) -> None:
        out[:] = self.values[rows]


@dataclass(frozen=True)
class _Categories:
    names: list[str]
    codes: Codes

    def write(self, out: Floats, rows: slice) -> None:
        out[np.arange(len(out)), self.codes[rows]] = 1.0


class FeatureEncoder:
    """An intercept, standardised numbers and one-hot categories, which are laid out only on demand."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self._length = len(table)
        numeric = {name: is_numeric(table, name) for name in columns}
        levels = min(_MOST_LEVELS, max(2, _LEVEL_BUDGET // max(1, list(numeric.values()).count(False))))
        outcomes = {
            name: _from_numbers(table, name) if numeric[name] else _from_categories(table, name, levels)
            for name in columns
        }
        self._blocks = [block for block, _ in outcomes.values() if block]
        self.names = ["intercept", *(name for block in self._blocks for name in block.names)]
        self.report = [f"{printable(name)}: {description}" for name, (_, description) in outcomes.items()]
        if len(self.names) > MOST_FEATURES:
            raise InputError(
                f"the columns make {len(self.names):,} features, and the limit is {MOST_FEATURES:,}; "
                "leave some columns out"
            )

    def matrix(self, rows: slice = slice(None)) -> Floats:
        out = np.zeros((len(range(self._length)[rows]), len(self.names)))
        out[:, 0], start = 1.0, 1
        for block in self._blocks:
            block.write(out[:, start : start + len(block.names)], rows)
            start += len(block.names)
        return out


def is_numeric(table: Table, name: str) -> bool:
    """Measurements with a stray word count as numbers, so that the word is refused and not encoded."""
    share = table.number_share(name)
    if share == 1 or share < _MOSTLY_NUMBERS:
        return share == 1
    return len(table.categories(name, missing=True)[1]) > _FEW_VALUES


def _from_numbers(table: Table, name: str) -> tuple[_Numbers | None, str]:
    values = table.numbers(name, missing=True)
    missing = np.isnan(values)
    known = values[~missing]
    if not len(known):
        return None, "left out, as it is empty"
    if len(known) > _FEW_VALUES:
        if known[0] in (0, 1) and (np.diff(known) == 1).all():
            return None, "left out, as it only counts the rows"
        if _IDENTIFIER_NAME.search(name) and 2 * len(np.unique(known)) > len(known):
            return None, "left out, as it looks like an identifier"
    features, description = {}, "constant"
    if known.min() < known.max() and (deviation := known.std()) > 0:
        features[name] = np.where(missing, 0.0, (values - known.mean()) / deviation)
        description = f"numbers, standardised from mean {known.mean():.6g} and deviation {deviation:.6g}"
    if missing.any():
        features[f"{name} is missing"] = missing.astype(np.float64)
        description += f"; {missing.sum():,} missing, set to the mean and flagged by one more feature"
    if not features:
        return None, "left out, as it is constant"
    return _Numbers(list(features), np.column_stack(list(features.values()))), description


def _from_categories(table: Table, name: str, most: int) -> tuple[_Categories | None, str]:
    codes, levels = table.categories(name, missing=True)
    if len(levels) == 1:
        return None, f"left out, as it is {'constant' if levels[0] else 'empty'}"
    if len(levels) > max(_FEW_VALUES, len(codes) / 2):
        return None, f"left out, as its {len(levels):,} different values look like identifiers"
    names = [f"{name}={level or '(empty)'}" for level in levels]
    description = f"{len(levels):,} categories" + (", empty cells among them" if "" in levels else "")
    if len(levels) <= most:
        return _Categories(names, codes), f"{description}, a feature each"
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: most - 1])
    positions = np.full(len(levels), most - 1, np.int32)
    positions[kept] = np.arange(most - 1)
    block = _Categories([*(names[level] for level in kept), f"{name}=(other)"], positions[codes])
    return block, f"{description}; a feature for each of the {most - 1} commonest, and one for the rest"


@dataclass(frozen=True)
class LabelledTable:
    """`contexts` is rows × features, and `labels` holds each row's position in `classes`."""

    contexts: Floats
    labels: NDArray[np.int64]
    classes: list[str]
    feature_names: list[str]
    report: list[str]


def labelled_table(
    data: Any,
    label: str | int,
    drop: Iterable[str | int] | str | int = (),
    header: bool = True,
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> LabelledTable:
    """A table as contexts and the class of each. `read_table` explains `data` and the last three.

    >>> table = labelled_table({"size": [1, 2, 3], "kind": ["a", "b", "a"]}, "kind")
    >>> table.contexts[:, 1].round(6).tolist(), table.labels.tolist()
    ([-1.224745, 0.0, 1.224745], [0, 1, 0])
    """
    table = read_table(data, header=header, encoding=encoding, decimal=decimal)
    label = table.name(label)
    dropped = [table.name(name) for name in ([drop] if isinstance(drop, str | int) else drop)]
    if label in dropped:
        raise InputError(f"{shown(label)} is the label, and so cannot be dropped")
    labels, classes, description = _classes(table, label)
    features = FeatureEncoder(
        table, [name for name in table.columns if name != label and name not in dropped]
    )
    report = [
        f"{printable(label)}: the label, {description}",
        *features.report,
        *(f"{printable(name)}: left out, as asked" for name in dropped),
        *table.notes,
    ]
    return LabelledTable(features.matrix(), labels.astype(np.int64), classes, features.names, report)


def _classes(table: Table, label: str) -> tuple[Codes, list[str], str]:
    codes, classes = table.categories(label)
    if (
        len(classes) > _FEW_VALUES
        and is_numeric(table, label)
        and ((values := table.numbers(label)) % 1).any()
    ):
        cuts = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
        names = [*(f"up to {cut:.12g}" for cut in cuts), f"above {cuts[-1]:.12g}"]
        codes = np.searchsorted(cuts, values)
        return codes, names[: codes.max() + 1], f"a measurement, cut at its quartiles: {', '.join(names)}"
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"the label {shown(label)} takes {len(classes):,} different values; "
            f"give a column with 2 to {MOST_CLASSES:,} classes"
        )
    return codes, classes, f"with {len(classes):,} classes: {shown(classes)}"
