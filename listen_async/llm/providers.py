"""How providers differ, as data. Another OpenAI-compatible one is another entry in `PROVIDERS`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

# What a call counts towards a limit, from its input tokens, output tokens and output cap.
Meter: TypeAlias = Callable[[float, float, float], float]

METERS: dict[str, Meter] = {
    "requests": lambda read, written, cap: 1,
    "usage": lambda read, written, cap: read + written,
    "input": lambda read, written, cap: read,
    "output": lambda read, written, cap: written,
    "input and cap": lambda read, written, cap: read + cap,
    "input or cap": lambda read, written, cap: max(read, cap),
}

# Models that think before they answer, out of the same output cap. One that is missing here is
# found out by its first cut-off reply.
THINKERS = re.compile(
    r"gpt-([5-9]|oss)|(^|/)o\d|gemini-(2\.5-(pro|flash(?!-lite))|[3-9])|-r1|qwen3|qwq|think|reason",
    re.IGNORECASE,
)

_REQUESTS, _TOKENS = "x-ratelimit-limit-requests", "x-ratelimit-limit-tokens"


@dataclass(frozen=True)
class Provider:
    url: str = ""
    url_variable: str = ""
    root: str = ""  # the API's path, added to a URL that has none
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    headers: Mapping[str, str] = field(default_factory=lambda: {"Authorization": "Bearer {key}"})
    wire: str = "openai"
    cap_field: str = "max_tokens"
    # Settings to leave out, by a pattern of the model's name. Others are learned from a 400.
    refuses: Mapping[str, str] = field(default_factory=dict)
    schema_lengths: bool = False  # whether a schema may bound a string's length
    marks_prefix: str = ""  # the pattern of models that cache only a marked prefix cheaply
    token_meter: str = "usage"  # what --tpm counts
    # The header that states each meter's limit per minute.
    limits: Mapping[str, str] = field(
        default_factory=lambda: {"requests": _REQUESTS, "usage": _TOKENS}
    )
    # For a meter whose limit is not per minute, the header that states its period in seconds.
    periods: Mapping[str, str] = field(default_factory=dict)
    prices: str = ""  # its id in genai-prices
    local: bool = False  # free of charge, and never behind a proxy
    context: int | None = None
    timeout_s: float = 180
    first_window: int = 32  # requests in flight before anything is known: a tournament's rounds


PROVIDERS = {
    "openai": Provider(
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        cap_field="max_completion_tokens",
        marks_prefix=r"gpt-(5\.[6-9]|[6-9])",
        token_meter="input or cap",
        limits={"requests": _REQUESTS, "input or cap": _TOKENS},
        prices="openai",
    ),
    "azure": Provider(
        url_variable="AZURE_OPENAI_ENDPOINT",
        root="/openai/v1",
        key_variables=("AZURE_OPENAI_API_KEY",),
        headers={"api-key": "{key}"},
        cap_field="max_completion_tokens",
        token_meter="input and cap",
        limits={"requests": _REQUESTS, "input and cap": _TOKENS},
        periods={
            "requests": "x-ratelimit-renewalperiod-requests",
            "input and cap": "x-ratelimit-renewalperiod-tokens",
        },
        prices="azure",
    ),
    "groq": Provider(
        url="https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        refuses={"schema": "llama-3"},
        token_meter="input and cap",
        limits={"input and cap": _TOKENS},  # its request header is per day
        prices="groq",
    ),
    "gemini": Provider(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        refuses={"seed": "", "temperature": "gemini-[3-9]", "top_p": "gemini-[3-9]"},
        token_meter="input",
        limits={},
        prices="google",
    ),
    "anthropic": Provider(
        url="https://api.anthropic.com/v1",
        url_variable="ANTHROPIC_BASE_URL",
        root="/v1",
        key_variables=("ANTHROPIC_API_KEY",),
        # The later version refuses a temperature on every model.
        headers={"x-api-key": "{key}", "anthropic-version": "2023-06-01"},
        wire="anthropic",
        refuses={"seed": ""},
        marks_prefix=".",
        limits={
            "requests": "anthropic-ratelimit-requests-limit",
            "usage": "anthropic-ratelimit-tokens-limit",
            "input": "anthropic-ratelimit-input-tokens-limit",
            "output": "anthropic-ratelimit-output-tokens-limit",
        },
        prices="anthropic",
    ),
    "openrouter": Provider(
        url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        prices="openrouter",
    ),
    "ollama": Provider(
        url="http://127.0.0.1:11434/v1",
        url_variable="OLLAMA_HOST",
        root="/v1",
        needs_key=False,
        schema_lengths=True,
        local=True,
        context=4096,
        timeout_s=900,  # a laptop may write a few tokens a second
        first_window=2,
    ),
    "custom": Provider(key_variables=("LISTEN_API_KEY",), needs_key=False, schema_lengths=True),
}
