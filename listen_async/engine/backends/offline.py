"""Backends for the requests that a job may not send. Each leaves them unanswered."""

import math

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.replicate import Replicate
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage


class Unreachable(Backend):
    """Stands for a model that has no key or no address."""

    def __init__(self, cause: str, usage: Usage) -> None:
        self._cause, self._usage = cause, usage

    @property
    def capacity(self) -> float:
        return 0 if self._cause in self._usage.problems else math.inf

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if self.capacity:
            self._usage.problems.append(self._cause)
        leave_unanswered(requests, done)
