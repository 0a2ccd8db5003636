"""`bench`: sweep a grid of scenarios, algorithms and models, and sum up each cell."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from listen_async.engine.loop import blocking, in_thread
from listen_async.engine.options import File
from listen_async.study.options import load
from listen_async.study.sweep import Sweep

if TYPE_CHECKING:
    from listen_async.study.result import BenchResult


async def run_sweep(sweep: Sweep) -> BenchResult:
    usage = None if sweep.options.dry_run else await sweep.run()
    from listen_async.study import result  # late, so that no request waits for the analysis to load

    if usage is None:
        return result.BenchResult(out=sweep.out, estimate=await sweep.estimate(), notes=sweep.notes)
    return await in_thread(result.conclude, sweep, usage)


async def bench_async(
    sweep: File | None = None,
    scenarios: Any = None,
    algorithms: Any = None,
    models: Any = None,
    **options: Any,
) -> BenchResult:
    """Run a sweep, or what is left of it. `options` are those of the command, and override those
    in the file `sweep`. An axis takes one value or a list.

    Raises `BadInput` before any call if it cannot start. Check the result's `complete` to see
    whether it got to the end.
    """
    named = {"scenarios": scenarios, "algorithms": algorithms, "models": models}
    options |= {name: value for name, value in named.items() if value is not None}
    return await run_sweep(await in_thread(Sweep, load(sweep, options)))


bench = blocking(bench_async)
