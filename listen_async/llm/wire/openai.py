"""OpenAI's chat completions, which most providers and servers also speak."""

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

PREFIX_OPTIONS = {"mode": "explicit"}
PREFIX_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def _body(settings: Settings) -> dict[str, Any]:
    schema = {"name": "answer", "strict": True, "schema": settings.schema}
    return given(
        seed=settings.seed,
        model=settings.model,
        **{settings.cap_field: settings.cap},
        reasoning_effort=settings.reasoning_effort,
        **settings.sampling,
        service_tier=settings.service_tier,
        response_format=settings.schema and {"type": "json_schema", "json_schema": schema},
        prompt_cache_options=PREFIX_OPTIONS if settings.prefix else None,
        stream=settings.stream or None,
        stream_options={"include_usage": True} if settings.stream_usage else None,
        messages=settings.messages(PREFIX_MARK),
    )


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None
    # OpenRouter's own bill. An odd value must not spoil the reply.
    cost: Any = None
    is_byok: Any = None
    cost_details: Any = None


class _Message(Struct, gc=False):
    content: str | list[Block] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(Struct, gc=False):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Groq(Struct, gc=False):
    usage: _Usage | None = None
    error: Any = None


class _Completion(Struct, gc=False):
    """A whole reply, or one chunk of a stream."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: Any = None
    service_tier: Any = None
    error: Any = None
    x_groq: _Groq | None = None


_decode = decoder(_Completion)
_NO_CHOICE, _NO_MESSAGE = _Choice(), _Message()


def _read(body: bytes, price: Price | None) -> Reply:
    completion = _decode(body)
    choice = completion.choices[0] if completion.choices else _NO_CHOICE
    failed = completion.error or choice.error or choice.finish_reason == "error"
    if failed or (completion.choices is None and completion.usage is None):
        raise NoReply(body)
    return _reply(completion, choice.message or _NO_MESSAGE, choice.finish_reason, price)


def _reply(
    completion: _Completion, message: _Message, reason: str | None, price: Price | None
) -> Reply:
    text = message.content if isinstance(message.content, str) else text_of(message.content)
    if message.refusal:
        text, reason = message.refusal, "refusal"
    thinking = message.reasoning or message.reasoning_content
    reply, usage = new_reply(text, reason, completion.model, thinking), completion.usage
    if usage is None or not usage.prompt_tokens:
        return reply

    read, stated = usage.prompt_tokens, usage.completion_tokens or 0
    # Gemini counts its thinking in the total alone.
    written = max(stated, (usage.total_tokens or 0) - read)
    thought = (usage.completion_tokens_details or NO_DETAILS).reasoning_tokens or written - stated
    prefix = usage.prompt_tokens_details or NO_DETAILS
    if price and completion.service_tier:
        price = price.served_at(completion.service_tier)
    with_usage(
        reply,
        price,
        read=read,
        written=written,
        cached=prefix.cached_tokens or 0,
        stored=prefix.cache_write_tokens or 0,
        thought=thought,
    )
    if usage.cost is not None or usage.is_byok:
        reply.cost_usd = _stated_cost(usage, reply.cost_usd)
        reply.cost_stated = _dollars(usage.cost) is not None or bool(usage.is_byok)
    return reply


def _stated_cost(usage: _Usage, listed: float | None) -> float | None:
    charged = _dollars(usage.cost)
    if not usage.is_byok:
        return listed if charged is None else charged
    # With the user's own key behind it, OpenRouter charges a fee and the provider bills the rest.
    details = usage.cost_details if isinstance(usage.cost_details, dict) else {}
    upstream = _dollars(details.get("upstream_inference_cost")) or listed
    return None if upstream is None else upstream + (charged or 0)


def _dollars(value: Any) -> float | None:
    return value if type(value) in (int, float) and value >= 0 else None


class _Stream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._summary = _Completion()
        self._reason: str | None = None
        self._refused = self._done = False

    def read_event(self, event: bytes) -> None:
        if event == b"[DONE]":
            self._done = True
            return
        chunk = _decode(event)
        choice, groq = chunk.choices[0] if chunk.choices else _NO_CHOICE, chunk.x_groq
        if chunk.error or choice.error or (groq and groq.error):
            raise NoReply(event)
        if delta := choice.delta:
            text, thought = delta.content, delta.reasoning or delta.reasoning_content
            if isinstance(text, list):  # Mistral, which sends its thinking as blocks
                thought = " " if any(block.type == "thinking" for block in text) else None
                text = text_of(text)
            if delta.refusal:
                text, self._refused = delta.refusal, True
            self.add(text, thought if isinstance(thought, str) else None)
        usage = chunk.usage or (groq and groq.usage)
        if choice.finish_reason or usage:
            if choice.finish_reason == "error":
                raise NoReply(event)
            summary, self._reason = self._summary, choice.finish_reason or self._reason
            summary.usage = usage or summary.usage  # some servers send a running count
            summary.model = chunk.model or summary.model
            summary.service_tier = chunk.service_tier or summary.service_tier

    def whole(self, price: Price | None) -> Reply | None:
        # Servers leave out any one of these three signs of the end, but a broken stream has fewer.
        signs = self._reason, self._done, self._summary.usage
        if sum(map(bool, signs)) < 2 or not (self._reason or self.texts):
            return None
        message = _Message("".join(self.texts), reasoning="".join(self.thoughts))
        return _reply(self._summary, message, "refusal" if self._refused else self._reason, price)


WIRE = Wire(_body, _read, _Stream)
