import json
from collections import Counter

import numpy as np
import pytest

from listen_async.algorithms import Task
from listen_async.algorithms.rubric.read_cells import ReadCells
from listen_async.algorithms.views import labels
from listen_async.errors import BadInput, Unusable
from listen_async.prompt import estimate_tokens
from listen_async.rubric.files import parse_rubric
from listen_async.scenario.scenario import Problem
from tests.rubric.drive import TRIPS, drive, make, simulated, where

SOFT = {"curves": [{"column": "fare", "points": [[90, 10], [300, 0]]}]}
CHEAPEST = {"priorities": [{"column": "fare", "best": "lowest", "within": "0"}]}


def trips(table=TRIPS, **settings):
    return Task(Problem(table, "A good trip."), **{"top": 6} | settings)


def model(*rubrics, likes=(3, 2, 1, 0, 5, 4), unfit=dict):
    """Writes the rubrics in turn, then accepts. Ranks rows as it `likes`."""
    rubrics = list(rubrics)

    def answer(question):
        if question.template.kind == "weights":
            return {"weights": {"fare": -1}}
        if question.template.kind != "ranking":
            return {"reason": "So.", "rubric": rubrics.pop(0) if rubrics else None}
        label = dict(zip(question.options, labels(24), strict=False))
        return {
            "reason": "It is the best.",
            "unfit": [{"label": label[row], "quote": quote} for row, quote in unfit().items()],
            "ranking": [label[row] for row in likes if row in label],
        }

    return answer


def steps(asked):
    return [(question.step, question.template.kind) for question, _ in asked]


