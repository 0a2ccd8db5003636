from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from listen_async.axes import AXES
from listen_async.cli import common
from listen_async.cli.flags import flags, given
from listen_async.cli.report import print_summary
from listen_async.engine.options import JobOptions
from listen_async.options import options_of
from listen_async.study.options import BenchOptions, load
from listen_async.wording import count

if TYPE_CHECKING:
    from listen_async.cli.output import Output

_OWN = {k: v for k, v in options_of(BenchOptions).items() if k not in options_of(JobOptions)}
_GRID = [_OWN.pop(name) for name in ("scenarios", "algorithms", "models")]


@click.command("bench", short_help="Evaluate algorithms and models on ranked scenarios.")
@click.argument("sweep", required=False, metavar="[SWEEP.toml]", type=common.FILE)
@flags([*_GRID, *AXES.values(), *_OWN.values(), *options_of(JobOptions).values()])
@common.running_flags
@common.reporting
def command(output: Output, sweep: str | None, yes: bool, **options: Any) -> bool:
    """Sweep a grid of scenarios, algorithms and models, and score the picks against rankings.

    Repeat any option above --replicates to add to the grid. Flags override SWEEP.toml;
    `paper` in its place is the paper's protocol. Running a command again resumes it.
    """
    common.preload_http(options["models"], options)
    from listen_async.cli.progress import Progress
    from listen_async.cli.running import run
    from listen_async.engine.result import forecast, spending
    from listen_async.study.bench import run_sweep
    from listen_async.study.sweep import Sweep

    progress = Progress()
    job = Sweep(load(sweep, given(options) | {"progress": progress}))
    result = run(output, job, partial(run_sweep, job), progress, yes=yes, resumes=True)
    output.json(result.to_dict())
    if result.estimate:
        from listen_async.analysis.text import estimate_rows

        rows = estimate_rows(result.estimate["cells"])
        output.table(rows, words=len(rows[0]) - 4, keep=len(rows[0]) - 2)
        output.say(forecast(result.estimate))
    else:
        print_summary(output, result.findings)
        output.say(*result.notes, spending(result))
    if result.cells:
        output.say(f"Rows are in {result.out}. Next: listen-async report {result.out}", wrap=False)
    output.tell([*(result.notes if output.as_json else ()), *result.problems])
    if result.pending:
        output.tell([f"{count(result.pending, 'replicate')} still to do."])
    return result.complete
