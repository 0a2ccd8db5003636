"""What relaxing one requirement would buy. Every claim is checked by scoring the relaxed rubric."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import partial
from itertools import islice

import numpy as np
from msgspec.structs import replace

from listen_async.decision.comparison import Comparer
from listen_async.decision.row_names import RowNames
from listen_async.errors import Unusable
from listen_async.rubric import words
from listen_async.rubric.conditions import Shortfall
from listen_async.rubric.contenders import contenders
from listen_async.rubric.language import ORDERED, Condition, Value
from listen_async.rubric.order import precedes
from listen_async.rubric.readings import Indices
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import Scores
from listen_async.rubric.values import Case
from listen_async.wording import count

_TRIED = 6  # relaxed rubrics, each of which scores the whole table
_SHOWN = 3


@dataclass(frozen=True)
class Relaxation:
    requirement: str
    limit: Value | None  # None where the requirement is dropped
    item: int  # the row that would then come first
    sentence: str


class Relaxer:
    """`playoff` says whether the model had the last word among rows that the rubric left close."""

    def __init__(self, comparer: Comparer, names: RowNames, *, playoff: bool) -> None:
        self._comparer, self._scores, self._names = comparer, comparer.scores, names
        self._playoff = playoff

    def smallest(self) -> list[Relaxation]:
        """For each requirement, the smallest change that would put another row first."""
        tried = (self._admit(name, row) for name, row in islice(self._candidates(), _TRIED))
        return list(islice(filter(None, tried), _SHOWN))

    def for_row(self, row: int) -> Relaxation | None:
        """The change that makes this row the winner, if relaxing one requirement is enough."""
        misses = self._scores.misses(row)
        found = self._admit(misses[0], row) if len(misses) == 1 else None
        return found if found and found.item == row else None

    def _candidates(self) -> Iterator[tuple[str, int]]:
        """For each requirement, the nearest of the rows that only it keeps from winning."""
        scores = self._scores
        once = (scores.best.broken == 1) & (scores.worst.broken == 1)
        for name, fails in scores.best.fails.items():
            if len(rows := self._ahead(np.flatnonzero(once & fails))):
                gaps = scores.rules.requirements[name].gap(rows, Case(True, scores.pool))
                yield name, int(rows[np.argmin(gaps)])

    def _ahead(self, rows: Indices) -> Indices:
        """Those that would beat the leading match, if they were matches and changed no scale."""
        scores, order = self._scores, self._scores.worst.order
        if not (len(scores.matches) and len(rows)):
            return rows
        leader = np.array([scores.leaders(1)[0].row])
        ours, theirs = [], []
        for cut in order.cuts:  # Values within a priority's tolerance count as equal.
            values, own = cut.key[rows], float(cut.key[leader[0]])
            with np.errstate(invalid="ignore"):
                near = np.abs(values - own) <= cut.band_end(own) - own
            ours.append(np.where(near, own, values))
            theirs.append(cut.key[leader])
        ours += [key[rows] for key in order.keys]
        return rows[precedes(ours, theirs + [key[leader] for key in order.keys])]

    def _admit(self, name: str, row: int) -> Relaxation | None:
        """Relax a requirement just far enough to let a row in, and see who comes first."""
        scores, rules, old = self._scores, self._scores.rules, self._comparer.conditions[name]
        shortfalls = rules.requirements[name].shortfalls(row, Case(True, scores.pool))
        new, limit, change = None, None, f"Without the requirement that {name}"
        if old.ask:
            change = f"Without needing {name}"
        elif old.parts:
            change = f"Without the requirement “{name}”"
        elif old.op in ORDERED:
            short = shortfalls[0]
            if not math.isfinite(short.value - short.limit):
                return None
            limit = _limit(short)
            new = _widened(old, short, limit)
            amount = partial(self._comparer.amount, short.column)
            was = amount(short.limit, short.kind)
            now = limit if isinstance(limit, str) else amount(limit, "number")
            change = f"With the limit on {short.column} at {now} rather than {was}"
            if now == was:
                change = f"If {short.column} could be exactly {now}"
        kept = (new if key == name else part for key, part in self._comparer.conditions.items())
        rubric = replace(rules.rubric, require=[part for part in kept if part])
        try:
            relaxed = Scores(Rules(rubric, rules.table, rules.readings), scores.tie_seed)
        except Unusable:  # Nothing is left of the rubric.
            return None
        first, *second = relaxed.leaders(2, self._names.identity)
        if first.broken or not scores.misses(first.row):
            return None
        close = any((one.broken, one.bands) == (0, first.bands) for one in second)
        if unread := int(np.count_nonzero(contenders(relaxed) != first.row)):
            result = f"lead so far, but {count(unread, 'unread row')} could beat it"
        elif close and relaxed.standing(first.row) == relaxed.standing(second[0].row):
            result = "tie for first place"
        else:
            result = "have the best score" if close and self._playoff else "win"
        sentence = f"{change}, {self._names.label(first.row)} would {result}."
        return Relaxation(name, limit, first.row, sentence)


def _limit(short: Shortfall) -> str | float:
    """The row's value, rounded away from the old limit where it has many digits."""
    if short.kind != "number":
        return words.quantity(short.value, short.kind)
    if len(f"{short.value:.12g}") < 10 or short.value.is_integer():
        return float(f"{short.value:.12g}")
    outwards = ROUND_CEILING if short.value > short.limit else ROUND_FLOOR
    digits = max(len(f"{abs(short.value):.0f}"), 4)
    return float(Context(digits, outwards).create_decimal(f"{short.value:.12g}"))


def _widened(old: Condition, short: Shortfall, limit: Value) -> Condition:
    if old.op != "between" or not isinstance(old.value, list):
        return replace(old, op="<=" if ORDERED[old.op] < 0 else ">=", value=limit)
    low, high = old.value
    if isinstance(low, int | float) and isinstance(high, int | float):
        low, high = sorted([low, high])
    return replace(old, value=[low, limit] if short.value > short.limit else [limit, high])
