"""What we have learned about a model at an address. The cache keeps it between commands."""

import time

from msgspec import Struct, field

from listen_async.llm.tokens import TokenStats

_WEEK_S = 7 * 86_400


class Refusals(Struct, omit_defaults=True):
    """What the provider would not take."""

    learned: float = 0.0  # when the last of it was, in seconds since 1970
    optional: set[str] = field(default_factory=set)  # the settings that we can do without
    sampling: dict[str, str] = field(default_factory=dict)  # the error, by the settings that got it
    chat: bool = False  # whether the model is only in the Responses API
    total_tokens: int | None = None  # the most that a prompt and its output cap may come to
    output_tokens: int | None = None  # the highest output cap


class Profile(Struct):
    model: str
    price: tuple[float, float] | None = None  # as given, for replies that are imported later
    tokens: dict[str, TokenStats] = field(default_factory=dict, name="gauges")  # by question kind
    used: float = 0.0  # when, in seconds since 1970
    thinking_tokens: int = 0  # what the output cap must allow for thinking, if it was seen to think
    refusals: Refusals = field(default_factory=Refusals)

    def stats(self, kind: str) -> TokenStats:
        return self.tokens.get(kind) or self.tokens.setdefault(kind, TokenStats())

    def recent_refusals(self) -> Refusals:
        """Servers and accounts change, and a refusal costs nothing, so old ones are forgotten."""
        if self.refusals.learned and self.refusals.learned < time.time() - _WEEK_S:
            self.refusals = Refusals()
        return self.refusals
