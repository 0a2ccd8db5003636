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
    request would be simpler, but costs a twentieth more CPU."""

    def __init__(
        self, name: str, client: Client, limits: Limits, usage: Usage, tasks: asyncio.TaskGroup
    ) -> None:
        self._name, self._client, self._limits = name, client, limits
        self._usage, self._tasks = usage, tasks
        self._queue: deque[tuple[Request, Done, float]] = deque()  # with the time of joining it
        self._senders = 0
        self._stopped = self._over_budget = False
        client.on_backoff = self._add_senders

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
        self._add_senders(len(requests))

    def stop(self) -> None:
        self._stopped = True
        self._client.stop("It was interrupted")

    def close(self) -> None:
        for note in self._client.notes:
            self._usage.note(note)

    def _shortage(self) -> int:
        """How many more senders could be used. One that waits to retry is not using a slot."""
        return self._limits.concurrency + self._client.backing_off - self._senders

    def _add_senders(self, most: int = 1) -> None:
        for _ in range(min(most, len(self._queue), self._shortage())):
            self._senders += 1
            self._tasks.create_task(self._send())

    async def _send(self) -> None:
        queue = self._queue
        while queue and (shortage := self._shortage()) >= 0:
            request, done, since = queue.popleft()
            request.queued_s += self._limits.clock() - since
            if shortage:
                self._add_senders(2)  # the limit may have risen, and each new sender looks again
            try:
                await self._client.ask(request, self._usage)
            except OverBudget:
                self._usage.over_budget = self._over_budget = True
            except Stopped as cause:
                if not self._stopped:
                    problem = f"{self._name} was stopped. {str(cause).rstrip('.')}."
                    self._usage.problems.append(problem)
                self._stopped = True
            done(request)
        self._senders -= 1
