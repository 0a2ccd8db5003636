"""A plain loop in place of the engine, and small tables."""

import json
from random import Random

import numpy as np
import pyarrow as pa

from listen_async.algorithms import Dice, Task, Unanswered
from listen_async.algorithms.judge import Judge
from listen_async.algorithms.protocol import Search
from listen_async.algorithms.rubric import rubric
from listen_async.errors import Unusable
from listen_async.rubric.files import parse_rubric
from listen_async.scenario.scenario import Problem
from listen_async.tables.table import Column, Table


def drive(task, answer, replicate=0, budget=10**6, **options):
    """The outcome, and each (question, prompt) in the order asked. `answer` gives text or data.

    Calls past `budget` are left unanswered.
    """
    asked, given = [], None
    steps = rubric(task, Dice(0, "test", replicate), **options)

    def settle(question):
        tail = question.tail
        for _ in range(3):
            asked.append((question, question.template.head + tail))
            reply = answer(question)
            reply = reply if isinstance(reply, str) else json.dumps(reply)
            try:
                return question.parse(reply)
            except Unusable as problem:
                tail = question.again(reply, str(problem))
        return None

    while True:
        try:
            need = steps.throw(given) if isinstance(given, Unanswered) else steps.send(given)
        except StopIteration as stop:
            return stop.value, asked
        if isinstance(need, Search):
            given = int(task.table.features.kernel.top([need.weights], 1, [need.draw])[0][0])
        elif callable(need):
            given = need()
        else:
            paid = need[: budget - len(asked)]
            given = [settle(question) for question in paid]
            if len(paid) < len(need):
                given = Unanswered(given + [None] * (len(need) - len(paid)))


def simulated(task, merit, seed=0):
    rng, judge = Random(seed), Judge(task, {})
    judge.merit = merit
    return lambda question: question.simulate(judge, rng.getrandbits(64))


def apply(table, data, top=1000, replicate=0):
    task = Task(Problem(table, ""), top=top)
    outcome, asked = drive(task, None, replicate, start=parse_rubric(data, table))
    assert not asked
    return outcome


def scored(outcome):
    """The score of each row on the shortlist."""
    return outcome.scores.explain(outcome.shortlist)


def where(column, op, value=None):
    return {"column": column, "op": op, "value": value}


def make(**columns):
    """A table from lists. A name's suffix sets a kind other than number or category."""
    made = []
    for key, cells in columns.items():
        name, _, kind = key.partition("__")
        kind = kind or ("category" if any(isinstance(c, str) for c in cells) else "number")
        text = pa.array(["" if cell is None else str(cell) for cell in cells])
        facts = {"missing": cells.count(None)}
        if kind == "category":
            levels = tuple(dict.fromkeys(cell for cell in cells if cell))
            codes = [levels.index(cell) if cell else -1 for cell in cells]
            facts |= {"levels": levels, "codes": np.array(codes, np.int32)}
        elif kind == "number":
            facts["values"] = np.array(cells, float)
        elif kind in ("date", "time"):
            moments = [cell and "1970-01-01 " * (kind == "time") + cell for cell in cells]
            since = np.array(moments, "datetime64[s]") - np.datetime64(0, "s")
            facts["values"] = since / np.timedelta64(1, "s")
        made.append(Column(name, kind, text, **facts))
    return Table(tuple(made), np.arange(len(made[0].cells)) + 2)


TRIPS = make(
    fare=[100, 110, 125, 300, None, 90],
    bags=[30, 0, 0, 0, 10, 0.1],
    hours=[9, 7, 5, 2, 3, None],
    line=["Red", "Blue", "Red", "Night Owl", None, "Blue"],
    # 2031-05-16 is a Friday.
    leaves__date=[
        "2031-05-16 06:30",
        "2031-05-16 23:15",
        "2031-05-17 12:00",
        "2031-05-18 18:30",
        None,
        "2031-05-19 01:00",
    ],
    opens__time=["06:00", "22:00", "11:30", "18:00", "09:00", None],
    notes__text=["Free WiFi (a.*b)", "no wifi", None, "Żółty sleeper", "Bus replacement", "Old"],
)
