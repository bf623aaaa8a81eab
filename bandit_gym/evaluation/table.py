"""The ranked table as text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

_HEADER = ("", "agent", "regret", "behind the leader", "reward a step", "best arm")


def as_text(title: str, rows: Sequence[Mapping[str, Any]], notes: Sequence[str]) -> str:
    behind = ["", *_with_intervals(rows[1:], "behind")]
    shares = ["" if row["optimal_share"] is None else f"{row['optimal_share']:.1%}" for row in rows]
    columns = (
        [str(row["rank"]) for row in rows],
        [row["agent"] for row in rows],
        _with_intervals(rows, "regret"),
        behind,
        _with_intervals(rows, "reward"),
        shares,
    )
    padded = []
    for heading, cells in zip(_HEADER, columns, strict=True):
        if any(cells):
            width, pad = max(map(len, [heading, *cells])), str.ljust if heading == "agent" else str.rjust
            padded.append([pad(cell, width) for cell in (heading, *cells)])
    lines = ["   ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
    if math.isnan(rows[0]["regret_se"]):
        key = "One run gives no intervals."
    else:
        key = "± gives a 95% interval. Differences from the leader are paired, run by run."
    return "\n".join([title, "", *lines, "", key, *notes])


def _with_intervals(rows: Sequence[Mapping[str, Any]], column: str) -> list[str]:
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
