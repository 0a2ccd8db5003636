"""How each series looks. A series is a cell less its scenario and model."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle

from listen_async.analysis import settings
from listen_async.analysis.drawing.chart import COLOURS, MARKERS, Style
from listen_async.analysis.settings import ALGORITHMS, Axes

OTHERS = ("#332288", "#56b4e9", "#882255", "#999933", "#000000")  # for users' own algorithms
_DASHES = ((), (3.0, 1.5), (1.0, 1.2), (5.0, 1.2, 1.0, 1.2))
_SHADES = (0, 0.45, -0.4, 0.7, -0.65)  # how far towards white, or if negative, towards black


class Palette:
    """A series has its algorithm's colour. Series of one algorithm differ in shade and dashes."""

    def __init__(self, cells: Sequence[Axes]) -> None:
        self.axes = settings.label_axes(cells) - {"model"}
        self.colours = dict(zip(ALGORITHMS, COLOURS, strict=True))
        self.markers = dict(zip(sorted({cell["model"] for cell in cells}), cycle(MARKERS)))
        self._styles: dict[str, Style] = {}
        spare, variants = cycle(OTHERS), Counter[str]()
        for cell in sorted(
            cells, key=lambda c: settings.sort_key({**c, "scenario": "", "model": ""})
        ):
            if (name := self.series(cell)) not in self._styles:
                algorithm = cell["algorithm"]
                self.colours[algorithm] = self.colours.get(algorithm) or next(spare)
                self._styles[name] = _variant(self.colours[algorithm], variants[algorithm])
                variants[algorithm] += 1

    def series(self, cell: Axes) -> str:
        return settings.label(cell, self.axes)

    def style(self, cell: Axes) -> Style:
        return self._styles[self.series(cell)]


def _variant(colour: str, number: int) -> Style:
    shade = _SHADES[number % len(_SHADES)]
    mixed = bytes(int(v + shade * (255 - v if shade > 0 else v)) for v in bytes.fromhex(colour[1:]))
    return Style(f"#{mixed.hex()}", _DASHES[number % len(_DASHES)], MARKERS[number % len(MARKERS)])
