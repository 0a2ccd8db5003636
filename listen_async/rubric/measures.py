"""What the names in a rubric mean on one table: its columns, derived columns and questions."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import islice
from typing import Any, cast

import numpy as np

from listen_async.errors import Unusable
from listen_async.rubric.language import MAX_ASKS, Derived, Value
from listen_async.rubric.readings import ALL, AnswerKind, Answers, Ask, Floats, Readings, Subset
from listen_async.rubric.values import (
    Bounds,
    Measure,
    Position,
    on_scale,
    read_number,
    read_position,
    values_of,
)
from listen_async.tables.table import Column, Table
from listen_async.validation import suggest

# A space, hyphen or underscore between words, which models often swap for one another.
_JOINT = re.compile(r"(?<=[^\W_])[ _-](?=[^\W_])")
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "sum": np.add,
    "difference": np.subtract,
    "distance": lambda a, b: np.abs(a - b),
    "product": np.multiply,
    "ratio": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


def choose(word: str, known: Collection[str], what: str, advice: str = "") -> list[str]:
    """The spellings of `word` in `known`, the exact one first, or an error with the options."""
    folded = word.strip().casefold()
    if found := [name for name in known if name.casefold() == folded]:
        return sorted(found, key=lambda name: name != word)
    spaced = _JOINT.sub(" ", folded)
    if len(found := [name for name in known if _JOINT.sub(" ", name.casefold()) == spaced]) == 1:
        return found
    options = ", ".join(repr(name[:80]) for name in islice(known, 40))
    raise Unusable(
        f"{word[:80]!r} is not {what}.{suggest(word, islice(known, 2000))} "
        f"The options: {options}{' and more' if len(known) > 40 else ''}.{advice}"
    )


class Measures:
    """Finds measures by name, and notes what the rubric has used."""

    def __init__(self, table: Table, readings: Readings) -> None:
        self._table, self._readings = table, readings
        self._columns = {column.name: column for column in table.columns}
        self.derived: dict[str, Measure] = {}
        self.used: list[str] = []  # columns of the table
        self.answers: dict[Ask, Answers] = {}
        self.statistics: list[tuple[Measure, str]] = []  # what the relative values refer to

    def column(self, name: str) -> Column:
        """A column of the table, for its text."""
        if (name := self._spelling(name)) in self.derived:
            raise Unusable(f"{name!r} is derived, so it has no text to search.")
        column = self._columns[name]
        self.used.append(column.part_of or name)
        return column

    def find(self, name: str) -> Measure:
        if (name := self._spelling(name)) in self.derived:
            return self.derived[name]
        column = self.column(name)
        as_written = partial(values_of, column)
        if column.values is None or not len(column.unread):
            return Measure(name, column.kind, as_written, column)
        answers = self._answers(_ask_for_unread_cells(column), column)

        def at(rows: Subset) -> Floats:
            return np.where(answers.read[rows], answers.numbers[rows], as_written(rows))

        return Measure(name, column.kind, at, column, (answers,))

    def number(self, name: str) -> Measure:
        measure = self.find(name)
        if measure.numeric:
            return measure
        if parts := [repr(c.name) for c in self._table.columns if c.part_of == measure.name]:
            raise Unusable(f"{measure.name!r} is text. Its numbers are in {' and '.join(parts)}.")
        raise Unusable(
            f"{measure.name!r} holds no numbers. Test it with =, in, contains or ask, or "
            "derive a number from it with ask."
        )

    def positions(self, values: Sequence[Value], whole: Measure) -> tuple[list[Position], Measure]:
        """The values as positions on a measure, and the measure on their scale."""
        positions = [read_position(value, whole) for value in values]
        measure = on_scale(whole, positions)
        self.statistics += [
            (measure, position.statistic) for position in positions if position.statistic
        ]
        return positions, measure

    def ask(self, question: str, names: Sequence[Value], kind: AnswerKind) -> Answers:
        if not question.strip() or not names:
            raise Unusable('"ask" takes a question, and "of" the columns that answer it.')
        columns = (self.column(str(name)) for name in names)
        whole = sorted({column.part_of or column.name for column in columns})
        answers = self._answers(Ask(question.strip(), tuple(whole), kind))
        if sum(not one.unread_in for one in self.answers.values()) > MAX_ASKS:
            raise Unusable(f"a rubric may ask at most {MAX_ASKS} different questions.")
        return answers

    def derive(self, derived: Derived, count: Callable[[Derived], Measure]) -> None:
        """`count` makes the columns that count conditions, which are bound elsewhere."""
        name = derived.name.strip()
        if not name or name in self._columns or name in self.derived:
            raise Unusable(f"a derived column needs a name of its own, and {name!r} is not one.")
        try:
            if bool(derived.op) + bool(derived.ask) + bool(derived.count) != 1:
                raise Unusable('a derived column has either "op", "ask" or "count".')
            measure = count(derived) if derived.count else self._derive(name, derived)
            self.derived[name] = _with_default(measure, derived.default)
        except Unusable:
            # The name is known all the same, so that its uses are not reported as more errors.
            self.derived[name] = Measure(name, "number", _constant(0))
            raise

    def _derive(self, name: str, derived: Derived) -> Measure:
        op = derived.op
        if op is None:
            answers = self.ask(derived.ask, derived.of, "number")
            return Measure(name, "number", lambda rows: answers.numbers[rows], None, (answers,))
        parts = [self._operand(part) for part in derived.of]
        if len(parts) < 2:
            raise Unusable(f'{op!r} takes two or more entries in "of".')
        if not any(part.name for part in parts):
            raise Unusable('"of" names no column.')
        if op != "sum" and any(part.kind == "time" for part in parts):
            parts = [on_scale(part, [Position(0, "clock")]) for part in parts]
        # A date plus or minus hours is a date, but the difference of two dates is a number.
        moments = [part.kind for part in parts if part.kind != "number"]
        moved = op == "difference" and moments == [parts[0].kind]
        kind = min(moments) if moments and (moved or op in ("sum", "min", "max")) else "number"

        @cache  # Later columns may build on this one many times.
        def values() -> Floats:
            with np.errstate(all="ignore"):
                result = reduce(_ARITHMETIC[op], (part.at(ALL) for part in parts))
                return np.where(np.abs(result) < 1e100, result, np.nan)

        sources = tuple(dict.fromkeys(source for part in parts for source in part.sources))

        @cache
        def bounds() -> Bounds:
            return reduce(partial(_bound, _ARITHMETIC[op]), (part.span() for part in parts))

        bounded = bounds if op in ("sum", "difference", "product", "min", "max") else None
        return Measure(name, kind, lambda rows: values()[rows], None, sources, bounded)

    def _operand(self, part: Value) -> Measure:
        """A column, or else a number, a date or a time of day."""
        is_name = part in self._columns or part in self.derived
        for kind in () if is_name else ("number", "time", "date"):
            with suppress(Unusable):
                position = read_position(part, Measure("", kind, _constant(0)))
                if not position.statistic and position.scale != "weekday":
                    return Measure("", kind, _constant(position.number))
        return self.number(str(part))

    def _spelling(self, name: str) -> str:
        if name in self._columns or name in self.derived:
            return name
        return choose(name, [*self._columns, *self.derived], "a column")[0]

    def _answers(self, ask: Ask, unread_in: Column | None = None) -> Answers:
        if ask not in self.answers:
            self.answers[ask] = Answers(ask, self._table, self._readings, unread_in)
        return self.answers[ask]


def _bound(operation: Callable[[Any, Any], Any], left: Bounds, right: Bounds) -> Bounds:
    """Interval arithmetic, for an operation whose extremes are at the ends of its operands."""
    with np.errstate(all="ignore"):
        corners = [operation(a, b) for a in left for b in right]
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    return np.fmax(low, -np.inf), np.fmin(high, np.inf)  # NaN becomes no limit.


def _with_default(measure: Measure, default: Value) -> Measure:
    if default == "":
        return measure
    if measure.kind != "number":
        raise Unusable('only a number takes a "default".')
    number = read_number(default)

    def at(rows: Subset) -> Floats:
        values = measure.at(rows)
        missing = np.isnan(values) & ~measure.unknown(rows) if measure.sources else np.isnan(values)
        return np.where(missing, number, values)

    return replace(measure, at=at, bounds=None)


def _ask_for_unread_cells(column: Column) -> Ask:
    """The question that reads a column's unread cells. Saved readings are found by its words."""
    unit = f", in {column.unit}" if column.unit and column.kind == "number" else ""
    question = f"What {column.kind} does the cell give for “{column.name}”{unit}?"
    return Ask(question, (column.part_of or column.name,), cast(AnswerKind, column.kind))


def _constant(number: float) -> Callable[[Subset], Floats]:
    return lambda _: np.array([number])
