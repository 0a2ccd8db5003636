"""The steps of a batch job: make it exactly once, wait for it, read its results, delete its files.

Every call is tried again while the provider fails. Only making a job costs money, so that call is
repeated only after the provider's list of jobs has shown that it had no effect.
"""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from time import monotonic, time
from typing import BinaryIO, TypeVar

from listen_async.llm.batch.anthropic import AnthropicBatches
from listen_async.llm.batch.api import BatchApi, NotFound, Status
from listen_async.llm.batch.formats import BadLine, Result, read_result
from listen_async.llm.batch.journal import BatchJob, Journal
from listen_async.llm.batch.openai import OpenAIBatches
from listen_async.llm.calls import REFUSALS
from listen_async.llm.endpoint import Endpoint, redact
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.outages import OUTAGE_WAIT_S
from listen_async.wording import duration

T = TypeVar("T")

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.05, 60
_WAIT_SHARE = 0.15  # of the time waited so far, so that a job's end is noticed about this late
_FEW_TRIES = 4  # before we believe that something is missing, or that an address is wrong
# How long a job may take to appear in the provider's list after an error, or after no answer.
_LISTED_AFTER_ERROR_S, _LISTED_AFTER_SILENCE_S = 2.0, 10.0
_BYTES_PER_S = 2e6  # a large request takes longer to become a job
_SURELY_LISTED_S = 3600
_PERMANENT = (*REFUSALS, Kind.FATAL, Kind.FILTERED)  # trying again will not help


class Interrupted(Exception):
    """The user has stopped the command. Its jobs go on running."""


def is_queue_full(fault: Fault) -> bool:
    return not fault.maybe_billed and bool(
        re.search("token_limit_exceeded|queue", str(fault), re.I)
    )


