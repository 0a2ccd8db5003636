"""The desk that sends requests: a queue, and as many workers as the client's window allows."""

import asyncio
from collections import deque
from contextlib import aclosing

import anyio
from anyio.abc import TaskGroup, TaskStatus

from listen_async.llm.cache import Cache
from listen_async.llm.client import Client, OverBudget, Stopped
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage
from listen_async.sweep.allowance import Allowance, Verdict
from listen_async.sweep.desks import Desk, Resume
from listen_async.sweep.driver import Replicate

_GRACE_S = 2  # for the calls in flight when a model is stopped, as they may be paid for
_HIRES = 8  # at one turn of the loop, so that opening connections delays no reply


class LiveDesk(Desk):
    def __init__(
        self,
        cache: Cache | None,
        tally: Usage,
        endpoint: Endpoint,
        client: Client | None,
        allowance: Allowance | None,
    ) -> None:
        super().__init__(cache, tally)
        self._cache, self._endpoint, self._client = cache, endpoint, client
        self._allowance = allowance
        self._queue: deque[Request] = deque()
        # Everyone who waits for each key. Two cells can share a request, which is sent once.
        self._waiting: dict[bytes, list[tuple[Request, Replicate]]] = {}
        self._open: dict[Replicate, int] = {}
        self._workers = 0
        self._idle: list[asyncio.Future[None]] = []
        self._parked: list[Replicate] = []  # until the budget has room for them
        self._nudge = asyncio.Event()

    async def serve(self, resume: Resume, *, task_status: TaskStatus[None]) -> None:
        self._resume = resume
        task_status.started()
        if self._client is None:
            return
        async with aclosing(self._client), anyio.create_task_group() as self._tasks:
            self._tasks.start_soon(self._hire, self._client, self._tasks)
            if self._allowance:
                self._tasks.start_soon(self._unpark)
        for key in list(self._waiting):
            self._settle(key)

    def has_room(self, coming: int) -> bool:
        window = self._client.window.size if self._client else 1
        return not self._parked and len(self._waiting) + coming < 2 * window + 8

    def release(self, replicate: Replicate) -> None:
        super().release(replicate)
        if self._allowance:
            self._allowance.release(replicate)

    def _miss(self, replicate: Replicate, missing: list[Request]) -> bool:
        if self._client is None:
            self._close(self._endpoint.lacks)
        if self._client is None or self._client.stopped:
            return True
        verdict = self._allowance.admit(replicate) if self._allowance else Verdict.GO
        if verdict is Verdict.WAIT and not self.closed:
            self._parked.append(replicate)
            return False
        if verdict is not Verdict.GO:
            self._tally.over_budget = True
            self._close()
            return True
        self._open[replicate] = len(missing)
        for request in missing:
            if request.key in self._waiting:
                self._waiting[request.key].append((request, replicate))
                continue
            self._waiting[request.key] = [(request, replicate)]
            self._queue.append(request)
            if self._idle:
                self._idle.pop().set_result(None)
        if self._workers < self._client.window.size:
            self._nudge.set()
        return False

    async def _unpark(self) -> None:
        # What frees the budget may happen in another lane, so this looks from time to time.
        while True:
            await asyncio.sleep(0.01)
            parked, self._parked = self._parked, []
            for replicate in parked:
                missing = self._recall([r for r in replicate.requests if r.reply is None])
                settled = not missing or self._miss(replicate, missing)
                self._resume(replicate if settled else None)

    async def _hire(self, client: Client, tasks: TaskGroup) -> None:
        while True:
            await self._nudge.wait()
            wanted = 0 if self._idle else min(len(self._queue), client.window.size - self._workers)
            for _ in range(min(wanted, _HIRES)):
                self._workers += 1
                tasks.start_soon(self._work, client)
            if wanted <= _HIRES:
                self._nudge.clear()
            await asyncio.sleep(0)

    async def _work(self, client: Client) -> None:
        window, loop = client.window, asyncio.get_running_loop()
        while self._workers <= window.size:
            if not self._queue:
                self._idle.append(loop.create_future())
                await self._idle[-1]
                continue
            request = self._queue.popleft()
            try:
                await client.ask(request)
            except OverBudget:
                self._tally.over_budget = True
                self._close()
            except Stopped as stop:
                self._stop(client, str(stop))
            self._settle(request.key)
            if self._queue and self._workers < window.size:
                self._nudge.set()
        self._workers -= 1
        if self._idle and self._queue:
            self._idle.pop().set_result(None)

    def _settle(self, key: bytes) -> None:
        waiting = self._waiting.pop(key)
        sent, asker = waiting[0]
        if reply := sent.reply:
            if self._cache:
                self._cache.put(key, reply)
            if self._allowance:
                self._allowance.spend(asker, reply.cost_usd)
        for request, replicate in waiting:
            if request is not sent:
                request.reply, request.error, request.cached = reply, sent.error, True
                self._tally.cached_calls += reply is not None
            self._open[replicate] -= 1
            if not self._open[replicate]:
                del self._open[replicate]
                self._resume(replicate)
        if len(self._queue) == 8:  # the lane may have held back a replicate
            self._resume(None)

    def _stop(self, client: Client, cause: str) -> None:
        if client.stopped:
            return
        client.stopped = True
        self._close(f"{self._endpoint.name} was stopped. {cause.rstrip('.')}.")
        self._tasks.cancel_scope.deadline = anyio.current_time() + _GRACE_S
        while self._queue:
            self._settle(self._queue.pop().key)

    def _close(self, problem: str = "") -> None:
        if problem and problem not in self._tally.problems:
            self._tally.problems.append(problem)
        self.closed = True
        while self._parked:
            self._resume(self._parked.pop())
