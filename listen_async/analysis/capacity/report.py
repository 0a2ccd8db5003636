"""`report` on the folders of `latency`: latency against throughput, for each model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from listen_async.analysis.capacity import text
from listen_async.analysis.capacity.findings import Capacity, Findings, findings
from listen_async.analysis.capacity.levels import Level
from listen_async.analysis.columns import grouped
from listen_async.analysis.drawing.chart import COLOURS, MARKERS, Chart, Panel, Style, Trace
from listen_async.analysis.html import write_page
from listen_async.errors import BadInput
from listen_async.store import latency as store

_PERCENTILES = {"p50": Style(COLOURS[1]), "p95": Style(COLOURS[2], marker="square")}
_ARRIVALS = (3.0, 1.5)  # the dashes of a line through levels that have a rate
# This invisible point starts both axes at zero, so that noise does not look like a trend.
_ORIGIN = Trace("", Style("#ffffff"), [0], [0])


@dataclass(frozen=True)
class LatencyReport:
    path: Path
    levels: list[Level] = field(repr=False)
    capacity: list[Capacity] = field(repr=False)
    verdicts: list[str]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}


def report_latency(folders: Sequence[Path], path: Path) -> LatencyReport:
    runs = _read(folders)
    levels = [level for run in runs for level in run.levels]
    notes = text.notes(levels)
    if not all(found.run.finished for found in runs):
        notes.insert(0, "Unfinished: a run ended before it had measured every load.")
    report = LatencyReport(
        path,
        levels,
        [capacity for run in runs for capacity in run.capacity],
        [sentence for run in runs for sentence in text.verdicts(run)],
        notes,
    )
    write_page(
        path,
        "capacity.html",
        _charts(levels),
        names=[folder.resolve().name for folder in folders],
        report=report,
        runs=runs,
        timing=text.timing_rows(levels),
        throughput=text.throughput_rows(levels),
    )
    return report


def _read(folders: Sequence[Path]) -> list[Findings]:
    """Runs are never pooled, since a server changes between them. They are shown side by side."""
    for folder in folders:
        if not store.is_latency_folder(folder):
            raise BadInput(f"{folder} is not a folder of `latency`, so it needs its own report.")
    runs = [(folder, run) for folder in folders for run in store.load(folder).runs]
    repeated = max(Counter(model for _, run in runs for model in run.addresses).values(), default=0)
    return [
        findings(folder, run, f" (run {number})" if repeated > 1 else "")
        for number, (folder, run) in enumerate(runs, 1)
    ]


def _charts(levels: Sequence[Level]) -> Iterator[Chart]:
    drawn = (level for level in levels if level.requests_per_s and level.latency_p50_s)
    models = grouped(drawn, lambda level: level.model)
    for name, title in ("latency", "Seconds per request"), ("ttft", "Seconds to the first token"):
        panels = []
        for model, own in models.items():
            traces = [
                trace
                for label, style in _PERCENTILES.items()
                for trace in _traces(label, style, own, "requests_per_s", f"{name}_{label}_s")
            ]
            loads = " to ".join(dict.fromkeys(str(level.load) for level in (own[0], own[-1])))
            warning = "client-bound" if any(level.client_bound for level in own) else ""
            if traces:
                panels.append(Panel(model, loads, traces, warning))
        yield _chart(name, "Replies per second", title, panels)

    styles = zip(models.items(), cycle(COLOURS), cycle(MARKERS))
    traces = [
        trace
        for (model, own), colour, marker in styles
        for trace in _traces(model, Style(colour, (), marker), own, "usable_per_s", "latency_p95_s")
    ]
    panels = [Panel("All models", "", traces)] if len(models) > 1 else []
    yield _chart("usable", "Usable answers per second", "Seconds per request, p95", panels)


def _traces(label: str, style: Style, levels: Sequence[Level], x: str, y: str) -> Iterator[Trace]:
    known = (level for level in levels if getattr(level, y) is not None)
    for has_rate, own in grouped(known, lambda level: level.rate is not None).items():
        xs, ys = (np.array([getattr(level, name) for level in own]) for name in (x, y))
        if has_rate:
            label, style = f"{label}, random arrivals", style._replace(dashes=_ARRIVALS)
        yield Trace(label, style, xs, ys, kind="joined points")


def _chart(name: str, x: str, y: str, panels: list[Panel]) -> Chart:
    legend = {trace.label: trace.style for panel in panels for trace in panel.traces}
    for panel in panels:
        panel.traces.append(_ORIGIN)
    return Chart(name, x, y, panels, "linear", legend=legend)
