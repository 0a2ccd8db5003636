"""What is known of a column apart from its cells, and what parsing the cells gives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.arrays import Floats
from listen_async.tables.grid import Grid, RawColumn, quoted
from listen_async.tables.shapes import Shape
from listen_async.tables.table import Kind

# Cells that can be read in one way only.
_EVIDENCE = (
    {
        "decimal-point": r"(?<![\w.,])[0-9]+(,[0-9]{3})*\.([0-9]{1,2}|[0-9]{4,})(?![0-9.,])",
        "decimal-comma": r"(?<![\w.,])[0-9]+(\.[0-9]{3})*,([0-9]{1,2}|[0-9]{4,})(?![0-9.,])",
    },
    {
        "day-first": r"(?<![0-9])(1[3-9]|[23][0-9])[/-][01]?[0-9][/-][0-9]{2}",
        "month-first": r"(?<![0-9])[01]?[0-9][/-](1[3-9]|[23][0-9])[/-][0-9]{2}",
    },
)


class Ambiguous(BadInput):
    """A column can be read in two ways."""


Advice = Callable[[str, Sequence[str]], str]  # how to give the named column one of some kinds


def advise_flags(name: str, kinds: Sequence[str]) -> str:
    return " or ".join(f"--kind {f'{name}={kind}'!r}" for kind in kinds)


@dataclass
class TableContext:
    """What all the columns of a table have in common."""

    grid: Grid
    advice: Advice = advise_flags

    @cached_property
    def conventions(self) -> set[str]:
        """The decimal marks and date orders in use, without any that far fewer columns show."""
        samples = (arrays.sample(column.cells).to_pylist() for column in self.grid.columns)
        texts = ["\n".join(cell for cell in cells if len(cell) <= 20) for cells in samples]
        seen: set[str] = set()
        for rivals in _EVIDENCE:
            votes = {name: sum(bool(re.search(p, t)) for t in texts) for name, p in rivals.items()}
            seen |= {name for name, count in votes.items() if 3 * count > max(votes.values())}
        return seen


class Context(Struct):
    raw: RawColumn
    forced: str | None  # the one of KINDS that the user chose, if any
    table: TableContext

    @property
    def header(self) -> str:
        return f"{self.raw.name} {self.raw.about}"[:200]

    @property
    def is_first(self) -> bool:
        return self.raw is self.table.grid.columns[0]

    def named(self, pattern: str) -> bool:
        """Whether the column's name, as lower-case words, matches."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", self.raw.name[:200]).lower()
        return bool(re.search(pattern, " ".join(re.findall(r"[^\W_]+|#", spaced))))

    def took(self, cell: str, how: str) -> str:
        """A note on an assumption. Like every note on a column, it starts with the name."""
        return f"Column {quoted(self.raw.name)}: took {quoted(cell)} as {how}."

    def ambiguous(self, shape: Shape, why: str, kinds: Sequence[str]) -> Ambiguous:
        name, line = self.raw.name, self.table.grid.lines[shape.rows[0]]
        return Ambiguous(
            f"Column {quoted(name)} is ambiguous: {quoted(shape.text)} on line {line} {why}. "
            f"Settle it with {self.table.advice(name, kinds)}."
        )


class Parsed(Struct):
    """The values of one column."""

    kind: Kind
    values: Floats
    unit: str = ""
    notes: list[str] = field(default_factory=list)
    unread: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    ambiguity: str = ""
    parts: dict[str, "Parsed"] = field(default_factory=dict)  # such as the ends of its ranges
    incidental: bool = False  # whether the cells are names or descriptions that hold the numbers

    @property
    def count(self) -> int:
        return int(np.isfinite(self.values).sum())
