"""Columns as shops, listings and public data sets write them."""

from pathlib import Path

import numpy as np
import pytest

from listen_async.tables.literals import read_literal
from listen_async.tables.read import read_table

LINES = Path(__file__).with_name("spellings.txt").read_text("utf-8").splitlines()


def number(word):
    if word in "?-":
        return np.nan
    return np.datetime64(word, "s").astype(float) if word.count("-") == 2 else float(word)


@pytest.mark.parametrize("line", [line for line in LINES if not line.startswith("#")])
def test_a_column_is_right_or_unread(line):
    name, cells, expected = line.split(" :: ")
    table = read_table([{"name": "a", name: cell} for cell in cells.split(" | ")])
    numeric = [column for column in table.columns if column.values is not None]
    if expected == "levels":
        assert (numeric, table[name].missing) == ([], 0)
    elif expected == "ambiguous":
        assert numeric[0].ambiguity
    else:
        words = expected.split()
        np.testing.assert_allclose(numeric[0].values, list(map(number, words)), rtol=1e-5)
        assert numeric[0].unread.tolist() == [row for row, word in enumerate(words) if word == "?"]


def test_a_long_column_of_varied_wording_gets_no_parts():
    def titles(count):
        names = ("".join(chr(97 + int(digit)) for digit in str(row)) for row in range(count))
        return read_table([{"x": f"Oak {name} {len(name)} kg"} for name in names])

    assert [column.name for column in titles(400).columns] == ["x", "x kg"]
    assert [column.name for column in titles(5_001).columns] == ["x"]


@pytest.mark.parametrize("count", [200, 400])
def test_a_part_does_not_depend_on_the_length_of_the_column(count):
    names = ("".join(chr(97 + int(digit)) for digit in str(row)) for row in range(count))
    table = read_table([{"x": f"Oak {name.title()} {len(name)} bed"} for name in names])
    assert table["x bed"].values[[0, 150]].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["27/03/15", "26/05/06"], "year-first", "2027-03-15"),
        (["27.03.15", "26.05.06"], "year-first", "2027-03-15"),
        (["27/03/15", "26/05/06"], "day-first", "2015-03-27"),
        (["03.04.2027", "05.06.2027"], "month-first", "2027-03-04"),
        (["25.01.2027", "03/04/2027"], "month-first", "2027-01-25"),
    ],
)
def test_an_order_of_dates_holds_for_cells_and_literals(cells, kind, first):
    column = read_table([{"x": cell} for cell in cells], kinds={"x": kind})["x"]
    assert column.values[0] == read_literal(cells[0], column) == number(first)


@pytest.mark.parametrize("text", ["01.05.2027", "1 May 2027", "2027-05-01"])
def test_a_literal_date_beside_iso_dates(text):
    column = read_table([{"x": "2027-01-02"}, {"x": "2027-03-04"}])["x"]
    assert read_literal(text, column) == number("2027-05-01")
