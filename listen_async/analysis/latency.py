"""How long each cell's calls took, and under what load."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from listen_async.analysis.columns import places_by_code, text_codes
from listen_async.analysis.pool import Pool

Seconds = NDArray[np.float32]  # single precision halves the memory that millions of calls take


@dataclass
class Timings:
    """The calls of one cell. Only `cached` has those that the cache or a recording answered,
    since their times were taken at another moment and under an unknown load."""

    latency: "array[float]" = field(default_factory=lambda: array("f"))
    cached: "array[float]" = field(default_factory=lambda: array("f"))
    first_token: "array[float]" = field(default_factory=lambda: array("f"))
    in_flight: "array[float]" = field(default_factory=lambda: array("f"))
    served_models: set[str] = field(default_factory=set)  # as the server named itself


def read_timings(pool: Pool) -> dict[int, Timings]:
    """By each cell's place in the pool."""
    timings: defaultdict[int, Timings] = defaultdict(Timings)
    for calls in pool.batches(
        "calls", ["cached", "latency_s", "ttft_s", "in_flight", "served_model"]
    ):
        cached = calls["cached"] > 0
        for name, column, wanted in (
            ("latency", "latency_s", ~cached),
            ("cached", "latency_s", cached),
            ("first_token", "ttft_s", ~cached),
            ("in_flight", "in_flight", ~cached),
        ):
            values = calls[column].astype(np.float32)
            measured = wanted & ~np.isnan(values)
            values = values[measured]
            for cell, places in places_by_code(calls.cell[measured]):
                getattr(timings[cell], name).frombytes(values[places].tobytes())
        names: dict[str, int] = {}
        served = text_codes(calls.whole["served_model"], names)[calls.kept]
        for name, code in names.items():
            for cell in np.unique(calls.cell[served == code]).tolist():
                timings[cell].served_models.add(name)
    return timings


def percentiles(values: "array[float] | Seconds", *percents: int) -> list[float | None]:
    """For each percent, the least value that so many of all are at or below (the nearest rank)."""
    ordered = np.sort(values)
    ranks = (max(-(-len(ordered) * percent // 100), 1) for percent in percents)
    # Single precision goes through text, so that 0.1 does not come out as 0.10000000149.
    return [float(str(ordered[rank - 1])) if len(ordered) else None for rank in ranks]
