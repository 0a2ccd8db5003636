"""The backend that sends requests to a model."""

import asyncio

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.replicate import Replicate
from listen_async.llm.client import Client, OverBudget, Stopped
from listen_async.llm.limits import Limits
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage


class Live(Backend):
    def __init__(
        self, name: str, client: Client, limits: Limits, usage: Usage, tasks: asyncio.TaskGroup
    ) -> None:
        self._name, self._client, self._limits = name, client, limits
        self._usage, self._tasks = usage, tasks
        self._stopped = self._over_budget = False

    @property
    def capacity(self) -> float:
        """More than can be in flight, so that a request is ready whenever a reply comes."""
        return 0 if self._stopped or self._over_budget else 2 * self._limits.concurrency + 8

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if self._stopped:
            return leave_unanswered(requests, done)
        for request in requests:
            self._tasks.create_task(self._ask(request, done))
        return None

    def stop(self) -> None:
        self._stopped = True
        self._client.stop("It was interrupted")

    def close(self) -> None:
        for note in self._client.notes:
            self._usage.note(note)

    async def _ask(self, request: Request, done: Done) -> None:
        try:
            await self._client.ask(request, self._usage)
        except OverBudget:
            self._usage.over_budget = self._over_budget = True
        except Stopped as cause:
            if not self._stopped:
                self._usage.problems.append(f"{self._name} was stopped. {str(cause).rstrip('.')}.")
            self._stopped = True
        done(request)
