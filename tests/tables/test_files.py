import io
import json
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from listen_async.errors import BadInput
from listen_async.tables import grid
from listen_async.tables.read import read_table

CLEAN = "name,rent,rooms\nAlder,1250.5,3\nBirch,980,2\nCedar,700,1\n"
RECORDS = [
    {"name": "Alder", "rent": 1250.5, "rooms": 3},
    {"name": "Birch", "rent": 980.0, "rooms": 2},
    {"name": "Cedar", "rent": 700.0, "rooms": 1},
]
ROWS = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]


def assert_clean(table):
    assert [column.name for column in table.columns] == ["name", "rent", "rooms"]
    assert table["name"].cells.to_pylist() == ["Alder", "Birch", "Cedar"]
    assert table["rent"].values.tolist() == [1250.5, 980, 700]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 3, 4]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(), [2, 3, 4]),
        (CLEAN.replace("\n", "\r"), [2, 3, 4]),
        (CLEAN.replace(",", "\t"), [2, 3, 4]),
        (CLEAN.replace(",", "|"), [2, 3, 4]),
        (CLEAN.replace(",", ", ").replace("980", '"980"'), [2, 3, 4]),
        (CLEAN.replace(",", ";").replace(".", ","), [2, 3, 4]),
        (CLEAN.replace("\n", ",\n") + ",,,\n", [2, 3, 4]),
        (CLEAN.replace("rent", " rent "), [2, 3, 4]),
        ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4, 5]),
        (f"```csv\n{CLEAN}```\n", [3, 4, 5]),
        ("Flats, May\n\n" + CLEAN, [4, 5, 6]),
        ("Flats,,\nExported by:,Ann,\n" + CLEAN, [4, 5, 6]),
        (CLEAN.replace("rooms\n", "rooms\n,-,\n"), [3, 4, 5]),
        (",Money,Size\n" + CLEAN, [3, 4, 5]),
        (CLEAN.replace("rooms\n", "rooms\n,EUR,(count)\n"), [3, 4, 5]),
        (CLEAN.replace("Birch", "\n  \n,,\nBirch"), [2, 6, 7]),
        (CLEAN.replace(",2\n", "\n"), [2, 3, 4]),
        (CLEAN.replace(",3\n", ',"3\r\n\n"\n'), [2, 3, 4]),
        ("Source,Tenant survey,\nUpdated,May,2027\n" + CLEAN, [4, 5, 6]),
        ("Source,Tenant survey,by post\n" + CLEAN, [3, 4, 5]),
        ("Fuente,INE,anual\nZona,norte,sur\n\n" + CLEAN, [5, 6, 7]),
        ("出典,調査,郵送\n更新,5月,春\n" + CLEAN, [4, 5, 6]),
        (CLEAN.replace(",3\n", ',"3 \\"big\\", sunny"\n'), [2, 3, 4]),
        (CLEAN.replace(",3\n", ',"C:\\"\n'), [2, 3, 4]),
        (CLEAN + "Total,2930.5,6\n", [2, 3, 4]),
        (CLEAN + "Totaal,2930.5,6\nGemiddelde,977,2\n", [2, 3, 4]),
        (CLEAN + "合計,2930.5,6\n平均,977,2\n", [2, 3, 4]),
        (CLEAN + "Min,700,1\nMax,1250.5,3\nDurchschnitt,977,2\n", [2, 3, 4]),
        (CLEAN + ",,\nPrices of May,,\n", [2, 3, 4]),
        (CLEAN + "* without bills\n", [2, 3, 4]),
        (CLEAN.replace("Cedar", "Subtotal,2230.5,5\nname,rent,rooms\nCedar"), [2, 3, 6]),
        (CLEAN + "\nTOTAL:,2930.5,\nAverage,977,2\nSource: an agent\n", [2, 3, 4]),
    ],
)
def test_ways_to_save_a_csv(read, text, lines):
    table = read(text)
    assert_clean(table)
    assert table.lines.tolist() == lines


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("brand,price\nShell,1.79\nEsso,1.82\nTotal,1.75\n", 3),
        ("plan,price\nFree,0\nPro,20\nMax,100\n", 3),
        ("product,price\nFresh,3\nMint,4\nTotal Care,7\n", 3),
        ("name,price\nAlder,5\n\nBirch,6\nCedar,\n", 3),
        ("name\nAlder\n\nBirch\n", 2),
        ("film,year\nAlien,1979\nTotal Recall,1990\n", 2),
        ("name,price\nAlder,call us\nBirch,980\nCedar,700\n", 3),
        ("name,price\nAlder,call us\nBirch,sold\nCedar,700\nDune,5\n", 4),
        ("name,price\nAlder,soon\nBirch,soon\nCedar,700\nDune,5\n", 4),
        ("title,price\nAlder,soon\nCedar,700\nDune,5\n", 3),
        ("source,price\nAlder,soon\nCedar,700\nDune,5\n", 3),
        ("kilde,vores lejere\nopdateret,maj\nnavn,leje\nCedar,700\nDune,5\nElm,6\n", 3),
        ("name,size\nAlder,small\nBirch,large\nCedar,7\nDune,5\nElm,6\n", 5),
        ("name,price\nAlder,\nBirch,980\nCedar,700\n", 3),
        ("name,2022,2023\nAlder,5,6\nBirch,7,8\n", 2),
        ("Alder,1250,3 kg\nBirch,980,2 kg\n", 2),
        ("name,a,b,c\nAlder,call us,call us,call us\nBirch,1,2,3\n", 2),
        ("What,Cost,Size,Age\nname,rent,rooms,built\nAlder,5,2,1990\n", 1),
        ("Alder,1250,3\nBirch,980,2\n", 2),
        ("name\nAlder\nBirch, the flat\nCedar\nDune\n", 4),
        ("name\nAlder\nBirch, the flat\n", 2),
        ("name,price\nAlder,5\n", 1),
        ("a,b,c,d,e\nx,,,,\ny,,,,\nz,1,2,3,4\n", 3),
        (",price\nAlder,5\nBirch,6\n", 2),
        ('name,size\n5" nail,1\n7" nail,2\n', 2),
    ],
)
def test_no_item_is_lost(read, text, rows):
    assert len(read(text)) == rows


