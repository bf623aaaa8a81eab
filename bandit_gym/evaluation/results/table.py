"""The ranked table's cells, and the table as text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from bandit_gym.core.text import aligned, printable

type Rows = Sequence[Mapping[str, Any]]
type Columns = dict[str, list[str]]


def as_text(title: str, rows: Rows, notes: Sequence[str], labels: Sequence[str]) -> str:
    lines = [printable(title), ""]
    for columns in sections(rows, labels).values():
        left = [position for position, heading in enumerate(columns) if heading in labels]
        lines += [*aligned([list(columns), *zip(*columns.values(), strict=True)], left), ""]
    return "\n".join([*lines, *key(rows), *map(printable, notes)])


def sections(rows: Rows, labels: Sequence[str]) -> dict[str, Columns]:
    """The tables by heading. `labels` are the keys that tell the rows apart."""
    ranked = "rank" in rows[0]
    regrets = {
        "": [str(row.get("rank", "")) for row in rows],
        **_label_columns(rows, labels),
        "regret": _with_intervals(rows, "regret"),
        "behind the leader": ["", *_with_intervals(rows[1:], "behind")] if ranked else [],
        "reward a step": _with_intervals(rows, "reward"),
        "best arm": [_percent(row["optimal_share"]) for row in rows],
    }
    tables = {"Ranking by regret" if ranked else "Results": regrets}
    if searches := _searches(rows):
        tables["Finding the best arm"] = _label_columns(searches, labels) | _search_columns(searches)
    return {
        name: {heading: cells for heading, cells in columns.items() if any(cells)}
        for name, columns in tables.items()
    }


def key(rows: Rows) -> list[str]:
    """How to read the tables."""
    if math.isnan(rows[0]["regret_se"]):
        lines = ["One run gives no intervals."]
    else:
        paired = " Differences from the leader are paired, run by run." * ("rank" in rows[0])
        lines = [f"± gives a 95% interval.{paired}"]
    if any(row["stopped_share"] < 1 for row in _searches(rows)):
        lines.append(
            "A run that did not stop counts with the horizon as its stopping time, and its last best guess."
        )
    return lines


def _searches(rows: Rows) -> Rows:
    return [row for row in rows if row.get("stopping_time") is not None]


def _label_columns(rows: Rows, labels: Sequence[str]) -> Columns:
    return {label: ["" if row[label] is None else str(row[label]) for row in rows] for label in labels}


def _search_columns(rows: Rows) -> Columns:
    columns = {}
    if all(row["error_rate"] is not None for row in rows):
        rates = [[_percent(row[f"error_rate{end}"]) for end in ("", "_low", "_high")] for row in rows]
        columns["error rate"] = [f"{rate} ({low} to {high})" for rate, low, high in rates]
        columns["simple regret"] = _with_intervals(rows, "simple_regret")
    return columns | {
        "stopping time": _with_intervals(rows, "stopping_time"),
        "stopped": [_percent(row["stopped_share"]) for row in rows],
    }


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _with_intervals(rows: Rows, column: str) -> list[str]:
    """Means and half-widths, to the second digit of the narrowest interval."""
    means = [row[column] for row in rows]
    halves = [row[f"{column}_high"] - row[column] for row in rows]
    largest = max((abs(mean) for mean in means if math.isfinite(mean)), default=0) or 1
    finest = min((half for half in halves if largest * 1e-13 < half < math.inf), default=largest / 100)
    decimals = max(0, 1 - math.floor(math.log10(finest)))
    margins = ["" if math.isnan(half) else f"{half:,.{decimals}f}" for half in halves]
    width = max(map(len, margins), default=0)
    return [
        f"{mean:,.{decimals}f}" + (f" ± {margin:>{width}}" if margin else "")
        for mean, margin in zip(means, margins, strict=True)
    ]
