"""Runs a job in this process: a lane for each model, and a tick that saves what has come in."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import anyio

from listen_async.files import replacing
from listen_async.gc_tuning import fewer_collections
from listen_async.llm.budget import Budget
from listen_async.llm.cache import Cache, Row
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.limits import Limits
from listen_async.llm.profile import Profile
from listen_async.llm.recording import Recording
from listen_async.llm.usage import Usage
from listen_async.sweep.allowance import Allowance
from listen_async.sweep.desks import Desk, ExportDesk, ReplayDesk, SimulatedDesk
from listen_async.sweep.driver import Replicate
from listen_async.sweep.job import Job
from listen_async.sweep.lane import Lane
from listen_async.sweep.rehearsal import rehearse

TICK_S = 0.2  # a killed process loses the replies of this long at most
_BLOCK = 256


@contextmanager
def open_store(job: Job, warn: Callable[[str], None]) -> Iterator[Cache | Recording | None]:
    """Where a job looks for replies."""
    if job.replay:
        with closing(Recording(job.replay)) as recording:
            yield recording
    elif job.cache and not all(endpoint.simulated for endpoint in job.endpoints):
        with closing(Cache(job.cache, warn)) as cache:
            yield cache
    else:
        yield None


@contextmanager
def first_error() -> Iterator[None]:
    """Let the cause out of a task group, so that callers can catch it by its class."""
    try:
        yield
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__


async def schedule(
    job: Job,
    finish: Callable[[Replicate], None],
    tick: Callable[[Usage, list[Row]], None],
    *,
    copy_replies: bool = False,
) -> Usage:
    """`finish` gets each replicate that is done or has failed. `tick` is called a few times a
    second, and once more however the job ends, with the new replies if `copy_replies` is set."""
    tally = Usage(planned=len(job), planned_calls=job.typical_calls)
    replies: list[Row] = []

    def count(replicate: Replicate) -> None:
        tally.replicates += 1
        tally.failed += replicate.error is not None
        finish(replicate)

    def report() -> None:
        tick(tally, replies.copy())
        replies.clear()

    with first_error(), fewer_collections(), ExitStack() as stack:
        stack.callback(report)
        store = stack.enter_context(open_store(job, tally.note))
        cache = store if isinstance(store, Cache) else None
        if cache and copy_replies:
            cache.copies = replies
        purse = Budget(job.budget)
        office = _Office(job, tally, purse, store, cache)
        if job.export:
            office.file = stack.enter_context(replacing(job.export))
        if job.sends and job.budget is not None:
            office.allowance = Allowance(purse, job, await rehearse(job, store, fresh=True), tally)

        async def keep_saving() -> None:
            while True:
                await anyio.sleep(TICK_S)
                if cache:
                    cache.flush()
                report()

        async with anyio.create_task_group() as saver:
            saver.start_soon(keep_saving)
            async with anyio.create_task_group() as lanes:
                for endpoint in job.endpoints:
                    lanes.start_soon(office.run_lane, endpoint, count)
            saver.cancel_scope.cancel()
    return tally


@dataclass
class _Office:
    """What the lanes of one job share."""

    job: Job
    tally: Usage
    purse: Budget
    store: Cache | Recording | None
    cache: Cache | None
    file: BinaryIO | None = None
    allowance: Allowance | None = None

    async def run_lane(self, endpoint: Endpoint, finish: Callable[[Replicate], None]) -> None:
        cache = None if endpoint.simulated else self.cache
        source = cache.profile(endpoint) if cache else Profile(endpoint.name)
        if cache:
            cache.put_source(endpoint.source, source)
        # Under a budget the cells take turns, so that they are even wherever it runs out.
        replicates = self.job.replicates(endpoint, block=1 if self.allowance else _BLOCK)
        await Lane(replicates, self._desk(endpoint, source), finish).run()
        if self.allowance:
            self.allowance.retire(endpoint)
        if cache:
            cache.put_source(endpoint.source, source)

    def _desk(self, endpoint: Endpoint, gauges: Profile) -> Desk:
        job, tally = self.job, self.tally
        if endpoint.simulated:
            return SimulatedDesk(tally)
        if job.replay:
            return ReplayDesk(self.store, tally)
        if self.file:
            return ExportDesk(self.cache, tally, endpoint, self.file)

        from listen_async.llm.client import Client  # aiohttp takes a tenth of a second to import
        from listen_async.sweep.live import LiveDesk

        client = None
        limits = Limits(endpoint, part=(0, job.parts), models=len(job.endpoints))
        if not endpoint.lacks:
            client = Client(endpoint, gauges, limits, self.purse)
        return LiveDesk(self.cache, tally, endpoint, client, limits, self.allowance)
