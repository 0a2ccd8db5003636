"""Desks answer a lane's requests. These do so at once; `live.py` has the one that sends them."""

from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

from anyio.abc import TaskStatus

from listen_async.llm import batch
from listen_async.llm.bodies import Bodies
from listen_async.llm.cache import Cache
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.recording import Recording
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage
from listen_async.sweep.driver import Replicate
from listen_async.sweep.simulated import Judge

Resume = Callable[[Replicate | None], None]  # None only wakes the lane


class Desk:
    """Answers what a store of replies holds, and leaves the rest unanswered."""

    closed = False  # it takes no new replicates

    def __init__(self, store: Cache | Recording | None, tally: Usage) -> None:
        self._store, self._tally = store, tally

    async def serve(self, resume: Resume, *, task_status: TaskStatus[None]) -> None:
        """Runs beside the lane until it is cancelled."""
        task_status.started()

    def has_room(self, coming: int) -> bool:
        """Whether to start another replicate, with so many about to ask again."""
        return True

    def take(self, replicate: Replicate) -> bool:
        """True if its wave is settled. Otherwise the desk resumes it when it is."""
        missing = self._recall(replicate.requests)
        return self._miss(replicate, missing) if missing else True

    def release(self, replicate: Replicate) -> None:
        """A replicate has ended, one way or another."""
        if replicate.error and isinstance(self._store, Cache):
            for request in replicate.fruitless:
                if request.reply:
                    self._store.put(request.key, request.reply, stale=True)

    def _recall(self, requests: list[Request]) -> list[Request]:
        known = self._store and self._store.get([request.key for request in requests])
        if not known:
            return requests
        for request in requests:
            request.reply = known.get(request.key)
            request.cached = request.reply is not None
        missing = [request for request in requests if not request.cached]
        self._tally.cached_calls += len(requests) - len(missing)
        return missing

    def _miss(self, replicate: Replicate, missing: list[Request]) -> bool:
        return True


class SimulatedDesk(Desk):
    def __init__(self, tally: Usage) -> None:
        super().__init__(None, tally)
        self._judge = Judge()

    def take(self, replicate: Replicate) -> bool:
        for question, request in zip(replicate.questions, replicate.requests, strict=True):
            request.reply, request.attempts = (
                self._judge.reply(replicate.cell, question, request),
                1,
            )
        self._tally.calls += len(replicate.requests)
        return True


class ReplayDesk(Desk):
    def _miss(self, replicate: Replicate, missing: list[Request]) -> bool:
        if not self._tally.problems:
            cell, step = replicate.cell, replicate.questions[0].step
            self._tally.problems.append(
                f"The recording has no reply for {cell.endpoint.name} on {cell.scenario.name} "
                f"({cell.algorithm.name}, replicate {replicate.number}, step {step}). Use the "
                "options that it was recorded with, or record it again: run without --replay, "
                "then `listen-async cache export FILE`."
            )
        return True


class ExportDesk(Desk):
    def __init__(self, cache: Cache | None, tally: Usage, endpoint: Endpoint, file: BinaryIO):
        super().__init__(cache, tally)
        self._file = file
        self._bodies = Bodies(
            replace(endpoint, provider=replace(endpoint.provider, wire="openai")), Profile("")
        )
        self._written: set[bytes] = set()  # two cells can share a request

    def _miss(self, replicate: Replicate, missing: list[Request]) -> bool:
        for request in missing:
            if request.key not in self._written:
                self._written.add(request.key)
                batch.write_request(self._file, request, self._bodies)
                self._tally.exported += 1
        return True
