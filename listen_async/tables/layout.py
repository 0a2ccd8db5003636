"""Which rows below the header are items, as opposed to blanks, totals and remarks."""

import re

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.patterns import pattern
from listen_async.tables import arrays
from listen_async.tables.grid import Grid, RawColumn
from listen_async.tables.header import HEAD
from listen_async.tables.units import FIGURE, MISSING

_REMARK = pattern(r"(?i)[*†]|# |(?:source|note)s?:")
TOTAL = pattern(
    r"(?i)\W*+(?:(?:grand |sub-?)?(?P<sum>total[set]?|totaal|sum|summ[ae]|somme|suma|razem|celkem"
    r"|(?:ins)?gesamt(?:summe)?|toplam|yhteensä|összesen|итого|всего|[合总總][计計]|합계)"
    r"|average|avg|mean|median|durchschnitt|mittelwert|promedio|gemiddelde|średnia|среднее|平均"
    r"|평균|std\.? ?dev|standard deviation)(?: ?\(.*\)|:? [0-9]+ \w+| general)?\W*"
)
_EXTREME = pattern(r"(?i)(?:(?P<low>min(?:imum)?|lowest|worst)|max(?:imum)?|highest|best)\W*")


def trim(grid: Grid) -> None:
    """Drop the rows that are not items, and columns with neither a name nor a cell."""
    blank = np.arange(len(grid.lines))
    for column in grid.columns:
        if len(blank):
            blank = blank[
                arrays.sizes(pc.utf8_trim_whitespace(arrays.take(column.cells, blank))) == 0
            ]
    kept = np.delete(np.arange(len(grid.lines)), blank)
    tail = _rows(grid, kept[-HEAD:])
    if closing := max(_count_totals(tail), _count_footnotes(tail, kept[-HEAD:])):
        grid.notes.append(f"Skipped totals or remarks from line {grid.lines[kept[-closing]]} on.")
        kept = kept[:-closing]
    if len(kept) and (between := _section_rows(grid)[kept]).any():
        line = grid.lines[kept[between.argmax()]]
        grid.notes.append(f"Skipped subtotals or repeated headers, the first on line {line}.")
        kept = kept[~between]
    if not len(kept):
        raise BadInput("The table has no rows below its header.")
    if len(kept) < len(grid.lines):
        grid.lines = grid.lines[kept]
        for column in grid.columns:
            column.cells = arrays.take(column.cells, kept)
    grid.columns = [c for c in grid.columns if c.name.strip() or arrays.sizes(c.cells).any()]


def _rows(grid: Grid, places: arrays.Indices) -> list[list[str]]:
    columns = (arrays.take(column.cells, places).to_pylist() for column in grid.columns)
    return [[cell[:200].strip() for cell in row] for row in zip(*columns, strict=True)]


def _section_rows(grid: Grid) -> NDArray[np.bool_]:
    """Which rows close a section with a subtotal, or open one with the header again."""

    def among(column: RawColumn, *words: str) -> NDArray[np.bool_]:
        return arrays.to_numpy(pc.is_in(column.cells, value_set=arrays.strings(words)))

    named = [column for column in grid.columns if column.name][:3]
    subtotals = among(grid.columns[0], "Subtotal", "Sub-total", "SUBTOTAL", "subtotal")
    if len(named) < 2 or not among(named[0], named[0].name).any():
        return subtotals
    headers = np.logical_and.reduce([among(column, column.name) for column in named])
    return np.where(headers, True, subtotals)


def _count_footnotes(rows: list[list[str]], places: arrays.Indices) -> int:
    """How many of the last rows are remarks: lone first cells, marked or below a blank row."""
    count = 0
    for place in range(len(rows) - 1, 0, -1):
        if any(rows[place][1:]):
            return count
        if places[place] > places[place - 1] + 1 or _REMARK.match(rows[place][0]):
            count = len(rows) - place
    return 0


def _count_totals(rows: list[list[str]]) -> int:
    """How many of the last rows are totals, or remarks below them."""
    count = 0
    for place in range(len(rows) - 1, 0, -1):
        cells = [cell for cell in rows[place] if cell.lower() not in MISSING]
        words = [cell for cell in cells if not FIGURE.match(cell)]
        name = words[0] if len(words) == 1 < len(rows[place]) else ""
        total = TOTAL.fullmatch(name)
        is_total = total and not (total["sum"] and _is_item(rows[place], rows[:place]))
        if is_total or (_EXTREME.fullmatch(name) and _has_extremes(rows)):
            count = len(rows) - place
        elif len(cells) > 1:
            break
    return count


def _has_extremes(rows: list[list[str]]) -> bool:
    """Whether the table ends in its Min and Max. One of them alone may be an item's name."""
    found = (_EXTREME.fullmatch(row[0]) for row in rows[2:][-6:])
    return len({bool(extreme["low"]) for extreme in found if extreme}) == 2


def _is_item(row: list[str], above: list[list[str]]) -> bool:
    """Whether a row called Total is an item: it is full, and its figures are too small for sums."""

    def size(cell: str) -> tuple[int, str]:
        whole = re.sub(r"[.,][0-9]{1,2}(?![0-9]).*|[^0-9]", "", cell).lstrip("0")
        return len(whole), whole

    columns = [place for place, cell in enumerate(row) if FIGURE.match(cell)]
    signed = any(re.search("[-−(]", other[place]) for other in above for place in columns)
    small = all(size(row[i]) <= max(size(other[i]) for other in above) for i in columns)
    return all(row) and small and not signed and len(above) > 1


def looks_transposed(grid: Grid) -> bool:
    """Whether each row has one unit all along it, as when the items stand side by side."""
    if not (2 < len(grid.lines) <= HEAD and 2 < len(grid.columns) <= HEAD):
        return False
    units = set()
    for row in _rows(grid, np.arange(len(grid.lines))):
        found = {re.sub(r"[0-9.,\s]", "", cell) for cell in row[1:]}
        if len(found) == 1 and all(map(FIGURE.match, row[1:])):
            units |= found
    return len(units) > 2
