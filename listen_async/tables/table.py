"""A table as it was read: each cell as the user wrote it, beside the number that it means."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from listen_async.kernel import Kernel

Kind = Literal["number", "date", "time", "category", "text", "id"]

# A model cannot give a careful weight to each level of a category that has more levels than this.
MAX_WEIGHTED_LEVELS = 16


@dataclass(frozen=True, eq=False)
class Column:
    """`values` is set for numbers, dates and times, and is NaN where a cell is missing or unread.

    A date is seconds since 1970-01-01 00:00 on the clock as written, a time is seconds since
    midnight, and yes/no is the number 1/0. An id (key, URL, row number) is kept for output only.
    """

    name: str
    kind: Kind
    cells: pa.Array  # strings as written; "" for an empty cell, never null
    values: NDArray[np.float64] | None = None
    missing: int = 0  # cells that are empty or marked as missing
    levels: tuple[str, ...] = ()  # of a category, commonest first
    codes: NDArray[np.int32] | None = None  # each row's place in `levels`; -1 where missing
    unit: str = ""  # of `values`
    part_of: str | None = None  # the column whose cells hold this number among other things
    about: str = ""
    better: Literal["lower", "higher"] | None = None
    weighed: bool = True  # False keeps `values` for rubrics alone
    # The sorted rows whose cell says something that could not be read as this kind.
    unread: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    # Why the column has two readings, and how to settle it. All its values are NaN then, and
    # whoever depends on them raises BadInput with this message.
    ambiguity: str = ""


class Features:
    """Named attributes. A category's levels are called `column=level`."""

    def __init__(self, columns: Sequence[Column], *, one_hot: bool) -> None:
        self._sources: dict[str, tuple[Column, int | None]] = {}
        for column in columns:
            if column.values is not None and column.weighed:
                self._sources[column.name] = column, None
            elif one_hot and 1 < len(column.levels) <= MAX_WEIGHTED_LEVELS:
                for code, level in enumerate(column.levels):
                    self._sources.setdefault(f"{column.name}={level}", (column, code))
        self.names = tuple(self._sources)
        self.ambiguous = [name for name in self.names if self.column(name).ambiguity]
        self._rows = len(columns[0].cells)

    def column(self, name: str) -> Column:
        return self._sources[name][0]

    def vector(self, weights: Mapping[str, float]) -> list[float]:
        return list(map(weights.get, self.names, repeat(0.0)))

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel(list(self._values()), self._rows)

    def _values(self) -> Iterator[NDArray[np.floating[Any]]]:
        for column, code in self._sources.values():
            if column.values is not None:
                yield column.values
            elif column.codes is not None:
                yield np.where(column.codes < 0, np.float32(np.nan), column.codes == code)


@dataclass(frozen=True, eq=False)
class Table:
    """At least one row and one column. Names are trimmed and unique."""

    columns: tuple[Column, ...]
    lines: NDArray[np.int64]  # each row's place in the user's file, counted from 1
    notes: tuple[str, ...] = ()  # what was skipped or assumed in reading, for the user

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]

    def row(self, item: int) -> dict[str, str]:
        """One row as the user wrote it."""
        return {c.name: c.cells[item].as_py() for c in self.columns if c.part_of is None}

    @cached_property
    def shown(self) -> tuple[Column, ...]:
        """The columns whose cells a model sees."""
        return tuple(c for c in self.columns if c.kind != "id" and c.part_of is None)

    @cached_property
    def numeric(self) -> Features:
        """Numbers, dates and times: what z-scores, concordance and AUS use."""
        return Features(self.columns, one_hot=False)

    @cached_property
    def features(self) -> Features:
        """What a weight can apply to: `numeric`, and the levels of small categories."""
        return Features(self.columns, one_hot=True)
