"""A panel or a legend as paths and texts. Lengths are in points, from the top left corner."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from listen_async.analysis.drawing import scales
from listen_async.analysis.drawing.chart import FAINT, INK, WARN, Chart, Panel, Style, Trace
from listen_async.analysis.drawing.scales import Floats, Scale

WIDTH, HEIGHT = 270, 212  # of a panel
_LEFT, _TOP, _BOTTOM = 44, 46, 176  # of the plot inside it
_LEGEND_LINE = 13
_MOST_BANDS = 12  # more bands than this hide the lines that they belong to

# Each marker is a polygon: the distances of its corners from its centre, and its rotation.
_MARKERS = {
    "circle": ([2.6] * 12, 0),
    "square": ([3.2] * 4, 45),
    "up": ([3.5] * 3, -90),
    "diamond": ([3.4] * 4, 0),
    "down": ([3.5] * 3, 90),
    "plus": ([4.2, 1.6] * 4, 0),
    "cross": ([4.2, 1.6] * 4, 45),
    "star": ([4.0, 1.8] * 5, -90),
}


class Path(NamedTuple):
    points: list[str]  # each "x y", which is how both SVG and PDF write a point
    colour: str
    width: float = 0  # of the line; a path of no width is filled instead
    dashes: tuple[float, ...] = ()
    opacity: float = 1


class Text(NamedTuple):
    x: float
    y: float
    text: str
    colour: str = FAINT
    size: float = 8
    anchor: Literal["start", "middle", "end"] = "start"
    upright: bool = False  # turned to read upwards


Shape = Path | Text


class Group(NamedTuple):
    x: float
    y: float
    shapes: list[Shape]


class Page(NamedTuple):
    width: float
    height: float
    groups: list[Group]


def page(chart: Chart, panels: list[list[Shape]]) -> Page:
    """Some of a chart's panels in a grid, over its legend."""
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    width, height = columns * WIDTH, -(-len(panels) // columns) * HEIGHT
    groups = [
        Group(place % columns * WIDTH, place // columns * HEIGHT, shapes)
        for place, shapes in enumerate(panels)
    ]
    legend = {_fit(name, 44 * columns): style for name, style in (chart.legend or {}).items()}
    x, y = _LEFT, height + 6
    for name, style in legend.items():
        needed = 5 * len(name) + 40
        if x > _LEFT and x + needed > width:
            x, y = _LEFT, y + _LEGEND_LINE
        groups.append(Group(x, y, [key(style, chart.lines), Text(15, 3, name, INK)]))
        x += needed
    return Page(width, y + _LEGEND_LINE, groups)


def key(style: Style, line: bool) -> Path:
    """What stands for a series in a legend, centred on the origin."""
    return (
        Path(["-11 0", "11 0"], style.colour, 1.6, style.dashes) if line else _marker(0, 0, style)
    )


def panel(chart: Chart, panel: Panel) -> list[Shape]:
    right = WIDTH - 10 if chart.legend is not None else WIDTH - 100
    traces = [_points(trace) for trace in panel.traces]
    x, y, spread = np.hstack(traces)
    across = _x_scale(chart, panel, x)
    spread = np.nan_to_num(spread)
    up = (
        scales.linear(*chart.limits)
        if chart.limits
        else scales.fitted(np.r_[y - spread, y + spread])
    )

    def to_x(values: Floats) -> Floats:
        return _LEFT + (right - _LEFT) * across.place(values)

    def to_y(values: Floats) -> Floats:
        return _BOTTOM - (_BOTTOM - _TOP) * np.clip(up.place(values), 0, 1)

    shapes: list[Shape] = [
        Text(4, 14, _fit(panel.title, 44), INK, 10),
        Text(4, 26, _fit(panel.subtitle, 64), FAINT, 7.5),
        Text(4, 37 if panel.subtitle else 26, panel.warning, WARN, 7.5),
        Text((_LEFT + right) / 2, _BOTTOM + 27, chart.x, anchor="middle"),
        Text(11, (_TOP + _BOTTOM) / 2, chart.y, anchor="middle", upright=True),
        Path([f"{_LEFT} {_BOTTOM}", f"{right} {_BOTTOM}"], "#c4cad4", 0.8),
    ]
    for at, name in zip(to_y(np.array([*up.ticks])).tolist(), up.ticks.values(), strict=True):
        shapes.append(Path([f"{_LEFT} {at:.1f}", f"{right} {at:.1f}"], "#e9ecf1", 0.8))
        shapes.append(Text(_LEFT - 5, at + 3, name, anchor="end"))
    places = to_x(np.array([*across.ticks])).tolist()
    for at, name in zip(places, across.ticks.values(), strict=True):
        shapes.append(Path([f"{at:.1f} {_BOTTOM}", f"{at:.1f} {_BOTTOM + 3}"], FAINT, 0.8))
        lines = textwrap.wrap(_fit(name, 28), 44 // len(places) + 1) if panel.ticks else [name]
        shapes += [Text(at, _BOTTOM + 13 + 9 * n, t, anchor="middle") for n, t in enumerate(lines)]

    # Each line is thinner than the one beneath it, so that two that coincide both show.
    for number, (trace, (x, y, spread)) in enumerate(zip(panel.traces, traces, strict=True)):
        width = 1 if trace.style.colour == FAINT else round(2 - 1.1 * number / len(traces), 1)
        heights = to_y(np.array([y, y - spread, y + spread]))
        shapes += _trace(trace, to_x(x), heights, width, len(traces))
    if chart.legend is None:
        shapes += _own_legend({trace.label: trace.style for trace in panel.traces}, right + 6)
    return [shape for shape in shapes if isinstance(shape, Path) or shape.text]


def _points(trace: Trace) -> Floats:
    """Rows of x, y and spread, which is NaN where there is none."""
    points = np.empty((3, np.size(trace.y)))
    points[0], points[1], points[2] = trace.x, trace.y, trace.spread
    return points[:, ~np.isnan(points[1])]


def _x_scale(chart: Chart, panel: Panel, x: Floats) -> Scale:
    if panel.ticks:
        return scales.named(panel.ticks)
    if chart.scale == "log":
        return scales.logarithmic(x)
    return scales.fitted(x, whole=chart.scale == "steps")


def _trace(trace: Trace, x: Floats, heights: Floats, width: float, traces: int) -> Iterator[Path]:
    """`heights` has a row each for the values, their lower ends and their upper ends."""
    style, (y, low, high) = trace.style, heights
    curve = trace.kind == "line" and len(x) > 1  # a line of one point would not be seen
    if (low > high).any():
        known = ~np.isnan(low)
        lows, highs = _pairs(x[known], low[known]), _pairs(x[known], high[known])
        if not curve:
            for ends in zip(lows, highs, strict=True):
                yield Path([*ends], style.colour, 1, opacity=0.6)
        elif traces <= _MOST_BANDS:
            yield Path(lows + highs[::-1], style.colour, opacity=round(min(0.13, 0.7 / traces), 2))
    if trace.kind != "points" and len(x) > 1:
        yield Path(_pairs(x, y), style.colour, width, style.dashes)
    if not curve:
        yield from (_marker(*point, style) for point in zip(x.tolist(), y.tolist(), strict=True))


def _own_legend(styles: Mapping[str, Style], left: float) -> Iterator[Shape]:
    for number, (name, style) in enumerate(styles.items()):
        y = (_TOP + _BOTTOM) / 2 + (number - (len(styles) - 1) / 2) * _LEGEND_LINE
        yield Path([f"{left} {y}", f"{left + 8} {y}"], style.colour, 1.6)
        yield Text(left + 11, y + 2.5, _fit(name, 19), INK, 7)


def _marker(x: float, y: float, style: Style) -> Path:
    radii, rotation = _MARKERS[style.marker]
    angles = np.arange(len(radii)) * (2 * np.pi / len(radii)) + np.radians(rotation)
    return Path(_pairs(x + radii * np.cos(angles), y + radii * np.sin(angles)), style.colour)


def _pairs(x: Floats, y: Floats) -> list[str]:
    return [f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]


def _fit(text: str, most: int) -> str:
    """Shortened in the middle, since names differ at their ends, and safe to put in XML."""
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - 1) // 2 + 1 :]}"
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
