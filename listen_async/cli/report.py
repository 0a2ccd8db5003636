from __future__ import annotations

from typing import TYPE_CHECKING

import click

from listen_async.cli import common
from listen_async.cli.bench import print_cells

if TYPE_CHECKING:
    from listen_async.cli.output import Output


@click.command("report", short_help="Compare the cells of runs, and write report.html.")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=click.Path())
@click.option("--out", type=click.Path(), help="The HTML file. [default: in the first RUN]")
@common.reporting
def command(output: Output, runs: tuple[str, ...], out: str | None) -> None:
    """Pool run folders, finished or not, and write one HTML page with each figure also as SVG and
    PDF. It makes no call."""
    from listen_async.analysis.report import report
    from listen_async.analysis.tabulate import caveats

    found = report(runs, out=out)
    output.json(found.to_dict())
    print_cells(output, found.cells)
    synthetic = {cell["scenario"] for cell in found.cells if cell.get("synthetic")}
    output.say(*caveats(found.cells, synthetic))
    for run in found.unfinished:
        left = f"{run['missing']:,} of {run['asked']:,} replicates are still to do"
        output.say(f"Unfinished: in {run['name']}, {left}, on {', '.join(run['models'])}.")
    output.say(f"The report is {found.path}", wrap=False)
