import csv
import json
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import listen_async
from listen_async import BadInput, ListenError
from tests.judge import FLATS, LARGEST_UNDER_1400, WISH, flats, reply, writing

RECORDS = [
    {"name": "Alder", "rent": 1250, "size": 70.0},
    {"name": "Cedar", "rent": 1600, "size": 95.0},
    {"name": "Dune", "rent": 1390, "size": 82.0},
    {"name": "Elm", "rent": None, "size": 120.0},
]


def test_the_pick_is_shown_as_written_with_its_place_in_the_file(select):
    found = select(price=(1, 1))
    assert (found.item, found.row["rent"], found.items) == (3, "1.390 €", [3, 0, 1, 2])
    assert found.shortlist["line"].to_pylist() == [8, 4, 5, 7]
    assert [bool(entry.misses) for entry in found.entries] == [False, False, False, True]
    assert repr(found).startswith("Best: Dune (row 8)\n") and found.columns == ["size", "rent"]
    assert found.calls == 2 and found.cost_usd > 0
    again = select(price=(1, 1))
    assert (again.items, again.calls, again.cost_usd) == (found.items, 0, 0)


@pytest.mark.parametrize("frame", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_frames_and_records(select, frame):
    assert select(frame(RECORDS)).row["name"] == "Dune"


def test_with_no_match_there_is_no_pick_and_the_nearest_are_misses(select, provider):
    provider.script = writing({"require": [{"column": "rent", "op": "<", "value": 900}]})
    found = select()
    assert found.item is found.row is None and found.items[0] == 1
    assert "No row meets" in repr(found) and "rules out 4 rows" in repr(found)


def test_a_rubric_is_applied_again_with_no_model_and_revised_by_feedback(select, provider):
    select().save_rubric("mine.json")
    provider.reset()
    assert listen_async.select(flats(), rubric="mine.json").item == 3 and not provider.requests
    provider.script = writing({"priorities": [{"column": "rent", "best": "lowest"}]})
    assert select(rubric="mine.json", feedback="Too dear.").item == 1
    assert all("Too dear." in request.prompt for request in provider.requests)
    assert '"highest"' in provider.requests[0].prompt


def test_a_model_that_writes_no_rubric_falls_back_and_says_so(select, provider):
    provider.script = lambda request, n: '{"size": 1}'
    found = select()
    assert (found.item, found.weights) == (2, {"size": 1}) and "no valid rubric" in found.why


def test_the_page_keeps_the_notes_on_cells_that_could_not_be_read(select, tmp_path):
    rows = [{"name": f"Flat {n}", "rent": f"€{1000 + n}", "size": n} for n in range(9)]
    found = select([*rows, {"name": "Elm", "rent": "on request", "size": 1}])
    found.save(tmp_path / "pick.html")
    (note,) = found.notes
    assert "on request" in note and note in unescape((tmp_path / "pick.html").read_text())


def test_replicates_report_how_far_they_agree(select, provider):
    provider.script = lambda request, n: json.dumps({"rent": 1 if n == 0 else -1})
    found = select(algorithm="utility", iterations=1, replicates=4)
    assert (found.item, found.agreement, found.votes) == (1, 0.75, {1: 3, 2: 1})


def test_no_usable_reply_is_an_error_and_never_a_pick(select, provider):
    provider.script = lambda request, n: "I cannot decide."
    with pytest.raises(ListenError, match="No usable reply"):
        select(algorithm="tournament")


def test_a_dry_run_a_budget_and_an_export_send_nothing_that_they_should_not(select, provider):
    assert select(dry_run=True, price=(1, 1)).estimate["cost_usd"] > 0
    assert select(export_requests="requests.jsonl").exported == 1
    with pytest.raises(ListenError, match="--budget"):
        select(budget=1e-6, price=(1, 1))
    assert not provider.requests
    assert select(budget=0.05, price=(1, 1)).item == 3


@pytest.mark.parametrize("algorithm", ["rubric", "tournament", "utility"])
def test_prompts_fit_a_small_context(select, provider, algorithm):
    rows = [
        {"rent": 900 + n, "size": n % 70, "note": f"{n} " + "roomy " * 2000} for n in range(300)
    ]
    provider.chars_per_token = 4
    assert select(rows, algorithm=algorithm, iterations=3, context=4096).item is not None
    assert all(len(r.prompt) / 4 + r.body["max_tokens"] <= 4096 for r in provider.requests)
    assert "…" in provider.requests[-1].prompt


def test_cells_stay_text_in_a_notebook_and_a_saved_shortlist(select):
    names = ['"=HYPERLINK(""x"")"', "@SUM(A1)", "<script>x</script>", "-5"]
    text = FLATS
    for old, new in zip(["Dune", "Alder", "Birch", "Cedar"], names, strict=True):
        text = text.replace(old, new)
    found = select(flats(text))
    assert "<script>" not in found._repr_html_() and "&lt;script&gt;" in found._repr_html_()
    found.save("short.csv")
    saved = csv.DictReader(Path("short.csv").read_text("utf-8-sig").splitlines())
    assert [row["name"] for row in saved] == ['\'=HYPERLINK("x")', "'@SUM(A1)", *names[2:]]


async def test_it_works_inside_a_running_loop_and_from_a_thread_twice(select):
    async def judge(prompt):
        return reply(prompt)

    for _ in range(2):
        assert select(cache=False).item == 3
        with ThreadPoolExecutor() as thread:
            assert thread.submit(select, cache=False).result().item == 3
        assert (await listen_async.select_async(flats(), WISH, model=judge)).item == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "ollama pull"),
        ({"model": "simulated"}, "needs a model"),
        ({"preference": " "}, "Say what you want"),
        ({"algorithm": "random"}, "baseline"),
        ({"feedback": "Less."}, "--rubric"),
        ({"rubric": LARGEST_UNDER_1400, "columns": ["rent"]}, "size"),
        ({"top": 0}, "--top"),
        ({"replicate": 2}, "Did you mean 'replicates'"),
    ],
)
def test_bad_options_are_refused_before_any_call(provider, options, message):
    given = {"preference": WISH, "model": "custom/judge", "base_url": provider.url} | options
    with pytest.raises(BadInput, match=message):
        listen_async.select(flats(), **given)
    assert not provider.requests


