"""A selection as HTML that loads nothing and runs nothing: a page to send, or a notebook's cell."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from listen_async.algorithms.views import shorten
from listen_async.decision.display import describe
from listen_async.decision.row_names import link
from listen_async.engine.result import spending
from listen_async.templating import html_environment
from listen_async.wording import safe, without_latex

if TYPE_CHECKING:
    from listen_async.decision.selection import Selection


def page(selection: Selection) -> str:
    return _render("page.html", selection)


def fragment(selection: Selection) -> str:
    footer = "Nothing was sent." if selection.estimate else spending(selection)
    return without_latex(_render("selection.html", selection, footer))


def _render(name: str, selection: Selection, footer: str = "") -> str:
    decision, template = selection.decision, _environment().get_template(name)
    return template.render(
        description=describe(selection),
        preference=selection.preference,
        feedback=[one.feedback for one in decision.earlier] if decision else [],
        notes=selection.notes,
        entries=selection.entries,
        every_column=[
            [key, *(e.row[key] for e in selection.entries)] for key in selection.table.row(0)
        ],
        plot=selection.plot,
        footer=footer,
    )


@cache
def _environment() -> jinja2.Environment:
    environment = html_environment(Path(__file__).parent / "templates")
    environment.finalize = lambda value: value if isinstance(value, Markup) else safe(str(value))
    environment.filters |= {"link": link, "shorten": shorten}
    return environment
