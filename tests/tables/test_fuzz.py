"""Whatever the cells and headers, reading gives a sound table or a clear error."""

import csv
import io
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from listen_async.errors import BadInput
from listen_async.tables.kinds import KINDS
from listen_async.tables.literals import read_literal
from listen_async.tables.read import read_table

WORDS = """0 1 7 12 31 250 2024 00000000000000000001 e9 e-400 ５ ٣ ² $ € Rs k M L m h min kg GB
% ★ . , ' " - + / : ( ) | ; = { [ T pm Jan Sat İ ſ yes Total id date N/A to stops 12:30 1/2/2024
½ 10-20 unlimited Uhr Subtotal * # ``` 万 円 млн mil Mio USD kr per month x of août ° ± µ TFLOPS"""
PIECES = [*WORDS.split(), *" \xa0\n\r\t\0\x1b\ufe0f", " out of 5"]
cells = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
quick = settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


def assert_sound(table):
    names = [column.name for column in table.columns]
    assert len(table) and all(names) and len(set(names)) == len(names)
    assert (np.diff(table.lines) > 0).all()
    for column in table.columns:
        assert len(column.cells) == len(table) and not column.cells.null_count
        assert (column.values is not None) == (column.kind in ("number", "date", "time"))
        if column.values is not None:
            assert column.missing + len(column.unread) == np.isnan(column.values).sum()
            assert not np.isinf(column.values).any()


@quick
@given(cells, st.lists(cells, min_size=1, max_size=4), st.sampled_from([None, *KINDS]))
def test_any_cells(name, column, kind):
    with suppress(BadInput):
        rows = [{name: "a", "x": cell} for cell in column]
        assert_sound(table := read_table(rows, kinds={"x": kind} if kind else None))
        literal = read_literal(name, table.columns[-1])
        assert literal is None or np.isfinite(literal)


@quick
@given(st.lists(st.lists(cells, max_size=4).map(",".join), max_size=6).map("\n".join))
def test_any_text(read, text):
    with suppress(BadInput):
        assert_sound(read(text))


@quick
@given(st.lists(cells, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_cells_come_back_as_written(read, column, separator):
    text = io.StringIO()
    rows = [["name", "x", "note"], *(["a", cell, "b"] for cell in column)]
    csv.writer(text, delimiter=separator).writerows(rows)
    assert read(text.getvalue(), kinds={"x": "text"})["x"].cells.to_pylist() == column


@quick
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "$ {}", "{} €", "{}kg"]),
)
def test_numbers_come_back_exactly(cents, marks, form):
    spelling = str.maketrans(",.", marks)
    rows = [{"x": form.format(f"{c / 100:,.2f}".translate(spelling))} for c in cents]
    assert read_table(rows)["x"].values.tolist() == [c / 100 for c in cents]


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", " ", "(", "a ", "1h ", "1+", "-", "$", "a@"])
@pytest.mark.parametrize("length", [119, 200_000])
def test_long_runs_end(read, piece, length):
    cell = (piece * length)[:length] + "!"
    assert len(read(f'name,"h{cell}"\n' + f'a,"{cell}"\n' * 3)) == 3


def test_damaged_text_inside_a_binary_file(read):
    file = io.BytesIO()
    parquet.write_table(pa.table({"name": ["Alder"]}), file, compression="none", store_schema=False)
    for word in (b"name", b"Alder"):
        with pytest.raises(BadInput, match="damaged"):
            read(file.getvalue().replace(word, b"\x90" + word[1:]))
