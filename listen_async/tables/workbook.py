"""xlsx. Calamine reads the values; the sheet's XML tells what it leaves out."""

import io
import re
import zipfile
import zlib
from collections import Counter
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.grid import Grid, Raw, check_size
from listen_async.tables.layout import HEAD, TOTAL, find_header
from listen_async.tables.records import has_fractions, text
from listen_async.validation import suggest

_CELL = rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,9})"'
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})([0-9]{1,10})[^<>/]*+>""")
_STYLED = _CELL + rb'[^<>]*? s="(?:%b)"'
# A formula whose result is the empty text has t="str"; one that was never computed has no type.
_UNSAVED = re.compile(
    _CELL + rb'(?![^<>]*t="str")[^<>]*+><f[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_HIDDEN = re.compile(rb'<(?:\w+:)?row r="([0-9]{1,9})"[^<>]*? hidden="(?:1|true)"')
# Calamine fills the whole rectangle, however few cells it holds, and aborts when memory runs out.
_SPARSE_CELLS = 2_000_000
_SPARSE_SHARE = 0.02


def read_workbook(data: bytes, sheet: str | None) -> Grid:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(size=sum(entry.file_size for entry in archive.infolist()))
            return _read(archive, CalamineWorkbook.from_filelike(io.BytesIO(data)), sheet)
    except (
        CalamineError,
        ElementTree.ParseError,
        LookupError,
        NotImplementedError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise BadInput(f"The file is not a readable xlsx workbook ({error}).") from None


def _read(archive: zipfile.ZipFile, book: CalamineWorkbook, wanted: str | None) -> Grid:
    name, xml = _choose(archive, book, wanted)
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    values = sheet.to_python(skip_empty_area=False)
    if styles := _percent_styles(archive):
        for letters, number in re.findall(_STYLED % b"|".join(styles), xml):
            row, place = int(number) - 1, _place(letters)
            inside = 0 <= row < len(values) and place < len(values[row])
            if inside and type(share := values[row][place]) is float:
                values[row][place] = f"{share * 100:.12g}%"
    # Spreadsheets show 15 digits: 0.3, where 0.30000000000000004 is stored.
    rows = [[f"{v:.15g}" if type(v) is float else text(v) for v in row] for row in values]
    header = find_header(rows[:HEAD])
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if header.end <= top < len(rows) and left < len(rows[top]):
            # What is merged across from the first column is a heading, not a value of each.
            across = min(right + 1, len(rows[top])) - left if left else 1
            for cells in rows[top : bottom + 1]:
                cells[left : left + across] = [rows[top][left]] * across
    body = rows[header.end :]
    grid = Grid([], np.arange(header.end + 1, len(rows) + 1), header.notes)
    for place, (title, about) in enumerate(zip(header.names, header.abouts, strict=False)):
        typed = has_fractions(row[place] for row in values)
        grid.columns.append(Raw(title, arrays.strings(row[place] for row in body), about, typed))
    for letters, number in reversed(_UNSAVED.findall(xml) if b"<f" in xml else ()):
        cells = rows[int(number) - 1] if 0 < int(number) <= len(rows) else []
        needed = int(number) > header.end and not any(TOTAL.fullmatch(c[:200]) for c in cells)
        if needed and _place(letters) < len(grid.columns):
            grid.columns[_place(letters)].fault = (
                f"Cell {(letters + number).decode()} holds a formula without a saved value. Open "
                "the workbook in a spreadsheet program and save it, or leave that column out by "
                "choosing the others with --column."
            )
    if hidden := [int(number) for number in _HIDDEN.findall(xml)]:
        listed = ", ".join(map(str, hidden[:10])) + (" and more" if len(hidden) > 10 else "")
        grid.notes.append(f"Hidden rows are read like any other: {listed}.")
    if wanted is None and len(book.sheet_names) > 1:
        grid.notes.append(f"Read sheet {name!r} of {book.sheet_names}; --sheet chooses another.")
    return grid


def _choose(
    archive: zipfile.ZipFile, book: CalamineWorkbook, wanted: str | None
) -> tuple[str, bytes]:
    """The sheet asked for, or else the first visible one that is more than a cover."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        names = [s.name for s in sheets if s.name.strip().lower() == wanted.strip().lower()]
    if not names:
        raise BadInput(
            f"The workbook has no sheet {wanted or 'that is visible'!r}, only {book.sheet_names}."
            + suggest(wanted or "", book.sheet_names)
        )
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/xl/") for link in links}
    entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {e.get("name"): v for e in entries for k, v in e.attrib.items() if k.endswith("}id")}
    best = (-1, "", b"")
    for name in names:
        xml = archive.read(f"xl/{paths[keys[name]]}")
        height, columns = _extent(name, xml)
        if columns > 1 and height > 2:
            return name, xml
        best = max(best, (columns * height, name, xml), key=lambda choice: choice[0])
    return best[1:]


def _extent(name: str, xml: bytes) -> tuple[int, int]:
    """A sheet's last row, and how many of its columns hold something."""
    filled: Counter[bytes] = Counter()
    height = 0
    for cell in _FILLED.finditer(xml):
        filled[cell[1]] += 1
        height = max(height, int(cell[2]))
    last = max(filled, key=_place, default=b"A")
    width = _place(last) + 1
    if height * width > max(_SPARSE_CELLS, filled.total() / _SPARSE_SHARE):
        raise BadInput(
            f"Sheet {name!r} reaches to column {last.decode()} and row {height}, but is nearly "
            "empty. Delete the cells that lie far from the table."
        )
    check_size(rows=height, columns=width)
    return height, len(filled)


def _percent_styles(archive: zipfile.ZipFile) -> list[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {"9", "10"} | {  # the built-in ones: ECMA-376 part 1, 18.8.30
        entry.get("numFmtId")
        for entry in styles.iterfind("{*}numFmts/*")
        if re.search("[0#] ?%", entry.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/*"))
    return [b"%d" % number for number, style in cell_styles if style.get("numFmtId") in formats]


def _place(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
