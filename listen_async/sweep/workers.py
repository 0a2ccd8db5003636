"""A job spread over worker processes. Only the command's own process writes the run folder."""

import multiprocessing
import os
import pickle
import signal
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Protocol

import anyio
import numpy as np
from anyio.to_thread import run_sync

from listen_async.errors import BadInput, ListenError
from listen_async.llm.usage import Usage
from listen_async.sweep.job import Job
from listen_async.sweep.loop import run_blocking
from listen_async.sweep.scheduler import first_error
from listen_async.sweep.shard import Update, run_shard


class WorkerLost(Exception):
    pass


class Worker(Protocol):
    def receive(self) -> Update | None:
        """Blocks. None when the job has ended; raises what the job raised, or `WorkerLost`."""

    def stop(self) -> None: ...


async def spread(
    job: Job, count: int, start: Callable[[Job], Worker], deliver: Callable[[Update], None]
) -> None:
    """Run a job in `count` parts. The updates that are delivered tally the whole of it."""
    tallies: dict[object, Usage] = {}
    done: defaultdict[str, list[int]] = defaultdict(list)
    threads = anyio.CapacityLimiter(2 * count)

    def take(sender: object, update: Update) -> None:
        tallies[sender] = update.tally
        if results := update.rows.get("results"):
            cells, numbers = results["cell"].to_pylist(), results["replicate"].to_pylist()
            for cell, number in zip(cells, numbers, strict=True):
                done[cell].append(number)
        update.tally = sum(tallies.values(), Usage())
        update.tally.planned, update.tally.planned_calls = len(job), job.typical_calls
        deliver(update)

    def rest(part: Job, used: Usage) -> Job:
        left = part.without({cell: np.array(numbers, np.int32) for cell, numbers in done.items()})
        if part.budget is None:
            return left
        return replace(left, budget=part.budget - used.spent_usd - used.unconfirmed_usd)

    async def see_through(part: Job) -> None:
        for _ in range(2):
            worker = start(part)
            if await _follow(worker, partial(take, worker), threads):
                return
            part = rest(part, tallies.get(worker, Usage()))
        problem = "A worker was lost, and so was the one that took over its replicates."
        take(object(), Update(Usage(problems=[problem]), {}, []))

    with first_error():
        async with anyio.create_task_group() as tasks:
            for part in filter(len, (job.part(index, count) for index in range(count))):
                tasks.start_soon(see_through, part)

    if any(tally.over_budget for tally in tallies.values()):
        # What the workers' shares have left over may together buy more.
        for tally in tallies.values():
            tally.over_budget = False
        await run_shard(rest(job, sum(tallies.values(), Usage())), partial(take, None))


async def _follow(
    worker: Worker, take: Callable[[Update], None], threads: anyio.CapacityLimiter
) -> bool:
    """False if the worker is lost. One that we stop is heard out, for what it has spent."""
    hearing, ended = anyio.CancelScope(shield=True), False

    async def stop_at_the_end() -> None:
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(worker.stop, limiter=threads)
            hearing.deadline = anyio.current_time() + 1

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stop_at_the_end)
        with hearing, suppress(WorkerLost):
            while update := await run_sync(worker.receive, abandon_on_cancel=True, limiter=threads):
                take(update)
            ended = True
        tasks.cancel_scope.cancel()
    await anyio.lowlevel.checkpoint()
    return ended


class Process:
    """A worker on this machine. It shares the cache's file, and ends when its parent does."""

    def __init__(self, job: Job) -> None:
        try:
            self._job: bytes | None = pickle.dumps(job)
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
            if self._job:
                self._pipe.send_bytes(self._job)
                self._job = None
            message: Update | Exception | None = self._pipe.recv()
        except (EOFError, OSError):
            raise WorkerLost from None
        if isinstance(message, Exception):
            raise message
        return message

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(2)
        self._process.kill()


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says when to stop
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        job = pickle.loads(pipe.recv_bytes())
        try:
            run_blocking(partial(run_shard, job, pipe.send))
        except ListenError as error:
            pipe.send(error)
        else:
            pipe.send(None)
    os._exit(0)  # all is saved, and a signal now must not print a traceback
