"""The size of a workbook's sheets, found without loading them.

Calamine fills a sheet's whole rectangle, gives each cell its own copy of a shared text, and aborts
the process when memory runs out. So a sheet's size is checked here before Calamine loads it.
"""

import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from listen_async.errors import BadInput
from listen_async.tables.grid import MAX_BYTES, check_size

_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})([0-9]{1,10})[^<>/]*+>""")
_SHARED = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>([0-9]{1,9})""")
_SPARSE_CELLS = 2_000_000
_SPARSE_SHARE = 0.02


def check_archive(archive: ZipFile) -> None:
    """The sheets of an xlsx file load one at a time, so `check_xlsx` checks each in its turn."""
    check_size(size=sum(entry.file_size for entry in archive.infolist()))
    for path in archive.namelist():
        if path == "content.xml":
            _check_ods(archive)
        elif re.fullmatch(r"xl/worksheets/[^/]+\.bin", path):
            _check_xlsb(archive, path)


def check_xls(data: bytes) -> None:
    """Calamine loads every sheet on opening. xlrd keeps one copy of a text, and no empty cells."""
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, ragged_rows=True, logfile=io.StringIO())
    except Exception:  # Damage raises errors of any type here, and Calamine will name it.
        return
    size = 0
    for sheet in book.sheets():
        filled = [v for row in range(sheet.nrows) for v in sheet.row_values(row) if v != ""]
        size += sum(len(value) for value in filled if isinstance(value, str))
        check_size(size=size)
        _check_extent(sheet.nrows, sheet.ncols, len(filled))


def _check_extent(height: int, width: int, filled: int) -> None:
    if height * width > max(_SPARSE_CELLS, filled / _SPARSE_SHARE):
        raise BadInput(
            f"A sheet reaches to column {width:,} and row {height:,}, but is nearly empty. "
            "Delete the cells that lie far from the table."
        )
    check_size(rows=height, columns=width)


def check_xlsx(archive: ZipFile, xml: bytes) -> None:
    height, filled, columns = 0, 0, {b"A"}
    for cell in _FILLED.finditer(xml):
        columns.add(cell[1])
        height, filled = max(height, int(cell[2])), filled + 1
    _check_extent(height, max(map(column_number, columns)), filled)
    if "xl/sharedStrings.xml" in archive.namelist():
        texts = re.split(rb"<(?:\w+:)?si\b", archive.read("xl/sharedStrings.xml"))[1:]
        if len(xml) // 20 * max(map(len, texts), default=0) > MAX_BYTES:  # A cell takes 20 bytes.
            check_size(size=sum(len(texts[int(cell[1])]) for cell in _SHARED.finditer(xml)))


def _check_ods(archive: ZipFile) -> None:
    """One element of an ods file may stand for any number of repeated rows or cells."""

    def repeats(element: ElementTree.Element) -> int:
        counts = (v for k, v in element.attrib.items() if k.endswith("-repeated") and v.isdecimal())
        return int(next(counts, "1")[:12])

    row = height = width = filled = size = 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag.endswith("}table-row"):
            row, column = row + repeats(element), 0
            for cell in element:
                column += repeats(cell)
                if len(cell) or any(key.endswith("}value-type") for key in cell.attrib):
                    count = repeats(element) * repeats(cell)
                    height, width, filled = row, max(width, column), filled + 1
                    size += count * sum(map(len, cell.itertext()))
            element.clear()
        elif element.tag.endswith("}table"):
            check_size(size=size)
            _check_extent(height, width, filled)
            row = height = width = filled = 0


def _check_xlsb(archive: ZipFile, path: str) -> None:
    """Record type 0 starts a row, 2 to 11 are filled cells, and 7 and 19 are shared texts."""
    table = "xl/sharedStrings.bin"
    shared = _records(archive.read(table) if table in archive.namelist() else b"")
    lengths = [len(body) // 2 for kind, body in shared if kind == 19]
    row = height = width = filled = size = 0
    for kind, body in _records(archive.read(path)):
        if kind == 0:
            row = int.from_bytes(body[:4], "little") + 1
        elif 2 <= kind <= 11:
            height, filled = max(height, row), filled + 1
            width = max(width, int.from_bytes(body[:4], "little") + 1)
            size += lengths[int.from_bytes(body[8:12], "little")] if kind == 7 else 0
    check_size(size=size)
    _check_extent(height, width, filled)


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """An xlsb record is its type, its length and its body. Both numbers use 7 bits of a byte."""
    at, head = 0, re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
    while found := head.match(data, at):
        kind, length = (sum((b & 127) << 7 * i for i, b in enumerate(n)) for n in found.groups())
        at = found.end() + length
        yield kind, data[found.end() : at]


def column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
