"""Runs a job from the command line: ask before spending much, and explain an interrupt."""

import shlex
import sys
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

import click

from listen_async.cli.output import Output
from listen_async.cli.progress import Progress
from listen_async.engine.loop import run_blocking
from listen_async.engine.options import JobOptions
from listen_async.engine.result import jobs_left, spending
from listen_async.errors import ListenError
from listen_async.llm.endpoint import Endpoint, redact
from listen_async.wording import dollars

T = TypeVar("T")
_ASK_ABOVE_USD = 3


class Job(Protocol):
    endpoints: list[Endpoint]

    @property
    def options(self) -> JobOptions: ...

    async def estimate(self, sample: int) -> dict[str, Any]: ...


def run(
    output: Output,
    job: Job,
    do: Callable[[], Coroutine[Any, Any, T]],
    progress: Progress,
    *,
    yes: bool,
    resumes: bool,
) -> T:
    """`resumes` says whether the same command would find the replies that were paid for."""
    options = job.options
    priced = any(endpoint.price and not endpoint.simulated for endpoint in job.endpoints)
    unlimited = options.budget is None and not (options.dry_run or options.offline)
    if priced and unlimited and not yes and sys.stdin.isatty():
        cost = sum(cell["cost_usd"] or 0 for cell in run_blocking(job.estimate(2))["cells"])
        question = f"This will cost about {dollars(cost)}, and there is no --budget. Go on?"
        if cost > _ASK_ABOVE_USD and not click.confirm(question, err=True):
            raise ListenError("Nothing was sent.")
    try:
        with progress:
            return run_blocking(do())
    except KeyboardInterrupt:
        secrets = [secret for endpoint in job.endpoints for secret in endpoint.secrets]
        command = shlex.join(["listen-async", *(redact(word, secrets) for word in sys.argv[1:])])
        kept = f"The replies that arrived are kept. To resume, run:\n  {command}"
        ending = kept if resumes else "With --no-cache, its replies are not kept."
        if jobs := progress.usage.jobs_left:
            ending = (
                f"{jobs_left(jobs)} To resume, run:\n  {command}\n"
                f"To cancel, and keep what is answered, run:\n  {command} --cancel-batch"
            )
        if "[key]" in command:
            ending += "\nPut your own values back in place of [key]."
        output.on_interrupt = f"{spending(progress.usage)} {ending}"
        raise
