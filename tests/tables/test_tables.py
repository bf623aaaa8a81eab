"""A table as people save it gives the clean table's result, or a message that names the cause."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart
from simulated_logs import published

from bandit_gym import InputError
from bandit_gym.offline import labelled_table, read_table
from bandit_gym.tables import delimited

CLEAN = 'city,price,kind\nKöln,1.5,None\n"Paris, TX",2000.25,NA\nKöln,-3,None\nOslo,4.125,big\n'
FRAME = pd.DataFrame(
    {
        "city": ["Köln", "Paris, TX", "Köln", "Oslo"],
        "price": [1.5, 2000.25, -3, 4.125],
        "kind": ["None", "NA", "None", "big"],
    }
)
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "tabs": FRAME.to_csv(sep="\t", index=False),
    "spaces": FRAME.to_csv(sep=" ", index=False),
    "decimal commas": FRAME.to_csv(sep=";", decimal=",", index=False),
    "thousands": FRAME.to_csv(sep=";", decimal=",", index=False).replace("2000", "2.000"),
    "title": "Prices, by city\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("NA\n", "NA\n\n   \n,,\n") + "\n\n",
    "stray spaces": CLEAN.replace("Köln,", " Köln , ").replace('",', '", ').replace("price", " price "),
    "a space before a row's first quotation mark": CLEAN.replace('\n"', '\n "'),
    "aligned with spaces": (
        'city        price    kind\n Köln        1.5     None  \n"Paris, TX" 2000.25  NA\n'
        " Köln       -3       None\n Oslo        4.125   big\n"
    ),
    "one trailing separator": CLEAN.replace("NA\n", "NA, ,\n"),
    "letter case": CLEAN.replace("kind", "KIND").replace("-3,None", "-3,NONE"),
    "separate accent": CLEAN.replace("ö", "o\u0308", 1),
    "trailing separators": CLEAN.replace("\n", ",\n"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def assert_is_the_clean_table(data, **reading):
    table = labelled_table(data, "kind", **reading)
    price = FRAME.price.to_numpy()
    cities = pd.get_dummies(FRAME.city).to_numpy()
    expected = np.column_stack([np.ones(4), cities, (price - price.mean()) / price.std()])
    np.testing.assert_allclose(table.contexts, expected, rtol=1e-12)
    assert table.feature_names == ["intercept", "city=Köln", "city=Oslo", "city=Paris, TX", "price"]
    assert [table.classes[label] for label in table.labels] == FRAME.kind.tolist()
    assert table.contexts.flags.c_contiguous
    assert table.labels.dtype == np.int64


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(form, saved):
    assert_is_the_clean_table(saved(SAVED[form]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_not_guessed(encoding, saved):
    path = saved(CLEAN, encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)
    assert_is_the_clean_table(path, encoding=encoding)


def test_frames_parquet_and_workbooks(tmp_path):
    FRAME.to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"A cover sheet": []}).to_excel(book, sheet_name="cover", index=False)
        FRAME.to_excel(book, index=False, startrow=2)
    for data in (FRAME, FRAME.astype({"city": "category"}), FRAME.to_dict("list"), pa.table(FRAME)):
        assert_is_the_clean_table(data)
    for name in ("table.parquet", "table.xlsx"):
        assert_is_the_clean_table(tmp_path / name)


def test_a_workbook_is_read_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    hidden, sheet = book.active, book.create_sheet("data")
    hidden.sheet_state = "hidden"
    book.create_chartsheet("chart", 0).add_chart(BarChart())
    for row in (["a", "b", "c"], [1.234, "2,5", 7], [5.678, "3,5", "#DIV/0!"], [9, "4,5", 8]):
        hidden.append([0, 1, 2])
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    for decimal in (None, ","):
        table = read_table(tmp_path / "table.xlsx", decimal=decimal)
        columns = [table.numbers(name, missing=True) for name in "abc"]
        np.testing.assert_array_equal(columns, [[1.234, 5.678, 9], [2.5, 3.5, 4.5], [7, np.nan, 8]])


def test_arrow_skips_the_rows_that_the_layout_counts(saved):
    table = read_table(saved('\ufeff"Prices\nby city"\n\n"long\nname",b,c\nx,1,2\ny,3,4\nz,5,6\n'))
    assert (list(table.columns), table.numbers("b").tolist()) == (["long name", "b", "c"], [1, 3, 5])
    assert table.row(0) == 4


def test_a_path_is_one_file(saved, tmp_path):
    saved("a,b\nx,1\n", name="t1.csv")
    assert_is_the_clean_table(saved(CLEAN, name="t[1].csv"))
    with pytest.raises(InputError, match="there is no file"):
        read_table(tmp_path / "*.csv")


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx", "table.parquet"])
@pytest.mark.parametrize("content", ["", "\x89PNG\xff\0\0"])
def test_a_file_that_is_no_table(name, content, saved):
    with pytest.raises(InputError):
        read_table(saved(content, "latin-1", name))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n", "no rows below its header"),
        ("a,b\nx,1\n\ny,2,3\nz,3\nz,4\n", "row 4 does not have 2 cells"),
        ("a,b\nx,1\ny\nz,3\nz,4\n", "row 3 does not have 2 cells"),
        ('b,a\n1,x\n2,x\n3,"y\n4,z\n5,z\n', "row 4 opens a quotation mark"),
        ('b,a\n1,x\n2,x\n3,"y', "row 4 opens a quotation mark"),
        ('b,a\n1,x\n2,"x\n3,y\n4,z"\n5,z\n', "row 3 opens a quotation mark"),
        pytest.param("[" + "0," * 200_000 + "0]", "200,001 cells, and the limit", id="no table"),
        ("Title\n\na,b\nx,1\n\n,\ny,one\nz,2\n", "row 7: 'b' is 'one'"),
        ("a,b\nx,1\ny,inf\nz,2\n", "row 3: 'b' is 'inf'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4 says 'Total'"),
        ("a;b\nx;1.234\ny;2.500\n", "row 2.*--decimal"),
        ('a,b\nx,12\ny,"1,234"\n', "row 3.*--decimal"),
        ("x,1\ny,2\n", "--no-header"),
        ("p,x,s\ne,x,s\np,y,s\n", "--no-header"),
        ("a,bb,bbb\nx,1,2\n", "unknown column 'b'; did you mean 'bb'"),
    ],
)
def test_the_message_names_the_cause(text, message, saved):
    with pytest.raises(InputError, match=message):
        read_table(saved(text)).numbers(read_table(saved(text)).name("b"))


@pytest.mark.parametrize(
    "text",
    [
        "a;b;c\n1,5;2,5;1,0\n2,5;3,5;1,0\n",
        "Sales, 2024\nExported: today\na;b;c\nx;2,5;1,5\ny;3,5;2,5\nz;;1\n",
        "a\tb\nx, y\t2,5\nz\t3,5\n",
        "the date,b,the note\n1 May,2.5,a | b\n2 May,3.5,c | d\n",
        'a b c\n"x,y" 2.5 1\nz 3.5 1\nz 3.5 1\n',
        'note,b\n"one two\nthree four\nfive six",2.5\n"seven eight\nnine ten",3.5\n',
        pytest.param(f"a,b,c\n{'x' * 70_000},2.5,{'y' * 70_000}\nz,3.5,w\n", id="a long line"),
        "a,b,c,tags\n1,2.5,0,x;y\n2,3.5,1,x;z\n",
    ],
)
def test_commas_and_semicolons_that_do_not_separate(text, saved):
    assert read_table(saved(text)).numbers("b", missing=True)[:2].tolist() == [2.5, 3.5]


def test_options_settle_what_is_ambiguous(saved):
    path = saved("a;b\nx;1.234\ny;2.500\n")
    assert read_table(path, decimal=".").numbers("b").tolist() == [1.234, 2.5]
    assert read_table(path, decimal=",").numbers("b").tolist() == [1234, 2500]
    assert read_table(saved("7  1\n 8 2 \n"), header=False).numbers("1").tolist() == [7, 8]


def test_nothing_is_skipped_silently(saved):
    notes = read_table(saved("Prices\n" + SAVED["blank rows"])).notes
    assert "row 1 lies above the header" in notes[0]
    assert "[5, 6, 7, 10, 11]" in notes[1]


def test_an_irregular_row_late_in_a_long_file_loses_no_other(saved):
    lines = [f"{number},{'x' * 100}" for number in range(100_000)]
    table = read_table(saved("\n".join(["a,b", *lines[:90_000], "  ", *lines[90_000:]])), ["a"])
    np.testing.assert_array_equal(table.numbers("a"), np.arange(100_000))
    assert (table.row(89_999), table.row(90_000)) == (90_001, 90_003)


@pytest.mark.parametrize("separator", [",", ", ", "  "])
@pytest.mark.parametrize("block", range(40, 60, 3))
def test_a_block_may_end_anywhere(block, separator, saved, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    cells = {'5"': '5"', '"one\ntwo\nthree"': "one\ntwo\nthree", '"a, ""b"" "': 'a, "b" '}
    lines = [separator.join([str(row), cell]) for row, cell in enumerate([*cells] * 9)]
    text = "\n".join([f"a{separator}b", *lines[:20], " ", *lines[20:]])
    table = read_table(saved(text))
    assert [cell.lstrip() for cell in table.columns["b"].to_pylist()] == [*cells.values()] * 9
    assert (table.numbers("a").tolist(), table.blank_rows) == (list(range(27)), [22])
    with pytest.raises(InputError, match="row 30 does not have 2 cells"):
        read_table(saved(f"{text}\n7"))
    with pytest.raises(InputError, match="row 30 opens a quotation mark"):
        read_table(saved(f'{text}\n7{separator}"x' + f"\n8{separator}y" * 9 * (block % 2)))


def test_a_row_that_is_empty_only_in_the_wanted_columns_is_not_blank(saved):
    with pytest.raises(InputError, match="row 3: 'b' is empty"):
        read_table(saved("a,b\nx,1\ny,\nz,2\n"), ["b"]).numbers("b")


@pytest.mark.parametrize(
    ("name", "label", "header", "counts"),
    [
        ("agaricus-lepiota.data", 1, False, [4208, 3916]),
        ("shuttle.trn", 10, False, [34108, 37, 132, 6748, 2458, 6, 11]),
        ("bank-additional.csv", "y", True, [3668, 451]),
        ("penguins_raw.csv", "Species", True, [152, 68, 124]),
        ("gapminder.tsv", "continent", True, [624, 300, 396, 360, 24]),
        ("obd/random/men/men.csv", "click", True, [9954, 46]),
        ("obd/bts/men/men.csv", "click", True, [9931, 69]),
        ("obd/random/men/item_context.csv", "item_id", True, [1] * 34),
        ("obd/bts/men/item_context.csv", "item_id", True, [1] * 34),
    ],
)
def test_published_tables(name, label, header, counts):
    table = labelled_table(published(name), label, header=header)
    assert np.bincount(table.labels).tolist() == counts
    assert np.isfinite(table.contexts).all()
    if not header:
        with pytest.raises(InputError, match="--no-header"):
            read_table(published(name))


def test_published_decimal_commas():
    path, rain = published("DWD_Intpol_2014_2024_KIE.csv"), "Precipitation_mm_d"
    assert round(read_table(path).numbers(rain).mean(), 5) == 2.76131
    table = labelled_table(path, rain)
    assert (table.contexts.shape, len(table.classes)) == ((3696, 7), 4)
