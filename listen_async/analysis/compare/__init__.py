"""`compare`: did a new run get worse than a baseline?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from listen_async.analysis import baseline, settings
from listen_async.analysis.baseline import Baseline, SavedCell
from listen_async.analysis.compare.matching import Match, match_latest_first
from listen_async.analysis.compare.regressions import SettingChange, setting_changes
from listen_async.analysis.compare.text import markdown_text
from listen_async.analysis.plain import none_if_nan
from listen_async.analysis.scores import NO_PICK
from listen_async.analysis.statistics import FEWEST
from listen_async.analysis.wording import corrected, listed, price
from listen_async.errors import BadInput
from listen_async.files import writing
from listen_async.wording import count

_ROUNDING = 1e-9  # a rise this small is an artefact of adding floats


@dataclass(frozen=True)
class CompareResult:
    """Plain data, which docs/compare.md describes."""

    regressed: bool
    reasons: list[str]
    settings: list[dict[str, Any]] = field(repr=False)
    changes: list[dict[str, Any]] = field(repr=False)  # the picks that changed, worst first
    missing: list[dict[str, Any]] = field(repr=False)
    notes: list[str]

    @property
    def markdown(self) -> str:
        return markdown_text(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def compare(
    base: str | Path,
    new: str | Path,
    *,
    max_nar_increase: float | None = None,
    max_cost_increase: float | None = None,
    max_failed_increase: float | None = None,
    markdown: str | Path | None = None,
) -> CompareResult:
    """Compare two run folders, or files saved from `report --json`. It makes no call.

    By default `new` has regressed if the evidence shows a higher NAR, if more of its replicates
    failed, or if it lacks cells. A threshold is how much worse is tolerated: NAR in place of the
    evidence, cost in percent, and failures in percentage points. `markdown` is a file to write.
    """
    limits = {"nar": max_nar_increase, "cost": max_cost_increase, "failed": max_failed_increase}
    for name, limit in limits.items():
        if limit is not None and not (isinstance(limit, int | float) and 0 <= limit < math.inf):
            raise BadInput(f"--max-{name}-increase must be a number of 0 or more, not {limit!r}.")
    if markdown and Path(markdown).resolve() in (Path(base).resolve(), Path(new).resolve()):
        raise BadInput(f"--markdown would overwrite {markdown}, which is being compared.")
    before, after = baseline.load(Path(base)), baseline.load(Path(new))
    if not before.cells:
        raise BadInput(f"{base} has no results, so there is nothing to compare with.")

    matches = match_latest_first(before.cells, after.cells, after.latest)
    changes = setting_changes(matches)
    missing = _missing(before, matches)
    reasons = list(_incomplete(before, after, missing, matches))
    for change in changes:
        found = (
            _quality(change, max_nar_increase),
            _failures(change, max_failed_increase or 0),
            None if max_cost_increase is None else _cost(change, max_cost_increase),
        )
        reasons += [f"{change.setting}: {reason}." for reason in found if reason]
    picks = [pick for one in matches for pair in one.cells for pick in _picks(one.label, *pair)]
    result = CompareResult(
        regressed=bool(reasons),
        reasons=reasons,
        settings=[vars(change) for change in changes],
        changes=sorted(picks, key=lambda pick: (pick["base_nar"] or 0) - (pick["new_nar"] or 0)),
        missing=[dict(cell.axes) for cell in missing],
        notes=list(_notes(before, after, matches, changes if max_nar_increase is None else [])),
    )
    if markdown:
        with writing(path := Path(markdown)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(result.markdown, encoding="utf-8")
    return result


def _quality(change: SettingChange, limit: float | None) -> str | None:
    if change.difference is None:
        return None
    rose = f"NAR rose from {change.base_nar:.3f} to {change.new_nar:.3f}"
    if limit is not None:
        over = change.difference > limit + _ROUNDING
        return f"{rose}, by more than the {limit:g} allowed" if over else None
    if change.shown:  # a gain over all the preferences outweighs a loss on some
        return f"{rose} ({corrected(change.p)})" if change.difference > 0 else None
    return f"NAR is shown to be higher on {listed(change.worse_on)}" if change.worse_on else None


def _failures(change: SettingChange, limit: float) -> str | None:
    base = change.base_failed, change.base_replicates
    new = change.new_failed, change.new_replicates
    if 100 * (new[0] / max(new[1], 1) - base[0] / max(base[1], 1)) <= limit + _ROUNDING:
        return None
    return "{:,} of {:,} replicates failed, up from {:,} of {:,}".format(*new, *base)


def _cost(change: SettingChange, limit: float) -> str | None:
    base, new = change.base_cost_usd, change.new_cost_usd
    if base is None or new is None:
        raise BadInput(
            f"--max-cost-increase cannot be checked, since the cost of {change.setting} is unknown "
            f"in {'BASE' if base is None else 'NEW'}. Run that sweep with --price."
        )
    if new <= base * (1 + limit / 100 + _ROUNDING):
        return None
    return f"the cost rose from {price(base)} to {price(new)}, by more than the {limit:g}% allowed"


def _missing(before: Baseline, matches: Sequence[Match]) -> list[SavedCell]:
    """The baseline's cells that have no counterpart, or whose counterpart has lost its score."""
    pairs = (pair for one in matches for pair in one.cells)
    present = {old for old, new in pairs if old.nar is None or new.nar is not None}
    return [cell for cell in before.cells if cell not in present]


