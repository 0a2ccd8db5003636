"""Anthropic's messages."""

from typing import Any

from msgspec import Struct, structs

from listen_async.llm.prices import Price
from listen_async.llm.request import Reply
from listen_async.llm.wire.base import (
    NO_DETAILS,
    Block,
    Details,
    NoReply,
    Settings,
    Stream,
    Wire,
    decoder,
    given,
    new_reply,
    text_of,
    with_usage,
)


def _body(settings: Settings) -> dict[str, Any]:
    output_format = settings.schema and {"type": "json_schema", "schema": settings.schema}
    return given(
        model=settings.model,
        max_tokens=settings.cap,
        **settings.sampling,
        service_tier=settings.service_tier,
        output_config=given(effort=settings.reasoning_effort, format=output_format) or None,
        stream=settings.stream or None,
        messages=settings.messages({"cache_control": {"type": "ephemeral"}}),
    )


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: Details | None = None


class _Message(Struct, gc=False):
    content: list[Block] | None
    stop_reason: str | None = None
    usage: _Usage | None = None
    model: Any = None


class _Delta(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    stop_reason: str | None = None


class _Event(Struct, gc=False):
    type: str = "error"
    message: _Message | None = None
    delta: _Delta | None = None
    content_block: _Delta | None = None
    usage: _Usage | None = None


_decode, _decode_event = decoder(_Message), decoder(_Event)


def _read(body: bytes, price: Price | None) -> Reply:
    return _reply(_decode(body), price)


def _reply(message: _Message, price: Price | None) -> Reply:
    reply = new_reply(text_of(message.content), message.stop_reason, message.model)
    if (usage := message.usage) is None:
        return reply
    cached, stored = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    return with_usage(
        reply,
        price,
        read=(usage.input_tokens or 0) + cached + stored,
        written=usage.output_tokens or 0,
        cached=cached,
        stored=stored,
        thought=(usage.output_tokens_details or NO_DETAILS).thinking_tokens or 0,
    )


class _Stream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message = _Message(None)
        self._done = False

    def read_event(self, event: bytes) -> None:
        if event == b"[DONE]":  # which some gateways add
            return
        found = _decode_event(event)
        delta = found.delta or found.content_block
        if found.type == "message_delta":
            self._message.stop_reason = delta.stop_reason if delta else None
            if found.usage:  # its counts are totals so far, and it may leave out the input's
                counts = given(**structs.asdict(found.usage))
                self._message.usage = structs.replace(self._message.usage or _Usage(), **counts)
        elif delta:
            self.add(delta.text, delta.thinking)
        elif found.message:
            self._message = found.message
        elif found.type == "message_stop":
            self._done = True
        elif found.type == "error":
            raise NoReply(event)

    def whole(self, price: Price | None) -> Reply | None:
        self._message.content = [Block(text="".join(self.texts))]
        return _reply(self._message, price) if self._done and self._message.stop_reason else None


WIRE = Wire(_body, _read, _Stream)