def test_five_calls_in_three_waves():
    outcome, asked = drive(trips(), model(SOFT))
    assert steps(asked) == [(1, "rubric"), (2, "check"), *[(3, "ranking")] * 3]
    assert outcome.picks == [5, 5, 3]
    assert outcome.shortlist == [3, 2, 1, 0, 5, 4]
    assert (outcome.why, outcome.columns) == ("It is the best.", ["fare"])
    assert outcome.detail["agreement"] == 1
    assert json.loads(json.dumps(outcome.detail)) == outcome.detail
    # Each row stands once in each third of the list.
    thirds = Counter((row, n // 2) for q, _ in asked[2:] for n, row in enumerate(q.options))
    assert len(thirds) == 18


def test_a_model_that_never_accepts_is_stopped():
    _, asked = drive(trips(), model(SOFT, CHEAPEST, SOFT, CHEAPEST))
    assert steps(asked) == [(1, "rubric"), (2, "check"), (3, "check"), *[(4, "ranking")] * 3]


def test_the_same_rubric_again_is_acceptance():
    assert len(drive(trips(), model(SOFT, SOFT))[1]) == 5


def test_the_check_shows_what_each_requirement_costs():
    never = {"label": "sauna", "when": [where("notes", "contains", "sauna")], "points": 5}
    strict = SOFT | {"require": [where("hours", "<", 3)], "bonuses": [never]}
    outcome, asked = drive(trips(top=0), model(strict))
    prompt = asked[1][1]
    assert "1 of 6 rows meet every requirement.\n- hours is under 3: removes 5" in prompt
    assert "same points: sauna" in prompt
    assert "B: 10 points; fails hours is under 3" in prompt
    assert len(asked) == 2  # one candidate needs no playoff
    assert outcome.detail.keys() == {
        "rubric",
        "fallback",
        "matches",
        "agreement",
        "proven",
        "rows_read",
    }


def test_a_requirement_that_the_check_drops_is_reported():
    outcome, _ = drive(trips(), model(SOFT | {"require": [where("fare", "<", 50)]}, SOFT))
    assert outcome.why.endswith("It fails what an earlier rubric required: fare is under 50.")


def test_an_invalid_rubric_is_shown_again_with_its_error():
    _, asked = drive(trips(), model({"require": [where("fair", "<", 5)]}, SOFT))
    assert '"column": "fair"' in asked[1][1]
    assert "require[0]: 'fair' is not a column. Did you mean 'fare'?" in asked[1][1]


@pytest.mark.parametrize("wrap", ["%s", "Here:\n```json\n%s\n```", '<think>{"a":1}</think>%s'])
def test_a_rubric_without_its_wrapper(wrap):
    question = drive(trips(), model(SOFT))[1][0][0]
    assert question.parse(wrap % json.dumps(SOFT)).rubric == parse_rubric(SOFT, TRIPS).rubric


@pytest.mark.parametrize("reply", ["", "Fine.", '{"reason": "x"}', '{"rubric": {"curves": [{}'])
def test_only_null_accepts(reply):
    with pytest.raises(Unusable):
        drive(trips(), model(SOFT))[1][1][0].parse(reply)


def test_falls_back_to_weights_and_says_so():
    outcome, asked = drive(trips(), model())
    assert steps(asked) == [*[(1, "rubric")] * 3, (2, "weights")]
    assert (outcome.picks[-1], outcome.shortlist[:2]) == (5, [5, 0])
    assert outcome.detail["fallback"]
    assert "no valid rubric" in outcome.why


def test_fails_where_weights_are_no_help():
    assert drive(trips(), lambda _: "No.")[0].picks == [None]
    assert drive(trips(make(a__text=["x", "y"])), lambda _: "No.")[0].picks == [None]


def test_a_lost_check_and_playoff_leave_the_rubric_standing():
    outcome, _ = drive(
        trips(), lambda q: SOFT if q.template.kind == "rubric" else {"ranking": ["Z"]}
    )
    assert (outcome.picks[-1], outcome.detail["agreement"]) == (5, None)


def test_the_playoff_never_sees_a_miss_beside_a_match():
    outcome, asked = drive(trips(), model(SOFT | {"require": [where("fare", "<=", 100)]}))
    assert [sorted(question.options) for question, _ in asked[2:]] == [[0, 5], [0, 5]]
    assert asked[2][1] != asked[3][1]
    assert outcome.shortlist[:2] == [0, 5]


@pytest.mark.parametrize(
    ("claims", "pick"),
    [
        ([{}] * 3, 5),
        ([{5: "OLD"}, {5: "old."}, {}], 0),
        ([{5: "Old"}, {}, {}], 5),
        ([{5: "falling apart"}] * 3, 5),
        ([{5: "Bus replacement"}] * 3, 5),
        ([{5: "90"}] * 3, 5),
        ([{5: ""}] * 3, 5),
    ],
)
def test_only_a_majority_that_quotes_the_row_sets_it_aside(claims, pick):
    outcome, _ = drive(trips(), model(SOFT, likes=(5, 0), unfit=iter(claims).__next__))
    assert outcome.picks[-1] == pick
    assert [claim["item"] for claim in outcome.detail["unfit"]] == [5] * (pick != 5)
    assert ("“old.”" in outcome.why) == (pick != 5)
    # A pick that most rankings rejected is never announced in silence.
    rejected = pick == 5 and sum(map(bool, claims)) > 1
    assert ["rejected this pick" in problem for problem in outcome.problems] == [True] * rejected


def test_a_playoff_that_rejects_every_row_is_heard():
    rubric = SOFT | {"require": [where("fare", "<=", 100)]}
    outcome, _ = drive(trips(), model(rubric, likes=(), unfit=lambda: {5: "Old", 0: "Free WiFi"}))
    assert "rejected this pick (“Old”)" in outcome.problems[0]


def test_the_playoff_settles_ties_of_an_exact_objective():
    fewest = {"priorities": [{"column": "bags", "best": "lowest"}], **SOFT}
    outcome, asked = drive(trips(), model(fewest, likes=(0, 2, 3, 1)))
    assert outcome.shortlist[:4] == [2, 3, 1, 5]
    assert sorted(asked[-1][0].options) == [1, 2, 3]


def test_two_calls_where_exact_terms_decide():
    assert steps(drive(trips(), model(CHEAPEST))[1]) == [(1, "rubric"), (2, "check")]


@pytest.mark.parametrize(("budget", "part"), [(1, "check"), (3, "playoff")])
def test_a_budget_that_ends_midway_leaves_an_unproven_pick(budget, part):
    outcome, _ = drive(trips(), model(SOFT), budget=budget)
    assert outcome.picks[-1] == {"check": 5, "playoff": 3}[part]
    assert f"unproven: the budget or the provider stopped the {part}" in outcome.problems[0]


def test_the_check_counts_each_test_and_warns_of_a_value_that_no_row_has():
    table = make(city__text=["Patra", "Athens", "Volos"], fare=[1, 2, 3])
    either = {"any": [where("city", "in", ["Patras", "Volos"]), where("fare", "<", 3)]}
    outcome, asked = drive(trips(table), model(CHEAPEST | {"require": [either]}))
    assert "- city is Patras or Volos: 1\n- fare is under 3: 2" in asked[1][1]
    warning = "No cell of 'city' is 'Patras'. Did you mean 'Patra'?"
    assert warning in asked[1][1]
    assert warning in outcome.why


def test_feedback_reaches_every_question():
    start = parse_rubric(CHEAPEST, TRIPS)
    outcome, asked = drive(trips(), model(SOFT), start=start, feedback="Too slow.")
    assert '"best":"lowest"' in asked[0][1]
    assert all("A good trip." in prompt and "Too slow." in prompt for _, prompt in asked)
    assert outcome.detail["rubric"] == SOFT


def random_table(rows, numbers, words=0):
    rng = np.random.default_rng(rows)
    values = rng.normal(500, 100, (numbers, rows)).round(1)
    columns = {f"measure {n}": column.tolist() for n, column in enumerate(values)}
    columns["sort"] = rng.choice(["plain", "fancy", "odd"], rows).tolist()
    if words:
        columns["review__text"] = [" ".join(rng.choice(["so", "very"], words)) for _ in range(rows)]
    return make(**columns), (values[0] - 500) / 100


@pytest.mark.parametrize("reasoning", [True, False])
@pytest.mark.parametrize(
    ("numbers", "words", "context"), [(6, 0, 4096), (14, 300, 4096), (30, 0, 8192), (200, 50, None)]
)
def test_prompts_fit_and_calls_are_few(numbers, words, context, reasoning):
    table, merit = random_table(150, numbers, words)
    task = trips(table, context=context, reasoning=reasoning)
    for replicate in range(6):
        outcome, asked = drive(task, simulated(task, merit, replicate), replicate)
        kinds = Counter(question.template.kind for question in {question for question, _ in asked})
        assert kinds["check"] in (1, 2)
        assert kinds["ranking"] == 3
        assert len(outcome.picks) == max(question.step for question, _ in asked)
        for question, prompt in asked:
            assert estimate_tokens(prompt) + question.template.answer_tokens <= (context or 18_000)
            assert ('"reason"' in question.tail) == (
                reasoning and not isinstance(question, ReadCells)
            )


def test_a_context_too_small_is_refused_before_any_call():
    with pytest.raises(BadInput, match="--context"):
        drive(trips(random_table(9, 200)[0], context=4096), None)


def test_replicates_differ_repeat_and_leave_nothing_behind():
    table, merit = random_table(300, 5)
    task = trips(table)
    runs = [drive(task, simulated(task, merit, r), r) for r in range(40)]
    held = len(task._memo)
    again = [drive(task, simulated(task, merit, r), r) for r in range(60)]
    assert [outcome for outcome, _ in runs] == [outcome for outcome, _ in again[:40]]
    assert len(task._memo) == held
    assert len({asked[0][1] for _, asked in runs}) == 40
    prompts = [prompt for _, asked in again for _, prompt in asked]
    assert any("could not be used" in prompt for prompt in prompts)
    assert any(len(outcome.picks) == 4 for outcome, _ in again)


def test_the_profile():
    prompt = drive(trips(), model(SOFT))[1][0][1]
    assert '"fare": number; 90 / 90 / 110 / 300 / 300; 1 missing' in prompt
    assert '"line": category; "Red" (2), "Blue" (2), "Night Owl" (1); 1 missing' in prompt
    assert '"leaves": date; 2031-05-16 06:30 / ' in prompt
    assert '"opens": time; 06:00 / ' in prompt


def test_the_profile_has_common_values_of_text_and_of_many_levels():
    towns = [f"Town {n % 150}" for n in range(600)]
    table = make(fare=list(range(600)), town=towns, maker__text=["Acme"] * 590 + towns[:10])
    prompt = drive(trips(table), model(CHEAPEST))[1][0][1]
    assert '"Town 149" (4)' in prompt
    assert '"Acme" (590)' in prompt


def test_schemas_suit_strict_structured_output():
    def walk(node, definitions, depth):
        """The unions in a schema, written out in full."""
        assert depth <= 10
        if "$ref" in node:
            return walk(definitions[node["$ref"].rpartition("/")[2]], definitions, depth)
        if "anyOf" in node:
            assert len(node) == 1
            firsts = [next(iter(n["properties"])) for n in node["anyOf"] if "properties" in n]
            assert len(set(firsts)) == len(firsts)
            return 1 + sum(walk(choice, definitions, depth) for choice in node["anyOf"])
        if node["type"] == "object":
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
            return sum(walk(part, definitions, depth + 1) for part in node["properties"].values())
        return walk(node["items"], definitions, depth + 1) if node["type"] == "array" else 0

    for question, _ in drive(trips(), model(SOFT))[1]:
        assert walk(question.template.schema, question.template.schema.get("$defs"), 0) <= 16
