"""A chart, drawn: as SVG and PDF files, and as pieces for an HTML page."""

from pathlib import Path

from markupsafe import Markup

from listen_async.analysis.drawing import layout, pdf, svg
from listen_async.analysis.drawing.chart import Chart, Style

KINDS = ("svg", "pdf")
_PANELS_ON_A_PDF_PAGE = 60  # viewers refuse a page that is over 200 inches long
_PANELS_IN_HTML, _BYTES_IN_HTML = 24, 200_000


class Figure:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self._panels = [layout.panel(chart, panel) for panel in chart.panels]

    def save(self, folder: Path) -> None:
        """Write the whole chart. One with no panels removes the files that an earlier one left."""
        files = {kind: folder / f"{self.chart.name}.{kind}" for kind in KINDS}
        if not self._panels:
            for file in files.values():
                file.unlink(missing_ok=True)
            return
        files["svg"].write_bytes(svg.document(layout.page(self.chart, self._panels)))
        starts = range(0, len(self._panels), _PANELS_ON_A_PDF_PAGE)
        parts = (self._panels[start : start + _PANELS_ON_A_PDF_PAGE] for start in starts)
        files["pdf"].write_bytes(pdf.document(layout.page(self.chart, part) for part in parts))

    def panels(self) -> list[Markup]:
        """The first panels, as many as keep a page light. Each is an element of its own, so that
        they reflow on a narrow screen."""
        elements: list[Markup] = []
        for shapes in self._panels[:_PANELS_IN_HTML]:
            if sum(map(len, elements)) < _BYTES_IN_HTML:
                elements.append(Markup(svg.inline(shapes, f"0 0 {layout.WIDTH} {layout.HEIGHT}")))
        return elements

    def key(self, style: Style) -> Markup:
        box = "-12 -4 24 8" if self.chart.lines else "-4 -4 8 8"
        return Markup(svg.inline([layout.key(style, self.chart.lines)], box))
