"""`latency` and its result."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from listen_async.analysis.capacity import text
from listen_async.analysis.capacity.findings import Capacity, findings
from listen_async.analysis.capacity.levels import Level
from listen_async.analysis.columns import grouped
from listen_async.engine.loop import blocking, in_thread
from listen_async.engine.result import TabularResult, spending
from listen_async.store.latency import SCHEMA, read_rows
from listen_async.study.latency.options import read_options
from listen_async.study.latency.run import LoadTest
from listen_async.wording import count, dollars


@dataclass(kw_only=True, repr=False)
class LatencyResult(TabularResult):
    out: Path
    levels: list[Level] = field(default_factory=list)
    capacity: list[Capacity] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)  # `capacity` in sentences
    files: list[str] = field(default_factory=list)  # of this run, in `out/requests`

    @property
    def complete(self) -> bool:
        return not self.problems

    @property
    def requests(self) -> pa.Table:
        """A row for each request of this run, warm-up included."""
        tables = (read_rows(self.out, file) for file in self.files)
        return pa.concat_tables([SCHEMA.empty_table(), *tables])

    def to_dict(self) -> dict[str, Any]:
        own = {
            "out": str(self.out),
            "levels": list(map(asdict, self.levels)),
            "capacity": list(map(asdict, self.capacity)),
            "verdicts": self.verdicts,
        }
        return own | super().to_dict()

    def _lines(self) -> list[str]:
        if self.estimate:
            return [forecast(self.estimate)]
        return [f"{self.out}: {spending(self)}", *self.verdicts, *self.problems, *self.notes]

    def _rows(self) -> list[list[str]]:
        tables = text.timing_rows(self.levels), text.throughput_rows(self.levels)
        return [left + right[2:] for left, right in zip(*tables, strict=True) if self.levels]


def forecast(estimate: dict[str, Any]) -> str:
    cost, most = estimate["cost_usd"], estimate["most_cost_usd"]
    price = f"About {dollars(cost)}, and {dollars(most)} at most."
    return (
        f"Dry run: up to {count(estimate['calls'], 'request')} with warm-up, with about "
        f"{estimate['input_tokens']:,} tokens in and {estimate['output_tokens']:,} out. "
        f"{'Cost unknown: give --price.' if cost is None else price}"
    )


async def run_load_test(test: LoadTest) -> LatencyResult:
    if test.options.dry_run:
        return LatencyResult(out=test.out, estimate=await test.estimate())
    await test.run()
    found = await in_thread(findings, test.out, test.record)
    result = LatencyResult(
        out=test.out,
        levels=found.levels,
        capacity=found.capacity,
        verdicts=text.verdicts(found),
        files=[one.file for one in test.record.rounds],
        notes=text.notes(found.levels),
    )
    if test.usage.over_budget:
        # The usual message advises resuming, which a load test cannot do.
        test.usage.over_budget = False
        result.problems.append(
            "The budget is reached: it cannot cover the worst case of the next requests. Raise "
            "--budget, or lower --requests or --max-tokens."
        )
    result.add_usage(test.usage, test.options)
    for model, own in grouped(found.levels, lambda level: level.model).items():
        if own[0].error and all(level.failed == level.requests for level in own):
            result.problems.append(f"Every request to {model} failed. {own[0].error}")
    return result


async def latency_async(models: Any = None, scenarios: Any = None, **options: Any) -> LatencyResult:
    """Measure models under load. `options` are those of the command, and `concurrency` and `rate`
    take one value or a list.

    Raises `BadInput` before any call if it cannot start. Check the result's `complete` to see
    whether it got to the end.
    """
    given = read_options(options | {"models": models, "scenarios": scenarios})
    return await run_load_test(await in_thread(LoadTest, *given))


latency = blocking(latency_async)
