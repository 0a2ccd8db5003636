"""Requests, replies, and the key that ties one to the other.

A key has 32 bytes, in four parts:

- The source (8 bytes) stands for the address and the model. A recording leaves it out.
- The scope (4) stands for the model's settings, the seed and the scenario.
- The replicate's number (4).
- A digest (16) of everything that can change the reply, except the address.

The first three parts keep the replies of one replicate next to each other in the cache.
"""

import hashlib
from dataclasses import asdict
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from msgspec import Struct

from listen_async.axes import Sampling
from listen_async.llm.endpoint import Endpoint
from listen_async.options import options_of
from listen_async.prompt import PromptTemplate, estimate_tokens, token_density

SOURCE_BYTES = 8
# The output cap is left out because it is always sent, under a name that depends on the API.
SAMPLING = [name for name in options_of(Sampling) if name != "max_tokens"]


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
    cost_stated: bool = False  # whether the cost is the provider's own figure, not one from a price


class RequestTemplate:
    """What the requests of one prompt template share, so that it is computed only once."""

    def __init__(self, prompt: PromptTemplate, sampling: Sampling, scope: bytes, tail: str) -> None:
        # Holding the prompt itself would keep it alive as a weak key in `Scope`.
        self.kind, self.head, self.schema = prompt.kind, prompt.head, prompt.schema
        self.answer_tokens = prompt.answer_tokens
        self.sampling = sampling
        self.chosen = [name for name in SAMPLING if getattr(sampling, name) is not None]
        self.hasher = hashlib.sha256(scope + orjson.dumps([prompt.head, prompt.schema]))
        self.encoded: dict[Any, Any] = {}  # request bodies, which `Bodies` keeps here for reuse
        # Counting each prompt's tokens would cost more than the call, so one tail stands for all.
        self.head_tokens, self.density = estimate_tokens(self.head), token_density(tail[:8000])


class Request(Struct, gc=False):
    template: RequestTemplate
    tail: str
    key: bytes
    guessed_tokens: float  # of the whole prompt
    cut_off: int  # how often this question's reply has hit the output cap
    # The backend fills in the rest. With neither a reply nor an error, it was not answered.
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

    def lacks_setting(self, stored: Reply) -> bool:
        """Whether a stored reply was got without one of this request's sampling settings.

        Version 0.x left out a setting that the model refused, but kept it in the key.
        """
        sent = stored.sent or ""
        # A full record of what was sent has an output cap. An imported reply has no such record.
        return '"max_' in sent and not all(name in sent for name in self.template.chosen)


class Scope:
    """Makes the requests of one model, with one sampling, on one scenario."""

    def __init__(self, endpoint: Endpoint, sampling: Sampling, seed: int, scenario: str) -> None:
        # Unset options are left out, so that adding an option does not change existing keys.
        settings = {name: value for name, value in asdict(sampling).items() if value is not None}
        temperature = settings.pop("temperature", None)
        identity = [endpoint.name, settings | endpoint.model.identity, temperature, seed, scenario]
        self._digest = hashlib.sha256(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).digest()
        self._start = endpoint.source + self._digest[:4]
        self._sampling = sampling
        self._templates: WeakKeyDictionary[PromptTemplate, RequestTemplate] = WeakKeyDictionary()

    def prefix(self, replicate: int) -> bytes:
        """The bytes that every key of this replicate starts with."""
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
        guessed_tokens = template.head_tokens + template.density * len(tail)
        return Request(template, tail, key, guessed_tokens, cut_off)
