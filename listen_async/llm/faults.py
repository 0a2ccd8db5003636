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
from listen_async.llm.request import Reply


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
        self.said = message  # `classify` narrows it to the provider's own words
        self.maybe_billed = maybe_billed or kind in (Kind.BROKEN, Kind.LATE)


class WrongRoute(Fault):
    """The model is not served by this API, though it may be by the next of its routes."""

    def __init__(self, message: str) -> None:
        super().__init__(Kind.INVALID, message)


_KEY = "The provider rejected the key"
_MODEL = "The provider does not know the model, or the URL is wrong"
_CREDIT = "The account has no credit or has reached its spending limit"
_TOO_LARGE = "One request is over a limit; lower --max-tokens or --batch-size"

# The first that matches decides. Words come before statuses, as a 429 can mean four things.
# "Exceeded your current quota" is absent on purpose: Gemini says it of per-minute limits too.
_BY_WORDS = [
    (Kind.FATAL, _CREDIT, r"insufficient_quota|billing_not_active|spend_limit|blocked_api_access"),
    (Kind.FATAL, _CREDIT, r"usage_limit_exceeded|specified (\w+ )?API usage limits|spending cap"),
    (Kind.FATAL, _CREDIT, r"credit.balance.(is too low|exhausted)|credits are depleted"),
    (Kind.TOO_LONG, _TOO_LARGE, r"request.too.large"),
    (
        Kind.TOO_LONG,
        "The output cap is over the model's limit; lower --max-tokens",
        r"max_\w*tokens.{0,30}(less than or equal to|cannot be greater than|is too large|\d >)",
    ),
    (
        Kind.TOO_LONG,
        "The prompt and its output cap exceed the model's context; lower --batch-size or "
        "--max-tokens, or set --context",
        r"context.(length|size|window|limit)|prompt is too long|maximum number of tokens",
    ),
    (Kind.INVALID, "No host of the model takes the settings", r"handle the requested parameters"),
    (Kind.FILTERED, "Filtered", r"content_filter|requires moderation"),
    (Kind.FATAL, _KEY, r"api.key.(not valid|invalid|expired)|invalid.api.key|pass a valid api key"),
    (Kind.FATAL, _MODEL, r"model_decommissioned|model_not_found|not a valid model"),
]
_DAILY = r"per.?day|daily (quota|limit)"
_LOADING = r"loading (the )?model|model is (\w+ )?loading"
_NOT_CHAT = r"only supported in v1/responses|not a chat model|chatCompletion operation does not"
_CUT_OFF = r"max completion tokens reached|model output limit was reached"
# An error in a stream has no status of its own.
_STATUS_OF = {"overloaded_error": 529, "rate_limit_error": 429, "rate_limit_exceeded": 429}
_BY_STATUS = {
    401: (Kind.FATAL, _KEY),
    402: (Kind.FATAL, _CREDIT),
    403: (Kind.FATAL, "The provider denied access with this key"),
    404: (Kind.FATAL, _MODEL),
    405: (Kind.FATAL, _MODEL),
    407: (Kind.FATAL, "The proxy wants a login"),
    408: (Kind.PASSING, "The provider timed out"),
    409: (Kind.PASSING, "The provider failed"),
    413: (Kind.TOO_LONG, _TOO_LARGE),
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
    error, text = _error(body), body[:20_000].decode(errors="replace")
    said = " ".join(redact(_message(error) or text, secrets).split())[:2000]
    detail, accepted = f"(HTTP {status}): {said[:400]}", status == 200
    if accepted:
        if not error:
            return Fault(Kind.BROKEN, f"The response is not a model's reply {detail}")
        code = str(error.get("code") or error.get("type"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else _STATUS_OF.get(code, 500)

    wait = retry_after(headers, text)
    if status == 402 and wait is not None:  # OpenRouter, while it settles earlier requests
        status = 429
    # Only the provider's own words count. Other fields may quote the model or the user's table.
    labels = [error.get(name) for name in ("code", "type", "status", "details")]
    words = f"{said} {labels} {_upstream(error).get('code')}"
    if status in (400, 404) and re.search(_NOT_CHAT, words):
        return WrongRoute(f"The model has no chat API {detail}")
    kind, cause = _meaning(status, words if error or 400 <= status < 500 else "")
    if status == 503 and re.search(_LOADING, said, re.IGNORECASE):
        kind, cause = Kind.LOADING, "The server is loading its model"
    ran = status >= 500 and (accepted or status not in (503, 529))
    fault = Fault(kind, f"{cause} {detail}", wait, maybe_billed=ran)
    fault.said = redact(f"{said} {error.get('param') or ''}", secrets)
    return fault


def _meaning(status: int, words: str) -> tuple[Kind, str]:
    """`words` is empty for a proxy's error page, which may hold any."""
    for kind, cause, pattern in _BY_WORDS:
        if re.search(pattern, words, re.IGNORECASE):
            return kind, cause
    if status == 429 and re.search(_DAILY, words, re.IGNORECASE):
        return Kind.FATAL, "The daily quota is used up"
    return _BY_STATUS.get(status) or _BY_CLASS.get(status // 100) or _BY_STATUS[409]


def rejected_reply(body: bytes) -> Reply | None:
    """The reply behind an error that finds fault with the model's output, not with the request."""
    error = _error(body)
    error = _upstream(error) or error
    output = error.get("failed_generation")
    output = output if isinstance(output, str) else ""
    if re.search(_CUT_OFF, f"{error.get('message')} {output[:40]}"):
        return Reply("", "length")
    # The provider has rejected that output, so a verdict in it does not count.
    return Reply("") if error.get("code") == "json_validate_failed" else None


def _error(body: bytes) -> dict[str, Any]:
    try:
        found = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    if isinstance(found, list) and found:  # Gemini
        found = found[0]
    if not isinstance(found, dict):
        return {}
    choices = found.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    for holder in found, found.get("response"), found.get("x_groq"), choice:
        if isinstance(holder, dict) and (error := holder.get("error")):
            return error if isinstance(error, dict) else {"message": error}
    return found if "error" in (found.get("type"), found.get("object")) else {}


def _upstream(error: dict[str, Any]) -> dict[str, Any]:
    """The error of the provider behind OpenRouter, whose own message names no cause."""
    metadata = error.get("metadata")
    if not (isinstance(metadata, dict) and (raw := metadata.get("raw"))):
        return {}
    text = raw if isinstance(raw, str) else orjson.dumps(raw).decode()
    return _error(text.encode()) or {"message": text}


def _message(error: dict[str, Any]) -> str:
    messages = (error.get("message"), _upstream(error).get("message"))
    return ": ".join(str(message) for message in messages if message)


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