def test_a_markdown_table(read):
    table = read("| name | rent |\n|:---|---:|\n| Alder | $5 |\n| Birch | $7 |\n")
    assert table["rent"].values.tolist() == [5, 7]


def test_the_rule_of_a_markdown_table_is_no_header(read):
    table = read("| name | rent | area |\n|:--|--:|:-:|\n| A | $5 | 8 |\n| B | $7 | 9 |\n")
    assert [column.name for column in table.columns] == ["name", "rent", "area"]


def test_items_side_by_side_get_a_note(read):
    across = read(",Air,XPS\nPrice,$999,$899\nRAM,8 GB,16 GB\nWeight,1.2 kg,1.1 kg\n")
    down = read(",Price,RAM\nAir,$999,8 GB\nXPS,$899,16 GB\nZen,$799,8 GB\n")
    assert "Swap rows and columns" in across.notes[0] and not down.notes


def test_without_a_header_the_first_column_is_no_index(read):
    assert read("1250,3\n980,2\n")["column 1"].kind == "number"
    assert read(",rooms\n1250,3\n980,2\n")["column 1"].kind == "id"


def test_names_are_unique_and_on_one_line(read):
    table = read(',a,a,a 2,"b\n\x1bc"\nx,1,2,3,4\n')
    assert [c.name for c in table.columns] == ["column 1", "a", "a 2", "a 2 2", "b c"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Señor Piña", "latin-1"),
        ("£12", "latin-1"),
        ("Größe in m² für 9 €", "cp1252"),
        ("São Paulo", "latin-1"),
        ("北京烤鸭和上海小笼包", "gbk"),
        ("すしとラーメン", "cp932"),
        ("Café", "utf-16"),
        ("Cafe", "utf-16-le"),
    ],
)
def test_encodings(read, name, encoding):
    assert read(CLEAN.replace("Alder", name).encode(encoding)).row(0)["name"] == name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name,rent\n\n", "no rows"),
        (CLEAN.replace("980", "1,980"), "Line 3 has more cells"),
        ("name,rent\nAlder,1,250\nBirch,1,980\n", "Line 2 has more cells"),
        ("name,rent\nAlder,12,5\nBirch,19,75\n", "Line 2 has more cells"),
        ("town,rent\nLeeds, UK,5\nLyon, FR,7\n", "Line 2 has more cells"),
        (CLEAN.replace(",3", ',"3'), "quote .* on line 2"),
        (CLEAN.replace("Birch", '"Birch'), "quote .* on line 3"),
        (b"%PDF-1.7", "Save it as CSV"),
        (np.random.default_rng(0).bytes(3001), "not text"),
        ("né,rent\nné,5\né".encode()[:-1], "not text"),
        (b"PK\3\4junk", "not a readable xlsx"),
        (b"PAR1\0junk", "Parquet file is damaged"),
        ('[{"a": 1},', "not valid JSON"),
        ('{"a": 1}\n{"a": }\n', "Line 2 is not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("a," * grid.MAX_COLUMNS + "a\n", "more than 2,000 columns"),
        ("a\n" * (grid.MAX_ROWS + 100), "more than 5,000,000 rows"),
        ("a,b\nx," + "y" * (grid.MAX_CELL_BYTES + 1), "'b' on line 2 has more than"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_bad_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(grid.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="bytes"):
        read_table(tmp_path / "huge.csv")


def test_columns_left_out_cannot_be_ambiguous(read):
    text = "name,rent,day\nAlder,5,01/02/2024\n"
    assert list(read(text, columns=["Rent", "name"]).row(0)) == ["rent", "name"]
    with pytest.raises(BadInput, match="Did you mean 'rent'"):
        read(text, columns=["rnet"])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, indent=1),
        f"```json\n{json.dumps(RECORDS)}\n```\n",
        json.dumps({"count": 3, "flats": RECORDS}),
        json.dumps({"data": {"flats": RECORDS}}),
        json.dumps({name: [record[name] for record in RECORDS] for name in RECORDS[0]}),
        pd.DataFrame(RECORDS).to_json(),
        "\n\n".join(map(json.dumps, RECORDS)),
    ],
)
def test_json(read, text):
    assert_clean(read(text))


