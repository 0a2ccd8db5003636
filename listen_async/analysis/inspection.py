"""How a table was read, and what its rankings suggest about the choice of algorithm."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from listen_async.analysis.metrics import Concordance, concordance
from listen_async.errors import BadInput
from listen_async.scenario.load import is_scenario, load_sets
from listen_async.scenario.scenario import Scenario
from listen_async.scenario.starter import TableSource, write_starter
from listen_async.tables import arrays
from listen_async.tables.read import read_table
from listen_async.tables.table import Column, Table

_LEVELS = 50  # the most that are listed
_EXAMPLES = 3
# In the paper, `utility` did well at a concordance of 0.23 and above, and badly at 0.05 and below.
_LINEAR = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    table: Table
    name: str | None = None  # of a scenario
    scenarios: tuple[Scenario, ...] = ()
    reading: TableSource | None = None  # of a table that is in a file

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {
            "name": self.name,
            "rows": len(self.table),
            "columns": [_describe(column) for column in self.table.columns],
            "notes": list(self.table.notes),
            "preferences": [self._preference(scenario) for scenario in self.scenarios],
        }

    def __repr__(self) -> str:
        kinds = ", ".join(f"{column.name} ({column.kind})" for column in self.table.columns)
        return f"<Inspection of {len(self.table):,} rows: {kinds}>"

    def write_scenario(self, path: str | Path) -> None:
        """Write a scenario file that reads the table in the same way. It never overwrites."""
        if self.name is not None:
            raise BadInput(f"{self.name} is a scenario already. Give its table to start a new one.")
        if self.reading is None:
            raise BadInput("A scenario file points to a table in a file. Save the table first.")
        write_starter(Path(path), self.reading, self.table)

    def _preference(self, scenario: Scenario) -> dict[str, Any]:
        ranked = len(scenario.ranking.ranks) if scenario.ranking else 0
        measures = dict.fromkeys(Concordance.__annotations__)
        advice = "It has no ranking, so picks cannot be scored."
        if ranked:
            found = concordance(scenario)
            measures = asdict(found)
            advice = _advise(self.table, found.concordance, ranked / len(self.table))
        return {
            "name": scenario.name.removeprefix(f"{self.name}:"),
            "scenario": scenario.name,
            "text": scenario.problem.utterance,
            "rows": len(self.table),
            "ranked": ranked,
            **measures,
            "advice": advice,
            "strict": scenario.strict,
            "synthetic": scenario.synthetic,
            "credit": scenario.credit,
        }


def inspect(
    source: Any,
    *,
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Inspection:
    """Look at a scenario, or at anything that `read_table` takes."""
    first, *others = inspect_each(source, sheet=sheet, columns=columns, kinds=kinds)
    if others:
        names = ", ".join(f"{source}:{one.name}" for one in (first, *others))
        raise BadInput(f"{source} has several tables. Inspect one of {names}.")
    return first


def inspect_each(
    source: Any,
    *,
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
) -> list[Inspection]:
    """`inspect` for a source that may hold several tables, as `paper` does."""
    if is_scenario(source):
        if sheet or columns or kinds:
            raise BadInput(
                f"{source} is a scenario, which says itself how its table is read. "
                "Set `sheet`, `keep` or a column's `kind` in its file."
            )
        sets = load_sets(source)
        return [Inspection(f.table, f.name, tuple(f.scenarios.values())) for f in sets]
    table = read_table(source, sheet=sheet, columns=columns, kinds=kinds)
    if isinstance(source, str | Path) and str(source) != "-" and Path(source).is_file():
        reading = TableSource(Path(source).absolute(), sheet, columns, kinds or {})
        return [Inspection(table, reading=reading)]
    return [Inspection(table)]


def _describe(column: Column) -> dict[str, Any]:
    ends: dict[str, Any] = dict.fromkeys(["min", "max", "min_cell", "max_cell"])
    if column.values is not None and not np.isnan(column.values).all():
        for end, row in ("min", np.nanargmin(column.values)), ("max", np.nanargmax(column.values)):
            ends |= {end: float(column.values[row]), f"{end}_cell": column.cells[row].as_py()}
    unread = arrays.take(column.cells, column.unread[:200])
    distinct = dict.fromkeys(filter(str.strip, column.cells[:200].to_pylist()))
    return {
        "name": column.name,
        "kind": column.kind,
        **ends,
        "missing": column.missing,
        "unread": len(column.unread),
        "unread_examples": list(dict.fromkeys(unread.to_pylist()))[:_EXAMPLES],
        "ambiguity": column.ambiguity or None,
        "unit": column.unit,
        "levels": list(column.levels[:_LEVELS]),
        "level_count": len(column.levels),
        "examples": list(distinct)[:_EXAMPLES],
        "part_of": column.part_of,
        "about": column.about,
        "better": column.better,
    }


def _advise(table: Table, share: float, chance: float) -> str:
    if not table.numeric.names:
        return "No column is a number, so concordance is only chance. Try tournament or rubric."
    if chance > 0.5:
        return "Most rows are ranked, so concordance says little about the choice of algorithm."
    found = f"Random weights pick a ranked row {share:.1%} of the time (chance is {chance:.1%})"
    if share >= max(_LINEAR, chance):
        return f"{found}, so a weighted sum can reach this preference. Try utility."
    return f"{found}, so a weighted sum may miss this preference. Try rubric or tournament."
