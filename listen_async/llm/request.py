"""Requests, replies, and the key that ties one to the other.

A key is 32 bytes: the source (8: address and model), the scope (4), the replicate (4) and a
digest (16) of all that can change the reply but the address. Its start keeps a replicate's
replies side by side in the cache. A recording leaves the source out.
"""

import hashlib
from dataclasses import asdict
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from msgspec import Struct

from listen_async.axes import Sampling
from listen_async.llm.endpoint import Endpoint
from listen_async.prompt import PromptTemplate, estimate_tokens, token_density

SOURCE_BYTES = 8


class Reply(Struct, array_like=True, gc=False):
    """Stored in the cache as an array in this order, so a new field goes last, with a default."""

    text: str
    finish: str = "stop"  # or length, refusal, or the provider's own word
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    latency_s: float | None = None
    sent: str | None = None  # JSON: the settings that went with the request
    served_model: str | None = None  # the name that the server reported
    ttft_s: float | None = None  # time to the first token, where the reply was streamed
    started: float | None = None  # when the request was sent, in seconds since 1970
    in_flight: int | None = None  # requests to this model at that moment, this one included
    failed_s: float | None = None  # spent on the attempts that failed before this one
    first_answer_s: float | None = None  # time to the first token after any thinking, if streamed
    last_token_s: float | None = None  # time to the last token, if streamed


class RequestTemplate:
    """All that the requests of one prompt share, worked out once."""

    def __init__(self, prompt: PromptTemplate, sampling: Sampling, scope: bytes, tail: str) -> None:
        # The prompt's fields and not the prompt, so that it can be freed.
        self.kind, self.head, self.schema = prompt.kind, prompt.head, prompt.schema
        self.answer_tokens = prompt.answer_tokens
        self.sampling = sampling
        self.hasher = hashlib.sha256(scope + orjson.dumps([prompt.head, prompt.schema]))
        self.encoded: dict[Any, Any] = {}  # for whoever sends it
        self._sample = tail[:8000]

    @cached_property
    def head_tokens(self) -> int:
        return estimate_tokens(self.head)

    @cached_property
    def _density(self) -> float:
        return token_density(self._sample)

    def guess(self, tail: str) -> float:
        """About how many tokens the prompt has. Counting each would cost more than the call."""
        return self.head_tokens + self._density * len(tail)


class Request(Struct, gc=False):
    template: RequestTemplate
    tail: str
    key: bytes
    cut_off: int  # how often this question's reply has hit the output cap
    # Filled in by whoever answers it. With neither reply nor error, it was not answered.
    reply: Reply | None = None
    error: str | None = None
    cached: bool = False
    attempts: int = 0
    queued_s: float = 0.0
    route: int = 0  # the place in `Endpoint.routes` that its body is written for
    highest_cap: int | None = None  # set when the provider has refused a higher output cap

    @property
    def prompt(self) -> str:
        return self.template.head + self.tail


class Scope:
    """Makes the requests of one model, with one sampling, on one scenario."""

    def __init__(self, endpoint: Endpoint, sampling: Sampling, seed: int, scenario: str) -> None:
        # Only what is set, so that a new option leaves older keys as they are.
        settings = {name: value for name, value in asdict(sampling).items() if value is not None}
        temperature = settings.pop("temperature", None)
        identity = [endpoint.name, settings | endpoint.model.identity, temperature, seed, scenario]
        self._digest = hashlib.sha256(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).digest()
        self._start = endpoint.source + self._digest[:4]
        self._sampling = sampling
        self._templates: WeakKeyDictionary[PromptTemplate, RequestTemplate] = WeakKeyDictionary()

    def prefix(self, replicate: int) -> bytes:
        """How the keys of a replicate begin."""
        return self._start + replicate.to_bytes(4)

    def request(
        self, replicate: int, prompt: PromptTemplate, tail: str, step: int, reask: int, cut_off: int
    ) -> Request:
        template = self._templates.get(prompt)
        if template is None:
            template = self._templates[prompt] = RequestTemplate(
                prompt, self._sampling, self._digest, tail
            )
        hasher = template.hasher.copy()
        hasher.update(f"{replicate} {step} {reask} {tail}".encode())
        key = self._start + replicate.to_bytes(4) + hasher.digest()[:16]
        return Request(template, tail, key, cut_off)
