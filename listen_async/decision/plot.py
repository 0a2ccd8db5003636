"""The two attributes that matter most, for a sample of the rows and for the shortlist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from listen_async.rubric import words
from listen_async.rubric.language import tests
from listen_async.rubric.readings import Floats, Indices
from listen_async.rubric.scores import Scores
from listen_async.rubric.values import read_number, values_of
from listen_async.tables.table import Table

_SAMPLE = 600  # rows of the table, and as many again of the matches


class Axis(NamedTuple):
    title: str
    kind: str
    values: Floats  # dates and times in hours


class Point(NamedTuple):
    x: float  # from 0 to 100, rightwards
    y: float  # and downwards
    place: int  # on the shortlist, or 0
    match: bool


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    places: Indices
    matches: Sequence[bool]
    rows: int  # of the table

    def drawn(self) -> tuple[list[Point], list[dict[float, str]]]:
        """The points, with the pick last so that it lies on top, and the ticks of both axes."""
        (xs, x_ticks), (ys, y_ticks) = self._scaled(self.x), self._scaled(self.y)
        points = map(Point, xs.tolist(), (100 - ys).tolist(), self.places.tolist(), self.matches)
        inside = [point for point in points if 0 <= point.x <= 100 and 0 <= point.y <= 100]
        inside.sort(key=lambda point: (point.place > 0, -point.place, point.match))
        return inside, [x_ticks, {100 - at: name for at, name in y_ticks.items()}]

    def _scaled(self, axis: Axis) -> tuple[Floats, dict[float, str]]:
        from listen_async.analysis.drawing.scales import fitted

        # Rows far from the matches would squeeze the shortlist into a corner.
        near = axis.values[np.array(self.matches) | (self.places > 0)]
        low, high = np.percentile(near if np.ptp(near) else axis.values, [10, 90])
        usual = np.abs(axis.values - (low + high) / 2) <= 2 * (high - low)
        scale = fitted(axis.values[usual | (self.places > 0) | (low == high)].astype(float))
        ticks = list(scale.ticks.items())
        if axis.kind != "number":
            ticks = [(at, words.quantity(at, axis.kind)[:10]) for at, _ in ticks[::2]]
        elif max(len(name) for _, name in ticks) > 7:
            ticks = ticks[::2]
        placed = {100 * float(scale.place(np.array(at))): name for at, name in ticks}
        return (100 * scale.place(axis.values.astype(float))).round(1), placed


def plot(
    table: Table, items: Sequence[int], columns: Sequence[str], scores: Scores | None
) -> Plot | None:
    """None where the shortlist does not have two numeric attributes."""
    everything = np.arange(len(table))
    pools = [everything, scores.matches] if scores else [everything]
    draw = np.random.default_rng(0)
    sample = [draw.choice(pool, min(len(pool), _SAMPLE), replace=False) for pool in pools]
    rows = np.concatenate([items, np.setdiff1d(np.concatenate(sample), items)])
    axes: dict[str, Axis] = {}
    for axis in _axes(table, rows, columns, scores):
        known = np.isfinite(axis.values)
        if known[0] and 2 * known.sum() > len(items) and np.ptp(axis.values[known]) > 0:
            axes.setdefault(axis.title, axis)
        if len(axes) == 2:
            x, y = axes.values()
            both = np.isfinite(x.values) & np.isfinite(y.values)
            places = np.where(np.arange(len(rows)) < len(items), np.arange(len(rows)) + 1, 0)
            matches = scores.best.broken[rows] == 0 if scores else np.ones(len(rows), bool)
            x, y = (one._replace(values=one.values[both]) for one in (x, y))
            return Plot(x, y, places[both], matches[both].tolist(), len(table))
    return None


def _axes(
    table: Table, rows: Indices, columns: Sequence[str], scores: Scores | None
) -> Iterator[Axis]:
    """Priorities, then curves by the points at stake, then requirements, then any column."""
    if scores:
        rubric = scores.rules.rubric
        curves = sorted(rubric.curves, key=lambda c: -np.ptp([read_number(y) for _, y in c.points]))
        named = [*(part.column for part in tests(rubric.priorities)), *(c.column for c in curves)]
        for name in filter(None, [*named, *(part.column for part in tests(rubric.require))]):
            if (measure := scores.rules.measures.find(name)).numeric:
                title = _title(measure.name, measure.column.unit if measure.column else "")
                yield Axis(title, measure.kind, measure.at(rows))
    for column in [*map(table.__getitem__, columns), *table.shown]:
        if column.values is not None:
            yield Axis(_title(column.name, column.unit), column.kind, values_of(column, rows))


def _title(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit and unit not in name.split() else name
