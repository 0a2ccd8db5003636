"""What a zipped workbook must be asked directly, because Calamine does not tell it.

Calamine fills a sheet's whole rectangle, gives each cell its own copy of a shared text, and aborts
the process when memory runs out. So a sheet's size is checked here before Calamine loads it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
from zipfile import ZipFile

from listen_async.errors import BadInput
from listen_async.tables.grid import MAX_BYTES, check_size

_CELL = rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,9})"'
_FILLED = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})([0-9]{1,10})[^<>/]*+>""")
_STYLED = _CELL + rb'[^<>]*? s="(?:%b)"'
_SHARED = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>([0-9]{1,9})""")
# A formula whose result is the empty text has t="str"; one that was never computed has no type.
_UNSAVED = re.compile(
    _CELL + rb'(?![^<>]*t="str")[^<>]*+><f[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_HIDDEN = re.compile(rb'<(?:\w+:)?row r="([0-9]{1,9})"[^<>]*? hidden="(?:1|true)"')
_SPARSE_CELLS = 2_000_000
_SPARSE_SHARE = 0.02


@dataclass
class Details:
    """Only xlsx gives these. Cells are (row, column) from 0, and hidden rows count from 1."""

    percentages: list[tuple[int, int]] = field(default_factory=list)
    unsaved: dict[str, tuple[int, int]] = field(default_factory=dict)  # formulas, by address
    hidden: list[int] = field(default_factory=list)


def check_archive(archive: ZipFile) -> None:
    check_size(size=sum(entry.file_size for entry in archive.infolist()))
    for path in archive.namelist():
        if path == "content.xml":
            _check_ods(archive)
        elif re.fullmatch(r"xl/worksheets/[^/]+\.bin", path):
            _check_xlsb(archive, path)


def details(archive: ZipFile | None, name: str) -> Details:
    if not archive or "xl/workbook.xml" not in archive.namelist():
        return Details()
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/xl/") for link in links}
    entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {e.get("name"): v for e in entries for k, v in e.attrib.items() if k.endswith("}id")}
    xml = archive.read(f"xl/{paths[keys[name]]}")
    _check_xlsx(archive, xml)
    styles = _percent_styles(archive)
    styled = re.findall(_STYLED % b"|".join(styles), xml) if styles else []
    unsaved = _UNSAVED.findall(xml) if b"<f" in xml else []
    return Details(
        [(int(row) - 1, _column(letters)) for letters, row in styled],
        {(letters + row).decode(): (int(row) - 1, _column(letters)) for letters, row in unsaved},
        [int(row) for row in _HIDDEN.findall(xml)],
    )


def _check_extent(height: int, width: int, filled: int) -> None:
    if height * width > max(_SPARSE_CELLS, filled / _SPARSE_SHARE):
        raise BadInput(
            f"A sheet reaches to column {width:,} and row {height:,}, but is nearly empty. "
            "Delete the cells that lie far from the table."
        )
    check_size(rows=height, columns=width)


def _check_xlsx(archive: ZipFile, xml: bytes) -> None:
    height, filled, columns = 0, 0, {b"A"}
    for cell in _FILLED.finditer(xml):
        columns.add(cell[1])
        height, filled = max(height, int(cell[2])), filled + 1
    _check_extent(height, max(map(_column, columns)) + 1, filled)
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


def _percent_styles(archive: ZipFile) -> list[bytes]:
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


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
