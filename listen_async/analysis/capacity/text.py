"""The findings of `latency` as tables and sentences, for the terminal and for the page."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from listen_async.analysis.capacity.findings import Capacity, Findings
from listen_async.analysis.capacity.levels import Level, least_replies
from listen_async.analysis.columns import grouped
from listen_async.analysis.wording import listed, measure, number, price
from listen_async.wording import count


def timing_rows(levels: Sequence[Level]) -> list[list[str]]:
    def time(field: str, percentile: str) -> Callable[[Level], str]:
        def shown(level: Level) -> str:
            seconds = getattr(level, f"{field}_{percentile}_s")
            mark = "~" if seconds is not None and percentile in level.too_few_for else ""
            return mark + _milliseconds(seconds)

        return shown

    columns = {
        "p50 ms": time("latency", "p50"),
        "p95 ms": time("latency", "p95"),
        "p99 ms": time("latency", "p99"),
        "TTFT p50": time("ttft", "p50"),
        "TTFT p95": time("ttft", "p95"),
        "ms/token": time("inter_token", "p50"),
    }
    return _rows(levels, columns)


def throughput_rows(levels: Sequence[Level]) -> list[list[str]]:
    columns: dict[str, Callable[[Level], str]] = {
        "requests": lambda level: f"{level.requests:,}",
        "failed": lambda level: f"{level.failed:,}",
        "usable": lambda level: number(level.usable_rate, ".0%"),
        "usable/s": lambda level: measure(level.usable_per_s),
        "$/1,000": lambda level: measure(level.cost_per_1000_usable_usd),
        "tokens/s": lambda level: number(level.output_tokens_per_s, ",.0f"),
        "cached": lambda level: number(level.prefix_cache_share, ".0%"),
    }
    return _rows(levels, columns)


def verdicts(found: Findings) -> list[str]:
    by_model = grouped(found.levels, lambda level: level.model)
    return [
        sentence
        for capacity in found.capacity
        for sentence in _verdicts(capacity, by_model[capacity.model], found.run.searched)
    ]


def notes(levels: Sequence[Level]) -> list[str]:
    """What a reader must know before quoting the figures."""
    by_model = grouped(levels, lambda level: level.model)
    found = [note for model, own in by_model.items() for note in _notes(model, own)]
    timed = [level for level in levels if level.latency_p50_s is not None]
    if percents := sorted({int(name[1:]) for level in timed for name in level.too_few_for}):
        needs = listed([f"p{percent} needs {least_replies(percent)}" for percent in percents])
        found.append(f"A percentile marked ~ rests on too few requests: {needs} (--requests).")
    return found


def _verdicts(capacity: Capacity, levels: Sequence[Level], searched: bool) -> Iterator[str]:
    model, limit = capacity.model, capacity.max_latency_s
    measured = [one for one in levels if one.concurrency and one.complete and one.requests_per_s]
    if level := capacity.saturation:
        said = f"{model}: throughput stops rising at {level.load}, {_usable_answers(level)}."
        place = measured.index(level)
        if any(one.client_bound for one in measured[place : place + 2]):
            said += " The client may be what limits it."
        yield said
    elif len(measured) > 1:
        last = measured[-1]
        said = f"{model}: throughput is still rising at {last.load}, {_usable_answers(last)}."
        if searched and levels[-1].complete:
            said += " Raise --max-concurrency to go further."
        yield said
    for level in capacity.within_max_latency:
        yield (
            f"{model}: the highest load measured that keeps p95 under {limit:g} s with at most 5% "
            f"failing is {level.load}, {_usable_answers(level)}."
        )
    if limit and not capacity.within_max_latency:
        yield f"{model}: no load measured keeps p95 under {limit:g} s with at most 5% failing."


def _usable_answers(level: Level) -> str:
    cost = level.cost_per_1000_usable_usd
    priced = f" at {price(cost)} a thousand" if cost else ""
    return f"with {measure(level.usable_per_s)} usable answers a second{priced}"


def _notes(model: str, levels: Sequence[Level]) -> Iterator[str]:
    if bound := [level for level in levels if level.client_bound]:
        yield (
            f"{model}: the client was the bottleneck at {_loads(bound)}. It used up to "
            f"{max(level.client_cpu for level in bound):.0%} of a core and ran up to "
            f"{_milliseconds(max(level.client_lag_s for level in bound))} ms late, so the server "
            "is faster than those figures say."
        )
    if failing := [level for level in levels if level.failed]:
        yield (
            f"{model}: {count(sum(level.failed for level in failing), 'measured request')} failed, "
            f"at {_loads(failing)}. The times and the usable share are those of the others. The "
            f"first: {failing[0].error}"
        )
    if rejected := next(filter(None, (level.rejected for level in levels)), None):
        yield f"{model}: some replies could not be used. The first: {rejected}"
    if behind := [level for level in levels if level.falls_behind]:
        yield (
            f"{model}: replies did not keep up with arrivals at {_loads(behind)}. While a queue "
            "grows, latency depends on how long the level lasts."
        )
    if cut := [level for level in levels if not level.complete]:
        yield f"{model}: the measurement at {_loads(cut)} was cut short."
    if any(level.latency_p50_s and level.mean_output_tokens is None for level in levels):
        yield f"{model}: its replies do not count their tokens, so token rates are unknown."


def _loads(levels: Iterable[Level]) -> str:
    return ", ".join(str(level.load) for level in levels)


def _milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return number(None)
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"


def _rows(levels: Sequence[Level], columns: dict[str, Callable[[Level], str]]) -> list[list[str]]:
    rows = ([one.model, str(one.load), *(show(one) for show in columns.values())] for one in levels)
    return [["model", "load", *columns], *rows]
