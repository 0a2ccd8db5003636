"""Request bodies, with only the settings that the model accepts.

A setting that merely helps, such as a seed or a schema, is left out once it is refused. A setting
that the user chose is never left out, since the results would then claim what is not so.
"""

import re
import time
from typing import Any, NamedTuple

import orjson

from listen_async.axes import Sampling
from listen_async.errors import BadInput
from listen_async.llm.caps import Caps
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind, WrongRoute
from listen_async.llm.profile import Profile
from listen_async.llm.request import SAMPLING, Reply, Request, RequestTemplate
from listen_async.llm.tokens import PROMPT_CUT, cut_error
from listen_async.llm.wire import SEED, TAIL, WIRES, Settings

_MOST_CUT = 32  # replies in a row to a cut prompt, each paid for and of no use

# How an error names each setting. The first that was sent and is named is taken as the cause.
_MENTIONS = {
    **{name: rf"\b{name.replace('_', '_?')}\b" for name in reversed(SAMPLING)},
    "reasoning_effort": r"\b(reasoning.)?effort\b|support thinking|think value",
    "service_tier": r"service.tier",
    "schema": r"response_format|output_config|text\.format|schema|grammar",
    "prefix": r"prompt_cache|cache_control",
    "seed": r"\bseed\b",
    "max_tokens": r"max_tokens\W* is not supported.*max_completion_tokens",
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream(ing)?\b",
}
_NO_HOST = "handle the requested parameters"  # OpenRouter, which does not say which


class Encoded(NamedTuple):
    """A body as JSON, around the seed and the prompt's tail."""

    before_seed: bytes  # empty if there is no seed
    before_tail: bytes
    after_tail: bytes
    cap: int
    settings: frozenset[str]
    sent: str
    route: int  # its place in `Endpoint.routes`
    thinks: bool  # whether the model is expected to think before it answers


