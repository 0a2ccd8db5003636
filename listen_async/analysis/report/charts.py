"""What each figure of the report shows. A chart with nothing to show has no panels."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from listen_async.analysis import settings
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.columns import grouped
from listen_async.analysis.drawing.chart import COLOURS, FAINT, Chart, Panel, Style, Trace
from listen_async.analysis.latency import percentiles
from listen_async.analysis.report.behaviour import BINS, position_bias
from listen_async.analysis.report.details import METRICS, Details
from listen_async.analysis.report.palette import OTHERS, Palette
from listen_async.analysis.settings import Axes
from listen_async.wording import count

Cells = Sequence[CellSummary]
Point = tuple[Axes, float | None, float | None, float | None]  # a setting, x, NAR and its spread

GUIDE = Style(FAINT, (2.0, 2.0))
_MOST_PREFERENCES = 4  # side by side in a panel; the names of more cannot be read


def pareto_front(points: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The points for which no other is as low on both counts, and lower on one."""
    best: list[tuple[float, float]] = []
    for point in sorted(points):
        if not best or point[1] < best[-1][1]:
            best.append(point)
    return best


class Charts:
    def __init__(self, details: Details) -> None:
        self.details, self.cells = details, details.cells
        self.scored = [cell for cell in self.cells if cell.nar is not None]
        self.palette = Palette([cell.axes for cell in self.cells])

    def __iter__(self) -> Iterator[Chart]:
        yield self.overall()
        yield from map(self.curves, METRICS)
        yield from (self.strictness(), self.ablation())
        yield self.nar_against("cost", "Dollars per pick", lambda cell: cell.cost_per_pick_usd)
        yield self.nar_against("time", "Seconds per replicate", lambda cell: cell.seconds)
        yield from (self.latency(), self.positions(), self.weights())

    def overall(self) -> Chart:
        """Each setting's NAR over all its preferences, against what a pick costs."""
        panels = []
        for own in grouped(self.details.summary.entries, lambda entry: entry.simulated).values():
            cells = [cell for entry in own for cell in entry.scored.values()]
            if (preferences := len({cell.scenario for cell in cells})) > 1:
                traces = self._front((e.axes, e.cost_per_pick_usd, e.nar, None) for e in own)
                panels.append(_panel(f"Over {count(preferences, 'preference')}", "", cells, traces))
        return self._scatter("overall", "Dollars per pick", panels)

    def curves(self, metric: str) -> Chart:
        panels = []
        with_curve = (cell for cell in self.cells if metric in self.details.curves[cell])
        for (scenario, model), cells in _by(with_curve, "scenario", "model").items():
            curves = {cell: self.details.curves[cell][metric] for cell in cells}
            longest = max(cell.axes["iterations"] or len(curves[cell][0]) for cell in cells)
            traces = []
            for cell, (mean, spread) in curves.items():
                x = np.arange(max(cell.axes["iterations"] or longest, len(mean)))
                last = np.minimum(x, len(mean) - 1)  # an algorithm that has stopped keeps its pick
                name, style = self.palette.series(cell.axes), self.palette.style(cell.axes)
                traces.append(Trace(name, style, x + 1, mean[last], spread[last]))
            panels.append(_panel(scenario, model, cells, traces))
        return _chart(metric, "Iteration", METRICS[metric], panels)

    def strictness(self) -> Chart:
        stated = (cell for cell in self.scored if cell.scenario.strict is not None)
        tables = grouped(stated, lambda c: (c.scenario.name.rpartition(":")[0], c.axes["model"]))
        panels = []
        for (table, model), cells in tables.items():
            preferences = sorted({(cell.scenario.strict, cell.scenario.name) for cell in cells})
            if preferences[0][0] != preferences[-1][0] and len(preferences) <= _MOST_PREFERENCES:
                ticks = {
                    name: _strictness_label(name, bool(strict)) for strict, name in preferences
                }
                panels.append(self._slopes(table, model, cells, "scenario", ticks))
        return _chart("strictness", "", "NAR", panels)

    def ablation(self) -> Chart:
        ticks = {False: "no utterance", True: "with utterance"}
        heeding = (cell for cell in self.scored if cell.axes["utterance"] is not None)
        panels = [
            self._slopes(scenario, model, cells, "utterance", ticks)
            for (scenario, model), cells in _by(heeding, "scenario", "model").items()
            if len({cell.axes["utterance"] for cell in cells}) == 2
        ]
        return _chart("ablation", "", "NAR", panels)

    def nar_against(self, name: str, title: str, x: Callable[[CellSummary], float | None]) -> Chart:
        # A simulated judge's made-up times and costs must not push real cells off the front.
        groups = grouped(self.scored, lambda cell: (cell.scenario.name, cell.simulated))
        panels = [
            _panel(scenario, "", own, self._front((c.axes, x(c), c.nar, c.nar_2se) for c in own))
            for (scenario, _), own in groups.items()
        ]
        return self._scatter(name, title, panels)

    def latency(self) -> Chart:
        panels, percents = [], range(101)
        timed = (cell for cell in self.cells if any(cell.timings.latency))
        for (model,), cells in _by(timed, "model").items():
            traces = []
            for (algorithm,), own in _by(cells, "algorithm").items():
                seconds = percentiles(np.concatenate([c.timings.latency for c in own]), *percents)
                style = Style(self.palette.colours[algorithm])
                traces.append(Trace(algorithm, style, np.array(seconds), np.divide(percents, 100)))
            usual, most = percentiles(np.concatenate([c.timings.in_flight for c in cells]), 50, 100)
            load = (
                f"{usual:,.0f} calls in flight at the median, {most:,.0f} at most" if most else ""
            )
            panels.append(_panel(model, load or "The load was not recorded", cells, traces))
        return _chart("latency", "Seconds per call", "Share of calls", panels, scale="log")

    def positions(self) -> Chart:
        panels, x = [], np.repeat(np.linspace(0, 100, BINS + 1), 2)[1:-1]
        judged = (cell for cell in self.cells if self.details.positions[cell])
        for (model,), cells in _by(judged, "model").items():
            choices: Counter[tuple[int, int]] = Counter()
            for cell in cells:
                choices.update(self.details.positions[cell])
            n = choices.total()
            first = sum(times for (_, place), times in choices.items() if place == 0) / n
            fair = sum(times / options for (options, _), times in choices.items()) / n
            traces = [
                Trace("no bias, ± 2 SE", GUIDE, [0, 100], [1, 1], 2 * np.sqrt((BINS - 1) / n)),
                Trace("the judge", Style(OTHERS[0]), x, np.repeat(position_bias(choices), 2)),
            ]
            facts = f"{n:,} choices; the first option in {first:.1%}, by chance {fair:.1%}"
            panels.append(_panel(model, facts, cells, traces))
        title = "Place in the list, from first (0) to last (100)"
        return _chart("position", title, "Chosen, over chance", panels, scale="linear")

    def weights(self) -> Chart:
        panels = []
        for cell, steps in self.details.steps.items():
            heavy = sorted(steps.weights.items(), key=lambda item: -np.nansum(np.abs(item[1])))
            shown = sorted(heavy[: len(COLOURS)], key=lambda item: -item[1][-1])
            traces = [
                Trace(name, Style(colour), np.arange(len(mean)) + 1, mean)
                for (name, mean), colour in zip(shown, COLOURS, strict=False)
            ]
            subtitle = settings.label(cell.axes, self.palette.axes | {"model"})
            panels += [_panel(cell.scenario.name, subtitle, [cell], traces)] if traces else []
        return Chart("weights", "Iteration", "Mean weight", panels, limits=(-1.08, 1.08))

    def _front(self, points: Iterable[Point]) -> list[Trace]:
        """A marker for each point that is known, over the steps of their Pareto front."""
        traces, places = [], []
        for axes, x, nar, spread in points:
            if x is not None and nar is not None:
                style = self.palette.style(axes)._replace(
                    marker=self.palette.markers[axes["model"]]
                )
                traces.append(Trace(self.palette.series(axes), style, [x], [nar], spread, "points"))
                places.append((x, nar))
        if not any(x for x, _ in places):
            return []
        # The front is a staircase: each corner is repeated, and x runs one place ahead of y.
        xs, ys = np.repeat(pareto_front(places), 2, axis=0).T
        return [Trace("", GUIDE, [*xs[1:], max(places)[0]], ys), *traces]

    def _scatter(self, name: str, title: str, panels: list[Panel]) -> Chart:
        """Colours stand for series, and markers for models."""
        chart = _chart(name, title, "NAR", panels, scale="log", lines=False)
        chart.legend = {key: Style(style.colour) for key, style in (chart.legend or {}).items()}
        if len(markers := self.palette.markers) > 1:
            chart.legend |= {model: Style("#000000", (), shape) for model, shape in markers.items()}
        return chart

    def _slopes(
        self, title: str, model: str, cells: Cells, axis: str, ticks: dict[Any, str]
    ) -> Panel:
        """Each series' final NAR at each value of an axis, side by side."""
        series = grouped(cells, lambda cell: settings.label(cell.axes, self.palette.axes - {axis}))
        places = {value: place for place, value in enumerate(ticks)}
        traces = []
        for number, (name, own) in enumerate(series.items()):
            shift = (number - (len(series) - 1) / 2) * min(0.05, 0.5 / len(series))
            points = [(places[cell.axes[axis]] + shift, cell.nar, cell.nar_2se) for cell in own]
            x, y, spread = np.array(sorted(points), float).T
            style = self.palette.style(own[0].axes)
            traces.append(Trace(name, style, x, y, spread, "joined points"))
        panel = _panel(title, model, cells, traces)
        panel.ticks = list(ticks.values())
        return panel


