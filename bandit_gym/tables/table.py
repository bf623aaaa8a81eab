"""A user's table, whose columns can be had as numbers or as categories. Errors name the row."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bandit_gym.core import checks
from bandit_gym.core.checks import InputError, shown
from bandit_gym.core.text import printable
from bandit_gym.tables import number_formats
from bandit_gym.tables.names import column_named, tidy
from bandit_gym.tables.sources import Source, open_source

type Floats = NDArray[np.float64]
type Codes = NDArray[np.integer[Any]]

_SAMPLE = 100_000
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_WHOLE = re.compile(r"(-?[0-9]+)([.,]0+)?")
_TRUTHS = ("false", "true", "no", "yes")


@dataclass(frozen=True)
class Table:
    """Arrow columns by name. `notes` gathers all that was skipped or merged, for the user to read."""

    columns: dict[str, Any]
    notes: list[str]
    first_row: int
    blank_rows: list[int]
    decimal: str | None
    points_may_group: bool

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def name(self, wanted: object) -> str:
        return column_named(wanted, self.columns)

    def row(self, position: int) -> int:
        """A row's number as a spreadsheet shows the file. A data frame's rows count from 1."""
        number, blanks = self.first_row + int(position), self.blank_rows
        return number + bisect_right(range(len(blanks)), number, key=lambda above: blanks[above] - above)

    def refuse(self, name: str, bad: NDArray[np.bool_], advice: str) -> None:
        """Raise an error that names the first of the `bad` rows, if there are any."""
        if bad.any():
            position, others = int(bad.argmax()), int(bad.sum()) - 1
            cell = self.columns[name][position].as_py()
            value = "empty" if cell is None or cell == "" else shown(cell)
            more = f" (and {others:,} more)" if others else ""
            raise InputError(f"row {self.row(position)}{more}: {shown(name)} is {value}; {advice}")

    def number_share(self, name: str) -> float:
        """The share of numbers among the cells that are not missing, in a sample of a long column."""
        column = self.columns[name]
        if _holds_numbers(column):
            return 1.0
        if pa.types.is_dictionary(column.type):
            return 0.0
        sample = pa.concat_arrays([chunk[: _SAMPLE // column.num_chunks + 1] for chunk in column.chunks])
        cells = pc.utf8_trim_whitespace(_as_text(sample))
        return int(number_formats.is_number(cells).sum()) / max(
            1, int((~number_formats.is_missing(cells)).sum())
        )

    def numbers(self, name: str, *, missing: bool = False, counts: bool = False) -> Floats:
        """Finite numbers, with NaN for `missing` cells if allowed. In `counts`, 1,234 is whole."""
        column = self.columns[name]
        if _holds_numbers(column):
            values = np.asarray(column.cast(pa.float64(), safe=False))
        else:
            values = self._parse(name, counts)
        unusable = np.abs(values) > checks.MAX_MAGNITUDE
        self.refuse(name, unusable if missing else unusable | np.isnan(values), "give a finite number")
        return values

    def _parse(self, name: str, counts: bool) -> Floats:
        points_may_group = self.points_may_group or counts
        if self.decimal == "." or (self.decimal is None and not points_may_group):
            try:  # Plain numbers, which large logs have, need no patterns.
                return np.asarray(_as_text(self.columns[name]).cast(pa.float64()))
            except pa.ArrowInvalid:
                pass
        distinct, codes = _encoded(self.columns[name])
        cells = pc.utf8_trim_whitespace(distinct)
        truths = pc.index_in(pc.utf8_lower(cells), number_formats.as_cells(_TRUTHS))
        if not truths.null_count:
            return np.asarray(truths, np.float64)[codes] % 2
        mark = number_formats.evident_mark(cells) or self.decimal
        doubtful = ("." if points_may_group else "") + ("" if counts else ",")
        if mark is None and doubtful:
            unclear = number_formats.matches(cells, f"[{doubtful}]") & number_formats.is_number(cells)
            advice = "that mark may set off decimals or thousands, so give --decimal . or --decimal ,"
            self.refuse(name, unclear[codes], advice)
        values = number_formats.parse(cells, mark or ".")
        words = np.isnan(values) & ~number_formats.is_missing(cells)
        self.refuse(name, words[codes], "give a number, written like the others")
        return values[codes]

    def categories(self, name: str, *, missing: bool = False) -> tuple[Codes, list[str]]:
        """Each row's position among the sorted values, and those values. Only an empty cell is `missing`."""
        distinct, codes = _encoded(self.columns[name])
        spellings = [tidy(value) for value in distinct.to_pylist()]
        wholes = [_WHOLE.fullmatch(value) for value in spellings]
        if all(wholes):
            spellings = [whole[1] for whole in wholes if whole]
            levels = sorted(set(spellings), key=lambda value: (float(value), value))
        else:
            spellings = self._in_one_case(name, spellings, codes)
            levels = sorted(set(spellings), key=lambda value: (value.casefold(), value))
        positions = {level: position for position, level in enumerate(levels)}
        codes = np.array([positions[value] for value in spellings], np.int32)[codes]
        if not missing and "" in positions:
            self.refuse(name, codes == positions[""], "fill it in, or delete the row")
        return codes, levels

    def _in_one_case(self, name: str, spellings: list[str], codes: Codes) -> list[str]:
        """Words take their commonest spelling. In single letters and codes with digits, case counts."""
        commonest: dict[str, str] = {}
        merged = list(spellings)
        for position in np.argsort(-np.bincount(codes), kind="stable").tolist():
            word = spellings[position]
            if len(word) > 1 and not any(map(str.isdigit, word)):
                merged[position] = commonest.setdefault(word.casefold(), word)
                note = f"in {shown(name)}, {shown(word)} was read as {shown(merged[position])}"
                if merged[position] != word and note not in self.notes:
                    self.notes.append(note)
        return merged


