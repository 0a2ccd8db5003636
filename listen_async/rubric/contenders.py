"""Which rows must still be read before the leader is certain.

A contender is a row whose best case could beat the leader's worst case, or could move something
that the leader's place rests on: the start of a band, or a relative value such as "min+20%". Once
there is none, reading the rest of the table cannot change which match comes first.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from listen_async.rubric.order import precedes
from listen_async.rubric.readings import ALL, Indices, Readings
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import Scores

NO_ROWS: Indices = np.empty(0, np.intp)


def contenders(scores: Scores, groups: Sequence[Indices] = (), *, ties: bool = False) -> Indices:
    """The contenders for the whole table and for each group, the most promising first.

    With `ties`, also the rows that could at best tie with a leader and then win the random draw.
    """
    if scores.best is scores.worst:
        return NO_ROWS
    everything = np.arange(len(scores.total))
    found = [_rivals(scores, rows, ties) for rows in (everything, *groups)]
    # The groups take turns, so that a wave of reading serves them all.
    turns = np.concatenate([np.arange(len(rows)) for rows in found])
    rivals = np.concatenate(found)[turns.argsort(stable=True)]
    return distinct(np.concatenate([*_behind_relative_values(scores), rivals]))


def contenders_given(scores: Scores, readings: Readings, groups: Sequence[Indices] = ()) -> Indices:
    """The rows that would be contenders if only these readings had been made."""
    rules = Rules(scores.rules.rubric, scores.rules.table, readings)
    return contenders(Scores(rules, scores.tie_seed), groups)


def distinct(rows: Indices) -> Indices:
    """Each row where it first appears."""
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def _rivals(scores: Scores, rows: Indices, ties: bool) -> Indices:
    """The unread ones of `rows` that could beat their leader, or start a better band."""
    best, worst = scores.best.order, scores.worst.order
    possible = rows[scores.best.broken[rows] == 0]
    sure = possible[scores.worst.broken[possible] == 0]

    def promising_first(rows: Indices, level: int) -> Indices:
        rows = rows[scores.unknown[rows]]
        return best.first(rows, [*(cut.key for cut in best.cuts[level:]), *best.keys], len(rows))

    if not len(sure):
        return promising_first(possible, 0)
    found = []
    for level, (high, low) in enumerate(zip(best.cuts, worst.cuts, strict=True)):
        start = float(low.key[sure].min())
        found.append(promising_first(possible[high.key[possible] < start], level))
        possible = possible[high.key[possible] <= low.band_end(start)]
        sure = sure[low.key[sure] <= low.band_end(start)]
    leader = worst.first(sure, worst.keys, 1)
    compared = slice(None if ties else -1)  # The last key is the random draw.
    ahead = precedes(best.ranked_by(possible)[compared], worst.ranked_by(leader)[compared])
    rivals = np.concatenate([*found, promising_first(possible[ahead], len(best.cuts))])
    # A leader that wins even in its worst case has nothing to gain from being read.
    return rivals if (rivals != leader).any() else NO_ROWS


def _behind_relative_values(scores: Scores) -> Iterator[Indices]:
    """The unread rows that could move a relative value, such as the lowest price of a match."""
    point_pool = np.arange(len(scores.total))[scores.point_pool]
    for measure, _ in scores.rules.point_statistics:
        for source in measure.sources:
            if not source.unread_in:
                yield point_pool[source.unknown[point_pool]]
    if not scores.rules.statistics:
        return
    possible, sure = (
        scores.meet_fixed_requirements(best=True),
        scores.meet_fixed_requirements(best=False),
    )
    if not possible.any():  # The pool is then the whole table.
        possible = sure = ~possible
    for measure, statistic in scores.rules.statistics:
        unsettled = possible & ~sure
        if measure.sources:
            unsettled |= possible & measure.unknown(ALL)
        rows = np.flatnonzero(unsettled)
        if statistic in ("min", "max"):
            values = measure.at(ALL) * (1 if statistic == "min" else -1)
            keys = np.fmin(values, np.inf)
            extreme = keys[sure].min(initial=np.inf)
            if measure.sources:
                keys[measure.unknown(ALL)] = -np.inf
            rows = rows[keys[rows] < extreme] if sure.any() else rows
            rows = rows[keys[rows].argsort(stable=True)]
        yield rows
