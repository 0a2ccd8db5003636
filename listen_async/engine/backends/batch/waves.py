"""Gathers requests into waves, and sees each wave's jobs through.

A wave is every request that the replicates can make before any of them gets a reply. It becomes
one job, or several where the provider's limits demand that, and the next wave begins when all of
them have ended. Requests that the budget cannot cover yet are left for the next wave.
"""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Coroutine
from itertools import accumulate
from tempfile import TemporaryFile
from time import monotonic
from typing import Any, BinaryIO

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.backends.batch.charges import Charges
from listen_async.engine.backends.batch.lines import Line, Lines
from listen_async.engine.options import SweepOptions
from listen_async.engine.replicate import Replicate
from listen_async.llm.batch.account import Account
from listen_async.llm.batch.api import NotFound, Status
from listen_async.llm.batch.formats import Result, Writer
from listen_async.llm.batch.jobs import Interrupted, Jobs
from listen_async.llm.batch.journal import BatchJob, Journal
from listen_async.llm.batch.sizes import SizeLimits
from listen_async.llm.budget import Budget
from listen_async.llm.cache import Cache
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.profile import Profile
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage
from listen_async.wording import count


class Batch(Backend):
    """`save` must put the cache and the budget's charge on disk.

    With `cancel_batch`, it sends nothing, and cancels the jobs that earlier commands left running.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        cache: Cache,
        budget: Budget,
        usage: Usage,
        tasks: asyncio.TaskGroup,
        save: Callable[[], None],
        options: SweepOptions,
    ) -> None:
        self._endpoint, self._budget, self._usage, self._tasks = endpoint, budget, usage, tasks
        payer, self._cancel = Account(options.folder).open(cache.path), options.cancel_batch
        self._journal = Journal(cache.path)
        self._charges = Charges(payer, budget, self._journal, cache, usage, save)
        self._lines = Lines(endpoint, profile, cache, budget, usage, self._halt)
        self._unsent: deque[Line] = deque()  # of this wave
        self._lower_caps = False  # whether the budget is too small for their full output caps
        self._budget_ran_out = False  # whether the budget was what limited the last job
        self._running: dict[asyncio.Task[None], float] = {}  # each job's task, and its tokens
        self._finished: dict[BatchJob, int] = {}  # how far each job that we wait for has got
        self._elsewhere: set[BatchJob] = set()  # with our requests, but in another command's hands
        self._waves = 0
        self._halted, self._closed = self._cancel, False
        self._work = asyncio.Event()
        # The jobs of earlier commands are charged before any replicate is admitted to the budget.
        own = [job for job in self._journal.jobs(endpoint.source) if job.payer == payer]
        self._inherited = list(filter(self._journal.claim, own))
        for job in self._inherited:
            self._charges.take_over(job)
        self._jobs = Jobs(endpoint, self._journal, self._tell)
        self._sizes = SizeLimits(self._jobs)

    @property
    def capacity(self) -> float:
        return 0 if self._halted else math.inf

    def start(self, until_idle: Callable[[], Awaitable[None]]) -> None:
        self._tasks.create_task(self._run(until_idle))

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if self._halted:
            return leave_unanswered(requests, done)
        for request in requests:
            self._lines.next_wave[request.key] = Line(request, done)
        return self._work.set()

    def stop(self) -> None:
        self._halted = True
        self._jobs.interrupt()

    def close(self) -> None:
        self._closed = True
        self._work.set()

    async def _run(self, until_idle: Callable[[], Awaitable[None]]) -> None:
        try:
            while self._inherited or self._lines.next_wave or not self._closed:
                if self._inherited or self._lines.next_wave:
                    await until_idle()
                    await self._wave()
                else:
                    self._work.clear()
                    await self._work.wait()
        finally:
            for job in list(self._charges.open):
                self._charges.leave(job)
            self._usage.notice = ""
            self._lines.close()
            self._journal.close()
            await self._jobs.close()

    async def _wave(self) -> None:
        lines, self._lines.next_wave = self._lines.next_wave, {}
        self._waves += 1
        earlier, self._inherited = {job.label: job for job in self._inherited}, []
        for job in self._journal.jobs(self._endpoint.source):
            if not lines.keys().isdisjoint(job.keys):  # another sweep has sent some of our requests
                earlier.setdefault(job.label, job)
        async with asyncio.TaskGroup() as self._wave_tasks:
            for job in earlier.values():
                sent = self._lines.take_sent(job, lines)
                self._begin(job, sent, self._resume(job, sent))
            self._enqueue(list(lines.values()))
            await self._send_all()
        if self._halted:
            for line in self._unsent:
                line.end()
        else:
            left = {line.request.key: line for line in self._unsent}
            self._lines.next_wave = left | self._lines.next_wave
        self._unsent.clear()

    async def _send_all(self) -> None:
        while self._running or (self._unsent and not self._halted):
            if self._unsent and not self._halted and self._pack():
                await asyncio.sleep(0)
            elif self._running:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                if self._budget_ran_out and not self._running:
                    return  # a job can take a day, so the rest do not get one to themselves
            else:
                await self._wait_for_budget()

    def _enqueue(self, lines: list[Line]) -> None:
        """Send them in this wave, unless another job has put their replies in the cache."""
        self._unsent.extend(self._lines.not_cached(lines))
        lines.clear()
        if self._budget.cap < math.inf:
            totals = accumulate(self._lines.prepare(line).worst_usd for line in self._unsent)
            self._lower_caps = not all(map(self._budget.fits, totals))

    def _pack(self) -> bool:
        """Start a job with as many of the unsent requests as fit. False if none does."""
        if len(self._running) >= self._sizes.most_jobs:
            return False
        file_format = self._sizes.limit(self._lines.format(self._unsent[0]))
        file, lines = TemporaryFile(), list[Line]()  # noqa: SIM115 (the job's task closes it)
        writer, tokens = Writer(file, file_format), sum(self._running.values())
        job = BatchJob(payer=self._charges.payer, keys=[], route=file_format.route)
        while self._unsent:
            call = self._lines.prepare(line := self._unsent[0], lower_cap=self._lower_caps)
            self._budget_ran_out = not self._budget.fits(job.worst_usd + call.worst_usd)
            if tokens + line.input_tokens > self._sizes.most_tokens and (lines or self._running):
                break
            if self._budget_ran_out or not writer.add(line.request.key, call.body):
                break
            tokens += line.input_tokens
            job.add(line.request.key, call)
            lines.append(self._unsent.popleft())
        if not lines:
            file.close()
            return False
        writer.finish()
        job.size = writer.size
        self._charges.add(job)
        self._begin(job, lines, self._send(job, lines, file, tokens))
        return True

    async def _wait_for_budget(self) -> None:
        """Not even one request fits, but another model's jobs may yet give money back."""
        self._lower_caps = True
        worst = self._lines.prepare(self._unsent[0], lower_cap=True).worst_usd
        if await self._budget.reserve(worst):
            self._budget.settle(worst, 0)
        else:
            self._usage.over_budget = self._halted = True

    def _begin(self, job: BatchJob, lines: list[Line], steps: Coroutine[Any, Any, None]) -> None:
        """Run a job's steps in a task. Whatever they leave in `lines` ends unanswered."""

        async def run() -> None:
            try:
                await steps
            except Interrupted:
                pass
            except Fault as fault:
                self._halt(str(fault))
            finally:
                del self._running[task]
                self._finished.pop(job, None)
                self._charges.leave(job)
            for line in lines:
                line.end()

        task = self._wave_tasks.create_task(run())
        self._running[task] = sum(line.input_tokens for line in lines)

    async def _send(self, job: BatchJob, lines: list[Line], file: BinaryIO, tokens: float) -> None:
        """`tokens` are those of this job and of the others that we have running."""
        self._tell(f"Sending {count(len(lines), 'request')} to {self._endpoint.name}.")
        try:
            with file:
                await self._jobs.create(job, file)
        except (Fault, Interrupted) as error:
            if job.may_be_running:
                raise
            await self._close(job)
            if not (isinstance(error, Fault) and await self._resize(error, lines, tokens)):
                raise
        else:
            await self._follow(job, lines, tokens, is_new=True)

    async def _resume(self, job: BatchJob, lines: list[Line]) -> None:
        """Go on with a job that another command has begun."""
        if job not in self._charges.open:
            began = monotonic()
            while not self._journal.claim(job):
                self._elsewhere.add(job)
                self._show_progress()
                await self._jobs.pause_since(began)
            self._elsewhere.discard(job)
            if not self._journal.refresh(job):  # that command has taken its results
                self._journal.remove(job)
                return self._enqueue(lines)
            self._charges.take_over(job)
        await self._jobs.recover(job)
        if job.may_be_running:
            return await self._follow(job, lines, sum(self._running.values()), is_new=False)
        await self._close(job)
        return self._enqueue(lines)

    async def _follow(self, job: BatchJob, lines: list[Line], tokens: float, is_new: bool) -> None:
        """Wait for a job, and take its results."""
        # Cancelling a job under this command stops it. An earlier cancellation must not.
        seen_running = is_new

        def watch(status: Status) -> None:
            nonlocal seen_running
            seen_running = seen_running or not status.cancelled
            self._finished[job] = status.finished
            self._show_progress()

        try:
            status, results = await self._jobs.finish(job, watch, cancel=self._cancel)
        except NotFound as missing:
            if not self._cancel:
                advice = "Use the key that it was made with, or add --cancel-batch to give it up"
                raise Fault(Kind.FATAL, f"{missing} {advice}") from None
            self._usage.note(f"{missing} It has been given up.")
            return await self._close(job, succeeded=len(job.keys))
        if status.error and not results:
            await self._close(job)
            if not await self._resize(status.error, lines, tokens):
                self._lines.fail(lines, status.error)
            return None
        self._sizes.grow()
        if self._cancel:
            kept = sum(result.reply is not None for result in results.values())
            done = f"{kept:,} of its {count(len(job.keys), 'request')}"
            self._usage.note(f"The batch job {job.id} has ended, with {done} answered and kept.")
        elif status.cancelled and seen_running:
            self._halt(f"Its batch job {job.id} was cancelled. Run this again to send the rest")
        self._lines.answer(job, lines, results)
        return await self._close(job, results.values(), status.succeeded)

    async def _resize(self, fault: Fault, lines: list[Line], tokens: float) -> bool:
        """If a job was refused for its size, send its requests again in smaller ones."""
        alone = len(self._running) == 1
        if shrunk := bool(lines) and await self._sizes.shrink(fault, len(lines), tokens, alone):
            self._enqueue(lines)
        return shrunk

    async def _close(
        self, job: BatchJob, results: Collection[Result] = (), succeeded: int = 0
    ) -> None:
        self._charges.settle(job, results, succeeded)
        try:
            await self._jobs.delete(job)
        except Fault as fault:
            if job.file_id or job.id:
                self._usage.note(f"Not all that was sent to the provider could be deleted. {fault}")
        self._journal.remove(job)

    def _halt(self, cause: str) -> None:
        """Send nothing more. The jobs that are running are still waited for."""
        if not self._halted or self._cancel:
            self._usage.stopped(self._endpoint.model.entry, cause)
        self._halted = True

    def _show_progress(self) -> None:
        if self._elsewhere:
            return self._tell("Waiting for another command's batch job, which has our requests.")
        total = sum(len(job.keys) for job in self._finished)
        return self._tell(
            f"Wave {self._waves} of {self._endpoint.name}: {sum(self._finished.values()):,} of "
            f"{count(total, 'request')} answered, in {count(len(self._finished), 'batch job')}."
        )

    def _tell(self, notice: str) -> None:
        self._usage.notice = notice
