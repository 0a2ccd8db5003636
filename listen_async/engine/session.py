"""A session owns what calls share: connections, limits, the cache and the budget.

Every command and every function of the API runs its jobs in one.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from listen_async.engine import dry_run
from listen_async.engine.admission import Admission
from listen_async.engine.backends.cached import Pending
from listen_async.engine.cell import Cell, Work, by_endpoint, size, typical_calls
from listen_async.engine.loop import engine_loop, first_error, on_engine_loop, run_on
from listen_async.engine.options import SessionOptions
from listen_async.engine.replicate import Replicate
from listen_async.engine.scheduler import Scheduler
from listen_async.engine.stores import Stores
from listen_async.errors import BadInput, ListenError
from listen_async.gc_tuning import fewer_collections
from listen_async.llm.bodies import Bodies
from listen_async.llm.budget import Budget
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.usage import Usage

if TYPE_CHECKING:
    from listen_async.engine.connections import Connections
    from listen_async.llm.limits import Limits
    from listen_async.llm.transport import Transport


class BaseSession:
    """With `part=(i, n)`, this process is number i, from 0, of n that share the models' limits."""

    def __init__(self, options: SessionOptions, part: tuple[int, int] = (0, 1)) -> None:
        self.options, self._part = options, part
        self._resources = AsyncExitStack()
        self.stores = Stores(options, self._resources)
        self.budget = Budget(options.budget)
        self._admission = Admission(self.budget)
        self._pending: Pending = {}
        self._usage = [Usage()]  # the sum of the jobs that have ended, then each one that runs
        self._running: set[asyncio.Task[Any]] = set()  # the jobs, on the engine's loop
        self._entered = self._closed = False

    async def __aenter__(self) -> Self:
        self._entered = True
        return self

    async def __aexit__(self, *error: Any) -> None:
        self._closed = True
        await run_on(engine_loop(), self._close(*error), shield=True)

    async def _close(self, *error: Any) -> None:
        """Jobs that are still running are cancelled first, so that they save what they have."""
        for job in self._running:
            job.cancel()
        if self._running:
            await asyncio.wait(self._running)
        await self._resources.__aexit__(*error)

    def _check_open(self) -> None:
        if self._closed:
            raise ListenError("This session is closed. Use it inside its `async with` block.")
        if self.options.record and not self._entered:
            raise BadInput("A session writes its recording as it closes, so use `async with`.")

    @property
    def unconfirmed_usd(self) -> float:
        """The most that its lost calls can have cost."""
        return self.usage.unconfirmed_usd

    @property
    def usage(self) -> Usage:
        """Of all the session's jobs so far."""
        return sum(self._usage, Usage())

    @on_engine_loop
    async def check(self, cells: Iterable[Cell], *, sending: bool = True) -> None:
        """Raise `BadInput` for whatever we can tell, before any call, will stop these cells."""
        self._check_open()
        options, stores = self.options, self.stores
        real = {(c.endpoint, c.sampling): None for c in cells if not c.endpoint.simulated}
        if stores.flags and not real:
            advice = " Repeat the options of the run that was recorded." * bool(options.replay)
            raise BadInput(f"{stores.flags[0]} needs a --model.{advice}")
        if options.replay:
            return
        for endpoint, sampling in real:
            Bodies(endpoint, stores.profile(endpoint)).check(sampling)
            stores.check_recorded_function(endpoint)
            if options.budget is not None and endpoint.price is None:
                raise BadInput(
                    f"The price of {endpoint.name} is unknown, so a budget cannot be kept. Give it "
                    "with --price IN,OUT, in dollars per million tokens."
                )
            # A model with no key can still be run if all its replies are stored.
            needs_key = sending and not options.export_requests
            if needs_key and endpoint.lacks and not stores.may_have_replies(endpoint):
                raise BadInput(endpoint.lacks)

    @on_engine_loop
    async def estimate(self, work: Work, sample: int = dry_run.SAMPLE) -> dict[str, Any]:
        """Calls, tokens, dollars and seconds, with no request sent and no file made."""
        stores, estimates = self.stores, dict[Cell, dry_run.Estimate]()
        with first_error(), fewer_collections():
            for endpoint, part in by_endpoint(work).items():
                known = (
                    []
                    if endpoint.simulated
                    else [stores.recording, stores.existing_cache(endpoint)]
                )
                profile = stores.profile(endpoint)
                estimates |= await dry_run.estimate(part, profile, [*filter(None, known)], sample)
        return dry_run.forecast(work, estimates, self._part[1], self.options)

    async def run(
        self, work: Work, finish: Callable[[Replicate], None], tick: Callable[[Usage], None]
    ) -> Usage:
        """Do a job. `finish` is given each replicate that is done or has failed. `tick` is called
        a few times a second, and once more however the job ends. Both run on the engine's loop."""
        usage = Usage(planned=size(work), planned_calls=typical_calls(work))
        caller, models = asyncio.get_running_loop(), len(by_endpoint(work))
        connect = partial(self.connect, caller=caller, models=models)
        shared = self.options, self.stores, self._admission, self._pending, connect
        try:
            await self._schedule(Scheduler(*shared, work, usage, finish, tick))
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and not task.cancelling():
                self._check_open()
            raise
        return usage

    def connect(
        self, endpoint: Endpoint, caller: asyncio.AbstractEventLoop, models: int = 1
    ) -> "tuple[Transport, Limits]":
        """Call it on the engine's loop. `caller` is the loop on which a user's function runs."""
        return self._connections.get(endpoint, models, caller)

    @on_engine_loop
    async def _schedule(self, scheduler: Scheduler) -> None:
        self._check_open()
        if job := asyncio.current_task():
            self._running.add(job)
            job.add_done_callback(self._running.discard)
        self._usage.append(usage := scheduler.usage)
        try:
            await scheduler.run()
        finally:
            ended, *others = (one for one in self._usage if one is not usage)
            self._usage = [ended + usage, *others]

    @cached_property
    def _connections(self) -> "Connections":
        from listen_async.engine.connections import Connections

        connections = Connections(self._part)
        self._resources.push_async_callback(connections.aclose)
        return connections
