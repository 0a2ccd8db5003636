"""Every row under a rubric, and their order.

Matches come before misses. The first priority cuts the rows into bands: those within its
tolerance of the best row, those within it of the best row left, and so on. The next priority cuts
each band likewise. Inside the last band, points decide, then the priorities' exact values, then
the dice. Misses go by how many requirements they break and how narrowly, and then the same way.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from listen_async.rubric.conditions import slack
from listen_async.rubric.measures import ALL, Floats, Rows
from listen_async.rubric.rules import Rules

Indices: TypeAlias = NDArray[np.intp]

_MOST_COPIES = 64  # per place on a shortlist, past which we stop looking for distinct rows


class Place(NamedTuple):
    row: int
    broken: int  # requirements
    bands: tuple[int, ...]  # under the priorities, as far as the last exact one


class _Cut(NamedTuple):
    key: Floats
    within: float = 0.0
    percent: bool = False

    def reach(self, best: float) -> float:
        tolerance = self.within * abs(best) / 100 if self.percent else self.within
        return best + tolerance + slack(best) if best < np.inf else best


class Scores:
    def __init__(self, rules: Rules, salt: int) -> None:
        self.rules = rules
        self._salt = np.uint64(salt)
        size, checks = len(rules.table), rules.requirements
        self._broken = np.zeros(size, np.uint8)
        self._pool: Rows = ALL
        self._fails = dict.fromkeys(checks, np.empty(0, bool))
        # Relative values are taken from the rows that meet the fixed requirements, if any do.
        for relative in (False, True):
            for name, check in checks.items():
                if check.relative == relative:
                    self._fails[name] = ~check.holds(ALL, self._pool)
                    self._broken += self._fails[name]
            self.matches = (self._broken == 0).nonzero()[0]
            if not relative and 0 < len(self.matches) < size:
                self._pool = self.matches

        self.total = np.zeros(size)
        self.idle = []  # the terms that tell no two rows apart
        for label, term in rules.terms.items():
            earned = term(ALL, self._pool)
            self.total += earned
            if earned[0] == earned[-1] and earned.min() == earned.max():
                self.idle.append(label)
        self._cuts = [_Cut(t.key(ALL, self._pool), t.within, t.percent) for t in rules.tiers]
        self._keys = [-self.total.round(9), *(cut.key for cut in self._cuts)]
        self._exact = max((n for n, t in enumerate(rules.tiers, 1) if not t.within), default=0)

    def excluded(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(fails)) for name, fails in self._fails.items()}

    def misses(self, row: int) -> list[str]:
        return [name for name, fails in self._fails.items() if fails[row]]

    def points(self, rows: Sequence[int]) -> dict[str, list[float]]:
        at = np.array(rows, np.intp)
        return {label: term(at, self._pool).tolist() for label, term in self.rules.terms.items()}

    def near_misses(self) -> Iterator[int]:
        """For each requirement, the best row that only it removes."""
        once = self._broken == 1
        for fails in self._fails.values():
            if len(rows := (once & fails).nonzero()[0]):
                yield next(self._order(rows, self._cuts, 1))[0]

    def leaders(self, count: int, identity: Callable[[int], Hashable]) -> list[Place]:
        """The first `count` rows, less those with the identity of an earlier one."""
        reach = count
        while True:
            distinct: dict[Hashable, Place] = {}
            for place in self._places(reach):
                distinct.setdefault(identity(place.row), place)
                if len(distinct) == count:
                    return list(distinct.values())
            if reach >= min(len(self.total), count * _MOST_COPIES):
                return list(distinct.values())
            reach *= 4

    def _places(self, count: int) -> Iterator[Place]:
        for row, bands in islice(self._order(self.matches, self._cuts, count), count):
            yield Place(row, 0, bands[: self._exact])
        count = min(count, len(self.total)) - len(self.matches)
        if count > 0:
            worst = np.searchsorted(np.bincount(self._broken)[1:].cumsum(), count) + 1
            rows = ((self._broken > 0) & (self._broken <= worst)).nonzero()[0]
            distance = self._broken.astype(float)
            for name, check in self.rules.requirements.items():
                gaps = self._fails[name][rows] * check.gap(rows, self._pool)
                distance[rows] += gaps / (len(self._fails) + 1)
            for row, bands in islice(
                self._order(rows, [_Cut(distance), *self._cuts], count), count
            ):
                yield Place(row, int(self._broken[row]), bands[: self._exact and self._exact + 1])

    def _order(
        self, rows: Indices, cuts: Sequence[_Cut], count: int
    ) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The first `count` rows or more, each with its band under each cut."""
        if len(rows) <= 1 or not cuts:
            first = rows if len(rows) <= 1 else self._first(rows, self._keys, count)
            yield from ((row, ()) for row in first.tolist())
            return
        cut, values = cuts[0], cuts[0].key[rows]
        if len(rows) > count:  # no band that we need starts past the count-th value
            last = float(np.partition(values, count - 1)[count - 1])
            near = values <= max(cut.reach(last), cut.reach(float(values.min())))
            rows, values = rows[near], values[near]
        order = values.argsort()
        rows, values = rows[order], values[order]
        start = 0
        while start < min(count, len(rows)):
            end = int(values.searchsorted(cut.reach(float(values[start])), "right"))
            for row, bands in self._order(rows[start:end], cuts[1:], count - start):
                yield row, (start, *bands)
            start = end

    def _first(self, rows: Indices, keys: Sequence[Floats], count: int) -> Indices:
        """The first `count` by the keys in turn, without sorting the rest."""
        if len(rows) > 4 * count + 64:
            values = keys[0][rows] if keys else self._lots(rows)
            last = np.partition(values, count - 1)[count - 1]
            ahead = rows[values < last]
            tied = self._first(rows[values == last], keys[1:], count - len(ahead))
            rows = np.concatenate([ahead, tied])
        return rows[np.lexsort([self._lots(rows), *(key[rows] for key in keys[::-1])])[:count]]

    def _lots(self, rows: Indices) -> NDArray[np.uint64]:
        """A distinct random number for each row: SplitMix64's mixer, on the salted row number."""
        lots: NDArray[np.uint64]
        lots = (rows.astype(np.uint64) + self._salt) * np.uint64(0x9E3779B97F4A7C15)
        lots = (lots ^ (lots >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        return (lots ^ (lots >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
