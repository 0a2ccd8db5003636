"""What picks score against a ranking. A replicate with no pick scores as a pick at chance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from listen_async.analysis.columns import Floats, Ints
from listen_async.scenario.scenario import Ranking
from listen_async.tables.table import Table

NO_PICK = -1


def score(ranking: Ranking, picks: NDArray[Any]) -> dict[str, Floats]:
    """The `nar`, `hit_rate` and `best_rate` of each pick, in the shape of `picks`."""
    rows, best, ranked = ranking.rows, set(ranking.tiers[0]), sorted(ranking.ranks)
    chance = ((rows + 1) / 2 / rows, len(ranked) / rows, len(best) / rows)
    found = [(ranking.nar(item), 1, item in best) for item in ranked]
    # The table has a column for no pick, one for each ranked row, and one for any unranked row.
    table = np.array([chance, *found, (ranking.nar(NO_PICK), 0, 0)]).T
    items = np.array([NO_PICK, *ranked, rows])
    place = np.searchsorted(items, picks)
    scores = table[:, np.where(items[place] == picks, place, -1)]
    return dict(zip(("nar", "hit_rate", "best_rate"), scores, strict=True))


def nar_range(ranking: Ranking) -> tuple[float, float]:
    """The best and the worst NAR that a pick can have."""
    worst = NO_PICK if len(ranking.ranks) < ranking.rows else ranking.tiers[-1][0]
    return ranking.nar(ranking.tiers[0][0]), ranking.nar(worst)


@dataclass(frozen=True, eq=False)
class Picks:
    """The final picks of a cell's scored replicates, in order of replicate number.

    A number occurs more than once where independent runs were pooled.
    """

    replicate: Ints
    item: Ints  # NO_PICK where the model gave no usable answer
    nar: Floats  # NaN where the scenario has no ranking

    @cached_property
    def numbers(self) -> Ints:
        return np.unique(self.replicate)

    def averaged(self, values: Floats) -> Floats:
        """One row for each of `numbers`. Runs of one replicate saw the same batches, so their
        mean is one piece of evidence."""
        if len(self.numbers) == len(values):
            return values
        starts = np.searchsorted(self.replicate, self.numbers)
        sums = np.add.reduceat(values, starts)
        return np.asarray((sums.T / np.diff(starts, append=len(values))).T)

    def mean_2se(self, values: Floats) -> tuple[Floats, Floats]:
        """The mean over the replicates and twice its standard error, which is NaN for just one."""
        offsets = values - values[0]  # so that equal values have exactly no spread
        mean, count = values[0] + offsets.mean(axis=0), len(self.numbers)
        if count < 2:
            return mean, mean * np.nan
        return mean, 2 * self.averaged(offsets).std(axis=0, ddof=1) / np.sqrt(count)

    def minus(self, other: "Picks") -> tuple[Ints, Floats]:
        """The replicate numbers that both have, and this NAR less the other's for each."""
        shared, mine, theirs = np.intersect1d(
            self.numbers, other.numbers, assume_unique=True, return_indices=True
        )
        differences = self.averaged(self.nar)[mine] - other.averaged(other.nar)[theirs]
        # Rounding makes differences that are equal on paper equal here.
        return shared, differences.round(12)


def row_name(table: Table, item: int) -> str:
    """A row's first id or text, by which its owner would know it."""
    naming = (column for column in table.columns if column.kind in ("text", "id"))
    return next((str(column.cells[item].as_py() or "")[:60] for column in naming), "")
