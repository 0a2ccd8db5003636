"""Why one row stands above another under a rubric, and what a row lacks, in words.

Nothing here is said of a reading that has not been made: a difference counts only if it holds in
the better row's worst case and the other row's best case.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from listen_async.algorithms.views import shorten
from listen_async.rubric import words
from listen_async.rubric.conditions import Shortfall, check
from listen_async.rubric.language import OPS, Bonus, Condition, Curve, tests
from listen_async.rubric.readings import Reading
from listen_async.rubric.scores import Scores
from listen_async.rubric.values import Case
from listen_async.wording import count

ORDERED = {"<": -1, "<=": -1, ">": 1, ">=": 1, "between": 0}  # the direction that is wanted


@dataclass(frozen=True)
class Difference:
    """One respect in which a row is better than another."""

    on: str  # a column, a condition, or the label of a term
    better: str = ""  # the two rows' values, where it is about one column
    worse: str = ""
    column: str = ""
    points: float | None = None  # what it is worth, if it is a term

    def __str__(self) -> str:
        column = f"{self.column} " * (self.column not in self.on)
        facts = [f"{column}{self.better} against {self.worse}"] * bool(self.better)
        facts += [_points(self.points)] if self.points else []
        return self.on + f" ({', '.join(facts)})" * bool(facts)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def listing(parts: Sequence[object]) -> str:
    *most, last = map(str, parts)
    return f"{', '.join(most)} and {last}" if most else last


def answered(reading: Reading) -> str:
    answer = reading.answer if isinstance(reading.answer, str) else words.spell(reading.answer)
    return answer + f" (“{reading.quote}”)" * bool(reading.quote)


class Reasons:
    def __init__(self, scores: Scores) -> None:
        self.scores, self.rules = scores, scores.rules
        self.conditions = dict(zip(self.rules.requirements, self.rules.rubric.require, strict=True))

    def value(self, name: str, row: int) -> str:
        """As the table writes it, or as it was worked out."""
        measure = self.rules.measures.find(name)
        if measure.column and not measure.column.part_of:
            return shorten(" ".join(measure.column.cells[row].as_py().split()), 60) or "not given"
        if not math.isnan(found := float(measure.at(np.array([row]))[0])):
            return self.amount(name, found, measure.kind, rounded=True)
        return (
            "not read" if measure.sources and measure.unknown(np.array([row]))[0] else "not given"
        )

    def amount(self, name: str, value: float, kind: str, *, rounded: bool = False) -> str:
        if kind != "number":
            return words.quantity(value, kind)
        column = self.rules.measures.find(name).column
        unit = column.unit if column else ""
        said = f"{value:,.12g}"
        if rounded and len(said.partition(".")[2]) > 2:
            said = number(value)
        if not unit and 1800 <= value <= 2100:  # It may be a year.
            said = said.replace(",", "")
        return f"{said} {unit}".strip()

    def lacks(self, row: int) -> list[str]:
        """For each requirement that the row is known to fail: what it has, and what is wanted."""
        return [
            " and ".join(dict.fromkeys(self._failures(self.conditions[name], row)))
            for name in self.scores.misses(row)
        ]

    def _failures(self, condition: Condition, row: int) -> Iterator[str]:
        case = Case(True, self.scores.pool)
        bound = check(condition, self.rules.measures)
        if bound.holds(np.array([row]), case)[0]:
            return
        if group := condition.any or condition.all:
            for part in group:
                yield from self._failures(part, row)
        elif condition.ask:
            reading = bound.sources[0].reading(row)
            yield f"the answer to “{condition.ask}” is {answered(reading or Reading('not stated'))}"
        elif condition.op in ORDERED:
            yield self._shortfall(bound.shortfalls(row, case)[0], row)
        else:
            yield self._mismatch(condition, row)

    def _shortfall(self, short: Shortfall, row: int) -> str:
        has = f"{short.column} is {self.value(short.column, row)}"
        if math.isnan(short.value) or math.isnan(short.limit):
            return f"{short.column} is not given"
        limit, gap = self.amount(short.column, short.limit, short.kind), short.value - short.limit
        if math.isclose(short.value, short.limit):
            return f"{has}, and the limit of {limit} itself is not allowed"
        if short.kind == "number":
            side = "over the limit of" if gap > 0 else "short of"
            by = self.amount(short.column, abs(gap), "number", rounded=True)
            return f"{has}, {by} {side} {limit}"
        by = "" if short.kind == "weekday" else f"{_period(abs(gap))} "
        return f"{has}, {by}{'later' if gap > 0 else 'earlier'} than {limit}"

    def _mismatch(self, condition: Condition, row: int) -> str:
        name, op = condition.column, condition.op
        wanted = words.condition(condition).removeprefix(f"{name} {OPS[op]} ")
        if op in ("contains", "lacks"):
            return f"{name} {OPS['lacks' if op == 'contains' else 'contains']} {wanted}"
        has = f"{name} is {self.value(name, row)}"
        if op == "present":
            return f"{name} is not given"
        if op == "missing":
            return f"{has}, and must be empty"
        return f"{has}, and must {'be' if op in ('=', 'in') else 'not be'} {wanted}"

    def advantages(self, row: int, other: int) -> list[Difference]:
        """Where `row` is sure to be better: priorities in their order, then terms by points."""
        return [*self._in_priorities(row, other).values(), *self._in_points(row, other)]

    def margins(self, row: int, other: int) -> list[Difference]:
        """Where `row` is further inside a limit, on a column that nothing else scores."""
        rubric, measures = self.rules.rubric, self.rules.measures
        scored = {p.column for p in rubric.priorities} | {c.column for c in rubric.curves}
        found = []
        for test in tests(rubric.require):
            if (sign := ORDERED.get(test.op)) and test.column not in scored:
                scored.add(test.column)
                ours, theirs = sign * measures.find(test.column).at(np.array([row, other]))
                if ours > theirs:
                    found.append(self._difference(test.column, test.column, row, other))
        return found

    def deciding(self, winner: int, loser: int) -> str:
        """What puts one match ahead of another, to follow "wins". Empty if only the lot does."""
        scores = self.scores
        priorities = self._in_priorities(winner, loser)
        level = scores.worst.order.parting(scores.matches, winner, loser)
        if level is not None:
            return f"on {priorities[level]}" if level in priorities else "as far as they are read"
        ours, theirs = scores.total[[winner, loser]].round(9)
        if ours > theirs:
            terms = self._in_points(winner, loser)[:2]
            total = f"by {_points(ours - theirs)}"
            return f"{total}, thanks to {listing(terms)}" if terms else total
        return f"on {next(iter(priorities.values()))}" if priorities else ""

    def _in_priorities(self, row: int, other: int) -> dict[int, Difference]:
        cuts = zip(self.scores.worst.order.cuts, self.scores.best.order.cuts, strict=True)
        found = {}
        for level, (worst, best) in enumerate(cuts):
            if worst.key[row] < best.key[other]:
                part = self.rules.rubric.priorities[level]
                on = part.column if part.best else f"“{words.condition(part)}”"
                found[level] = self._difference(on, part.column, row, other)
        return found

    def _in_points(self, row: int, other: int) -> list[Difference]:
        parts: list[Curve | Bonus] = [*self.rules.rubric.curves, *self.rules.rubric.bonuses]
        worst, best = (Case(case, self.scores.point_pool, True) for case in (False, True))
        found = []
        for (label, term), part in zip(self.rules.terms.items(), parts, strict=True):
            lead = float(term(np.array([row]), worst)[0] - term(np.array([other]), best)[0])
            if lead := max(round(lead, 6), 0):
                column = part.column if isinstance(part, Curve) else part.when[0].column
                found.append(self._difference(label, column, row, other, lead))
        return sorted(found, key=lambda one: -(one.points or 0))

    def _difference(
        self, on: str, column: str, row: int, other: int, points: float | None = None
    ) -> Difference:
        values = [self.value(column, one) for one in (row, other)] if column else []
        better, worse = values if len(set(values)) == 2 else ("", "")
        return Difference(on, better, worse, column, points)


def _period(hours: float) -> str:
    if hours >= 24:
        return count(round(hours / 24), "day")
    return count(round(hours * 60), "minute") if hours < 2 else f"{hours:.3g} hours"


def _points(value: float) -> str:
    said = number(float(f"{value:.3g}"))
    return f"{said} point{'s' * (said != '1')}"
