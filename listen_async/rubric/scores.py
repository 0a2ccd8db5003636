"""Every row under a rubric, and their order.

Matches come before misses. Priorities are the cuts of the order, and inside a band points decide,
then the priorities' exact values. Misses go by how many requirements they break and how narrowly,
and then the same way.

Where readings are lacking, a row is scored twice: with every unknown in its favour (the best
case) and against it (the worst). The order, the matches and the points are those of the worst case,
so nothing is credited to a row before it has been read.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from listen_async.rubric.order import Cut, Order
from listen_async.rubric.readings import ALL, Ask, Indices, Mask, Reading, Subset
from listen_async.rubric.rules import Rules
from listen_async.rubric.values import Case

_MOST_COPIES = 64  # per place on a shortlist, past which we stop looking for distinct rows


class RankedRow(NamedTuple):
    row: int
    broken: int  # how many requirements it fails
    bands: tuple[int, ...]  # its band under each priority, as far as the last exact one


@dataclass(frozen=True, slots=True)
class RowScore:
    row: int
    total: float
    terms: dict[str, float]  # the points of each curve and bonus, by label
    misses: list[str]  # the requirements that it is known to fail, in words
    undecided: list[str]  # the requirements that depend on what is not read yet
    derived: dict[str, float | None]  # None where missing or unknown; dates and times in hours
    readings: dict[Ask, Reading]
    unread: list[Ask]

    @property
    def unmet(self) -> list[str]:
        """The requirements that it is not known to meet."""
        return self.misses + [f"{name} (not read)" for name in self.undecided]


class Standings:
    """The failed requirements, points and order of every row, in the best case or the worst."""

    def __init__(self, scores: "Scores", *, best: bool) -> None:
        rules, case = scores.rules, Case(best, scores.pool)
        self.fails = {name: ~check.holds(ALL, case) for name, check in rules.requirements.items()}
        self.broken = sum(self.fails.values(), np.zeros(len(rules.table), np.uint8))
        self.total = np.zeros(len(rules.table))
        self.constant = {}  # the points of each term that gives every row the same
        for label, term in rules.terms.items():
            earned = term(ALL, Case(best, scores.point_pool, as_written=True))
            self.total += earned
            if earned[0] == earned[-1] and earned.min() == earned.max():
                self.constant[label] = earned[0]
        cuts = [
            Cut(priority.key(ALL, case), priority.within, priority.percent)
            for priority in rules.priorities
        ]
        self.order = Order(
            cuts, [-self.total.round(9), *(cut.key for cut in cuts)], scores.tie_seed
        )


class Scores:
    """`tie_seed` seeds the random draws that break exact ties."""

    def __init__(self, rules: Rules, tie_seed: int = 0) -> None:
        self.rules, self.tie_seed = rules, tie_seed
        self.pool: Subset = ALL  # where requirements and priorities take relative values from
        self.point_pool: Subset = ALL  # and where curves and bonuses do
        if rules.statistics:
            self.pool = _rows_or_all(self.meet_fixed_requirements(best=False))
        if rules.point_statistics:
            self.point_pool = _rows_or_all(self._meet_as_written())
        self.worst = Standings(self, best=False)
        self.matches: Indices = np.flatnonzero(self.worst.broken == 0)
        self.total = self.worst.total
        self._exact = max((n for n, t in enumerate(rules.priorities, 1) if not t.within), default=0)

    @cached_property
    def best(self) -> Standings:
        unknown = any(answers.unknown.any() for answers in self.rules.answers)
        return Standings(self, best=True) if unknown else self.worst

    @cached_property
    def unknown(self) -> Mask:
        """The rows whose standing depends on what is not read yet. Known misses are not."""
        best, worst = self.best, self.worst
        unknown: Mask = best.broken != worst.broken
        for high, low in zip(best.order.keys, worst.order.keys, strict=True):
            unknown |= high != low
        unknown &= best.broken == 0
        return unknown

    def meet_fixed_requirements(self, *, best: bool) -> Mask:
        """The rows that meet every requirement that has no relative value."""
        meet = np.ones(len(self.rules.table), bool)
        for check in self.rules.requirements.values():
            if not check.relative:
                meet &= check.holds(ALL, Case(best))
        return meet

    def _meet_as_written(self) -> Mask:
        """The rows that meet them with no reading, so that no scale moves as rows are read."""
        meet = np.ones(len(self.rules.table), bool)
        for check in self.rules.requirements.values():
            if not (check.relative or check.asks):
                meet &= check.holds(ALL, Case(best=False))
                for source in check.sources:
                    meet &= ~source.read
        return meet

    def standing(self, row: int) -> tuple[float, ...]:
        """All that decides a row's place but the random draw. Rows that tie have the same."""
        return (self.worst.broken[row], *(key[row] for key in self.worst.order.keys))

    def excluded(self) -> dict[str, int]:
        """How many rows are known to fail each requirement."""
        return {name: int(np.count_nonzero(fails)) for name, fails in self.best.fails.items()}

    def constant_terms(self) -> list[str]:
        """The terms that are sure to give every row the same points."""
        best = self.best.constant
        return [label for label, points in self.worst.constant.items() if best.get(label) == points]

    def misses(self, row: int) -> list[str]:
        return [name for name, fails in self.best.fails.items() if fails[row]]

    def explain(self, rows: Sequence[int]) -> list[RowScore]:
        rules, at = self.rules, np.array(rows, np.intp)
        case = Case(False, self.point_pool, as_written=True)
        points = {label: term(at, case).tolist() for label, term in rules.terms.items()}
        derived = {name: one.at(at).tolist() for name, one in rules.measures.derived.items()}

        def score(n: int, row: int) -> RowScore:
            misses = self.misses(row)
            return RowScore(
                row,
                round(float(self.total[row]), 6),
                {label: round(earned[n], 6) + 0.0 for label, earned in points.items()},
                misses,
                [name for name, no in self.worst.fails.items() if no[row] and name not in misses],
                {name: None if math.isnan(x[n]) else x[n] for name, x in derived.items()},
                {one.ask: read for one in rules.answers if (read := one.reading(row))},
                [one.ask for one in rules.answers if one.unknown[row]],
            )

        return [score(n, row) for n, row in enumerate(rows)]

    def place(self, row: int) -> int:
        """A row's place in the order, from 1."""
        broken = self.worst.broken
        peers = np.flatnonzero(broken == broken[row])
        order = self._miss_order(self.worst, peers) if broken[row] else self.worst.order
        return 1 + int(np.count_nonzero(broken < broken[row])) + order.ahead(peers, row)

    def near_misses(self) -> Iterator[int]:
        """For each requirement, the best row that only it is known to remove."""
        once = self.best.broken == 1
        for fails in self.best.fails.values():
            if len(rows := np.flatnonzero(once & fails)):
                yield next(self.best.order.leading(rows, 1))[0]

    def leaders(
        self,
        count: int,
        identity: Callable[[int], Hashable] = int,
        *,
        among: Indices | None = None,
        best_case: bool = False,
    ) -> list[RankedRow]:
        """The first `count` rows, less those with the identity of an earlier one."""
        rows = np.arange(len(self.total)) if among is None else among
        depth = count
        while True:
            distinct: dict[Hashable, RankedRow] = {}
            for place in self._ranked(self.best if best_case else self.worst, rows, depth):
                distinct.setdefault(identity(place.row), place)
                if len(distinct) == count:
                    return list(distinct.values())
            if depth >= min(len(rows), count * _MOST_COPIES):
                return list(distinct.values())
            depth *= 4

    def _ranked(self, standings: Standings, rows: Indices, count: int) -> Iterator[RankedRow]:
        broken = standings.broken[rows]
        matches = rows[broken == 0]
        for row, bands in islice(standings.order.leading(matches, count), count):
            yield RankedRow(row, 0, bands[: self._exact])
        count = min(count, len(rows)) - len(matches)
        if count > 0:
            most = np.searchsorted(np.bincount(broken)[1:].cumsum(), count) + 1
            misses = rows[(broken > 0) & (broken <= most)]
            order = self._miss_order(standings, misses)
            for row, bands in islice(order.leading(misses, count), count):
                # The first band of a miss says how narrowly it fails.
                exact = bands[: self._exact + 1] if self._exact else ()
                yield RankedRow(row, int(standings.broken[row]), exact)

    def _miss_order(self, standings: Standings, rows: Indices) -> Order:
        """The order of misses: by how many requirements they break, and then how narrowly."""
        case = Case(standings is not self.worst, self.pool)
        distance = standings.broken.astype(float)
        for name, check in self.rules.requirements.items():
            gaps = standings.fails[name][rows] * check.gap(rows, case)
            distance[rows] += gaps / (len(standings.fails) + 1)
        return replace(standings.order, cuts=[Cut(distance), *standings.order.cuts])


def _rows_or_all(mask: Mask) -> Subset:
    return np.flatnonzero(mask) if 0 < np.count_nonzero(mask) < len(mask) else ALL
