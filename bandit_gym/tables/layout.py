"""Where a table lies among the rows of a sheet or text file, and what its columns are called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import mode

from bandit_gym.core.checks import InputError, shown
from bandit_gym.tables import number_formats
from bandit_gym.tables.names import tidy

HEAD_ROWS = 1000


@dataclass(frozen=True)
class Layout:
    """`start` counts the rows above the data. `decimal` is the mark that those first rows show."""

    names: list[str]
    start: int
    decimal: str | None
    notes: list[str]


def find_layout(head: Sequence[Sequence[str]], header: bool) -> Layout:
    """Work it out from the first rows."""
    rows = {place: [tidy(cell) for cell in row] for place, row in enumerate(head) if "".join(row).strip()}
    if not rows:
        raise InputError("the table is empty")
    usual_filled = mode(sum(map(bool, row)) for row in reversed(rows.values()))
    top = next(place for place, row in rows.items() if not (header and _is_title(row, usual_filled)))
    notes = [
        f"row {place + 1} lies above the header and was skipped: {shown(' '.join(row).strip())}"
        for place, row in rows.items()
        if place < top
    ]
    start = top + header
    body = [row for place, row in rows.items() if place >= start]
    if not body:
        raise InputError(f"the table has no rows below its header, {shown(rows[top])}")
    width = mode(map(len, body))
    given = rows[top] if header else []
    if any(given[width:]) or (header and any(any(row[len(given) :]) for row in body if len(row) == width)):
        raise InputError(
            f"row {top + 1} names {len(given)} columns, but most rows have {width} cells; "
            "give each column one name, and put quotes around values that hold the separator"
        )
    if header and _is_data(given, body):
        raise InputError(
            f"row {top + 1}, {shown(given)}, looks like data and not like column names; if the table has no "
            "header, give --no-header (header=False), and call the columns 1, 2, 3 and so on"
        )
    decimal = number_formats.evident_mark(number_formats.as_cells(cell for row in body for cell in row))
    return Layout(distinct_names([*given, *[""] * width][:width]), start, decimal, notes)


def distinct_names(given: Iterable[object]) -> list[str]:
    """A column without a name is called by its position, from 1. A repeated name gets a number."""
    names = [tidy(name) or str(position) for position, name in enumerate(given, 1)]
    return [
        name if names.count(name) == 1 else f"{name} (column {position})"
        for position, name in enumerate(names, 1)
    ]


def _is_title(row: Sequence[str], usual_filled: int) -> bool:
    filled = sum(map(bool, row))
    only_an_index_is_unnamed = not row[0] and all(row[1:]) and filled + 1 >= usual_filled
    return filled < usual_filled and filled <= max(2, usual_filled / 2) and not only_an_index_is_unnamed


def _is_data(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """No name stands over numbers, and the row has a number, or mostly repeats what lies below."""
    if any(list(first) == [str(base + place) for place in range(len(first))] for base in (0, 1)):
        return False
    cells = number_formats.as_cells(first)
    numbers, missing = number_formats.is_number(cells), number_formats.is_missing(cells)
    columns = list(zip(first, zip_longest(*body, fillvalue=""), strict=False))
    for position, (_, below) in enumerate(columns):
        is_word = not numbers[position] and not missing[position]
        if is_word and number_formats.is_number(number_formats.as_cells(below)).mean() > 0.5:
            return False
    return bool(numbers.any()) or 2 * sum(cell in below for cell, below in columns if cell) >= len(columns)
