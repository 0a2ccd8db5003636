"""A job spread over worker processes. Only the command's own process writes the run folder."""

import asyncio
import multiprocessing
import os
import pickle
import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Protocol

from listen_async.engine.admission import NOT_WORTH_WAITING_FOR
from listen_async.engine.cell import by_endpoint, typical_calls
from listen_async.engine.loop import GRACE_S, first_error, run_blocking
from listen_async.errors import BadInput, ListenError
from listen_async.llm.usage import Usage
from listen_async.study.job import Job, Update


class WorkerLost(Exception):
    pass


class Worker(Protocol):
    def receive(self) -> Update | None:
        """Blocks. None when the job has ended; raises what the job raised, or `WorkerLost`.

        Calling it again tells a worker that waits on its last update that this has been stored.
        """

    def interrupt(self) -> None:
        """Ask it to send no more requests, and to end once it has saved its replies."""

    def kill(self) -> None: ...


async def spread_on_processes(job: Job, count: int, deliver: Callable[[Update], None]) -> None:
    await (Pool(job, Process, deliver).run(count) if count > 1 else job.run(deliver))


class Pool:
    """Runs a job in parts. The updates that it delivers add up all the parts."""

    def __init__(
        self, job: Job, start: Callable[[Job], Worker], deliver: Callable[[Update], None]
    ) -> None:
        self._job, self._start, self._deliver = job, start, deliver
        self._workers: list[Worker] = []
        self._usage: dict[object, Usage] = {}  # by worker
        self._charged: defaultdict[object, float] = defaultdict(float)
        self._done: defaultdict[str, list[int]] = defaultdict(list)
        self._stopping = False

    async def run(self, count: int) -> None:
        job = self._job
        # Each worker has at least one request in flight, so there must be no more than that allows.
        limits = filter(None, (endpoint.model.concurrency for endpoint in by_endpoint(job.work)))
        count = max(min([count, *(limit // job.part[1] for limit in limits)]), 1)
        parts = asyncio.create_task(self._run_parts(count))
        try:
            await asyncio.wait([parts])
        except asyncio.CancelledError:
            self._stopping = True
            for worker in self._workers:
                worker.interrupt()
            await asyncio.wait([parts], timeout=GRACE_S + 1)
            raise
        finally:
            self._stopping = True
            for worker in self._workers:
                worker.kill()
            parts.cancel()
            await asyncio.wait([parts])
        parts.result()
        if any(usage.over_budget for usage in self._usage.values()):
            await self._spend_leftovers()

    async def _spend_leftovers(self) -> None:
        """What the workers' shares of the budget have left over may together buy more."""
        charged, done = sum(self._charged.values()), sum(map(len, self._done.values()))
        rest = self._job.rest(self._done, charged)
        left, whole = rest.options.budget or 0, self._job.options.budget or 0
        if left < NOT_WORTH_WAITING_FOR * whole and len(rest) * charged > left * done:
            return
        for usage in self._usage.values():
            usage.over_budget = False
        await rest.run(partial(self._take, None))

    async def _run_parts(self, count: int) -> None:
        threads = ThreadPoolExecutor(count)
        try:
            with first_error():
                async with asyncio.TaskGroup() as tasks:
                    for part in filter(len, (self._job.split(n, count) for n in range(count))):
                        tasks.create_task(self._run_part(part, threads))
        finally:
            threads.shutdown(wait=False)

    async def _run_part(self, part: Job, threads: ThreadPoolExecutor) -> None:
        """A worker that is lost is replaced once."""
        for _ in range(2):
            self._workers.append(worker := self._start(part))
            try:
                while update := await asyncio.wrap_future(threads.submit(worker.receive)):
                    self._take(worker, update)
                return
            except WorkerLost:
                self._count_as_lost(worker)
            except asyncio.CancelledError:  # it is being killed, perhaps with calls in flight
                self._count_as_lost(worker)
                raise
            if self._stopping:
                return
            part = part.rest(self._done, self._charged[worker])
        problem = "A worker was lost, and so was the one that took over its replicates."
        self._take(object(), Update(Usage(problems=[problem]), 0, {}, []))

    def _count_as_lost(self, worker: Worker) -> None:
        """All that it had recorded beyond its replies may have been billed."""
        usage, charged = self._usage.get(worker, Usage()), self._charged[worker]
        usage.notice = ""
        if charged - usage.spent_usd > usage.unconfirmed_usd + 1e-12:
            usage.unconfirmed_usd = charged - usage.spent_usd
            usage.note("A worker was lost. Its calls in flight count as unconfirmed.")
        self._take(worker, Update(usage, charged, {}, []))

    def _take(self, sender: object, update: Update) -> None:
        self._usage[sender], self._charged[sender] = update.usage, update.charged_usd
        if results := update.rows.get("results"):
            cells, numbers = results["cell"].to_pylist(), results["replicate"].to_pylist()
            for cell, number in zip(cells, numbers, strict=True):
                self._done[cell].append(number)
        usage = sum(self._usage.values(), Usage())
        usage.planned, usage.planned_calls = len(self._job), typical_calls(self._job.work)
        self._deliver(Update(usage, sum(self._charged.values()), update.rows, update.replies))


class Process:
    """A worker on this machine. It shares the cache's file, and ends when its parent does."""

    def __init__(self, job: Job) -> None:
        try:
            self._to_send: bytes | None = pickle.dumps(job)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise BadInput(
                f"Workers need your algorithm and model at the top level of a module: {error}."
            ) from None
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=[theirs], daemon=True)
        self._process.start()
        theirs.close()

    def receive(self) -> Update | None:
        try:
            if self._to_send is not None:
                self._pipe.send_bytes(self._to_send)
            message: Update | Exception | None = self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerLost from None
        if isinstance(message, Exception):
            raise message
        self._to_send = b"" if message and message.blocks else None
        return message

    def interrupt(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()


def _work(pipe: Connection) -> None:
    def interrupt_once(*_: object) -> None:
        # A scheduler may signal every process of a command, and the parent then signals us again.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    def send(update: Update) -> None:
        pipe.send(update)
        if update.blocks:
            pipe.recv_bytes()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says when to stop
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, interrupt_once)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        job: Job = pickle.loads(pipe.recv_bytes())
        try:
            run_blocking(job.run(send))
        except ListenError as error:
            pipe.send(error)
        else:
            pipe.send(None)
    os._exit(0)  # all is saved, and a signal now must not print a traceback
