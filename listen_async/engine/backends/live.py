"""The backend that sends requests to a model."""

import asyncio
from collections import deque

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.replicate import Replicate
from listen_async.llm.client import Client, OverBudget, Stopped
from listen_async.llm.limits import Limits
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage


class Live(Backend):
    """Requests wait in a queue, and each sender task takes one after another. A task for every
    request would be simpler, but costs a tenth more CPU."""

    def __init__(
        self, name: str, client: Client, limits: Limits, usage: Usage, tasks: asyncio.TaskGroup
    ) -> None:
        self._name, self._client, self._limits = name, client, limits
        self._usage, self._tasks = usage, tasks
        self._queue: deque[tuple[Request, Done, float]] = deque()  # with the time of joining it
        self._senders: set[asyncio.Task[None]] = set()
        self._idle: list[asyncio.Future[None]] = []  # one for each sender that awaits a request
        self._loop = asyncio.get_running_loop()
        self._stopped = self._over_budget = False
        client.on_backoff = self._wake_senders

    @property
    def capacity(self) -> float:
        """More than can be in flight, so that a request is ready whenever a reply comes."""
        return 0 if self._stopped or self._over_budget else 2 * self._limits.concurrency + 8

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if self._stopped:
            leave_unanswered(requests, done)
            return
        now = self._limits.clock()
        self._queue += [(request, done, now) for request in requests]
        self._wake_senders(len(requests))

    def stop(self) -> None:
        self._stopped = True
        self._client.stop("It was interrupted")

    def close(self) -> None:
        for sender in self._senders:
            sender.cancel()
        for note in self._client.notes:
            self._usage.note(note)

    def _shortage(self) -> int:
        """How many more senders could be used. One that waits to retry is not using a slot."""
        return self._limits.concurrency + self._client.backing_off - len(self._senders)

    def _wake_senders(self, most: int = 1) -> None:
        """Set idle senders to work on the queue, or else new ones if the limit has room."""
        for _ in range(min(most, len(self._queue))):
            if self._idle:
                if not (idle := self._idle.pop()).cancelled():
                    idle.set_result(None)
            elif self._shortage() > 0:
                self._senders.add(self._tasks.create_task(self._send()))
            else:
                return

    async def _send(self) -> None:
        while (shortage := self._shortage()) >= 0:
            if not self._queue:
                self._idle.append(idle := self._loop.create_future())
                await idle
                continue
            request, done, since = self._queue.popleft()
            request.queued_s += self._limits.clock() - since
            if shortage and not self._idle:
                self._wake_senders(2)  # the limit may have risen, and each new sender looks again
            try:
                await self._client.ask(request, self._usage)
            except OverBudget:
                self._usage.over_budget = self._over_budget = True
            except Stopped as cause:
                if not self._stopped:
                    self._usage.stopped(self._name, str(cause))
                self._stopped = True
            done(request)
        self._senders.discard(asyncio.current_task())
        self._wake_senders()  # this one may have been woken for a request that it leaves
