"""Runs summed up: their cells, the leaderboard and the verdict.

`bench` closes with this, so it imports nothing heavy.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from listen_async.analysis.cells import CellSummary, summarise_cell
from listen_async.analysis.columns import grouped
from listen_async.analysis.latency import read_timings
from listen_async.analysis.leaderboard import Entry, leaderboard, uneven, with_baselines_once
from listen_async.analysis.overall import Overall, overall
from listen_async.analysis.pool import Pool, Progress
from listen_async.analysis.verdict import Verdict, verdict
from listen_async.analysis.wording import listed
from listen_async.scenario.scenario import Scenario
from listen_async.store.run import Run
from listen_async.wording import count


@dataclass(frozen=True)
class Summary:
    cells: list[CellSummary] = field(default_factory=list)
    leaderboard: list[Entry] = field(default_factory=list)  # best first
    overall: list[Overall] = field(default_factory=list)  # of settings one axis apart
    verdict: Verdict | None = None
    runs: list[Progress] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        """The leaderboard as it is printed."""
        return with_baselines_once(self.leaderboard)

    @property
    def scenarios(self) -> dict[str, Scenario]:
        return {cell.scenario.name: cell.scenario for cell in self.cells}

    @property
    def unfinished(self) -> list[Progress]:
        return [run for run in self.runs if run.missing]

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        return [*self._notes_on_sources(), *self._notes_on_gaps()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.to_dict() if self.verdict else None,
            "leaderboard": [entry.to_dict() for entry in self.leaderboard],
            "overall": [one.to_dict() for one in self.overall],
            "cells": [cell.to_dict() for cell in self.cells],
        }

    def _notes_on_sources(self) -> Iterator[str]:
        if any(cell.simulated for cell in self.cells):
            yield (
                "Simulated: this judge knows the answers. It tests the machinery, and says nothing "
                "about which algorithm is better. Give --model for a real one."
            )
        synthetic = {c.scenario.name.partition(":")[0] for c in self.cells if c.synthetic}
        if synthetic:
            yield f"Synthetic: a formula, not a person, ranked {listed(sorted(synthetic))}."
        for model, cells in grouped(self.cells, lambda cell: cell.axes["model"]).items():
            if len(served := {name for c in cells for name in c.timings.served_models}) > 1:
                yield f"Mixed models: for {model}, the server answered as {listed(sorted(served))}."

    def _notes_on_gaps(self) -> Iterator[str]:
        if lost := sum(cell.model_failed for cell in self.cells):
            yield f"No usable answer: {count(lost, 'replicate')}, each scored as a pick at chance."
        if lost := sum(cell.failed - cell.model_failed for cell in self.cells):
            yield f"Provider faults: {count(lost, 'replicate')}, left out of the scores."
        rubrics = (cell for cell in self.cells if cell.axes["algorithm"] == "rubric")
        if shares := [
            f"{model} in {fallbacks:,} of {count(sum(cell.n for cell in cells), 'pick')}"
            for model, cells in grouped(rubrics, lambda cell: cell.axes["model"]).items()
            if (fallbacks := sum(cell.fallbacks for cell in cells))
        ]:
            yield (
                f"No valid rubric: {'; '.join(shares)}. Those picks come from weights on the "
                "numeric columns, which enforce no requirement."
            )
        if uneven(self.leaderboard):
            yield (
                "Uneven: the settings ran different preferences, so their means do not compare. "
                "The order allows for that, and each difference is over the preferences in common."
            )


def summarise(runs: Sequence[Run], loaded: Iterable[Scenario] = ()) -> Summary:
    """`loaded` are scenarios of the runs that are in memory, and need not be read again."""
    return summarise_pool(Pool(runs), loaded)


def summarise_pool(pool: Pool, loaded: Iterable[Scenario] = ()) -> Summary:
    cells = summarise_cells(pool, loaded)
    entries = leaderboard(cells)
    contenders = with_baselines_once(entries)
    differences = overall(contenders)
    one_axis = [one for one in differences if one.axis]
    return Summary(cells, entries, one_axis, verdict(contenders, differences), pool.progress)


def summarise_cells(pool: Pool, loaded: Iterable[Scenario] = ()) -> list[CellSummary]:
    timings = read_timings(pool)
    scenarios = {scenario.name: scenario for scenario in loaded}
    cells = []
    for place, axes in enumerate(pool.cells):
        if (name := axes["scenario"]) not in scenarios:
            scenarios[name] = pool.runs[pool.replicates(place)["run"][0]].scenario(name)
        cells.append(summarise_cell(pool, place, scenarios[name], timings[place]))
    return cells
