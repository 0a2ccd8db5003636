"""How providers differ, as data. Another OpenAI-compatible one is another entry in `PROVIDERS`."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from msgspec import Struct, field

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
    r"gpt-([5-9]|oss)|(^|/)o\d|gemini-(2\.5-(pro|flash(?!-lite))|[3-9])|-r1|qwen3|qwq|think|reason"
    r"|claude-[a-z]+-[5-9]|glm-?(4\.[5-9]|[5-9])|kimi-k(2\.[5-9]|[3-9])|magistral|deepseek-v[4-9]",
    re.IGNORECASE,
)

_FIXED_SAMPLING = r"claude-[a-z]+-(4-[7-9]\b|[5-9])"
_REQUESTS, _TOKENS = "x-ratelimit-limit-requests", "x-ratelimit-limit-tokens"


class Provider(Struct, frozen=True):
    url: str = ""
    url_variable: str = ""
    root: str = ""  # the API's path, added to a URL that has none
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    headers: Mapping[str, str] = field(default_factory=lambda: {"Authorization": "Bearer {key}"})
    wire: str = "openai"
    cap_field: str = "max_tokens"
    responses_only: str = ""  # the pattern of models that are only in the Responses API
    # The pattern of the models that refuse each setting. Other refusals are learned from a 400.
    refuses: Mapping[str, str] = field(default_factory=dict)
    # Fields without which the provider would ignore a sampling setting that it cannot honour.
    with_sampling: dict[str, Any] = field(default_factory=dict)
    # Each service tier, and whose rates it has: "standard", "batch", or its own in the price list.
    service_tiers: Mapping[str, str] = field(default_factory=dict)
    schema_lengths: bool = False  # whether a schema may bound a string's length
    marks_prefix: str = ""  # the pattern of models whose prompt cache needs the prefix marked
    token_meter: str = "usage"  # the entry of `METERS` that --tpm limits
    # The header that states each meter's limit per minute.
    limits: Mapping[str, str] = field(
        default_factory=lambda: {"requests": _REQUESTS, "usage": _TOKENS}
    )
    # For a meter whose limit is not per minute, the header that states its period in seconds.
    periods: Mapping[str, str] = field(default_factory=dict)
    prices: str = ""  # the provider's id in the price list, genai-prices
    states_cost: bool = False  # whether replies state their cost, which may exceed the list price
    local: bool = False  # free of charge, and never behind a proxy
    context: int | None = None  # in tokens, where the server sets it and not the model
    timeout_s: float = 180
    first_concurrency: int = 32  # the requests in flight at the start, before it adapts


PROVIDERS = {
    "openai": Provider(
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        cap_field="max_completion_tokens",
        responses_only=r"^(gpt|o\d).*-(pro|codex|deep-research)\b|^codex-",
        service_tiers={"auto": "standard", "default": "standard", "flex": "batch"}
        | {"priority": "own", "fast": "own", "scale": "own"},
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
        # A deployment has any name, so all are marked but those named after an older model.
        marks_prefix=r"(?i)^(?!.*(gpt-?([34]|5(?!\.[6-9]))|\bo\d))",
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
        url_variable="GROQ_BASE_URL",
        root="/openai/v1",
        key_variables=("GROQ_API_KEY",),
        refuses={"schema": "llama-3"},
        service_tiers={"auto": "standard", "on_demand": "standard", "flex": "standard"}
        | {"performance": "own"},
        token_meter="input and cap",
        limits={"input and cap": _TOKENS},  # its request header is per day
        prices="groq",
    ),
    "gemini": Provider(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        refuses={"seed": "", "temperature": "gemini-[3-9]", "top_p": "gemini-[3-9]"},
        service_tiers={"standard": "standard", "flex": "batch", "priority": "own"},
        token_meter="input",
        limits={},
        prices="google",
    ),
    "anthropic": Provider(
        url="https://api.anthropic.com/v1",
        url_variable="ANTHROPIC_BASE_URL",
        root="/v1",
        key_variables=("ANTHROPIC_API_KEY",),
        # The API's later version refuses a temperature on every model, so we ask for this one.
        headers={"x-api-key": "{key}", "anthropic-version": "2023-06-01"},
        wire="anthropic",
        refuses={"seed": "", "temperature": _FIXED_SAMPLING, "top_p": _FIXED_SAMPLING},
        service_tiers={"auto": "standard", "standard_only": "standard"},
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
        with_sampling={"provider": {"require_parameters": True}},
        prices="openrouter",
        states_cost=True,
    ),
    "ollama": Provider(
        url="http://127.0.0.1:11434/v1",
        url_variable="OLLAMA_HOST",
        root="/v1",
        needs_key=False,
        wire="ollama",
        schema_lengths=True,
        local=True,
        context=4096,
        timeout_s=900,  # a laptop may write a few tokens a second
        first_concurrency=2,
    ),
    "custom": Provider(key_variables=("LISTEN_API_KEY",), needs_key=False, schema_lengths=True),
}
