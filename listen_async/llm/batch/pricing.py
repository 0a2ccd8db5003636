"""Who has a batch API, and what a request costs there."""

from dataclasses import replace
from functools import cache
from typing import Any

from msgspec import structs

from listen_async.llm.endpoint import Endpoint
from listen_async.llm.prices import Price, look_up
from listen_async.llm.providers import PROVIDERS

BATCH_PROVIDERS = ("openai", "anthropic", "groq")  # whose jobs we can run ourselves


def has_batch_api(endpoint: Endpoint) -> bool:
    return endpoint.name.partition("/")[0] in BATCH_PROVIDERS and not endpoint.model.function


def for_batch(endpoint: Endpoint) -> Endpoint:
    """The endpoint as a batch file addresses it, and at its batch price."""
    provider, model = endpoint.provider, endpoint.model
    if endpoint.simulated:
        return endpoint
    if provider.wire == "ollama":  # its own API has no batch files
        provider = structs.replace(provider, wire="openai")
    price, _ = batch_price(model.name, model.price)
    model = replace(model, stream=None, service_tier=None)
    return replace(endpoint, provider=provider, model=model, price=price)


def price_notes(endpoint: Endpoint) -> list[str]:
    """What the user should hear if the endpoint's price is not a known batch rate."""
    _, note = batch_price(endpoint.model.name, endpoint.model.price)
    return [note] if note else []


@cache
def batch_price(name: str, given: tuple[float, float] | None) -> tuple[Price | None, str]:
    """The price, and a note if it is not a known batch rate."""
    prefix, _, model_id = name.partition("/")
    if given:
        return Price.given(*given), (
            f"--price is taken as what {name} charges for batch requests, and is not halved."
        )
    if (provider := PROVIDERS.get(prefix)) is None:
        return None, ""
    ordinary, price = (look_up(provider, model_id, None, batch=b)[0] for b in (False, True))
    if not (price and ordinary) or price.tiers != ordinary.tiers or provider.local:
        return price, ""
    if prefix == "azure":  # it charges half, but the price list does not say so
        tiers: Any = tuple((start, tuple(r / 2 for r in rates)) for start, rates in price.tiers)
        return Price(tiers, price.per_request / 2), ""
    return price, (
        f"No batch rate is known for {name}, so its costs are counted at the ordinary price. "
        "Give the batch rate with --price."
    )
