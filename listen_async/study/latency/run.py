"""One run of `latency`: warm each model up, then take the models through the loads in turn."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from secrets import token_hex
from typing import Any

from listen_async.analysis.capacity.findings import findings, saturation
from listen_async.analysis.columns import grouped
from listen_async.engine.loop import first_error, on_engine_loop
from listen_async.engine.options import SessionOptions
from listen_async.engine.session import BaseSession
from listen_async.errors import BadInput
from listen_async.gc_tuning import fewer_collections
from listen_async.llm.concurrency import available_sockets
from listen_async.llm.usage import Usage
from listen_async.options import listed, plain
from listen_async.scenario.load import load_sets
from listen_async.scenario.scenario import Scenario
from listen_async.store.folder import locked
from listen_async.store.latency import Load, Measurement, load_or_start
from listen_async.study import grid
from listen_async.study.latency import plan
from listen_async.study.latency.loads import ClientMonitor, arrive, hold_in_flight
from listen_async.study.latency.options import LoadOptions
from listen_async.study.latency.prompts import Prompts
from listen_async.study.latency.sender import Sender
from listen_async.study.latency.writer import RoundWriter
from listen_async.study.options import BenchOptions
from listen_async.version import __version__

_PROGRESS_S = 1.0  # drawing takes milliseconds, which the requests in flight would feel


class LoadTest:
    """Making one checks the options and reads the scenarios, and writes nothing."""

    def __init__(self, loading: LoadOptions, options: BenchOptions) -> None:
        self.options, self._loading = options, loading
        self._cells = grid.cells(replace(options, scenarios=_scenarios(options.scenarios)))
        self._cells_of = grouped(self._cells, lambda cell: cell.endpoint)
        self.endpoints = list(self._cells_of)
        self.loads = plan.loads(loading)
        self._check()
        self.out = Path(loading.out or _new_folder())
        load_or_start(self.out)
        self.usage = Usage(planned_calls=len(self.endpoints) * self._most_requests)
        self.record = Measurement(
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            version=__version__,
            addresses={endpoint.model.entry: endpoint.address for endpoint in self.endpoints},
            scenarios=list(dict.fromkeys(cell.scenario.name for cell in self._cells)),
            algorithms=list(dict.fromkeys(cell.algorithm.name for cell in self._cells)),
            axes={name: value for name, (value,) in options.axes.items()},
            seed=options.seed,
            searched=not (loading.concurrency or loading.rate),
            max_latency_s=loading.max_latency,
        )
        self._random = Random(options.seed)
        self._turns = count()

    async def estimate(self, sample: int = 0) -> dict[str, Any]:
        """The cost of a run that goes through every load. A search may end sooner."""
        async with self._session() as session:
            await session.check(self._cells, sending=False)
        cells = [plan.estimate(own, self._most_requests) for own in self._cells_of.values()]
        columns = {name: [cell[name] for cell in cells] for name in cells[0] if name != "model"}
        totals = {name: None if None in parts else sum(parts) for name, parts in columns.items()}
        levels = [
            {"model": cell["model"], "concurrency": load.concurrency, "rate": load.rate}
            | {"requests": plan.requests(self._loading, load)}
            for cell in cells
            for load in self.loads
        ]
        return totals | {"cells": cells, "levels": levels}

    async def run(self) -> None:
        async with self._session() as session:
            await session.check(self._cells)
            with locked(self.out):
                await self._run(session, asyncio.get_running_loop())

    @on_engine_loop
    async def _run(self, session: BaseSession, caller: asyncio.AbstractEventLoop) -> None:
        prompts, self._writer = Prompts(), RoundWriter(self.out, self.record)
        senders = [
            Sender(
                endpoint,
                prompts.of(cells),
                session.connect(endpoint, caller)[0],
                session.budget,
                self.usage,
                plan.estimate(cells, 1)["most_cost_usd"] or 0,
            )
            for endpoint, cells in self._cells_of.items()
        ]
        try:
            with first_error(), fewer_collections():
                async with asyncio.TaskGroup() as tasks:
                    showing = tasks.create_task(self._keep_showing_progress())
                    await self._measure(senders)
                    showing.cancel()
        finally:
            self.usage.notice = ""
            self._show_progress()
        self.record.finished = not any(sender.stopped for sender in senders)
        self._writer.save()

    async def _measure(self, senders: list[Sender]) -> None:
        for sender in senders:
            await self._round(sender, Load(), sender.warm_up)
        models, slowest = len(senders), max(sender.unloaded_s for sender in senders)
        for load in self.loads:
            for size in plan.rounds(plan.requests(self._loading, load), load, models, slowest):
                # The order reverses in each round, so that a drift in speed hits all models alike.
                for sender in senders[:: -1 if next(self._turns) % 2 else 1]:
                    await self._round(sender, load, partial(self._apply, sender, load, size))
            if self.record.searched:
                senders = self._still_gaining(senders)

    def _still_gaining(self, senders: list[Sender]) -> list[Sender]:
        """Those whose model answered at the last load, and has not reached saturation."""
        levels = grouped(findings(self.out, self.record).levels, lambda level: level.model)
        return [
            sender
            for sender in senders
            if (own := levels.get(sender.name)) and own[-1].failed < own[-1].requests
            if not saturation(own)
        ]

    async def _apply(self, sender: Sender, load: Load, requests: int) -> None:
        if load.concurrency:
            await hold_in_flight(sender, load.concurrency, requests)
        elif load.rate:
            await arrive(sender, load.rate, requests, self._random)

    async def _round(self, sender: Sender, load: Load, send: Callable[[], Awaitable[None]]) -> None:
        if not sender.stopped:
            sender.check_budget(load.concurrency or 1)
        if sender.stopped or self.usage.over_budget:
            return
        self.usage.notice = f"{sender.name}: {'warming up' if load == Load() else load}"
        complete = False
        try:
            with ClientMonitor() as client:
                await send()
            complete = not sender.stopped
        finally:
            samples, sender.samples = sender.samples, []
            if samples:
                self._writer.add(sender.name, load, samples, client, complete=complete)

    async def _keep_showing_progress(self) -> None:
        while self.options.progress:
            await asyncio.sleep(_PROGRESS_S)
            self._show_progress()

    def _show_progress(self) -> None:
        if self.options.progress:
            self.options.progress(self.usage)

    @property
    def _most_requests(self) -> int:
        return plan.most_requests(self._loading, len(self.endpoints))

    def _session(self) -> BaseSession:
        return BaseSession(SessionOptions(budget=self.options.budget, cache=False))

    def _check(self) -> None:
        for cell in self._cells:
            model = cell.endpoint.model
            if cell.endpoint.simulated:
                raise BadInput("The simulated judge has no latency. Give a real --model.")
            if model.concurrency or model.rpm or model.tpm:
                raise BadInput(
                    f"{model.entry} has limits of its own, but here the load sets those."
                )
            next(Prompts().of([cell]))
        # Each model keeps its idle connections while another has its turn.
        wanted = max(load.concurrency or 1 for load in self.loads) * len(self.endpoints)
        if (sockets := available_sockets(wanted)) < wanted:
            raise BadInput(
                f"That load needs {wanted:,} connections, and this process may open {sockets:,}. "
                "Lower the concurrency, or raise the limit on open files (ulimit -n)."
            )


def _scenarios(given: Any) -> list[Scenario]:
    """Unlike in `bench`, they need no ranking, since no pick is scored."""
    scenarios = []
    for spec in grid.distinct(plain(listed(given))):
        if isinstance(spec, Scenario):
            scenarios.append(spec)
        else:
            scenarios += [s for one in load_sets(spec) for s in one.scenarios.values()]
    return scenarios


def _new_folder() -> Path:
    return Path("runs", f"latency-{datetime.now():%Y%m%d-%H%M%S}-{token_hex(2)}")
