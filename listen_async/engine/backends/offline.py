"""Backends for the requests that a job may not send. Each leaves them unanswered."""

import math

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.replicate import Replicate
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage


class NotRecorded(Backend):
    """Explains the first request that a recording lacks."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if not self._usage.problems:
            cell, step = replicate.cell, replicate.questions[0].step
            self._usage.problems.append(
                f"The recording has no reply for {cell.endpoint.name} on {cell.scenario.name} "
                f"({cell.algorithm.name}, replicate {replicate.number}, step {step}). Use the "
                "options that it was recorded with, or record it again: run without --replay, "
                "then `listen-async cache export FILE`."
            )
        leave_unanswered(requests, done)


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
