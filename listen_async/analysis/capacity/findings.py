"""What a model's levels say together: where it saturates, and how much load meets a target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from listen_async.analysis.capacity.levels import Level, summarise
from listen_async.analysis.columns import grouped
from listen_async.store.latency import Load, Measurement

_RISE = 1.1  # throughput that grows by less than this has stopped rising
_MOST_FAILED = 0.05  # with more failures than this, the 95th percentile is one of them


@dataclass(frozen=True, kw_only=True)
class Capacity:
    model: str
    saturation: Level | None  # the lowest concurrency with about the highest throughput
    max_latency_s: float | None
    within_max_latency: list[Level]  # the highest concurrency and the highest rate that meet it


@dataclass(frozen=True)
class Findings:
    """What one run of `latency` has measured."""

    run: Measurement
    levels: list[Level]
    capacity: list[Capacity]


def findings(folder: Path, run: Measurement, suffix: str = "") -> Findings:
    """`suffix` is added to each model's name, to tell it from that model in another run."""
    loaded = (one for one in run.rounds if one.load != Load())
    levels = [
        replace(summarise(folder, rounds), model=model + suffix)
        for (model, _), rounds in grouped(loaded, lambda one: (one.model, one.load)).items()
    ]
    order = [model + suffix for model in run.addresses]
    levels.sort(key=lambda one: (order.index(one.model), one.rate or 0, one.concurrency or 0))
    capacity = [
        Capacity(
            model=model,
            saturation=saturation(own),
            max_latency_s=run.max_latency_s,
            within_max_latency=_within(own, run.max_latency_s) if run.max_latency_s else [],
        )
        for model, own in grouped(levels, lambda level: level.model).items()
    ]
    return Findings(run, levels, capacity)


def saturation(levels: Sequence[Level]) -> Level | None:
    """The first of one model's levels, in rising order, that no other clearly beats on throughput.
    It is None while the last level is still a clear gain.

    A level at which most requests fail counts as no throughput, whatever the others achieve.
    """
    levels = [level for level in levels if level.concurrency and level.complete]
    rates = [0 if 2 * one.failed > one.requests else one.requests_per_s or 0 for one in levels]
    pairs = zip(levels[:-1], rates, strict=False)
    return next((level for level, rate in pairs if 0 < max(rates) < _RISE * rate), None)


def _within(levels: Sequence[Level], limit_s: float) -> list[Level]:
    """The highest concurrency and the highest rate at which p95 stays within the limit."""
    meeting = [
        level
        for level in levels
        if level.complete
        and not level.falls_behind
        and level.failed <= _MOST_FAILED * level.requests
        and (level.latency_p95_s or 0) <= limit_s
    ]
    return [same[-1] for same in grouped(meeting, lambda level: level.rate is None).values()]
