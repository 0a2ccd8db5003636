"""The simulated judge: noisy, biased to the first place, and it knows the answer.

It tests the machinery and stands in for a model in a dry run. Its picks are never evidence that an
algorithm is good. Only a question's `simulate` is given the judge; no algorithm ever sees it.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from listen_async.algorithms.task import Task

REASON = "On balance this comes closest to what the person asked for."
_STARTS = 8192  # places in the pool of noise where a reply's share can begin


class Judge:
    """`ranks` has the rank, from 1, of each row that a person ranked."""

    def __init__(self, task: Task, ranks: dict[int, float]) -> None:
        self.task = task
        self._ranks = ranks
        self._noise: list[float] = []

    @cached_property
    def merit(self) -> NDArray[np.float64]:
        """The ranked rows in their order, then the others by how much they are like them."""
        table, ranks = self.task.table, self._ranks
        if not ranks:
            return _normal(len(table))
        scores = table.features.kernel.scores(table.features.vector(self.weights))
        merit: NDArray[np.float64] = (scores - scores.mean()) / (scores.std() or 1)
        merit[list(ranks)] = merit.max() + 2 - 2 * np.array(list(ranks.values())) / len(ranks)
        return merit

    @cached_property
    def weights(self) -> dict[str, float]:
        """How the ranked rows differ from the rest, on each attribute."""
        features, rows, ranks = self.task.table.features, len(self.task.table), self._ranks
        if not (ranks and features.names):
            return dict.fromkeys(features.names, 0.0)
        liked = np.average(features.kernel.scaled(list(ranks)), 0, [1 / r for r in ranks.values()])
        gap = liked - features.kernel.scaled(np.arange(0, rows, -(-rows // 5000))).mean(axis=0)
        return dict(zip(features.names, (gap / (abs(gap).max() or 1)).tolist(), strict=True))

    def noise(self, luck: int, count: int) -> list[float]:
        """Normal draws with a spread of one half, which depend on `luck` alone."""
        if len(self._noise) < _STARTS + count:
            self._noise = (_normal(_STARTS + count) / 2).tolist()
        return self._noise[luck % _STARTS : luck % _STARTS + count]


def _normal(count: int) -> NDArray[np.float64]:
    return np.random.RandomState(0).standard_normal(count)  # the same in every numpy release
