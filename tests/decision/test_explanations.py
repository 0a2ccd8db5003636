import json
import random

import pytest

import listen_async
from listen_async import BadInput
from tests.judge import FLATS, LARGEST_UNDER_1400, flats, reading
from tests.rubric.drive import TRIPS, where
from tests.rubric.test_fuzz import invent
from tests.running import run_json


def apply(rubric=LARGEST_UNDER_1400, table=None, **options):
    return listen_async.select(table or flats(), rubric=rubric, **options)


def test_the_headline_says_why_it_won_and_what_the_runner_up_does_better():
    assert apply().reasons == [
        "It beats Alder (row 4) on size (82 m² against 70 m²). "
        "Alder does better on rent (1.250 € against 1.390 €)."
    ]


def test_a_playoff_gets_the_credit_for_a_pick_that_the_rubric_would_not_make(
    select, provider, playoff
):
    provider.script = playoff
    found = select(why=["name=Cedar"], top=2)
    assert found.row["name"] == "Birch" and "beats" not in repr(found)
    for said in found.reasons[0], found.why_not[0].reason:
        assert "rubric alone puts" in said and "playoff preferred the pick" in said
    assert select(why=["Alder"], top=2).why_not[0].place == 4


def test_a_priority_that_leaves_two_rows_level_is_not_said_to_decide():
    rubric = {
        "priorities": [{"column": "size", "best": "highest", "within": 15}],
        "curves": [{"column": "rent", "points": [[1000, 60], [1600, 0]]}],
    }
    found = apply(rubric, why=["Birch"])
    assert found.reasons[0].startswith("It beats Cedar (row 7) by 21 points, thanks to rent")
    assert "beats it on size (82 m² against 45 m²)" in found.why_not[0].reason


@pytest.mark.parametrize(
    ("need", "lacks"),
    [
        (("rent", "<=", 1200), "rent is €1,250, which is 50 € over the limit of 1,200 €"),
        (("rent", "<", 1250), "rent is €1,250, and the limit of 1,250 € itself is not allowed"),
        (("rent", "between", [1300, 2000]), "rent is €1,250, which is 50 € short of 1,300 €"),
        (("built", ">=", 1990), "built is 1969, which is 21 short of 1990"),
        (("floor", ">", 0), "floor is not given"),
        (
            ("free", "<=", "2027-03-01"),
            "free is 2027-03-11, which is 10 days later than 2027-03-01",
        ),
        (("note", "contains", "lift"), "note does not mention “lift”"),
        (("note", "lacks", "damp"), "note mentions “damp”"),
        (("built", "in", [1995, 2001]), "built is 1969, and must be 1995 or 2001"),
    ],
)
def test_a_miss_says_what_the_row_has_and_by_how_much(need, lacks):
    table = [
        {"rent": "€1,250", "built": 1969, "floor": None, "free": "2027-03-11", "note": "damp"},
        {"rent": "€900", "built": 1995, "floor": 2, "free": "2027-01-21", "note": "a lift"},
    ]
    rubric = {"require": [dict(zip(["column", "op", "value"], need, strict=True))]}
    assert apply(rubric, table, why=1).why_not[0].entry.lacks == [lacks]


def test_why_on_the_command_line():
    apply().save_rubric("r.json")
    words = "select", "flats.csv", "--rubric=r.json", "--why=NAME=cedar", "--why=5"
    cedar, birch = run_json(*words)["why_not"]
    assert (cedar["item"], cedar["place"], cedar["misses"]) == (2, 4, ["rent is at most 1400"])
    assert "at 1,600 € rather than 1,400 €, Cedar (row 7) would win." in cedar["reason"]
    assert (birch["item"], birch["place"], birch["lost_on"][0]["on"]) == (1, 3, "size")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"why": "name=Ceder"}, "Did you mean 'Cedar'"),
        ({"why": "name=Ced"}, r"part of the cell of Cedar \(row 7\)"),
        ({"why": {"note": "quiet"}}, r"2 rows have note 'quiet': Alder \(row 4\), Cedar \(row 7\)"),
        ({"why": "nam=Cedar"}, "Did you mean 'name'"),
        ({"why": 6}, "run from 4 to 8"),
        ({"per": "district"}, "no column 'district'"),
        ({"why": 4, "algorithm": "utility"}, "rubric algorithm only"),
        ({"per": "note", "algorithm": "tournament"}, "rubric algorithm only"),
    ],
)
def test_what_cannot_be_answered_is_refused_before_any_call(select, provider, options, message):
    with pytest.raises(BadInput, match=message):
        select(flats(FLATS.replace("garden", "quiet")), **options)
    assert not provider.requests


