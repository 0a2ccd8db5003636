"""The paper's two questions: which of these items, and what weights."""

from collections.abc import Mapping, Sequence
from operator import add
from typing import Any

import orjson

from listen_async.algorithms.answers import read_choice, read_weights
from listen_async.algorithms.judge import REASON, Judge
from listen_async.algorithms.protocol import Question
from listen_async.algorithms.task import Task
from listen_async.algorithms.views import View, labels
from listen_async.errors import BadInput
from listen_async.prompt import PromptTemplate, estimate_tokens

REASON_TOKENS = 300
_FIRST_PLACE_BIAS = 0.6  # of the simulated judge


def answer_schema(task: Task, **properties: Any) -> dict[str, Any]:
    """An answer's schema. The reason comes first, so that it informs what follows."""
    reason = {"reason": {"type": "string", "maxLength": 500}} if task.reasoning else {}
    return strict_object(reason | properties)


def strict_object(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Strict structured output wants every key required and no other allowed."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


class Choice(Question[int]):
    """Which of these rows is best? The answer is a row."""

    __slots__ = ("_places",)

    def __init__(self, task: Task, step: int, rows: Sequence[int]) -> None:
        count = len(rows)
        template, view, self._places = task.once(("choice", count), lambda: _choice(task, count))
        super().__init__(step, template, view.show(rows) + template.after, rows)

    def parse(self, reply: str) -> int:
        return self.options[read_choice(reply, self._places)]

    def position(self, answer: int) -> int:
        return self.options.index(answer)

    def simulate(self, judge: Judge, luck: int) -> str:
        merits = judge.merit.take(self.options).tolist()
        scores = list(map(add, merits, judge.noise(luck, len(merits))))
        scores[0] += _FIRST_PLACE_BIAS
        label = list(self._places)[scores.index(max(scores))]
        return f"{REASON * judge.task.reasoning} FINAL {label}".lstrip()


def _choice(task: Task, count: int) -> tuple[PromptTemplate, View, dict[str, int]]:
    view = task.view(count)
    names = labels(count)
    how = (
        "Give your reason in one or two sentences, then end with" if task.reasoning else "Say only"
    )
    wording = (
        f"Choose the one item that suits the person best. {how} FINAL and its label "
        f'(A to {names[-1]}). If you must answer in JSON, put the label under "final".'
    )
    # Providers cap the size of an enum.
    label = {"type": "string", "enum": names} if count <= 250 else {"type": "string"}
    schema = answer_schema(task, final=label)
    template = task.prompt_template("choice", wording, schema, 32 + REASON_TOKENS * task.reasoning)
    return template, view, {name: place for place, name in enumerate(names)}


class Weights(Question[dict[str, float]]):
    """A weight for each feature: from the words alone, or given the last weights and their pick."""

    __slots__ = ("_names", "previous")

    def __init__(
        self, task: Task, step: int, previous: tuple[Mapping[str, float], int] | None = None
    ) -> None:
        template, view, self._names = task.once("weights", lambda: _weights(task))
        self.previous = previous
        shown = "No item has been picked yet."
        if previous:
            weights, pick = previous
            shown = (
                f"Your last weights were {orjson.dumps(weights).decode()}\n"
                f"They pick the item below, shown unscaled. {view.show((pick,))}\n"
                "Judge where it falls short of what the person wants, and correct the weights. "
                "Keep them if it suits."
            )
        super().__init__(step, template, shown + template.after)

    def parse(self, reply: str) -> dict[str, float]:
        return read_weights(reply, self._names)

    def simulate(self, judge: Judge, luck: int) -> str:
        """Near the judge's own weights at first, then a step from the last ones towards them."""
        last, size = (self.previous[0], 15) if self.previous else (judge.weights, 60)
        noises = judge.noise(luck, len(judge.weights))
        weights = {
            name: round(70 * last.get(name, 0) + 30 * ideal + size * noise) / 100
            for (name, ideal), noise in zip(judge.weights.items(), noises, strict=True)
        }
        return orjson.dumps({"reason": REASON * judge.task.reasoning, "weights": weights}).decode()


def _weights(task: Task) -> tuple[PromptTemplate, View, dict[str, str]]:
    features = task.table.features.names
    if not features:
        raise BadInput(
            "Weights need a column of numbers or a category with few levels, and this table has "
            "neither. Use --algorithm tournament."
        )
    listed = orjson.dumps(features).decode()
    attributes = (
        f"The attributes to weigh: {listed}\n"
        "Each is scaled from 0 (its lowest value in the table) to 1 (its highest)"
        + (
            ", and column=level is 1 where the column has that level. "
            if len(features) > len(task.table.numeric.names)
            else ". "
        )
        + "The item with the highest weighted sum is picked."
    )
    reason = '"reason": "one or two sentences", ' if task.reasoning else ""
    wording = (
        "Give each attribute a weight from -1 to 1: positive where more is better, negative where "
        "less is better, 0 where it does not matter. Answer with one JSON object: "
        f'{{{reason}"weights": {{"attribute": number, ...}}}}'
    )
    weights = strict_object({name: {"type": "number"} for name in features})
    longest = 32 + REASON_TOKENS * task.reasoning + 2 * estimate_tokens(listed) + 12 * len(features)
    schema = answer_schema(task, weights=weights)
    template = task.prompt_template("weights", wording, schema, longest, attributes=attributes)
    spellings = {name.casefold(): name for name in features} | {name: name for name in features}
    return template, task.view(1, longest=2000), spellings
