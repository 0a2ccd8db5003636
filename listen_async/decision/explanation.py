"""The facts of a result that was made with a rubric: its rows, and why they stand as they do."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from listen_async.decision.comparison import Comparer, Difference, answered, listing
from listen_async.decision.relaxing import Relaxation, Relaxer
from listen_async.decision.row_names import RowNames, label
from listen_async.rubric.contenders import contenders
from listen_async.rubric.scores import Scores

_DIFFERENCES = 3  # in one sentence


@dataclass(frozen=True)
class Entry:
    """A row as a result shows it. The fields from `total` on come from a rubric."""

    item: int
    line: int
    name: str
    link: str
    row: dict[str, str]
    total: float | None = None
    terms: dict[str, float] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)  # the requirements that it does not meet
    lacks: list[str] = field(default_factory=list)  # for each of those, what it has instead
    derived: dict[str, str] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)  # by question, with the quote

    @property
    def label(self) -> str:
        return label(self.name, self.line)

    def to_dict(self) -> dict[str, Any]:
        plain = asdict(self)
        if self.total is None:
            return {key: plain[key] for key in ("item", "line", "name", "link", "row")}
        return plain


@dataclass(frozen=True)
class WhyNot:
    entry: Entry
    place: int  # in the order, from 1
    lost_on: list[Difference]  # where the pick is better
    won_on: list[Difference]
    relaxation: Relaxation | None  # that would put it first
    reason: str

    def to_dict(self) -> dict[str, Any]:
        return self.entry.to_dict() | {k: v for k, v in asdict(self).items() if k != "entry"}


@dataclass(frozen=True)
class Group:
    value: str
    best: Entry  # a near miss, if no row of the group meets the requirements

    def to_dict(self) -> dict[str, Any]:
        best = self.best.to_dict()
        if self.best.misses:
            return {"value": self.value, "item": None, "row": None, "nearest": best}
        return {"value": self.value} | best


@dataclass(frozen=True)
class Shortlist:
    """The leading rows. Their order departs from the rubric's only after a playoff."""

    items: list[int]
    playoff: bool
    unfit: Mapping[int, str]  # the rows that the playoff ruled out, with the words that it quoted
    added_since: bool = False  # whether the table has gained rows that the playoff did not see


def plain_entry(names: RowNames, item: int, **scored: Any) -> Entry:
    table = names.table
    line = int(table.lines[item])
    return Entry(item, line, names.name(item), names.link(item), table.row(item), **scored)


