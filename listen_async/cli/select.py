from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from listen_async.axes import AXES
from listen_async.cli import common
from listen_async.cli.flags import flags, given
from listen_async.decision.options import SelectOptions, TableOptions
from listen_async.engine.options import JobOptions
from listen_async.options import options_of

if TYPE_CHECKING:
    from listen_async.cli.output import Output

_SHARED = {*AXES, *options_of(JobOptions), *options_of(TableOptions)}
_OWN = [option for name, option in options_of(SelectOptions).items() if name not in _SHARED]


@click.command("select", short_help="Pick the best row of your table.")
@click.argument("table", type=click.Path(allow_dash=True), required=False)
@click.argument("preference", required=False, metavar='["PREFERENCE"]')
@flags(_OWN)
@click.option("--interactive", is_flag=True, help="Then take feedback at a prompt.")
@click.option(
    "--save",
    type=common.FILE,
    multiple=True,
    help="Write the shortlist (.csv), a page (.html) or the decision (.json). Repeatable.",
)
@click.option(
    "--save-rubric", type=common.FILE, help="Write the rubric as JSON, to edit or use again."
)
@flags(options_of(TableOptions).values())
@flags((option for name, option in AXES.items() if name != "utterance"), single=True)
@flags(options_of(JobOptions).values())
@common.running_flags
@common.reporting
def command(
    output: Output,
    yes: bool,
    interactive: bool,
    save: tuple[str, ...],
    save_rubric: str | None,
    **options: Any,
) -> bool:
    """Pick the row of TABLE that best suits a preference in plain language.

    TABLE is CSV, TSV, a workbook, Parquet, JSON or JSON Lines, or - for standard input.

    \b
    listen-async select flats.xlsx "two children, no car, at most 1,400 a month" --model ollama/NAME
    listen-async select --from flat.json --feedback "the second is too far" --model ollama/NAME
    """
    common.preload_http(options["model"], options)
    from listen_async.cli.select_steps import Files, pick, show

    chosen = given(options)
    files = Files(save, save_rubric, chosen)
    if interactive:
        from listen_async.cli.interactive import converse

        return converse(output, chosen, files, yes=yes)
    selection, asked = pick(output, chosen, files, yes=yes)
    # Before printing, which a closed pipe can cut short.
    saved = files.write(selection, output)
    return show(output, selection, asked=asked) and saved
