"""The figures of a level, which is one load on one model, from the rows of its requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from listen_async.analysis.latency import percentiles
from listen_async.store.latency import Load, Round, read_rows

Columns = dict[str, NDArray[Any]]

_NUMBERS = (
    *("late_s", "latency_s", "ttft_s", "first_answer_s", "last_token_s", "in_flight", "usable"),
    *("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens", "cost_usd"),
)
_TEXTS = ("phase", "status", "error", "rejected")
_KEEPING_UP = 0.8  # of the offered rate; chance alone can take a short level nearly this low
_BUSY_CPU = 0.8
# A request takes several turns of a late event loop, so its timing is out by several times the lag.
_TOLERATED_LAG_S, _TOLERATED_LAG_SHARE = 0.005, 0.01


def least_replies(percent: int) -> int:
    """The replies that a percentile needs.

    With fewer, even the slowest reply is below the true percentile more than 1 time in 20.
    """
    return ceil(log(0.05) / log(percent / 100))


@dataclass(frozen=True, kw_only=True)
class Level:
    """docs/latency.md defines each field. What was not measured is None."""

    model: str
    concurrency: int | None
    rate: float | None
    requests: int
    failed: int
    complete: bool
    ttft_p50_s: float | None
    ttft_p95_s: float | None
    first_answer_p50_s: float | None
    latency_p50_s: float | None
    latency_p95_s: float | None
    latency_p99_s: float | None
    inter_token_p50_s: float | None
    too_few_for: list[str]
    requests_per_s: float | None
    output_tokens_per_s: float | None
    usable_rate: float | None
    usable_per_s: float | None
    cost_usd: float | None
    cost_per_1000_usable_usd: float | None
    mean_input_tokens: float | None
    mean_output_tokens: float | None
    prefix_cache_share: float | None
    peak_in_flight: int
    client_cpu: float
    client_lag_s: float
    client_bound: bool
    error: str | None
    rejected: str | None

    @property
    def load(self) -> Load:
        return Load(self.concurrency, self.rate)

    @property
    def falls_behind(self) -> bool:
        """Whether requests arrived faster than they ended, so that a queue was growing."""
        if not (self.rate and self.requests_per_s):
            return False
        return self.requests_per_s < _KEEPING_UP * self.rate * (1 - self.failed / self.requests)


def summarise(folder: Path, rounds: Sequence[Round]) -> Level:
    """The figures of one level, from all its rounds."""
    load, parts = rounds[0].load, [_read(folder, one) for one in rounds]
    rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    measured = _where(rows, (rows["phase"] == "measured") & (rows["status"] != "cancelled"))
    replies = _where(measured, measured["status"] == "ok")
    count, usable = len(replies["status"]), int(replies["usable"].sum())

    ttft = _percentiles(replies["ttft_s"], 50, 95)
    latency = _percentiles(replies["latency_s"], 50, 95, 99)
    complete = [part for part, one in zip(parts, rounds, strict=True) if one.complete]
    requests_per_s, tokens_per_s = _throughput(complete, load)
    cost = _known(replies["cost_usd"].sum())
    read = np.nansum(replies["input_tokens"])

    cpu = float(np.mean([one.client_cpu for one in rounds]))
    late = _mean(measured["late_s"]) or 0
    lag = max(float(np.mean([one.client_lag_s for one in rounds])), late)
    tolerated = max(_TOLERATED_LAG_S, _TOLERATED_LAG_SHARE * (ttft[0] or latency[0] or 0))
    return Level(
        model=rounds[0].model,
        concurrency=load.concurrency,
        rate=load.rate,
        requests=len(measured["status"]),
        failed=len(measured["status"]) - count,
        complete=all(one.complete for one in rounds),
        ttft_p50_s=ttft[0],
        ttft_p95_s=ttft[1],
        first_answer_p50_s=_percentiles(replies["first_answer_s"], 50)[0],
        latency_p50_s=latency[0],
        latency_p95_s=latency[1],
        latency_p99_s=latency[2],
        inter_token_p50_s=_percentiles(_inter_token_s(replies), 50)[0],
        too_few_for=[f"p{percent}" for percent in (50, 95, 99) if count < least_replies(percent)],
        requests_per_s=requests_per_s,
        output_tokens_per_s=tokens_per_s,
        usable_rate=usable / count if count else None,
        usable_per_s=requests_per_s and requests_per_s * usable / max(count, 1),
        cost_usd=cost,
        cost_per_1000_usable_usd=1000 * cost / usable if usable and cost is not None else None,
        mean_input_tokens=_mean(replies["input_tokens"]),
        mean_output_tokens=_mean(replies["output_tokens"]),
        prefix_cache_share=float(np.nansum(replies["cached_tokens"]) / read) if read else None,
        peak_in_flight=int(rows["in_flight"].max(initial=0)),
        client_cpu=cpu,
        client_lag_s=lag,
        client_bound=bool(count) and (cpu > _BUSY_CPU or lag > tolerated),
        error=next(filter(None, measured["error"]), None),
        rejected=next(filter(None, replies["rejected"]), None),
    )


def _read(folder: Path, one: Round) -> Columns:
    """`start` and `end` are in seconds from the round's first request, and null is NaN."""
    table = read_rows(folder, one.file, ["started", *_NUMBERS, *_TEXTS])
    rows = {name: np.array(table[name].to_pylist(), float) for name in _NUMBERS}
    rows |= {name: np.array(table[name].to_pylist(), object) for name in _TEXTS}
    micros = np.array(table["started"].cast(pa.int64()).to_pylist())
    start = (micros - micros.min()) / 1e6
    return rows | {"start": start, "end": start + rows["latency_s"]}


