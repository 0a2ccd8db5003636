"""The order of rows, by cuts, then by keys, then by a random draw.

The first cut divides the rows into bands: those within its tolerance of the best row, those within
it of the best row left, and so on. The next cut divides each band likewise. Inside the last band
the keys decide in turn, and then the draw. Lower is better throughout.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from listen_async.rubric.readings import Floats, Indices, Mask
from listen_async.rubric.values import rounding_error


class Cut(NamedTuple):
    """Each row's value under a priority, and the tolerance within which values count as equal."""

    key: Floats
    within: float = 0.0
    percent: bool = False

    def band_end(self, best: float) -> float:
        """The worst value in the band that starts at `best`."""
        tolerance = self.within * abs(best) / 100 if self.percent else self.within
        return best + tolerance + rounding_error(best) if abs(best) < np.inf else best

    def band_start(self, values: Floats, own: float) -> float:
        """The best of `values` in the band that holds `own`."""
        if not self.within:
            return float(values[values >= own - rounding_error(own)].min()) if own < np.inf else own
        ordered = np.unique(values)
        start = float(ordered[0])
        while self.band_end(start) < own:
            start = float(ordered[ordered.searchsorted(self.band_end(start), "right")])
        return start


@dataclass(frozen=True, slots=True)
class Order:
    cuts: Sequence[Cut]
    keys: Sequence[Floats]
    tie_seed: int  # of the draws

    def leading(
        self, rows: Indices, count: int, level: int = 0
    ) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The first `count` rows or more, each with its band under each cut from `level` on."""
        if len(rows) <= 1 or level == len(self.cuts):
            first = rows if len(rows) <= 1 else self.first(rows, self.keys, count)
            yield from ((row, ()) for row in first.tolist())
            return
        cut = self.cuts[level]
        values = cut.key[rows]
        if len(rows) > count:  # No band that we need starts past the count-th value.
            last = float(np.partition(values, count - 1)[count - 1])
            near = values <= max(cut.band_end(last), cut.band_end(float(values.min())))
            rows, values = rows[near], values[near]
        order = values.argsort()
        rows, values = rows[order], values[order]
        start = 0
        while start < min(count, len(rows)):
            end = int(values.searchsorted(cut.band_end(float(values[start])), "right"))
            for row, bands in self.leading(rows[start:end], count - start, level + 1):
                yield row, (start, *bands)
            start = end

    def ahead(self, rows: Indices, row: int) -> int:
        """How many of `rows`, of which `row` is one, come before it."""
        count = 0
        for cut in self.cuts:
            values = cut.key[rows]
            start = cut.band_start(values, float(cut.key[row]))
            count += int(np.count_nonzero(values < start))
            rows = rows[(values >= start) & (values <= cut.band_end(start))]
        before = precedes(self.ranked_by(rows), self.ranked_by(np.array([row])))
        return count + int(np.count_nonzero(before))

    def separating_cut(self, rows: Indices, row: int, other: int) -> int | None:
        """The first cut that puts two of `rows` in different bands, if any does."""
        for level, cut in enumerate(self.cuts):
            values = cut.key[rows]
            start = cut.band_start(values, float(cut.key[row]))
            if not start <= cut.key[other] <= cut.band_end(start):
                return level
            rows = rows[(values >= start) & (values <= cut.band_end(start))]
        return None

    def ranked_by(self, rows: Indices) -> list[NDArray[Any]]:
        """What orders the rows of one band, the most important first."""
        return [*(key[rows] for key in self.keys), self._draws(rows)]

    def first(self, rows: Indices, keys: Sequence[Floats], count: int) -> Indices:
        """The first `count` by the keys and then by the draw, without sorting the rest."""
        if len(rows) > 4 * count + 64:
            values = keys[0][rows] if keys else self._draws(rows)
            last = np.partition(values, count - 1)[count - 1]
            ahead = rows[values < last]
            tied = self.first(rows[values == last], keys[1:], count - len(ahead))
            rows = np.concatenate([ahead, tied])
        return rows[np.lexsort([self._draws(rows), *(key[rows] for key in keys[::-1])])[:count]]

    def _draws(self, rows: Indices) -> NDArray[np.uint64]:
        """A distinct random number for each row: SplitMix64's mixer, on its number and the seed."""
        draws: NDArray[np.uint64]
        draws = (rows.astype(np.uint64) + np.uint64(self.tie_seed)) * np.uint64(0x9E3779B97F4A7C15)
        draws = (draws ^ (draws >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        return (draws ^ (draws >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


def precedes(these: Sequence[NDArray[Any]], those: Sequence[NDArray[Any]]) -> Mask:
    """Where the first values that differ are lower in `these`."""
    before = np.zeros(len(these[0]), bool)
    for this, that in zip(these[::-1], those[::-1], strict=True):
        before = (this < that) | ((this == that) & before)
    return before
