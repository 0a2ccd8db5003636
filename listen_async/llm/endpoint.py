"""Where a model is, what it costs and which key opens it. Keys go no further than this and HTTP."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from listen_async.errors import BadInput
from listen_async.llm.identity import identify
from listen_async.llm.model import SIMULATED, Model
from listen_async.llm.prices import Price, look_up
from listen_async.llm.providers import PROVIDERS, THINKERS, Provider
from listen_async.validation import suggest

_OLLAMA_PORT = 11434
_THINKING_S = 600  # as long as OpenAI's and Anthropic's own clients wait
_KEY_NAME = re.compile("key|token|secret|auth|sig|pass|^code$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Endpoint:
    model: Model
    provider: Provider = field(default_factory=Provider)
    url: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    address: str = ""  # the URL without its secrets, or what identifies a function
    price: Price | None = None
    context: int | None = None
    lacks: str = ""  # why no request can be sent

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
        thinks = self.model.reasoning_effort or THINKERS.search(self.model_id)
        return self.model.timeout or max(self.provider.timeout_s, _THINKING_S if thinks else 0)

    @property
    def source(self) -> bytes:
        """The start of every cache key of this model at this address."""
        return hashlib.sha256(f"{self.address}\n{self.name}".encode()).digest()[:8]

    @property
    def secrets(self) -> list[str]:
        return _secrets(self.url, self.key)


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
    url = url and _complete(url, provider)
    price, context = look_up(provider, model_id, model.price)
    context = model.context or provider.context or context
    return Endpoint(model, provider, url, key, _public(url, key), price, context, lacks)


def redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text


def _complete(url: str, provider: Provider) -> str:
    if provider.local and "://" not in url:  # OLLAMA_HOST is a bare host, with or without a port
        url = f"http://{url}" if ":" in url else f"http://{url}:{_OLLAMA_PORT}"
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        # Not quoted, as it may hold a key.
        raise BadInput("The base URL (--base-url) is not of the form http://host:port/v1.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path or provider.root, fragment="").geturl()


def _public(url: str, key: str) -> str:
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
    # Shorter ones are placeholders such as "EMPTY", and would blot out ordinary words.
    return [s for s in (parts.query, key, login, unquote(login), *in_query) if len(s) >= 6]
