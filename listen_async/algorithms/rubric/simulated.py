"""The rubrics that the simulated judge writes.

It knows each row's merit and blurs it, as a model that half understands would: its first rubrics
have noisy points, too strict a requirement now and then, and sometimes a misspelt column. Where the
table has free text it asks a question about it, so that a dry run counts some reading.
"""

from random import Random
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from listen_async.algorithms.judge import Judge
from listen_async.algorithms.task import Task
from listen_async.tables.table import Column

_INVALID = 0.06  # of rubrics
_TOO_STRICT = 0.1  # of first rubrics
_NOISE = 0.5
_CURVES = 6
_SAMPLE = 5000
_REASON = (
    "The simulated judge weighs what it knows of each row's merit, blurred by noise. This text "
    "stands in for a model's reason, at about the length of one, and means nothing."
)


class _Trend(NamedTuple):
    column: str
    slope: float  # merit gained from the column's lowest value to its highest
    quartiles: list[float]  # with the minimum and the maximum


def with_reason(judge: Judge, **answer: object) -> str:
    return orjson.dumps(({"reason": _REASON} if judge.task.reasoning else {}) | answer).decode()


def invent_rubric(judge: Judge, luck: int, *, careful: bool) -> dict[str, Any]:
    task, merit, rng = judge.task, judge.merit, Random(luck)
    trends, tests = task.once("simulated rubric", lambda: _trends_and_tests(task, merit))
    noise = _NOISE / 2 if careful else _NOISE
    curves, require = [], []
    for name, slope, quartiles in trends:
        gain = 10 * slope * rng.gauss(1, noise)
        ends = quartiles[0], quartiles[2], quartiles[4]
        points = [[x, round(gain * (x - ends[0]) / (ends[2] - ends[0]), 1)] for x in ends]
        curves.append({"label": f"suitable {name}", "column": name, "points": points, "when": []})
    if trends:
        name, slope, quartiles = trends[0]
        op, bound = (">=", quartiles[1]) if slope > 0 else ("<=", quartiles[3])
        if not careful and rng.random() < _TOO_STRICT:  # so that no row meets it
            op, bound = (">", quartiles[4]) if slope > 0 else ("<", quartiles[0])
        require.append({"column": name, "op": op, "value": bound})
    bonuses = [
        {"label": "the right sort", "when": [test], "points": round(rng.gauss(4, 4 * noise), 1)}
        for test in tests
    ]
    if rng.random() < _INVALID:
        require.append({"column": f"{task.table.columns[0].name}_", "op": ">", "value": 0})
    return {
        "derive": [],
        "require": require,
        "priorities": [],
        "curves": curves,
        "bonuses": bonuses,
    }


def _trends_and_tests(
    task: Task, merit: NDArray[np.float64]
) -> tuple[list[_Trend], list[dict[str, Any]]]:
    """The numbers that best explain merit, and tests for the levels that go with it."""
    rows = np.arange(0, len(merit), -(-len(merit) // _SAMPLE))
    trends, scaled = [], []
    for column in task.table.columns:
        if column.kind == "number" and column.values is not None and not column.ambiguity:
            values = column.values[rows]
            if len(known := values[~np.isnan(values)]) and known.min() < known.max():
                quartiles = np.percentile(known, [0, 25, 50, 75, 100], method="nearest").tolist()
                trends.append(_Trend(column.name, 0, quartiles))
                scaled.append(np.nan_to_num((values - known.mean()) / np.ptp(known)))
    if trends:
        x = np.column_stack(scaled)
        ridge = 0.01 * np.eye(len(trends))  # columns often repeat one another
        slopes = np.linalg.solve(x.T @ x + ridge, x.T @ (merit[rows] - merit[rows].mean()))
        strongest = np.argsort(-np.abs(slopes) * x.std(axis=0), stable=True)[:_CURVES]
        trends = [trends[i]._replace(slope=float(slopes[i])) for i in strongest]
    top = int(merit.argmax())
    tests = [
        _same_level(c, top) for c in task.table.shown if c.codes is not None and c.codes[top] >= 0
    ]
    texts = [column.name for column in task.table.shown if column.kind == "text"]
    asks = [{"ask": "Is it what the person wants?", "of": texts}] if texts else []
    # With nothing else to go on, a rubric must still have a term.
    last_resort = [] if trends else [{"column": task.table.columns[0].name, "op": "present"}]
    return trends, tests[:2] + asks or last_resort


def _same_level(column: Column, row: int) -> dict[str, Any]:
    assert column.codes is not None
    return {"column": column.name, "op": "=", "value": column.levels[column.codes[row]]}
