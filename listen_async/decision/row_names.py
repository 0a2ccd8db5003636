"""How a person refers to a row: by its name, its link, or its place in the file."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from listen_async.algorithms.views import shorten
from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.table import Column, Table
from listen_async.validation import suggest

_LINK = re.compile(r"https?://[^\s<>\"\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+", re.I)
_PICTURE = re.compile(r"\.(jpe?g|png|gif|webp|svg)(\?|$)", re.I)
_NAME = re.compile(r"name|titl?e|titel|t[ií]tulo|nom(bre|e)?\b|nazwa|address|model|product", re.I)
_PLACE = re.compile(r"(?:(?:row|line) *)?([0-9][0-9,]{0,14})", re.I)
_LONGEST_NAME = 200  # characters, in a typical cell
_LISTED = 5  # rows that an error names


def link(cell: str) -> str:
    """The cell if it is a web address, and otherwise nothing."""
    return cell.strip() if _LINK.fullmatch(cell.strip()) else ""


def one_line(text: str, width: int) -> str:
    return shorten(" ".join(text.split()), width)


def label(name: str, line: int, longest: int = 50) -> str:
    return f"{shorten(name, longest)} (row {line})" if name else f"row {line}"


class RowNames:
    """Names the rows of one table, and finds them by name."""

    def __init__(self, table: Table) -> None:
        self.table = table
        worded = [c for c in table.columns if c.values is None and c.part_of is None]
        fitness = {column: _as_a_name(column, len(table)) for column in worded}
        self.name_column = max(filter(fitness.get, worded), key=fitness.__getitem__, default=None)

    def name(self, row: int) -> str:
        cell = self.name_column.cells[row].as_py() if self.name_column else ""
        return one_line(cell, _LONGEST_NAME)

    def label(self, row: int) -> str:
        return label(self.name(row), self.table.lines[row])

    def identity(self, row: int) -> tuple[str, ...]:
        """Rows that differ only in an id are one option."""
        return tuple(column.cells[row].as_py() for column in self.table.shown)

    def link(self, row: int) -> str:
        links = filter(None, map(link, self.table.row(row).values()))
        return min(links, key=lambda address: bool(_PICTURE.search(address)), default="")

    def column(self, name: str, option: str) -> Column:
        columns = {c.name: c for c in self.table.columns if c.part_of is None}
        alike = [one for one in columns if one.casefold() == " ".join(name.split()).casefold()]
        if name not in columns and len(alike) != 1:
            advice = suggest(name, columns) or f" It has: {shorten(', '.join(columns), 400)}."
            raise BadInput(f"{option}: the table has no column {name!r}.{advice}")
        return columns[name if name in columns else alike[0]]

    def find(self, given: str) -> int:
        """The one row that `COLUMN=VALUE`, a place in the file or a bare name stands for."""
        if place := _PLACE.fullmatch(given.strip()):
            return self._at(int(place[1].replace(",", "")))
        if "=" not in given and self.name_column:
            return self._with(self.name_column, given)
        if "=" not in given:
            raise BadInput(f"--why takes COLUMN=VALUE or a row's number, not {given!r}.")
        # Both a column's name and a value may hold an equals sign.
        names = (c.name for c in self.table.columns if given.startswith(f"{c.name}="))
        name = max(names, key=len, default=given.partition("=")[0])
        return self._with(self.column(name, "--why"), given[len(name) + 1 :])

    def _at(self, line: int) -> int:
        lines = self.table.lines
        if not len(rows := np.flatnonzero(lines == line)):
            raise BadInput(
                f"--why: row {line} of the file is not one of the table's rows, which run from "
                f"{lines[0]} to {lines[-1]}. Give the number that `select` prints, or COLUMN=VALUE."
            )
        return self._only(rows.tolist(), f"the place {line}", "Use COLUMN=VALUE")

    def _with(self, column: Column, value: str) -> int:
        value = value.strip().encode(errors="replace").decode()
        wanted = arrays.strings([value])
        cells = pc.utf8_trim_whitespace(column.cells)
        found = arrays.to_numpy(pc.equal(cells, wanted[0]))
        if not found.any():
            cells = pc.utf8_lower(cells)
            found = arrays.to_numpy(pc.equal(cells, pc.utf8_lower(wanted)[0]))
        if not found.any() and column.values is not None and re.fullmatch(r"-?\d+(\.\d+)?", value):
            found = column.values == float(value)
        what = f"{column.name} {shorten(value, 80)!r}"
        if found.any():
            return self._only(np.flatnonzero(found).tolist(), what, "Give the number of one")
        near = np.flatnonzero(arrays.to_numpy(pc.match_substring(cells, value.lower()))).tolist()
        advice = suggest(value, column.cells[:2000].to_pylist())
        if near and value:
            advice = f" It is part of the cell of {self._listed(near)}."
        raise BadInput(f"--why: no row has {what}.{advice} Give a whole cell or a row's number.")

    def _only(self, rows: Sequence[int], what: str, advice: str) -> int:
        if len(rows) > 1:
            raise BadInput(
                f"--why: {len(rows):,} rows have {what}: {self._listed(rows)}. {advice}."
            )
        return rows[0]

    def _listed(self, rows: Sequence[int]) -> str:
        more = f" and {len(rows) - _LISTED:,} more" if len(rows) > _LISTED else ""
        return ", ".join(map(self.label, rows[:_LISTED])) + more


def _as_a_name(column: Column, rows: int) -> int:
    """How well a column names the rows, or 0 if it does not."""
    cells = arrays.sample(column.cells, 64).to_pylist()
    if 2 * column.missing > rows or not cells:
        return 0
    typical = sorted(cells, key=len)[len(cells) // 2]
    if len(typical) > _LONGEST_NAME or link(typical) or not any(map(str.isalpha, typical)):
        return 0
    titled, distinct = bool(_NAME.search(column.name)), 2 * len(set(cells)) > len(cells)
    if column.kind == "id":
        return 5 if titled else 2
    if distinct:
        return 6 if titled else 3
    return 4 if titled and len(set(cells)) > 5 else 0
