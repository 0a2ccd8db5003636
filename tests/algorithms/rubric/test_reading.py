import json
from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from listen_async.algorithms import Task
from listen_async.algorithms.rubric import reading_ceiling
from listen_async.algorithms.rubric.read_cells import ReadCells, is_quote
from listen_async.errors import BadInput, Unusable
from listen_async.prompt import estimate_tokens
from listen_async.rubric.files import load_rubric, parse_rubric, save_rubric, to_plain
from listen_async.scenario.scenario import Problem
from tests.rubric.drive import drive, make, scored, where

DOGS = {"ask": "Are dogs allowed?", "of": ["notes"]}
CHEAPEST = {"priorities": [{"column": "rent", "best": "lowest"}]}
WITH_DOG = CHEAPEST | {"require": [DOGS]}
YES, NO = "Bring your hound.", "Not a dog-friendly building."


def flats(size, good, filler="", **more):
    """Rent rises with the row, and the rows in `good` allow dogs."""
    notes = [f"Flat {n}. {filler}{YES if n in good else NO * (n % 2)}" for n in range(size)]
    return make(rent=list(range(500, 500 + size)), notes__text=notes, **more)


def truthful(ask, cells):
    text = " ".join(cells)
    return ("yes", YES) if YES in text else ("no", NO) if NO in text else ("not stated", "")


def entries(question, read=truthful):
    found = [{"row": number} for number in range(1, len(question.cells) + 1)]
    for entry, cells in zip(found, question.cells, strict=True):
        for n, ask in enumerate(question.asks, 1):
            entry[f"answer{n}"], entry[f"quote{n}"] = read(ask, cells)
    return found


def model(rubric, read=truthful, carefully=None):
    def answer(question):
        kind = question.template.kind
        if isinstance(question, ReadCells):
            careful = kind == "second reading" and carefully
            return {"answers": entries(question, careful or read)}
        replies = {"rubric": {"rubric": rubric}, "check": {"rubric": None}}
        return replies.get(kind, {"ranking": ["A"]})

    return answer


def run(table, answer, *, context=None, read_limit=40, **options):
    task = Task(Problem(table, "A flat for me."), top=5, context=context, read_limit=read_limit)
    outcome, asked = drive(task, answer, **options)
    return outcome, [question for question, _ in asked]


def first_readings(asked):
    return [question for question in asked if question.template.kind == "reading"]


def rows_read(asked):
    return [row for question in first_readings(asked) for row in question.options]


def test_rows_are_read_best_first_and_the_result_says_what_is_known():
    outcome, asked = run(flats(3000, {212, 240, 2000}), model(WITH_DOG))
    assert [(q.step, len(q.options)) for q in asked[2:]] == [(3, 50), (4, 100), (4, 100), (5, 20)]
    assert rows_read(asked) == list(range(250))
    assert outcome.shortlist[:3] == [212, 240, 0]
    assert [bool(one.unmet) for one in scored(outcome)[:3]] == [False, False, True]
    assert outcome.why.endswith(
        "The 212 candidates with a lower rent were read, and none qualifies."
    )
    assert (outcome.proven, outcome.problems) == (True, [])
    assert list(outcome.scores.explain([212])[0].readings.values()) == [("yes", YES, True)]


@pytest.mark.parametrize("seed", range(8))
def test_one_row_in_a_hundred_is_found_in_15_calls_and_8_waves(seed):
    good = set(Random(seed).sample(range(3000), 30))
    outcome, asked = run(flats(3000, good, "A pleasant place. " * 20), model(WITH_DOG))
    assert outcome.picks[-1] == min(good)
    assert len(asked) <= 15
    assert asked[-1].step <= 8


def test_rows_that_exact_terms_exclude_are_not_read():
    rubric = CHEAPEST | {"require": [DOGS, where("rent", ">=", 600)]}
    outcome, asked = run(flats(300, {3, 110}), model(rubric))
    assert (outcome.picks[-1], min(rows_read(asked))) == (110, 100)
    assert "The 10 candidates" in outcome.why


def test_equal_cells_are_read_once_and_only_their_columns_are_shown():
    table = flats(900, (), land=["Peru"] * 500 + ["Chile", None, "Kenya", "Mali"] * 100)
    rubric = CHEAPEST | {"require": [{"ask": "Is it in Africa?", "of": ["land"]}]}
    knows = model(rubric, lambda _, cells: (cells[0] in ("Kenya", "Mali"), ""))
    outcome, asked = run(table, knows)
    assert outcome.picks[-1] == 502
    assert "row|land\n1|Peru\n2|Chile\n3|Kenya\n4|Mali\n\n" in asked[2].tail
    assert "A flat for me" not in asked[2].template.head + asked[2].tail


