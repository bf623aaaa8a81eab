"""Delimited text. Arrow reads the rows for as long as they are regular, and `csv` reads the rest."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bandit_gym.core.checks import InputError, shown
from bandit_gym.tables.layout import HEAD_ROWS, Layout, find_layout
from bandit_gym.tables.numerals import as_cells

_BLOCK_BYTES = 4 << 20
_BLOCK_ROWS = 20_000
_SEPARATORS = "\t;|,"  # A tie goes to the first, since commas are also decimal marks.


class DelimitedFile:
    def __init__(self, path: Path, header: bool, encoding: str) -> None:
        self._path, self._encoding = path, encoding
        head = list(islice(self._lines(), HEAD_ROWS))
        self.separator = _separator(head)
        self.layout: Layout = find_layout(list(_split(head, self.separator)), header)
        # Arrow knows neither runs of spaces as a separator, nor spaces before a quotation mark.
        padded = self.separator == " " or any(f'{self.separator} "' in line for line in head)
        self._done = self.layout.start
        self._suits_arrow = encoding == "utf-8" and not padded

    def batches(self) -> Iterator[Any]:
        """Every row below the header, blank ones included, as text. It can be run once."""
        if self._suits_arrow:
            with suppress(pa.ArrowInvalid):
                yield from map(self._checked, self._by_arrow())
                return
        yield from map(self._checked, self._row_by_row())

    def _by_arrow(self) -> Iterator[Any]:
        # Arrow's threads must hold no Python object, such as a handler for uneven rows:
        # letting go of one while Python exits aborts the process.
        names = self.layout.names
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, column_names=names, skip_rows_after_names=self._done
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
        )
        converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with pyarrow.csv.open_csv(pa.OSFile(str(self._path)), reading, parsing, converting) as reader:
            yield from reader

    def _row_by_row(self) -> Iterator[Any]:
        rows = islice(enumerate(_split(self._lines(), self.separator), 1), self._done, None)
        while block := [self._even(number, row) for number, row in islice(rows, _BLOCK_ROWS)]:
            yield pa.record_batch([as_cells(cells) for cells in zip(*block, strict=True)], self.layout.names)

    def _even(self, number: int, row: list[str]) -> list[str]:
        width = len(self.layout.names)
        if len(row) == width:
            return row
        if not "".join(row[width:]).strip() and (len(row) > width or not "".join(row).strip()):
            return (row + [""] * width)[:width]
        raise InputError(
            f"row {number} does not have {width} cells, but {len(row)}: {shown(row)}; mend or delete it, "
            "close its quotation marks, and put them around values that hold the separator"
        )

    def _lines(self) -> Iterator[str]:
        with self._path.open(encoding=self._encoding) as file:
            yield from (line.strip("\ufeff \n") + "\n" for line in file)

    def _checked(self, batch: Any) -> Any:
        """A stray quotation mark turns the rows after it into one cell."""
        mark = self.separator
        whole_row = rf"\n([^\n{mark}]*[{mark}]){{{min(batch.num_columns - 1, 1000)}}}"
        for column in batch.columns:
            if (cells := column.buffers()[2]) is not None and b"\n" in cells.to_pybytes():
                place = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
                if place >= 0:
                    raise _open_quote(self._done + place + 1)
        self._done += len(batch)
        return batch


def _open_quote(row: int) -> InputError:
    return InputError(f"row {row} opens a quotation mark and does not close it")


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield row
            number += 1
    except csv.Error:
        raise _open_quote(number) from None


def _separator(lines: Sequence[str]) -> str:
    """The one that gives the most rows one width. The libraries' sniffers fall for titles and for 2,5."""

    def even_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):  # With the wrong separator, a long line is one overlong cell.
            widths.update(len(row) for row in _split(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=even_rows)
    return best if 2 * even_rows(best) >= even_rows(" ") else " "
