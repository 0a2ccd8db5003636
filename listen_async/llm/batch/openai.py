"""OpenAI's batch API, which is also Groq's: upload a file, make a job of it, download two files."""

from typing import Any, BinaryIO

import aiohttp
import orjson
from msgspec import Struct

from listen_async.llm.batch.api import BatchApi, Page, Status, reopened
from listen_async.llm.batch.journal import BatchJob
from listen_async.llm.endpoint import redact
from listen_async.llm.faults import Fault, classify
from listen_async.llm.wire.base import decoder

_LABEL = "listen_async"  # the key in a job's metadata
_ENDED = ("completed", "failed", "expired", "cancelled")
_CLOCK_SKEW_S = 86_400  # how far the provider's clock may be from ours


class _File(Struct):
    id: str
    filename: str | None = None


class _Errors(Struct):
    data: list[dict[str, Any]] | None = None


class _Job(Struct):
    id: str
    status: str
    created_at: float | None = None
    input_file_id: str | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    metadata: dict[str, Any] | None = None
    request_counts: dict[str, int | None] | None = None
    errors: _Errors | None = None


_file, _files = decoder(_File), decoder(Page[_File])
_job, _jobs = decoder(_Job), decoder(Page[_Job])


class OpenAIBatches(BatchApi):
    labels_jobs = True
    _jobs, _after = "batches", "after"

    async def prepare(self, job: BatchJob, file: BinaryIO) -> None:
        if job.file_id is None:
            with reopened(file) as copy:
                form = aiohttp.FormData({"purpose": "batch"})
                form.add_field("file", copy, filename=_name(job), content_type="application/jsonl")
                job.file_id = (await self._json(_file, "POST", self._url("files"), form)).id

    async def create(self, job: BatchJob, file: BinaryIO) -> str:
        asked = {
            "input_file_id": job.file_id,
            "endpoint": job.route,
            "completion_window": "24h",
            "metadata": {_LABEL: job.label},
        }
        return (await self._json(_job, "POST", self._url("batches"), aiohttp.JsonPayload(asked))).id

    async def status(self, job_id: str) -> Status:
        return self._status(await self._json(_job, "GET", self._url("batches", job_id)))

    async def is_busy(self) -> bool:
        page = await self._json(_jobs, "GET", self._url("batches", limit="100"))
        return any(listed.status not in _ENDED for listed in page.data)

    async def candidates(self, job: BatchJob) -> list[Status]:
        found, earliest = [], (job.sent or 0) - _CLOCK_SKEW_S
        async for page in self._pages(_jobs, "batches"):
            found = [
                self._status(listed)
                for listed in page
                if (listed.metadata or {}).get(_LABEL) == job.label
                or listed.input_file_id == job.file_id
            ]
            if found or all((listed.created_at or earliest) < earliest for listed in page):
                break
        return found

    async def download(self, output: str, into: BinaryIO) -> None:
        await self._call("GET", self._url("files", output, "content"), into=into)

    async def delete(self, job: BatchJob) -> None:
        for file_id in filter(None, [job.file_id, *job.outputs]):
            await self._remove("files", file_id)
        if job.file_id is None or job.uploads > 1:  # an upload may have arrived without our knowing
            files = [file async for page in self._pages(_files, "files") for file in page]
            for file in files:
                if file.filename == _name(job):
                    await self._remove("files", file.id)

    def _status(self, job: _Job) -> Status:
        counts = job.request_counts or {}
        succeeded, failed = counts.get("completed") or 0, counts.get("failed") or 0
        errors = job.errors and job.errors.data
        return Status(
            job.id,
            ended=job.status in _ENDED,
            cancelled=job.status in ("cancelling", "cancelled"),
            finished=succeeded + failed,
            succeeded=succeeded,
            outputs=list(filter(None, [job.output_file_id, job.error_file_id])),
            error=self._failure(errors[0] if errors else {}) if job.status == "failed" else None,
        )

    def _failure(self, error: dict[str, Any]) -> Fault:
        fault = classify(400, {}, orjson.dumps({"error": error}), self.secrets)
        said = f"({error.get('code') or 'no code'}): {error.get('message') or 'no reason given'}"
        fault.args = (f"The batch job failed {redact(said, self.secrets)[:400]}",)  # with no status
        return fault


def _name(job: BatchJob) -> str:
    return f"listen-async-{job.label}.jsonl"
