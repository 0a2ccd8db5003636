"""What the values in a rubric mean on a column. Dates and times are held in hours."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from listen_async.errors import Unusable
from listen_async.rubric.language import RELATIVE, Value
from listen_async.rubric.readings import ALL, EPOCH, Answers, Floats, Mask, Subset
from listen_async.rubric.words import WEEKDAYS
from listen_async.tables import arrays
from listen_async.tables.literals import read_literal
from listen_async.tables.table import Column

Bounds: TypeAlias = tuple[Floats, Floats]

_SPACE = "[\\s\xa0\u2009\u202f\u3000]"  # Arrow's \s knows only the spaces of ASCII.
_LOOK_ALIKES = ("-\u2010\u2011\u2013", "'\u2018\u2019", '"\u201c\u201d')
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_YES_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_CLOCK = re.compile(r"(\d\d?)(?=:| ?[ap]m)(?::([0-5]\d))?(?::([0-5]\d))? ?([ap]m)?")
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "mean": np.mean,
}


class Case(NamedTuple):
    """How to score what is unknown, and where relative values such as "min" come from."""

    best: bool  # whether every unknown goes in the row's favour, or else against it
    pool: Subset = ALL  # the rows over which relative values are taken
    as_written: bool = False  # leaves unread cells out of the pool, also once they are read


@dataclass(slots=True)
class Measure:
    """A column of the table, or a derived one."""

    name: str
    kind: str
    at: Callable[[Subset], Floats]  # NaN where missing or unknown
    column: Column | None = None
    sources: tuple[Answers, ...] = ()  # the asks on which some of its values depend
    bounds: Callable[[], Bounds] | None = None  # where unknown values are known to be limited

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "date", "time")

    def unknown(self, rows: Subset) -> Mask:
        """Only for a measure that has sources."""
        return reduce(np.logical_or, (source.unknown[rows] for source in self.sources))

    def span(self) -> Bounds:
        """The least and the most that each row's value could be, unless it proves missing."""
        if self.bounds:
            return self.bounds()
        values = self.at(ALL)
        unknown = self.unknown(ALL) if self.sources else False
        return np.where(unknown, -np.inf, values), np.where(unknown, np.inf, values)


@dataclass(slots=True)
class Position:
    """A value in a rubric: `number` itself, or that much (or that percentage) past a statistic."""

    number: float
    scale: str = ""  # "clock" or "weekday" where it refers to only that part of a date
    length: float = 0.0  # a date without a time lasts all day
    statistic: str = ""
    percent: bool = False

    def on(self, measure: Measure, case: Case) -> float:
        if not self.statistic:
            return self.number
        values = measure.at(case.pool)
        counted = ~np.isnan(values)
        for source in measure.sources:
            if case.as_written and source.unread_in:
                counted &= ~source.read[case.pool]
        if not len(values := values[counted]):
            return math.nan
        find = _STATISTICS.get(self.statistic)
        base = float(find(values) if find else np.percentile(values, int(self.statistic[1:])))
        return base + self.number * (abs(base) / 100 if self.percent else 1)


def values_of(column: Column, rows: Subset) -> Floats:
    """A table holds dates and times in seconds, and a rubric counts them in hours."""
    assert column.values is not None
    return column.values[rows] if column.kind == "number" else column.values[rows] / 3600


def rounding_error(number: float) -> float:
    """What a comparison tolerates, so that 0.1 + 0.2 is at most 0.3."""
    return 1e-9 + 1e-13 * abs(number)


def search(column: Column, rows: Subset, texts: Sequence[str], *, whole: bool) -> Mask:
    """Whether each cell is, or else contains, one of the texts."""
    cells = column.cells if isinstance(rows, slice) else arrays.take(column.cells, rows)
    return match_text(cells, texts, whole=whole)


def match_text(cells: pa.Array, texts: Sequence[str], *, whole: bool) -> Mask:
    """In any letter case, and with any of the spaces, hyphens and accents that look the same."""
    wanted = pc.utf8_lower(arrays.strings(text.strip() if whole else text for text in texts))
    pattern = "|".join(map(_pattern, wanted.to_pylist()))
    if whole:
        pattern = f"^{_SPACE}*(?:{pattern}){_SPACE}*$"
    return arrays.to_numpy(pc.match_substring_regex(pc.utf8_lower(cells), pattern))


