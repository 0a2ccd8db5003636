from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from listen_async.cli import common

if TYPE_CHECKING:
    from listen_async.cli.output import Output

_MOST_PICKS = 20


def _percent(context: object, option: object, text: str | None) -> float | None:
    try:
        return None if text is None else float(text.removesuffix("%"))
    except ValueError:
        raise click.BadParameter("give a percentage, such as 10") from None


@click.command("compare", short_help="Fail if a run is worse than a baseline.")
@click.argument("base", type=click.Path())
@click.argument("new", type=click.Path())
@click.option(
    "--max-nar-increase",
    type=float,
    metavar="X",
    help="Fail if a setting's NAR rises by more. [default: fail if the evidence shows a rise]",
)
@click.option(
    "--max-cost-increase",
    callback=_percent,
    metavar="PERCENT",
    help="Fail if a setting's cost rises by more. [default: no limit]",
)
@click.option(
    "--max-failed-increase",
    callback=_percent,
    metavar="POINTS",
    help="Fail if the percentage of failed replicates rises by more. [default: 0]",
)
@click.option("--markdown", type=common.FILE, help="Write the result for a pull request.")
@common.reporting
def command(output: Output, base: str, new: str, **options: Any) -> bool:
    """Compare NEW with BASE, each a run folder or a file saved from `report --json`.

    It exits with 1 if NEW has regressed: the evidence shows a loss of quality, more of its
    replicates failed, or it lacks cells of BASE. It makes no call.
    """
    from listen_async.analysis.compare import compare, text

    result = compare(base, new, **options)
    output.json(data := result.to_dict())
    output.table(text.setting_rows(data), words=1, keep=4)
    output.table(text.pick_rows(data, _MOST_PICKS), words=4)
    if len(result.changes) > _MOST_PICKS:
        output.say(f"Those are the worst {_MOST_PICKS} changes, and --json lists them all.")
    output.say(*result.notes, *text.conclusion(data))
    return not result.regressed
