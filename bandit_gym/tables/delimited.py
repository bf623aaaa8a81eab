"""Delimited text, which Arrow splits into cells a block of lines at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bandit_gym.core.checks import InputError, shown
from bandit_gym.tables.layout import HEAD_ROWS, Layout, find_layout

_BLOCK_CHARACTERS = 4 << 20
_MOST_COLUMNS = 100_000
_SEPARATORS = "\t;|,"  # A tie goes to the first, since commas are also decimal marks.


class DelimitedFile:
    def __init__(self, path: Path, header: bool, encoding: str) -> None:
        self._path, self._encoding = path, encoding
        with path.open(encoding=encoding) as file:
            head = "".join(islice(file, HEAD_ROWS)) + "\n"  # Arrow refuses an empty text.
        self.separator = _separator(head)
        rows = _ragged_rows(head, self.separator)
        self.layout: Layout = find_layout(rows, header)
        self._lines_above = sum(1 + "".join(row).count("\n") for row in rows[: self.layout.start])

    def batches(self) -> Iterator[Any]:
        """Every row below the header, blank ones included, as text."""
        width, above, unfinished = len(self.layout.names), self.layout.start, ""
        # A block may end inside quotation marks. Inside or outside, this ending makes its last row too wide,
        # so that Arrow hands that row back, and the next block can finish it.
        ending = '"'.join([self.separator * width] * 2)
        with self._path.open(encoding=self._encoding) as file:
            for _ in range(self._lines_above):
                file.readline()
            while len(unfinished) < _BLOCK_CHARACTERS and (block := file.read(_BLOCK_CHARACTERS)):
                block += file.readline()
                text = _unpadded(unfinished + block + "\n" * (block[-1] != "\n"), self.separator) + ending
                table, (*uneven, last) = _split(text, self.separator, width)
                unfinished = last.text.removesuffix(ending)
                if uneven:
                    table = self._with_uneven_rows(table, uneven, above)
                self._refuse_swallowed_rows(table, above)
                above += len(table)
                yield from table.to_batches()
        if unfinished:
            raise _open_quote(above + 1)

    def _with_uneven_rows(self, table: Any, uneven: list[Any], above: int) -> Any:
        """Put back the rows that are blank, or whose surplus cells are."""
        width, mark, lines = table.num_columns, self.separator, []
        for row in uneven:
            surplus = row.actual_columns - width
            line, *rest = row.text.rsplit(mark, surplus) if surplus > 0 else ["", *row.text.split(mark)]
            if any(cell.strip() not in ("", '""') for cell in rest):
                raise InputError(
                    f"row {above + row.number} does not have {width} cells, but {row.actual_columns}: "
                    f"{shown(row.text)}; mend or delete it, close its quotation marks, and put them around "
                    "values that hold the separator"
                )
            lines.append(line + "\n")
        is_uneven = np.zeros(len(table) + len(uneven), bool)
        is_uneven[[row.number - 1 for row in uneven]] = True
        order = np.where(is_uneven, len(table) + is_uneven.cumsum(), (~is_uneven).cumsum()) - 1
        return pa.concat_tables([table, _split("".join(lines), mark, width)[0]]).take(order)

    def _refuse_swallowed_rows(self, table: Any, above: int) -> None:
        """Two stray quotation marks turn the rows between them into one cell."""
        mark = self.separator
        whole_row = rf"\n([^\n{mark}]*[{mark}]){{{min(table.num_columns - 1, 1000)}}}"
        for column in table.columns:
            if any(b"\n" in bytes(chunk.buffers()[2] or b"") for chunk in column.chunks):
                place = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
                if place >= 0:
                    raise _open_quote(above + place + 1)


def _split(text: str, separator: str, width: int, pad: bool = False) -> tuple[Any, list[Any]]:
    """A table of the rows that have `width` cells, and the other rows, each with its number and text."""
    uneven: list[Any] = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    # Arrow's threads must hold no Python object: letting go of one while Python exits aborts the process.
    # So Arrow gets a copy of the text, and parses it in this thread.
    buffer, names = pa.scalar(text).as_buffer(), list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=buffer.size + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
            pad_short_rows=pad,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )
    return table, uneven


def _unpadded(text: str, separator: str) -> str:
    """Arrow knows neither runs of spaces as a separator, nor spaces before a quotation mark."""
    text = text.replace("\ufeff", "")
    if separator == " ":  # Also within quotation marks, where `tidy` would do the same.
        return re.sub("  +", " ", text).replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
    if ' "' not in text:
        return text
    quoted_cell = rf'([\n{separator}]) *+((?:"[^"]*+"?)++)'
    return "".join(re.split(quoted_cell, "\n" + text))[1:]  # Faster than `re.sub`.


def _widths(head: str, separator: str) -> Counter[int]:
    """How many rows have each number of cells above 1."""
    return Counter(row.actual_columns for row in _split(_unpadded(head, separator), separator, 1)[1])


def _ragged_rows(head: str, separator: str) -> list[list[str]]:
    if (widest := max(_widths(head, separator), default=1)) > _MOST_COLUMNS:
        raise InputError(f"a row has {widest:,} cells, and the limit is {_MOST_COLUMNS:,}")
    table, _ = _split(_unpadded(head, separator), separator, widest, pad=True)
    rows = zip(*table.to_pydict().values(), strict=True)
    return [[cell for cell in row if cell is not None] for row in rows]


def _separator(head: str) -> str:
    """The one that gives the most rows one width. The libraries' sniffers fall for titles and for 2,5."""
    even_rows = {mark: max(_widths(head, mark).values(), default=0) for mark in _SEPARATORS + " "}
    best = max(_SEPARATORS, key=even_rows.__getitem__)
    return best if 2 * even_rows[best] >= even_rows[" "] else " "


def _open_quote(row: int) -> InputError:
    return InputError(f"row {row} opens a quotation mark and does not close it")
