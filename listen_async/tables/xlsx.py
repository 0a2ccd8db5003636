"""What Calamine does not tell about an xlsx sheet: number formats, formulas and hidden rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
from zipfile import ZipFile

from listen_async.tables.workbook_size import check_xlsx, column_number

Cell = tuple[int, int]  # row and column, from 0

_CELL = rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,9})"'
_STYLED = _CELL + rb'[^<>]*? s="(%b)"'
# A formula whose result is the empty text has t="str"; one that was never computed has no type.
_UNSAVED = re.compile(
    _CELL + rb'(?![^<>]*t="str")[^<>]*+><f[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_HIDDEN = re.compile(rb'<(?:\w+:)?row r="([0-9]{1,9})"[^<>]*? hidden="(?:1|true)"')
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}  # ECMA-376 part 1, 18.8.30
# A format shows "quoted text", a [$currency-locale], an escaped letter or a currency sign.
_FORMAT_TEXT = re.compile(r'"([^"]*)"|\[\$([^]-]*)[^]]*\]|[_*].|\\(.)|([$€£¥₹])')


@dataclass
class Details:
    """The other workbook formats give none of these."""

    # What a cell's format shows after the number: "%", or else a currency or unit, but that only
    # where it is not the same throughout the column.
    units: dict[Cell, str] = field(default_factory=dict)
    unsaved: dict[str, Cell] = field(default_factory=dict)  # formulas without a value, by address
    hidden: list[int] = field(default_factory=list)  # rows, from 1


def details(archive: ZipFile | None, name: str) -> Details:
    """Also refuses a sheet that is too large to load."""
    if not archive or "xl/workbook.xml" not in archive.namelist():
        return Details()
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/xl/") for link in links}
    entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    keys = {e.get("name"): v for e in entries for k, v in e.attrib.items() if k.endswith("}id")}
    xml = archive.read(f"xl/{paths[keys[name]]}")
    check_xlsx(archive, xml)
    formats = _number_formats(archive)
    percent = {style: "%" for style, code in formats.items() if re.search("[0#] ?%", code)}
    unsaved = _UNSAVED.findall(xml) if b"<f" in xml else []
    return Details(
        _differing_units(xml, formats) | dict(_styled(xml, percent)),
        {(letters + row).decode(): _cell(letters, row) for letters, row in unsaved},
        [int(row) for row in _HIDDEN.findall(xml)],
    )


def _cell(letters: bytes, row: bytes) -> Cell:
    return int(row) - 1, column_number(letters) - 1


def _styled(xml: bytes, styles: dict[bytes, str]) -> Iterator[tuple[Cell, str]]:
    """The cells that have one of these styles, each with what `styles` holds for it."""
    for letters, row, style in re.findall(_STYLED % b"|".join(styles), xml) if styles else ():
        yield _cell(letters, row), styles[style]


def _number_formats(archive: ZipFile) -> dict[bytes, str]:
    """The format code of each cell style, by the style's number."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    custom = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
    codes = _BUILT_IN_FORMATS | custom
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {b"%d" % number: codes.get(style.get("numFmtId"), "") for number, style in cell_styles}


def _differing_units(xml: bytes, formats: dict[bytes, str]) -> dict[Cell, str]:
    units = {style: unit for style, code in formats.items() if (unit := _unit(code))}
    if len(set(units.values())) < 2:
        return {}
    cells = dict(_styled(xml, units))
    by_column = defaultdict(set)
    for (_, column), unit in cells.items():
        by_column[column].add(unit)
    return {cell: unit for cell, unit in cells.items() if len(by_column[cell[1]]) > 1}


def _unit(code: str) -> str:
    """The text that a format shows with a positive number: kg for `0.0 "kg"`."""
    positive = code.partition(";")[0]
    text = "".join(map("".join, _FORMAT_TEXT.findall(positive))).strip(" ()-%")
    # In `0.0,,"M"` the commas shorten the number for display, and the stored one is whole.
    shortened = re.search("[0#],+(?![0#,])", positive)
    return (
        text if re.search("[0#]|General", _FORMAT_TEXT.sub("", positive)) and not shortened else ""
    )