def test_feedback_that_drops_a_requirement_is_pointed_out(select, provider):
    provider.script = writing({"priorities": LARGEST_UNDER_1400["priorities"]})
    found = select(rubric=LARGEST_UNDER_1400, feedback="Even larger.")
    assert found.item == 2 and "earlier rubric required: rent is at most 1400" in found.why


def test_a_preference_beside_a_saved_rubric_is_said_to_be_unread(select):
    assert "preference was not read" in select(rubric=LARGEST_UNDER_1400).notes[-1]


def test_a_lost_check_is_mentioned(select, provider):
    provider.script = lambda request, n: "Hm." if n else reply(request.prompt)
    assert select().why.endswith("no usable answer in the check.")


def test_a_near_miss_is_no_vote_for_a_match(select, provider):
    impossible = {"require": [{"column": "rent", "op": "<", "value": 900}]}
    cheapest = {"priorities": [{"column": "rent", "best": "lowest"}]}
    provider.script = lambda request, n: reply(request.prompt, cheapest if n else impossible)
    found = select(replicates=3, concurrency=1)
    assert (found.item, found.votes) == (1, {1: 2}) and "2 of 3 replicates" in repr(found)


@pytest.mark.parametrize(
    ("column", "value", "items"),
    [("monthly_rent", "€1,000", [1]), ("Monthly rent", "1,300", [0, 1]), ("trip", "1 h", [0, 2])],
)
def test_a_rubric_may_spell_things_as_the_table_would(column, value, items):
    cells = [("€1,250", "45 min"), ("€980", "1 h 10 min"), ("€1,600", "20 min")]
    table = [{"monthly rent": rent, "trip": trip} for rent, trip in cells]
    need = {"label": "a remark", "column": column, "op": "<=", "value": value}
    found = listen_async.select(table, rubric={"require": [need]})
    assert sorted(entry.item for entry in found.entries if not entry.misses) == items


def test_a_frame_keeps_both_columns_of_one_name():
    frame = pd.DataFrame([[1, 9], [2, "x"]], columns=["price", "price"])
    assert listen_async.inspect(frame).table.row(0) == {"price": "1", "price 2": "9"}
    with pytest.raises(BadInput, match="data frame"):
        listen_async.inspect(pd.Series([1, 2]))
