"""Ollama's own chat API. Unlike its /v1, it takes a context size and can refuse a long prompt."""

from typing import Any

from msgspec import Struct

from listen_async.llm.prices import Price
from listen_async.llm.request import Reply
from listen_async.llm.wire.base import (
    NoReply,
    Settings,
    Stream,
    Wire,
    decoder,
    given,
    new_reply,
    with_usage,
)


def _body(settings: Settings) -> dict[str, Any]:
    options = given(
        seed=settings.seed,
        num_predict=settings.cap,
        num_ctx=settings.context,
        # These are the defaults of Ollama's /v1, whose replies have the same cache keys.
        **{"temperature": 1.0, "top_p": 1.0} | settings.sampling,
    )
    return given(
        options=options,
        model=settings.model,
        think=False if settings.reasoning_effort == "none" else settings.reasoning_effort,
        format=settings.schema,
        truncate=False,  # or it drops the start of a long prompt
        shift=False,  # or it does so when the reply reaches the end of the context
        stream=settings.stream,
        messages=settings.messages({}),
    )


class _Message(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None


class _Chat(Struct, gc=False):
    """A whole reply, or one line of a stream."""

    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    model: Any = None
    error: Any = None


_decode = decoder(_Chat)


def _read(body: bytes, price: Price | None) -> Reply:
    chat = _decode(body)
    if chat.error or not chat.done:
        raise NoReply(body)
    return _reply(chat, chat.message or _Message(), price)


def _reply(chat: _Chat, message: _Message, price: Price | None) -> Reply:
    reply = new_reply(message.content or "", chat.done_reason, chat.model, message.thinking)
    if not chat.prompt_eval_count:
        return reply
    return with_usage(reply, price, read=chat.prompt_eval_count, written=chat.eval_count or 0)


class _Stream(Stream):
    framing = b""
    _last: _Chat | None = None

    def read_event(self, event: bytes) -> None:
        chat = _decode(event)
        if chat.error:
            raise NoReply(event)
        if chat.message:
            self.add(chat.message.content, chat.message.thinking)
        if chat.done:
            self._last = chat

    def whole(self, price: Price | None) -> Reply | None:
        message = _Message("".join(self.texts), "".join(self.thoughts))
        return _reply(self._last, message, price) if self._last else None


WIRE = Wire(_body, _read, _Stream)
