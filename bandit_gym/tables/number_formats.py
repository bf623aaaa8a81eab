"""Numbers as people write them: with a decimal point or comma, and perhaps with marks between thousands."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# These mean "missing" only among numbers. Among categories, each is one more category.
_MISSING = r"^(|na|n/a|n\.a\.|nan|null|none|missing|\?|-+|–|—|\.|#[a-z/0]+[!?]?)$"
_WRITTEN = r"^[-+−]?(([0-9]+|[1-9][0-9]{0,2}([T\pZ'\x{2019}][0-9]{3})+)(D[0-9]*)?|D[0-9]+)(e[-+]?[0-9]+)?$"
_OTHER_MARK = {".": ",", ",": "."}


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern, ignore_case=True), bool)


def is_missing(cells: Any) -> NDArray[np.bool_]:
    return matches(cells, _MISSING)


def is_number(cells: Any, decimal: str | None = None) -> NDArray[np.bool_]:
    """Which cells are numbers with this decimal mark, or with either."""
    if decimal is None:
        return is_number(cells, ".") | is_number(cells, ",")
    return matches(cells, _WRITTEN.replace("T", _OTHER_MARK[decimal]).replace("D", f"[{decimal}]"))


def evident_mark(cells: Any) -> str | None:
    """The decimal mark that explains more of the cells. Cells such as 1,234 fit both."""
    points, commas = (int(is_number(cells, mark).sum()) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def parse(cells: Any, decimal: str) -> NDArray[np.float64]:
    """The numbers, with NaN for every other cell."""
    kept = pc.if_else(pa.array(is_number(cells, decimal)), cells, "nan")
    kept = pc.replace_substring_regex(kept, rf"[{_OTHER_MARK[decimal]}\pZ'\x{{2019}}]", "")
    kept = pc.replace_substring(pc.replace_substring(kept, decimal, "."), "−", "-")
    return np.asarray(kept.cast(pa.float64()))


def as_cells(texts: Iterable[str]) -> Any:
    return pa.array(list(texts), pa.string())
