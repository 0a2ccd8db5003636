from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from listen_async.axes import AXES
from listen_async.cli import common
from listen_async.cli.flags import flags, given
from listen_async.decision.options import SelectOptions, TableOptions
from listen_async.engine.options import JobOptions
from listen_async.errors import BadInput
from listen_async.options import options_of, parse

if TYPE_CHECKING:
    from listen_async.cli.output import Output
    from listen_async.decision.selector import Selector

_SHARED = {*AXES, *options_of(JobOptions), *options_of(TableOptions)}
_OWN = [option for name, option in options_of(SelectOptions).items() if name not in _SHARED]


@click.command("select", short_help="Pick the best row of your table.")
@click.argument("table", type=click.Path(allow_dash=True))
@click.argument("preference", required=False, metavar='"PREFERENCE"')
@flags(_OWN)
@click.option("--save", type=common.FILE, help="Write the shortlist as CSV.")
@click.option(
    "--save-rubric", type=common.FILE, help="Write the rubric as JSON, to edit or use again."
)
@flags(options_of(TableOptions).values())
@flags((option for name, option in AXES.items() if name != "utterance"), single=True)
@flags(options_of(JobOptions).values())
@common.running_flags
@common.reporting
def command(
    output: Output, yes: bool, save: str | None, save_rubric: str | None, **options: Any
) -> bool:
    """Pick the row of TABLE that best suits a preference in plain language.

    TABLE is CSV, TSV, xlsx, Parquet, JSON or JSON Lines, or - for standard input.

    \b
    listen-async select flats.xlsx "two children, no car, at most 1,400 a month" --model ollama/NAME
    """
    from listen_async.cli.progress import Progress
    from listen_async.cli.running import run
    from listen_async.decision.selection import NoPick, check_shortlist_target
    from listen_async.decision.selector import Selector
    from listen_async.engine.result import spending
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
    progress = Progress()
    selector = Selector(parse(given(options) | {"progress": progress}, SelectOptions))
    cached = bool(selector.options.cache)
    output.tell(_destination(selector))
    try:
        selection = run(output, selector, selector.run_alone, progress, yes=yes, resumes=cached)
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
    if selector.asks and not selection.estimate:
        output.say(spending(selection))
    output.tell([*selection.notes, *selection.problems * (output.as_json or not selection.items)])
    return bool(selection.estimate) or (selection.item is not None and not selection.problems)


def _destination(selector: Selector) -> list[str]:
    options, (endpoint,) = selector.options, selector.endpoints
    if not selector.asks or options.offline or options.dry_run or endpoint.lacks:
        return []
    kept = " Replies are cached until `listen-async cache clear`." if options.cache else ""
    return [f"Rows of your table go to {endpoint.name} at {endpoint.address}.{kept}"]
