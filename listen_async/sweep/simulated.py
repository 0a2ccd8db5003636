"""A noisy, position-biased judge that knows the answer.

It tests the machinery and stands in for a model in a dry run. Its picks are never evidence that
an algorithm is good. A reply is text, and depends on nothing but the request's key.
"""

import random
from functools import cached_property
from operator import add
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from listen_async.algorithms.protocol import Question
from listen_async.algorithms.questions import Choice, Weights
from listen_async.algorithms.views import View, labels
from listen_async.llm.request import Reply, Request
from listen_async.prompt import token_density
from listen_async.scenario.scenario import Scenario
from listen_async.sweep import simulated_rubric
from listen_async.sweep.grid import Cell

_STARTS = 8192  # places in the pool of noise where a reply's share can begin
_FIRST_PLACE_BIAS = 0.6
_REASON = "On balance this comes closest to what the person asked for."


class Judge:
    def __init__(self) -> None:
        self._tastes: dict[Scenario, _Taste] = {}

    def reply(self, cell: Cell, question: Question[Any], request: Request) -> Reply:
        taste = self._tastes.get(cell.scenario)
        if taste is None:
            taste = self._tastes[cell.scenario] = _Taste(cell.scenario)
        luck = int.from_bytes(request.key[-8:])
        reason = _REASON if cell.task.reasoning else ""
        if isinstance(question, Choice):
            text = f"{reason} FINAL {taste.choose(question, luck)}".lstrip()
        elif isinstance(question, Weights):
            text = orjson.dumps({"reason": reason, "weights": taste.weigh(question, luck)}).decode()
        else:
            written = simulated_rubric.reply(question, cell.task, taste.merit, random.Random(luck))
            text = (
                written or f"The simulated judge cannot answer a {question.template.kind} question."
            )
        read = request.template.head_tokens + round(taste.density * len(request.tail))
        return Reply(text, "stop", read, 0, len(text) // 4, 0, 0.0, 0.0)


class _Taste:
    """What the judge makes of one scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self._table, self._ranking = scenario.problem.table, scenario.ranking
        self._labels: list[str] = []
        self._noise: list[float] = []

    def choose(self, question: Choice, luck: int) -> str:
        count = len(question.options)
        if len(self._labels) < count:
            self._labels = labels(count)
        merits = self.merit.take(question.options).tolist()
        scores = list(map(add, merits, self._wobble(luck, count)))
        scores[0] += _FIRST_PLACE_BIAS
        return self._labels[scores.index(max(scores))]

    def weigh(self, question: Weights, luck: int) -> dict[str, float]:
        """Near its ideal at first, then each time a step from the last weights towards it."""
        last = question.previous[0] if question.previous else self._ideal
        wobble = self._wobble(luck, len(self._ideal))
        size = 15 if question.previous else 60
        return {
            name: round(70 * last.get(name, 0) + 30 * ideal + size * noise) / 100
            for (name, ideal), noise in zip(self._ideal.items(), wobble, strict=True)
        }

    @cached_property
    def density(self) -> float:
        """From fixed rows, so that a reply's tokens are the same in any process."""
        return token_density(View(self._table, "table", 400).show(range(min(len(self._table), 24))))

    @cached_property
    def merit(self) -> NDArray[np.float64]:
        """The ranked rows in their order, then the others by how much they are like them."""
        if self._ranking is None:
            return _normal(len(self._table))
        features, ranks = self._table.features, self._ranking.ranks
        scores = features.kernel.scores(features.vector(self._ideal))
        merit: NDArray[np.float64] = (scores - scores.mean()) / (scores.std() or 1)
        merit[list(ranks)] = merit.max() + 2 - 2 * np.array(list(ranks.values())) / len(ranks)
        return merit

    @cached_property
    def _ideal(self) -> dict[str, float]:
        """How the ranked rows differ from the rest."""
        features = self._table.features
        if self._ranking is None or not features.names:
            return dict.fromkeys(features.names, 0.0)
        rows, ranks = self._ranking.rows, self._ranking.ranks
        liked = np.average(features.kernel.scaled(list(ranks)), 0, [1 / r for r in ranks.values()])
        gap = liked - features.kernel.scaled(np.arange(0, rows, -(-rows // 5000))).mean(axis=0)
        return dict(zip(features.names, (gap / (abs(gap).max() or 1)).tolist(), strict=True))

    def _wobble(self, luck: int, count: int) -> list[float]:
        if len(self._noise) < _STARTS + count:
            self._noise = (_normal(_STARTS + count) / 2).tolist()
        return self._noise[luck % _STARTS : luck % _STARTS + count]


def _normal(count: int) -> NDArray[np.float64]:
    return np.random.RandomState(0).standard_normal(count)  # the same in every numpy release
