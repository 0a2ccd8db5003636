"""What the paper compares its algorithms with."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Asking, Outcome, ask_one, compute
from listen_async.algorithms.questions import Choice
from listen_async.algorithms.task import Task
from listen_async.tables.table import Table
from listen_async.tables.unread import Contribution, refuse_ambiguous, unread_rivals


def random(task: Task, dice: Dice) -> Outcome:
    """A uniform pick at each step."""
    return Outcome(dice.integers(len(task.table), task.iterations))


def zscore(task: Task, dice: Dice) -> Asking[Outcome]:
    """The highest mean z-score over the attributes that have a direction."""
    table, draw = task.table, dice.fraction()
    leaders = yield from compute(lambda: task.once("zscore", lambda: _leaders(table)))
    pick = int(leaders[int(draw * len(leaders))])
    outcome = Outcome([pick])
    if task.top and any(len(column.unread) for column in table.columns):
        terms = yield from compute(lambda: list(_zscores(table)))
        outcome.problems = unread_rivals(table, _total(table, terms), pick, terms)
    return outcome


def _leaders(table: Table) -> NDArray[np.intp]:
    total = _total(table, _zscores(table))
    return np.flatnonzero(total == total.max())


def _total(table: Table, terms: Iterable[Contribution]) -> NDArray[np.float64]:
    return sum((term.scores for term in terms), np.zeros(len(table)))


def _zscores(table: Table) -> Iterator[Contribution]:
    refuse_ambiguous(column for column in table.columns if column.better)
    for column in table.columns:
        if column.better is None or column.values is None:
            continue
        values = column.values if column.better == "higher" else -column.values
        known = values[~np.isnan(values)]
        if len(known) and known.min() < known.max():
            scores = (np.nan_to_num(values, nan=known.min()) - known.mean()) / known.std()
            yield Contribution(column, scores, float(np.ptp(scores)))
        elif len(column.unread):  # One different value would have a z-score of about this size.
            yield Contribution(column, np.zeros(len(table)), len(table) ** 0.5)


def full_batch(task: Task, dice: Dice) -> Asking[Outcome]:
    """One call that shows every row."""
    task.view(len(task.table))  # refuses a table that does not fit, before it is shuffled
    winner = yield from ask_one(Choice(task, 1, dice.shuffled(range(len(task.table)))))
    return Outcome([winner])
