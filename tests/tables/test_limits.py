"""Small sources that unpack past the limits are refused before they fill memory."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import xlwt
from pyarrow import parquet

from listen_async.errors import BadInput
from listen_async.tables import frames, grid, workbook
from listen_async.tables.read import read_table

LONG = "x" * 200_000


def repeated(count, value=LONG):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [value])


def as_parquet(column, **options):
    file = io.BytesIO()
    parquet.write_table(pa.table({"a": column}), file, store_schema=False, **options)
    return file.getvalue()


def rewritten(data, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return file.getvalue()


NESTINGS = {
    "plain": lambda cells: cells,
    "list": lambda cells: pa.ListArray.from_arrays([0, len(cells)], cells),
    "struct": lambda cells: pa.StructArray.from_arrays([cells], ["b"]),
}


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_a_dictionary_that_expands_to_18_gb(read, nest):
    column = nest(repeated(90_000))
    with pytest.raises(BadInput, match="more than 1,000,000,000 bytes"):
        read(as_parquet(column))
    with pytest.raises(BadInput, match="more than 1,000,000,000 bytes"):
        read_table(pa.table({"a": column}))


@pytest.mark.parametrize("first", ["short", None])
def test_a_long_text_below_a_short_first_row(read, first):
    places = pa.array([first and 0, *[1] * 9000], pa.int32())
    file = as_parquet(pa.DictionaryArray.from_arrays(places, ["short", LONG]))
    opened = parquet.ParquetFile(io.BytesIO(file), read_dictionary=["a"])
    assert frames._large_texts(opened, ["a"]) == ["a"]
    with pytest.raises(BadInput, match="more than 1,000,000,000 bytes"):
        read(file)


def test_records_and_views_that_share_one_text():
    views = pa.array([LONG], pa.string_view())
    for source in ([{"a": LONG}] * 90_000, pa.table({"a": pa.concat_arrays([views] * 9000)})):
        with pytest.raises(BadInput, match="more than 1,000,000,000 bytes"):
            read_table(source)


def test_delta_encoded_and_fixed_width_text(monkeypatch):
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    files = [
        as_parquet(pa.array(["x" * 1000] * 2000), **delta),
        as_parquet(pa.array([b"x" * 1000] * 2000, pa.binary(1000))),
    ]
    assert [len(frames.read_parquet(file).lines) for file in files] == [2000, 2000]
    monkeypatch.setattr(grid, "MAX_BYTES", 1_000_000)
    for file in files:
        with pytest.raises(BadInput, match="bytes"):
            frames._check_parquet(parquet.ParquetFile(io.BytesIO(file)))


def test_a_shared_text_in_many_cells_of_a_workbook(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for _ in range(600):
        book.active.append(["grow", "grow"])
    book.save(file)
    inline = b't="inlineStr"><is><t>grow</t></is>'
    data = rewritten(file.getvalue(), lambda xml: xml.replace(inline, b't="s"><v>0</v>'))
    with zipfile.ZipFile(file := io.BytesIO(data), "a") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{LONG * 10}</t></si></sst>")
    with pytest.raises(BadInput, match="more than 1,000,000,000 bytes"):
        read(file.getvalue())


def test_repeated_rows_of_an_ods_file(read):
    data = (Path(__file__).with_name("workbooks") / "flats.ods").read_bytes()
    row = b'<table:table-row table:number-rows-repeated="900000000">'
    with pytest.raises(BadInput, match=r"nearly empty|more than"):
        read(rewritten(data, lambda xml: xml.replace(b"<table:table-row>", row)))


def test_a_far_cell_of_an_xlsb_file(read):
    data = (Path(__file__).with_name("workbooks") / "flats.xlsb").read_bytes()
    far = (1_000_000).to_bytes(4, "little")
    with pytest.raises(BadInput, match="row 1,000,001"):
        read(rewritten(data, lambda part: re.sub(rb"(?<=\0\x19)\x05\0\0\0", far, part)))


@pytest.mark.parametrize(
    ("cells", "text", "message"),
    [
        ([(row, 0) for row in range(32_000)], "x" * 32_000, "more than 1,000,000,000 bytes"),
        ([(0, 0), (65_535, 255)], "x", "nearly empty"),
    ],
    ids=["shared text", "far cell"],
)
def test_an_xls_file_is_refused_before_it_is_loaded(read, monkeypatch, cells, text, message):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("a")
    for row, column in cells:
        sheet.write(row, column, text)
    book.save(file)
    monkeypatch.delattr(workbook, "CalamineWorkbook")
    with pytest.raises(BadInput, match=message):
        read(file.getvalue())
