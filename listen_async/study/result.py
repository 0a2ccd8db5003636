"""What `bench` returns: a sweep's findings, its cost, and what is left undone."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from listen_async.analysis import text
from listen_async.analysis.summary import Summary, summarise
from listen_async.engine.result import TabularResult, forecast, spending
from listen_async.llm.usage import Usage
from listen_async.store.run import Run
from listen_async.study.sweep import Sweep
from listen_async.wording import count


@dataclass(kw_only=True, repr=False)
class BenchResult(TabularResult):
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

    def _lines(self) -> list[str]:
        if self.estimate:
            return [forecast(self.estimate)]
        verdict = text.verdict_lines(self.findings)
        return [f"{self.out}: {spending(self)}", *self.problems, *self.notes, *verdict]

    def _rows(self) -> list[list[str]]:
        if self.estimate:
            return text.estimate_rows(self.estimate["cells"])
        return text.leaderboard_rows(self.findings)


def conclude(sweep: Sweep, usage: Usage) -> BenchResult:
    """Sum up the folder of a sweep that has run."""
    findings = summarise([Run(sweep.out)], [c.scenario for c in sweep.cells])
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
