"""Runs one job: chooses each model's backend, starts its runner, and saves as it goes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from listen_async.engine import dry_run
from listen_async.engine.admission import Admission, Budgeted
from listen_async.engine.backends.base import Backend
from listen_async.engine.backends.cached import Cached, Lookup, Pending
from listen_async.engine.backends.offline import Unreachable
from listen_async.engine.backends.recorded import NotRecorded, Recorded
from listen_async.engine.backends.simulated import Simulated
from listen_async.engine.cell import Work, by_endpoint
from listen_async.engine.loop import GRACE_S, INTERRUPT, first_error
from listen_async.engine.options import SessionOptions, SweepOptions
from listen_async.engine.replicate import Replicate, replicates
from listen_async.engine.runner import Runner
from listen_async.engine.stores import Stores
from listen_async.gc_tuning import BRIEFLY, RARELY, fewer_collections
from listen_async.llm.batch.account import Account
from listen_async.llm.batch.pricing import for_batch
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.usage import Usage

if TYPE_CHECKING:
    from listen_async.llm.limits import Limits
    from listen_async.llm.transport import Transport

TICK_S = 0.2  # a process that is killed loses the replies of this long at most
_MOST_UNSAVED_CALLS = 1024  # when many replicates end together, this bounds memory and the pause


@dataclass
class Scheduler:
    """The first five fields are the session's. See `BaseSession.run` for `finish` and `tick`."""

    options: SessionOptions
    stores: Stores
    admission: Admission
    pending: Pending
    connect: "Callable[[Endpoint], tuple[Transport, Limits]]"
    work: Work
    usage: Usage
    finish: Callable[[Replicate], None]
    tick: Callable[[Usage], None]
    _runners: list[Runner] = field(default_factory=list)
    _whole: int = 0  # replicates that had every request answered
    _unsaved_calls: int = 0  # of the replicates that have ended

    async def run(self) -> None:
        stores, self._parts = self.stores, by_endpoint(self.work)
        self._cached = [endpoint for endpoint in self._parts if stores.cache_of(endpoint)]
        stores.jobs += 1
        # A selection may run inside a server, whose own work must not be held up.
        threshold = RARELY if isinstance(self.options, SweepOptions) else BRIEFLY
        try:
            with first_error(), fewer_collections(threshold):
                self._save_profiles()
                await self._supervise(asyncio.create_task(self._run_models()))
        finally:
            self.usage.notes += dict.fromkeys(stores.warnings)
            stores.warnings.clear()
            self._save()
        self._save_profiles()
        stores.whole_jobs += self._whole == self.usage.planned

    async def _supervise(self, job: asyncio.Task[None]) -> None:
        """Wait for the job. After a first interrupt, its calls in flight may still finish."""

        async def wait() -> None:
            while (await asyncio.wait([job], timeout=TICK_S))[1]:
                self._save()

        try:
            await wait()
        except asyncio.CancelledError as cancelled:
            if cancelled.args == (INTERRUPT,) and self._runners:
                for runner in self._runners:
                    runner.stop()
                with suppress(TimeoutError):
                    await asyncio.wait_for(wait(), GRACE_S)
            raise
        finally:
            job.cancel()
            await asyncio.wait([job])
        job.result()

    async def _run_models(self) -> None:
        # Under a budget the cells take turns, so that they are even wherever it runs out.
        block = 256 if self.options.budget is None else 1
        async with asyncio.TaskGroup() as tasks:
            backends = [await self._backend(endpoint, tasks) for endpoint in self._parts]
            for work, backend in zip(self._parts.values(), backends, strict=True):
                self._runners.append(Runner(replicates(work, block), backend, self._count))
                tasks.create_task(self._runners[-1].run())

    async def _backend(self, endpoint: Endpoint, tasks: asyncio.TaskGroup) -> Backend:
        """Who answers a model's requests. This is the one place that knows the backends."""
        options, stores, usage, work = self.options, self.stores, self.usage, self._parts[endpoint]
        if endpoint.simulated:
            return Simulated(usage)
        if options.replay and stores.recording:
            return Lookup(stores.recording, NotRecorded(stores.recording, usage), usage)

        cache, profile = stores.cache_of(endpoint), stores.profile(endpoint)
        budget, sweep = (
            self.admission.budget,
            options if isinstance(options, SweepOptions) else None,
        )
        budgeted = work if options.budget is not None else ()
        estimates = {cell: await dry_run.estimate_one(cell, profile) for cell in budgeted}
        backend: Backend
        if options.export_requests:
            from listen_async.engine.backends.export import Export

            account, priced = Account(sweep.folder) if sweep else None, for_batch(endpoint)
            backend = Export(priced, profile, *stores.exports, budget, estimates, account, usage)
        elif endpoint.lacks:
            backend = Unreachable(endpoint.lacks, usage)
        elif sweep and sweep.batch and cache:
            from listen_async.engine.backends.batch.waves import Batch

            backend = Batch(endpoint, profile, cache, budget, usage, tasks, self._save_all, sweep)
        else:
            from listen_async.engine.backends.live import Live  # aiohttp takes 0.1 s to import
            from listen_async.llm.client import Client

            transport, limits = self.connect(endpoint)
            client = Client(endpoint, profile, limits, budget, transport)
            backend = Live(endpoint.model.entry, client, limits, usage, tasks)

        if cache:
            backend = Cached(cache, backend, usage, self.pending)
        if estimates and not options.offline:
            backend = Budgeted(backend, self.admission, work, estimates, usage)
            if cache:  # a cached reply needs no budget
                backend = Lookup(cache, backend, usage)
        if stores.recording:
            backend = Lookup(stores.recording, backend, usage)
        return Recorded(stores.recorder, backend) if stores.recorder else backend

    def _count(self, replicate: Replicate) -> None:
        self._whole += replicate.whole
        self.usage.replicates += 1
        self.usage.failed += replicate.error is not None
        self.finish(replicate)
        self._unsaved_calls += len(replicate.calls)
        if self._unsaved_calls >= _MOST_UNSAVED_CALLS:
            self._save()

    def _save(self) -> None:
        self._unsaved_calls = 0
        try:
            if self._cached and self.stores.cache:
                self.stores.cache.flush()
        finally:
            self.tick(self.usage)

    def _save_profiles(self) -> None:
        for endpoint in self._cached:
            if cache := self.stores.cache:
                cache.put_source(endpoint.source, self.stores.profile(endpoint))

    def _save_all(self) -> None:
        self._save()
        self._save_profiles()
