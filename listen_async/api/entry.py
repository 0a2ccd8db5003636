"""What both jobs share: their entry points, their estimates and their accounts."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from html import escape
from typing import Any, ParamSpec, TypeVar

from listen_async.llm.usage import Usage
from listen_async.sweep.job import Job
from listen_async.sweep.loop import run_blocking
from listen_async.sweep.rehearsal import forecast, rehearse
from listen_async.sweep.scheduler import first_error, open_store

P = ParamSpec("P")
R = TypeVar("R")

_SAMPLE = 3  # replicates of each cell in a rough estimate


def takes(
    settings: Callable[P, object],
) -> Callable[[Callable[[dict[str, Any]], Awaitable[R]]], Callable[P, Coroutine[Any, Any, R]]]:
    """Give a function of a dict of options the signature of the class that declares them."""
    signature = inspect.signature(settings)

    def decorate(
        job: Callable[[dict[str, Any]], Awaitable[R]],
    ) -> Callable[P, Coroutine[Any, Any, R]]:
        @wraps(job)
        async def entry(*args: P.args, **kwargs: P.kwargs) -> R:
            return await job({**signature.bind_partial(*args).arguments, **kwargs})

        entry.__signature__ = signature  # type: ignore[attr-defined]
        return entry

    return decorate


def blocking(job: Callable[P, Awaitable[R]]) -> Callable[P, R]:
    @wraps(job)
    def entry(*args: P.args, **kwargs: P.kwargs) -> R:
        return run_blocking(partial(job, *args, **kwargs))

    entry.__name__ = entry.__qualname__ = job.__name__.removesuffix("_async")
    return entry


@dataclass(kw_only=True, repr=False)
class Account:
    """What one invocation did."""

    calls: int = 0  # replies that it got from a model
    cached_calls: int = 0
    retries: int = 0
    cost_usd: float | None = 0.0  # what it spent; None if a price or a usage was unknown
    exported: int = 0  # requests written for `export_requests`
    problems: Sequence[str] = ()  # why something is left undone, and what to do
    notes: Sequence[str] = ()
    estimate: dict[str, Any] | None = None  # of a dry run, which does nothing else

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        if self.estimate:
            return {"dry_run": True, **self.estimate}
        names = Account.__dataclass_fields__.keys() - {"estimate"}
        return {name: getattr(self, name) for name in sorted(names)}


def account(tally: Usage, job: Job) -> dict[str, Any]:
    """The fields of an `Account`."""
    problems = list(tally.problems)
    if tally.over_budget:
        problems.append("The budget is reached. Run it again with a higher --budget to go on.")
    if tally.exported and job.budget is not None:
        tally.note("The budget does not cover exported requests. --dry-run prices them.")
    if tally.exported:
        problems.append(
            f"{tally.exported:,} requests are in {job.export}. Have them answered, give the "
            "output to `listen-async cache import`, and run this again."
        )
    names = ("calls", "cached_calls", "retries", "cost_usd", "exported", "notes")
    return {name: getattr(tally, name) for name in names} | {"problems": problems}


async def estimate(job: Job) -> dict[str, Any]:
    """Calls, tokens, dollars and seconds, with no request sent and no file made."""
    job = job if job.cache and job.cache.exists() else replace(job, cache=None)
    with first_error(), open_store(job, lambda _: None) as store:
        return forecast(job, await rehearse(job, store))


async def rough_cost(job: Job) -> float:
    """Dollars, from a few replicates of each cell. Models of unknown price count for nothing."""
    cells = [cell for cell in job.cells if cell.endpoint.price and not cell.endpoint.simulated]
    if not (cells and job.sends):
        return 0.0
    sample = {
        cell: numbers[:: -(-len(numbers) // _SAMPLE) or 1] for cell, numbers in job.todo.items()
    }
    found = await estimate(replace(job, cells=cells, todo=sample))
    return float(
        sum(
            cell["cost_usd"] * len(job.todo[cell["cell"]]) / cell["replicates"]
            for cell in found["cells"]
            if cell["replicates"]
        )
    )


def html(lines: Iterable[str], rows: Sequence[Sequence[object]]) -> str:
    """Paragraphs and a table with a header, for a notebook. All of it stays text."""

    def text(value: object) -> str:
        # Notebooks read what stands between two dollar signs of one text node as LaTeX.
        return escape(str(value)).replace("$", "<span>$</span>")

    table = "".join(
        "<tr>" + "".join(f"<{tag}>{text(value)}</{tag}>" for value in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return "".join(f"<p>{text(line)}</p>" for line in lines) + f"<table>{table}</table>"
