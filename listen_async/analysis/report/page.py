"""The page of a report on `bench` runs: what its template is given."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from listen_async import axes
from listen_async.analysis import settings, statistics, text
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.html import write_page
from listen_async.analysis.report.charts import Charts
from listen_async.analysis.report.details import Details
from listen_async.analysis.report.published import published
from listen_async.analysis.scores import NO_PICK, row_name

_PICKS_SHOWN = 4


class CommonPick(NamedTuple):
    item: int
    name: str
    rank: float | None
    share: float


def write_report(path: Path, details: Details) -> None:
    summary, charts = details.summary, Charts(details)
    cells = [cell.axes for cell in summary.cells]
    varied, named = settings.varying(cells), settings.label_axes(cells)
    heeded = [entry.heeded_axes for entry in summary.entries]
    constant = (
        next((axes.label(axis, one[axis]) for one in heeded if one[axis] is not None), "")
        for axis in ("model", *axes.AXES)
        if axis not in varied
    )
    write_page(
        path,
        "report.html",
        charts,
        names=[run.name for run in summary.runs],
        summary=summary,
        details=details,
        cells=summary.cells,
        scenarios=summary.scenarios,
        entries=summary.entries,
        tags=Counter(sorted(tag for s in summary.scenarios.values() for tag in s.tags)),
        verdict_lines=text.verdict_lines(summary),
        constant=[label for label in constant if label],
        labels={cell: settings.label(cell.axes, named) for cell in summary.cells},
        colour=lambda one: charts.palette.style(one.axes).colour,
        published={cell: found for cell in summary.cells if (found := published(cell))},
        common_picks=_common_picks,
        alpha=statistics.ALPHA,
    )


def _common_picks(cell: CellSummary) -> list[CommonPick]:
    scenario, items = cell.scenario, cell.picks.item
    ranks = scenario.ranking.ranks if scenario.ranking else {}
    counts = Counter(sorted(items[items != NO_PICK].tolist()))
    return [
        CommonPick(
            item, row_name(scenario.problem.table, item), ranks.get(item), times / len(items)
        )
        for item, times in counts.most_common(_PICKS_SHOWN)
    ]
