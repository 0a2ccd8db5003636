"""Reading only the contenders gives the pick that reading every row gives."""

from dataclasses import replace
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from listen_async.rubric.contenders import contenders
from listen_async.rubric.files import parse_rubric
from listen_async.rubric.groups import groups_of
from listen_async.rubric.readings import Reading
from listen_async.rubric.scores import Scores
from tests.rubric.drive import make, where

pytestmark = pytest.mark.filterwarnings("error")

NUMBERS = ["a", "b", "patchy", "asked", "mixed", "met", "bounded"]


def invent_table(rng):
    size, spread = rng.choice([2, 12, 80]), rng.choice([2, 30])
    table = make(
        **{
            name: [
                rng.randint(-spread, spread) if rng.random() > 0.1 else None for _ in range(size)
            ]
            for name in ("a", "b", "patchy")
        },
        notes__text=[f"note {rng.randrange(size)}" * (rng.random() > 0.1) for _ in range(size)],
        group=rng.choices("xyz", k=size),
    )
    patchy = table["patchy"]
    unread = np.flatnonzero(np.isnan(patchy.values))
    cells = pa.array([cell or f"odd {row}" for row, cell in enumerate(patchy.cells.to_pylist())])
    patchy = replace(patchy, cells=cells, unread=unread)
    return replace(table, columns=tuple(patchy if c.name == "patchy" else c for c in table.columns))


def invent_rubric(rng):
    def some(make, most=2):
        return [make() for _ in range(rng.randint(0, most))]

    def value():
        relative = ["min+3", "max-50%", "median", "p25", "min"]
        return rng.choice(relative) if rng.random() < 0.3 else rng.randint(-5, 5)

    def condition(depth=0):
        if depth < 2 and rng.random() < 0.2:
            return {rng.choice(["any", "all"]): [condition(depth + 1), condition(depth + 1)]}
        if rng.random() < 0.5:
            accept = rng.sample(["yes", "no", "not stated"], rng.randint(1, 2))
            return {"ask": rng.choice("PQ"), "of": rng.choice(["notes", "group"]), "accept": accept}
        op = rng.choice(["<", ">=", "!=", "missing", "present"])
        return where(rng.choice(NUMBERS), op, None if op.isalpha() else value())

    def priority():
        best, within = rng.choice(["lowest", "highest"]), rng.choice([0, 0, 4, "30%", "300%"])
        extreme = {"column": rng.choice(NUMBERS), "best": best, "within": within}
        return extreme if rng.random() < 0.7 else condition()

    def curve():
        ends = rng.choice([("min", "max"), (-5, 5), ("p25", "max")])
        points = [[end, rng.randint(-9, 9)] for end in ends]
        return {"column": rng.choice(NUMBERS), "points": points, "when": some(condition, 1)}

    return {
        "derive": [
            {"name": "asked", "ask": "How many?", "of": ["notes"], "default": rng.choice(["", 0])},
            {"name": "mixed", "op": "sum", "of": ["a", rng.choice(["asked", "patchy"])]},
            {"name": "met", "count": [{"ask": "P", "of": "notes"}, where("patchy", "<", 0)]},
            {
                "name": "bounded",
                "op": rng.choice(["sum", "difference", "product", "ratio", "min", "distance"]),
                "of": rng.sample(["met", "met", "a", "patchy", -3], 3),
                "default": rng.choice(["", "", -99]),
            },
        ],
        "require": some(condition),
        "priorities": some(priority, 3),
        "curves": some(curve),
        "bonuses": [{"when": [condition()], "points": rng.randint(-9, 9)}],
    }


def truth(rules, rows):
    """A perfect reader's readings of these rows."""

    def reading(ask, cells):
        rng = Random(f"{ask}{cells}")
        answers = ["yes", "no"] if ask.kind == "yes/no" else [float(rng.randint(-40, 40))] * 4
        return Reading(rng.choice([*answers, "not stated"]))

    return {
        one.ask: {(c := one.cells(row)): reading(one.ask, c) for row in rows if one.unknown[row]}
        for one in rules.answers
    }


def winners(scores, groups):
    first = [scores.leaders(1, among=rows)[0] for rows in (None, *groups)]
    return [None if place.broken else place.row for place in first]


@pytest.mark.parametrize("block", range(4))
def test_lazy_reading_gives_the_pick_of_reading_every_row(block):
    spared = 0
    for seed in range(150 * block, 150 * (block + 1)):
        rng = Random(seed)
        table = invent_table(rng)
        rules = parse_rubric(invent_rubric(rng), table)
        groups = list(groups_of(table["group"]).values()) if seed % 3 == 0 else []
        everything = Scores(rules.with_readings(truth(rules, range(len(table)))), seed)
        scores, batch = Scores(rules, seed), rng.choice([1, 7])
        for _ in range(len(table) + 1):
            if not len(rows := contenders(scores, groups, ties=True)):
                break
            scores = Scores(scores.rules.with_readings(truth(scores.rules, rows[:batch])), seed)
            batch += 1
        assert not len(rows), seed
        assert winners(scores, groups) == winners(everything, groups), seed
        spared += any(one.unknown.any() for one in scores.rules.answers)
    assert spared > 50


def test_a_row_s_place_is_where_the_order_has_it():
    for seed in range(100):
        rng = Random(seed)
        table = invent_table(rng)
        scores = Scores(parse_rubric(invent_rubric(rng), table), seed)
        order = [place.row for place in scores.leaders(len(table))]
        for place in rng.sample(range(len(table)), 2):
            assert scores.place(order[place]) == place + 1, seed


def test_a_known_miss_is_told_from_an_open_question():
    rubric = {"require": [where("a", "between", [2, 4]), {"ask": "Good?", "of": "notes"}]}
    (score,) = Scores(parse_rubric(rubric, make(a=[7], notes__text=["Fine"]))).explain([0])
    assert score.misses == ["a is between 2 and 4"]
    assert score.undecided == ["a yes to “Good?”"]


def test_a_row_s_points_do_not_move_when_other_rows_are_read():
    curves = [{"column": name, "points": [["min", 0], ["max", 9]]} for name in ("a", "patchy")]
    for seed in range(120):
        table = invent_table(Random(seed))
        require = [where("patchy", "<", 99)] * (seed % 2)
        rules = parse_rubric({"require": require, "curves": curves}, table)
        before, after = Scores(rules), Scores(rules.with_readings(truth(rules, range(len(table)))))
        assert (before.total == after.total)[~np.isnan(table["patchy"].values)].all()
