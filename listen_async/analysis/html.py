"""Writing a page that loads nothing and runs nothing, with its figures as files beside it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

from listen_async.analysis import wording
from listen_async.analysis.drawing.chart import Chart
from listen_async.analysis.drawing.figure import Figure
from listen_async.errors import BadInput
from listen_async.templating import html_environment
from listen_async.version import __version__


def page_path(out: str | Path) -> Path:
    """`out` is an HTML file, or a folder for `report.html`."""
    path = Path(out)
    return path if path.suffix.lower() in (".html", ".htm") else path / "report.html"


def write_page(path: Path, template: str, charts: Iterable[Chart], **values: Any) -> None:
    """Fill a template that extends page.html. It shows a chart with `figure` from parts.html."""
    folder = path.with_name(f"{path.stem}-figures")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        figures = {}
        for chart in charts:
            figures[chart.name] = Figure(chart)
            figures[chart.name].save(folder)
        values |= {"figures": figures, "folder": folder.name, "version": __version__}
        path.write_text(_environment().get_template(template).render(values), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {error.filename or path}: {error.strerror}.") from None


def _environment() -> jinja2.Environment:
    environment = html_environment(Path(__file__).parent / "templates")
    environment.filters |= {
        "fixed": wording.number,
        "whole": lambda value: wording.number(value, ",.0f"),
        "percent": lambda value: wording.number(value, ".0%"),
        "measure": wording.measure,
        "price": wording.price,
        "quoted": wording.quoted,
    }
    return environment
