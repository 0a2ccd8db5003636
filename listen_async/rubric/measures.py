"""What the names and values in a rubric mean on one table. Dates and times are held in hours."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, reduce
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from listen_async.errors import BadInput, Unusable
from listen_async.rubric.language import RELATIVE, Derived, Value
from listen_async.tables import arrays
from listen_async.tables.read import read_table
from listen_async.tables.table import Column, Table
from listen_async.validation import suggest

Rows: TypeAlias = NDArray[np.intp] | slice
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

ALL = slice(None)
EPOCH = datetime(1970, 1, 1)

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_YES_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_JOINT = re.compile(r"(?<=[^\W_])[ _-](?=[^\W_])")
_CLOCK = re.compile(r"(\d\d?)(?=:| ?[ap]m)(?::([0-5]\d))?(?::([0-5]\d))? ?([ap]m)?")
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "mean": np.mean,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "sum": np.add,
    "difference": np.subtract,
    "distance": lambda a, b: np.abs(a - b),
    "product": np.multiply,
    "ratio": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(slots=True)
class Measure:
    """A column of the table, or a derived one."""

    name: str
    kind: str
    at: Callable[[Rows], Floats]  # NaN where missing
    column: Column | None = None

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "date", "time")


@dataclass(slots=True)
class Mark:
    """A place on a measure: `number`, or that much (or that percentage) past a statistic."""

    number: float
    scale: str = ""  # "clock" or "weekday" where it is a place on that part of a date
    length: float = 0.0  # a date without a time lasts all day
    statistic: str = ""
    percent: bool = False

    def place(self, measure: Measure, pool: Rows) -> float:
        if not self.statistic:
            return self.number
        values = measure.at(pool)
        values = values[~np.isnan(values)]
        if not len(values):
            return math.nan
        find = _STATISTICS.get(self.statistic)
        base = float(find(values) if find else np.percentile(values, int(self.statistic[1:])))
        return base + self.number * (abs(base) / 100 if self.percent else 1)


def choose(word: str, known: Collection[str], what: str, advice: str = "") -> list[str]:
    """The spellings of `word` in `known`, the exact one first, or an error with the options."""
    folded = word.strip().casefold()
    found = sorted((name for name in known if name.casefold() == folded), key=word.__ne__)
    if not found:
        joined = [
            name for name in known if _JOINT.sub(" ", name.casefold()) == _JOINT.sub(" ", folded)
        ]
        if len(joined) == 1:
            return joined
        options = ", ".join(repr(name[:80]) for name in islice(known, 40))
        raise Unusable(
            f"{word[:80]!r} is not {what}.{suggest(word, islice(known, 2000))} "
            f"The options: {options}{' and more' * (len(known) > 40)}.{advice}"
        )
    return found


def search(column: Column, rows: Rows, texts: Sequence[str], *, whole: bool) -> Mask:
    """Whether each cell is, or else contains, one of the texts, in any letter case."""
    cells = column.cells if isinstance(rows, slice) else arrays.take(column.cells, rows)
    cells, wanted = pc.utf8_lower(cells), pc.utf8_lower(arrays.strings(texts))
    if whole:
        found = pc.is_in(pc.utf8_trim_whitespace(cells), pc.utf8_trim_whitespace(wanted))
    else:
        found = reduce(pc.or_, (pc.match_substring(cells, text) for text in wanted.to_pylist()))
    return arrays.to_numpy(found)


class Measures:
    """Finds measures by name, and notes which of the table's columns were asked for."""

    def __init__(self, table: Table) -> None:
        self._known: dict[str, Column | Measure] = {c.name: c for c in table.columns}
        self.used: list[str] = []

    def find(self, name: str) -> Measure:
        found = self._known.get(name) or self._known[choose(name, self._known, "a column")[0]]
        if isinstance(found, Measure):
            return found
        self.used.append(found.part_of or found.name)
        values = np.empty(0) if found.values is None else found.values
        if found.kind in ("date", "time"):
            return Measure(found.name, found.kind, lambda rows: values[rows] / 3600, found)
        return Measure(found.name, found.kind, values.__getitem__, found)

    def number(self, name: str) -> Measure:
        measure = self.find(name)
        if not measure.numeric:
            raise Unusable(f"{measure.name!r} holds no numbers. Test it with =, in or contains.")
        return measure

    def derive(self, derived: Derived) -> None:
        name, op = derived.name.strip(), derived.op
        if not name or name in self._known:
            raise Unusable(f"a derived column needs a name of its own, and {name!r} is not one.")
        parts = [self._operand(part) for part in derived.of]
        if not any(part.name for part in parts):
            raise Unusable('"of" names no column.')
        if op != "sum" and any(part.kind == "time" for part in parts):
            parts = [on_scale(part, [Mark(0, "clock")]) for part in parts]
        moments = [part.kind for part in parts if part.kind != "number"]
        moved = op == "difference" and moments == [parts[0].kind]
        kind = min(moments) if moments and (moved or op in ("sum", "min", "max")) else "number"

        @cache  # once, however many later columns build on it
        def values() -> Floats:
            with np.errstate(all="ignore"):
                result = reduce(_ARITHMETIC[op], (part.at(ALL) for part in parts))
                return np.where(np.abs(result) < 1e100, result, np.nan)

        self._known[name] = Measure(name, kind, lambda rows: values()[rows])

    def _operand(self, part: Value) -> Measure:
        """A column, or else a number, a date or a time of day."""
        for kind in () if part in self._known else ("number", "time", "date"):
            with suppress(Unusable):
                mark = read_mark(part, Measure("", kind, _constant(0)))
                if not mark.statistic and mark.scale != "weekday":
                    return Measure("", kind, _constant(mark.number))
        return self.number(str(part))