class Jobs:
    """One model's jobs. `tell` is given a sentence whenever we wait for an unusual reason."""

    def __init__(self, endpoint: Endpoint, journal: Journal, tell: Callable[[str], None]) -> None:
        self._endpoint, self._journal, self.tell = endpoint, journal, tell
        is_anthropic = endpoint.provider.wire == "anthropic"
        self._api: BatchApi = (AnthropicBatches if is_anthropic else OpenAIBatches)(endpoint)
        self._interrupted = asyncio.Event()
        self._reached = False

    def interrupt(self) -> None:
        """Make every step raise `Interrupted` where it would wait, or make a job."""
        self._interrupted.set()

    async def close(self) -> None:
        await self._api.close()

    async def pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._interrupted.wait(), seconds)
        if self._interrupted.is_set():
            raise Interrupted

    async def pause_since(self, began: float) -> None:
        """Wait briefly at first, and longer the longer we have waited."""
        await self.pause(min(_FIRST_WAIT_S + _WAIT_SHARE * (monotonic() - began), _LONGEST_WAIT_S))

    async def create(self, job: BatchJob, file: BinaryIO) -> None:
        """Give the job an id. After a `Fault`, `job.sent` is None if nothing can be running."""
        listed_after_s = 0.0

        async def attempt() -> None:
            nonlocal listed_after_s
            if job.sent and await self._find(job, listed_after_s):
                return
            job.uploads += 0 if job.file_id else 1
            self._journal.save(job)
            await self._api.prepare(job, file)
            await self.pause(0)  # the last chance for an interrupt to stop the job
            job.sent = time()
            self._journal.save(job)
            try:
                job.id = await self._api.create(job, file)
            except Fault as fault:
                refused = fault.kind in (*_PERMANENT, Kind.LIMIT, Kind.UNREACHABLE)
                if refused and not fault.maybe_billed:
                    job.sent = None
                silent = fault.kind in (Kind.BROKEN, Kind.LATE)
                listed_after_s = _LISTED_AFTER_SILENCE_S if silent else _LISTED_AFTER_ERROR_S
                raise
            finally:
                self._journal.save(job)

        await self._retrying(attempt, is_creating=True)

    async def recover(self, job: BatchJob) -> None:
        """Find the id of a job that an earlier command asked for. It may have none."""
        if job.sent and not job.id:
            recent = time() - job.sent < _SURELY_LISTED_S
            await self._find(job, _LISTED_AFTER_SILENCE_S * recent)

    async def finish(
        self, job: BatchJob, watch: Callable[[Status], None], *, cancel: bool
    ) -> tuple[Status, dict[bytes, Result]]:
        """Wait for a job's end, and get its results by key. `watch` sees each status."""
        assert job.id
        began, get_status = monotonic(), partial(self._api.status, job.id)
        try:
            if cancel:
                await self._cancel(job.id)
            while not (status := await self._retrying(get_status)).ended:
                watch(status)
                await self.pause_since(began)
        except NotFound:
            raise NotFound(Kind.FATAL, f"The provider has no batch job {job.id}.") from None
        results = await self._results(status)
        results = {key: results[key] for key in job.keys if key in results}
        # Going on would pay for the missing replies again, and delete the file that has them.
        delivered = sum(result.billed for result in results.values())
        if 2 * delivered < status.succeeded and not cancel:
            raise Fault(
                Kind.FATAL,
                f"The provider delivered only {delivered:,} of the {status.succeeded:,} replies of "
                f"the batch job {job.id}. Try again later, or add --cancel-batch to give them up",
            )
        job.outputs = status.outputs
        return status, results

    async def is_busy(self) -> bool:
        return await self._retrying(self._api.is_busy)

    async def delete(self, job: BatchJob) -> None:
        if job.uploads:
            await self._retrying(partial(self._api.delete, job), patience_s=30)

    async def _cancel(self, job_id: str) -> None:
        try:
            await self._retrying(partial(self._api.cancel, job_id), patience_s=30)
        except Fault:  # it may have ended meanwhile, or be ending already
            status = await self._retrying(partial(self._api.status, job_id))
            if not (status.ended or status.cancelled):
                raise

    async def _results(self, status: Status) -> dict[bytes, Result]:
        """By key. They are downloaded again if there are fewer than the provider counts."""
        found: dict[bytes, Result] = {}
        for tries in range(_FEW_TRIES):
            for output in status.outputs:
                with suppress(NotFound):  # providers keep results for about a month
                    found |= await self._retrying(partial(self._download, output))
            if len(found) >= status.finished:
                break
            await self.pause(_FIRST_WAIT_S * 3**tries)
            status.outputs = (await self._retrying(partial(self._api.status, status.id))).outputs
        return found

    async def _download(self, output: str) -> dict[bytes, Result]:
        found, credentials = {}, self._endpoint.credentials
        with TemporaryFile() as file:
            await self._api.download(output, file)
            size, _ = file.tell(), file.seek(0)
            for line in file:
                with suppress(BadLine):
                    result = read_result(line, lambda _: self._endpoint.price, self._api.secrets)
                    found[result.key] = result
                    if result.reply:
                        result.reply.text = redact(result.reply.text, credentials)
            file.seek(0)
            if size and not found and not re.match(rb'\s*$|.*"custom_id".*\}', file.readline()):
                raise Fault(Kind.BROKEN, "The provider sent something other than the job's results")
        return found

    async def _find(self, job: BatchJob, listed_after_s: float) -> bool:
        """Set the job's id. If the provider's list still lacks the job after `listed_after_s`, it
        was never made, and the result is False."""
        if listed_after_s:
            listed_after_s += job.size / _BYTES_PER_S
        began = monotonic()
        while job.sent and not job.id:
            is_late = monotonic() - began >= listed_after_s
            candidates = await self._retrying(partial(self._api.candidates, job))
            for candidate in candidates:
                if self._api.labels_jobs:
                    job.id = candidate.id
                elif candidate.ended:  # only its results can show whose it is
                    if (await self._results(candidate)).keys().isdisjoint(job.keys):
                        job.others.append(candidate.id)
                    else:
                        job.id = candidate.id
            if is_late and not candidates:
                job.sent = None
            elif not job.id:
                self.tell(f"Making sure whether a batch job of {self._endpoint.name} was made.")
                await self.pause_since(began)
        self._journal.save(job)
        return job.id is not None

    async def _retrying(
        self,
        call: Callable[[], Awaitable[T]],
        patience_s: float = math.inf,
        is_creating: bool = False,
    ) -> T:
        """Repeat a call until it succeeds, cannot succeed, or has failed for `patience_s`."""
        began, tries, misses = monotonic(), 0, 0
        given = self._endpoint.model.outage_wait
        patience_s = min(OUTAGE_WAIT_S if given is None else given, patience_s)
        while True:
            tries += 1
            try:
                result = await call()
            except Fault as fault:
                self._reached = self._reached or fault.kind is not Kind.UNREACHABLE
                if isinstance(fault, NotFound) or not self._reached:
                    if (misses := misses + 1) >= _FEW_TRIES:
                        raise
                elif fault.kind in _PERMANENT or (is_creating and is_queue_full(fault)):
                    raise
                elif tries >= _FEW_TRIES and (waited := monotonic() - began) > patience_s:
                    raise Fault(Kind.FATAL, f"{fault} (tried for {duration(waited)})") from None
                if tries >= _FEW_TRIES:
                    self.tell(f"Trying {self._endpoint.name} again. {fault}")
                backoff = min(_FIRST_WAIT_S * 2 ** min(tries, 20), _LONGEST_WAIT_S / 2)
                await self.pause(max(backoff, min(fault.wait or 0, patience_s)))
            else:
                self._reached = True
                return result