@pytest.mark.parametrize("seed", range(25))
def test_a_row_that_would_win_does_win_and_no_smaller_step_would_do(seed):
    draw = random.Random(seed)
    table = [{name: draw.randrange(1000) for name in "abc"} for _ in range(60)]
    needs = [{"column": "a", "op": "<=", "value": 300}, {"column": "b", "op": ">", "value": 500}]
    rest = draw.choice(
        [
            {"priorities": [{"column": "c", "best": "highest"}]},
            {"curves": [{"column": c, "points": [[0, 0], [1000, 10]]} for c in "ac"]},
        ]
    )
    found = apply({"require": needs} | rest, table)
    claimed = {one.requirement[0]: one for one in found.relaxations}
    for place, (name, op, sign) in enumerate([("a", "<=", 1), ("b", ">=", -1)]):

        def winner(limit, place=place, name=name, op=op):
            relaxed = [needs[1 - place], {"column": name, "op": op, "value": limit}]
            return apply({"require": relaxed} | rest, table).item

        if one := claimed.get(name):
            assert winner(one.limit) == one.item and winner(one.limit - sign) == found.item
        else:
            assert winner(1000 * sign) == found.item


def test_no_row_is_said_to_win_while_an_unread_one_could_beat_it():
    ask = "Is there a garden?"
    table = [{"rent": n, "note": f"Note {n}"} for n in (100, 200, 300)]
    rubric = {
        "require": [{"column": "rent", "op": ">=", "value": 300}, {"ask": ask, "of": ["note"]}],
        "priorities": [{"column": "rent", "best": "lowest"}],
        "readings": [
            {"ask": ask, "cells": {"note": f"Note {n}"}, "answer": "yes", "quote": "Note"}
            for n in (100, 300)
        ],
    }
    assert "would win" in apply(rubric, table, why=1).why_not[0].reason
    assert "would win" not in apply(rubric, table, why=2).why_not[0].reason
    rubric["priorities"] = []
    rubric["curves"] = [{"column": "rent", "points": [[100, 5], [200, 9], [300, 0]]}]
    assert "1 unread row could beat it" in apply(rubric, table, why=1).why_not[0].reason


def test_the_best_of_each_group_comes_from_one_rubric(select, provider):
    rubric = {
        "require": [{"ask": "Is there a garden?", "of": ["note"]}],
        "priorities": [{"column": "rent", "best": "lowest"}],
    }
    provider.script = reading(rubric, "garden")
    cells = [("North", "lift"), ("South", "garden"), ("north", "big garden"), ("East", "cellar")]
    table = [{"area": a, "rent": 900 + n, "note": note} for n, (a, note) in enumerate(cells)]
    found = select(table, per="Area")
    groups = json.loads(json.dumps(found.to_dict()))["groups"]
    assert [(g["value"], g["item"]) for g in groups] == [("South", 1), ("North", 2), ("East", None)]
    assert groups[1]["row"]["note"] == "big garden" and groups[2]["nearest"]["item"] == 3
    assert sum("Write the rubric" in request.prompt for request in provider.requests) == 1
    assert "Is there a garden? Yes (“garden”)." in repr(found)


@pytest.mark.filterwarnings("error")
def test_any_valid_rubric_is_explained_drawn_and_resumed():
    valid = 0
    for seed in range(100):
        try:
            found = apply(invent(random.Random(seed)), TRIPS, why=TRIPS.lines, per="line", top=6)
        except BadInput:
            continue
        valid += 1
        assert sorted(one.place for one in found.why_not) == [1, 2, 3, 4, 5, 6]
        assert all(len(e.lacks) == len(e.misses) and all(e.lacks) for e in found.entries)
        assert "playoff" not in found._repr_html_() and json.dumps(found.to_dict(), allow_nan=False)
        found.save("d.json")
        assert listen_async.select(TRIPS, from_="d.json").items == found.items
    assert valid > 30


