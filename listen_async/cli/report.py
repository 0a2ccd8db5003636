from __future__ import annotations

from typing import TYPE_CHECKING

import click

from listen_async.cli import common

if TYPE_CHECKING:
    from listen_async.analysis.summary import Summary
    from listen_async.cli.output import Output

_MOST_CELLS = 60  # more than this would push the leaderboard far off the screen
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
        print_summary(output, found.summary)
        output.say(*found.notes)
        for run in found.summary.unfinished:
            left = f"{run.missing:,} of {run.asked:,} replicates are still to do"
            output.say(f"Unfinished: in {run.name}, {left}, on {', '.join(run.models)}.")
    else:
        print_levels(output, found.levels)
        output.say(*found.verdicts, *found.notes)
    output.say(f"The report is {found.path}", wrap=False)


def print_summary(output: Output, summary: Summary) -> None:
    """The leaderboard and its verdict, and then the cells, if they are few."""
    from listen_async.analysis import text

    if output.as_json:
        return
    output.table(text.leaderboard_rows(summary), words=1, keep=8)
    if verdict := text.verdict_lines(summary):
        output.say(*verdict, _KEY, "")
    if cases := text.case_lines(summary):
        output.say(*cases, "", wrap=False)
    output.table(text.tag_rows(summary, _MOST_COLUMNS), words=1, keep=2)
    if len(summary.cells) > _MOST_CELLS:
        output.say(f"The report's page and --json list each of the {len(summary.cells):,} cells.")
        return
    paid = [cell for cell in summary.cells if cell.calls and not cell.simulated]
    for rows, first, keep in (
        (text.quality_rows(summary.cells), "NAR ± 2 SE", 4),
        (text.usage_rows(paid), "calls", 2),
    ):
        words = rows[0].index(first)
        output.table(rows, words=words, keep=words + keep)
