"""How a setting changed from a baseline to a new run, and what the evidence shows of that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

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


class _Test(NamedTuple):
    change: SettingChange
    differences: Floats
    scenario: str = ""  # empty for a test of the whole setting


def setting_changes(matches: Sequence[Match]) -> list[SettingChange]:
    """Each setting is tested as a whole, by preference and by replicate, and then on each scenario.

    The two families of tests are each corrected, and two-sided at ALPHA. So if nothing has changed,
    the chance that either shows a loss is at most ALPHA.
    """
    changes = []
    whole: list[_Test] = []
    single: list[_Test] = []
    for match in matches:
        scored = [(a, b) for a, b in match.cells if a.nar is not None and b.nar is not None]
        replicates = {new.axes["scenario"]: _differences(old, new) for old, new in scored}
        change = _describe(match, scored, pairs=sum(map(len, replicates.values())))
        changes.append(change)
        means = np.array([(new.nar or 0) - (old.nar or 0) for old, new in scored]).round(12)
        whole.append(_Test(change, means))
        if change.pairs > len(scored):
            weighted = np.concatenate([one / len(one) for one in replicates.values()])
            # Replicates that only one run has can turn the mean against what the pairs say.
            if weighted.sum() * means.sum() > 0:
                whole.append(_Test(change, weighted))
        if len(scored) > 1:
            single += [_Test(change, one, scenario) for scenario, one in replicates.items()]

    for test, p in _corrected(whole):
        test.change.p = min(test.change.p, p)
        test.change.shown = test.change.p <= ALPHA
    for test, p in _corrected(single):
        if p <= ALPHA and test.differences.sum() > 0:
            test.change.worse_on.append(test.scenario)
    return changes


def _corrected(family: Sequence[_Test]) -> Iterable[tuple[_Test, float]]:
    """Each test with its corrected p. One with too few changes to show anything is left out, since
    it would only weaken the others."""
    tests = [test for test in family if np.count_nonzero(test.differences) >= FEWEST]
    adjusted = statistics.holm([statistics.sign_flip_p(test.differences) for test in tests])
    return zip(tests, adjusted, strict=True)


def _differences(old: SavedCell, new: SavedCell) -> Floats:
    """Replicates of the same number are paired. Two shards share none, and are paired in order."""
    _, differences = new.picks.minus(old.picks)
    if len(differences):
        return differences
    before, after = (cell.picks.averaged(cell.picks.nar) for cell in (old, new))
    return after[: len(before)] - before[: len(after)]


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
    """Per scored replicate, so that neither fewer replicates nor failed ones look cheaper."""
    if any(cell.cost_usd is None for cell in cells):
        return None
    return sum((cell.cost_usd or 0) / max(len(cell.picks.item), 1) for cell in cells)
