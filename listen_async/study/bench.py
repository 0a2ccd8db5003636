"""`bench`: sweep a grid of scenarios, algorithms and models, and sum up each cell."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from listen_async.analysis import text
from listen_async.analysis.summary import Summary, summarise
from listen_async.engine.loop import blocking, in_thread
from listen_async.engine.options import File
from listen_async.engine.result import JobResult, aligned, forecast, html, spending
from listen_async.store.run import Run
from listen_async.study.options import load
from listen_async.study.sweep import Sweep
from listen_async.wording import count


@dataclass(kw_only=True, repr=False)
class BenchResult(JobResult):
    out: Path
    findings: Summary = field(default_factory=Summary)  # of the whole run folder
    failed: int = 0  # replicates of this sweep that failed, in this call or for good before it
    pending: int = 0  # and those that it did not get to finish

    def __fspath__(self) -> str:
        """It stands for its run folder wherever a path is wanted, as in `report(result)`."""
        return str(self.out)

    @property
    def complete(self) -> bool:
        return not (self.failed or self.pending)

    @property
    def verdict(self) -> dict[str, Any] | None:
        return self.findings.verdict.to_dict() if self.findings.verdict else None

    @property
    def leaderboard(self) -> list[dict[str, Any]]:
        return [entry.to_dict() for entry in self.findings.leaderboard]

    @property
    def overall(self) -> list[dict[str, Any]]:
        return [difference.to_dict() for difference in self.findings.overall]

    @cached_property
    def cells(self) -> list[dict[str, Any]]:
        return [cell.to_dict() for cell in self.findings.cells]

    @property
    def summary(self) -> pa.Table:
        """`cells` as a table."""
        return pa.Table.from_pylist(self.cells)

    @property
    def results(self) -> pa.Table:
        return Run(self.out).table("results")

    @property
    def steps(self) -> pa.Table:
        return Run(self.out).table("steps")

    @property
    def replies(self) -> pa.Table:
        """The rows of `calls/`."""
        return Run(self.out).table("calls")

    def to_dict(self) -> dict[str, Any]:
        own = {"out": str(self.out), "failed": self.failed, "pending": self.pending}
        return own | self.findings.to_dict() | super().to_dict()

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), *aligned(self._rows())])

    def _repr_html_(self) -> str:
        return html(self._lines(), self._rows())

    def _lines(self) -> list[str]:
        if self.estimate:
            return [forecast(self.estimate)]
        verdict = text.verdict_lines(self.findings)
        return [f"{self.out}: {spending(self)}", *self.problems, *self.notes, *verdict]

    def _rows(self) -> list[list[str]]:
        if self.estimate:
            return text.estimate_rows(self.estimate["cells"])
        return text.leaderboard_rows(self.findings)


async def run_sweep(sweep: Sweep) -> BenchResult:
    if sweep.options.dry_run:
        return BenchResult(out=sweep.out, estimate=await sweep.estimate(), notes=sweep.notes)
    usage = await sweep.run()
    pa.default_memory_pool().release_unused()  # or the summary would add to the sweep's peak
    findings = await in_thread(summarise, [Run(sweep.out)], [c.scenario for c in sweep.cells])
    result = BenchResult(
        out=sweep.out,
        findings=findings,
        failed=usage.failed + sweep.failed_before,
        pending=usage.planned - usage.replicates,
        notes=sweep.notes,
    )
    result.add_usage(usage, sweep.options)
    credits = dict.fromkeys(cell.scenario.credit for cell in sweep.cells)
    result.notes += [*findings.notes, *filter(None, credits)]
    if earlier := {cell.cell for cell in findings.cells} - {cell.id for cell in sweep.cells}:
        result.notes.append(
            f"These figures include {count(len(earlier), 'cell')} that earlier commands put in "
            "this folder. Give a new --out to leave them out."
        )
    if result.failed:
        errors = list(dict.fromkeys(filter(None, (cell.error for cell in findings.cells))))
        result.problems.append(
            f"{result.failed:,} of {len(sweep.job):,} replicates failed. {' '.join(errors[:3])} "
            "One that the model gave no usable answer to is final, and scores as a pick at chance. "
            "The same command tries any others again."
        )
    return result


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
