"""The `inspect` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from listen_async.cli import common
from listen_async.cli.flags import flags, given
from listen_async.decision.options import TableOptions
from listen_async.options import options_of
from listen_async.wording import count

if TYPE_CHECKING:
    from listen_async.cli.output import Output

_MOST_ADVISED = 8  # with more preferences than this, a sentence on each would bury the table


@click.command("inspect", short_help="Show how a table or a scenario is read.")
@click.argument("source", metavar="TABLE|SCENARIO", type=click.Path(allow_dash=True))
@flags(options_of(TableOptions).values())
@click.option("--write-scenario", type=common.FILE, help="Write a scenario file to start from.")
@common.reporting
def command(output: Output, source: str, write_scenario: str | None, **options: Any) -> None:
    """Show how each column is read and, for a scenario, how far a weighted sum can follow its
    rankings. It makes no call."""
    from listen_async.analysis.inspection import inspect_each

    found = inspect_each(source, **given(options))
    if write_scenario:
        found[0].write_scenario(write_scenario)
    tables = [one.to_dict() for one in found]
    output.json(tables[0] if len(tables) == 1 else {"tables": tables})
    for table in tables:
        name = table["name"] or ("Standard input" if source == "-" else source)
        output.say(f"{name}: {count(table['rows'], 'row')}", "")
        rows = [_column(column, table["rows"]) for column in table["columns"]]
        output.table([["column", "kind", "missing", "unread", "values"], *rows])
        output.say(*table["notes"])
        _preferences(output, table["preferences"])
    if write_scenario:
        output.tell([f"Wrote {write_scenario}. Add your preference and its ranking there."])


def _column(column: dict[str, Any], rows: int) -> list[str]:
    from listen_async.algorithms.views import shorten

    kind, levels = column["kind"], column["level_count"]
    if levels > 0.9 * (rows - column["missing"]):  # To a person, values that never recur are text.
        kind, values = "text", ", ".join(shorten(cell, 30) for cell in column["examples"])
    elif column["min"] is None:
        some = ", ".join(shorten(cell, 30) for cell in column["levels"][:4] or column["examples"])
        values = f"{count(levels, 'level')}: {some}{', …' * (levels > 4)}" if levels else some
    elif column["unit"] == "yes/no":
        kind, values = "yes/no", ", ".join(dict.fromkeys([column["min_cell"], column["max_cell"]]))
    elif kind == "number":
        values = f"{_number(column, 'min')} to {_number(column, 'max')} {column['unit']}"
    else:
        values = f"{column['min_cell']} to {column['max_cell']}"
    if kind == "id":
        kind += " (not shown)"
    if column["part_of"]:
        kind += " (part)"
    if column["ambiguity"]:
        kind += " (ambiguous)"
    elif column["unread"]:
        unread = ", ".join(shorten(cell, 30) for cell in column["unread_examples"])
        values = f"{values.strip()}; unread: {unread}"
    counts = [f"{column[key]:,}" if column[key] else "" for key in ("missing", "unread")]
    return [column["name"], kind, *counts, values]


def _number(column: dict[str, Any], end: str) -> str:
    """A number that may be a year is not grouped, so that it reads as 1969."""
    number = float(f"{column[end]:.10g}")
    is_year = (
        1000 <= number < 3000 and not column["unit"] and f"{number:g}" in column[f"{end}_cell"]
    )
    return f"{number:g}" if is_year else f"{number:,.15g}"


def _preferences(output: Output, preferences: list[dict[str, Any]]) -> None:
    def measure(found: dict[str, Any], name: str) -> str:
        return "-" if found[name] is None else f"{found[name]:.3f} ± {found[f'{name}_2se']:.3f}"

    rows = [
        [p["name"], f"{p['rows']:,}", str(p["ranked"])]
        + [measure(p, name) for name in ("concordance", "concordance_top")]
        for p in preferences
    ]
    output.table([["preference", "N", "m", "concordance", "of the top row"], *rows], words=1)
    if len(preferences) <= _MOST_ADVISED:
        output.say(*(f"{p['name']}: {p['advice']}" for p in preferences))
    if any(p["synthetic"] for p in preferences):
        output.say("Synthetic: ranked by a formula, not by people.")
    output.say(*filter(None, dict.fromkeys(p["credit"] for p in preferences)))
