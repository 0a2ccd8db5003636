"""Request bodies, with only the settings that the model accepts."""

import re
from typing import Any, NamedTuple

import orjson

from listen_async.axes import Sampling
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.profile import Profile
from listen_async.llm.providers import THINKERS
from listen_async.llm.request import Reply, Request, RequestTemplate
from listen_async.llm.tokens import PROMPT_CUT, cut_error
from listen_async.llm.wire import WIRES

_THINKING_TOKENS = 4096
_LONGEST_TOKENS = 16_000
_MOST_CUT = 32  # replies in a row to a cut prompt, each paid for and of no use
_GAP = "\0tail"

# How a 400 names each setting that we can do without.
_MENTIONS = {
    "schema": re.compile(r"response_format|json_schema|output_config|schema|grammar", re.I),
    "prefix": re.compile(r"prompt_cache|cache_control"),
    "seed": re.compile(r"\bseed\b"),
    "max_tokens": re.compile(r"max_tokens.*max_completion_tokens"),
}
# These change what is measured, so one that is merely out of range must fail instead.
_SAMPLING = ("top_p", "temperature", "reasoning_effort")
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|does not support|unknown|unrecognized|not permitted|not allowed"
    r"|deprecated|cannot both|only the default",
    re.I,
)


class Encoded(NamedTuple):
    """A body as JSON, around the prompt's tail."""

    before: bytes
    after: bytes
    cap: int
    settings: frozenset[str]
    sent: str


class Bodies:
    def __init__(self, endpoint: Endpoint, profile: Profile) -> None:
        self._endpoint = endpoint
        self._profile = profile
        self._wire = WIRES[endpoint.provider.wire]
        self._cut_in_a_row = 0
        refuses = endpoint.provider.refuses
        self.refused = {name for name in refuses if re.search(refuses[name], endpoint.model_id)}
        self.unsent: set[str] = set()  # those of the user's settings that were left out
        self.thinks = bool(THINKERS.search(endpoint.model_id))

    def encoded(self, request: Request) -> Encoded:
        template = request.template
        state = request.cut_off, self.thinks, len(self.refused)
        if state not in template.encoded:
            template.encoded[state] = self._encode(template, request.cut_off)
        found: Encoded = template.encoded[state]
        return found

    def body(self, request: Request, encoded: Encoded) -> bytes:
        seeded = "seed" in encoded.settings
        start = b'{"seed":%d,' % (int.from_bytes(request.key[-4:]) >> 1) if seeded else b"{"
        return b"".join((start, encoded.before, orjson.dumps(request.tail)[1:], encoded.after))

    @property
    def notes(self) -> list[str]:
        """What the user should hear when the job ends."""
        name = self._endpoint.name
        return [f"{name} does not take {setting}, so it was not sent." for setting in self.unsent]

    def check(self, sampling: Sampling) -> None:
        """Raise `BadInput`, before any call, for a setting that is known not to reach the model."""

    def expect(self, request: Request) -> tuple[float, float]:
        """The likely tokens in and out."""
        template = request.template
        stats = self._profile.stats(template.kind)
        return stats.expect(template.guess(request.tail), template.answer_tokens)

    def learn(self, request: Request, reply: Reply) -> None:
        """Learn from a reply that was paid for. Raises a fatal `Fault` if more would be wasted."""
        stats = self._profile.stats(request.template.kind)
        guess = request.template.guess(request.tail)
        if stats.shows_cut(request, guess, self._endpoint.context):
            reply.finish = PROMPT_CUT
            self._cut_in_a_row += 1
            if self._cut_in_a_row >= _MOST_CUT:
                raise Fault(Kind.FATAL, cut_error(request))
            return
        self._cut_in_a_row = 0
        stats.add(guess, reply)
        if reply.finish == "length" and (not reply.text or "<think>" in reply.text):
            self.thinks = True

    def adapt(self, fault: Fault, request: Request, encoded: Encoded) -> bool:
        """Learn from a refused request. True if it would now be sent differently."""
        complaint = str(fault)
        named = [name for name, mention in _MENTIONS.items() if mention.search(complaint)]
        if _UNSUPPORTED.search(complaint):
            named += [name for name in _SAMPLING if name in complaint]
        for name in named:
            if name in encoded.settings:
                # A provider that balks at one schema may take the others.
                self.refused.add(f"schema of {request.template.kind}" if name == "schema" else name)
                return True
        return False

    def _encode(self, template: RequestTemplate, cut_off: int) -> Encoded:
        model, provider = self._endpoint.model, self._endpoint.provider
        room = template.answer_tokens + _THINKING_TOKENS * self.thinks
        cap = template.sampling.max_tokens or max(room, min(room * 4**cut_off, _LONGEST_TOKENS))
        cap_field = "max_completion_tokens" if "max_tokens" in self.refused else provider.cap_field
        enforce = model.structured is not False and f"schema of {template.kind}" not in self.refused
        marks = provider.marks_prefix and re.search(provider.marks_prefix, self._endpoint.model_id)
        wanted: dict[str, Any] = {
            cap_field: cap,
            **{name: getattr(template.sampling, name) for name in reversed(_SAMPLING)},
            "seed": True,
            "schema": True if enforce and template.schema else None,
            "prefix": True if marks and template.head.strip() else None,
        }
        sent = {k: v for k, v in wanted.items() if v is not None and k not in self.refused}
        self.unsent |= {name for name in _SAMPLING if wanted[name] is not None} - sent.keys()

        body = {"model": self._endpoint.model_id} | {k: v for k, v in sent.items() if v is not True}
        if "schema" in sent and template.schema:
            schema = template.schema if provider.schema_lengths else _unbounded(template.schema)
            body |= self._wire.schema(schema)
        content: Any = template.head + _GAP
        if "prefix" in sent:
            body |= self._wire.prefix_fields
            fixed = {"type": "text", "text": template.head} | self._wire.prefix_mark
            content = [fixed, {"type": "text", "text": _GAP}]
        whole = orjson.dumps(body | {"messages": [{"role": "user", "content": content}]})
        before, _, after = whole.rpartition(orjson.dumps(_GAP)[1:])
        return Encoded(before[1:], after, cap, frozenset(sent), orjson.dumps(sent).decode())


def _unbounded(schema: Any) -> Any:
    """The schema without `maxLength`, which hosted providers refuse."""
    if isinstance(schema, dict):
        bound = isinstance(schema.get("maxLength"), int)
        return {k: _unbounded(v) for k, v in schema.items() if not (bound and k == "maxLength")}
    return [_unbounded(part) for part in schema] if isinstance(schema, list) else schema
