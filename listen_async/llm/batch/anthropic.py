"""Anthropic's message batches: the requests go in the call that makes the job."""

from datetime import datetime
from typing import BinaryIO

import aiohttp
from msgspec import Struct
from yarl import URL

from listen_async.llm.batch.api import BatchApi, Page, Status, reopened
from listen_async.llm.batch.journal import BatchJob
from listen_async.llm.wire.base import decoder

_PATH = "messages/batches"


class _Job(Struct):
    id: str
    processing_status: str
    created_at: datetime
    request_counts: dict[str, int]
    cancel_initiated_at: str | None = None
    results_url: str | None = None


_job, _jobs = decoder(_Job), decoder(Page[_Job])


class AnthropicBatches(BatchApi):
    """A job takes no label. One whose id we missed is among the new ones of its size."""

    labels_jobs = False
    _jobs, _after = _PATH, "after_id"

    async def prepare(self, job: BatchJob, file: BinaryIO) -> None:
        if job.sent is None:
            recent = await self._recent()
            job.others = [listed.id for listed in recent]
            job.newest = max((listed.created_at.timestamp() for listed in recent), default=0)

    async def create(self, job: BatchJob, file: BinaryIO) -> str:
        with reopened(file) as copy:
            body = aiohttp.get_payload(copy, content_type="application/json", disposition=None)
            return (await self._json(_job, "POST", self._url(_PATH), body)).id

    async def status(self, job_id: str) -> Status:
        return self._status(await self._json(_job, "GET", self._url(_PATH, job_id)))

    async def is_busy(self) -> bool:
        return any(listed.processing_status != "ended" for listed in await self._recent())

    async def candidates(self, job: BatchJob) -> list[Status]:
        found = []
        async for page in self._pages(_jobs, _PATH):
            if not (new := [one for one in page if one.created_at.timestamp() >= job.newest]):
                break
            found += [
                self._status(listed)
                for listed in new
                if sum(listed.request_counts.values()) == len(job.keys)
                and listed.id not in job.others
            ]
        return found

    async def download(self, output: str, into: BinaryIO) -> None:
        await self._call(
            "GET", self._base.join(URL(output)).update_query(self._base.query), into=into
        )

    async def delete(self, job: BatchJob) -> None:
        if job.id:
            await self._remove(_PATH, job.id)

    async def _recent(self) -> list[_Job]:
        return (await self._json(_jobs, "GET", self._url(_PATH, limit="100"))).data

    def _status(self, job: _Job) -> Status:
        succeeded = job.request_counts.get("succeeded", 0)
        results = self._base.join(URL(job.results_url or ""))
        # Behind a gateway the stated address is Anthropic's own, where this key must not go.
        if not job.results_url or results.origin() != self._base.origin():
            results = self._url(_PATH, job.id, "results")
        return Status(
            job.id,
            ended=job.processing_status == "ended",
            cancelled=job.cancel_initiated_at is not None,
            finished=succeeded + job.request_counts.get("errored", 0),
            succeeded=succeeded,
            outputs=[results.raw_path],
        )
