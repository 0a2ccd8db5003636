"""A rubric's conditions, as functions of rows.

A missing value passes no test but `missing` and `lacks`. An unknown one passes every test in the
best case and none in the worst. Only single tests can be negated, so the same holds of any
combination of them, and the truth always lies between the two cases.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from listen_async.errors import Unusable
from listen_async.rubric.language import OPS, ORDERED, Condition, Derived, Value, raise_errors
from listen_async.rubric.measures import Measures, choose
from listen_async.rubric.readings import ALL, Answers, Floats, Mask, Subset
from listen_async.rubric.values import Bounds, Case, Measure, match_text, rounding_error, search
from listen_async.rubric.words import spell
from listen_async.tables import arrays
from listen_async.tables.table import Column
from listen_async.tables.units import MISSING


class Shortfall(NamedTuple):
    """A value that fails a comparison, and the nearest limit. Dates and times are in hours."""

    column: str
    kind: str  # number, date, time or weekday
    value: float  # NaN where missing
    limit: float


@dataclass(slots=True)
class Check:
    """A condition, bound to the table."""

    holds: Callable[[Subset, Case], Mask]
    # How far a failing row is from passing, from 0 to 1. Only comparisons can be near.
    gap: Callable[[Subset, Case], Any] = lambda rows, case: 1.0
    shortfalls: Callable[[int, Case], list[Shortfall]] = lambda row, case: []
    relative: bool = False  # whether it has a value such as "min+20%"
    sources: tuple[Answers, ...] = ()  # the asks on which it depends

    @property
    def asks(self) -> bool:
        """Whether it puts a question to every row, and not only to unread cells."""
        return any(not source.unread_in for source in self.sources)


def check(condition: Condition, measures: Measures) -> Check:
    asks = bool(condition.ask or condition.of or condition.accept)
    tests = bool(condition.column or condition.op)
    if asks + tests + bool(condition.any) + bool(condition.all) != 1:
        raise Unusable(
            'a condition has either "column", "op" and "value", or "ask", "of" and "accept", or '
            '"any", or "all".'
        )
    if condition.parts:
        return combine(condition.parts, measures, either=bool(condition.any))
    return _ask(condition, measures) if asks else _test(condition, measures)


def combine(group: Sequence[Condition], measures: Measures, *, either: bool = False) -> Check:
    parts, errors = [], []
    for condition in group:
        try:
            parts.append(check(condition, measures))
        except Unusable as error:
            errors.append(str(error))
    raise_errors(errors)
    if len(parts) == 1:
        return parts[0]
    join, pick = (np.logical_or, np.minimum) if either else (np.logical_and, np.maximum)
    return Check(
        lambda rows, case: reduce(join, (part.holds(rows, case) for part in parts)),
        lambda rows, case: reduce(
            pick, (~part.holds(rows, case) * part.gap(rows, case) for part in parts)
        ),
        lambda row, case: [one for part in parts for one in part.shortfalls(row, case)],
        any(part.relative for part in parts),
        tuple(dict.fromkeys(source for part in parts for source in part.sources)),
    )


def count(derived: Derived, measures: Measures) -> Measure:
    """A column with the number of conditions that each row meets."""
    whole = combine(derived.count, measures)
    if whole.relative:
        raise Unusable('the conditions in "count" take no relative value such as "min".')
    parts = [check(condition, measures) for condition in derived.count]

    def met(rows: Subset, *, best: bool) -> Floats:
        total: Floats = np.sum([part.holds(rows, Case(best)) for part in parts], 0, float)
        return total

    def at(rows: Subset) -> Floats:
        values = met(rows, best=False)
        for source in whole.sources:
            values[source.unknown[rows]] = np.nan
        return values

    def bounds() -> Bounds:
        return met(ALL, best=False), met(ALL, best=True)

    return Measure(derived.name.strip(), "number", at, None, whole.sources, bounds)


def _ask(condition: Condition, measures: Measures) -> Check:
    if condition.value is not None:
        raise Unusable('a question takes no "value". List the answers that pass in "accept".')
    answers = measures.ask(condition.ask, condition.of, "yes/no")
    accepted = condition.accept or ["yes"]
    return Check(
        lambda rows, case: np.where(
            answers.unknown[rows], case.best, answers.among(accepted, rows)
        ),
        sources=(answers,),
    )


def _test(condition: Condition, measures: Measures) -> Check:
    name, op, values = condition.column, condition.op, condition.values
    if op not in OPS:
        choose(op, OPS, "an op")  # This raises the error that lists the ops.
    if op in ("missing", "present"):
        if condition.value in (False, 0):
            raise Unusable(f"{op!r} takes the value null.")
    elif not values or (op in ORDERED and len(values) != (2 if op == "between" else 1)):
        raise Unusable(f"{op!r} takes {'[low, high]' if op == 'between' else 'a value'}.")

    if op in ("contains", "lacks"):
        mentions = _match(measures.column(name), values, whole=False).holds
        return Check(lambda rows, case: mentions(rows, case) == (op == "contains"))
    measure = measures.number(name) if op in ORDERED else measures.find(name)
    if op in ("missing", "present"):
        found = Check(lambda rows, _: _present(measure, rows) == (op == "present"))
    elif measure.numeric:
        found = _compare(measure, op, values, measures)
    else:
        found = _match(measures.column(name), values, whole=True)
    if op in ("!=", "not in"):
        equals = found.holds
        found = Check(
            lambda rows, case: ~equals(rows, case) & _present(measure, rows),
            relative=found.relative,
        )
    if not measure.sources:
        return found
    return replace(
        found,
        holds=lambda rows, case: np.where(
            measure.unknown(rows), case.best, found.holds(rows, case)
        ),
        sources=measure.sources,
    )


def _compare(whole: Measure, op: str, values: Sequence[Value], measures: Measures) -> Check:
    positions, measure = measures.positions(values, whole)
    relative = any(position.statistic for position in positions)
    backwards = op == "between" and not relative and positions[0].number > positions[1].number
    wraps = backwards and measure.kind in ("time", "weekday")  # 22:00 to 06:00, Friday to Monday
    if backwards and not wraps:
        positions.reverse()

    def holds(rows: Subset, case: Case) -> Mask:
        x = measure.at(rows)
        spans = []
        for position in positions:
            place = position.on(measure, case)
            spans.append(
                (place - rounding_error(place), place + position.length + rounding_error(place))
            )
        low, high = spans[0][0], spans[-1][1]
        match op:
            case "<":
                return x < low
            case "<=":
                return x <= high
            case ">":
                return x > high
            case ">=":
                return x >= low
            case "between":
                return (x >= low) | (x <= high) if wraps else (x >= low) & (x <= high)
        return reduce(np.logical_or, ((x >= low) & (x <= high) for low, high in spans))

    def gap(rows: Subset, case: Case) -> Floats:
        x, everything = measure.at(rows), measure.at(ALL)
        known = everything[~np.isnan(everything)]
        spread = (known.std() if len(known) else 0) or 1
        away = reduce(
            np.minimum, (np.abs(x - position.on(measure, case)) for position in positions)
        )
        gaps: Floats = np.fmin(away / (away + spread), 1)
        return gaps

    def shortfalls(row: int, case: Case) -> list[Shortfall]:
        rows = np.array([row])
        if holds(rows, case)[0]:
            return []
        x = float(measure.at(rows)[0])
        limit = min(
            (position.on(measure, case) for position in positions), key=lambda at: abs(at - x)
        )
        return [Shortfall(measure.name, measure.kind, x, limit)]

    return Check(holds, gap, shortfalls, relative)


def as_texts(values: Sequence[Value]) -> list[str]:
    return [value if isinstance(value, str) else spell(value, "") for value in values]


def _match(column: Column, values: Sequence[Value], *, whole: bool) -> Check:
    wanted = as_texts(values)
    if not all(text.strip() for text in wanted):
        raise Unusable('the text to match is empty. For an empty cell, use the op "missing".')
    if (codes := column.codes) is None:
        return Check(lambda rows, _: search(column, rows, wanted, whole=whole))
    if whole:
        what = f"a level of {column.name!r}"
        advice = ' To ask for what no row has, use "contains".'
        chosen = {level for text in wanted for level in choose(text, column.levels, what, advice)}
        passes = [level in chosen for level in column.levels]
    else:
        levels = arrays.strings(map(str.casefold, column.levels))
        passes = match_text(levels, [text.casefold() for text in wanted], whole=False).tolist()
    by_code = np.array([*passes, False])  # A missing cell has the code -1, and so gets the last.
    return Check(lambda rows, _: by_code.take(codes[rows]))


def _present(measure: Measure, rows: Subset) -> Mask:
    if measure.numeric or measure.column is None:
        return ~np.isnan(measure.at(rows))
    if measure.column.codes is not None:
        return measure.column.codes[rows] >= 0
    return ~search(measure.column, rows, ["", *MISSING], whole=True)
