"""A chart as plain data: a grid of panels that share their axes' titles and a legend."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

INK, FAINT, WARN = "#1c2330", "#667085", "#a84300"
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#009e73", "#0072b2", "#d55e00", "#cc79a7", "#e69f00", "#7d8590")
MARKERS = ("circle", "square", "up", "diamond", "down", "plus", "cross", "star")


class Style(NamedTuple):
    colour: str
    dashes: tuple[float, ...] = ()
    marker: str = "circle"


@dataclass
class Trace:
    """One series in a panel. A point whose y is NaN is left out."""

    label: str  # a trace with no label is a guide, and has no place in the legend
    style: Style
    x: ArrayLike
    y: ArrayLike
    spread: ArrayLike | None = None  # drawn above and below y
    kind: Literal["line", "points", "joined points"] = "line"


@dataclass
class Panel:
    title: str
    subtitle: str
    traces: list[Trace]
    warning: str = ""
    ticks: list[str] = field(default_factory=list)  # names to show at x = 0, 1, ...


@dataclass
class Chart:
    name: str  # of its files
    x: str
    y: str
    panels: list[Panel]
    scale: Literal["steps", "linear", "log"] = "steps"  # of x; "steps" has whole-number ticks
    limits: tuple[float, float] | None = None  # of y; without them, each panel fits its own
    legend: dict[str, Style] | None = None  # without one, each panel has its own
    lines: bool = True  # whether the legend shows lines rather than markers
