"""What happened within the replicates: picks and weights at each step, and positions chosen."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from listen_async.analysis.columns import Floats, Ints, numbers, places_by_code, text_codes
from listen_async.analysis.pool import Pool, RowBatch
from listen_async.analysis.scores import NO_PICK

BINS = 8


@dataclass
class Steps:
    """The steps of one cell's scored replicates."""

    picks: NDArray[np.int32]  # [replicate, step]; a step with no pick repeats the one before
    weights: dict[str, Floats] = field(default_factory=dict)  # the mean at each step


def read_steps(pool: Pool) -> list[Steps]:
    parts: list[list[NDArray[np.int32]]] = [[] for _ in pool.cells]
    weights = _Weights()
    for rows in pool.batches("steps", ["step", "item", "weights"]):
        place, step = rows.result, rows["step"].astype(np.int64) - 1
        ok = pool.results["ok"][place]
        found = np.array([place, step, np.nan_to_num(rows["item"], nan=NO_PICK)], np.int32)
        found = found[:, ok]  # so a replicate that the model lost has no pick at any step
        for cell, at in places_by_code(rows.cell[ok]):
            parts[cell].append(found[:, at])
        weights.add(rows, step, ok)

    cells = []
    for cell, span in enumerate(pool.spans):
        place, step, item = np.hstack([np.empty((3, 0), np.int32), *parts[cell]])
        picks = np.full((span.stop - span.start, step.max(initial=0) + 1), NO_PICK, np.int32)
        picks[place - span.start, step] = item
        # At each step, the place of the last step that had a pick.
        latest = np.maximum.accumulate(np.where(picks < 0, 0, np.arange(picks.shape[1])), axis=1)
        picks = np.take_along_axis(picks, latest, axis=1)[pool.results["scored"][span]]
        cells.append(Steps(picks, weights.means(cell)))
    return cells


class _Weights:
    """Sums of weights, by cell and step.

    Only the ratios of weights matter, so each answer is scaled to make its largest ±1.
    """

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self.sums: defaultdict[int, Floats] = defaultdict(lambda: np.zeros((0, 0)))

    def add(self, rows: RowBatch, step: Ints, ok: NDArray[np.bool_]) -> None:
        maps = rows.whole["weights"]
        if maps.null_count == len(maps):
            return
        offsets, values = numbers(maps.offsets).astype(np.intp), numbers(maps.items)
        names = text_codes(maps.keys, self.names)
        starts, sizes = offsets[:-1][rows.kept], np.diff(offsets)[rows.kept]
        given = np.flatnonzero(ok & (sizes > 0))
        for cell, at in places_by_code(rows.cell[given]):
            size, steps = sizes[given[at]], step[given[at]]
            firsts = np.cumsum(size) - size
            # All answers' weights lie end to end in `values`; these are the places of this cell's.
            entries = np.arange(size.sum()) + np.repeat(starts[given[at]] - firsts, size)
            largest = np.maximum.reduceat(np.abs(values[entries]), firsts)
            scaled = values[entries] / np.repeat(np.where(largest > 0, largest, 1), size)
            # The first row counts the answers, and each further row sums one name's weights.
            needed = np.array([len(self.names) + 1, steps.max() + 1]) - self.sums[cell].shape
            if needed.max() > 0:
                self.sums[cell] = np.pad(self.sums[cell], [(0, max(n, 0)) for n in needed])
            sums = self.sums[cell]
            np.add.at(sums[0], steps, 1.0)
            places = (names[entries] + 1) * sums.shape[1] + np.repeat(steps, size)
            np.add.at(sums.reshape(-1), places, scaled)

    def means(self, cell: int) -> dict[str, Floats]:
        sums = self.sums[cell]
        with np.errstate(invalid="ignore"):
            means = sums[1:] / sums[:1]
        named = zip(self.names, means, np.count_nonzero(sums[1:], axis=1), strict=False)
        return {name: mean for name, mean, given in named if given}


def read_positions(pool: Pool) -> list[Counter[tuple[int, int]]]:
    """For each cell, how often each (options on offer, position chosen) occurred."""
    cells: list[Counter[tuple[int, int]]] = [Counter() for _ in pool.cells]
    for rows in pool.batches("calls", ["options", "position"]):
        options, position = rows["options"], rows["position"]
        chose = (options > 1) & (position >= 0)
        # Packing each pair into one number lets numpy count them.
        codes = options[chose].astype(np.int64) * 2**32 + position[chose].astype(np.int64)
        for cell, at in places_by_code(rows.cell[chose]):
            for code, count in np.transpose(np.unique(codes[at], return_counts=True)).tolist():
                cells[cell][divmod(code, 2**32)] += count
    return cells


def position_bias(choices: Counter[tuple[int, int]]) -> Floats:
    """How often each eighth of the list was chosen, over what chance would give.

    A choice is spread over the part of the list that its option covers, so lists of any length mix.
    """
    (options, position), counts = np.transpose(list(choices)), np.array(list(choices.values()))
    before = np.clip(np.linspace(0, 1, BINS + 1)[:, None] * options - position, 0, 1) @ counts
    return np.asarray(np.diff(before) * BINS / counts.sum())