def test_nested_and_uneven_records():
    table = read_table([{"a": {"b": 1}, "tags": ["x", "y"]}, {"c": True}])
    assert [table.row(0), table.row(1)] == [
        {"a.b": "1", "tags": "x, y", "c": ""},
        {"a.b": "", "tags": "", "c": "true"},
    ]


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_tables_in_memory(make):
    assert_clean(table := read_table(make(RECORDS)))
    assert read_table(table) is table


def test_a_pandas_frame_with_mixed_and_missing_cells():
    frame = pd.DataFrame({"rent": [5, "call us", 7, 8, pd.NA], "day": [date(1970, 1, 2)] * 5})
    np.testing.assert_equal(read_table(frame)["rent"].values, [5, np.nan, 7, 8, np.nan])


def test_parquet_types(tmp_path):
    columns = {
        "at": pa.array([datetime(1970, 1, 1, 6), None], pa.timestamp("ns", "Etc/GMT-1")),
        "day": [datetime(1970, 1, 2), None],
        "takes": [timedelta(minutes=90), None],
        "ok": [True, False],
        "size": [1.125, 950.0],
        "tags": [["a", "b"], []],
        "kind": pa.array(["x", None]).dictionary_encode(),
    }
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert [c.values[0] for c in table.columns[:5]] == [7 * 3600, 86400, 90, 1, 1.125]
    assert [table.row(0)[name] for name in ("day", "tags", "kind")] == ["1970-01-02", "a, b", "x"]


def test_standard_input_is_read_without_pandas():
    program = (
        "import sys; from listen_async.tables.read import read_table\n"
        "print(read_table('-').row(1), {'pandas'} & set(sys.modules))"
    )
    text = "Title\nname,rent,day\nA,$5,2024-01-02\n\nB,$6\n"
    out = subprocess.check_output([sys.executable, "-c", program], input=text, text=True)
    assert out == "{'name': 'B', 'rent': '$6', 'day': ''} set()\n"


