"""Cells from text files, workbooks, Parquet files and data frames, as batches of Arrow columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import printable
from bandit_gym.tables import number_formats
from bandit_gym.tables.delimited import DelimitedFile
from bandit_gym.tables.layout import HEAD_ROWS, Layout, distinct_names, find_layout

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Source:
    """`batches` holds every row below the header."""

    layout: Layout
    batches: Iterable[Any]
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
    file = DelimitedFile(path, header, encoding)
    return Source(file.layout, file.batches(), points_may_group=file.separator == ";")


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
        from pandas import isna

        return number_formats.as_cells("" if isna(value) is True else str(value) for value in values)


def _parquet(path: Path) -> Source:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.OSFile(str(path)))
    return _typed(file.schema_arrow.names, file.iter_batches())


def _workbook(path: Path, header: bool) -> Source:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                each.name: book.get_sheet_by_name(each.name, load_merged_cells=False)
                for each in book.sheets_metadata
                if (each.typ, each.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            }
            filled = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
            values = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
    except CalamineError as error:
        raise InputError(f"{printable(path)} is not a readable workbook: {printable(error)}") from None
    rows = [[_cell_text(value) for value in row] for row in values]
    # A cell that holds a number says nothing of the marks in those that hold text.
    layout = replace(find_layout(rows[:HEAD_ROWS], header), decimal=None)
    if len(filled) > 1:
        layout.notes.append(f"only the sheet {shown(filled[0])} was read, not {shown(filled[1:])}")
    columns = [number_formats.as_cells(column) for column in zip(*rows[layout.start :], strict=True)]
    return Source(layout, [pa.record_batch(columns, layout.names)])


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = str(value).removesuffix(".0")
    return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text  # 1.2340 cannot be taken for 1234.
