"""Cells from text files, workbooks, Parquet files and data frames, as batches of Arrow columns."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bandit_gym.core.checks import InputError, shown
from bandit_gym.offline import numerals
from bandit_gym.offline.layout import HEAD_ROWS, Layout, distinct_names, find_layout
from bandit_gym.offline.text import printable

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Source:
    """`batches` holds every row below the header, but for the blank ones in `skipped`."""

    layout: Layout
    batches: Iterable[Any]
    skipped: list[int] = field(default_factory=list)
    points_may_group: bool = False  # Where semicolons separate, 1.234 may be a thousand and more.


def open_source(data: Any, header: bool, encoding: str) -> Source:
    if not isinstance(data, str | PathLike):
        return _frame(data)
    path = Path(data).expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {printable(data)}; give the path of a table on this computer")
    if path.suffix.lower() in _PARQUET:
        return _parquet(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _workbook(path, header)
    return _text(path, header, encoding)


def _typed(names: Iterable[object], batches: Iterable[Any]) -> Source:
    return Source(Layout(distinct_names(names), 0, None, []), batches)


def _frame(data: Any) -> Source:
    if hasattr(data, "items") and (isinstance(data, Mapping) or hasattr(data, "columns")):
        pairs = [(name, _column(name, values)) for name, values in data.items()]
        if len({len(column) for _, column in pairs}) != 1:
            raise InputError("the table needs one or more columns, all of one length")
        table = pa.table([column for _, column in pairs], [str(name) for name, _ in pairs])
    elif hasattr(data, "__arrow_c_stream__"):
        table = pa.table(data)
    else:
        raise InputError(f"the table is {shown(data)}; give a path, a data frame or a dict of columns")
    return _typed(table.column_names, table.to_batches())


def _column(name: object, values: Any) -> Any:
    if not np.iterable(values) or isinstance(values, str):
        raise InputError(f"the column {shown(name)} is {shown(values)}; give a value for each row")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Numbers and text in one column.
        return numerals.as_cells("" if value is None else str(value) for value in values)


def _parquet(path: Path) -> Source:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.OSFile(str(path)))
    return _typed(file.schema_arrow.names, file.iter_batches())


def _workbook(path: Path, header: bool) -> Source:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
            filled = [name for name, sheet in sheets.items() if sheet.height]
            values = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
    except CalamineError as error:
        raise InputError(f"{printable(path)} is not a readable workbook: {printable(error)}") from None
    rows = [[_cell_text(value) for value in row] for row in values]
    layout = find_layout(rows[:HEAD_ROWS], header)
    if len(filled) > 1:
        layout.notes.append(f"only the first sheet, {shown(filled[0])}, was read, not {shown(filled[1:])}")
    columns = [numerals.as_cells(column) for column in zip(*rows[layout.start :], strict=True)]
    return Source(layout, [pa.record_batch(columns, layout.names)])


def _cell_text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _text(path: Path, header: bool, encoding: str) -> Source:
    with path.open(encoding=encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEAD_ROWS)]
    separator = _separator(lines)
    layout = find_layout(list(_split(lines, separator)), header)
    stream = pa.OSFile(str(path))
    if separator == " " or any(f'{separator} "' in line for line in lines):
        stream, encoding = _without_padding(path, encoding, separator), "utf-8"
    skipped: list[int] = []
    batches = _text_batches(stream, encoding, separator, layout, skipped)
    return Source(layout, batches, skipped, points_may_group=separator == ";")


def _separator(lines: Sequence[str]) -> str:
    import duckdb

    filled = [line for line in lines if line.strip()]
    sample = filled[min(len(filled) // 2, 20) :]  # Titles would mislead.
    if not sample:
        raise InputError("the table is empty")
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        copy = Path(folder, "sample.csv")
        copy.write_text("".join(sample), encoding="utf-8")
        query = "SELECT Delimiter, len(Columns) FROM sniff_csv(?, ignore_errors=true, all_varchar=true)"
        try:
            ((separator, width),) = database.execute(query, [str(copy)]).fetchall()
        except duckdb.Error:
            raise InputError("the separator is unclear; look for a quotation mark left open") from None
    return str(separator) if width > 1 else " "


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(
        (line.strip(" \n") + "\n" for line in lines), delimiter=separator, skipinitialspace=True
    )


def _without_padding(path: Path, encoding: str, separator: str) -> Any:
    """Arrow knows neither runs of spaces as a separator, nor spaces before a quotation mark."""
    rewritten = io.StringIO()
    with path.open(encoding=encoding) as file:
        csv.writer(rewritten, delimiter=separator).writerows(_split(file, separator))
    return pa.BufferReader(rewritten.getvalue().encode())


def _text_batches(
    stream: Any, encoding: str, separator: str, layout: Layout, skipped: list[int]
) -> Iterator[Any]:
    uneven = []

    def on_uneven_row(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            uneven.append(row)
        skipped.append(row.number)
        return "skip"

    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=_BLOCK_BYTES,
        column_names=layout.names,
        skip_rows_after_names=layout.start,
        encoding=encoding,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_uneven_row,
    )
    converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string()))
    done = layout.start
    with pyarrow.csv.open_csv(stream, reading, parsing, converting) as reader:
        for batch in reader:
            if uneven:
                break
            _refuse_swallowed_rows(batch, separator, done)
            done += len(batch)
            yield batch
    for row in uneven[:1]:
        raise InputError(
            f"row {row.number} has {row.actual_columns} cells where the table has {row.expected_columns}: "
            f"{shown(row.text)}; complete or delete it, and put quotes around values that hold the separator"
        )


def _refuse_swallowed_rows(batch: Any, separator: str, rows_above: int) -> None:
    """A stray quotation mark turns the rows after it into one cell."""
    whole_row = rf"\n([^\n{separator}]*[{separator}]){{{min(batch.num_columns - 1, 1000)}}}"
    for column in batch.columns:
        if (cells := column.buffers()[2]) is not None and b"\n" in cells.to_pybytes():
            place = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
            if place >= 0:
                raise InputError(f"row {rows_above + place + 1} opens a quotation mark and does not close it")
