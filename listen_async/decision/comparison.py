"""Why one row stands above another under a rubric, and what a row lacks, in words.

Nothing here is said of a reading that has not been made: a difference counts only if it holds in
the better row's worst case and the other row's best case.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from listen_async.decision.row_names import one_line
from listen_async.rubric import words
from listen_async.rubric.conditions import Shortfall, check
from listen_async.rubric.language import OPS, ORDERED, Bonus, Condition, Curve, tests
from listen_async.rubric.readings import ALL, Reading
from listen_async.rubric.scores import Scores
from listen_async.rubric.values import Case, values_of
from listen_async.tables.table import Column
from listen_async.wording import count


@dataclass(frozen=True)
class Difference:
    """One respect in which a row is better than another."""

    on: str  # a column, a condition, or the label of a term
    better: str = ""  # the two rows' values, where it is about one column
    worse: str = ""
    column: str = ""
    points: float | None = None  # what it is worth, if it is a term

    def __str__(self) -> str:
        column = "" if self.column in self.on else f"{self.column} "
        facts = [f"{column}{self.better} against {self.worse}"] if self.better else []
        facts += [_points(self.points)] if self.points else []
        return f"{self.on} ({', '.join(facts)})" if facts else self.on


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def listing(parts: Sequence[object]) -> str:
    *most, last = map(str, parts)
    return f"{', '.join(most)} and {last}" if most else last


def answered(reading: Reading) -> str:
    answer = reading.answer if isinstance(reading.answer, str) else words.spell(reading.answer)
    return f"{answer} (“{reading.quote}”)" if reading.quote else answer


class Comparer:
    """Compares a row with another row, or with the requirements."""

    def __init__(self, scores: Scores) -> None:
        self.scores, self.rules = scores, scores.rules
        self.conditions = dict(zip(self.rules.requirements, self.rules.rubric.require, strict=True))

    def value(self, name: str, row: int) -> str:
        """As the table writes it, or as it was worked out."""
        measure = self.rules.measures.find(name)
        if measure.column and not measure.column.part_of:
            return one_line(measure.column.cells[row].as_py(), 60) or "not given"
        if not math.isnan(found := float(measure.at(np.array([row]))[0])):
            return self.amount(name, found, measure.kind, rounded=True)
        unread = measure.sources and measure.unknown(np.array([row]))[0]
        return "not read" if unread else "not given"

    def amount(self, name: str, value: float, kind: str, *, rounded: bool = False) -> str:
        if kind != "number":
            return words.quantity(value, kind)
        column = self.rules.measures.find(name).column
        unit = column.unit if column else ""
        said = f"{value:,.12g}"
        if rounded and len(said.partition(".")[2]) > 2:
            said = number(value)
        if column and not unit and 1800 <= value <= 2100 and _holds_years(column):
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
        if condition.parts:
            for part in condition.parts:
                yield from self._failures(part, row)
        elif condition.ask:
            reading = bound.sources[0].reading(row)
            yield f"the answer to “{condition.ask}” is {answered(reading or Reading('not stated'))}"
        elif condition.op in ORDERED:
            yield self._shortfall(bound.shortfalls(row, case)[0], condition.op, row)
        else:
            yield self._mismatch(condition, row)

    def _shortfall(self, short: Shortfall, op: str, row: int) -> str:
        has = f"{short.column} is {self.value(short.column, row)}"
        if math.isnan(short.value) or math.isnan(short.limit):
            return f"{short.column} is not given"
        limit, gap = self.amount(short.column, short.limit, short.kind), short.value - short.limit
        # A row fails ">" with a larger value only by falling on the very day of the limit.
        if math.isclose(short.value, short.limit) or (op == ">" and gap > 0):
            return f"{has}, and the limit of {limit} itself is not allowed"
        if short.kind == "number":
            side = "over the limit of" if gap > 0 else "short of"
            by = self.amount(short.column, abs(gap), "number", rounded=True)
            return f"{has}, which is {by} {side} {limit}"
        by = "" if short.kind == "weekday" else f"{_period(abs(gap))} "
        return f"{has}, which is {by}{'later' if gap > 0 else 'earlier'} than {limit}"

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
        if op in ("=", "in"):
            return f"{has}, and must be {wanted}"
        present = check(Condition(name, "present"), self.rules.measures)
        if not present.holds(np.array([row]), Case(True))[0]:
            return f"{name} is not given, so it could be {wanted}"
        return f"{has}, and must not be {wanted}"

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
        """What puts one match ahead of another, as "on rent (...)". Empty where the two tie."""
        scores = self.scores
        priorities = self._in_priorities(winner, loser)
        level = scores.worst.order.separating_cut(scores.matches, winner, loser)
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
                column = self._differing_column(Condition(all=part.when), row, other, worst)
                if column is None:
                    column = part.column if isinstance(part, Curve) else ""
                found.append(self._difference(label, column, row, other, lead))
        return sorted(found, key=lambda one: -(one.points or 0))

    def _differing_column(self, when: Condition, row: int, other: int, case: Case) -> str | None:
        """The column for which one row passes `when` and the other fails. It is empty for an ask,
        and None where both pass or both fail."""
        if not (when.parts or when.op or when.ask):
            return None
        passes = check(when, self.rules.measures).holds(np.array([row, other]), case)
        if passes[0] == passes[1]:
            return None
        found = (self._differing_column(part, row, other, case) for part in when.parts)
        return next((column for column in found if column is not None), when.column)

    def _difference(
        self, on: str, column: str, row: int, other: int, points: float | None = None
    ) -> Difference:
        values = [self.value(column, one) for one in (row, other)] if column else []
        better, worse = values if len(set(values)) == 2 else ("", "")
        return Difference(on, better, worse, column, points)


def _holds_years(column: Column) -> bool:
    values = values_of(column, ALL)
    return not ((values < 1000) | (values > 2200)).any()


def _period(hours: float) -> str:
    if hours >= 24:
        return count(round(hours / 24), "day")
    return count(round(hours * 60), "minute") if hours < 2 else f"{hours:.3g} hours"


def _points(value: float) -> str:
    said = number(float(f"{value:.3g}"))
    return "1 point" if said == "1" else f"{said} points"
