"""A model's URL, API key and price, and the secrets that must stay out of messages and files."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson

from listen_async.errors import BadInput
from listen_async.llm.identity import identify
from listen_async.llm.model import SIMULATED, Model
from listen_async.llm.prices import Price, look_up
from listen_async.llm.providers import PROVIDERS, THINKERS, Provider
from listen_async.validation import suggest

_OLLAMA_PORT = 11434
_THINKING_S = 600  # as long as OpenAI's and Anthropic's own clients wait
_FLEX_S = 900  # as OpenAI advises for that service tier
_KEY_NAME = re.compile("key|token|secret|auth|sig|pass|^code$", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# Fields that `extra_body` may not set, as we would then count or record them wrongly.
_OWN_FIELDS = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "--max-tokens"),
    **dict.fromkeys(("max_output_tokens", "num_predict"), "--max-tokens"),
    **dict.fromkeys(("messages", "input"), "--template"),
    "model": "--model",
    "n": "--replicates",
    "num_ctx": "--context",
    "stream": "--stream",
    "service_tier": "--service-tier",
}


class Route(NamedTuple):
    """One way to reach a model."""

    wire: str
    url: str
    may_be_absent: bool = False  # if the server lacks this path, the next route is tried


@dataclass(frozen=True, eq=False)
class Endpoint:
    model: Model
    provider: Provider = field(default_factory=Provider)
    url: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    address: str = ""  # the URL without its secrets, or what identifies a function
    price: Price | None = None
    context: int | None = None
    lacks: str = ""  # if a key or a URL is missing, the message that says so

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def model_id(self) -> str:
        return self.name.partition("/")[2]

    @property
    def simulated(self) -> bool:
        return self.name == SIMULATED

    @property
    def timeout_s(self) -> float:
        """How long one reply may take."""
        return self.timeout_for(bool(self.model.reasoning_effort or THINKERS.search(self.model_id)))

    def timeout_for(self, thinks: bool) -> float:
        """The same, where more is known of the model's thinking than its name and options say."""
        slow = _FLEX_S if self.model.service_tier == "flex" else _THINKING_S if thinks else 0
        return self.model.timeout or max(self.provider.timeout_s, slow)

    @property
    def routes(self) -> list[Route]:
        """The APIs to try, in order. They share one `address`, and so their cached replies."""
        parts, provider = urlsplit(self.url), self.provider
        base = parts.path.rstrip("/")

        def route(wire: str, path: str, may_be_absent: bool = False) -> Route:
            return Route(wire, parts._replace(path=path).geturl(), may_be_absent)

        chat = route("openai", f"{base}/chat/completions")
        if provider.wire == "ollama":  # a proxy in front of it may pass on only /v1
            return [route("ollama", re.sub("/(v1|api)$", "", base) + "/api/chat", True), chat]
        if provider.wire == "anthropic":  # its own client adds /v1 to any base URL
            versioned = [] if base.endswith("/v1") else [f"{base}/v1/messages"]
            first = [route("anthropic", path, True) for path in versioned]
            return [*first, route("anthropic", f"{base}/messages")]
        responses = re.sub("/deployments/[^/]+$", "", base) + "/responses"
        if provider.responses_only and re.search(provider.responses_only, self.model_id):
            return [route("responses", responses, True), chat]
        return [chat, route("responses", responses)]

    @property
    def source(self) -> bytes:
        """The start of every cache key of this model at this address."""
        return hashlib.sha256(f"{self.address}\n{self.name}".encode()).digest()[:8]

    @property
    def secrets(self) -> list[str]:
        """The texts to redact from messages. The longest is first, as it may hold another."""
        values = [*(self.model.headers or {}).values(), *_texts(self.model.extra_body)]
        found = {*self.credentials, *(value for value in values if len(value) >= 6)}
        # A command line or an error may show them as JSON, with escapes.
        found |= {json.dumps(s, ensure_ascii=only)[1:-1] for s in found for only in (True, False)}
        found |= {secret.replace("/", "\\/") for secret in found}
        return sorted(found, key=len, reverse=True)

    @property
    def credentials(self) -> list[str]:
        """The secrets to redact from replies too. Others may be words that an answer needs."""
        values = _texts([self.model.headers, self.model.extra_body], under=_KEY_NAME)
        values += [value for value in (self.model.headers or {}).values() if len(value) >= 16]
        tokens = [value.rpartition(" ")[2] for value in values]  # without a "Bearer"
        return _secrets(self.url, self.key) + [token for token in tokens if len(token) >= 6]

    @property
    def possible_secrets(self) -> list[str]:
        """The headers' values, and the extra fields' values that are not plain words."""
        fields = [text for text in _texts(self.model.extra_body) if not text.isalpha()]
        values = [*(self.model.headers or {}).values(), *(t for t in fields if " " not in t)]
        return [value for value in values if len(value) >= 6]