def _inter_token_s(replies: Columns) -> NDArray[np.float64]:
    # Thinking that is billed but not streamed is over before the first token that we see.
    hidden = np.nan_to_num(replies["reasoning_tokens"]) * (
        replies["first_answer_s"] == replies["ttft_s"]
    )
    gaps = replies["output_tokens"] - hidden - 1
    seconds = replies["last_token_s"] - replies["ttft_s"]
    timed = (gaps > 0) & (seconds > 0)
    return np.asarray(seconds[timed] / gaps[timed])


def _throughput(rounds: Sequence[Columns], load: Load) -> tuple[float | None, float | None]:
    """Replies and output tokens a second, while the load was steady."""
    seconds = replies = tokens = 0.0
    for rows in rounds:
        if load.concurrency:
            window, shares = _window_at_concurrency(rows, load.concurrency)
        else:
            window, shares = _window_at_rate(rows)
        counted = (rows["status"] == "ok") & (shares > 0)
        seconds += window
        replies += shares[counted].sum()
        tokens += (shares * rows["output_tokens"])[counted].sum()
    return (_known(replies / seconds), _known(tokens / seconds)) if seconds else (None, None)


def _window_at_concurrency(rows: Columns, concurrency: int) -> tuple[float, NDArray[np.float64]]:
    """The length of the steady window, and the share of each request that falls in it.

    The window opens when as many requests have ended as are kept in flight, and closes at the
    first that ends with none to follow it. Replies tend to come in bursts, so a count of whole
    ones would depend on where the window's edges fall.
    """
    ends = np.sort(rows["end"])
    first, last = ends[concurrency - 1], ends[-concurrency]
    inside = np.minimum(rows["end"], last) - np.maximum(rows["start"], first)
    return last - first, inside.clip(0) / rows["latency_s"]


def _window_at_rate(rows: Columns) -> tuple[float, NDArray[np.float64]]:
    """The same for random arrivals, with a window from the end of the warm-up to the last arrival.

    Here a request counts when it ends, since one that waits in a growing queue is not being served.
    """
    ends, arrivals = rows["end"], rows["start"][rows["phase"] == "measured"]
    first, last = max(arrivals.min(), ends.min()), arrivals.max()
    if last - first <= (last - arrivals.min()) / 2:  # most arrivals came before the first reply
        first, last = ends.min(), ends.max()
    return last - first, ((ends > first) & (ends <= last)).astype(float)


def _where(rows: Columns, wanted: NDArray[np.bool_]) -> Columns:
    return {name: column[wanted] for name, column in rows.items()}


def _percentiles(values: NDArray[Any], *percents: int) -> list[float | None]:
    return percentiles(values[~np.isnan(values)], *percents)


def _mean(values: NDArray[Any]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