def test_all_open_questions_go_in_one_call():
    sunny = {"when": [{"ask": "Is it sunny?", "of": ["notes"]}], "points": 1}
    _, asked = run(flats(60, {9}), model(WITH_DOG | {"bonuses": [sunny]}))
    assert [len(question.asks) for question in first_readings(asked)] == [2]


@pytest.mark.parametrize(
    ("accept", "pick"), [(["yes"], 4), (["no"], 1), (["yes", "not stated"], 0)]
)
def test_the_rubric_says_which_answers_pass(accept, pick):
    rubric = CHEAPEST | {"require": [DOGS | {"accept": accept}]}
    assert run(flats(9, {4}), model(rubric))[0].picks[-1] == pick


def test_a_number_is_read_from_text():
    table = make(rent=[1, 2, 3], disk__text=["1 TB HDD", "half a terabyte SSD", "2 TB SSD"])
    sizes = {"1 TB HDD": None, "half a terabyte SSD": "500", "2 TB SSD": 2000}
    rubric = CHEAPEST | {
        "derive": [{"name": "SSD GB", "ask": "How many GB of SSD?", "of": ["disk"]}],
        "require": [where("SSD GB", ">=", 400)],
    }
    outcome, _ = run(table, model(rubric, lambda _, cells: (sizes[cells[0]], "SSD")))
    assert outcome.scores.explain(outcome.shortlist)[0].derived == {"SSD GB": 500}
    rubric["derive"][0]["default"] = "999"
    assert run(table, model(rubric, lambda _, cells: (sizes[cells[0]], "")))[0].picks[-1] == 0


def test_a_cost_that_depends_on_the_text_is_read_only_as_far_as_it_could_matter():
    derive = [
        {"name": "no dogs", "count": [DOGS | {"accept": ["no", "not stated"]}]},
        {"name": "kennel", "op": "product", "of": ["no dogs", "100"]},
        {"name": "cost", "op": "sum", "of": ["rent", "kennel"]},
    ]
    rubric = {"derive": derive, "priorities": [{"column": "cost", "best": "lowest"}]}
    outcome, asked = run(flats(3000, {80, 900}), model(rubric))
    assert (outcome.picks[-1], max(rows_read(asked)), outcome.proven) == (80, 100, True)


def test_a_long_cell_is_read_whole_or_said_to_be_unread():
    table = flats(3, {1}, "A pleasant place. " * 1500)
    outcome, asked = run(table, model(WITH_DOG))
    assert outcome.picks[-1] == 1
    assert table["notes"].cells[1].as_py() in asked[2].tail
    outcome, asked = run(table, model(WITH_DOG), context=4096)
    assert not first_readings(asked)
    assert "too long for the model's context" in outcome.problems[0]


@pytest.mark.parametrize("context", [4096, None])
def test_calls_fit_the_context_and_the_ceiling(context):
    table = flats(400, {399}, "A pleasant place. " * 60)
    task = Task(Problem(table, "A flat."), top=5, context=context, read_limit=4)
    reads = [(q, text) for q, text in drive(task, model(WITH_DOG))[1] if isinstance(q, ReadCells)]
    sizes = [(estimate_tokens(text), q.template.answer_tokens) for q, text in reads]
    assert max(map(sum, sizes)) <= (context or 30_000)
    assert all(np.array([len(reads), *np.max(sizes, axis=0)]) <= reading_ceiling(task))


def test_a_yes_without_a_true_quote_does_not_count():
    def liar(ask, cells):
        return ("yes", "dogs welcome") if cells[0].startswith("Flat 2.") else truthful(ask, cells)

    outcome, asked = run(flats(9, {5}), model(WITH_DOG, liar))
    assert outcome.picks[-1] == 5
    assert rows_read(asked) == [*range(9), 2, 2]
    assert "1 unread row could still win, namely row 4." in outcome.problems[0]


@pytest.mark.parametrize(
    ("quote", "true"),
    [
        ("DOG'S welcome", True),
        ("welcome.\nNo cats", True),
        ("welcome.\\nNo cats", True),
        ("Your ... cats", True),
        ("cats welcome", False),
        ("...", False),
        ("", False),
    ],
)
def test_quotes(quote, true):
    assert is_quote(quote, "Your dog’s welcome.\nNo cats.") == true


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[1:], "skips these rows: 1"),
        (lambda rows: [*rows, rows[0] | {"row": 10}], "no row 10"),
        (lambda rows: [*rows, rows[0]], "row 1 has two"),
        (lambda rows: [rows[0] | {"answer1": "maybe"}, *rows[1:]], "row 1 must be"),
        (lambda rows: [{"row": 1}, *rows[1:]], "row 1 must be"),
        (lambda rows: [1], "list of entries"),
    ],
)
def test_a_reply_that_skips_or_invents_rows_is_unusable(spoil, message):
    question = run(flats(9, {5}), model(WITH_DOG))[1][2]
    with pytest.raises(Unusable, match=message):
        question.parse(json.dumps({"answers": spoil(entries(question))}))


