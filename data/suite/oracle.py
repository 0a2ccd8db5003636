"""Preferences as exact rules, each with the ways in which a reader could get it wrong.

A rule reads the facts that a row was drawn from, never the cells that were written from them, and
uses nothing from the package. So a fault in reading tables or in rubrics cannot change an answer.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from data.make_scenarios import Draws


class Row(SimpleNamespace):
    """A row's facts as attributes, and in `cells` what the table shows."""

    __eq__, __hash__ = object.__eq__, object.__hash__


Test = Callable[[Row], Any]
Measure = Callable[[Row], Any]
Filter = Callable[[list[Row]], list[Row]]


@dataclass(frozen=True)
class Step:
    """One clause of a preference, which narrows down the rows that are left."""

    keep: Filter
    wrong: Sequence[Filter] = ()  # misreadings, each of which must lead to another row
    fair: Sequence[Filter] = ()  # readings that the words allow, which must lead to the same row
    required: bool = False
    decisive: bool = True  # whether overlooking the clause must lead to another row


def where(test: Test, wrong: Sequence[Test] = (), fair: Sequence[Test] = ()) -> Step:
    """A requirement."""

    def passing(test: Test) -> Filter:
        return lambda rows: list(filter(test, rows))

    return Step(passing(test), [*map(passing, wrong)], [*map(passing, fair)], required=True)


def prefer(test: Test) -> Step:
    """The rows that pass the test, or all of them if none does."""
    return Step(lambda rows: list(filter(test, rows)) or rows)


def in_vain(test: Test) -> Step:
    """A first wish that no row meets, so that the stated fallback applies."""

    def ignore(rows: list[Row]) -> list[Row]:
        return [row for row in rows if not test(row)]

    return replace(prefer(test), fair=[ignore], decisive=False)


def lowest(measure: Measure, wrong: Sequence[Measure] = (), fair: Sequence[Measure] = ()) -> Step:
    return Step(_least(measure), [*map(_least, wrong)], [*map(_least, fair)])


def highest(measure: Measure, wrong: Sequence[Measure] = (), fair: Sequence[Measure] = ()) -> Step:
    def negated(measure: Measure) -> Measure:
        return lambda row: -measure(row)

    return lowest(negated(measure), [*map(negated, wrong)], [*map(negated, fair)])


def near_lowest(measure: Measure, within: float = 0, percent: float = 0) -> Step:
    """The rows within an amount or a percentage of the lowest. A row on the edge never decides."""
    inside, outside = (_least(measure, within * k, percent * k) for k in (0.999, 1.001))
    return Step(outside, wrong=[_least(measure)], fair=[inside])


def near_highest(measure: Measure, within: float = 0, percent: float = 0) -> Step:
    return near_lowest(lambda row: -measure(row), within, percent)


def _least(measure: Measure, within: float = 0, percent: float = 0) -> Filter:
    def keep(rows: list[Row]) -> list[Row]:
        values = [measure(row) for row in rows]
        limit = min(values, default=0)
        if within or percent:
            limit += within + abs(limit) * percent / 100
        return [row for row, value in zip(rows, values, strict=True) if value <= limit]

    return keep


def first_number(column: str) -> Measure:
    """The misreading of a cell as its first digits, whatever the unit or separator."""

    def read(row: Row) -> float:
        found = re.search(r"\d+(\.\d+)?", row.cells[column])
        return float(found[0]) if found else 0

    return read


class Preference:
    def __init__(self, name: str, tags: str, text: str, *steps: Step, tied: int = 1) -> None:
        self.name, self.tags, self.text = name, tags.split(), " ".join(text.split())
        self.steps = steps
        self.tied = tied  # how many rows share first place

    def answer(self, rows: list[Row]) -> list[Row]:
        return self._finish(0, rows)

    def flaws(self, rows: list[Row]) -> Iterator[str]:
        """Why these rows make a poor test of the preference, if they do."""
        answer = set(self.answer(rows))
        if len(answer) != self.tied:
            yield f"{len(answer)} rows come first"
        for place, step in enumerate(self.steps, 1):
            overlooked = set(self._finish(place, rows))
            # Without its last clause a preference leaves the answer among other rows.
            harmless = overlooked == answer if place == len(self.steps) else overlooked & answer
            if step.decisive and harmless:
                yield f"clause {place} can be overlooked"
            if any(answer.intersection(self._finish(place, keep(rows))) for keep in step.wrong):
                yield f"clause {place} can be misread"
            if any(answer != set(self._finish(place, keep(rows))) for keep in step.fair):
                yield f"clause {place} is ambiguous"
            rows = step.keep(rows)

    def _finish(self, start: int, rows: list[Row]) -> list[Row]:
        for step in self.steps[start:]:
            rows = step.keep(rows)
        return rows


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    persona: str
    draw: Callable[[Draws], Row]
    columns: dict[str, str]  # each one's kind, or for a number which way is better
    preferences: Sequence[Preference]
