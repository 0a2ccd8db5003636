"""The model reads the shortlist in a few orders, and its rankings are combined under guards."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from listen_async.algorithms.answers import json_objects
from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Asking, Question, ask
from listen_async.algorithms.questions import REASON_TOKENS, answer_schema, strict_object
from listen_async.algorithms.rubric.fitting import fit, spare
from listen_async.algorithms.task import Task
from listen_async.algorithms.views import View, escape, labels
from listen_async.errors import Unusable
from listen_async.prompt import PromptTemplate
from listen_async.rubric.scores import Place

WIDTH = 24
RANKED = 8  # the places that a ballot is asked to fill
_ORDERS = 3
_TOKENS = 14_000

_WORDING = (
    "Rank the %d items that suit the person best, or all if there are fewer, best first. Their "
    "order above means nothing. Read every cell, the text too: it can reveal what the numbers "
    'miss or get wrong. Under "unfit", list every item whose own text rules it out for this '
    "person, with a few words copied exactly from that text. Answer with one JSON object: "
    '{%s"unfit": [{"label": "...", "quote": "..."}] or [], "ranking": ["label", ...]}'
)


@dataclass(slots=True)
class Ballot:
    rows: list[int]  # best first
    unfit: dict[int, str]  # with the words from the row that show it
    reason: str


@dataclass(slots=True)
class Playoff:
    order: list[int]
    ballots: list[Ballot] = field(default_factory=list)
    unfit: dict[int, str] = field(default_factory=dict)
    passed_over: str = ""  # the words that rule out the rubric's own first row
    lost: bool = False  # rankings were asked for, and none was usable

    @property
    def backers(self) -> list[Ballot]:
        return [ballot for ballot in self.ballots if ballot.rows[0] == self.order[0]]


class Rank(Question[Ballot]):
    __slots__ = ("_task",)

    def __init__(
        self, task: Task, template: PromptTemplate, view: View, step: int, rows: Sequence[int]
    ) -> None:
        self._task = task
        super().__init__(step, template, view.show(rows) + template.after, rows)

    def parse(self, reply: str) -> Ballot:
        found = next(json_objects(reply), {})
        ranking, unfit, reason = (found.get(key) for key in ("ranking", "unfit", "reason"))
        if not ranking or not isinstance(ranking, list):
            raise Unusable('it holds no valid JSON object with a list of labels under "ranking".')
        names = self._task.once("playoff labels", lambda: labels(WIDTH))
        by_label = dict(zip(names, self.options, strict=False))
        rows: dict[int, None] = {}
        for label in ranking:
            if (row := by_label.get(_label(label))) is None:
                last = names[len(self.options) - 1]
                raise Unusable(f"{str(label)[:20]!r} is not one of the labels shown (A to {last}).")
            rows[row] = None
        ballot = Ballot(list(rows), {}, " ".join(reason.split()) if isinstance(reason, str) else "")
        for claim in unfit[:WIDTH] if isinstance(unfit, list) else ():
            if isinstance(claim, dict) and isinstance(quote := claim.get("quote"), str):
                row = by_label.get(_label(claim.get("label")))
                if row is not None and row != ballot.rows[0] and self._says(row, quote):
                    ballot.unfit[row] = " ".join(quote.split())
        return ballot

    def position(self, answer: Ballot) -> int:
        return self.options.index(answer.rows[0])

    def _says(self, row: int, quote: str) -> bool:
        """Whether these are words, and stand in a cell of the row that is more than a number."""
        quote = _plain(quote).strip(" .…")
        cells = (c.cells[row].as_py() for c in self._task.table.shown if c.values is None)
        return sum(map(str.isalpha, quote)) > 1 and any(
            quote in _plain(cell) or quote in _plain(escape(cell)) for cell in cells
        )


def _label(given: object) -> str:
    return given.strip().upper() if isinstance(given, str) else ""


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def playoff(task: Task, dice: Dice, step: int, places: Sequence[Place]) -> Asking[Playoff]:
    """Reorder the leading places. A row never passes one that breaks fewer requirements."""
    order = [place.row for place in places]
    rivals = [place for place in places[:WIDTH] if place.broken == places[0].broken]
    template = task.once("playoff", lambda: _template(task))
    view, count = fit(task, order[: len(rivals)], min(_TOKENS, spare(task, template)), 2000)
    has_text = any(column.values is None for column in task.table.shown)
    if count < 2 or (rivals[0].bands != rivals[1].bands and not has_text):
        return Playoff(order)  # no answer could change the pick

    orders = _orders(dice, order[:count])
    answers = yield from ask([Rank(task, template, view, step, rows) for rows in orders])
    ballots = [ballot for ballot in answers if ballot is not None]
    # A majority of those asked, so that lost answers cannot leave one voice to decide.
    claims = Counter(row for ballot in ballots for row in ballot.unfit)
    unfit = {r: q for b in ballots for r, q in b.unfit.items() if 2 * claims[r] > len(orders)}
    combined = _combine(rivals[:count], ballots, unfit) + order[count:]
    passed_over = unfit.get(order[0], "") * (combined[0] != order[0])
    return Playoff(combined, ballots, unfit, passed_over, lost=not ballots)


def _orders(dice: Dice, rows: Sequence[int]) -> list[list[int]]:
    """Shuffles in which each row stands once near the top, the middle and the bottom."""
    rows, count = dice.shuffled(rows), min(_ORDERS, len(rows))
    orders = []
    for turn in range(count):
        part = {row: (place + turn) % count for place, row in enumerate(rows)}
        orders.append(sorted(dice.shuffled(rows), key=part.__getitem__))
    return orders


def _combine(
    places: Sequence[Place], ballots: Sequence[Ballot], unfit: Mapping[int, str]
) -> list[int]:
    """By the sum of reciprocal ranks, inside the bands of an exact objective."""
    votes = dict.fromkeys((place.row for place in places), 0.0)
    for ballot in ballots:
        for rank, row in enumerate(ballot.rows, 1):
            votes[row] += 1 / rank
    ordered = sorted(places, key=lambda p: (p.row in unfit, p.bands, -round(votes[p.row], 9)))
    return [place.row for place in ordered]


def _template(task: Task) -> PromptTemplate:
    ranked = min(max(RANKED, task.top), WIDTH)
    reason = '"reason": "two sentences on your first choice, without labels", ' * task.reasoning
    label: dict[str, Any] = {"type": "string", "enum": labels(WIDTH)}
    claim = strict_object({"label": label, "quote": {"type": "string"}})
    schema = answer_schema(
        task, unfit={"type": "array", "items": claim}, ranking={"type": "array", "items": label}
    )
    tokens = min(30 * WIDTH + REASON_TOKENS * task.reasoning, (task.context or 10**9) // 6)
    return task.prompt_template("ranking", _WORDING % (ranked, reason), schema, tokens)
