"""Whatever a model or a user writes gives a result or a clear error, and never a warning."""

import json
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from listen_async.algorithms import Task
from listen_async.algorithms.rubric.guide import guide
from listen_async.errors import BadInput, Unusable
from listen_async.rubric.files import parse_rubric
from listen_async.rubric.language import OPS, Rubric
from listen_async.scenario.scenario import Problem
from tests.rubric.drive import TRIPS, apply, drive, make, scored

pytestmark = pytest.mark.filterwarnings("error")

NUMBERS = [0, 1, -1, 0.5, 100, 1e99, -1e99, 1e-320, True, "7", "min", "max-5", "p90+300%"]
MOMENTS = ["2031-05-17", "0001-01-01", "9999-12-31 23:59", "24:00", "3pm", "Sat", "median"]
ODD = [
    None,
    "",
    " ",
    "\0",
    "\ud800",
    "inf",
    "%",
    "(",
    float("nan"),
    10**30,
    [],
    {},
    [[]],
    "x" * 999,
]
VALUES = {"line": ["Red", "blue"], "notes": ["wifi", "ß"], "leaves": MOMENTS, "opens": MOMENTS[3:5]}


def invent(rng):
    """A rubric that is mostly valid, and odd in its values."""
    numbers = ["fare", "bags", "hours"]

    def some(make, most=2):
        return [make() for _ in range(rng.randint(0, most))]

    def condition(depth=0):
        if depth < 2 and rng.random() < 0.3:
            return {rng.choice(["any", "all"]): [condition(depth + 1), condition(depth + 1)]}
        column = rng.choice([*numbers, *VALUES])
        op = rng.choice([*OPS][7:] if column in ("line", "notes") else [*OPS][:9])
        value = rng.choices(VALUES.get(column, NUMBERS), k=1 + (op == "between"))
        return {"column": column, "op": op, "value": value}

    def derived():
        of = [rng.choice([*numbers, "leaves"]), rng.choice([*numbers, "opens", *NUMBERS[:9]])]
        op = rng.choice(["sum", "difference", "distance", "product", "ratio", "min", "max"])
        numbers.append(f"d{len(numbers)}")
        return {"name": numbers[-1], "op": op, "of": of}

    def priority():
        best, within = rng.choice(["lowest", "highest"]), rng.choice([0, 5, 1e99, "9%", "900%"])
        return {"column": rng.choice(numbers), "best": best, "within": within}

    def curve():
        points = [[rng.choice(NUMBERS), rng.choice(NUMBERS[:9])] for _ in range(rng.randint(2, 4))]
        return {"column": rng.choice(numbers), "points": points, "when": some(condition, 1)}

    return {
        "derive": some(derived),
        "require": some(condition),
        "priorities": some(priority) + some(condition, 1),
        "curves": some(curve),
        "bonuses": some(lambda: {"when": [condition()], "points": rng.choice(NUMBERS[:9])}),
    }


def damage(data, rng):
    if rng.random() < 0.02:
        return rng.choice(ODD + NUMBERS + MOMENTS)
    if isinstance(data, dict):
        return {key: damage(part, rng) for key, part in data.items() if rng.random() > 0.01}
    return [damage(part, rng) for part in data] if isinstance(data, list) else data


def test_odd_rubrics_score_every_row_or_are_refused():
    valid = 0
    for seed in range(1000):
        rng = Random(seed)
        data = invent(rng)
        with suppress(BadInput):
            outcome = apply(TRIPS, damage(data, rng) if seed % 2 else data)
            valid += 1
            assert sorted(outcome.shortlist) == list(range(6))
            detail = json.loads(json.dumps(outcome.detail, allow_nan=False))
            broken = [len(one.unmet) for one in scored(outcome)]
            assert broken == sorted(broken)
            assert broken.count(0) == detail["matches"]
            assert apply(TRIPS, detail["rubric"]).shortlist == outcome.shortlist
    assert valid > 300


KEYS = st.sampled_from([*Rubric.__struct_fields__, "rubric", "ranking", "unfit", "label", "quote"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.just("A"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.text(), inner, max_size=3)
    ),
    max_leaves=8,
)
RUBRIC = {"curves": [{"column": "fare", "points": [[0, 1], [999, 0]]}]}
QUESTIONS = [q for q, _ in drive(Task(Problem(TRIPS, "")), lambda _: RUBRIC)[1][:3]]


ASKING = {"require": [{"ask": "Is it new?", "of": ["notes"]}]}
QUESTIONS.append(drive(Task(Problem(TRIPS, "")), lambda _: ASKING)[1][2][0])


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(JSON, JSON)
def test_any_entry_of_a_reading_is_an_answer_or_unusable(quote, answer):
    entries = [{"row": row, "quote1": quote, "answer1": answer} for row in range(1, 6)]
    answer_or_object(json.dumps({"answers": entries}))


def answer_or_object(reply):
    for question in QUESTIONS:
        try:
            assert question.parse(reply) is not None
        except Unusable as problem:
            assert len(question.again(reply, str(problem))) < 50_000


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(JSON.map(json.dumps) | st.text())
def test_any_reply_is_an_answer_or_unusable(reply):
    answer_or_object(reply)


@pytest.mark.parametrize(
    "reply",
    [
        '{"rubric":' + "[" * 100_000,
        '{"rubric":' + '{"any":[' * 500 + "]}" * 500 + "}",
        json.dumps({"rubric": {"x" * 40_000: 1}}),
        json.dumps(
            {"ranking": ["A"] * 50_000, "unfit": [{"label": "B", "quote": "a" * 999}] * 999}
        ),
    ],
    ids=range(4),
)
def test_huge_replies(reply):
    answer_or_object(reply)


def test_derived_columns_that_build_on_each_other_are_each_computed_once():
    derive = [{"name": f"d{n + 1}", "op": "max", "of": [f"d{n}"] * 50} for n in range(20)]
    rubric = {"derive": derive, "priorities": [{"column": "d20", "best": "highest"}]}
    assert apply(make(d0=[1, 3, 2]), rubric).shortlist == [1, 2, 0]


def test_the_example_that_models_are_shown_is_valid():
    table = make(fee=[1, 2], tax=[1, 2], seats=[2, 9], kind=["van", "bus"], notes__text=["a", "b"])
    taught = guide(table)
    example = json.loads(taught[taught.index("{") : taught.index("\nAny list")])
    example["derive"].append(json.loads(taught[taught.rindex("{") : taught.rindex("}") + 1]))
    assert len(parse_rubric(example, table).answers) == 2
    assert "ask" not in guide(make(fee=[1, 2])).replace("asks for", "")
