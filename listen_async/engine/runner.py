"""Moves one model's replicates along. Each model has a runner, so none holds up another.

A replicate is a state machine and not a task, so thousands of them cost little.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any

from listen_async.algorithms.protocol import Search
from listen_async.engine.backends.base import Backend
from listen_async.engine.replicate import Replicate
from listen_async.llm.request import Request
from listen_async.tables.table import Table

_SLICE_S = 0.003  # of work between turns of the event loop; a measured latency can be out by this
_SCORED_TOGETHER = 1024
_LARGE_ROWS = 50_000  # from this size on, work on a table goes to a thread


class Runner:
    """`finish` is given each replicate that ends with an outcome or an error."""

    def __init__(
        self, replicates: Iterator[Replicate], backend: Backend, finish: Callable[[Replicate], None]
    ) -> None:
        self._new: Iterator[Replicate] | None = replicates
        self._backend, self._finish = backend, finish
        self._alive = 0
        self._open_requests = 0
        self._computing = 0  # replicates that wait for the kernel or for the thread
        self._ready: deque[tuple[Replicate, Any]] = deque()
        self._searches: dict[Table, list[tuple[Replicate, Search]]] = defaultdict(list)
        self._scoring: set[Table] = set()
        self._wake = asyncio.Event()
        self._idle = asyncio.Event()
        self._ended = False
        self._thread = ThreadPoolExecutor(1)

    async def run(self) -> None:
        self._backend.start(self._until_idle)
        try:
            async with asyncio.TaskGroup() as self._tasks:
                while self._alive or self._can_start():
                    self._work()
                    if not self._ready:  # until then, more searches may join the same pass
                        self._score()
                    self._wake.clear()
                    if self._ready or self._can_start():
                        await asyncio.sleep(0)
                    elif self._alive:
                        if not self._computing:
                            self._idle.set()
                        await self._wake.wait()
        finally:
            self._ended = True
            self._idle.set()
            self._thread.shutdown(wait=False, cancel_futures=True)
            self._backend.close()

    def stop(self) -> None:
        """Start no more replicates and send no more requests. Calls in flight may finish."""
        self._new = None
        self._backend.stop()

    async def _until_idle(self) -> None:
        if not self._ended:
            self._idle.clear()
            self._wake.set()
            await self._idle.wait()

    def _can_start(self) -> bool:
        """Replicates that are computing count as requests, since they will ask again at once."""
        if self._new is None or self._computing >= _SCORED_TOGETHER:
            return False
        return self._open_requests + self._computing < self._backend.capacity

    def _work(self) -> None:
        until = perf_counter() + _SLICE_S
        while perf_counter() < until:
            if self._ready:
                self._advance(*self._ready.popleft())
            elif not (self._new and self._can_start()):
                return
            elif replicate := next(self._new, None):
                self._alive += 1
                self._advance(replicate, None)
            else:
                self._new = None

    def _advance(self, replicate: Replicate, result: Any) -> None:
        need, table = replicate.advance(result), replicate.cell.task.table
        if isinstance(need, list):
            replicate.unanswered = len(need)
            self._open_requests += len(need)
            self._backend.submit(replicate, need, partial(self._answered, replicate))
        elif need is None:
            self._alive -= 1
            self._backend.finish(replicate)
            if replicate.outcome or replicate.error:
                self._finish(replicate)
        elif isinstance(need, Search):
            self._computing += 1
            self._searches[table].append((replicate, need))
        elif len(table) < _LARGE_ROWS:
            self._ready.append((replicate, need()))
        else:
            self._computing += 1
            self._tasks.create_task(self._compute(replicate, need))

    def _answered(self, replicate: Replicate, request: Request) -> None:
        self._open_requests -= 1
        replicate.unanswered -= 1
        if not replicate.unanswered:
            self._ready.append((replicate, None))
            self._wake.set()
        elif not self._open_requests % 8 and self._can_start():  # waking each time costs more
            self._wake.set()

    def _score(self) -> None:
        """Find the best row for all the weights that wait on each table, in one pass."""
        for table in self._searches.keys() - self._scoring:
            waiting, searches = zip(*self._searches.pop(table), strict=True)
            if len(table) < _LARGE_ROWS:
                self._computed(waiting, _best(table, searches))
            else:
                self._scoring.add(table)  # searches that come meanwhile form the next batch
                self._tasks.create_task(self._score_in_thread(table, waiting, searches))

    async def _score_in_thread(
        self, table: Table, waiting: tuple[Replicate, ...], searches: tuple[Search, ...]
    ) -> None:
        picks = await asyncio.wrap_future(self._thread.submit(_best, table, searches))
        self._scoring.remove(table)
        self._computed(waiting, picks)

    async def _compute(self, replicate: Replicate, work: Callable[[], Any]) -> None:
        self._computed((replicate,), [await asyncio.wrap_future(self._thread.submit(work))])

    def _computed(self, waiting: tuple[Replicate, ...], results: list[Any]) -> None:
        self._computing -= len(waiting)
        self._ready.extend(zip(waiting, results, strict=True))
        self._wake.set()


def _best(table: Table, searches: tuple[Search, ...]) -> list[int]:
    weights, draws = [s.weights for s in searches], [s.draw for s in searches]
    picks: list[int] = table.features.kernel.best(weights, draws).tolist()
    return picks
