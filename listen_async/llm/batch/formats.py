"""The lines of batch files, in OpenAI's format and in Anthropic's.

A line's id is the request's cache key, so a reply can be cached with no other record.
"""

import re
from collections.abc import Callable
from typing import Any, BinaryIO, Literal

import orjson
from msgspec import Raw, Struct
from msgspec.structs import replace

from listen_async.llm.calls import filtered_reply
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind, classify, rejected_reply
from listen_async.llm.prices import Price
from listen_async.llm.request import Reply
from listen_async.llm.wire import WIRES, NoReply
from listen_async.llm.wire.base import decoder


class Format(Struct, frozen=True):
    """How a provider wants a file of requests, and how large it may be."""

    line: bytes  # with gaps for the id and the body
    route: str = ""  # the API that answers each line
    most_lines: int = 50_000
    most_bytes: int = 200_000_000
    start: bytes = b""
    separator: bytes = b"\n"
    end: bytes = b"\n"

    def as_lines(self) -> "Format":
        """With one request to a line and nothing around them."""
        return replace(self, start=b"", separator=b"\n", end=b"\n")


_ANTHROPIC = Format(
    b'{"custom_id":"%s","params":%s}',
    most_lines=100_000,
    most_bytes=256_000_000,
    start=b'{"requests":[\n',
    separator=b",\n",
    end=b"\n]}\n",
)
_GROQ_BYTES = 100_000_000
START = rb'(\{"requests":\[\n)?\{"custom_id":"\w+","(method|params)"'  # of any file that we write


def formats_of(endpoint: Endpoint) -> list[Format]:
    """One for each of `endpoint.routes`, since a model may turn out to need the Responses API."""
    return [_format(endpoint, route.wire) for route in endpoint.routes]


def _format(endpoint: Endpoint, wire: str) -> Format:
    if wire == "anthropic":
        return _ANTHROPIC
    route = "/v1/responses" if wire == "responses" else "/v1/chat/completions"
    line = b'{"custom_id":"%s","method":"POST","url":"' + route.encode() + b'","body":%s}'
    if endpoint.name.startswith("groq/"):
        return Format(line, route, most_bytes=_GROQ_BYTES)
    return Format(line, route)


class Writer:
    """Writes one file of requests, up to its format's limits."""

    def __init__(self, file: BinaryIO, file_format: Format) -> None:
        self.file, self._format = file, file_format
        self.lines = 0
        self.size = file.write(file_format.start) + len(file_format.end)

    def add(self, key: bytes, body: bytes) -> bool:
        """False if the file is full. The first request is always taken."""
        line = self._format.line % (key.hex().encode(), body)
        if self.lines:
            line = self._format.separator + line
            too_large = self.size + len(line) > self._format.most_bytes
            if too_large or self.lines >= self._format.most_lines:
                return False
        self.size += self.file.write(line)
        self.lines += 1
        return True

    def finish(self) -> None:
        self.file.write(self._format.end)
        self.file.flush()


class Result(Struct, gc=False):
    """One line of a provider's output. With neither reply nor fault, the request was not run."""

    key: bytes
    reply: Reply | None = None
    fault: Fault | None = None
    billed: bool = False  # whether the provider counts it as a success
    cause: str = ""  # why there is no reply


class BadLine(ValueError):
    """A line that is not the result of a request of ours."""

    def __init__(self, kind: Literal["unreadable", "request", "foreign"]) -> None:
        super().__init__(kind)
        self.kind = kind


class _Response(Struct, gc=False):
    status_code: int = 200
    body: Raw = Raw(b"null")


class _Outcome(Struct, gc=False):
    type: str
    message: Raw = Raw(b"null")
    error: Any = None


class _Line(Struct, gc=False):
    custom_id: str
    response: _Response | None = None  # OpenAI's
    error: Any = None
    result: _Outcome | None = None  # Anthropic's
    method: str | None = None  # only requests have these two
    params: Raw = Raw()


class _Shape(Struct, gc=False):
    """A line does not say which of OpenAI's APIs answered it. Only Responses has this field."""

    output: Raw = Raw()


_decode, _shape = decoder(_Line), decoder(_Shape)
_KEY = re.compile("[0-9a-f]{64}")
_NOT_RUN = re.compile("expired|cancel")
# A line may name its error and give no HTTP status. These are the statuses that names stand for.
_STATUSES = {
    "invalid|unsupported|context": 400,
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "not_found": 404,
    "too_large": 413,
    "rate_limit": 429,
    "overloaded": 529,
}


def read_result(
    text: bytes, price_of: Callable[[bytes], Price | None], secrets: list[str]
) -> Result:
    """`price_of` is given the request's key. Raises `BadLine`."""
    try:
        line = _decode(text)
    except NoReply:
        raise BadLine("unreadable") from None
    if line.method or len(line.params):
        raise BadLine("request")
    if not _KEY.fullmatch(line.custom_id):
        raise BadLine("foreign")
    key, response, error = bytes.fromhex(line.custom_id), line.response, line.error
    if outcome := line.result:
        response = _Response(200, outcome.message) if outcome.type == "succeeded" else None
        error = outcome.error or {"code": outcome.type}
    if response and response.status_code == 200 and (outcome or not error):
        return _answered(key, bytes(response.body), bool(outcome), price_of(key), secrets)

    body = bytes(response.body) if response else b""
    if b"error" not in body and error:
        error = error.get("error", error) if isinstance(error, dict) else error
        body = orjson.dumps({"error": error})
    name = str(error.get("code") or error.get("type")) if isinstance(error, dict) else ""
    if _NOT_RUN.search(name):
        return Result(key, cause=name)
    if rejected := rejected_reply(body):
        rejected.cost_usd = 0.0 if price_of(key) else None  # see `Usage.charge`
        return Result(key, rejected)
    status = next((_STATUSES[words] for words in _STATUSES if re.search(words, name)), 500)
    if response and response.status_code >= 400:
        status = response.status_code
    fault = classify(status, {}, body, secrets)
    if fault.kind is Kind.FILTERED:
        return Result(key, filtered_reply())
    return Result(key, fault=fault, cause=str(fault))


def _answered(
    key: bytes, body: bytes, is_anthropic: bool, price: Price | None, secrets: list[str]
) -> Result:
    try:
        wire = "anthropic" if is_anthropic else "responses" if _shape(body).output else "openai"
        return Result(key, WIRES[wire].read(body, price), billed=True)
    except NoReply:
        fault = classify(200, {}, body, secrets)
        return Result(key, fault=fault, billed=True, cause=str(fault))
