"""A rubric bound to one table and to the readings so far. Binding finds every error."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from listen_async.errors import Unusable
from listen_async.rubric import words
from listen_async.rubric.conditions import check, combine, count
from listen_async.rubric.language import Bonus, Curve, Priority, Rubric, raise_errors
from listen_async.rubric.measures import Measures
from listen_async.rubric.readings import ALL, Answers, Floats, Readings, Subset, merged
from listen_async.rubric.values import Case, Measure, read_number, read_position
from listen_async.tables.table import Table

P = TypeVar("P")
T = TypeVar("T")
Term: TypeAlias = Callable[[Subset, Case], Floats]

_TIE_BREAK = 0.001  # points


@dataclass(slots=True)
class BoundPriority:
    """A priority, bound to the table."""

    key: Term  # lower is better, and a missing value is infinite
    sources: tuple[Answers, ...]
    within: float = 0.0
    percent: bool = False


class Rules:
    """Raises `Unusable`, naming each place, where the rubric makes no sense on the table."""

    def __init__(self, rubric: Rubric, table: Table, readings: Readings | None = None) -> None:
        self.rubric, self.table, self.readings = rubric, table, readings or {}
        self.measures = measures = Measures(table, self.readings)
        self._errors: list[str] = []
        counting = partial(count, measures=measures)
        self._bind("derive", rubric.derive, lambda part: measures.derive(part, counting))
        # `columns` lists the most important first, which is the order of binding from here on.
        derived_from, measures.used = measures.used, []
        self.priorities = self._bind("priorities", rubric.priorities, self._priority)
        checks = self._bind("require", rubric.require, lambda part: check(part, measures))
        # Requirements and priorities take their relative values from other rows than points do.
        self.statistics, measures.statistics = measures.statistics, []
        terms = self._bind("curves", rubric.curves, self._curve)
        terms += self._bind("bonuses", rubric.bonuses, self._bonus)
        self.point_statistics, measures.statistics = measures.statistics, []
        raise_errors(self._errors)
        if not (checks or self.priorities or terms):
            raise Unusable("the rubric has no requirement, priority, curve or bonus.")
        self.requirements = _named(zip(map(words.condition, rubric.require), checks, strict=True))
        self.terms = _named(terms)
        self.columns = list(dict.fromkeys(measures.used + derived_from))
        self.answers = list(measures.answers.values())

    def with_readings(self, readings: Readings) -> "Rules":
        """The same rubric with more readings."""
        return Rules(self.rubric, self.table, merged(self.readings, readings))

    def _bind(self, key: str, parts: Sequence[P], bind: Callable[[P], T]) -> list[T]:
        bound = []
        for place, part in enumerate(parts):
            try:
                bound.append(bind(part))
            except Unusable as error:
                self._errors += (f"{key}[{place}]: {line}" for line in str(error).split("\n"))
        return bound

    def _priority(self, priority: Priority) -> BoundPriority:
        if priority.best is None:
            if priority.column and not priority.op:
                raise Unusable('it needs "best": "lowest" or "highest".')
            test = check(priority, self.measures)
            return BoundPriority(lambda rows, case: 1.0 - test.holds(rows, case), test.sources)
        if priority.op or priority.parts or priority.ask:
            raise Unusable('a priority has either "best" or a condition, not both.')
        measure = self.measures.number(priority.column)
        sign = 1 if priority.best == "lowest" else -1
        given = priority.within.strip() if isinstance(priority.within, str) else priority.within
        percent = isinstance(given, str) and given.endswith("%")
        if measure.kind == "number" and isinstance(given, str) and given and not percent:
            within = read_position(given, measure).number  # It may have a unit.
        else:
            within = read_number(str(given)[:-1] if percent else given or 0)
        if within < 0:
            raise Unusable('"within" cannot be negative.')
        if within and percent and measure.kind != "number":
            raise Unusable(f"{measure.name!r} takes hours, not a percentage.")

        def key(rows: Subset, case: Case) -> Floats:
            keys: Floats = np.fmin(sign * measure.at(rows), np.inf)
            if measure.sources and case.best:
                low, high = measure.span()
                keys = np.where(measure.unknown(rows), (low if sign > 0 else -high)[rows], keys)
            return keys

        return BoundPriority(key, measure.sources, within, percent)

    def _curve(self, curve: Curve) -> tuple[str, Term]:
        whole = self.measures.number(curve.column)
        positions, measure = self.measures.positions([x for x, _ in curve.points], whole)
        heights = [read_number(y) for _, y in curve.points]
        when = combine(curve.when, self.measures) if curve.when else None

        def points(rows: Subset, case: Case) -> Floats:
            # Sorted on the whole table, because over a few rows "min+20%" may lie past "max".
            everywhere = case._replace(pool=ALL)
            order = sorted(
                range(len(positions)), key=lambda i: positions[i].on(measure, everywhere)
            )
            places = np.maximum.accumulate([positions[i].on(measure, case) for i in order])
            earned: Floats = np.interp(measure.at(rows), places, [heights[i] for i in order])
            np.fmax(earned, min(heights), out=earned)  # A missing value gets the lowest points.
            if measure.sources and case.best:
                earned[measure.unknown(rows)] = max(heights)
            for end, outwards in (0, -1), (-1, 1):
                is_open = positions[order[end]].statistic and heights[order[end]] == max(heights)
                if is_open and min(heights) < max(heights):
                    earned += _past_the_end(measure, rows, case, places[end], outwards)
            if when is None:
                return earned
            passes = when.holds(rows, case)
            if when.sources:  # Where the points are negative, the row's best case is to fail.
                opposite = when.holds(rows, case._replace(best=not case.best))
                passes = np.where(earned < 0, opposite, passes)
            return earned * passes

        return words.label(curve), points

    def _bonus(self, bonus: Bonus) -> tuple[str, Term]:
        if not bonus.when:
            raise Unusable('a bonus needs a test in "when".')
        holds, points = combine(bonus.when, self.measures).holds, read_number(bonus.points)

        def earned(rows: Subset, case: Case) -> Floats:
            # Where the points are negative, the row's best case is to fail.
            return holds(rows, case if points > 0 else case._replace(best=not case.best)) * points

        return words.label(bonus), earned


def _past_the_end(measure: Measure, rows: Subset, case: Case, end: float, outwards: int) -> Floats:
    """A little extra for an unread cell whose value is, or could be, past a curve's best end.

    Such cells do not count towards an end like "max", so the best of them would only tie with it.
    """
    values = measure.at(rows)
    extra = np.zeros(len(values))
    for source in measure.sources:
        if source.unread_in:
            past = np.fmax(outwards * (values - end), 0) * source.read[rows]
            extra = np.fmax(extra, past / (past + abs(end) + 1))
            extra[source.unknown[rows]] = case.best
    return _TIE_BREAK * extra


def _named(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """A name that is already taken gets a prime (′), so that no entry replaces another."""
    named: dict[str, T] = {}
    for name, thing in pairs:
        while name in named:
            name += "′"
        named[name] = thing
    return named