def _constant(number: float) -> Callable[[Rows], Floats]:
    return lambda _: np.array([number])


def read_number(value: Value) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not abs(number) < 1e100:
        raise Unusable(f"{value!r} is not a plain number.")
    return number


def read_mark(value: Value, measure: Measure) -> Mark:
    if isinstance(value, str):
        text = value.strip().lower()
        if relative := RELATIVE.fullmatch(text.replace(" ", "")):
            if relative[3] and measure.kind != "number":
                raise Unusable(f"{measure.name!r} takes hours, not a percentage.")
            return Mark(float(relative[2] or 0), statistic=relative[1], percent=bool(relative[3]))
        if measure.kind != "number":
            return _moment(text, measure)
        if text in _YES_NO:
            return Mark(_YES_NO[text])
        with suppress(Unusable):
            return Mark(read_number(text))
        # As a cell spells it: "two", "non-stop", "1TB".
        if measure.column:
            spelt = measure.at(np.flatnonzero(search(measure.column, ALL, [text], whole=True)))
            if len(spelt) and not math.isnan(spelt[0]):
                return Mark(float(spelt[0]))
            if not math.isnan(number := _among_cells(value, measure.column)):
                return Mark(number)
        raise Unusable(
            f"{measure.name!r} takes a plain number or a value like 'min+20%', not {value!r}."
        )
    if measure.kind == "date" or (measure.kind == "time" and not 0 <= value <= 24):
        return _moment(str(value), measure)
    return Mark(read_number(value))


def _among_cells(text: str, column: Column) -> float:
    """What "€1,400" or "2 h" would be as one more cell of the column, or NaN."""
    if column.values is None or not any(map(str.isdigit, text)):
        return math.nan
    rows = np.flatnonzero(~np.isnan(column.values[:1000]))[:30]
    cells = [*arrays.take(column.cells, rows).to_pylist(), text]
    with suppress(BadInput):
        table = read_table([{"x": cell} for cell in cells], kinds={"x": "number"})
        values = table["x"].values
        # Unless it changed how the others are read.
        if values is not None and np.array_equal(values[:-1], column.values[rows]):
            return float(values[-1])
    return math.nan


def _moment(text: str, measure: Measure) -> Mark:
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        if hour <= (12 if clock[4] else 24):
            hour = hour % 12 + 12 * (clock[4] == "pm") if clock[4] else hour
            return Mark(hour + minute / 60 + second / 3600, "clock")
    if measure.kind == "time":
        raise Unusable(f"{measure.name!r} takes a time of day like '18:30', not {text!r}.")
    for number, day in enumerate(_DAYS):
        if len(text) > 2 and day.startswith(text):
            return Mark(number, "weekday")
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.upper()).replace(tzinfo=None)
        return Mark((moment - EPOCH).total_seconds() / 3600, length=(len(text) <= 10) * 23.9999)
    raise Unusable(
        f"{measure.name!r} takes '2031-05-17', '2031-05-17 18:30', '18:30' or 'Sat', not {text!r}."
    )


def on_scale(measure: Measure, marks: Sequence[Mark]) -> Measure:
    """The part of a date that the marks speak of."""
    if measure.kind == "number":
        return measure
    at, scales = measure.at, {mark.scale for mark in marks}
    if measure.kind == "time" or scales == {"clock"}:
        return Measure(measure.name, "time", lambda rows: at(rows) % 24)
    if scales == {"weekday"}:  # 1970 began on a Thursday
        return Measure(measure.name, "weekday", lambda rows: (at(rows) // 24 + 3) % 7)
    if len(scales) > 1:
        raise Unusable("dates, times of day and weekdays cannot be mixed in one list.")
    return measure
