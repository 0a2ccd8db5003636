"""Which cells of a new run stand for which cells of a baseline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from listen_async.analysis import settings
from listen_async.analysis.baseline import SavedCell
from listen_async.analysis.columns import grouped
from listen_async.analysis.settings import SETTING
from listen_async.axes import cell_id

Setting = tuple[Any, ...]  # the values of the axes in SETTING


@dataclass(frozen=True)
class Match:
    """A setting of the baseline with its counterpart, and the cells of the scenarios in both."""

    label: str
    changed: str | None  # the one axis in which the two differ, if any
    cells: list[tuple[SavedCell, SavedCell]]


def match_latest_first(
    base: Sequence[SavedCell], new: Sequence[SavedCell], latest: Collection[str]
) -> list[Match]:
    """A folder keeps the cells of earlier commands. They must not take the baseline away from the
    cells of its last command, whose ids are `latest`."""
    if not latest:
        return _match(base, new)
    current = _match(base, [cell for cell in new if cell_id(cell.axes) in latest])
    taken = {old for one in current for old, _ in one.cells}
    earlier = [cell for cell in new if cell_id(cell.axes) not in latest]
    others = _match([cell for cell in base if cell not in taken], earlier)
    # Matching all at once keeps a setting's scenarios together, so it wins if it loses no pair.
    whole = _match(base, new)
    return whole if _pairs(whole) >= _pairs(current) else current + others


def _pairs(matches: Sequence[Match]) -> set[tuple[SavedCell, SavedCell]]:
    return {pair for one in matches for pair in one.cells}


def _match(base: Sequence[SavedCell], new: Sequence[SavedCell]) -> list[Match]:
    """Equal settings match. A setting that only `new` has matches one that only `base` has, if
    that is the only one from which it differs in a single axis."""
    before, after = (grouped(cells, lambda c: settings.values(c.axes)) for cells in (base, new))
    every = [cell.axes for cell in (*base, *new)]
    heeds, named = settings.heeded(every), settings.label_axes(every)
    gone = [setting for setting in before if setting not in after]

    def differing(a: Setting, b: Setting) -> list[str]:
        both = heeds[before[a][0].axes["algorithm"]] & heeds[after[b][0].axes["algorithm"]]
        return [axis for axis, x, y in zip(SETTING, a, b, strict=True) if x != y and axis in both]

    matches = []
    for setting, cells in after.items():
        found = [setting]
        if setting not in before:
            found = [other for other in gone if len(differing(other, setting)) == 1]
        if len(found) != 1:
            continue
        old = {cell.axes["scenario"]: cell for cell in before[found[0]]}
        pairs = [(old[name], cell) for cell in cells if (name := cell.axes["scenario"]) in old]
        if pairs:
            changed = next(iter(differing(found[0], setting)), None)
            matches.append(Match(_label(*pairs[0], changed, named), changed, pairs))
    return matches


def _label(old: SavedCell, new: SavedCell, changed: str | None, named: set[str]) -> str:
    if changed is None:
        return settings.label(new.axes, named)
    change = " → ".join(settings.value_name(changed, cell.axes) for cell in (old, new))
    shared = settings.shared_label(old.axes, new.axes, named - {changed})
    return f"{change}, {shared}" if shared else change