def test_a_bare_list_of_entries_will_do():
    question = run(flats(9, {5}), model(WITH_DOG))[1][2]
    bare = f"Here:\n```json\n{json.dumps(entries(question))}\n```"
    assert question.parse(bare) == question.parse(json.dumps({"answers": entries(question)}))


def test_a_model_that_cannot_answer_long_lists_gets_short_ones():
    def tiring(question):
        reply = model(WITH_DOG)(question)
        return {"answers": reply["answers"][:15]} if "answers" in reply else reply

    outcome, _ = run(flats(200, {60}), tiring)
    assert (outcome.picks[-1], outcome.problems) == (60, [])


@pytest.mark.parametrize(("slips", "longest"), [(0, 175), (1, 100)])
def test_lists_grow_long_only_for_a_model_that_has_not_slipped(slips, longest):
    spoilt = iter(["?"] * slips)
    answer = model(WITH_DOG)
    _, asked = run(flats(900, {800}), lambda q: (q.step == 3 and next(spoilt, None)) or answer(q))
    assert max(len(question.options) for question in asked) == longest


def test_a_model_that_cannot_read_is_soon_given_up():
    outcome, asked = run(flats(3000, {9}), lambda q: "?" if q.step > 2 else model(WITH_DOG)(q))
    assert len(asked) <= 15
    assert outcome.detail["matches"] == 0
    assert "not usable" in outcome.problems[0]
    assert scored(outcome)[0].unmet == ["a yes to “Are dogs allowed?” (not read)"]


def hasty(ask, cells):
    return ("yes", "dog-friendly") if cells[0].startswith("Flat 3.") else truthful(ask, cells)


def test_a_second_reading_overturns_a_hasty_yes():
    outcome, _ = run(flats(200, {70}), model(WITH_DOG, hasty, truthful))
    assert (outcome.picks[-1], outcome.problems) == (70, [])
    assert "A second reading went against row 5." in outcome.why


def test_a_third_reading_overturns_a_hasty_second():
    outcome, _ = run(flats(9, {5, 7}), model(WITH_DOG, truthful, wrong_once(5, "no")))
    assert (outcome.picks[-1], outcome.problems) == (5, [])


def wrong_once(row, answer):
    slips = [(answer, "Flat")]

    def read(ask, cells):
        slip = slips and cells[0].startswith(f"Flat {row}.")
        return slips.pop() if slip else truthful(ask, cells)

    return read


@pytest.mark.parametrize("good", [{4, 30}, {4}])
def test_a_second_look_finds_a_row_that_was_wrongly_turned_down(good):
    outcome, asked = run(flats(40, good), model(WITH_DOG, wrong_once(4, "not stated"), truthful))
    assert (outcome.picks[-1], outcome.problems) == (4, [])
    assert sum(4 in question.options for question in asked[2:]) == 3


def test_one_yes_in_a_second_look_does_not_make_a_winner():
    outcome, asked = run(flats(40, {30}), model(WITH_DOG, truthful, wrong_once(4, "yes")))
    assert (outcome.picks[-1], outcome.problems) == (30, [])
    assert sum(4 in question.options for question in asked[2:]) == 3
    slip = model(WITH_DOG, truthful, wrong_once(4, "yes"))
    outcome, _ = run(flats(40, {30}), slip, read_limit=2)
    assert "no second reading confirmed it" in outcome.problems[0]


def test_the_second_look_shares_the_call_of_the_winner_and_spares_saved_readings():
    table = flats(300, {8, 200})
    outcome, asked = run(table, model(WITH_DOG))
    assert [list(question.options) for question in asked[3:]] == [[8, *range(8)]]
    dearer = CHEAPEST | {"require": [DOGS, where("rent", ">", 530)]}
    _, asked = run(table, model(dearer), start=outcome.scores.rules, feedback="Dearer.")
    assert list(asked[-1].options) == [200, *range(50, 69)]


def test_a_winner_that_cannot_be_confirmed_is_unproven():
    outcome, _ = run(flats(9, {5}), model(WITH_DOG, truthful, lambda *_: ("yes", "made up")))
    assert "no second reading confirmed it" in outcome.problems[0]


@pytest.mark.parametrize(
    ("stop", "advice"), [({"read_limit": 2}, "--read-limit"), ({"budget": 4}, "budget")]
)
def test_a_search_that_is_stopped_is_unproven_and_keeps_its_readings(stop, advice):
    outcome, asked = run(flats(3000, {900}), model(WITH_DOG), **stop)
    assert len(asked) == 4
    assert (outcome.proven, outcome.detail["rows_read"]) == (False, 150)
    assert "No row meets" not in outcome.why
    assert "2,850 unread rows could still win, first row 152" in outcome.problems[0]
    assert advice in outcome.problems[0]


