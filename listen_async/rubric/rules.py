"""A rubric bound to one table. Binding finds every error, and scores no row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from listen_async.errors import Unusable
from listen_async.rubric import words
from listen_async.rubric.conditions import Check, check, combine
from listen_async.rubric.language import Bonus, Curve, Priority, Rubric, listed
from listen_async.rubric.measures import (
    ALL,
    Floats,
    Measures,
    Rows,
    on_scale,
    read_mark,
    read_number,
)
from listen_async.tables.table import Table

P = TypeVar("P")
T = TypeVar("T")
Term: TypeAlias = Callable[[Rows, Rows], Floats]  # of the rows and the pool, like a `Check`


@dataclass(slots=True)
class Tier:
    key: Term  # lower is better, and a missing value is infinite
    within: float = 0.0
    percent: bool = False


class Rules:
    """Raises `Unusable`, naming the place, where the rubric makes no sense on the table."""

    def __init__(self, rubric: Rubric, table: Table) -> None:
        self.rubric, self.table = rubric, table
        self._measures = measures = Measures(table)
        _each("derive", rubric.derive, measures.derive)
        # Columns count as mattering in the order in which they are bound.
        derived_from, measures.used = measures.used, []
        self.tiers = _each("priorities", rubric.priorities, self._tier)
        checks = _each("require", rubric.require, lambda part: check(part, measures))
        self.requirements = _named(zip(map(words.condition, rubric.require), checks, strict=True))
        terms = _each("curves", rubric.curves, self._curve)
        terms += _each("bonuses", rubric.bonuses, self._bonus)
        if not (checks or self.tiers or terms):
            raise Unusable("the rubric has no requirement, priority, curve or bonus.")
        self.terms = _named(terms)
        self.columns = list(dict.fromkeys(measures.used + derived_from))

    def _tier(self, priority: Priority) -> Tier:
        if priority.best is None:
            if priority.column and not priority.op:
                raise Unusable('it needs "best": "lowest" or "highest".')
            holds = check(priority, self._measures).holds
            return Tier(lambda rows, pool: 1.0 - holds(rows, pool))
        if priority.op or priority.any or priority.all:
            raise Unusable('a priority has either "best" or a condition, not both.')
        measure = self._measures.number(priority.column)
        sign = 1 if priority.best == "lowest" else -1
        given = priority.within.strip() if isinstance(priority.within, str) else priority.within
        percent = isinstance(given, str) and given.endswith("%")
        within = read_number(str(given)[:-1] if percent else given or 0)
        if within < 0:
            raise Unusable('"within" cannot be negative.')
        if within and percent and measure.kind != "number":
            raise Unusable(f"{measure.name!r} takes hours, not a percentage.")
        return Tier(lambda rows, _: np.fmin(sign * measure.at(rows), np.inf), within, percent)

    def _curve(self, curve: Curve) -> tuple[str, Term]:
        whole = self._measures.number(curve.column)
        marks = [read_mark(x, whole) for x, _ in curve.points]
        heights = [read_number(y) for _, y in curve.points]
        measure = on_scale(whole, marks)
        when = self._when(curve) if curve.when else None

        def points(rows: Rows, pool: Rows) -> Floats:
            # The order is that on the whole table, so a narrow pool cannot turn a slope round.
            order = sorted(range(len(marks)), key=lambda i: marks[i].place(measure, ALL))
            places = np.maximum.accumulate([marks[i].place(measure, pool) for i in order])
            earned: Floats = np.interp(measure.at(rows), places, [heights[i] for i in order])
            np.fmax(earned, min(heights), out=earned)  # for a missing value
            return earned * when.holds(rows, pool) if when else earned

        return words.label(curve), points

    def _bonus(self, bonus: Bonus) -> tuple[str, Term]:
        if not bonus.when:
            raise Unusable('a bonus needs a test in "when".')
        holds, points = self._when(bonus).holds, read_number(bonus.points)
        return words.label(bonus), lambda rows, pool: holds(rows, pool) * points

    def _when(self, term: Curve | Bonus) -> Check:
        return combine(_each("when", listed(term.when), lambda part: check(part, self._measures)))


def _named(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """A name that is taken gets a prime, so that nothing is lost."""
    named: dict[str, T] = {}
    for name, thing in pairs:
        while name in named:
            name += "′"
        named[name] = thing
    return named


def _each(key: str, parts: Sequence[P], bind: Callable[[P], T]) -> list[T]:
    bound = []
    for place, part in enumerate(parts):
        try:
            bound.append(bind(part))
        except Unusable as error:
            joint = "." if str(error).startswith("when[") else ": "
            raise Unusable(f"{key}[{place}]{joint}{error}") from None
    return bound
