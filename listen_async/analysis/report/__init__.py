"""`report`: run folders in; one HTML page, and its figures as SVG and PDF, out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from listen_async.analysis import baseline
from listen_async.analysis.capacity.report import LatencyReport, report_latency
from listen_async.analysis.html import page_path
from listen_async.analysis.report.details import Details
from listen_async.analysis.report.page import write_report
from listen_async.analysis.summary import Summary
from listen_async.errors import BadInput
from listen_async.store.latency import is_latency_folder
from listen_async.store.run import Run


@dataclass(frozen=True)
class Report:
    """All but `summary` and `path` is plain data, which docs/report.md describes."""

    path: Path
    verdict: dict[str, Any] | None
    leaderboard: list[dict[str, Any]] = field(repr=False)
    overall: list[dict[str, Any]] = field(repr=False)
    cells: list[dict[str, Any]] = field(repr=False)
    comparisons: list[dict[str, Any]] = field(repr=False)
    unfinished: list[dict[str, Any]]
    notes: list[str]
    summary: Summary = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Saved as JSON, this is a baseline for `compare`."""
        own = {name: value for name, value in vars(self).items() if name != "summary"}
        return own | {"path": str(self.path)} | baseline.picks_of(self.summary.cells)


def report(runs: Sequence[str | Path], *, out: str | Path | None = None) -> Report | LatencyReport:
    """Pool the run folders, finished or not, and write their report.

    `out` is the HTML file, or a folder for `report.html`: by default, the first run. The figures go
    in a folder beside it. The folders of `latency` get a report of their own kind.
    """
    paths = [Path(run) for run in ([runs] if isinstance(runs, str | PathLike) else runs)]
    if not paths:
        raise BadInput("A report needs at least one run folder.")
    path = page_path(out or paths[0])
    paths = list({run.resolve(): run for run in paths}.values())
    if any(map(is_latency_folder, paths)):
        return report_latency(paths, path)
    details = Details([Run(run) for run in paths])
    write_report(path, details)
    summary = details.summary
    plain = summary.to_dict()
    for cell, figures in zip(summary.cells, plain["cells"], strict=True):
        figures |= details.aus[cell]
    return Report(
        path=path,
        **plain,
        comparisons=[one.to_dict() for one in details.comparisons],
        unfinished=[asdict(run) for run in summary.unfinished],
        notes=summary.notes,
        summary=summary,
    )
