"""The model ranks the leading rows in a few orders, where exact terms leave a choice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from listen_async.algorithms.answers import json_objects
from listen_async.algorithms.dice import Dice
from listen_async.algorithms.judge import Judge
from listen_async.algorithms.protocol import Asking, Question, Unanswered, ask
from listen_async.algorithms.questions import REASON_TOKENS, answer_schema, strict_object
from listen_async.algorithms.rubric.fitting import fit_rows, spare_tokens
from listen_async.algorithms.rubric.read_cells import is_quote
from listen_async.algorithms.rubric.simulated import with_reason
from listen_async.algorithms.task import Task
from listen_async.algorithms.views import View, labels
from listen_async.errors import Unusable
from listen_async.prompt import PromptTemplate
from listen_async.rubric.scores import RankedRow

WIDTH = 24
_RANKED = 8  # the places that a ballot is asked to fill
_ORDERS = 3
_TOKENS = 14_000
_FIRST_PLACE_BIAS = 0.3  # of the simulated judge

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
    unfit: dict[int, str]  # with the words from the row that show it, or "" if it gave none
    reason: str


@dataclass(slots=True)
class Playoff:
    order: list[int]  # the rows, best first
    asked: int = 0  # how many rankings were asked for
    ballots: list[Ballot] = field(default_factory=list)
    unfit: dict[int, str] = field(default_factory=dict)
    passed_over: str = ""  # the words that rule out the rubric's own first row
    objection: str | None = None  # set if most rankings call even the winner unfit
    cut_short: bool = False  # by the budget or the provider

    @property
    def unusable(self) -> bool:
        """Whether the model was asked, and gave no usable ranking."""
        return bool(self.asked) and not (self.ballots or self.cut_short)

    @property
    def for_winner(self) -> list[Ballot]:
        """The ballots that put the winner first."""
        winner = self.order[0]
        return [one for one in self.ballots if one.rows[:1] == [winner] and winner not in one.unfit]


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
        names = self._task.once("playoff labels", lambda: labels(WIDTH))
        by_label = dict(zip(names, self.options, strict=False))
        claims = {}
        for claim in unfit[:WIDTH] if isinstance(unfit, list) else ():
            if isinstance(claim, dict) and (label := _label(claim.get("label"))) in by_label:
                claims[by_label[label]] = self._quote(by_label[label], claim.get("quote"))
        if not isinstance(ranking, list) or not (ranking or claims):
            raise Unusable('it holds no valid JSON object with a list of labels under "ranking".')
        rows: dict[int, None] = {}
        for label in ranking:
            if (row := by_label.get(_label(label))) is None:
                last = names[len(self.options) - 1]
                raise Unusable(f"{str(label)[:20]!r} is not one of the labels shown (A to {last}).")
            rows[row] = None
        return Ballot(
            list(rows), claims, " ".join(reason.split()) if isinstance(reason, str) else ""
        )

    def position(self, answer: Ballot) -> int | None:
        return self.options.index(answer.rows[0]) if answer.rows else None

    def simulate(self, judge: Judge, luck: int) -> str:
        count = len(self.options)
        merits = zip(judge.merit[self.options].tolist(), judge.noise(luck, count), strict=True)
        seen = [sum(pair) - _FIRST_PLACE_BIAS * place / count for place, pair in enumerate(merits)]
        ranked = sorted(zip(seen, labels(count), strict=True), reverse=True)[:_RANKED]
        return with_reason(judge, unfit=[], ranking=[label for _, label in ranked])

    def _quote(self, row: int, given: object) -> str:
        """The quote if it has words and is in one of the row's text cells, or else nothing."""
        quote = " ".join(given.split()) if isinstance(given, str) else ""
        cells = (c.cells[row].as_py() for c in self._task.table.shown if c.values is None)
        real = sum(map(str.isalpha, quote)) > 1 and any(is_quote(quote, cell) for cell in cells)
        return quote if real else ""


def _label(given: object) -> str:
    return given.strip().upper() if isinstance(given, str) else ""


def hold_playoff(task: Task, dice: Dice, step: int, places: Sequence[RankedRow]) -> Asking[Playoff]:
    """Reorder the places that tie with the first on requirements and on exact priorities."""
    order, first = [place.row for place in places], places[0]
    rivals = [p.row for p in places[:WIDTH] if (p.broken, p.bands) == (first.broken, first.bands)]
    if len(rivals) < 2:
        return Playoff(order)
    template = task.once("playoff", lambda: _template(task))
    view, count = fit_rows(task, rivals, min(_TOKENS, spare_tokens(task, template)), 2000)
    if count < 2:
        return Playoff(order)

    orders = _orders(dice, rivals[:count])
    playoff = Playoff(order, len(orders))
    try:
        answers = yield from ask([Rank(task, template, view, step, rows) for rows in orders])
    except Unanswered as stopped:
        answers, playoff.cut_short = stopped.answers, True
    playoff.ballots = ballots = [ballot for ballot in answers if ballot is not None]

    # A majority is counted among the rankings asked for, so that one answer never decides alone.
    claims = [claim for ballot in ballots for claim in ballot.unfit.items()]
    quoted = Counter(row for row, quote in claims if quote)
    playoff.unfit = {row: q for row, q in claims if q and 2 * quoted[row] > len(orders)}
    votes = dict.fromkeys(rivals[:count], 0.0)
    for ballot in ballots:
        for rank, row in enumerate(ballot.rows, 1):
            votes[row] += 1 / rank
    ranked = sorted(votes, key=lambda row: (row in playoff.unfit, -round(votes[row], 9)))
    playoff.order = ranked + [row for row in order if row not in votes]
    if ranked[0] != first.row:
        playoff.passed_over = playoff.unfit.get(first.row, "")
    if 2 * sum(row == ranked[0] for row, _ in claims) > len(orders) and not first.broken:
        playoff.objection = playoff.unfit.get(ranked[0], "")
    return playoff


def _orders(dice: Dice, rows: Sequence[int]) -> list[list[int]]:
    """Shuffles in which each row stands once near the top, the middle and the bottom."""
    rows, count = dice.shuffled(rows), min(_ORDERS, len(rows))
    orders = []
    for turn in range(count):
        part = {row: (place + turn) % count for place, row in enumerate(rows)}
        orders.append(sorted(dice.shuffled(rows), key=part.__getitem__))
    return orders


def _template(task: Task) -> PromptTemplate:
    ranked = min(max(_RANKED, task.top), WIDTH)
    reason = '"reason": "two sentences on your first choice, without labels", ' * task.reasoning
    label: dict[str, Any] = {"type": "string", "enum": labels(WIDTH)}
    claim = strict_object({"label": label, "quote": {"type": "string"}})
    schema = answer_schema(
        task, unfit={"type": "array", "items": claim}, ranking={"type": "array", "items": label}
    )
    tokens = min(30 * WIDTH + REASON_TOKENS * task.reasoning, (task.context or 10**9) // 6)
    return task.prompt_template("ranking", _WORDING % (ranked, reason), schema, tokens)