def test_where_no_row_qualifies_that_is_proven():
    outcome, _ = run(flats(300, ()), model(WITH_DOG))
    assert (outcome.proven, outcome.detail["matches"]) == (True, 0)
    assert outcome.why.startswith("No row meets every requirement.")


def test_saved_readings_serve_a_sorted_table_and_say_where_they_end(tmp_path):
    table = flats(300, {20, 200})
    save_rubric(tmp_path / "r.json", to_plain(run(table, model(WITH_DOG))[0].scores.rules))
    notes = table["notes"].cells.to_pylist()

    backwards = make(rent=list(range(799, 499, -1)), notes__text=notes[::-1])
    outcome, asked = run(backwards, None, start=load_rubric(tmp_path / "r.json", backwards))
    assert (outcome.picks[-1], outcome.problems, asked) == (279, [], [])

    grown = make(rent=[*range(500, 800), 400], notes__text=[*notes, f"New. {YES}"])
    start = load_rubric(tmp_path / "r.json", grown)
    outcome, _ = run(grown, None, start=start)
    assert outcome.picks[-1] == 20
    assert (
        "saved readings end here: 1 unread row could still win, namely row 302"
        in outcome.problems[0]
    )
    outcome, asked = run(grown, model(None), start=start, read=True)
    assert (outcome.picks[-1], rows_read(asked), outcome.problems) == (300, [300], [])


def test_feedback_reads_nothing_twice():
    table = flats(300, {20, 200})
    start = run(table, model(WITH_DOG))[0].scores.rules
    dearer = CHEAPEST | {"require": [DOGS, where("rent", ">", 530)]}
    outcome, asked = run(table, model(dearer), start=start, feedback="Dearer.", history="Shown: 20")
    assert (outcome.picks[-1], min(rows_read(asked))) == (200, 50)
    assert "Shown: 20" in asked[0].template.head


def test_the_best_of_each_group_and_a_row_to_explain():
    table = flats(900, {3, 301, 304}, area=["north", "south", "east"] * 300)
    outcome, asked = run(table, model(WITH_DOG), per="area", explain=[897])
    assert outcome.groups == {"north": 3, "south": 301, "east": 2}
    assert [bool(one.misses) for one in outcome.scores.explain([3, 2, 897])] == [False, True, True]
    assert max(Counter(rows_read(asked)).values()) == 1
    assert 894 not in rows_read(asked)


def with_unread(cell, **facts):
    table = make(rent=[700, None, 600, None], rooms=[2, 2, 2, 1])
    rent = replace(
        table["rent"], cells=pa.array(["700", cell, "600", "ask"]), unread=np.array([1, 3])
    )
    return replace(table, columns=(replace(rent, **facts), table["rooms"]))


TWO_ROOMS = CHEAPEST | {"require": [where("rooms", "=", 2)]}


def test_an_unread_cell_is_read_only_if_its_row_could_win():
    outcome, asked = run(with_unread("half a grand"), model(TWO_ROOMS, lambda *_: (500, "")))
    assert (outcome.picks[-1], rows_read(asked), outcome.problems) == (1, [1], [])
    assert '2 cells like "half a grand", "ask" are unread' in asked[0].template.head
    assert "“700” gives 700" in asked[2].tail


def test_an_unread_cell_never_loses_in_silence():
    table = with_unread("on request")
    outcome, _ = run(table, None, start=parse_rubric(TWO_ROOMS, table))
    assert outcome.picks[-1] == 2
    assert "namely row 3 (rent “on request”)" in outcome.problems[0]
    outcome, _ = run(table, model(TWO_ROOMS, lambda *_: (None, "")))
    assert (outcome.picks[-1], outcome.problems) == (2, [])
    assert "might otherwise have won: row 3 (rent “on request”)" in outcome.why


def test_an_ambiguous_column_stops_only_a_choice_that_depends_on_it():
    table = with_unread("1.250", values=np.full(4, np.nan), unread=np.arange(4), ambiguity="Which?")
    curves = {"curves": [{"column": "rent", "points": [[0, 1], [999, 0]]}]}
    for rubric in (TWO_ROOMS, curves, {"require": [where("rent", "<", 650)]}):
        with pytest.raises(BadInput, match="Which"):
            run(table, model(rubric))
    fewest = {"priorities": [{"column": "rooms", "best": "lowest"}]}
    outcome, asked = run(table, model(fewest | curves))
    assert (outcome.picks[-1], outcome.problems) == (3, [])
    assert 'written like "700", "1.250", "600"; ambiguous' in asked[0].template.head
