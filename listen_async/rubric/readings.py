"""The questions that a rubric leaves to a reader, and the answers that have been read so far.

A reading belongs to a question and the text of some cells, not to a row. So equal cells are read
once, and readings stay valid when the table is sorted or grows.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, time
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from listen_async.tables import arrays
from listen_async.tables.table import Column, Table

Indices: TypeAlias = NDArray[np.intp]
Subset: TypeAlias = Indices | slice
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Cells: TypeAlias = tuple[str, ...]
AnswerKind: TypeAlias = Literal["yes/no", "number", "date", "time"]

ALL = slice(None)
EPOCH = datetime(1970, 1, 1)
NOT_STATED = "not stated"
_SEPARATOR = "\x1f"


class Ask(NamedTuple):
    question: str
    columns: tuple[str, ...]  # sorted by name
    kind: AnswerKind


class Reading(NamedTuple):
    answer: str | float  # yes, no, not stated, a number, or a date or time in ISO form
    quote: str = ""  # words from the cells that show it
    confirmed: bool = False  # by a second reading


Readings: TypeAlias = Mapping[Ask, Mapping[Cells, Reading]]

_BLANK = Reading(NOT_STATED, confirmed=True)


def merged(old: Readings, new: Readings) -> Readings:
    return {ask: {**old.get(ask, {}), **new.get(ask, {})} for ask in {**old, **new}}


def as_number(answer: str | float, kind: AnswerKind) -> float:
    """NaN where not stated, and hours for a date or a time. Raises `ValueError` if it is none."""
    if answer == NOT_STATED:
        return np.nan
    if kind == "date":
        moment = datetime.fromisoformat(str(answer)).replace(tzinfo=None)
        return (moment - EPOCH).total_seconds() / 3600
    if kind == "time":
        clock = time.fromisoformat(str(answer))
        return clock.hour + clock.minute / 60 + clock.second / 3600
    if not abs(number := float(answer)) < 1e100:
        raise ValueError(answer)
    return number


def is_answer(answer: str | float, kind: AnswerKind) -> bool:
    if kind == "yes/no":
        return answer in ("yes", "no", NOT_STATED)
    try:
        as_number(answer, kind)
    except ValueError:
        return False
    return True


class Answers:
    """One ask, bound to a table: which rows have been read for it, and with what answer.

    With `unread_in`, the ask is for the value of that column's unread cells, and of no others.
    """

    def __init__(
        self, ask: Ask, table: Table, readings: Readings, unread_in: Column | None = None
    ) -> None:
        self.ask, self.unread_in = ask, unread_in
        self.ambiguity = unread_in.ambiguity if unread_in else ""
        self._columns = [table[name].cells for name in ask.columns]
        self._size = len(table)
        self._known = readings.get(ask, {})
        self._readings = [*self._known.values(), _BLANK]

    def cells(self, row: int) -> Cells:
        return tuple(cells[row].as_py() for cells in self._columns)

    def joined(self, rows: Subset) -> pa.Array:
        """One text for each row, which is equal where the cells are."""
        parts = [c if isinstance(rows, slice) else arrays.take(c, rows) for c in self._columns]
        separator = arrays.strings([_SEPARATOR])[0]
        return pc.binary_join_element_wise(*parts, separator) if len(parts) > 1 else parts[0]

    def reading(self, row: int) -> Reading | None:
        """None where the row is not read yet, or has no text to read."""
        place = self._places[row]
        return self._readings[place] if 0 <= place < len(self._known) else None

    @cached_property
    def unknown(self) -> Mask:
        return self._places < 0

    @cached_property
    def read(self) -> Mask:
        read: Mask = ~self.unknown & (self._places < len(self._known))
        return read

    def among(self, accepted: Collection[str], rows: Subset) -> Mask:
        """Whether each row's answer is one of these. Meaningless where it is unknown."""
        passes = np.array([reading.answer in accepted for reading in self._readings])
        return passes[self._places[rows]]

    @cached_property
    def numbers(self) -> Floats:
        """NaN where unknown or not stated."""
        numbers = [as_number(reading.answer, self.ask.kind) for reading in self._readings]
        return np.array(numbers)[self._places]

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        """Each row's place in `_readings`, or -1 where it is unknown."""
        places = np.full(self._size, len(self._known), np.int32)
        rows: Subset
        if self.unread_in:
            rows = self.unread_in.unread
        else:
            filled = reduce(np.logical_or, (arrays.sizes(cells) > 0 for cells in self._columns))
            rows = ALL if filled.all() else np.flatnonzero(filled)
        places[rows] = -1
        if self._known and not self.ambiguity:
            found = pc.index_in(
                self.joined(rows), arrays.strings(map(_SEPARATOR.join, self._known))
            )
            absent = arrays.from_numpy(np.array([-1], np.int32))[0]
            places[rows] = arrays.to_numpy(found.fill_null(absent))
        return places
