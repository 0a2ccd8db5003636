"""How a setting changed from a baseline to a new run, and what the evidence shows of that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from listen_async.analysis import statistics
from listen_async.analysis.baseline import SavedCell
from listen_async.analysis.columns import Floats
from listen_async.analysis.compare.matching import Match
from listen_async.analysis.statistics import ALPHA, FEWEST


@dataclass(kw_only=True)
class SettingChange:
    """docs/compare.md describes the figures. `difference` is the new NAR less the baseline's."""

    setting: str
    changed: str | None
    preferences: int
    base_nar: float | None
    new_nar: float | None
    difference: float | None
    p: float = 1  # corrected
    shown: bool = False
    worse_on: list[str] = field(default_factory=list)  # scenarios with a loss shown on them alone
    pairs: int
    base_failed: int
    new_failed: int
    base_replicates: int
    new_replicates: int
    base_cost_usd: float | None  # of one replicate of each scenario
    new_cost_usd: float | None


def setting_changes(matches: Sequence[Match]) -> list[SettingChange]:
    """Tests of whole settings form one family, and tests of single cells another. Each family is
    two-sided at ALPHA, so the chance that noise shows as a loss in either is at most ALPHA."""
    changes = []
    whole: list[tuple[float, SettingChange]] = []
    single: list[tuple[float, SettingChange, str | None]] = []
    for match in matches:
        scored = [(a, b) for a, b in match.cells if a.nar is not None and b.nar is not None]
        replicates = [_differences(old, new) for old, new in scored]
        bounds = [
            max(old.nar_bound, new.nar_bound, _largest(d))
            for (old, new), d in zip(scored, replicates, strict=True)
        ]
        changes.append(change := _describe(match, scored, sum(map(len, replicates))))
        means = np.array([(new.nar or 0) - (old.nar or 0) for old, new in scored]).round(12)

        # A test that could show nothing is left out, since it would only weaken the others.
        if np.count_nonzero(means) >= FEWEST:
            whole.append((statistics.sign_flip_p(means), change))
        paired = sum(float(one.mean()) for one in replicates)
        if sum(map(np.count_nonzero, replicates)) >= FEWEST and paired * means.sum() > 0:
            whole.append((statistics.pooled_p(replicates, bounds), change))
        for (_, new), one, bound in zip(scored, replicates, bounds, strict=True):
            if len(scored) > 1 and np.count_nonzero(one) >= FEWEST:
                worse = new.axes["scenario"] if one.sum() > 0 else None
                single.append((statistics.bounded_p(one, bound), change, worse))

    for p, (_, change) in zip(statistics.holm([test[0] for test in whole]), whole, strict=True):
        change.p = min(change.p, p)
        change.shown = change.p <= ALPHA
    for p, (_, change, worse) in zip(statistics.holm([t[0] for t in single]), single, strict=True):
        change.worse_on += [worse] if worse and p <= ALPHA else []
    return changes


def _differences(old: SavedCell, new: SavedCell) -> Floats:
    """Replicates of the same number are paired. Two shards share none, and are paired in order."""
    _, differences = new.picks.minus(old.picks)
    if len(differences):
        return differences
    before, after = (cell.picks.averaged(cell.picks.nar) for cell in (old, new))
    return after[: len(before)] - before[: len(after)]


def _largest(differences: Floats) -> float:
    return float(np.abs(differences).max())


def _describe(match: Match, scored: list[tuple[SavedCell, SavedCell]], pairs: int) -> SettingChange:
    old, new = zip(*match.cells, strict=True)
    before = after = difference = None
    if scored:
        before, after = (fmean(pair[side].nar or 0 for pair in scored) for side in (0, 1))
        difference = round(after - before, 12)
    return SettingChange(
        setting=match.label,
        changed=match.changed,
        preferences=len(match.cells),
        base_nar=before,
        new_nar=after,
        difference=difference,
        pairs=pairs,
        base_failed=sum(cell.failed for cell in old),
        new_failed=sum(cell.failed for cell in new),
        base_replicates=sum(cell.n + cell.failed for cell in old),
        new_replicates=sum(cell.n + cell.failed for cell in new),
        base_cost_usd=_cost(old),
        new_cost_usd=_cost(new),
    )


def _cost(cells: Sequence[SavedCell]) -> float | None:
    """Per scored replicate, so that neither more replicates nor lost ones move it in our favour."""
    if any(cell.cost_usd is None for cell in cells):
        return None
    return sum((cell.cost_usd or 0) / max(len(cell.picks.item), 1) for cell in cells)