def resolve(model: Model) -> Endpoint:
    if model.function is not None:
        price = Price.given(*model.price) if model.price else None
        return Endpoint(model, address=identify(model.function), price=price, context=model.context)
    if model.name == SIMULATED:
        return Endpoint(model, price=Price.given(0, 0), context=model.context)

    prefix, _, model_id = model.name.partition("/")
    provider = PROVIDERS.get(prefix)
    if provider is None or not model_id.strip():
        hint = "" if provider else suggest(prefix, [*PROVIDERS, SIMULATED])
        raise BadInput(
            f"{model.name!r} is not a model. Write PROVIDER/NAME, where the provider is one of "
            f"{', '.join(PROVIDERS)}.{hint}"
        )
    _check_extras(model, provider)
    variables = (model.key_variable,) if model.key_variable else provider.key_variables
    key = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"The key in {variables[0]} has a line break or a non-ASCII character.")

    url = model.base_url or os.environ.get(provider.url_variable) or provider.url
    lacks = ""
    if not url:
        lacks = f"{model.name} needs --base-url, such as http://localhost:8000/v1."
    elif not key and (provider.needs_key or model.key_variable):
        lacks = f"{model.name} needs a key: set {variables[0]}."
    url = url and _base_url(url, provider)
    price, context = look_up(provider, model_id, model.price, service_tier=model.service_tier)
    context = model.context or provider.context or context
    return Endpoint(model, provider, url, key, _public(url, key), price, context, lacks)


def _check_extras(model: Model, provider: Provider) -> None:
    for name, value in (model.headers or {}).items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise BadInput("A --header must be NAME=VALUE in ASCII, with no space in the name.")
    try:
        orjson.dumps(model.extra_body)
    except TypeError:
        raise BadInput("--extra-body must hold only what JSON can.") from None
    for name in sorted(model.extra_fields & _OWN_FIELDS.keys()):
        raise BadInput(f"--extra-body cannot set {name}. Use {_OWN_FIELDS[name]}.")
    tiers = provider.service_tiers
    if model.service_tier and (tiers or provider.local) and model.service_tier not in tiers:
        known = f"Its tiers are {', '.join(tiers)}." if tiers else "Leave out --service-tier."
        raise BadInput(f"{model.entry} has no service tier {model.service_tier!r}. {known}")


def _texts(value: Any, under: re.Pattern[str] | None = None) -> list[str]:
    """The strings in a JSON value: all of them, or those under a name that matches `under`."""
    if isinstance(value, dict):
        parts = [_texts(v, None if under and under.search(k) else under) for k, v in value.items()]
        return [text for part in parts for text in part]
    if isinstance(value, list | tuple):
        return [text for part in value for text in _texts(part, under)]
    return [value] if isinstance(value, str) and under is None else []


def redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text


def _base_url(url: str, provider: Provider) -> str:
    """The API's base URL, from a host, a base URL or the full URL of a request."""
    if provider.local and "://" not in url:  # OLLAMA_HOST is a bare host, with or without a port
        url = f"http://{url}" if ":" in url else f"http://{url}:{_OLLAMA_PORT}"
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        # The message does not quote the URL, which may hold a key.
        raise BadInput("The base URL (--base-url) is not of the form http://host:port/v1.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    own_path = {"anthropic": "/messages", "ollama": "/api/chat"}.get(provider.wire, "/responses")
    path = path.removesuffix(own_path)
    return parts._replace(path=path or provider.root, fragment="").geturl()


def _public(url: str, key: str) -> str:
    """The URL without its login and key, and with a digest in place of its query."""
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", path="")
    # A query may choose the deployment, and may hold a key under a name that we do not know.
    choosing = sorted(pair for pair in parse_qsl(parts.query) if not _KEY_NAME.search(pair[0]))
    query = "?" + hashlib.sha256(repr(choosing).encode()).hexdigest()[:8] if choosing else ""
    return bare.geturl() + redact(parts.path, _secrets(url, key)) + query


def _secrets(url: str, key: str) -> list[str]:
    parts = urlsplit(url)
    in_query = [value for name, value in parse_qsl(parts.query) if name != "api-version"]
    login = parts.password or parts.username or ""
    # Shorter ones are placeholders such as "EMPTY", and would match ordinary words.
    return [s for s in (parts.query, key, login, unquote(login), *in_query) if len(s) >= 6]
