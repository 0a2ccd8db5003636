"""What a job would take, from playing it through with the simulated judge for the model."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from listen_async.llm.bodies import Bodies
from listen_async.llm.cache import Cache
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.providers import METERS
from listen_async.llm.recording import Recording
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage
from listen_async.sweep.desks import Desk
from listen_async.sweep.driver import Replicate
from listen_async.sweep.grid import Cell
from listen_async.sweep.job import Job
from listen_async.sweep.lane import Lane
from listen_async.sweep.simulated import Judge

_REMEMBERED = 512  # replicate numbers back, in which cells may share a request


@dataclass
class Estimate:
    """For one cell. Tokens, dollars and seconds are those of the calls that are not cached."""

    replicates: int = 0
    calls: int = 0
    cached_calls: int = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cost_usd: float | None = 0
    worst_usd: float = 0
    headroom_usd: float = 0  # the dearest worst case of one call
    metered_tokens: float = 0  # as the provider counts them against --tpm
    busy_s: float | None = 0  # latencies summed; unknown before the model's first reply
    waves: int = 0


class RehearsalDesk(Desk):
    def __init__(
        self,
        store: Cache | Recording | None,
        endpoint: Endpoint,
        gauges: Profile,
        *,
        fresh: bool,
    ) -> None:
        super().__init__(None if fresh or endpoint.simulated else store, Usage())
        self._fresh = fresh
        self.estimates: defaultdict[Cell, Estimate] = defaultdict(Estimate)
        self._endpoint, self._gauges = endpoint, gauges
        self._bodies = Bodies(endpoint, gauges)
        self._judge = Judge()
        self._seen: defaultdict[int, set[bytes]] = defaultdict(set)

    def take(self, replicate: Replicate) -> bool:
        estimate, seen = self.estimates[replicate.cell], self._seen[replicate.number]
        self._seen.pop(replicate.number - _REMEMBERED, None)
        self._recall(replicate.requests)
        before = estimate.calls
        for question, request in zip(replicate.questions, replicate.requests, strict=True):
            if request.reply is None:
                request.reply = self._judge.reply(replicate.cell, question, request)
            if request.cached or (request.key in seen and not self._endpoint.simulated):
                estimate.cached_calls += 1
            elif not replicate.reask or self._endpoint.simulated:
                seen.add(request.key)  # the stand-in's own slips say nothing about the model
                self._count(estimate, request)
        estimate.waves += estimate.calls > before
        return True

    def release(self, replicate: Replicate) -> None:
        self.estimates[replicate.cell].replicates += 1

    def _count(self, estimate: Estimate, request: Request) -> None:
        template, price = request.template, self._endpoint.price
        gauge, encoded = self._gauges.stats(template.kind), self._bodies.encoded(request)
        read, written = gauge.expect(template.guess(request.tail), template.answer_tokens)
        if self._endpoint.simulated and request.reply:
            written = request.reply.output_tokens or 0
        elif not gauge.calls and self._bodies.thinks and not self._fresh:
            written = encoded.cap / 4  # a guess, which must not keep a budget from a first try
        written = min(written, encoded.cap)
        estimate.calls += 1
        estimate.input_tokens += read
        estimate.output_tokens += written
        meter = METERS[self._endpoint.provider.token_meter]
        estimate.metered_tokens += meter(read, written, encoded.cap)
        if gauge.calls and estimate.busy_s is not None:
            estimate.busy_s += gauge.seconds / gauge.calls
        elif not self._endpoint.simulated:
            estimate.busy_s = None
        if price is None or estimate.cost_usd is None:
            estimate.cost_usd = None
            return
        cost = price.cost(read, written)
        worst = price.worst(len(self._bodies.body(request, encoded)), encoded.cap)
        estimate.cost_usd += cost
        estimate.worst_usd += worst
        estimate.headroom_usd = max(estimate.headroom_usd, worst)


async def rehearse(
    job: Job, store: Cache | Recording | None, *, fresh: bool = False
) -> dict[Cell, Estimate]:
    """`fresh` prices one replicate of each cell as if nothing were cached or shared."""
    estimates = {cell: Estimate() for cell in job.cells}
    for endpoint in job.endpoints:
        gauges = store.profile(endpoint) if isinstance(store, Cache) else Profile("")
        cells = [cell for cell in job.cells if cell.endpoint is endpoint]
        firsts = [replace(job, cells=[c], todo={c.id: job.todo[c.id][:1]}) for c in cells]
        for part in firsts if fresh else [job]:
            desk = RehearsalDesk(store, endpoint, gauges, fresh=fresh)
            await Lane(part.replicates(endpoint, block=1), desk, lambda _: None).run()
            estimates |= desk.estimates
    return estimates


def forecast(job: Job, estimates: Mapping[Cell, Estimate]) -> dict[str, Any]:
    """The whole of a dry run as plain data. What cannot be known is None."""

    def totals(parts: list[Estimate]) -> dict[str, Any]:
        counts = ("replicates", "calls", "cached_calls", "input_tokens", "output_tokens")
        summed = {name: round(sum(getattr(part, name) for part in parts)) for name in counts}
        return summed | {"cost_usd": _known(sum, [part.cost_usd for part in parts])}

    times = [
        _seconds(endpoint, [e for c, e in estimates.items() if c.endpoint is endpoint], job.parts)
        for endpoint in job.endpoints
    ]
    return totals(list(estimates.values())) | {
        "seconds": _known(max, times),
        "cells": [cell.axes | totals([estimate]) for cell, estimate in estimates.items()],
    }


def _seconds(endpoint: Endpoint, estimates: list[Estimate], parts: int) -> float | None:
    """The longest of what the limits, the concurrency and one replicate's waves take."""
    model, bounds = endpoint.model, []
    if model.rpm:
        bounds.append(60 * parts * sum(e.calls for e in estimates) / model.rpm)
    if model.tpm:
        bounds.append(60 * parts * sum(e.metered_tokens for e in estimates) / model.tpm)
    if (busy := _known(sum, [e.busy_s for e in estimates])) is not None:
        bounds.append(parts * busy / (model.concurrency or endpoint.provider.first_window))
        bounds += [e.waves / e.replicates * e.busy_s / e.calls for e in estimates if e.busy_s]
    return max(bounds, default=None)


def _known(combine: Any, values: list[float | None]) -> float | None:
    return None if None in values else float(combine(values))
