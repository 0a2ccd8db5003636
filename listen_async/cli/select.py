from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from listen_async.cli import common
from listen_async.errors import BadInput

if TYPE_CHECKING:
    from listen_async.api.selecting import Selecting
    from listen_async.cli.output import Output


@click.command("select", short_help="Pick the best row of your table.")
@click.argument("table", type=click.Path(allow_dash=True))
@click.argument("preference", required=False, metavar='"PREFERENCE"')
@click.option(
    "--model",
    metavar="M",
    shell_complete=common.completing(f"{name}/" for name in common.MODELS),
    help=f"PROVIDER/NAME, from {', '.join(common.MODELS)}.",
)
@click.option(
    "--algorithm",
    metavar="A",
    shell_complete=common.completing(common.ALGORITHMS[:4]),
    help=f"{', '.join(common.ALGORITHMS[:4])}, or MODULE:NAME. [default: rubric]",
)
@click.option("--top", type=int, metavar="N", help="The length of the shortlist. [default: 5]")
@click.option(
    "--replicates",
    type=int,
    metavar="N",
    help="Pick this many times, and see how far they agree. [default: 1]",
)
@click.option("--save", type=common.FILE, help="Write the shortlist as CSV.")
@click.option(
    "--save-rubric", type=common.FILE, help="Write the rubric as JSON, to edit or use again."
)
@click.option("--rubric", type=common.FILE, help="Apply a saved rubric, which needs no model.")
@click.option("--feedback", metavar="SENTENCE", help="Have the model revise --rubric first.")
@common.table_options
@click.option("--iterations", type=int, metavar="T", help="Of utility or tournament. [default: 25]")
@click.option("--batch-size", type=int, metavar="B", help="Of tournament. [default: 32]")
@click.option("--temperature", type=float, metavar="T", help="[default: the provider's]")
@click.option(
    "--reasoning", type=bool, metavar="yes|no", help="Ask for a short reason. [default: yes]"
)
@common.model_options
@common.reporting
def command(
    output: Output, yes: bool, save: str | None, save_rubric: str | None, **options: Any
) -> bool:
    """Pick the row of TABLE that best suits a preference in plain language.

    TABLE is CSV, TSV, xlsx, Parquet, JSON or JSON Lines, or - for standard input.

    \b
    listen-async select flats.xlsx "two children, no car, at most 1,400 a month" --model ollama/NAME
    """
    from listen_async.api import tabulate
    from listen_async.api.selecting import Selecting
    from listen_async.api.selection import NoPick, check_shortlist_target
    from listen_async.cli.running import run
    from listen_async.rubric.files import check_rubric_target

    if save:
        in_use = [Path(file).resolve() for file in (save_rubric, options["table"]) if file]
        if Path(save).resolve() in in_use:
            raise BadInput(f"--save needs a file of its own, and {save} is in use.")
        check_shortlist_target(Path(save))
    if save_rubric:
        check_rubric_target(Path(save_rubric))
    if save_rubric and options["algorithm"] not in (None, "rubric"):
        raise BadInput("--save-rubric goes with the rubric algorithm only.")
    selecting = Selecting(common.given(options))
    output.tell(_destination(selecting))
    try:
        selection = run(output, selecting, selecting.run, yes)
    except NoPick as failure:
        selection = failure.selection

    # Before printing, which a closed pipe can cut short.
    if save and selection.items:
        selection.save(save)
    if save_rubric and selection.rubric:
        selection.save_rubric(save_rubric)
    elif save_rubric and selection.items:
        output.tell([f"The model wrote no rubric, so {save_rubric} was not written."])

    output.json(selection.to_dict())
    if selection.items or selection.estimate:
        output.say(*selection.headline(), "")
        output.panels(selection.side_by_side())
        output.say(*selection.reasoning())
    if selecting.asks and not selection.estimate:
        output.say(tabulate.spending(selection))
    output.tell([*selection.notes, *selection.problems])
    return bool(selection.estimate) or (selection.item is not None and not selection.problems)


def _destination(selecting: Selecting) -> list[str]:
    job = selecting.job
    (endpoint,) = job.endpoints
    if not job.sends or selecting.settings.dry_run or endpoint.lacks:
        return []
    kept = " Replies are cached until `listen-async cache clear`." if job.cache else ""
    return [f"Rows of your table go to {endpoint.name} at {endpoint.address}.{kept}"]