def _incomplete(
    before: Baseline, after: Baseline, missing: list[SavedCell], matches: Sequence[Match]
) -> Iterator[str]:
    if after.missing:  # first, since it is the likely cause of missing cells too
        yield (
            f"The new run is unfinished, with {count(after.missing, 'replicate')} still to do. "
            "Run its command again to finish it."
        )
    varied = settings.varying([cell.axes for cell in (*before.cells, *after.cells)])
    if missing:
        names = [settings.label(cell.axes, {"scenario", "algorithm", *varied}) for cell in missing]
        yield f"Missing or without a score in the new run: {listed(names)}."
    if after.cells and not matches:
        yield (
            f"No cell matches: the runs vary in {', '.join(varied)}. Cells match where they have "
            "the same scenario and differ in one other axis at most."
        )


def _picks(setting: str, old: SavedCell, new: SavedCell) -> Iterator[dict[str, Any]]:
    """The replicates of two matched cells whose pick changed."""
    numbers, in_old, in_new = np.intersect1d(
        old.picks.replicate, new.picks.replicate, return_indices=True
    )
    changed = old.picks.item[in_old] != new.picks.item[in_new]
    for at in np.flatnonzero(changed).tolist():
        pick = {"scenario": new.axes["scenario"], "setting": setting, "replicate": int(numbers[at])}
        for side, cell, place in (("base", old, in_old[at]), ("new", new, in_new[at])):
            item = int(cell.picks.item[place])
            pick[f"{side}_item"] = None if item == NO_PICK else item
            pick[f"{side}_name"] = str(cell.names.get(str(item), ""))
            pick[f"{side}_nar"] = none_if_nan(cell.picks.nar[place])
        yield pick


def _notes(
    before: Baseline, after: Baseline, matches: Sequence[Match], tested: Sequence[SettingChange]
) -> Iterator[str]:
    pairs = [pair for one in matches for pair in one.cells]
    if unsure := [c for c in tested if (c.difference or 0) > 0 and not c.shown and not c.worse_on]:
        too_few = all(change.pairs < FEWEST for change in unsure)
        few = " The replicates are too few to show any loss." if too_few else ""
        yield (
            f"NAR rose for {listed([change.setting for change in unsure])}, by no more than chance "
            f"could explain.{few} To fail on any rise, give --max-nar-increase 0."
        )
    if altered := sorted({new.axes["scenario"] for old, new in pairs if old.truth != new.truth}):
        yield f"The table or the ranking changed for {listed(altered)}, which moves scores too."
    if unranked := {new.axes["scenario"] for _, new in pairs if np.isnan(new.picks.nar).any()}:
        yield f"Quality was not checked on {listed(sorted(unranked))}, for lack of a ranking."
    if unscored := sorted({old.axes["scenario"] for old, _ in pairs if not len(old.picks.item)}):
        yield f"Quality was not checked on {listed(unscored)}, where the baseline has no score."
    if added := len(after.cells) - len(pairs):
        yield f"The baseline has nothing to compare with for {count(added, 'new cell')}."
    if before.missing:
        yield f"The baseline is unfinished, with {count(before.missing, 'replicate')} still to do."
    if any(cell.calls and cell.axes["model"] == "simulated" for pair in pairs for cell in pair):
        yield "Simulated: this judge knows the answers, so its scores say nothing about a model."
