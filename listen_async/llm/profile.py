"""What we have learned about a model at an address. The cache keeps it between commands."""

from msgspec import Struct, field

from listen_async.llm.tokens import TokenStats


class Profile(Struct):
    model: str
    price: tuple[float, float] | None = None  # as given, for replies that are imported later
    tokens: dict[str, TokenStats] = field(default_factory=dict, name="gauges")  # by question kind
    used: float = 0.0  # when, in seconds since 1970

    def stats(self, kind: str) -> TokenStats:
        return self.tokens.get(kind) or self.tokens.setdefault(kind, TokenStats())
