from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from listen_async.cli import common
from listen_async.cli.flags import flags, given
from listen_async.options import options_of
from listen_async.study.latency.options import GRID, SETTINGS, LoadOptions, read_options

if TYPE_CHECKING:
    from listen_async.analysis.capacity.levels import Level
    from listen_async.cli.output import Output


@click.command("latency", short_help="Measure latency, throughput and cost under load.")
@flags([*GRID, *options_of(LoadOptions).values(), *SETTINGS])
@common.running_flags
@common.reporting
def command(output: Output, yes: bool, no_cache: bool, **options: Any) -> bool:
    """Send a scenario's real prompts to each model at each load, and time every request. None is
    retried, and none is answered from the cache.

    Repeat --model, --concurrency and --rate to measure several. With no load given, the concurrency
    doubles until throughput stops rising.
    """
    from listen_async.cli.progress import Progress
    from listen_async.cli.running import run
    from listen_async.engine.result import spending
    from listen_async.study.latency.api import forecast, run_load_test
    from listen_async.study.latency.run import LoadTest

    progress = Progress()
    test = LoadTest(*read_options(given(options) | {"progress": progress}))
    try:
        result = run(output, test, partial(run_load_test, test), progress, yes=yes, resumes=False)
    except KeyboardInterrupt:
        kept = f" The requests so far are in {test.out}." if test.record.rounds else ""
        output.on_interrupt = spending(test.usage) + kept
        raise
    output.json(result.to_dict())
    if result.estimate:
        loads = ", ".join(map(str, test.loads))
        until = ", until throughput stops rising" if test.record.searched else ""
        output.say(f"Loads: {loads}{until}.", forecast(result.estimate))
        return True
    print_levels(output, result.levels)
    output.say(*result.verdicts, *result.notes, spending(result))
    if result.levels:
        output.say(f"Rows are in {result.out}. Next: listen-async report {result.out}", wrap=False)
    output.tell([*(result.notes if output.as_json else ()), *result.problems])
    return result.complete


def print_levels(output: Output, levels: Sequence[Level]) -> None:
    from listen_async.analysis.capacity.text import throughput_rows, timing_rows

    for rows in timing_rows(levels), throughput_rows(levels):
        output.table(rows, words=2, keep=len(rows[0]))
