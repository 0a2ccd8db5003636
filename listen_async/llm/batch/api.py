"""The HTTP calls of the batch APIs. Each method tries once, and raises `Fault` if that fails."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, BinaryIO, Generic, TypeVar

import aiohttp
from msgspec import Struct
from yarl import URL

from listen_async.llm.batch.journal import BatchJob
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, classify
from listen_async.llm.transport import connection_fault, open_session
from listen_async.llm.wire import NoReply
from listen_async.llm.wire.base import decoder

T = TypeVar("T")
_object = decoder(dict[str, Any])


class NotFound(Fault):
    """The provider has no such job or file."""


@dataclass
class Status:
    id: str
    ended: bool
    cancelled: bool
    finished: int  # requests that have succeeded or failed
    succeeded: int
    outputs: list[str] = field(default_factory=list)  # where its results are
    error: Fault | None = None  # why the job as a whole has failed


class Page(Struct, Generic[T]):
    data: list[T]
    has_more: bool | None = None
    paging: dict[str, Any] | None = None  # Groq's


class BatchApi(ABC):
    labels_jobs: bool  # whether a job's status shows that it is ours
    _jobs: str  # the path
    _after: str  # the parameter that asks for the next page

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._base = endpoint, URL(endpoint.url)
        if endpoint.provider.wire == "anthropic":  # its base URL may be given without the /v1
            self._base = URL(endpoint.routes[0].url).parent.with_query(self._base.query)
        self._session, self.secrets = open_session(endpoint)
        # A large file takes as long as it takes, so only silence counts as a time-out.
        self._timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=endpoint.timeout_s)

    @abstractmethod
    async def prepare(self, job: BatchJob, file: BinaryIO) -> None:
        """Do what comes before `create`, and note it in the job."""

    @abstractmethod
    async def create(self, job: BatchJob, file: BinaryIO) -> str:
        """The job's id. Calling this twice is billed twice."""

    @abstractmethod
    async def status(self, job_id: str) -> Status: ...

    @abstractmethod
    async def is_busy(self) -> bool:
        """Whether any of the account's recent jobs is still running."""

    @abstractmethod
    async def candidates(self, job: BatchJob) -> list[Status]:
        """The jobs that may be this one, whose id we never heard."""

    @abstractmethod
    async def download(self, output: str, into: BinaryIO) -> None: ...

    @abstractmethod
    async def delete(self, job: BatchJob) -> None:
        """Remove what the job has left with the provider."""

    async def cancel(self, job_id: str) -> None:
        await self._json(_receipt, "POST", self._url(self._jobs, job_id, "cancel"))

    async def close(self) -> None:
        await self._session.close()

    def _url(self, *parts: str, **query: str) -> URL:
        return self._base.joinpath(*parts).with_query({**self._base.query, **query})

    async def _call(
        self, method: str, url: URL, data: Any = None, into: BinaryIO | None = None
    ) -> bytes:
        """The response's body, unless it is written `into` a file."""
        sink = into or BytesIO()
        try:
            # A redirect would carry the key to another host.
            async with self._session.request(
                method, url, data=data, allow_redirects=False, timeout=self._timeout
            ) as response:
                if not 200 <= response.status < 300:
                    body = await response.read()
                    fault = classify(response.status, response.headers, body, self.secrets)
                    raise NotFound(fault.kind, str(fault)) if response.status == 404 else fault
                async for chunk in response.content.iter_any():
                    sink.write(chunk)
        except aiohttp.ClientError as error:
            raise connection_fault(error, self._endpoint.address, self.secrets) from None
        return sink.getvalue() if isinstance(sink, BytesIO) else b""

    async def _json(
        self, decode: Callable[[bytes], T], method: str, url: URL, data: Any = None
    ) -> T:
        body = await self._call(method, url, data)
        try:
            return decode(body)
        except NoReply:
            raise classify(200, {}, body, self.secrets) from None

    async def _pages(
        self, decode: Callable[[bytes], Page[Any]], path: str
    ) -> AsyncIterator[list[Any]]:
        query: dict[str, str] | None = {"limit": "100"}
        while query:
            page = await self._json(decode, "GET", self._url(path, **query))
            yield page.data
            asked, query = query, None
            if page.has_more and page.data:
                query = {"limit": "100", self._after: page.data[-1].id}
            elif cursor := (page.paging or {}).get("next_cursor"):
                query = {"cursor": str(cursor)}
            if query == asked:
                return

    async def _remove(self, *path: str) -> None:
        with suppress(NotFound):
            await self._json(_receipt, "DELETE", self._url(*path))


def _receipt(body: bytes) -> object:
    """A proxy's error page may come with a 200, so even an answer that we do not need is read."""
    return body and _object(body)


def reopened(file: BinaryIO) -> BinaryIO:
    """aiohttp closes the file that it sends, and we may have to send ours again."""
    copy = os.fdopen(os.dup(file.fileno()), "rb")
    copy.seek(0)
    return copy
