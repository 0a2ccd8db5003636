"""What a job would take, from playing it through with the simulated judge in the model's place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct

from listen_async.engine.backends.base import Backend, Done
from listen_async.engine.backends.cached import Lookup
from listen_async.engine.backends.simulated import Simulated
from listen_async.engine.cell import Cell, Work, by_endpoint
from listen_async.engine.options import SessionOptions, SweepOptions
from listen_async.engine.replicate import Replicate, replicates
from listen_async.engine.runner import Runner
from listen_async.llm.batch.pricing import batch_price, for_batch, has_batch_api
from listen_async.llm.bodies import Bodies
from listen_async.llm.cache import Cache
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.providers import METERS
from listen_async.llm.recording import Recording
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage

SAMPLE = 12  # replicates of a cell that are played, to stand for all that have nothing cached
_REMEMBERED = 512  # how many replicate numbers back two cells may still share a request


class Estimate(Struct):
    """For one cell. Tokens, dollars and seconds are those of the calls that are not cached."""

    replicates: float = 0
    calls: float = 0
    cached_calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cost_usd: float | None = 0
    worst_usd: float = 0
    dearest_call_usd: float = 0  # the highest worst case of one call
    longest_body: int = 0  # of a request, in bytes
    metered_tokens: float = 0  # as the provider counts them against --tpm
    busy_s: float | None = 0  # latencies summed; unknown before the model's first reply
    waves: float = 0  # summed over the replicates
    most_waves: int = 0  # of one replicate
    batch_usd: float = 0  # what `cost_usd` would be through a batch API


class DryRun(Backend):
    """Counts each request as if it went to the model, and has the simulated judge answer it.

    `weights` says how many replicates each one that is played stands for.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        weights: Mapping[tuple[str, int], float],
        *,
        guess_thinking: bool = True,
    ) -> None:
        self.estimates: defaultdict[Cell, Estimate] = defaultdict(Estimate)
        self._endpoint, self._profile, self._weights = endpoint, profile, weights
        self._guess_thinking = guess_thinking
        self._bodies = Bodies(endpoint, profile)
        self._batch_price = for_batch(endpoint).price if has_batch_api(endpoint) else None
        self._waves: Counter[Replicate] = Counter()
        self._judge = Simulated(Usage())
        self._seen: defaultdict[int, set[bytes]] = defaultdict(set)

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        self._judge.submit(replicate, requests, done)
        simulated = self._endpoint.simulated
        if replicate.reask and not simulated:
            return  # the simulated judge's slips say nothing about the model's
        estimate, weight = self.estimates[replicate.cell], self._weight(replicate)
        seen, before = self._seen[replicate.number], estimate.calls
        self._seen.pop(replicate.number - _REMEMBERED, None)
        for request in requests:
            if request.key in seen and not simulated:
                request.cached = True
            else:
                seen.add(request.key)
                self._count(estimate, request, weight)
        estimate.waves += weight * (estimate.calls > before)
        self._waves[replicate] += 1

    def finish(self, replicate: Replicate) -> None:
        estimate, weight = self.estimates[replicate.cell], self._weight(replicate)
        estimate.replicates += weight
        estimate.most_waves = max(estimate.most_waves, self._waves.pop(replicate, 0))
        estimate.cached_calls += weight * sum(call.cached for call in replicate.calls)

    def _weight(self, replicate: Replicate) -> float:
        return self._weights.get((replicate.cell.scenario.name, replicate.number), 1)

    def _count(self, estimate: Estimate, request: Request, weight: float) -> None:
        endpoint, stats = self._endpoint, self._profile.stats(request.template.kind)
        encoded = self._bodies.encoded(request)
        read, written = self._bodies.expect(request)
        if endpoint.simulated and request.reply:
            written = request.reply.output_tokens or 0
        elif self._guess_thinking and self._bodies.thinks and not stats.calls:
            written = encoded.cap / 4
        written = min(written, encoded.cap)
        estimate.calls += weight
        estimate.input_tokens += weight * read
        estimate.output_tokens += weight * written
        meter = METERS[endpoint.provider.token_meter]
        estimate.metered_tokens += weight * meter(read, written, encoded.cap)
        if stats.seconds and estimate.busy_s is not None:
            estimate.busy_s += weight * stats.seconds / stats.calls
        elif not endpoint.simulated:
            estimate.busy_s = None
        if endpoint.price is None or estimate.cost_usd is None:
            estimate.cost_usd = None
            return
        size = len(self._bodies.body(request, encoded))
        worst = endpoint.price.worst(size, encoded.cap)
        estimate.longest_body = max(estimate.longest_body, size)
        estimate.cost_usd += weight * endpoint.price.cost(read, written)
        estimate.batch_usd += weight * (self._batch_price or endpoint.price).cost(read, written)
        estimate.worst_usd += weight * worst
        estimate.dearest_call_usd = max(estimate.dearest_call_usd, worst)


async def estimate(
    work: Work, profile: Profile, stores: Sequence[Cache | Recording], sample: int = SAMPLE
) -> dict[Cell, Estimate]:
    """For the cells of one model."""
    caches = [store for store in stores if isinstance(store, Cache)]
    recorded = len(caches) < len(stores)
    played, weights = (work, {}) if recorded else _sample(work, next(iter(caches), None), sample)
    dry_run = DryRun(next(iter(work)).endpoint, profile, weights)
    backend: Backend = dry_run
    for store in reversed(stores):
        backend = Lookup(store, backend, Usage())
    await Runner(replicates(played, block=1), backend, lambda _: None).run()
    return {cell: dry_run.estimates[cell] for cell in work}


