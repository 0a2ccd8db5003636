"""A model as the user names and sets it."""

import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Any

import orjson
from msgspec import Meta

from listen_async.axes import Sampling
from listen_async.options import Count, Dollars, Flag, Positive

SIMULATED = "simulated"


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Set for all models at once, or for one. None leaves it to the provider or to us."""

    base_url: Annotated[
        str | None, Flag("The server, such as http://localhost:8000/v1.", "URL")
    ] = field(default=None, repr=False)
    rpm: Annotated[Positive | None, Flag("Requests a minute. [default: found out]", "N")] = None
    tpm: Annotated[Positive | None, Flag("Tokens a minute. [default: found out]", "N")] = None
    concurrency: Annotated[
        Annotated[int, Meta(ge=1, le=50_000)] | None,
        Flag("Requests in flight. [default: found out]", "N"),
    ] = None
    timeout: Annotated[
        Positive | None, Flag("For one reply. [default: to suit the model]", "SECONDS")
    ] = None
    outage_wait: Annotated[
        Annotated[float, Meta(ge=0, le=1e15)] | None,
        Flag("How long to wait for a server that has gone down. [default: 1800]", "SECONDS"),
    ] = None
    context: Annotated[Count | None, Flag("The model's context, in tokens.", "N")] = None
    structured: Annotated[
        bool | None, Flag("Enforce a JSON schema where the provider can. [default: yes]")
    ] = None
    price: Annotated[
        tuple[Dollars, Dollars] | None,
        Flag("Dollars per million tokens. [default: from a price list]", "IN,OUT"),
    ] = None
    stream: Annotated[
        bool | None, Flag("Stream replies, to time their first token. [default: no]")
    ] = None
    service_tier: Annotated[
        str | None, Flag("Such as flex, which is slower and cheaper.", "TIER")
    ] = None
    extra_body: Annotated[
        dict[str, Any] | None, Flag("More fields for the body of each request.", "JSON")
    ] = field(default=None, repr=False, hash=False)
    headers: Annotated[
        dict[str, str] | None,
        Flag("Another header for each request.", "NAME=VALUE", name="header", repeats=True),
    ] = field(default=None, repr=False, hash=False)


@dataclass(frozen=True)
class Model(ModelOptions, Sampling):
    """`name` is PROVIDER/NAME or `simulated`; with a `function`, it is any name.

    A sampling setting given here takes the place of the sweep's values on that axis.
    """

    name: str
    key_variable: str | None = None  # where the key is, if not in the provider's usual variable
    function: Any = None  # async (prompt: str) -> str, to call in place of a provider
    label: str | None = None  # its name in results, which tells two entries of one model apart

    @property
    def entry(self) -> str:
        """What results call this model."""
        return self.label or self.name

    @property
    def extra_fields(self) -> set[str]:
        """The names in `extra_body`, with those where an API nests its settings."""
        body = self.extra_body or {}
        nested = [body.get(name) for name in ("options", "output_config", "reasoning", "text")]
        names = {*body, *(name for part in nested if isinstance(part, dict) for name in part)}
        return names | ({"reasoning_effort"} if names & {"effort", "think"} else set())

    @property
    def identity(self) -> dict[str, Any]:
        """The options besides `Sampling` that can change a reply. They enter the cache key.

        Runs store this too, so what may hold a secret is given as a digest.
        """
        headers = {name.lower(): value for name, value in (self.headers or {}).items()}
        extras = {"extra_body": self.extra_body, "headers": headers}
        found: dict[str, Any] = {name: _digest(value) for name, value in extras.items() if value}
        # Nothing else tells two quantisations apart that are served under one name and address.
        found |= {"label": self.label} if self.label else {}
        return {"structured": self.structured is not False} | found


def _digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
