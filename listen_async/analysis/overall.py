"""Differences between two settings over all the preferences that both ran.

The preference is the unit of evidence: each gives one difference, however many replicates it has.
Three claims are tested, and each has its own p:

- `shown_mean`: one setting has the lower mean NAR, on other preferences like these too.
- `shown_wins`: it wins more such preferences than it loses. A rare large loss may cancel that.
- `shown_here`: it has the lower mean NAR on these very preferences.

A difference is `shown` if either of the first two claims is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import comb
from typing import Any

import numpy as np

from listen_async.analysis import settings, statistics, wording
from listen_async.analysis.columns import grouped
from listen_async.analysis.leaderboard import Entry
from listen_async.analysis.plain import plain_fields
from listen_async.analysis.statistics import ALPHA
from listen_async.wording import count

_CASES = 3


@dataclass(frozen=True)
class Case:
    """A preference on which two settings differ."""

    scenario: str
    difference: float
    worse: str  # the label of the setting with the higher NAR there
    show: str  # the command that opens that setting's worst replicate


@dataclass(frozen=True, kw_only=True, eq=False)
class Overall:
    """docs/report.md describes the figures. Differences are the NAR of `a` less that of `b`."""

    entries: tuple[Entry, Entry] = field(repr=False)

    axis: str  # empty where the two differ in several
    a: str
    b: str
    setting: str
    preferences: int
    a_better: int
    b_better: int
    difference: float
    low: float
    high: float
    p: float = 1  # for the mean if that is shown, and otherwise the lower of the next two
    p_holm: float = 1
    shown: bool = False
    p_mean: float
    shown_mean: bool = False
    p_wins: float
    shown_wins: bool = False
    p_here: float
    shown_here: bool = False
    differs_most: list[Case]
    simulated: bool

    @property
    def sentence(self) -> str:
        flipped = self.difference > 0
        lower, higher = (self.b, self.a) if flipped else (self.a, self.b)
        won, lost = (self.b_better, self.a_better) if flipped else (self.a_better, self.b_better)
        low, high = (self.low, self.high) if flipped else (-self.high, -self.low)
        gap = wording.gap(self.difference)
        finding = f"no difference shown between {self.a} and {self.b}"
        if self.shown_mean:
            finding = f"{lower} has a lower NAR than {higher}, by {gap}"
        elif self.shown_wins:
            finding = (
                f"{lower} wins more preferences than it loses to {higher}, but a rare large loss "
                f"could cancel its lead of {gap} in mean NAR"
            )
        elif self.shown_here:
            finding += f" in general, though on these alone {lower} has the lower NAR, by {gap}"
        facts = [f"{lower} is better on {won:,} and worse on {lost:,}"]
        facts += [wording.interval(low, high), wording.corrected(self.p_holm)]
        if self.simulated:
            facts.append("simulated")
        setting = f" ({self.setting})" if self.setting else ""
        where = count(self.preferences, "preference") + setting
        return f"Over {where}, {finding} ({'; '.join(facts)})."

    def to_dict(self) -> dict[str, Any]:
        cases = [*map(vars, self.differs_most)]
        return plain_fields(self) | {"differs_most": cases, "sentence": self.sentence}


def contenders(entries: Sequence[Entry]) -> list[list[Entry]]:
    """The entries that have a NAR, in groups that may be compared: real, and then simulated."""
    scored = (entry for entry in entries if entry.nar is not None)
    return list(grouped(scored, lambda entry: entry.simulated).values())


def overall(entries: Sequence[Entry]) -> list[Overall]:
    """Settings that differ in one axis, and the best against every other.

    The correction is for all pairs of settings, since the data chose which one is best.
    """
    named = set(settings.varying([entry.axes for entry in entries]))
    found: list[Overall] = []
    for ranked in contenders(entries):
        tested = [one for pair in _pairs(ranked) if (one := _difference(*pair, named))]
        family = comb(len(ranked), 2)
        means = statistics.holm([one.p_mean for one in tested], family)
        wins = statistics.holm([one.p_wins for one in tested], family)
        here = statistics.holm([one.p_here for one in tested], family)
        found += map(_corrected, tested, means, wins, here)
    return found


def _corrected(one: Overall, mean: float, wins: float, here: float) -> Overall:
    """With the claims that these corrected values of p support."""
    p, p_holm = (one.p_mean, mean) if mean <= max(ALPHA, wins) else (one.p_wins, wins)
    return replace(
        one,
        p=p,
        p_holm=p_holm,
        shown=p_holm <= ALPHA,
        shown_mean=mean <= ALPHA,
        shown_wins=wins <= ALPHA,
        shown_here=here <= ALPHA,
    )


def _pairs(ranked: Sequence[Entry]) -> list[tuple[str, Entry, Entry]]:
    """The pairs to compare, each with the one axis in which it differs, or "" for several."""
    places = {entry: place for place, entry in enumerate(ranked)}
    group = sorted(ranked, key=lambda entry: settings.sort_key({**entry.axes, "scenario": ""}))
    near, _ = settings.one_axis_apart([e.heeded_axes for e in group], [places[e] for e in group])
    pairs = {frozenset((group[a], group[b])): (axis, group[a], group[b]) for axis, a, b in near}
    best, *others = ranked
    for other in others:
        pairs.setdefault(frozenset((best, other)), ("", best, other))
    return list(pairs.values())


def _difference(axis: str, a: Entry, b: Entry, named: set[str]) -> Overall | None:
    cells = [(cell, b.scored[name]) for name, cell in a.scored.items() if name in b.scored]
    if not cells:
        return None
    differences = np.array([(left.nar or 0) - (right.nar or 0) for left, right in cells]).round(12)
    bounds = [left.nar_bound for left, _ in cells]
    low, high = statistics.bounded_interval(differences, -max(bounds), max(bounds))
    replicates = [left.picks.minus(right.picks)[1] for left, right in cells]
    cases = []
    for place in np.argsort(-np.abs(differences), kind="stable")[:_CASES].tolist():
        if difference := float(differences[place]):
            worse, name = a if difference > 0 else b, cells[place][0].scenario.name
            cases.append(Case(name, difference, worse.label, worse.scored[name].show_worst()))
    return Overall(
        entries=(a, b),
        axis=axis,
        a=settings.value_name(axis, a.axes) if axis else a.label,
        b=settings.value_name(axis, b.axes) if axis else b.label,
        setting=settings.shared_label(a.heeded_axes, b.heeded_axes, named - {axis}) if axis else "",
        preferences=len(cells),
        a_better=int((differences < 0).sum()),
        b_better=int((differences > 0).sum()),
        difference=float(differences.mean()),
        low=low,
        high=high,
        p_mean=statistics.bounded_p(differences, max(bounds)),
        p_wins=statistics.wins_p(differences),
        p_here=statistics.pooled_p(replicates, bounds),
        differs_most=cases,
        simulated=a.simulated,
    )
