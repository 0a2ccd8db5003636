"""Spreadsheet workbooks: xlsx, xls, xlsb and ods."""

import io
import zipfile
import zlib
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from listen_async.errors import BadInput
from listen_async.tables import arrays, workbook_size, xlsx
from listen_async.tables.grid import Grid, RawColumn, check_size
from listen_async.tables.header import HEAD, find_header
from listen_async.tables.layout import TOTAL
from listen_async.tables.records import has_fractions, text
from listen_async.validation import suggest

_DAMAGE = (LookupError, NotImplementedError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error)


def read_workbook(data: bytes, wanted: str | None) -> Grid:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive:
            workbook_size.check_archive(archive)
        else:
            workbook_size.check_xls(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _candidates(book, wanted)
        name, grid = _read(archive, book, names)
    except (CalamineError, *_DAMAGE) as error:
        raise BadInput(
            f"The file is not a readable xlsx, xls, xlsb or ods workbook ({error})."
        ) from None
    if wanted is None and len(book.sheet_names) > 1:
        grid.notes.append(f"Read sheet {name!r} of {book.sheet_names}; --sheet chooses another.")
    return grid


def _candidates(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    found = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        names = [s.name for s in found if s.name.strip().lower() == wanted.strip().lower()]
    if not names:
        raise BadInput(
            f"The workbook has no sheet {wanted or 'that is visible'!r}, only {book.sheet_names}."
            + suggest(wanted or "", book.sheet_names)
        )
    return names


def _read(
    archive: zipfile.ZipFile | None, book: CalamineWorkbook, names: list[str]
) -> tuple[str, Grid]:
    """Reads the first of the sheets that is more than a cover page, or else the largest."""
    merges = not (archive and "content.xml" in archive.namelist())  # Calamine has none for ods.
    loaded = []
    for name in names:
        details = xlsx.details(archive, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        values: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        check_size(rows=len(values), columns=len(values[0]) if values else 0)
        width = sum(cells.count("") < len(cells) for cells in zip(*values, strict=True))
        is_table = width > 1 and len(values) > 2
        merged = sheet.merged_cell_ranges if merges else []
        loaded.append(((is_table, width * len(values)), name, values, merged, details))
        if is_table:
            break
    _, name, values, merged, details = max(loaded, key=lambda sheet: sheet[0])
    return name, _grid(values, merged, details)


def _grid(values: list[list[Any]], merged: list[Any], details: xlsx.Details) -> Grid:
    # Spreadsheets show 15 digits: 0.3, where 0.30000000000000004 is stored.
    rows = [[f"{v:.15g}" if type(v) is float else text(v) for v in row] for row in values]
    for (row, place), unit in details.units.items():
        inside = 0 <= row < len(values) and place < len(values[row])
        if inside and type(number := values[row][place]) is float:
            rows[row][place] = f"{number * 100:.12g}%" if unit == "%" else f"{number:.15g} {unit}"
    header = find_header(rows[:HEAD])
    for (top, left), (bottom, right) in merged:
        if header.end <= top < len(rows) and left < len(rows[top]):
            # A cell that is merged across from the first column is a heading, not a shared value.
            across = min(right + 1, len(rows[top])) - left if left else 1
            for cells in rows[top : bottom + 1]:
                cells[left : left + across] = [rows[top][left]] * across
    body = rows[header.end :]
    check_size(size=sum(sum(map(len, row)) for row in body))
    grid = Grid([], np.arange(header.end + 1, len(rows) + 1), header.notes)
    typed = map(has_fractions, zip(*values, strict=True))
    columns = (arrays.strings([row[place] for row in body]) for place in range(len(rows[0])))
    grid.columns = list(map(RawColumn, header.names, columns, header.abouts, typed))
    _mark_unsaved(grid, rows, header.end, details)
    if hidden := details.hidden:
        listed = ", ".join(map(str, hidden[:10])) + (" and more" if len(hidden) > 10 else "")
        grid.notes.append(f"Hidden rows are read like any other: {listed}.")
    return grid


def _mark_unsaved(grid: Grid, rows: list[list[str]], start: int, details: xlsx.Details) -> None:
    """A formula without a value spoils its column, unless it is in the header or a total."""
    for address, (row, place) in reversed(details.unsaved.items()):
        cells = rows[row] if 0 <= row < len(rows) else []
        needed = row >= start and not any(TOTAL.fullmatch(cell[:200]) for cell in cells)
        if needed and place < len(grid.columns):
            grid.columns[place].fault = (
                f"Cell {address} holds a formula without a saved value. Open "
                "the workbook in a spreadsheet program and save it, or leave that column out by "
                "choosing the others with --column."
            )
