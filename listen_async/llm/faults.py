"""What a provider's failure means, and so what to do about it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

import orjson

from listen_async.llm.endpoint import redact


class Kind(Enum):
    PASSING = auto()  # try again
    BROKEN = auto()  # try again, but the provider may have billed the reply that we lost
    LATE = auto()  # the same, after the deadline
    UNREACHABLE = auto()
    OVERLOADED = auto()  # the server has too much to do, so fewer calls should go at once
    LOADING = auto()  # the server is loading its model, which can take minutes
    LIMIT = auto()  # all callers wait, then try again
    FILTERED = auto()  # as good as a refusal by the model
    TOO_LONG = auto()  # this request can never succeed
    INVALID = auto()  # nor can this one as it is, for a reason that we do not know
    FATAL = auto()  # no request to this model will succeed for now


class Fault(Exception):
    """`maybe_billed` is true wherever the provider may have run the request."""

    def __init__(
        self, kind: Kind, message: str, wait: float | None = None, *, maybe_billed: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.wait = wait
        self.maybe_billed = maybe_billed or kind in (Kind.BROKEN, Kind.LATE)


_KEY = "The provider rejected the key"
_MODEL = "The provider does not know the model, or the URL is wrong"
_CREDIT = "The account has no credit or has reached its spending limit"

# The first that matches decides. Words come before statuses, as a 429 can mean four things.
# "Exceeded your current quota" is absent on purpose: Gemini says it of per-minute limits too.
_BY_WORDS = [
    (Kind.FATAL, _CREDIT, r"insufficient_quota|billing_not_active|spend_limit|credit.balance"),
    (Kind.FATAL, _CREDIT, r"usage_limit_exceeded"),
    (Kind.TOO_LONG, "One request is over a limit; lower --batch-size", r"request.too.large"),
    (Kind.FATAL, "The daily quota is used up", r"per.?day|daily (quota|limit)"),
    (
        Kind.TOO_LONG,
        "The prompt exceeds the model's context; lower --batch-size or set --context",
        r"context.(length|size|window)|prompt is too long|maximum number of tokens",
    ),
    (Kind.FILTERED, "Filtered", r"content_filter|json_validate_failed|requires moderation"),
    (Kind.FATAL, _KEY, r"api.key.(not valid|invalid|expired)|invalid.api.key|pass a valid api key"),
    (Kind.FATAL, _MODEL, r"model_decommissioned|model_not_found|not a valid model"),
]
_BY_STATUS = {
    401: (Kind.FATAL, _KEY),
    402: (Kind.FATAL, _CREDIT),
    403: (Kind.FATAL, "The provider denied access with this key"),
    404: (Kind.FATAL, _MODEL),
    405: (Kind.FATAL, _MODEL),
    407: (Kind.FATAL, "The proxy wants a login"),
    408: (Kind.PASSING, "The provider timed out"),
    409: (Kind.PASSING, "The provider failed"),
    413: (Kind.TOO_LONG, "One request is over a limit; lower --batch-size"),
    429: (Kind.LIMIT, "Rate limit"),
    498: (Kind.LIMIT, "The provider is full"),
    503: (Kind.OVERLOADED, "The provider is overloaded"),
    529: (Kind.OVERLOADED, "The provider is overloaded"),
}
_BY_CLASS = {
    3: (Kind.FATAL, "The URL redirects, and keys follow no redirect; give the final --base-url"),
    4: (Kind.INVALID, "The provider refused the request"),
}
_STATED_WAIT = re.compile(
    r'(?:retryDelay"\s*:\s*"|try again in )((?:[\d.]{1,12}(?:ms|h|m|s)){1,4})'
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def classify(status: int, headers: Mapping[str, str], body: bytes, secrets: list[str]) -> Fault:
    """The fault behind a response that holds no reply."""
    text = body[:20_000].decode(errors="replace")
    error = _error(body)
    said = str(error.get("message") or text)
    detail = f"(HTTP {status}): " + " ".join(redact(said, secrets).split())[:300]
    accepted = status == 200
    if accepted:
        if not error:
            return Fault(Kind.BROKEN, f"The response is not a model's reply {detail}")
        code = str(error.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 500

    wait = retry_after(headers, text)
    if status == 402 and wait is not None:  # OpenRouter, while it settles earlier requests
        status = 429
    kind, cause = _BY_STATUS.get(status) or _BY_CLASS.get(status // 100) or _BY_STATUS[409]
    if error or 400 <= status < 500:  # a proxy's error page may hold any words
        found = (rule for rule in _BY_WORDS if re.search(rule[2], text, re.IGNORECASE))
        kind, cause, _ = next(found, (kind, cause, ""))
    if status == 503 and re.search(r"loading (the )?model|model is (\w+ )?loading", said, re.I):
        kind, cause = Kind.LOADING, "The server is loading its model"
    ran = status >= 500 and (accepted or status not in (503, 529))
    return Fault(kind, f"{cause} {detail}", wait, maybe_billed=ran)


def _error(body: bytes) -> dict[str, Any]:
    try:
        found = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    if isinstance(found, list) and found:  # Gemini
        found = found[0]
    error = found.get("error") if isinstance(found, dict) else None
    return error if isinstance(error, dict) else {"message": error} if error else {}


def retry_after(headers: Mapping[str, str], text: str) -> float | None:
    """The seconds that the provider asks us to wait, in any of the ways that they say it."""
    readers = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0),
    ]
    for read in readers:
        with suppress(KeyError, ValueError, OverflowError):
            if 0 <= (wait := float(read())) < 1e9:  # type: ignore[no-untyped-call]
                return wait
    if stated := _STATED_WAIT.search(text):
        parts = re.findall(r"(\d+(?:\.\d+)?)(ms|h|m|s)", stated[1])
        return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    return None