class Explainer:
    """Explains a result that has this shortlist."""

    def __init__(self, scores: Scores, names: RowNames, shortlist: Shortlist) -> None:
        self._scores, self._names, self._order = scores, names, shortlist.items
        self._shortlist = shortlist
        self._pick = shortlist.items[0] if len(scores.matches) else None
        self._comparer = Comparer(scores)
        self.relaxer = Relaxer(self._comparer, names, playoff=shortlist.playoff)

    def entries(self, items: Sequence[int]) -> list[Entry]:
        rules, comparer = self._scores.rules, self._comparer
        return [
            plain_entry(
                self._names,
                one.row,
                total=one.total,
                terms=one.terms,
                misses=one.unmet,
                lacks=comparer.lacks(one.row)
                + [f"not read yet, so it may fail “{name}”" for name in one.undecided],
                derived={name: comparer.value(name, one.row) for name in rules.measures.derived},
                answers={ask.question: answered(read) for ask, read in one.readings.items()}
                | {ask.question: "not read" for ask in one.unread},
            )
            for one in self._scores.explain(items)
        ]

    def groups(self, best: Mapping[str, int]) -> list[Group]:
        """With the best group first."""
        scores, entries = self._scores, self.entries(list(best.values()))
        places = scores.leaders(len(best), among=np.array([*best.values()])) if best else []
        ranked = dict.fromkeys([*self._order, *(place.row for place in places)])
        rank = {row: n for n, row in enumerate(ranked)}
        return sorted(map(Group, best, entries), key=lambda group: rank[group.best.item])

    def reasons(self) -> list[str]:
        """Why the pick won, and what the runner-up does better."""
        if (pick := self._pick) is None:
            return []
        first = self._scores.leaders(1)[0].row
        rivals = [row for row in self._order[1:2] if not self._scores.worst.broken[row]]
        said = []
        if self._shortlist.playoff and first != pick and first not in rivals:
            said.append(self._against(first))
        for row in rivals:
            said.append(self._against(row))
            better = self._comparer.advantages(row, pick) + self._comparer.margins(row, pick)
            if better:
                name = self._names.name(row)
                if not 0 < len(name) <= 30 or name == self._names.name(pick):
                    name = f"Row {self._names.table.lines[row]}"
                said[-1] += f" {name} does better on {listing(better[:_DIFFERENCES])}."
        return said

    def why_not(self, row: int) -> WhyNot:
        (entry,), pick, place = self.entries([row]), self._pick, self._place(row)
        comparer, relaxation = self._comparer, self.relaxer.for_row(row)
        lost = [] if pick is None else comparer.advantages(pick, row)
        won = [] if pick is None else comparer.advantages(row, pick)
        said = [f"It is in place {place:,} of {len(self._names.table):,}."]
        if row == pick:
            said = ["It is the pick."]
        elif lacks := comparer.lacks(row):
            said.append(f"It is ruled out: {'; '.join(lacks)}.")
            if relaxation:
                said.append(relaxation.sentence)
            elif lost:
                said.append(f"The pick is also better on {listing(lost[:_DIFFERENCES])}.")
        elif self._scores.unknown[row]:
            fate = "could still win" if row in contenders(self._scores) else "cannot beat the pick"
            said.append(f"Its text is not fully read, and it {fate}. Give a --model to read it.")
            if lost:
                said.append(f"The pick is better on {listing(lost[:_DIFFERENCES])}.")
        elif pick is not None and self._names.identity(row) == self._names.identity(pick):
            said.append("It is a copy of the pick, and only one of them is listed.")
        else:
            said += ["It meets every requirement."] if self._scores.rules.requirements else []
            said.append(self._against(row, "The pick", "it"))
            if won:
                said.append(f"It does better on {listing(won[:_DIFFERENCES])}.")
        return WhyNot(entry, place, lost, won, relaxation, " ".join(said))

    def _place(self, row: int) -> int:
        if row in self._order:
            return self._order.index(row) + 1
        place = self._scores.place(row)
        overtaking = (
            self._scores.place(one) > place for one in self._order if self._shortlist.playoff
        )
        return max(place + sum(overtaking), len(self._order) + 1)

    def _against(self, row: int, subject: str = "It", other: str = "") -> str:
        """Why the pick stands above another match."""
        pick, scores = self._order[0], self._scores
        other = other or self._names.label(row)
        known = " That counts only what has been read." if scores.unknown[[pick, row]].any() else ""
        ahead = scores.place(pick) < scores.place(row)
        reason = self._comparer.deciding(pick, row) if ahead else self._comparer.deciding(row, pick)
        if reason and ahead:
            return f"{subject} beats {other} {reason}.{known}"
        if quote := self._shortlist.unfit.get(row):
            cause = f"the model's playoff ruled that row out for “{quote}”"
        elif self._shortlist.added_since:
            cause = "the order follows a playoff that was held before the table gained rows"
        elif self._shortlist.playoff and not reason and row not in self._order:
            # Of many rows that tie, only some take part in the playoff.
            cause = "the pick won the model's playoff among the leading rows"
        elif self._shortlist.playoff:
            cause = "the model's playoff preferred the pick"
        else:
            cause = "a random draw decided"
        if reason:
            return f"The rubric alone puts {other} ahead {reason}, but {cause}.{known}"
        return f"The rubric scores {subject.lower()} the same as {other}, and {cause}.{known}"
