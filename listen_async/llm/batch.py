"""OpenAI's Batch JSONL, which Groq and `vllm run-batch` also take and give."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache as memoised
from pathlib import Path
from typing import Any, BinaryIO

import orjson
from msgspec import DecodeError, Raw, Struct, json

from listen_async.errors import BadInput
from listen_async.files import check_output, open_input
from listen_async.llm.bodies import Bodies
from listen_async.llm.cache import Cache
from listen_async.llm.prices import Price, look_up
from listen_async.llm.profile import Profile
from listen_async.llm.providers import PROVIDERS, Provider
from listen_async.llm.request import SOURCE_BYTES, Request
from listen_async.llm.wire import WIRES, NoReply

WIRE = WIRES["openai"]
_LINE = b'{"custom_id":"%s","method":"POST","url":"/v1/chat/completions","body":%s}\n'


def check_target(path: Path) -> None:
    check_output(path, rb'{"custom_id":"\w+","method"', "a file of requests")


def write_request(file: BinaryIO, request: Request, bodies: Bodies) -> None:
    """The id is the cache key, so that a reply finds its place with nothing else to go on."""
    file.write(_LINE % (request.key.hex().encode(), bodies.body(request, bodies.encoded(request))))


class _Response(Struct):
    status_code: int = 200
    body: Raw = Raw(b"null")


class _Result(Struct):
    custom_id: str
    response: _Response | None = None
    error: Any = None
    method: str | None = None  # only a request has one


@dataclass
class Imported:
    replies: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # lines by what went wrong


def import_results(cache: Cache, path: Path) -> Imported:
    """Keep the replies in a provider's output. Failed lines are exported again by the next run."""
    sources, imported = cache.sources(), Imported()

    @memoised
    def price(key: bytes) -> Price | None:
        source = sources.get(key, Profile(""))
        prefix, _, model_id = source.model.partition("/")
        return look_up(PROVIDERS.get(prefix, Provider()), model_id, source.price, batch=True)[0]

    readable = False
    with open_input(path) as file:
        for line in file:
            if line.isspace():
                continue
            try:
                result = json.decode(line.decode("utf-8-sig"), type=_Result)
            except (DecodeError, UnicodeDecodeError, RecursionError):
                imported.failures["not a line of batch output"] += 1
                continue
            if result.method:
                raise BadInput(f"{path} holds requests. Import the provider's output for them.")
            readable = True
            if not re.fullmatch("[0-9a-f]{64}", result.custom_id):
                imported.failures["not the answer to a request of ours"] += 1
                continue
            key, response = bytes.fromhex(result.custom_id), result.response or _Response(0)
            try:
                if response.status_code != 200 or result.error:
                    raise NoReply
                reply = WIRE.read(bytes(response.body), price(key[:SOURCE_BYTES]))
            except (DecodeError, NoReply):
                code = result.error.get("code") if isinstance(result.error, dict) else None
                imported.failures[str(code or f"HTTP {response.status_code} with no reply")] += 1
                continue
            reply.sent = orjson.dumps({"batch": True}).decode()
            cache.put(key, reply)
            imported.replies += 1
    if not readable:
        raise BadInput(f"{path} is neither a recording nor a provider's batch output.")
    return imported
