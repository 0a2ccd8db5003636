"""What is known of a column apart from its cells, and what parsing the cells gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.arrays import Floats
from listen_async.tables.grid import Grid, quoted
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


@dataclass
class Conventions:
    """How the whole table writes numbers and dates, for a column that does not show it itself."""

    grid: Grid

    @cached_property
    def seen(self) -> set[str]:
        """The styles and date orders in use. One that far fewer columns show is an accident."""
        samples = (arrays.sample(column.cells).to_pylist() for column in self.grid.columns)
        texts = ["\n".join(cell for cell in cells if len(cell) <= 20) for cells in samples]
        seen: set[str] = set()
        for rivals in _EVIDENCE:
            votes = {name: sum(bool(re.search(p, t)) for t in texts) for name, p in rivals.items()}
            seen |= {name for name, count in votes.items() if 3 * count > max(votes.values())}
        return seen


class Context(Struct):
    name: str
    about: str
    forced: str | None  # the one of KINDS that the user chose, if any
    typed: bool
    conventions: Conventions

    def named(self, pattern: str) -> bool:
        """Whether the header, as lower-case words, matches."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-zD])", " ", self.name[:200]).lower()
        return bool(re.search(pattern, " ".join(re.findall(r"[^\W_]+|#", spaced))))

    def ambiguous(self, row: int, cell: str, why: str, kinds: Sequence[str]) -> Ambiguous:
        options = " or ".join(f"--kind {f'{self.name}={kind}'!r}" for kind in kinds)
        return Ambiguous(
            f"Column {quoted(self.name)} is ambiguous: {quoted(cell)} on line "
            f"{self.conventions.grid.lines[row]} {why}. Settle it with {options} "
            "(in a scenario file, "
            f'kind = "{kinds[0]}" under the column\'s [columns.NAME]).'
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
