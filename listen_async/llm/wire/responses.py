"""OpenAI's Responses API, for the models that have no chat completions."""

from typing import Any

from msgspec import Struct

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
from listen_async.llm.wire.openai import PREFIX_MARK, PREFIX_OPTIONS

_THINKING = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")
_ENDS = ("response.completed", "response.incomplete")


def _body(settings: Settings) -> dict[str, Any]:
    schema = {"type": "json_schema", "name": "answer", "strict": True, "schema": settings.schema}
    messages = settings.messages(PREFIX_MARK, "input_text")
    return given(
        model=settings.model,
        max_output_tokens=settings.cap,
        store=False,  # or the provider keeps the user's table
        reasoning=given(effort=settings.reasoning_effort) or None,
        **settings.sampling,
        service_tier=settings.service_tier,
        text=settings.schema and {"format": schema},
        prompt_cache_options=PREFIX_OPTIONS if settings.prefix else None,
        stream=settings.stream or None,
        input=messages if settings.prefix else messages[0]["content"],
    )


class _Usage(Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: Details | None = None
    output_tokens_details: Details | None = None


class _Item(Struct, gc=False):
    type: str = ""
    content: list[Block] | None = None


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    output: list[_Item] | None = None
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None
    model: Any = None
    service_tier: Any = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = "error"
    delta: Any = None
    response: _Response | None = None


_decode, _decode_event = decoder(_Response), decoder(_Event)


def _read(body: bytes, price: Price | None) -> Reply:
    response = _decode(body)
    ended = response.status in (None, "completed", "incomplete")
    if response.error or response.output is None or not ended:
        raise NoReply(body)
    return _reply(response, price)


def _reply(response: _Response, price: Price | None) -> Reply:
    messages = [item for item in response.output or () if item.type == "message"]
    blocks = [block for message in messages for block in message.content or ()]
    text, reason = text_of(blocks, "output_text"), None
    if refusal := "".join(block.refusal for block in blocks):
        text, reason = refusal, "refusal"
    elif response.status == "incomplete":
        filtered = response.incomplete_details == _Incomplete("content_filter")
        reason = "refusal" if filtered else "length"
    reply = new_reply(text, reason, response.model)
    if (usage := response.usage) is None:
        return reply
    prefix = usage.input_tokens_details or NO_DETAILS
    return with_usage(
        reply,
        price and price.served_at(response.service_tier),
        read=usage.input_tokens,
        written=usage.output_tokens,
        cached=prefix.cached_tokens or 0,
        stored=prefix.cache_write_tokens or 0,
        thought=(usage.output_tokens_details or NO_DETAILS).reasoning_tokens or 0,
    )


class _Stream(Stream):
    _response: _Response | None = None

    def read_event(self, event: bytes) -> None:
        if event == b"[DONE]":  # which some gateways add
            return
        found = _decode_event(event)
        if isinstance(found.delta, str):
            if found.type in ("response.output_text.delta", "response.refusal.delta"):
                self.add(found.delta)
            elif found.type in _THINKING:
                self.add(None, found.delta)
        elif found.type in _ENDS:
            self._response = found.response
        elif found.type in ("error", "response.failed"):
            raise NoReply(event)

    def whole(self, price: Price | None) -> Reply | None:
        if self._response is None:
            return None
        reply = _reply(self._response, price)
        reply.text = reply.text or "".join(self.texts)
        return reply


WIRE = Wire(_body, _read, _Stream)
