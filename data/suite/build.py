"""Tables in which every preference has one answer and every misreading has another."""

import csv
import io
import json
import textwrap
from pathlib import Path

from data.make_scenarios import Draws
from data.suite import cars, courses, flights, jobs, laptops, plans, recipes, rentals
from data.suite.oracle import Row, Table

FOLDER = Path(__file__).resolve().parents[2] / "listen_async" / "scenario" / "suite"
TABLES = [m.TABLE for m in (plans, courses, recipes, laptops, flights, jobs, rentals, cars)]
_CREDIT = (
    "The suite's tables are invented, and each answer follows from the words. It measures "
    "following a stated preference, not human taste."
)
_MAX_PASSES = 5000


def draw_rows(table: Table) -> list[Row]:
    """Random rows, redrawn one at a time until no preference has a flaw.

    Replacing a flawed preference's answer leaves the near misses that stood above it, so they
    build up until each misreading falls on one. No row is edited, so none looks planted.
    """
    draws = Draws(int.from_bytes(table.name.encode()))
    rows = [table.draw(draws) for _ in range(table.rows)]
    for _ in range(_MAX_PASSES):
        flawed = [preference for preference in table.preferences if any(preference.flaws(rows))]
        if not flawed:
            return rows
        for preference in flawed:
            for _ in range(5):
                rows[rows.index(draws.one_of(preference.answer(rows) or rows))] = table.draw(draws)
                if not any(preference.flaws(rows)):
                    break
    raise RuntimeError({p.name: list(p.flaws(rows)) for p in flawed})


def files(table: Table, rows: list[Row]) -> dict[str, str]:
    return {f"{table.name}.csv": _csv(table, rows), f"{table.name}.toml": _toml(table, rows)}


def _csv(table: Table, rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["ID", *table.columns])
    for place, row in enumerate(rows):
        writer.writerow([_id(table, place), *(row.cells[name] for name in table.columns)])
    return text.getvalue()


def _toml(table: Table, rows: list[Row]) -> str:
    lines = [
        "# Written by `python -m data.suite`. The rows are invented, and a rule finds each answer.",
        f'name = "suite:{table.name}"',
        f'table = "{table.name}.csv"',
        'id = "ID"',
        f'persona = "{table.persona}"',
        "synthetic = true",
        f'credit = "{_CREDIT}"',
        "\n[columns]",
        'ID = { kind = "id" }',
    ]
    for name, kind in table.columns.items():
        entry = f'"number", better = "{kind}"' if kind in ("lower", "higher") else f'"{kind}"'
        lines.append(f'"{name}" = {{ kind = {entry} }}')
    for preference in table.preferences:
        best = [_id(table, rows.index(row)) for row in preference.answer(rows)]
        words = textwrap.wrap(preference.text, 96, break_on_hyphens=False)
        lines += [
            f"\n[preferences.{preference.name}]",
            'text = """\n' + " \\\n".join(words) + '"""',
            f"tags = {json.dumps(preference.tags)}",
            f"strict = {json.dumps(any(step.required for step in preference.steps))}",
            f"ranking = {json.dumps([best] if len(best) > 1 else best)}",
        ]
    return "\n".join(lines) + "\n"


def _id(table: Table, place: int) -> str:
    return f"{table.name[0].upper()}{1001 + place}"
