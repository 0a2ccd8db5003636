"""The desk that sends requests: a queue, and as many workers as the client's window allows."""

import asyncio
from contextlib import aclosing

import anyio
from anyio.abc import TaskStatus

from listen_async.llm.cache import Cache
from listen_async.llm.client import Client, OverBudget, Stopped
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.limits import Limits
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage
from listen_async.sweep.allowance import Allowance, Verdict
from listen_async.sweep.desks import Desk, Resume
from listen_async.sweep.driver import Replicate

_GRACE_S = 2  # for the calls in flight when a model is stopped, as they may be paid for


class LiveDesk(Desk):
    def __init__(
        self,
        cache: Cache | None,
        tally: Usage,
        endpoint: Endpoint,
        client: Client | None,
        limits: Limits,
        allowance: Allowance | None,
    ) -> None:
        super().__init__(cache, tally)
        self._cache, self._endpoint, self._client = cache, endpoint, client
        self._allowance = allowance
        self._limits = limits
        # Everyone who waits for each key. Two cells can share a request, which is sent once.
        self._waiting: dict[bytes, list[tuple[Request, Replicate]]] = {}
        self._open: dict[Replicate, int] = {}
        self._parked: list[Replicate] = []  # until the budget has room for them

    async def serve(self, resume: Resume, *, task_status: TaskStatus[None]) -> None:
        self._resume = resume
        if self._client is None:
            task_status.started()
            return
        async with aclosing(self._client), anyio.create_task_group() as self._tasks:
            task_status.started()
            if self._allowance:
                self._tasks.start_soon(self._unpark)
            try:
                await anyio.sleep_forever()
            finally:
                for note in self._client.notes:
                    self._tally.note(note)
        for key in list(self._waiting):
            self._settle(key)

    def has_room(self, coming: int) -> bool:
        window = self._limits.concurrency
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
            self._tasks.start_soon(self._work, self._client, request)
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

    async def _work(self, client: Client, request: Request) -> None:
        try:
            await client.ask(request, self._tally)
        except OverBudget:
            self._tally.over_budget = True
            self._close()
        except Stopped as stop:
            self._stop(str(stop))
        self._settle(request.key)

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
        if self.has_room(0):  # the lane may have held back a replicate
            self._resume(None)

    def _stop(self, cause: str) -> None:
        self._close(f"{self._endpoint.name} was stopped. {cause.rstrip('.')}.")
        scope = self._tasks.cancel_scope
        scope.deadline = min(scope.deadline, anyio.current_time() + _GRACE_S)

    def _close(self, problem: str = "") -> None:
        if problem and problem not in self._tally.problems:
            self._tally.problems.append(problem)
        self.closed = True
        while self._parked:
            self._resume(self._parked.pop())
