"""Differences in NAR between two cells of one scenario that differ in one axis.

Replicate r draws the same batches in every cell, so it is paired with itself. A replicate that a
provider's fault cut short leaves its pair out, and is counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from listen_async.analysis import settings, statistics, wording
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.columns import grouped
from listen_async.analysis.leaderboard import heeded_axes
from listen_async.analysis.settings import Axes
from listen_async.analysis.statistics import ALPHA, FEWEST
from listen_async.wording import count


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """docs/report.md describes the figures. `difference` is the NAR of `a` less that of `b`."""

    scenario: str
    axis: str
    setting: str
    a: str
    b: str
    cells: list[str]
    pairs: int
    failed: int
    difference: float | None
    low: float | None
    high: float | None
    p: float
    simulated: bool
    synthetic: bool
    p_holm: float = 1
    shown: bool = False

    @property
    def sentence(self) -> str:
        finding, facts = self._finding()
        facts.append(count(self.pairs, "pair"))
        if self.failed:
            facts.append(f"{self.failed:,} more left out as failed")
        facts += [mark for mark in ("simulated", "synthetic") if getattr(self, mark)]
        where = self.scenario + (f" ({self.setting})" if self.setting else "")
        return f"On {where}, {finding} ({'; '.join(facts)})."

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"sentence": self.sentence}

    def _finding(self) -> tuple[str, list[str]]:
        between = f"no difference shown between {self.a} and {self.b}"
        if self.difference is None or self.pairs < FEWEST:
            return f"{between}: there are too few pairs to tell", []
        if self.difference == 0 and self.low is None:
            return f"{between}: they scored the same in every pair", []
        sign, gap = -1 if self.difference < 0 else 1, wording.gap(self.difference)
        spread, excludes_zero = "the same in every pair", True
        if self.low is not None and self.high is not None:
            spread = wording.interval(*sorted((sign * self.low, sign * self.high)))
            excludes_zero = self.low * self.high > 0
        if self.shown:
            lower, higher = (self.a, self.b) if sign < 0 else (self.b, self.a)
            finding = f"{lower} has a lower NAR than {higher}, by {gap}"
        elif self.p <= ALPHA:
            finding = f"{between}: a gap of {gap} could be chance, among so many comparisons"
        elif excludes_zero:
            finding = f"{between}: a gap of {gap} is too small for so few pairs to show"
        else:
            finding = f"{between}: a gap of {gap} could be chance"
        return finding, [spread, wording.corrected(self.p_holm)]


def comparisons(cells: Sequence[CellSummary]) -> list[Comparison]:
    """Every comparison, corrected as one family. No simulated judge is set against a real one."""
    named = set(settings.varying([cell.axes for cell in cells])) - {"scenario"}
    scored = (cell for cell in cells if cell.nar is not None)
    found, family = [], 0
    for group in grouped(scored, lambda cell: (cell.scenario.name, cell.simulated)).values():
        # A baseline is compared once, however many models it was run under.
        alike = grouped(group, lambda cell: settings.values(_axes(cell)))
        kept = [max(same, key=lambda cell: cell.scored) for same in alike.values()]
        pairs, size = settings.one_axis_apart([*map(_axes, kept)], [c.nar or 0 for c in kept])
        found += [_comparison(axis, kept[a], kept[b], named) for axis, a, b in pairs]
        family += size
    adjusted = statistics.holm([one.p for one in found], family)
    return [replace(c, p_holm=p, shown=p <= ALPHA) for c, p in zip(found, adjusted, strict=True)]


def _axes(cell: CellSummary) -> Axes:
    return heeded_axes(cell.axes, asks=bool(cell.calls))


def _comparison(axis: str, a: CellSummary, b: CellSummary, named: set[str]) -> Comparison:
    _, differences = a.picks.minus(b.picks)
    p, interval = _test(np.sort(differences).tobytes(), a.nar_bound)
    low, high = interval or (None, None)
    return Comparison(
        scenario=a.scenario.name,
        axis=axis,
        setting=settings.shared_label(_axes(a), _axes(b), named - {axis}),
        a=settings.value_name(axis, a.axes),
        b=settings.value_name(axis, b.axes),
        cells=[a.cell, b.cell],
        pairs=len(differences),
        failed=len(np.intersect1d(a.ended, b.ended, assume_unique=True)) - len(differences),
        difference=float(differences.mean()) if len(differences) else None,
        low=low,
        high=high,
        p=p,
        simulated=a.simulated,
        synthetic=a.synthetic,
    )


@lru_cache(maxsize=256)  # with few replicates, most comparisons have the same differences
def _test(packed: bytes, bound: float) -> tuple[float, tuple[float, float] | None]:
    differences = np.frombuffer(packed)
    return statistics.bounded_p(differences, bound), statistics.bootstrap_interval(differences)
