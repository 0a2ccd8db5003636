"""A rubric's conditions, as functions of rows. A missing value passes no test but `missing`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from listen_async.errors import Unusable
from listen_async.rubric.language import OPS, Condition, Value
from listen_async.rubric.measures import (
    ALL,
    Floats,
    Mask,
    Measure,
    Measures,
    Rows,
    choose,
    on_scale,
    read_mark,
    search,
)
from listen_async.rubric.words import spell
from listen_async.tables.table import Column
from listen_async.tables.units import MISSING

_NEGATIVE = ("!=", "not in", "lacks")
_ORDERED = ("<", "<=", ">", ">=", "between")


def _far(rows: Rows, pool: Rows) -> Any:
    return 1.0


@dataclass(slots=True)
class Check:
    """Both functions take the rows to test, and the pool that relative values are taken from."""

    holds: Callable[[Rows, Rows], Mask]
    gap: Callable[[Rows, Rows], Floats] = _far  # how far a failing row is from passing, up to 1
    relative: bool = False


def check(condition: Condition, measures: Measures) -> Check:
    if bool(condition.column or condition.op) + bool(condition.any) + bool(condition.all) != 1:
        raise Unusable('a condition has either "column", "op" and "value", or "any", or "all".')
    if group := condition.any or condition.all:
        return combine([check(part, measures) for part in group], either=bool(condition.any))
    measure, op = measures.find(condition.column), condition.op
    if op not in OPS:
        choose(op, OPS, "an op")
    if op in ("missing", "present"):
        if condition.value in (False, 0):
            raise Unusable(f"{op!r} takes the value null.")
        return Check(lambda rows, _: _present(measure, rows) == (op == "present"))
    given = condition.value
    values = given if isinstance(given, list) else [] if given is None else [given]
    if not values or (op in _ORDERED and len(values) != 1 + (op == "between")):
        raise Unusable(f"{op!r} takes {'[low, high]' if op == 'between' else 'a value'}.")

    if op in _ORDERED or (measure.numeric and op not in ("contains", "lacks")):
        found = _compare(measures.number(measure.name), op, values)
    elif measure.column is None:
        raise Unusable(f"{measure.name!r} is derived, so it has no text to search.")
    else:
        found = _match(measure.column, values, whole=op not in ("contains", "lacks"))
    if op not in _NEGATIVE:
        return found
    return Check(
        lambda rows, pool: ~found.holds(rows, pool) & _present(measure, rows),
        relative=found.relative,
    )


def combine(parts: Sequence[Check], *, either: bool = False) -> Check:
    if len(parts) == 1:
        return parts[0]
    join, pick = (np.logical_or, np.minimum) if either else (np.logical_and, np.maximum)
    return Check(
        lambda rows, pool: reduce(join, (part.holds(rows, pool) for part in parts)),
        lambda rows, pool: reduce(
            pick, (~part.holds(rows, pool) * part.gap(rows, pool) for part in parts)
        ),
        any(part.relative for part in parts),
    )


def _compare(whole: Measure, op: str, values: Sequence[Value]) -> Check:
    marks = [read_mark(value, whole) for value in values]
    measure = on_scale(whole, marks)
    relative = any(mark.statistic for mark in marks)
    backwards = op == "between" and not relative and marks[0].number > marks[1].number
    wraps = backwards and measure.kind in ("time", "weekday")  # 22:00 to 06:00, Friday to Monday
    if backwards and not wraps:
        marks.reverse()

    def holds(rows: Rows, pool: Rows) -> Mask:
        x = measure.at(rows)
        spans = []
        for mark in marks:
            place = mark.place(measure, pool)
            spans.append((place - slack(place), place + mark.length + slack(place)))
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

    def gap(rows: Rows, pool: Rows) -> Floats:
        x, everything = measure.at(rows), measure.at(ALL)
        known = everything[~np.isnan(everything)]
        spread = (known.std() if len(known) else 0) or 1
        away = reduce(np.minimum, (np.abs(x - mark.place(measure, pool)) for mark in marks))
        gaps: Floats = np.fmin(away / (away + spread), 1)
        return gaps

    return Check(holds, gap, relative)


def slack(number: float) -> float:
    """Room for rounding, so that 0.1 + 0.2 is at most 0.3."""
    return 1e-9 + 1e-13 * abs(number)


def _match(column: Column, values: Sequence[Value], *, whole: bool) -> Check:
    texts = [value if isinstance(value, str) else spell(value, "") for value in values]
    if not all(text.strip() for text in texts):
        raise Unusable('the text to match is empty. For an empty cell, use the op "missing".')
    if (codes := column.codes) is None:
        return Check(lambda rows, _: search(column, rows, texts, whole=whole))
    if whole:
        what = f"a level of {column.name!r}"
        advice = ' To ask for what no row has, use "contains".'
        chosen = {level for text in texts for level in choose(text, column.levels, what, advice)}
    else:
        folded = [text.casefold() for text in texts]
        chosen = {level for level in column.levels if any(map(level.casefold().count, folded))}
    by_code = np.array([*(level in chosen for level in column.levels), False])
    return Check(lambda rows, _: by_code.take(codes[rows]))


def _present(measure: Measure, rows: Rows) -> Mask:
    if measure.numeric or measure.column is None:
        return ~np.isnan(measure.at(rows))
    if measure.column.codes is not None:
        return measure.column.codes[rows] >= 0
    return ~search(measure.column, rows, ["", *MISSING], whole=True)