async def estimate_one(cell: Cell, profile: Profile) -> Estimate:
    """One replicate with nothing cached, for a budget. A mere guess at a model's thinking is left
    out, since it must not keep a small budget from its first try."""
    dry_run = DryRun(cell.endpoint, profile, {}, guess_thinking=False)
    # A user's algorithm may fail on simulated answers. The cap holds whatever the estimate is.
    with suppress(Exception):
        await Runner(iter([Replicate(cell, 0, cell.scope())]), dry_run, lambda _: None).run()
    return dry_run.estimates[cell]


def _sample(
    work: Work, cache: Cache | None, sample: int
) -> tuple[Work, dict[tuple[str, int], float]]:
    """The replicates to play, and the weights of those that stand for others.

    The cells of a scenario can share the requests of a replicate number, so a number stands only
    for others that the same cells want. One with any cached reply stands for itself.
    """
    scenarios = defaultdict(list)
    for cell in work:
        scenarios[cell.scenario.name].append(cell)
    played = {}
    weights: dict[tuple[str, int], float] = {}
    for name, cells in scenarios.items():
        kinds = np.zeros(max(work[cell].max(initial=0) for cell in cells) + 1, np.int64)
        for cell in cells:
            kinds[work[cell]] += 1 + int(cell.id, 16)
        chosen = np.zeros(len(kinds), bool)
        if cache:
            for scope in {cell.scope().prefix(0)[:-4] for cell in cells}:
                chosen[[n for n in cache.replicates(scope) if n < len(kinds)]] = True
        kinds[chosen] = 0
        for kind in set(kinds.tolist()) - {0}:
            alike = np.flatnonzero(kinds == kind)
            chosen[first := alike[:sample]] = True
            weights |= {(name, number): len(alike) / len(first) for number in first.tolist()}
        for cell in cells:
            played[cell] = work[cell][chosen[work[cell]]]
    return {cell: played[cell] for cell in work}, weights


def forecast(
    work: Work, estimates: Mapping[Cell, Estimate], parts: int, options: SessionOptions
) -> dict[str, Any]:
    """What `--dry-run --json` prints. What cannot be known is None."""
    seconds = [
        _seconds(endpoint, [estimates[cell] for cell in cells], parts)
        for endpoint, cells in by_endpoint(work).items()
    ]
    batch = _batch(estimates, options)
    return _totals(list(estimates.values())) | {
        "seconds": None if batch and batch["used"] else _if_known(partial(max, default=0), seconds),
        "batch": batch,
        "cells": [cell.axes | _totals([estimates[cell]]) for cell in work],
        "reading": _most_reading(work),
        "budget_usd": options.budget,
    }


def _batch(estimates: Mapping[Cell, Estimate], options: SessionOptions) -> dict[str, Any] | None:
    """What a sweep takes through a batch API, if it uses one or could."""
    real = {cell: one for cell, one in estimates.items() if not cell.endpoint.simulated}
    if not (isinstance(options, SweepOptions) and any(one.calls for one in real.values())):
        return None
    used = options.batch or bool(options.export_requests)
    if not (used or all(has_batch_api(cell.endpoint) for cell in real)):
        return None
    models = [cell.endpoint.model for cell in real]
    notes = [*filter(None, dict.fromkeys(batch_price(m.name, m.price)[1] for m in models))]
    ordinary = cost = _if_known(sum, [one.cost_usd for one in real.values()])
    if ordinary is not None and not used:
        cost = None if notes else sum(one.batch_usd for one in real.values())
    return {
        "used": used,
        "waves": max(one.most_waves for one in real.values()),
        "cost_usd": cost,
        "saving_usd": None if used or ordinary is None or cost is None else ordinary - cost,
        "notes": notes if used else [],
    }


def _most_reading(work: Work) -> dict[str, Any] | None:
    """How much `rubric` reads depends on the model's answers, so its limit is shown as well."""
    from listen_async.algorithms.rubric import reading_ceiling

    cells = [cell for cell in work if cell.algorithm.heeds("read_limit") and len(work[cell])]
    calls, costs = 0, list[float | None]()
    for cell in cells:
        most, price = reading_ceiling(cell.task), cell.endpoint.price
        if number := most.calls * len(work[cell]):
            calls += number
            tokens = most.input_tokens, most.output_tokens
            costs.append(number * price.cost(*tokens) if price else None)
    if not calls:
        return None
    limit = max(cell.task.read_limit for cell in cells)
    return {"limit": limit, "most_calls": calls, "most_cost_usd": _if_known(sum, costs)}


def _totals(estimates: list[Estimate]) -> dict[str, Any]:
    counts = ("replicates", "calls", "cached_calls", "input_tokens", "output_tokens")
    summed = {name: round(sum(getattr(one, name) for one in estimates)) for name in counts}
    return summed | {"cost_usd": _if_known(sum, [one.cost_usd for one in estimates])}


def _seconds(endpoint: Endpoint, estimates: list[Estimate], parts: int) -> float | None:
    """The longest of what the limits, the concurrency and one replicate's waves would take."""
    model, bounds = endpoint.model, []
    if model.rpm:
        bounds.append(60 * parts * sum(e.calls for e in estimates) / model.rpm)
    if model.tpm:
        bounds.append(60 * parts * sum(e.metered_tokens for e in estimates) / model.tpm)
    if (busy := _if_known(sum, [e.busy_s for e in estimates])) is not None:
        bounds.append(parts * busy / (model.concurrency or endpoint.provider.first_concurrency))
        bounds += [e.waves / e.replicates * e.busy_s / e.calls for e in estimates if e.busy_s]
    return max(bounds, default=None)


def _if_known(
    combine: Callable[[Iterable[float]], float], values: list[float | None]
) -> float | None:
    return None if None in values else float(combine(v or 0 for v in values))
