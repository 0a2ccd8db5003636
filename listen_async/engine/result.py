"""What the result of every job says about its calls and their cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from typing import Any

from listen_async.engine.options import SessionOptions
from listen_async.llm.usage import Usage
from listen_async.wording import count, dollars, duration, without_latex


@dataclass(kw_only=True, repr=False)
class JobResult:
    """What one call of the API, or one command, did."""

    calls: int = 0  # replies that it got from a model
    cached_calls: int = 0
    retries: int = 0
    cost_usd: float | None = 0.0  # what it spent; None if a price or a usage was unknown
    lost_calls: int = 0  # sent and perhaps billed, with no reply
    unconfirmed_usd: float = 0.0  # the most that calls of unknown cost can add to `cost_usd`
    exported: int = 0  # requests written for `export_requests`
    exported_usd: float | None = 0.0  # what answering them is likely to cost
    export_files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why something is undone, and what to do
    notes: list[str] = field(default_factory=list)
    estimate: dict[str, Any] | None = None  # of a dry run, which does nothing else

    def add_usage(self, usage: Usage, options: SessionOptions) -> None:
        for name in _COUNTS:
            setattr(self, name, getattr(usage, name))
        self.notes += usage.notes
        self.problems += usage.problems
        if usage.over_budget and usage.exported:
            self.notes.append("The budget covers the worst case of no more requests than these.")
        elif usage.over_budget:
            self.problems.append(
                "The budget is reached: the rest of it might not cover another pick. Run it again "
                "with a higher --budget to go on."
            )
        if usage.exported:
            self.exported_usd = cost = None if usage.exported_unpriced else usage.exported_usd
            price = f", and will cost about {dollars(cost)}" if cost else ""
            self.problems.append(
                f"{usage.exported:,} requests are in {', '.join(usage.export_files)}{price}. Have "
                "them answered, give the output to `listen-async cache import`, and run this again."
            )
        if usage.jobs_left:
            self.problems.append(
                f"{jobs_left(usage.jobs_left)} Run this again to resume, or add --cancel-batch."
            )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        if self.estimate:
            return {"dry_run": True, **self.estimate}
        return {name: getattr(self, name) for name in (*_COUNTS, "notes", "problems")}


_COUNTS = [f.name for f in fields(JobResult) if f.name not in ("problems", "notes", "estimate")]


class TabularResult(JobResult):
    """A result that shows itself as some sentences and a table, in a terminal or a notebook."""

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), *aligned(self._rows())])

    def _repr_html_(self) -> str:
        rows = self._rows()
        table = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(value)}</{tag}>" for value in row) + "</tr>"
            for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
        )
        paragraphs = "".join(f"<p>{escape(line)}</p>" for line in self._lines())
        return without_latex(f"{paragraphs}<table>{table}</table>")

    def _lines(self) -> list[str]:
        raise NotImplementedError

    def _rows(self) -> list[list[str]]:
        """The first is the header."""
        raise NotImplementedError


def spending(job: JobResult | Usage) -> str:
    cost = job.cost_usd
    spent = "cost unknown (see --price)" if cost is None else f"{dollars(cost)} spent"
    retried = f", {job.retries:,} retried" if job.retries else ""
    said = f"{count(job.calls, 'call')}, {job.cached_calls:,} from the cache{retried}, {spent}."
    if job.lost_calls:
        said += f" {count(job.lost_calls, 'call')} got no reply"
        said += "." if job.cost_usd == job.unconfirmed_usd == 0 else ", and may have been billed."
    if job.unconfirmed_usd:
        said += f" Up to {dollars(job.unconfirmed_usd)} more is unconfirmed."
    return said


def jobs_left(ids: Sequence[str]) -> str:
    return f"Left running at the provider: {count(len(ids), 'batch job')} ({', '.join(ids)})."


def forecast(estimate: Mapping[str, Any]) -> str:
    cost, seconds = estimate["cost_usd"], estimate["seconds"]
    price = "Cost unknown: give --price." if cost is None else f"About {dollars(cost)}."
    time = (
        "Time unknown before a first reply or --rpm."
        if seconds is None
        else f"About {duration(seconds)}."
    )
    if batch := estimate.get("batch"):
        time = _batch_forecast(batch) if batch["used"] else f"{time} {_batch_forecast(batch)}"
    reading = ""
    if most := estimate.get("reading"):
        worst = "" if most["most_cost_usd"] is None else f" and {dollars(most['most_cost_usd'])}"
        reading = (
            f" Reading the rows' text could take {count(most['most_calls'], 'call')}{worst} at "
            f"most (--read-limit {most['limit']})."
        )
    capped = ""
    if (budget := estimate.get("budget_usd")) is not None:
        short = ", and is unlikely to cover it all" * ((cost or 0) > budget)
        capped = f" The budget caps the cost at {dollars(budget)}{short}."
    return (
        f"Dry run: {count(estimate['calls'], 'call')} to make and {estimate['cached_calls']:,} "
        f"cached, with about {estimate['input_tokens']:,} tokens in and "
        f"{estimate['output_tokens']:,} out. {price} {time}{reading}{capped}"
    )


def _batch_forecast(batch: Mapping[str, Any]) -> str:
    waves = f"{count(batch['waves'], 'wave')}, each of which may take up to a day"
    if batch["used"]:
        return " ".join([f"It takes {waves}.", *batch["notes"]])
    if not batch["saving_usd"]:
        return f"With --batch, which usually costs half, it would take {waves}."
    return f"--batch would save about {dollars(batch['saving_usd'])}, in {waves}."


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
