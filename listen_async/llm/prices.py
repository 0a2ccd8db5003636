"""What tokens cost. An unknown price is None, never 0."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from listen_async.llm.providers import Provider

_Rates = tuple[float, float, float, float]  # per token: input, cache read, cache write, output
_BATCH = {"processing": "batch"}


@dataclass(frozen=True)
class Price:
    """A model's rates. We apply them ourselves, as genai-prices takes more CPU than a call does."""

    # Each tier is a count of input tokens and the rates above it. The highest count comes first.
    tiers: tuple[tuple[int, _Rates], ...]
    per_request: float = 0.0
    # A provider may serve a request at another service tier than the one asked for.
    by_service_tier: dict[str, "Price"] = field(default_factory=dict, compare=False)

    @classmethod
    def given(cls, read: float, written: float) -> Self:
        """From dollars per million tokens."""
        return cls(((-1, (read / 1e6, read / 1e6, read / 1e6, written / 1e6)),))

    def cost(self, read: float, written: float, cached: float = 0, stored: float = 0) -> float:
        """`read` includes the tokens `cached` from the prefix cache and those `stored` in it."""
        fresh_rate, cached_rate, stored_rate, written_rate = self._rates(read)
        fresh = read - cached - stored if read > cached + stored else 0
        tokens = fresh * fresh_rate + cached * cached_rate + stored * stored_rate
        return tokens + written * written_rate + self.per_request

    def worst(self, read: float, written: float) -> float:
        """The most that these tokens can cost, however the provider caches them."""
        fresh_rate, _, stored_rate, written_rate = self._rates(read)
        return read * max(fresh_rate, stored_rate) + written * written_rate + self.per_request

    def served_at(self, service_tier: object) -> "Price":
        """The price of a reply that names its service tier."""
        known = isinstance(service_tier, str) and self.by_service_tier.get(service_tier)
        return known or self

    def _rates(self, read: float) -> _Rates:
        for above, rates in self.tiers:
            if read > above:
                return rates
        return self.tiers[-1][1]


def look_up(
    provider: Provider,
    model_id: str,
    given: tuple[float, float] | None,
    *,
    batch: bool = False,
    service_tier: str | None = None,
) -> tuple[Price | None, int | None]:
    """The price, and the context size where the price list has it. A given price is taken as is."""
    price, context = Price.given(0, 0) if provider.local else None, None
    if provider.prices:
        model = provider.prices, model_id.removeprefix("models/")
        price, context = _listed(*model, _BATCH if batch else None)
        if price and not batch:
            by_tier = {}
            for tier, rates in provider.service_tiers.items():
                asked = {"standard": None, "batch": _BATCH, "own": {"service_tier": tier}}[rates]
                found, _ = _listed(*model, asked)
                # For a tier that it does not know, the list gives the standard rates.
                if found and tier != "auto" and (rates != "own" or found != price):
                    by_tier[tier] = found
            price = price if service_tier in (None, "auto") else by_tier.get(service_tier or "")
            price = price and replace(price, by_service_tier=by_tier)
    return Price.given(*given) if given else price, context


def _listed(provider_id: str, model_id: str, terms: Any) -> tuple[Price | None, int | None]:
    from genai_prices import Usage, calc_price  # slow to import, and many runs need no list

    try:
        found = calc_price(
            Usage(input_tokens=1),
            model_id,
            provider_id=provider_id,
            price_context=terms,
        )
    except LookupError:
        return None, None
    prices = found.model_price
    rates = [
        prices.input_mtok,
        prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok,
        prices.cache_write_mtok or prices.input_mtok,
        prices.output_mtok,
    ]
    starts = {-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}
    tiers: Any = tuple(
        (start, tuple(_rate_above(rate, start) / 1e6 for rate in rates))
        for start in sorted(starts, reverse=True)
    )
    return Price(tiers, _rate_above(prices.requests_kcount, -1) / 1e3), found.model.context_window


def _rate_above(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate) or 0)