def workbook(rows, change=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


def test_a_workbook_with_a_title_and_merged_cells(read):
    rows = [
        ["Flats in May"],
        [],
        ["Area", "Name", "Rent", None, "Deposit", None],
        [None, None, "min", "max", "min", "max"],
        ["North", "Alder", 1, 2, 3, 4],
        [None, "Birch", 5, 6, 7, 8],
        ["Total", None, "=SUM(C5:C6)"],
    ]

    def merge(sheet):
        for cells in ("A1:F1", "A3:A4", "B3:B4", "C3:D3", "E3:F3", "A5:A6"):
            sheet.merge_cells(cells)

    table = read(workbook(rows, merge))
    assert table.lines.tolist() == [5, 6]
    assert list(table.row(1)) == [
        "Area",
        "Name",
        "Rent min",
        "Rent max",
        "Deposit min",
        "Deposit max",
    ]
    assert list(table.row(1).values()) == ["North", "Birch", "5", "6", "7", "8"]


def test_workbook_cells_read_as_they_are_shown(read):
    def percent(sheet):
        sheet["A2"].number_format = "0.0%"

    rows = [list("abcde"), [0.125, 0.1 + 0.2, date(2024, 3, 15), time(6, 20), True]]
    cells = read(workbook(rows, percent)).row(0).values()
    assert list(cells) == ["12.5%", "0.3", "2024-03-15", "06:20:00", "true"]


def test_units_and_currencies_that_only_a_number_format_shows(read):
    formats = {
        "A": ['0.0 "kg"', r"0\ \g", '0.000 "kg"'],
        "B": ["[$€-407]#,##0", "[$¥-411]#,##0", '_("£"* #,##0_)'],
        "C": ['#,##0 "€"'] * 3,
        "D": ['0.0,,"M"', '0,"k"', "0"],
    }

    def style(sheet):
        for column, codes in formats.items():
            for row, code in enumerate(codes, 2):
                sheet[f"{column}{row}"].number_format = code

    rows = [list("abcd"), [1.2, 12, 5, 2e6], [900, 1500, 6, 3e3], [1.125, 9, 7, 4]]
    table = read(workbook(rows, style))
    assert table["a"].values.tolist() == [1.2, 0.9, 1.125]
    assert "another currency" in table["b"].ambiguity
    assert table["c"].cells.to_pylist() == ["5", "6", "7"]
    assert table["d"].values.tolist() == [2e6, 3e3, 4]


def test_sheets(read):
    def add(sheet):
        sheet.parent.create_sheet("Cover", 0).append(["About this file"])
        cars = sheet.parent.create_sheet("Cars")
        cars["A1"], cars["A2"] = "car", "Golf"

    book = workbook(ROWS, add)
    assert_clean(read(book))
    assert read(book, sheet="cars").row(0) == {"car": "Golf"}
    with pytest.raises(BadInput, match="Did you mean 'Cars'"):
        read(book, sheet="Cras")
    with pytest.raises(BadInput, match="workbook"):
        read(CLEAN, sheet="Cars")


def test_hidden_rows_are_named(read):
    table = read(workbook(ROWS, lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True)))
    assert_clean(table)
    assert table.notes == ("Hidden rows are read like any other: 3.",)


@pytest.mark.parametrize("cell", ["C3", "C4"])
def test_a_formula_without_a_value_is_named(read, cell):
    book = workbook(ROWS, lambda sheet: sheet.__setitem__(cell, "=B3*2"))
    with pytest.raises(BadInput, match=f"Cell {cell} holds a formula"):
        read(book)
    assert len(read(book, columns=["name", "rent"])) == 3


@pytest.mark.parametrize(("column", "row"), [(16384, 1048576), (2000, 40000), (3, 1048576)])
def test_a_far_cell_does_not_fill_memory(read, column, row):
    with pytest.raises(BadInput, match=f"column {column:,} and row {row:,}"):
        read(workbook(ROWS, lambda sheet: sheet.cell(row, column, 1)))


@pytest.mark.parametrize("suffix", ["xls", "xlsb", "ods"])
def test_other_workbook_formats(suffix):
    path = Path(__file__).with_name("workbooks") / f"flats.{suffix}"
    assert_clean(table := read_table(path))
    assert table.lines.tolist() == [4, 5, 6]
    assert read_table(path, sheet="cars").row(0) == {"car": "Golf"}


@pytest.mark.parametrize(
    "text",
    [
        '"mpg","cyl"\n"1",21,110\n"2",22,130\n',
        "mpg\tcyl\nA\t21\t6\n",
        '"mpg" "cyl"\n"A b" 21 6\n',
        "mpg,cyl\nA,21,6\nB,22.8,4\n",
    ],
)
def test_a_header_without_a_cell_for_row_names(read, text):
    assert read(text)["mpg"].values[0] == 21


def test_options_hold_for_a_table_that_was_read(read):
    rows = ["name,owner,rent,day", "A,$5,1 kg | 2 W,01/02/1970", "B,$7,3 kg | 4 W,", "C,Ann,,"]
    whole = read("\n".join(rows))
    assert "Ann" in str(whole.notes)
    some = read_table(whole, columns=["day", "Rent"], kinds={"day": "month-first"})
    assert [column.name for column in some.columns] == ["day", "rent", "rent kg", "rent W"]
    assert (some["day"].values[0], some.notes) == (86400, ())
    for options in ({"sheet": "A"}, {"columns": []}, {"columns": "name"}, {"columns": ["x"]}):
        with pytest.raises(BadInput):
            read_table(whole, **options)