def _by(cells: Iterable[CellSummary], *axes: str) -> dict[tuple[Any, ...], list[CellSummary]]:
    return grouped(cells, lambda cell: settings.values(cell.axes, axes))


def _panel(title: str, subtitle: str, cells: Cells, traces: list[Trace]) -> Panel:
    marks = ["Simulated judge"] if any(cell.simulated for cell in cells) else []
    if any(cell.synthetic for cell in cells):
        marks.append("Synthetic ranking")
    if failed := sum(cell.failed for cell in cells):
        marks.append(f"{failed:,} of {failed + sum(cell.n for cell in cells):,} failed")
    return Panel(title, "" if subtitle == "simulated" else subtitle, traces, " · ".join(marks))


def _chart(name: str, x: str, y: str, panels: list[Panel], **options: Any) -> Chart:
    traces = [trace for panel in panels for trace in panel.traces]
    legend = {trace.label: trace.style for trace in traces if trace.label}
    chart = Chart(name, x, y, [panel for panel in panels if panel.traces], legend=legend, **options)
    if traces and not name.startswith("aus"):  # AUS has another scale in each scenario
        top = max(np.fmax(t.y, t.y + np.array(t.spread, float)).max() for t in traces)
        top = top if name == "position" else min(top or 1, 1)
        chart.limits = (-0.04 * top, 1.04 * top)
    return chart


def _strictness_label(scenario: str, strict: bool) -> str:
    preference, kind = scenario.rpartition(":")[2], "strict" if strict else "general"
    return preference if preference.lower() == kind else f"{preference} ({kind})"