def read_table(
    data: Any,
    columns: Iterable[object] | None = None,
    *,
    header: bool = True,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Table:
    """Read a delimited text file, a workbook's first sheet, a Parquet file or a data frame.

    Args:
        columns: the only ones to keep, which saves memory.
        header: whether a row names the columns. If not, they are called 1, 2, 3 and so on.
        encoding: of a text file.
        decimal: "." or ",", for columns whose numbers all look like 1,234 or 1.234.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is {shown(decimal)}; give '.' or ','")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding).close()
    except (LookupError, TypeError):
        raise InputError(f"unknown encoding {shown(encoding)}; give one such as cp1252 or utf-16") from None
    try:
        return _gather(open_source(data, checks.flag("header", header), encoding), columns, decimal)
    except UnicodeError:
        raise InputError(
            f"{printable(data)} is not text in the encoding {encoding}; save it as CSV UTF-8, or name its "
            "encoding, such as --encoding cp1252 (Western Windows) or --encoding utf-16 (Unicode text)"
        ) from None
    except pa.ArrowException as error:
        raise InputError(f"the table cannot be read: {printable(error)}") from None


def _gather(source: Source, wanted: Iterable[object] | None, decimal: str | None) -> Table:
    layout = source.layout
    names = layout.names if wanted is None else [column_named(name, layout.names) for name in wanted]
    places = {name: layout.names.index(name) for name in names}
    chunks: dict[str, list[Any]] = {name: [] for name in places}
    blanks: list[int] = []
    seen, last_row = 0, []
    for batch in source.batches:
        blank = _blank_rows(batch)
        blanks += (layout.start + 1 + seen + np.flatnonzero(blank)).tolist()
        seen += len(batch)
        filled = batch.filter(pa.array(~blank)) if blank.any() else batch
        if len(filled):
            last_row = [column[-1].as_py() for column in filled.columns]
            for name, place in places.items():
                chunks[name].append(filled.column(place))
    if not last_row:
        raise InputError("the table has no rows")
    columns = {name: pa.chunked_array(each) for name, each in chunks.items()}
    mark = decimal or layout.decimal
    table = Table(columns, layout.notes, layout.start + 1, blanks, mark, source.points_may_group)
    if blanks:
        table.notes.append(f"blank rows were skipped: {shown(blanks)}")
    if layout.start:
        _refuse_totals(table, last_row)
    return table


def _blank_rows(batch: Any) -> NDArray[np.bool_]:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            cells = _as_text(column)
            blank &= np.asarray(pc.or_(pc.equal(cells, ""), pc.ascii_is_space(cells)))
        else:
            blank &= np.asarray(column.is_null())
        if not blank.any():
            break
    return blank


def _refuse_totals(table: Table, last_row: list[Any]) -> None:
    for word in (cell for cell in last_row if _TOTAL.fullmatch(tidy(cell))):
        uses = sum(pc.sum(pc.equal(column, word)).as_py() for column in table.columns.values())
        if uses <= 1:
            raise InputError(
                f"row {table.row(len(table) - 1)} says {shown(word)}, and would be counted as data; delete it"
            )


def _holds_numbers(column: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def _as_text(column: Any) -> Any:
    if pa.types.is_floating(column.type):  # Arrow tells NaN from null, and would write it as "nan".
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"a column holds {column.type}; give one number or text in each cell") from None
    return text.fill_null("") if text.null_count else text


def _encoded(column: Any) -> tuple[Any, Codes]:
    """The distinct texts, and each row's position among them."""
    encoded = _as_text(column).dictionary_encode().combine_chunks()
    return encoded.dictionary, np.asarray(encoded.indices)
