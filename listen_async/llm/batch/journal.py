"""The batch jobs whose results are not in the cache yet, as small files beside it.

A job is written here before anything is sent, and again after each step, so a command that is
killed at any moment leaves enough to find the job again.
"""

import os
from glob import escape
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import DecodeError, Struct, field, json

from listen_async.errors import BadInput
from listen_async.files import replacing
from listen_async.llm.calls import Call
from listen_async.validation import check_version

FORMAT = 1


class BatchJob(Struct, kw_only=True, eq=False):
    format: int = FORMAT
    label: str = field(default_factory=lambda: os.urandom(12).hex())  # our own name for it
    payer: str  # the run folder that its worst case is charged to
    keys: list[bytes]  # of its requests
    route: str = ""  # the API that answers them, where the provider must be told
    size: int = 0  # of its file, in bytes
    worst_usd: float = 0.0
    worst_request_usd: float = field(default=0.0, name="dearest_usd")  # of any one request
    caps_lowered: bool = False  # whether any request has a lower output cap than usual
    uploads: int = 0  # tries at uploading its file, each of which may have left a copy
    file_id: str | None = None
    others: list[str] = field(default_factory=list)  # ids of jobs that are known not to be this one
    newest: float = 0.0  # when the latest of those was created, by the provider's clock
    sent: float | None = None  # when we last asked for it, unless the provider plainly refused
    id: str | None = None
    stored: bool = False  # its results are in the cache, and only its files are left to delete
    outputs: list[str] = field(default_factory=list)  # where its results are

    def add(self, key: bytes, call: Call) -> None:
        self.keys.append(key)
        self.worst_usd += call.worst_usd
        self.worst_request_usd = max(self.worst_request_usd, call.worst_usd)
        self.caps_lowered |= call.cap_lowered

    @property
    def may_be_running(self) -> bool:
        return self.sent is not None and not self.stored


class _Version(Struct):
    format: int


class Journal:
    """Only the process that has claimed a job may change it."""

    def __init__(self, cache_file: Path) -> None:
        self._cache_file = cache_file
        self._locks: dict[str, FileLock] = {}

    def jobs(self, source: bytes = b"") -> list[BatchJob]:
        """Those of one model, or all."""
        files = self._cache_file.parent.glob(f"{escape(self._cache_file.name)}.job-*.json")
        jobs = filter(None, map(_read, sorted(files)))
        return [job for job in jobs if job.keys[0].startswith(source)]

    def refresh(self, job: BatchJob) -> bool:
        """Take in what another process has done with the job. False if it has finished with it."""
        stored = _read(self._path(job, "json"))
        for name in job.__struct_fields__ if stored else ():
            setattr(job, name, getattr(stored, name))
        return stored is not None

    def claim(self, job: BatchJob) -> bool:
        """False while another process has the job. A claim ends with the process at the latest."""
        if job.label not in self._locks:
            lock = FileLock(self._path(job, "lock"), thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                return False
            self._locks[job.label] = lock
        return True

    def save(self, job: BatchJob) -> None:
        with replacing(self._path(job, "json")) as file:
            file.write(json.encode(job))

    def remove(self, job: BatchJob) -> None:
        self._path(job, "json").unlink(missing_ok=True)
        self._locks.pop(job.label).release()
        self._path(job, "lock").unlink(missing_ok=True)

    def close(self) -> None:
        while self._locks:
            self._locks.popitem()[1].release()

    def _path(self, job: BatchJob, ending: str) -> Path:
        return Path(f"{self._cache_file}.job-{job.label}.{ending}")


def _read(file: Path) -> BatchJob | None:
    try:
        text = file.read_bytes()
        check_version(json.decode(text, type=_Version).format, FORMAT, f"The batch job in {file}")
        return json.decode(text, type=BatchJob)
    except FileNotFoundError:
        return None
    except DecodeError:
        raise BadInput(
            f"{file} is damaged. It describes a batch job that may still be running: look in the "
            "provider's console, then delete the file."
        ) from None
