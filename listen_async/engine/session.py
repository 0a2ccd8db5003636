"""A session owns what calls share: connections, limits, the cache and the budget.

Every command and every function of the API runs its jobs in one.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from listen_async.engine import dry_run
from listen_async.engine.admission import Admission, Budgeted
from listen_async.engine.backends.base import Backend
from listen_async.engine.backends.cached import Cached, Lookup, Pending
from listen_async.engine.backends.export import Export
from listen_async.engine.backends.offline import Unreachable
from listen_async.engine.backends.recorded import NotRecorded, Recorded
from listen_async.engine.backends.simulated import Simulated
from listen_async.engine.cell import Cell, Work, by_endpoint, size, typical_calls
from listen_async.engine.loop import (
    GRACE_S,
    INTERRUPT,
    engine_loop,
    first_error,
    on_engine_loop,
    run_on,
)
from listen_async.engine.options import SessionOptions, SweepOptions, Unnamed
from listen_async.engine.replicate import Replicate, replicates
from listen_async.engine.runner import Runner
from listen_async.errors import BadInput, ListenError
from listen_async.gc_tuning import fewer_collections
from listen_async.llm import recording
from listen_async.llm.batch.account import Account
from listen_async.llm.batch.exports import ExportFiles, check_target
from listen_async.llm.batch.imports import Refusals
from listen_async.llm.batch.pricing import for_batch
from listen_async.llm.bodies import Bodies
from listen_async.llm.budget import Budget
from listen_async.llm.cache import Cache, locate
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.recording import Recorder, Recording, check_recording
from listen_async.llm.usage import Usage

if TYPE_CHECKING:
    from listen_async.engine.connections import Connections
    from listen_async.llm.transport import Transport

_EXCLUSIVE = ("replay", "record", "export_requests")
TICK_S = 0.2  # a process that is killed loses the replies of this long at most


class BaseSession:
    """With `part=(i, n)`, this process is number i, from 0, of n that share the models' limits."""

    def __init__(self, options: SessionOptions, part: tuple[int, int] = (0, 1)) -> None:
        _check_options(options)
        self.options, self._part = options, part
        self.budget = Budget(options.budget)
        self._admission = Admission(self.budget)
        self._profiles: dict[bytes, Profile] = {}
        self._pending: Pending = {}
        self._warnings: list[str] = []
        self._usage: list[Usage] = [Usage()]  # of the jobs that have ended, then of each other one
        self._resources = AsyncExitStack()
        self._jobs = self._whole_jobs = 0  # begun, and ended with every request answered
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: Any) -> None:
        self._closed = True
        await run_on(engine_loop(), self._resources.__aexit__(*error), shield=True)

    @property
    def usage(self) -> Usage:
        """Of all the session's jobs so far."""
        return sum(self._usage, Usage())

    @cached_property
    def cache(self) -> Cache | None:
        if self._cache_file is None:
            return None
        return self._resources.enter_context(
            closing(Cache(self._cache_file, self._warnings.append))
        )

    @on_engine_loop
    async def check(self, cells: Iterable[Cell], *, sending: bool = True) -> None:
        """Raise `BadInput` for whatever we can tell, before any call, will stop these cells."""
        options, real = self.options, [cell for cell in cells if not cell.endpoint.simulated]
        for name in () if real else filter(partial(getattr, options), _EXCLUSIVE):
            raise BadInput(f"--{name.replace('_', '-')} needs a --model.")
        sending = sending and not options.export_requests
        for endpoint, sampling in {(c.endpoint, c.sampling): None for c in real}:
            if not options.replay:
                Bodies(endpoint, self._profile(endpoint)).check(sampling)
            if options.replay:
                continue
            if options.budget is not None and endpoint.price is None:
                raise BadInput(
                    f"The price of {endpoint.name} is unknown, so a budget cannot be kept. Give it "
                    "with --price IN,OUT, in dollars per million tokens."
                )
            # A model with no key can still be run if all its replies are stored.
            if sending and endpoint.lacks and not self._may_have_replies(endpoint):
                raise BadInput(endpoint.lacks)

    @on_engine_loop
    async def estimate(self, work: Work, sample: int = dry_run.SAMPLE) -> dict[str, Any]:
        """Calls, tokens, dollars and seconds, with no request sent and no file made."""
        estimates: dict[Cell, dry_run.Estimate] = {}
        with first_error(), fewer_collections():
            for endpoint, part in by_endpoint(work).items():
                stores = (
                    [] if endpoint.simulated else [self._recording, self._existing_cache(endpoint)]
                )
                profile = self._profile(endpoint)
                estimates |= await dry_run.estimate(part, profile, [*filter(None, stores)], sample)
        return dry_run.forecast(work, estimates, self._part[1], self.options)

    async def run(
        self, work: Work, finish: Callable[[Replicate], None], tick: Callable[[Usage], None]
    ) -> Usage:
        """Do a job. `finish` is given each replicate that is done or has failed. `tick` is called
        a few times a second, and once more however the job ends. Both run on the engine's loop."""
        if self._closed:
            raise ListenError("This session is closed. Use it inside its `async with` block.")
        return await self._run(work, finish, tick, asyncio.get_running_loop())

    @on_engine_loop
    async def _run(
        self,
        work: Work,
        finish: Callable[[Replicate], None],
        tick: Callable[[Usage], None],
        caller: asyncio.AbstractEventLoop,
    ) -> Usage:
        usage = Usage(planned=size(work), planned_calls=typical_calls(work))
        self._usage.append(usage)
        self._jobs += 1
        whole = 0
        parts, runners = by_endpoint(work), list[Runner]()
        caches = {e: cache for e in parts if (cache := self.cache_of(e))}

        def count(replicate: Replicate) -> None:
            nonlocal whole
            whole += replicate.whole
            usage.replicates += 1
            usage.failed += replicate.error is not None
            finish(replicate)

        def save_profiles() -> None:
            for endpoint, cache in caches.items():
                cache.put_source(endpoint.source, self._profile(endpoint))

        async def run_models() -> None:
            # Under a budget the cells take turns, so that they are even wherever it runs out.
            block = 256 if self.options.budget is None else 1
            async with asyncio.TaskGroup() as tasks:
                for endpoint, part in parts.items():
                    backend = await self._backend(
                        endpoint, part, usage, tasks, caller, len(parts), save_all
                    )
                    runners.append(Runner(replicates(part, block), backend, count))
                for runner in runners:
                    tasks.create_task(runner.run())

        def save() -> None:
            try:
                for cache in set(caches.values()):
                    cache.flush()
            finally:
                tick(usage)

        def save_all() -> None:
            save()
            save_profiles()

        try:
            with first_error(), fewer_collections():
                save_profiles()
                await _supervise(asyncio.create_task(run_models()), runners, save)
        finally:
            usage.notes += dict.fromkeys(self._warnings)
            self._warnings.clear()
            ended, *others = (one for one in self._usage if one is not usage)
            self._usage = [ended + usage, *others]
            save()
        save_profiles()
        self._whole_jobs += whole == usage.planned
        return usage

    async def _backend(
        self,
        endpoint: Endpoint,
        work: Work,
        usage: Usage,
        tasks: asyncio.TaskGroup,
        caller: asyncio.AbstractEventLoop,
        models: int,
        save: Callable[[], None],
    ) -> Backend:
        """Who answers a model's requests. This is the one place that knows the backends."""
        if endpoint.simulated:
            return Simulated(usage)
        if self.options.replay and self._recording:
            return Lookup(self._recording, NotRecorded(self._recording, usage), usage)
        cache, profile = self.cache_of(endpoint), self._profile(endpoint)
        sweep = self.options if isinstance(self.options, SweepOptions) else None
        budgeted = work if self.options.budget is not None else ()
        estimates = {cell: await dry_run.estimate_one(cell, profile) for cell in budgeted}
        backend: Backend
        if self.options.export_requests:
            files, refusals = self._exports
            account = Account(sweep.folder) if sweep else None
            backend = Export(
                for_batch(endpoint),
                profile,
                files,
                refusals,
                self.budget,
                estimates,
                account,
                usage,
            )
        elif endpoint.lacks:
            backend = Unreachable(endpoint.lacks, usage)
        elif sweep and sweep.batch and cache:
            from listen_async.engine.backends.batch.waves import Batch

            backend = Batch(endpoint, profile, cache, self.budget, usage, tasks, save, sweep)
        else:
            from listen_async.engine.backends.live import Live  # aiohttp takes 0.1 s to import
            from listen_async.llm.client import Client

            transport, limits = self._connections.get(endpoint, models, caller)
            client = Client(endpoint, profile, limits, self.budget, transport)
            backend = Live(endpoint.model.entry, client, limits, usage, tasks)
        if cache:
            backend = Cached(cache, backend, usage, self._pending)
        if estimates and not self.options.offline:
            backend = Budgeted(backend, self._admission, work, estimates, usage)
            if cache:  # a cached reply needs no budget
                backend = Lookup(cache, backend, usage)
        if self._recording:
            backend = Lookup(self._recording, backend, usage)
        return Recorded(self._recorder, backend) if self._recorder else backend

    def _may_have_replies(self, endpoint: Endpoint) -> bool:
        cache = self._existing_cache(endpoint)
        return bool(self._recording or (cache and any(cache.scan(endpoint.source))))

    def transport(self, endpoint: Endpoint, caller: asyncio.AbstractEventLoop) -> "Transport":
        """For a job on the engine's loop that sends requests itself, with no limits or retries."""
        return self._connections.get(endpoint, 1, caller)[0]

    def _profile(self, endpoint: Endpoint) -> Profile:
        if endpoint.source not in self._profiles:
            cache = self._existing_cache(endpoint)
            new = Profile(endpoint.name, endpoint.model.price)
            self._profiles[endpoint.source] = cache.profile(endpoint) if cache else new
        return self._profiles[endpoint.source]

    def cache_of(self, endpoint: Endpoint) -> Cache | None:
        return None if endpoint.simulated or isinstance(endpoint.model, Unnamed) else self.cache

    def _existing_cache(self, endpoint: Endpoint) -> Cache | None:
        return self.cache_of(endpoint) if self._cache_file and self._cache_file.exists() else None

    @cached_property
    def _cache_file(self) -> Path | None:
        cache = self.options.cache
        if not cache or self.options.replay:
            return None
        return locate(None if cache is True else Path(cache))

    @cached_property
    def _recording(self) -> Recording | None:
        if not self.options.replay:
            return self._recorder.old if self._recorder else None
        return self._resources.enter_context(closing(Recording(Path(self.options.replay))))

    @cached_property
    def _recorder(self) -> Recorder | None:
        if not self.options.record:
            return None
        recorder = Recorder(Path(self.options.record))

        def save(error: object, *_: object) -> None:
            # A job that did not get to its end may yet need the lines that it has not used.
            if self._jobs:
                recorder.save(prune=error is None and self._whole_jobs == self._jobs)

        self._resources.push(save)
        return recorder

    @cached_property
    def _exports(self) -> tuple[ExportFiles, Refusals]:
        assert self.options.export_requests and self._cache_file
        files = ExportFiles(Path(self.options.export_requests))
        return self._resources.enter_context(files), Refusals(self._cache_file)

    @cached_property
    def _connections(self) -> "Connections":
        from listen_async.engine.connections import Connections

        connections = Connections(self._part)
        self._resources.push_async_callback(connections.aclose)
        return connections


async def _supervise(
    job: asyncio.Task[None], runners: list[Runner], save: Callable[[], None]
) -> None:
    """Wait for a job, and save as it goes. After a first interrupt, its calls may still finish."""
    try:
        while (await asyncio.wait([job], timeout=TICK_S))[1]:
            save()
    except asyncio.CancelledError as cancelled:
        if cancelled.args == (INTERRUPT,):
            for runner in runners:
                runner.stop()
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE_S if runners else 0):
                    while (await asyncio.wait([job], timeout=TICK_S))[1]:
                        save()
        raise
    finally:
        job.cancel()
        await asyncio.wait([job])
    job.result()


def _check_options(options: SessionOptions) -> None:
    given = [f"--{name.replace('_', '-')}" for name in _EXCLUSIVE if getattr(options, name)]
    if len(given) > 1:
        raise BadInput(f"{' and '.join(given)} do not go together.")
    if options.record:
        recording.check_target(Path(options.record))
    if options.replay:
        check_recording(Path(options.replay))
    if options.export_requests:
        check_target(Path(options.export_requests))
        if not options.cache:
            raise BadInput("--export-requests needs the cache, which is where the replies will go.")
