from __future__ import annotations

from typing import TYPE_CHECKING

import click

from listen_async.cli import common

if TYPE_CHECKING:
    from listen_async.analysis.summary import Summary
    from listen_async.cli.output import Output

# Longer tables of cells than these would push the leaderboard far off the screen.
_MOST_CELLS, _MOST_CELLS_IN_BRIEF = 60, 12
_MOST_COLUMNS = 10  # settings side by side
_KEY = "NAR is a pick's place in the true order over the number of rows: lower is better."


@click.command("report", short_help="Rank the settings of runs, and write report.html.")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=click.Path())
@click.option("--out", type=click.Path(), help="The HTML file. [default: in the first RUN]")
@common.reporting
def command(output: Output, runs: tuple[str, ...], out: str | None) -> None:
    """Pool run folders, finished or not, print their leaderboard, and write one HTML page with each
    figure also as SVG and PDF. It makes no call."""
    from listen_async.analysis.report import Report, report
    from listen_async.cli.latency import print_levels

    found = report(runs, out=out)
    if output.as_json:
        output.json(found.to_dict())
    if isinstance(found, Report):
        print_summary(output, found.summary, brief=False)
        output.say(*found.notes)
        for run in found.summary.unfinished:
            left = f"{run.missing:,} of {run.asked:,} replicates are still to do"
            output.say(f"Unfinished: in {run.name}, {left}, on {', '.join(run.models)}.")
    else:
        print_levels(output, found.levels)
        output.say(*found.verdicts, *found.notes)
    output.say(f"The report is {found.path}", wrap=False)


def print_summary(output: Output, summary: Summary, *, brief: bool = True) -> None:
    """The leaderboard and its verdict, and then the cells, if they are few.

    `bench` ends with the brief form, which fits one screen and leaves the details to `report`.
    """
    from listen_async.analysis import text

    if output.as_json:
        return
    output.table(text.leaderboard_rows(summary), words=1, keep=8)
    if verdict := text.verdict_lines(summary):
        output.say(*verdict, _KEY, "")
    if cases := text.case_lines(summary, most=1 if brief else None):
        output.say(*cases, "", wrap=False)
    output.table(text.tag_rows(summary, _MOST_COLUMNS), words=1, keep=2)

    def cell_table(rows: list[list[str]], first_figure: str, figures_kept: int) -> None:
        words = rows[0].index(first_figure)
        output.table(rows, words=words, keep=words + figures_kept)

    cells = summary.cells
    if len(cells) <= (_MOST_CELLS_IN_BRIEF if brief else _MOST_CELLS):
        cell_table(text.quality_rows(cells), "NAR ± 2 SE", 4)
    elif not brief:
        output.say(f"The report's page and --json list each of the {len(cells):,} cells.")
    if len(cells) <= _MOST_CELLS:
        cell_table(text.usage_rows([c for c in cells if c.calls and not c.simulated]), "calls", 2)
