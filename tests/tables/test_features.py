"""What each column of a labelled table becomes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bandit_gym import InputError
from bandit_gym.offline import labelled_table


@pytest.mark.parametrize("column", [pa.array([1.0, np.nan, 2.0]), ["a", np.nan, 2], ["a", pd.NA, 2]])
def test_a_missing_value_is_no_class(column):
    with pytest.raises(InputError, match=r"row 2: 'y' is .*fill it in"):
        labelled_table({"x": [1, 2, 3], "y": column}, "y")


def test_missing_numbers_take_the_mean_and_a_flag():
    table = labelled_table({"x": ["1", "NA", "3", ""], "y": list("abab")}, "y")
    assert table.contexts.tolist() == [[1, -1, 0], [1, 0, 1], [1, 1, 0], [1, 0, 1]]


def test_identifiers_and_many_categories_stay_few_features():
    rows = np.arange(20_000)
    columns = {"row": rows, "user_id": rows[::-1], "key": [f"u{row}" for row in rows], "y": rows % 2}
    table = labelled_table(
        columns | {"shop": [f"s{row % 3000}" for row in rows], "note": rows % 3}, "y", "note"
    )
    assert table.contexts.shape == (20_000, 51)
    assert (table.contexts.sum(axis=1) == 2).all()
    assert sum("left out" in line for line in table.report) == 4
    assert len(table.report) == 6


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [1, 2, 3], "y": ["a", None, "b"]}, "row 2: 'y' is empty"),
        ({"x": [1, 2], "y": ["a", "a"]}, "2 to 1,000 classes"),
        ({"x": [*range(40), "about 7", 3], "y": [0, 1] * 21}, "row 41: 'x' is 'about 7'"),
        ({"x": [1], "y": [0, 1]}, "all of one length"),
    ],
)
def test_unusable_labelled_tables(columns, message):
    with pytest.raises(InputError, match=message):
        labelled_table(columns, "y")
