"""Which loads to measure, with how many requests, and what that can cost."""

from collections.abc import Sequence
from itertools import islice
from math import ceil
from statistics import fmean
from typing import Any

from listen_async.analysis.capacity.levels import least_replies
from listen_async.engine.cell import Cell
from listen_async.llm.budget import Budget
from listen_async.llm.calls import Calls
from listen_async.llm.profile import Profile
from listen_async.store.latency import Load
from listen_async.study.latency.options import LoadOptions
from listen_async.study.latency.prompts import Prompts
from listen_async.study.latency.sender import WARM_UP_REQUESTS

_PER_WORKER = 4  # measured requests for each one in flight, so that warm-up adds a quarter
_MOST_ROUNDS = 8
_SAMPLED_PROMPTS = 96


def loads(options: LoadOptions) -> list[Load]:
    """The loads that were given, or else all those that the search for saturation may try."""
    given = [Load(concurrency) for concurrency in sorted(set(options.concurrency or ()))]
    given += [Load(rate=rate) for rate in sorted(set(options.rate or ()))]
    most = options.max_concurrency
    return given or [Load(min(2**power, most)) for power in range((most - 1).bit_length() + 1)]


def requests(options: LoadOptions, load: Load) -> int:
    size = load.concurrency or ceil(load.rate or 0)
    return options.requests or max(least_replies(95) + 1, _PER_WORKER * size)


def rounds(total: int, load: Load, models: int, unloaded_s: float) -> list[int]:
    """The measured requests in each round of a level. Several models take turns, as often as
    leaves each round long enough for a steady load."""
    in_flight = load.concurrency or max((load.rate or 0) * unloaded_s, 4)
    count = min(int(total / (_PER_WORKER * in_flight)), _MOST_ROUNDS) if models > 1 else 1
    count = max(count - count % 2, 1)  # each order of the models is then used equally often
    return [total // count + (place < total % count) for place in range(count)]


def most_requests(options: LoadOptions, models: int) -> int:
    """The most that one model can be sent, warm-up and all."""
    most = WARM_UP_REQUESTS
    for load in loads(options):
        for size in rounds(requests(options, load), load, models, 0):
            most += load.concurrency + max(size, load.concurrency) if load.concurrency else 2 * size
    return most


def estimate(cells: Sequence[Cell], count: int) -> dict[str, Any]:
    """The likely and the highest cost of `count` requests from one model's cells."""
    endpoint = cells[0].endpoint
    calls, price = Calls(endpoint, Profile(endpoint.name), Budget(None)), endpoint.price
    prompts = islice(Prompts().of(cells), max(_SAMPLED_PROMPTS, len(cells)))
    sample = [prompt.request for prompt in prompts]
    read, written = map(fmean, zip(*map(calls.bodies.expect, sample), strict=True))
    prepared = [calls.prepare(request) for request in sample]
    cap = max(call.encoded.cap for call in prepared)
    written = cap / 4 if calls.bodies.thinks else min(written, cap)
    return {
        "model": endpoint.model.entry,
        "calls": count,
        "input_tokens": round(count * read),
        "output_tokens": round(count * written),
        "cost_usd": count * price.cost(read, written) if price else None,
        "most_cost_usd": count * max(call.worst_usd for call in prepared) if price else None,
    }
