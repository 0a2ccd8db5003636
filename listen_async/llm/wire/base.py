"""What all wire formats share."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import Any, TypeVar

from msgspec import DecodeError, Struct, json

from listen_async.llm.prices import Price
from listen_async.llm.request import Reply
from listen_async.thinking import answer_start, ends_in_answer

T = TypeVar("T")

# A body is encoded once for many requests, with these in place of the two parts that differ.
SEED, TAIL = "\0seed", "\0tail"

_SURROGATES = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_FINISH = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "schema_enforcement_failed": "refusal",
}


class NoReply(ValueError):
    """A body, or an event of a stream, that reports an error or is not a reply at all."""

    def __init__(self, body: bytes = b"") -> None:
        super().__init__()
        self.body = body


class Settings(Struct, frozen=True, kw_only=True):
    """What a request says, in no API's spelling. None means that it is not sent."""

    model: str
    head: str  # the start of the prompt, which many requests share
    cap: int
    cap_field: str
    seed: str | None
    sampling: dict[str, Any]  # the settings that every API spells as we do, such as temperature
    reasoning_effort: str | None
    schema: dict[str, Any] | None
    prefix: bool  # whether to mark the head for the provider's prefix cache
    stream: bool
    stream_usage: bool
    service_tier: str | None
    context: int | None

    def messages(self, mark: dict[str, Any], block_type: str = "text") -> list[dict[str, Any]]:
        """The prompt as one message, with `mark` on its head if that is to be cached."""
        blocks = [
            {"type": block_type, "text": self.head} | mark,
            {"type": block_type, "text": TAIL},
        ]
        return [{"role": "user", "content": blocks if self.prefix else self.head + TAIL}]


class Stream(ABC):
    """Gathers one streamed reply. A subclass reads its API's events."""

    framing = b"data:"  # how a line that holds an event begins

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.first_token_s: float | None = None
        self._last_token_s: float | None = None
        self._times: list[float] = []  # of each of `texts`
        self._partial_line = b""
        self._now = 0.0

    @abstractmethod
    def read_event(self, event: bytes) -> None:
        """Raises `NoReply` for an error."""

    @abstractmethod
    def whole(self, price: Price | None) -> Reply | None:
        """The reply, or None if the stream ended before it did."""

    def feed(self, data: bytes, seconds: float) -> None:
        """Take the bytes that arrived so many seconds after the request was sent."""
        self._now, framing = seconds, self.framing
        lines = (self._partial_line + data).split(b"\n")
        self._partial_line = lines.pop()
        for line in lines:
            if line and line.startswith(framing) and (event := line[len(framing) :].strip()):
                self.read_event(event)

    def add(self, text: str | None, thought: str | None = None) -> None:
        """Note an event's tokens. One that holds none, such as a bare role, is not timed."""
        if text:
            self.texts.append(text)
            self._times.append(self._now)
        if thought:
            self.thoughts.append(thought)
        elif not text:
            return
        if self.first_token_s is None:
            self.first_token_s = self._now
        self._last_token_s = self._now

    def reply(self, price: Price | None) -> Reply:
        """Call it when the stream has ended. Raises `NoReply` if it ended early."""
        self.feed(b"\n", self._now)
        if (reply := self.whole(price)) is None:
            raise NoReply
        reply.ttft_s, reply.last_token_s = self.first_token_s, self._last_token_s
        if (start := answer_start("".join(self.texts))) is not None:
            ends = list(accumulate(map(len, self.texts)))
            reply.first_answer_s = self._times[bisect_right(ends, start)]
        return reply


class Wire(Struct, frozen=True):
    body: Callable[[Settings], dict[str, Any]]  # with SEED before TAIL, and TAIL in the last text
    read: Callable[[bytes, Price | None], Reply]  # raises NoReply
    stream: Callable[[], Stream]


class Details(Struct, gc=False):
    """The breakdown of a token count."""

    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    thinking_tokens: int | None = None


class Block(Struct, gc=False):
    """A part of a message's content."""

    type: str = "text"
    text: str = ""
    refusal: str = ""


NO_DETAILS = Details()


def decoder(shape: type[T]) -> Callable[[bytes], T]:
    """A function that reads JSON of this shape, or raises `NoReply`."""
    strictly = json.Decoder(shape, strict=False).decode

    def decode(body: bytes) -> T:
        try:
            return strictly(body)
        except (DecodeError, UnicodeDecodeError, RecursionError):
            pass
        # A model can stop in the middle of an emoji, which is no reason to pay for a reply again.
        mended = _SURROGATES.sub(lambda found: found[1] or rb"\ufffd", body)
        try:
            return strictly(mended.decode(errors="replace"))
        except (DecodeError, RecursionError):
            raise NoReply(body) from None

    return decode


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def text_of(blocks: list[Block] | None, block_type: str = "text") -> str:
    return "".join([block.text for block in blocks or () if block.type == block_type])


def new_reply(text: str, reason: str | None, model: object, thinking: object = None) -> Reply:
    """A reply without its usage. `reason` is the API's word for why the text ended."""
    finish = _FINISH.get(reason, reason) if reason else "stop"
    if finish.startswith("content_filter"):
        finish = "refusal"
    # A server that waits in vain for the end of the thinking files the answer as thinking too.
    misfiled = thinking and finish == "stop" and not text.strip()
    if misfiled and isinstance(thinking, str) and ends_in_answer(thinking):
        text = thinking
    return Reply(text, finish, served_model=model if model and isinstance(model, str) else None)


def with_usage(
    reply: Reply,
    price: Price | None,
    *,
    read: int,
    written: int,
    cached: int = 0,
    stored: int = 0,
    thought: int = 0,
) -> Reply:
    """`read` includes `cached` and `stored`, and `written` includes `thought`."""
    reply.input_tokens, reply.cached_tokens = read, cached
    reply.output_tokens, reply.reasoning_tokens = written, thought
    reply.cost_usd = price.cost(read, written, cached, stored) if price else None
    return reply
