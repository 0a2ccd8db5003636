"""The facts of a result that was made with a rubric: its rows, and why they stand as they do."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from listen_async.decision.reasons import Difference, Reasons, answered, listing
from listen_async.decision.relaxing import Relaxation, Relaxer
from listen_async.decision.rows import Rows, label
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
        return dict(list(plain.items())[:5]) if self.total is None else plain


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


def plain_entry(rows: Rows, item: int, **scored: Any) -> Entry:
    table = rows.table
    line = int(table.lines[item])
    return Entry(item, line, rows.name(item), rows.link(item), table.row(item), **scored)


class Explainer:
    """`order` is the shortlist. It departs from the rubric's order only after a `playoff`, in
    which the model may have found some rows `unfit` for the words that it quoted. `added_since`
    says that the table has gained rows since then, which that playoff did not see."""

    def __init__(
        self,
        scores: Scores,
        rows: Rows,
        order: Sequence[int],
        *,
        playoff: bool,
        unfit: Mapping[int, str],
        added_since: bool,
    ) -> None:
        self._scores, self._rows, self._order = scores, rows, order
        self._playoff, self._unfit, self._added_since = playoff, unfit, added_since
        self._pick = order[0] if len(scores.matches) else None
        self._reasons = Reasons(scores)
        self.relaxer = Relaxer(self._reasons, rows, playoff=playoff)

    def entries(self, items: Sequence[int]) -> list[Entry]:
        rules, reasons = self._scores.rules, self._reasons
        return [
            plain_entry(
                self._rows,
                one.row,
                total=one.total,
                terms=one.terms,
                misses=one.misses + [f"{name} (not read)" for name in one.undecided],
                lacks=reasons.lacks(one.row)
                + [f"not read yet, so it may fail “{name}”" for name in one.undecided],
                derived={name: reasons.value(name, one.row) for name in rules.measures.derived},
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
        if self._playoff and first != pick and first not in rivals:
            said.append(self._against(first))
        for row in rivals:
            said.append(self._against(row))
            better = self._reasons.advantages(row, pick) + self._reasons.margins(row, pick)
            if better:
                name = self._rows.name(row)
                name = name if 0 < len(name) <= 30 else f"Row {self._rows.table.lines[row]}"
                said[-1] += f" {name} does better on {listing(better[:_DIFFERENCES])}."
        return said

    def why_not(self, row: int) -> WhyNot:
        (entry,), pick, place = self.entries([row]), self._pick, self._place(row)
        reasons, relaxation = self._reasons, self.relaxer.for_row(row)
        lost = [] if pick is None else reasons.advantages(pick, row)
        won = [] if pick is None else reasons.advantages(row, pick)
        said = [f"It is in place {place:,} of {len(self._rows.table):,}."]
        if row == pick:
            said = ["It is the pick."]
        elif lacks := reasons.lacks(row):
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
        else:
            said += ["It meets every requirement."] * bool(self._scores.rules.requirements)
            said.append(self._against(row, "The pick", "it"))
            if won:
                said.append(f"It does better on {listing(won[:_DIFFERENCES])}.")
        return WhyNot(entry, place, lost, won, relaxation, " ".join(said))

    def _place(self, row: int) -> int:
        if row in self._order:
            return self._order.index(row) + 1
        place = self._scores.place(row)
        overtaking = (self._scores.place(one) > place for one in self._order if self._playoff)
        return max(place + sum(overtaking), len(self._order) + 1)

    def _against(self, row: int, subject: str = "It", other: str = "") -> str:
        """Why the pick stands above another match."""
        pick, scores = self._order[0], self._scores
        other = other or self._rows.label(row)
        known = " That counts only what has been read." * bool(scores.unknown[[pick, row]].any())
        ahead = scores.place(pick) < scores.place(row)
        reason = self._reasons.deciding(pick, row) if ahead else self._reasons.deciding(row, pick)
        if reason and ahead:
            return f"{subject} beats {other} {reason}.{known}"
        if quote := self._unfit.get(row):
            cause = f"the model's playoff ruled that row out for “{quote}”"
        elif self._added_since:
            cause = "the order follows a playoff that was held before the table gained rows"
        elif self._playoff:
            cause = "the model's playoff preferred the pick"
        else:
            cause = "a random draw decided"
        if reason:
            return f"The rubric alone puts {other} ahead {reason}, but {cause}.{known}"
        return f"The rubric scores {subject.lower()} the same as {other}, and {cause}.{known}"
