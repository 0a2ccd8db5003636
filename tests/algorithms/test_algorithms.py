from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from listen_async import BadInput
from listen_async.algorithms import Choice, Dice, Task, Weights
from listen_async.algorithms.catalogue import ALGORITHMS
from listen_async.algorithms.views import View, labels
from listen_async.prompt import estimate_tokens
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Problem, Ranking, Scenario
from listen_async.tables.read import read_table
from tests.running import bench, picks
from tests.shared import SHARED, needs_shared


def scenario(records, ranking=((0,),)):
    table = read_table(records)
    return Scenario("own:wish", Problem(table, "Cheap."), Ranking(ranking, len(table)))


TABLES = {
    "one row": [{"price": 3, "area": 4}],
    "missing values": [
        {"price": 3, "area": None},
        {"price": None, "area": 9},
        {"price": 5, "area": 7},
    ],
    "all tied": [{"price": 3, "area": 4}] * 6,
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("table", TABLES)
def test_every_algorithm_picks_a_row_and_the_same_one_again(algorithm, table):
    first, again = (bench(scenarios=scenario(TABLES[table]), algorithms=algorithm) for _ in "12")
    assert first.complete
    assert set(first.results["item"].to_pylist()) <= set(range(len(TABLES[table])))
    assert picks(first.out) == picks(again.out)


@pytest.mark.parametrize("algorithm", ["utility", "zscore", "random"])
def test_ties_go_by_the_seed_and_not_by_row_order(algorithm):
    run = bench(scenarios=scenario(TABLES["all tied"]), algorithms=algorithm, replicates=600)
    counts = Counter(run.results["item"].to_pylist())
    assert len(counts) == 6 and min(counts.values()) > 65


@needs_shared
def test_zscore_picks_the_reference_rows():
    run = bench(scenarios=sorted((SHARED / "paper/configs").glob("*.yml")), algorithms="zscore")
    assert {(r["scenario"], r["item"], round(r["nar"], 4)) for r in run.results.to_pylist()} == {
        ("exam:REGISTRAR", 3963, 0.5012),
        ("flights_chi_nyc:Complicated_structured", 471, 0.5094),
        ("flights_ithaca_reston:Complicated", 7, 0.0370),
        ("headphones:SOFT", 66, 0.0649),
        ("headphones:MAIN", 66, 0.6039),
    }


def test_a_tournament_asks_its_rounds_at_once_and_plays_off_the_set_of_champions():
    task = Task(load_scenarios("flats:soft")[0].problem, iterations=5, batch_size=6)
    run = ALGORITHMS["tournament"].run(task, Dice(0, "flats:soft", 0))
    rounds = next(run)
    assert [(q.step, len(set(q.options))) for q in rounds] == [(1, 6), (2, 6), (3, 6), (4, 6)]
    (playoff,) = run.send([7, None, 9, 7])
    assert (playoff.step, sorted(playoff.options)) == (5, [7, 9])
    with pytest.raises(StopIteration) as end:
        run.send([9])
    assert end.value.value.picks == [7, None, 9, 7, 9]


def test_utility_shows_the_last_weights_and_their_pick_as_written(provider):
    records = [{"flat": "Mill Lane", "price": "$1,200"}, {"flat": "Quay Side", "price": "$900"}]
    provider.script = lambda request, n: '{"price": -1}'
    run = bench(provider, scenarios=scenario(records), algorithms="utility", replicates=1)
    first, second, _ = (request.prompt for request in provider.requests)
    assert "$" not in first
    assert '{"price":-1.0}' in second and "Quay Side|$900" in second
    assert run.steps["item"].to_pylist() == [1, 1, 1]


@given(st.integers(1, 200), st.integers(1, 40), st.integers(0, 99))
def test_batches_are_distinct_and_more_rounds_keep_the_first(rows, size, replicate):
    size = min(size, rows)
    few, many = (Dice(0, "s", replicate).batches(rows, size, count) for count in (3, 9))
    assert few == many[:3]
    assert all(len(set(batch)) == size and max(batch) < rows for batch in many)


@pytest.mark.parametrize("size", [3, 8])
def test_every_row_is_as_likely_at_every_place(size):
    batches = Dice(1, "s", 0).batches(10, size, 5000)
    counts = Counter((place, row) for batch in batches for place, row in enumerate(batch))
    assert len(counts) == 10 * size and 420 < min(counts.values()) <= max(counts.values()) < 580


def test_labels_run_on_past_z():
    assert labels(703)[24:28] == ["Y", "Z", "AA", "AB"] and labels(703)[-1] == "AAA"


@pytest.mark.parametrize("layout", ["table", "records"])
@given(st.text(st.sampled_from('a|\\\n\r\x1b\x85\u2028"}'), min_size=1))
def test_a_cell_cannot_leave_its_line_or_its_column(layout, cell):
    table = read_table([{"note": f"x{cell}x", "price": 1}, {"note": "plain", "price": 7}])
    *_, first, second = lines = View(table, layout, 400).show([0, 1]).splitlines()
    assert len(lines) == (4 if layout == "table" else 3)
    assert first.isprintable() and "plain" in second
    if layout == "table":
        assert first.replace("\\\\", "").replace("\\|", "").count("|") == 2


def test_the_parts_come_in_the_order_asked_for_and_the_ablation_drops_one():
    problem = Problem(read_table(TABLES["missing values"]), "WISH", "PERSONA", "DEFINED")

    def order(**settings):
        question = Choice(Task(problem, **settings), 1, [0, 1])
        prompt = question.template.head + question.tail
        marks = [
            mark for mark in ("PERSONA", "DEFINED", "WISH", "label|", "FINAL") if mark in prompt
        ]
        return sorted(marks, key=prompt.index)

    assert order() == ["PERSONA", "DEFINED", "WISH", "label|", "FINAL"]
    assert order(utterance=False) == ["PERSONA", "DEFINED", "label|", "FINAL"]
    turned = ("format", "items", "utterance", "attributes", "persona")
    assert order(order=",".join(turned)) == ["FINAL", "label|", "WISH", "DEFINED", "PERSONA"]


def test_long_text_is_visibly_cut_until_the_batch_fits():
    records = [
        {"review": f"Number {n} is " + "very good and " * 300, "price": n * n} for n in range(40)
    ]
    task = Task(Problem(read_table(records), "Good."), context=2500)
    question = Choice(task, 1, range(32))
    assert question.tail.count("…") == 32
    assert (
        estimate_tokens(question.template.head + question.tail) + question.template.answer_tokens
        < 2500
    )


def test_what_cannot_work_is_refused_before_any_call(provider):
    with pytest.raises(BadInput, match=r"full-batch on rosters:soft.*context of 8,000"):
        bench(provider, scenarios="rosters:soft", algorithms="full-batch", context=8000)
    with pytest.raises(BadInput, match="at least 3 iterations"):
        bench(provider, iterations=2)
    with pytest.raises(BadInput, match="column of numbers"):
        Weights(Task(Problem(read_table([{"name": "only words here"}]), "x")), 1)
    assert not provider.requests
