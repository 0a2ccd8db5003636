"""A single value, such as one in a rubric, read on the scale of a given column."""

import math
import re
from contextlib import suppress

import numpy as np

from listen_async.tables import arrays, dates, decimals, locales, numbers, units
from listen_async.tables.context import Ambiguous, Context, TableContext
from listen_async.tables.grid import Grid, RawColumn
from listen_async.tables.measure import convert
from listen_async.tables.parser import Parser
from listen_async.tables.shapes import Shapes
from listen_async.tables.table import Column

_COMPARED = 100  # cells of the column that show how it is written


def read_literal(text: str, column: Column) -> float | None:
    """What "1 TB" or "3 March 2027" is on the scale of `column.values`, or None if unreadable."""
    if column.values is None or not len(rows := np.flatnonzero(~np.isnan(column.values))):
        return None
    rows = rows[:: math.ceil(len(rows) / _COMPARED)]
    cells, values = arrays.take(column.cells, rows).to_pylist(), column.values[rows]
    with np.errstate(all="ignore"):
        if column.kind == "number":
            found = _number(text, column, cells, values)
        else:
            found = _date_or_time(text, column, cells, values)
    return float(found) if np.isfinite(found) else None


def _parser(cells: list[str], name: str, forced: str) -> Parser:
    raw = RawColumn(name, arrays.strings(cells))
    table = TableContext(Grid([raw], np.arange(len(cells))))
    return Parser(Shapes(raw.cells), Context(raw, forced, table))


def _date_or_time(text: str, column: Column, cells: list[str], values: arrays.Floats) -> float:
    """Reads the text below the column's cells, in a way that gives those cells their values."""

    def read(kind: str) -> tuple[float, bool]:
        with suppress(Ambiguous):
            parsed = dates.dates_or_times(_parser([*cells, text], column.name, kind))
            if parsed.kind == column.kind:
                return parsed.values[-1], np.array_equal(parsed.values[:-1], values)
        return np.nan, False

    value, fits = read(column.kind)
    if fits or column.kind == "time":
        return value
    readings = [read(dates.DAY_FIRST), read(dates.MONTH_FIRST)]
    if not any(fits for _, fits in readings) and (year_first := read(dates.YEAR_FIRST))[1]:
        return year_first[0]
    readable = [(value, fits) for value, fits in readings if np.isfinite(value)]
    found = {value for value, fits in readable if fits} or {value for value, _ in readable}
    return found.pop() if len(found) == 1 else np.nan


def _number(text: str, column: Column, cells: list[str], values: arrays.Floats) -> float:
    # The text is parsed beside a made-up cell that states the column's unit, and whose long number
    # gives it a shape of its own. The column's real cells show what ambiguous words mean.
    written = cells if column.part_of is None else []
    parser = _parser([text, f"1.0000001 {column.unit}", *written], column.name, "number")
    shapes = parser.shapes
    if len(shapes) < 2 or shapes[0].rows[0]:
        return np.nan
    if not re.search("[0-9]", shapes[0].text):
        reader = numbers.yes_no if column.unit == "yes/no" else numbers.quantities
        unlimited = text.strip().lower() in units.UNLIMITED
        return np.nan if unlimited else float(reader(parser).values[0])
    amount, own = parser.parse(shapes[0]), parser.parse(shapes[1])
    if not (amount and own) or amount.modifiers or amount.several:
        return np.nan
    if amount.label and not any(cell.startswith(amount.label) for cell in cells):
        return np.nan
    families = ("", own.unit.family, "stars" if own.out_of else "")
    if amount.unit.family not in families or amount.per.family not in ("", own.per.family):
        return np.nan
    if amount.currency not in ("", own.currency):
        codes = locales.currency_codes
        foreign = own.currency and not codes(own.currency) & codes(amount.currency)
        if foreign or own.unit != units.BARE:
            return np.nan
    commas = any(re.search(r",[0-9]{1,2}\b|[0-9]\.[0-9]{3}\.", cell) for cell in cells)
    usual, other = (
        float(convert(amount, own.unit, own.per, style)[0][0])
        for style in (decimals.STYLES[::-1] if commas else decimals.STYLES)
    )
    # "1,400" follows the column's decimal mark, unless only the other reading is near its values.
    sizes = np.abs(values)
    near = [sizes.min() / 20 <= abs(number) <= sizes.max() * 20 for number in (usual, other)]
    number = other if near == [False, True] else usual
    if amount.out_of and own.out_of:
        return number * int(own.out_of["most"]) / (int(amount.out_of["most"]) or np.nan)
    return np.nan if amount.out_of or amount.bracketed else number