HOMES = [
    {"name": "Alder", "beds": "2", "balcony": "yes", "area": "Old Town", "rent": 1900},
    {"name": "Birch", "beds": "four", "balcony": "no", "area": "old  town ", "rent": 900},
    {"name": "Cedar", "beds": "two", "balcony": "no", "area": "N/A", "rent": 1000},
    {"name": "Dune", "beds": "2.0", "balcony": "no", "area": "Harbour", "rent": 800},
    {"name": "Elm", "beds": "4", "balcony": "no", "area": "Harbour", "rent": 2500},
]
FAMILY = [where("beds", ">=", 2), where("balcony", "=", "yes")]
CHEAPEST = {"priorities": [{"column": "rent", "best": "lowest"}]}


@pytest.mark.parametrize(
    "rubric",
    [
        {"bonuses": [{"label": "home", "when": FAMILY, "points": 5}]},
        {"bonuses": [{"label": "home", "when": [{"all": FAMILY}], "points": 5}]},
        {
            "curves": [
                {"label": "home", "column": "rent", "points": [[0, 9], [1000, 5]], "when": FAMILY}
            ]
        },
    ],
)
def test_points_are_put_down_to_the_column_that_earned_them(rubric):
    (lost,) = apply(rubric, HOMES, why="Birch").why_not[0].lost_on
    assert str(lost) == "home (balcony yes against no, 5 points)"


@pytest.mark.parametrize(
    ("column", "best"),
    [("beds", {"2": "Dune", "four": "Birch"}), ("area", {"Old Town": "Birch", "Harbour": "Dune"})],
)
def test_cells_that_mean_the_same_are_one_group_and_missing_ones_are_none(column, best):
    found = apply(CHEAPEST, HOMES, per=column)
    again = listen_async.select(from_=found)
    for selection in found, again:
        assert {group.value: group.best.name for group in selection.groups} == best


@pytest.mark.parametrize(
    ("need", "row", "lacks"),
    [
        (where("area", "!=", "Harbour"), "Cedar", "area is not given, so it could be Harbour"),
        (where("rent", "<=", 1850), "Alder", "rent is 1900, which is 50 over the limit of 1,850"),
    ],
)
def test_a_miss_takes_no_gap_for_a_value_and_no_price_for_a_year(need, row, lacks):
    assert apply({"require": [need]}, HOMES, why=row).why_not[0].entry.lacks == [lacks]


def test_a_time_on_the_day_of_a_limit_is_not_called_later():
    table = [{"free": "2027-03-01 10:00"}, {"free": "2027-03-20 09:00"}]
    found = apply({"require": [where("free", ">", "2027-03-01")]}, table, why=1)
    assert found.entries[1].lacks[0].endswith("the limit of 2027-03-01 itself is not allowed")


def test_a_copy_of_the_pick_is_said_to_be_one():
    found = apply(CHEAPEST, [*HOMES, HOMES[3]], why=[4, 6])
    assert sum("It is a copy of the pick" in one.reason for one in found.why_not) == 1


def test_a_runner_up_with_the_name_of_the_pick_goes_by_its_row():
    table = [*HOMES, HOMES[3] | {"rent": 850, "beds": "3"}]
    (reason,) = apply(CHEAPEST | {"require": [where("beds", ">=", 2)]}, table).reasons
    assert reason.endswith("Row 6 does better on beds (3 against 2.0).")


def test_a_shorter_shortlist_is_no_change():
    changes = listen_async.select(from_=apply(CHEAPEST, HOMES), top=2).changes
    assert (changes.same_shortlist, changes.left) == (True, [])


def test_an_unproven_group_casts_no_doubt_on_the_pick():
    lift = {"ask": "Is there a lift?", "cells": {"name": "Dune"}, "answer": "yes"}
    rubric = CHEAPEST | {"require": [{"ask": lift["ask"], "of": ["name"]}], "readings": [lift]}
    (problem,) = apply(rubric, HOMES, per="area").problems
    assert problem.startswith("The best row of at least one group is unproven")


def test_a_mixed_column_points_to_its_numbers():
    table = [
        {"battery": f"{size} mAh | {size // 100}W Charging"} for size in range(3000, 6000, 500)
    ]
    with pytest.raises(BadInput, match="Its numbers are in 'battery mAh' and 'battery W'"):
        apply({"require": [where("battery", ">=", 5000)]}, table)


def test_the_detail_has_the_points_of_the_shortlist():
    points = apply({"bonuses": [{"label": "home", "when": FAMILY, "points": 5}]}, HOMES).detail[
        "points"
    ]
    assert points[0] == {"item": 0, "total": 5, "terms": {"home": 5}, "misses": []}
