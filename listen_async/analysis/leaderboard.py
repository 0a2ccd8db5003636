"""The leaderboard: one entry for each setting, over all the preferences that it ran."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from listen_async.analysis import settings
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.columns import grouped
from listen_async.analysis.plain import plain_fields
from listen_async.analysis.settings import SETTING, Axes
from listen_async.analysis.statistics import bounded_interval


@dataclass(frozen=True)
class Scores:
    """Means over some preferences, each of which counts once."""

    preferences: int
    nar: float | None
    hit_rate: float | None
    best_rate: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """docs/report.md describes the figures."""

    axes: Axes = field(repr=False)
    scored: dict[str, CellSummary] = field(repr=False)  # the cells that have a NAR, by scenario
    asks: bool = field(repr=False)  # False for a baseline, which calls no model

    label: str
    preferences: int
    nar: float | None
    nar_low: float | None
    nar_high: float | None
    hit_rate: float | None
    best_rate: float | None
    n: int
    failed: int
    calls: int
    cached_calls: int
    cost_usd: float | None
    cost_per_pick_usd: float | None
    seconds: float | None
    by_tag: dict[str, Scores]
    ceiling: float | None
    rated: Scores | None  # on the preferences that have a ceiling
    simulated: bool

    @property
    def heeded_axes(self) -> Axes:
        return heeded_axes(self.axes, self.asks)

    def to_dict(self) -> dict[str, Any]:
        own = plain_fields(self)
        own["by_tag"] = {tag: asdict(scores) for tag, scores in self.by_tag.items()}
        return {**self.axes, **own, "rated": self.rated and asdict(self.rated)}


def heeded_axes(axes: Axes, asks: bool) -> Axes:
    """A baseline is run under each model and picks the same, so its model does not count."""
    return axes if asks else {**axes, "model": None}


def leaderboard(cells: Sequence[CellSummary]) -> list[Entry]:
    """Best first. A simulated judge knows the answers, so it comes after every real one.

    A setting that never made a pick comes after those that did, though its score at chance can be
    lower than that of a wrong pick.
    """
    by_setting = list(grouped(cells, lambda cell: settings.values(cell.axes)).values())
    named = set(settings.varying([cell.axes for cell in cells])) - {"scenario"}
    entries = [_entry(own, named or {"algorithm", "model"}) for own in by_setting]
    levels = dict(zip(entries, _levels(entries), strict=True))

    def place(entry: Entry) -> tuple[bool, bool, bool, float, float]:
        cost = np.inf if entry.cost_per_pick_usd is None else entry.cost_per_pick_usd
        return entry.nar is None, entry.simulated, not entry.n, levels[entry], cost

    return sorted(entries, key=place)


def with_baselines_once(entries: Sequence[Entry]) -> list[Entry]:
    """The entries, with each baseline once however many models it was run under."""
    alike = grouped(entries, lambda entry: (settings.values(entry.heeded_axes), entry.simulated))
    kept = {max(group, key=lambda entry: entry.preferences) for group in alike.values()}
    return [entry for entry in entries if entry in kept]


def uneven(entries: Sequence[Entry]) -> bool:
    """Whether they were scored on different preferences."""
    return len({frozenset(entry.scored) for entry in entries if entry.scored}) > 1


def _entry(cells: Sequence[CellSummary], named: set[str]) -> Entry:
    scored = [cell for cell in cells if cell.nar is not None]
    low = high = None
    if scored:
        ranges = np.array([cell.nar_range for cell in scored])
        nars = np.array([cell.nar for cell in scored])
        low, high = bounded_interval(nars, float(ranges.min()), float(ranges.max()))
    costs = [cell.cost_usd for cell in cells]
    cost = None if None in costs else float(sum(filter(None, costs)))
    n, calls = sum(cell.n for cell in cells), sum(cell.calls for cell in cells)
    asks = bool(calls or not n)  # a baseline never fails, so no pick means that it tried to ask
    times = [cell.seconds for cell in cells if cell.seconds is not None]
    tags = sorted({tag for cell in scored for tag in cell.scenario.tags})
    rated = [cell for cell in scored if cell.scenario.ceiling is not None]
    axes = {name: cells[0].axes[name] for name in SETTING}
    return Entry(
        axes=axes,
        scored={cell.scenario.name: cell for cell in scored},
        asks=asks,
        label=settings.label(heeded_axes(axes, asks), named) or axes["algorithm"],
        nar_low=low,
        nar_high=high,
        n=n,
        failed=sum(cell.failed for cell in cells),
        calls=calls,
        cached_calls=sum(cell.cached_calls for cell in cells),
        cost_usd=cost,
        cost_per_pick_usd=cost / n if cost is not None and n else None,
        seconds=fmean(times) if times else None,
        by_tag={tag: _means([c for c in scored if tag in c.scenario.tags]) for tag in tags},
        ceiling=fmean(cell.scenario.ceiling or 0 for cell in rated) if rated else None,
        rated=_means(rated) if rated else None,
        simulated=cells[0].simulated,
        **asdict(_means(scored)),
    )


def _means(cells: Sequence[CellSummary]) -> Scores:
    if not cells:
        return Scores(0, None, None, None)
    means = (fmean(getattr(c, name) for c in cells) for name in ("nar", "hit_rate", "best_rate"))
    return Scores(len(cells), *means)


def _levels(entries: Sequence[Entry]) -> list[float]:
    """Each entry's NAR, corrected for how hard its preferences are.

    NAR depends on the table's size and on the preference, so a setting that ran only easy ones
    must not lead for that. This fits NAR = level + difficulty by least squares. Where all ran the
    same preferences, the levels are the plain means.
    """
    if not uneven(entries):
        return [round(entry.nar or 0, 12) for entry in entries]
    places: dict[str, int] = {}
    rows = [
        (number, places.setdefault(name, len(places)), cell.nar)
        for number, entry in enumerate(entries)
        for name, cell in entry.scored.items()
    ]
    entry, preference, nar = map(np.array, zip(*rows, strict=True))
    ran = np.maximum([entry.preferences for entry in entries], 1)
    difficulty = np.zeros(len(places))
    for _ in range(200):  # each is fitted in turn to what the other leaves unexplained
        levels = np.bincount(entry, nar - difficulty[preference], len(entries)) / ran
        difficulty = np.bincount(preference, nar - levels[entry]) / np.bincount(preference)
    return [round(level, 12) for level in levels.tolist()]
