"""A summary as rows of text, for terminals and notebooks. Each table starts with its header."""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar

from listen_async.analysis import settings
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.columns import grouped
from listen_async.analysis.leaderboard import Entry
from listen_async.analysis.settings import Axes
from listen_async.analysis.summary import Summary
from listen_async.analysis.wording import gap, number, price, quoted
from listen_async.wording import count, dollars

T = TypeVar("T")
TextTable = list[list[str]]
_MOST_SCENARIOS = 12  # that a dry run lists one by one


def leaderboard_rows(summary: Summary) -> TextTable:
    entries = summary.entries
    places = {entry: place for place, entry in enumerate(entries, 1)}
    columns: dict[str, Callable[[Entry], str]] = {
        "setting": lambda e: f"#{places[e]} {e.label}",
        "NAR": lambda e: number(e.nar),
        "95% interval": lambda e: "–" if e.nar is None else f"{e.nar_low:.3f}–{e.nar_high:.3f}",
        "best": lambda e: number(e.best_rate, ".0%"),
        "hits": lambda e: number(e.hit_rate, ".0%"),
        "failed": lambda e: f"{e.failed:,}",
        "$/pick": lambda e: price(e.cost_per_pick_usd) if e.n else "–",
        "s/pick": lambda e: number(e.seconds, ".1f"),
        "preferences": lambda e: f"{e.preferences:,}",
    }
    if any(entry.cached_calls for entry in entries):
        columns["cached"] = lambda e: number(e.cached_calls / e.calls if e.calls else None, ".0%")
    return _table(entries, columns)


def verdict_lines(summary: Summary) -> list[str]:
    if not summary.verdict:
        return []
    best = summary.leaderboard[0]
    lines = [summary.verdict.sentence]
    if best.rated:
        lines.append(
            f"Ceiling: on {count(best.rated.preferences, 'preference')} with several raters, one "
            f"rater's first choice has a NAR of {best.ceiling:.3f} against the others, and "
            f"{quoted(best.label)} has {best.rated.nar:.3f}."
        )
    return lines


def case_lines(summary: Summary, most: int | None) -> list[str]:
    """Where the best setting and its rival differ most, with the commands that show why."""
    verdict = summary.verdict
    if not verdict or not verdict.rival or not verdict.differs_most:
        return []
    lines = [f"Where {quoted(verdict.best)} and {quoted(verdict.rival)} differ most:"]
    for case in verdict.differs_most[:most]:
        lines.append(f"  {case.scenario}: {quoted(case.worse)} is worse by {gap(case.difference)}")
        lines.append(f"    {case.show}")
    return lines


def tag_rows(summary: Summary, most: int) -> TextTable:
    """The share of best picks for each kind of preference, for the first `most` settings."""
    entries = summary.entries[:most]
    tags = sorted({tag for entry in entries for tag in entry.by_tag})

    def best_rate(entry: Entry, tag: str) -> str:
        return number(entry.by_tag[tag].best_rate if tag in entry.by_tag else None, ".0%")

    rows = [[tag, *(best_rate(entry, tag) for entry in entries)] for tag in tags]
    return [["best picks by kind", *(f"#{n + 1}" for n in range(len(entries)))], *rows]


def quality_rows(cells: Sequence[CellSummary]) -> TextTable:
    def nar(cell: CellSummary) -> str:
        return number(cell.nar) + ("" if cell.nar_2se is None else f" ± {cell.nar_2se:.3f}")

    columns: dict[str, Callable[[CellSummary], str]] = {
        "NAR ± 2 SE": nar,
        "hits": lambda c: number(c.hit_rate, ".0%"),
        "n": lambda c: f"{c.n:,}",
        "failed": lambda c: f"{c.failed:,}",
    }
    return _with_names([cell.axes for cell in cells], _table(cells, columns))


def usage_rows(cells: Sequence[CellSummary]) -> TextTable:
    """The cost is what each cell would cost with an empty cache. Times are of fresh calls."""

    def latency(cell: CellSummary) -> str:
        if cell.latency_p50_s is None and cell.cached_calls == cell.calls:
            return "all cached"
        times = (cell.latency_p50_s, cell.latency_p95_s, cell.latency_p99_s)
        load = "" if cell.in_flight_p50 is None else f" at {cell.in_flight_p50:,.0f} in flight"
        return "/".join(number(seconds, ".2f") for seconds in times) + load

    columns: dict[str, Callable[[CellSummary], str]] = {
        "calls": lambda c: f"{c.calls:,}",
        "cost": lambda c: dollars(c.cost_usd),
        "tokens in/out": lambda c: f"{c.input_tokens:,}/{c.output_tokens:,}",
        "p50/95/99 s": latency,
    }
    if any(cell.ttft_p50_s is not None for cell in cells):
        columns["first token s"] = lambda c: number(c.ttft_p50_s, ".2f")
    columns["cached"] = lambda c: f"{c.cached_calls:,}"
    columns["retries"] = lambda c: f"{c.retries:,}"
    columns["unparsed"] = lambda c: f"{c.parse_failures:,}"
    return _with_names([cell.axes for cell in cells], _table(cells, columns))


def estimate_rows(estimates: Sequence[Mapping[str, Any]]) -> TextTable:
    """The cells of a dry run's estimate that ask a model."""
    cells = [cell for cell in estimates if cell["calls"] or cell["cached_calls"]]
    if len({cell["scenario"] for cell in cells}) > _MOST_SCENARIOS:
        cells = _over_scenarios(cells)
    columns: dict[str, Callable[[Mapping[str, Any]], str]] = {
        "calls": lambda c: f"{c['calls']:,}",
        "cost": lambda c: dollars(c["cost_usd"]),
        "tokens in/out": lambda c: f"{c['input_tokens']:,}/{c['output_tokens']:,}",
        "cached": lambda c: f"{c['cached_calls']:,}",
    }
    return _with_names(cells, _table(cells, columns))


def _over_scenarios(estimates: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """One estimate for each setting, summed over its scenarios."""

    def total(cells: list[Mapping[str, Any]]) -> Mapping[str, Any]:
        names = ("calls", "cached_calls", "input_tokens", "output_tokens", "cost_usd")
        sums = {n: None if cells[0][n] is None else sum(c[n] or 0 for c in cells) for n in names}
        return {**cells[0], **sums, "scenario": f"all {len(cells):,}"}

    return [total(cells) for cells in grouped(estimates, settings.values).values()]


def _with_names(cells: Sequence[Axes], figures: TextTable) -> TextTable:
    """Puts before each row of figures the axes that tell its cell from the rest."""
    names: dict[str, Callable[[Axes], str]] = {n: itemgetter(n) for n in ("scenario", "algorithm")}
    if others := set(settings.varying(cells)) - set(names):
        names["setting"] = lambda cell: settings.label(cell, others)
    return [left + right for left, right in zip(_table(cells, names), figures, strict=True)]


def _table(things: Sequence[T], columns: Mapping[str, Callable[[T], str]]) -> TextTable:
    return [list(columns), *([column(thing) for column in columns.values()] for thing in things)]