class Bodies:
    def __init__(self, endpoint: Endpoint, profile: Profile) -> None:
        self._endpoint, self._profile = endpoint, profile
        self._caps, self._refusals = Caps(endpoint, profile), profile.recent_refusals()
        self._wires = [route.wire for route in endpoint.routes]
        skips_chat = self._refusals.chat and "responses" in self._wires
        self._route = self._wires.index("responses") if skips_chat else 0
        refuses = endpoint.provider.refuses
        self._refused = {name for name in refuses if re.search(refuses[name], endpoint.model_id)}
        self._left_out = (self._refused - set(SAMPLING)) | self._refusals.optional
        self._cut_in_a_row = 0
        self._served: dict[str, None] = {}

    @property
    def thinks(self) -> bool:
        return self._caps.thinks

    @property
    def notes(self) -> list[str]:
        """What the user should hear when the job ends."""
        name, notes = self._endpoint.model.entry, []
        if len(self._served) > 1:
            notes.append(f"The replies of {name} came from {' and '.join(self._served)}.")
        if self._route and self._wires[0] == "ollama" and self._endpoint.model.context:
            notes.append(f"The server of {name} has no /api/chat, so it was not told --context.")
        return notes

    def check(self, sampling: Sampling) -> None:
        """Raise `BadInput`, before any call, for a setting that is known not to reach the model."""
        model = self._endpoint.model
        for name, value in _chosen(sampling).items():
            # A function gets only the prompt. A setting on its `Model` states what it does itself.
            unsent = model.function and getattr(model, name) is None
            # A model with fixed sampling still takes the value that it is fixed at.
            if unsent or (name in self._refused and value != 1):
                raise BadInput(f"{model.entry} takes no {name}. {_advice(name)}.")
            if name in model.extra_fields:
                raise BadInput(f"{_flag(name)} and --extra-body both set {name}. Give only one.")
        if error := self._refusals.sampling.get(self._sampling_key(sampling)):
            raise BadInput(f"{error} (This is remembered for a week; --no-cache asks again.)")

    def encoded(self, request: Request, cap: int | None = None) -> Encoded:
        """`cap` lowers the output cap, and never raises it."""
        template, full = request.template, self._caps.cap(request)
        if not cap or cap > full:
            cap = full
        state = self, cap, self._route, len(self._left_out)
        found: Encoded | None = template.encoded.get(state)
        if found is None:
            found = template.encoded[state] = self._encode(template, cap)
        return found

    def body(self, request: Request, encoded: Encoded) -> bytes:
        """This also marks the request with the route that the body is written for."""
        request.route = encoded.route
        seed = b"%d" % (int.from_bytes(request.key[-4:]) >> 1) if encoded.before_seed else b""
        tail = orjson.dumps(request.tail)[1:]
        return b"".join((encoded.before_seed, seed, encoded.before_tail, tail, encoded.after_tail))

    def expect(self, request: Request) -> tuple[float, float]:
        """The likely tokens in and out."""
        template = request.template
        stats = self._profile.stats(template.kind)
        return stats.expect(request.guessed_tokens, template.answer_tokens)

    def learn(self, request: Request, reply: Reply) -> None:
        """Learn from a reply that was paid for. Raises a fatal `Fault` if more would be wasted."""
        stats = self._profile.stats(request.template.kind)
        if stats.shows_cut(request, self._endpoint.context):
            reply.finish = PROMPT_CUT
            self._cut_in_a_row += 1
            if self._cut_in_a_row >= _MOST_CUT:
                raise Fault(Kind.FATAL, cut_error(request))
            return
        self._cut_in_a_row = 0
        stats.add(request.guessed_tokens, reply)
        self._caps.learn(reply)
        if reply.served_model and len(self._served) < 5:
            self._served[reply.served_model] = None

    def adapt(self, fault: Fault, request: Request, encoded: Encoded) -> bool:
        """Learn from a refused request. True if it would now be sent differently.

        Raises a fatal `Fault` if the model refuses a setting that the user chose.
        """
        if isinstance(fault, WrongRoute):
            if encoded.route + 1 == len(self._wires):
                raise Fault(Kind.FATAL, str(fault))
            self._route = max(self._route, encoded.route + 1)
            self._refusals.chat = self._wires[self._route] == "responses"
        elif fault.kind is Kind.INVALID and (name := _named(fault.said, encoded.settings)):
            self._refuse(name, fault, request.template)
        elif not self._caps.lower(fault.said, request, encoded.cap):
            return False
        self._refusals.learned = time.time()
        return True

    def _refuse(self, name: str, fault: Fault, template: RequestTemplate) -> None:
        certain = _NO_HOST not in fault.said
        if name in (*SAMPLING, "service_tier", "stream"):
            error = f"{self._endpoint.model.entry} refuses this {name}. {_advice(name)}. {fault}"
            if name in SAMPLING:
                self._refusals.sampling[self._sampling_key(template.sampling)] = error
                self._refusals.learned = time.time()
            raise Fault(Kind.FATAL, error)
        # A provider that balks at one schema may take the others.
        name = f"schema of {template.kind}" if name == "schema" else name
        self._left_out.add(name)
        if certain:
            self._refusals.optional.add(name)

    def _sampling_key(self, sampling: Sampling) -> str:
        """Whether one setting is taken can depend on the others, so a refusal is of them all."""
        return orjson.dumps([_chosen(sampling), self._endpoint.model.identity]).decode()

    def _encode(self, template: RequestTemplate, cap: int) -> Encoded:
        endpoint, wire = self._endpoint, self._wires[self._route]
        model, provider, sampling = endpoint.model, endpoint.provider, template.sampling
        cap_field = (
            "max_completion_tokens" if "max_tokens" in self._left_out else provider.cap_field
        )
        enforce = model.structured is not False and bool(template.schema)
        enforce = enforce and f"schema of {template.kind}" not in self._left_out
        marks = provider.marks_prefix and re.search(provider.marks_prefix, endpoint.model_id)
        optional = {
            "seed": wire in ("openai", "ollama") and "seed" not in model.extra_fields,
            "schema": enforce and not model.extra_fields & {"response_format", "format"},
            "prefix": marks and template.head.strip(),
            "stream": model.stream,
            "stream_options": model.stream and wire == "openai",
        }
        sent: dict[str, Any] = {cap_field: cap} | _chosen(sampling)
        sent |= {k: True for k, wanted in optional.items() if wanted and k not in self._left_out}
        sent |= {"service_tier": model.service_tier} if model.service_tier else {}
        schema = template.schema if provider.schema_lengths else _unbounded(template.schema)
        settings = Settings(
            model=endpoint.model_id,
            head=template.head,
            cap=cap,
            cap_field=cap_field,
            seed=SEED if "seed" in sent else None,
            sampling={k: v for k, v in _chosen(sampling).items() if k != "reasoning_effort"},
            reasoning_effort=sampling.reasoning_effort,
            schema=schema if "schema" in sent else None,
            prefix="prefix" in sent,
            stream="stream" in sent,
            stream_usage="stream_options" in sent,
            service_tier=model.service_tier,
            context=model.context,
        )
        body = WIRES[wire].body(settings)
        body = _merged(body, provider.with_sampling if _chosen(sampling) else {})
        whole = orjson.dumps(_merged(body, model.extra_body or {}))
        before, _, after = whole.rpartition(orjson.dumps(TAIL)[1:])
        start, middle = before.split(orjson.dumps(SEED), 1) if "seed" in sent else (b"", before)
        record = orjson.dumps(sent).decode()
        thinks = self.thinks or sampling.reasoning_effort not in (None, "none")
        return Encoded(start, middle, after, cap, frozenset(sent), record, self._route, thinks)


def _chosen(sampling: Sampling) -> dict[str, Any]:
    return {name: value for name in SAMPLING if (value := getattr(sampling, name)) is not None}


def _named(complaint: str, sent: frozenset[str]) -> str | None:
    """The setting that an error complains of."""
    if _NO_HOST in complaint:
        suspects = ["seed", "schema", *SAMPLING]
    else:
        suspects = [name for name, words in _MENTIONS.items() if re.search(words, complaint, re.I)]
    return next((name for name in suspects if name in sent), None)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _advice(name: str) -> str:
    if name == "stream":  # `latency` streams unless it is told not to
        return "Give --no-stream"
    flag = _flag(name)
    unset = f", or give `{flag} default` where a study or sweep file sets it"
    return f"Leave out {flag}{unset if name in SAMPLING else ''}"


def _merged(body: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """With the extra fields. An object that both have gets the fields of both."""
    both = [k for k, v in extra.items() if isinstance(v, dict) and isinstance(body.get(k), dict)]
    return body | extra | {name: body[name] | extra[name] for name in both}


def _unbounded(schema: Any) -> Any:
    """The schema without `maxLength`, which hosted providers refuse."""
    if isinstance(schema, dict):
        bound = isinstance(schema.get("maxLength"), int)
        return {k: _unbounded(v) for k, v in schema.items() if not (bound and k == "maxLength")}
    return [_unbounded(part) for part in schema] if isinstance(schema, list) else schema