def _pattern(text: str) -> str:
    parts = []
    for char in re.sub(r"\s+", " ", unicodedata.normalize("NFC", text)):
        alike = next((chars for chars in _LOOK_ALIKES if char in chars), None)
        forms = dict.fromkeys(alike or (char, unicodedata.normalize("NFD", char)))
        parts.append(f"{_SPACE}+" if char == " " else f"(?:{'|'.join(map(re.escape, forms))})")
    return "".join(parts)


def read_number(value: Value) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not abs(number) < 1e100:
        raise Unusable(f"{value!r} is not a plain number.")
    return number


def read_position(value: Value, measure: Measure) -> Position:
    if not isinstance(value, str):
        if measure.kind == "date" or (measure.kind == "time" and not 0 <= value <= 24):
            return _moment(str(value), measure)
        return Position(read_number(value))
    text = value.strip().lower()
    if relative := RELATIVE.fullmatch(text.replace(" ", "")):
        if relative[3] and measure.kind != "number":
            raise Unusable(f"{measure.name!r} takes hours, not a percentage.")
        return Position(float(relative[2] or 0), statistic=relative[1], percent=bool(relative[3]))
    if measure.kind != "number":
        return _moment(text, measure)
    if text in _YES_NO:
        return Position(_YES_NO[text])
    if _THOUSANDS.fullmatch(text):
        return Position(_thousands_or_decimals(float(text), measure))
    with suppress(Unusable):
        return Position(read_number(text))
    if (column := measure.column) and column.values is not None:
        # The value may be spelt as a cell is, like "non-stop", or with a unit, like "1 TB".
        spelt = column.values[search(column, ALL, [text], whole=True)]
        if len(spelt) and not math.isnan(spelt[0]):
            return Position(float(spelt[0]))
        if any(map(str.isdigit, text)) and (number := read_literal(value, column)) is not None:
            return Position(number)
    raise Unusable(
        f"{measure.name!r} takes a plain number or a value like 'min+20%', not {value!r}."
    )


def _thousands_or_decimals(number: float, measure: Measure) -> float:
    """A text such as "1.400" is 1400 in much of Europe. The size of the values tells which."""
    sizes = np.abs(measure.at(ALL))
    # Values that are yet to be read would make the answer change during a search.
    if np.isnan(sizes).all() or not all(source.unread_in for source in measure.sources):
        return number
    return round(1000 * number) if np.nanmedian(sizes) > math.sqrt(1000) * number else number


def _moment(text: str, measure: Measure) -> Position:
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        if hour <= (12 if clock[4] else 24):
            hour = hour % 12 + 12 * (clock[4] == "pm") if clock[4] else hour
            return Position(hour + minute / 60 + second / 3600, "clock")
    if measure.kind == "time":
        raise Unusable(f"{measure.name!r} takes a time of day like '18:30', not {text!r}.")
    for number, day in enumerate(WEEKDAYS):
        if len(text) > 2 and day.lower().startswith(text):
            return Position(number, "weekday")
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.upper()).replace(tzinfo=None)
        return Position((moment - EPOCH).total_seconds() / 3600, length=(len(text) <= 10) * 23.9999)
    raise Unusable(
        f"{measure.name!r} takes '2031-05-17', '2031-05-17 18:30', '18:30' or 'Sat', not {text!r}."
    )


def on_scale(measure: Measure, positions: Sequence[Position]) -> Measure:
    """The measure as times of day or as weekdays, where the positions are such."""
    if measure.kind == "number":
        return measure
    at, scales = measure.at, {position.scale for position in positions}
    if measure.kind == "time" or scales == {"clock"}:
        return replace(measure, kind="time", bounds=None, at=lambda rows: at(rows) % 24)
    if scales == {"weekday"}:  # 1970 began on a Thursday.
        return replace(
            measure, kind="weekday", bounds=None, at=lambda rows: (at(rows) // 24 + 3) % 7
        )
    if len(scales) > 1:
        raise Unusable("dates, times of day and weekdays cannot be mixed in one list.")
    return measure
