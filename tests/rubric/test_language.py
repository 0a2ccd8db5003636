import re

import pytest

from listen_async.errors import BadInput
from listen_async.rubric.files import parse_rubric
from listen_async.tables.read import read_table
from tests.rubric.drive import TRIPS, apply, make, scored, where


def matches(*require, table=TRIPS, **more):
    rows = scored(apply(table, {"require": list(require), **more}))
    return sorted(one.row for one in rows if not one.unmet)


def totals(**rubric):
    return {one.row: one.total for one in scored(apply(TRIPS, rubric))}


@pytest.mark.parametrize(
    ("column", "op", "value", "rows"),
    [
        ("fare", "<", 110, [0, 5]),
        ("fare", "<=", "110", [0, 1, 5]),
        (" FARE ", "≥", 125, [2, 3]),
        ("fare", ">", 125, [3]),
        ("fare", "==", 100, [0]),
        ("fare", "!=", 100, [1, 2, 3, 5]),
        ("fare", "between", [100, 125], [0, 1, 2]),
        ("fare", "between", [125, 100], [0, 1, 2]),
        ("fare", "NOT_IN", [100, 90], [1, 2, 3]),
        ("fare", "missing", None, [4]),
        ("fare", "<=", "min + 25%", [0, 1, 5]),
        ("fare", ">=", "max-175", [2, 3]),
        ("fare", "<", "median", [0, 5]),
        ("fare", ">=", "p75", [2, 3]),
        ("fare", ">", "mean", [3]),
        ("bags", "=", False, [1, 2, 3]),
        ("bags", "=", "no", [1, 2, 3]),
        ("line", "=", "red", [0, 2]),
        ("line", "in", ["Red", "BLUE"], [0, 1, 2, 5]),
        ("line", "!=", "Red", [1, 3, 5]),
        ("line", "contains", "owl", [3]),
        ("line", "present", None, [0, 1, 2, 3, 5]),
        ("notes", "contains", ["wifi", "żÓŁTY"], [0, 1, 3]),
        ("notes", "contains", ".*", [0]),
        ("notes", "lacks", ["wifi", "bus"], [2, 3, 5]),
        ("notes", "=", "old", [5]),
        ("notes", "missing", None, [2]),
        ("leaves", "<=", "2031-05-17", [0, 1, 2]),
        ("leaves", ">", "2031-05-17", [3, 5]),
        ("leaves", "=", "2031-05-16", [0, 1]),
        ("leaves", "<", "2031-05-16T23:15", [0]),
        ("leaves", ">=", "18:30", [1, 3]),
        ("leaves", "<=", "6:30 am", [0, 5]),
        ("leaves", "between", ["22:00", "06:00"], [1, 5]),
        ("leaves", "in", ["Sat", "sunday"], [2, 3]),
        ("leaves", "not in", ["Sat", "Sun"], [0, 1, 5]),
        ("leaves", "between", ["Sun", "Tue"], [3, 5]),
        ("leaves", "<=", "min+24", [0, 1]),
        ("opens", "<", "12pm", [0, 2, 4]),
        ("opens", "<=", 11.5, [0, 2, 4]),
    ],
)
def test_a_test_passes_the_right_rows(column, op, value, rows):
    assert matches(where(column, op, value)) == rows


def test_and_or():
    cheap_red = {"all": [where("line", "=", "Red"), where("fare", "<", 120)]}
    assert matches({"any": [cheap_red, where("hours", "<", 4)]}, where("bags", ">", 0)) == [0, 4]


def test_relative_values_come_from_the_rows_that_meet_the_rest():
    assert matches(where("fare", "<=", "min+20%"), where("hours", "<=", 7)) == [1, 2]


@pytest.mark.parametrize(
    ("op", "of", "test", "rows"),
    [
        ("sum", ["fare", "Bags"], ("=", 130), [0]),
        ("sum", ["bags", 0.2], ("<=", 0.3), [1, 2, 3, 5]),
        ("difference", [200, "fare"], (">=", 100), [0, 5]),
        ("distance", ["fare", "105"], ("<=", 5), [0, 1]),
        ("product", ["fare", "hours"], ("=", 600), [3]),
        ("ratio", ["fare", "bags"], (">", 0), [0, 5]),
        ("min", ["bags", "hours"], ("=", 9), [0]),
        ("max", ["bags", "hours"], ("<", 6), [2, 3]),
        ("sum", ["leaves", "hours"], ("=", "Sat"), [1, 2]),
        ("sum", ["opens", "hours"], ("=", "05:00"), [1]),
        ("difference", ["leaves", "opens"], ("=", 0.5), [0, 2, 3]),
        ("difference", ["leaves", "2031-05-17"], ("between", [0, 24]), [2]),
        ("difference", ["leaves", 1], ("=", "11:00"), [2]),
        ("distance", ["leaves", "12:30"], ("<=", 6), [0, 2, 3]),
    ],
)
def test_derived_columns(op, of, test, rows):
    assert matches(where("x", *test), derive=[{"name": "x", "op": op, "of": of}]) == rows


def test_a_count_of_conditions_and_an_amount_that_applies_only_to_some_rows():
    perks = [where("line", "=", "Red"), where("notes", "contains", "wifi")]
    derive = [{"name": "perks", "count": perks}]
    assert matches(where("perks", "=", 1), derive=derive) == [1, 2]
    derive = [
        {"name": "red", "count": perks[:1]},
        {"name": "toll", "op": "product", "of": ["red", "50"]},
        {"name": "cost", "op": "sum", "of": ["fare", "toll"], "default": "0"},
    ]
    assert matches(where("cost", "<", 150), derive=derive) == [1, 4, 5]


def test_a_curve_is_flat_past_its_ends_and_lowest_where_missing():
    curve = {"column": "fare", "points": [[120, 10], [100, 2], [200, -6]]}
    assert totals(curves=[curve]) == {5: 2, 0: 2, 1: 6, 2: 9, 3: -6, 4: -6}


def test_a_curve_under_a_condition_and_on_the_clock():
    curve = {"column": "leaves", "points": [["06:00", 12], ["18:00", 0]]}
    red = curve | {"when": where("line", "=", "Red")}
    assert totals(curves=[red]) == {0: 11.5, 2: 6, 1: 0, 3: 0, 4: 0, 5: 0}


def test_a_narrow_pool_does_not_turn_a_slope_round():
    curve = {"column": "fare", "points": [["max", 0], [115, 10]]}
    points = totals(require=[where("fare", "<=", 110)], curves=[curve])
    assert points[5] == points[1] == 10


def test_bonuses_add_up_and_keep_their_labels_apart():
    bonuses = [
        {"label": "nice", "when": [where("line", "=", "Red"), where("bags", "=", 0)], "points": 5},
        {"label": "nice", "when": [where("fare", ">", 120)], "points": -2},
        {"label": None, "when": [where("hours", "=", 5)], "points": 0.5},
    ]
    first = scored(apply(TRIPS, {"bonuses": bonuses, "curves": None}))[0]
    terms = {"nice": 5, "nice′": -2, "hours is 5": 0.5}
    assert (first.row, first.total, first.terms, first.unmet) == (2, 3.5, terms, [])


def test_levels_that_differ_only_in_case_match_together():
    assert matches(where("a", "=", "red"), table=make(a=["Red", "red", "tan"])) == [0, 1]


def test_requirements_that_read_alike_both_hold():
    table = make(a=["x", "y", "x or y"])
    assert matches(where("a", "=", "x or y"), where("a", "in", ["x", "y"]), table=table) == []


def test_text_that_says_it_is_missing_is_missing():
    assert matches(where("a", "present"), table=make(a__text=["N/A", "dry", None])) == [1]


@pytest.mark.parametrize("kind", ["text", "category"])
def test_a_blank_cell_lacks_a_word_except_in_version_1(kind):
    table = make(**{f"a__{kind}": [None, "dry", "damp"]})
    assert matches(where("a", "lacks", "damp"), table=table) == [0, 1]
    assert matches(where("a", "lacks", "damp"), table=table, version=1) == [1]


def test_a_value_may_have_another_unit_than_its_column():
    table = read_table([{"disk": f"{size} GB"} for size in (256, 512, 2000)])
    assert matches(where("disk", ">=", "1 TB"), table=table) == [2]


def test_every_error_is_reported_at_once():
    rubric = {
        "derive": [{"name": "x", "op": "sum", "of": ["far", 1]}],
        "require": [where("x", "<", 1), {"any": [where("line", "=", "Bleu"), where("z", "<", 1)]}],
        "curves": [{"column": "notes", "points": [[0, 0], [1, 1]]}],
    }
    with pytest.raises(BadInput) as caught:
        parse_rubric(rubric, TRIPS)
    places = re.findall(r"\w+\[\d\]", str(caught.value))
    assert places == ["derive[0]", "require[1]", "require[1]", "curves[0]"]
    with pytest.raises(BadInput, match=r"(?s)require\[0\].colum .*bonuses\[0\]: it needs"):
        parse_rubric({"require": [{"colum": "fare"}], "bonuses": [{"points": 1}]}, TRIPS)


def test_in_plain_words():
    rubric = {
        "derive": [{"name": "cost", "op": "sum", "of": ["fare", "bags"]}],
        "require": [{"any": [where("cost", "<=", "min+20%"), where("notes", "contains", "bus")]}],
        "priorities": [{"column": "cost", "best": "lowest", "within": "5%"}],
        "curves": [{"label": "Quick", "column": "hours", "points": [[2, 10], [9, 0]]}],
        "bonuses": [{"when": [where("fare", "between", [0, 25000])], "points": -3}],
    }
    assert apply(TRIPS, rubric).detail["plain"] == [
        "cost is fare + bags.",
        "Must: cost is at most the lowest + 20% or notes mentions “bus”.",
        "Priority 1: the lowest cost, give or take 5%.",
        "Quick: hours earns 10 points at 2, 0 at 9.",
        "-3 points if fare is between 0 and 25,000.",
    ]


def nested(depth):
    return {"any": [nested(depth - 1)]} if depth else where("fare", "<", 1)


@pytest.mark.parametrize(
    ("rubric", "message"),
    [
        ({}, "no requirement, priority, curve or bonus"),
        ({"requires": []}, "requires is not a key here. Did you mean 'require'"),
        ({"require": [where("fair", "<", 1)]}, r"require\[0\]: 'fair'.*mean 'fare'.*'bags'"),
        ({"require": [where("line", "=", "Bleu")]}, "level of 'line'. Did you mean 'Blue'.*'Red'"),
        ({"require": [where("line", "<", 1)]}, "'line' holds no numbers"),
        ({"require": [where("fare", "like", 1)]}, "'like' is not an op.*'between'"),
        ({"require": [where("fare", "<", "cheap")]}, "plain number.*not 'cheap'"),
        ({"require": [where("fare", "<", "nan")]}, "not 'nan'"),
        ({"require": [where("fare", "between", 1)]}, r"takes \[low, high\]"),
        ({"require": [where("fare", "<")]}, "takes a value"),
        ({"require": [where("fare", "missing", False)]}, "takes the value null"),
        ({"require": [where("notes", "contains", "")]}, "empty"),
        ({"require": [where("leaves", "<", 5)]}, "takes '2031-05-17'"),
        ({"require": [where("leaves", "in", ["Sat", "10:00"])]}, "cannot be mixed"),
        ({"require": [where("opens", "<", "Sat")]}, "time of day"),
        ({"require": [where("leaves", "<", "min+5%")]}, "hours, not a percentage"),
        ({"require": [{"any": []}]}, "a condition has either"),
        ({"require": [nested(7)]}, "nested too deeply"),
        ({"require": [nested(400)]}, "not plain JSON"),
        ({"require": [nested(0)] * 41}, "41 entries, and the limit is 40"),
        ({"require": [nested(0)] * 10_000}, "longer than 50,000 bytes"),
        ({"require": [{"ask": "Clean?"}]}, '"of" the columns'),
        ({"require": [{"ask": "Clean?", "of": "note"}]}, "Did you mean 'notes'"),
        ({"require": [{"ask": "Clean?", "of": "notes", "value": "no"}]}, 'pass in "accept"'),
        ({"require": [{"ask": "Clean?", "of": "notes", "accept": "maybe"}]}, "yes, no, not stated"),
        ({"require": [{"ask": f"{n}?", "of": "notes"} for n in range(13)]}, "at most 12"),
        ({"derive": [{"name": "x", "of": ["fare", 1]}]}, 'either "op", "ask" or "count"'),
        ({"priorities": [{"column": "fare"}]}, r'priorities\[0\]: it needs "best"'),
        ({"priorities": [{"column": "fare", "best": "cheap"}]}, "one of: lowest, highest"),
        ({"priorities": [{"column": "fare", "best": "lowest", "within": -1}]}, "negative"),
        ({"curves": [{"column": "fare", "points": [[1, 2]]}]}, r"curves\[0\].points"),
        ({"bonuses": [{"when": [nested(0), {}], "points": 1}]}, r"bonuses\[0\]: a condition has"),
        ({"bonuses": [{"when": [], "points": 1}]}, "needs a test"),
        ({"derive": [{"name": "fare", "op": "sum", "of": ["bags", 1]}]}, "name of its own"),
        ({"derive": [{"name": "x", "op": "sum", "of": ["x", 1]}]}, "'x' is not a column"),
        ({"derive": [{"name": "x", "op": "sum", "of": [2, 1]}]}, "names no column"),
        ({"derive": [{"name": "x", "op": "pow", "of": ["fare", 2]}]}, "one of: sum, difference"),
    ],
)
def test_errors_name_the_place_and_the_cure(rubric, message):
    with pytest.raises(BadInput, match=message):
        parse_rubric(rubric, TRIPS)


@pytest.mark.parametrize("kind", ["text", "category"])
@pytest.mark.parametrize(
    ("wanted", "cell"),
    [
        ("wi-fi", "Wi\u2011Fi"),
        ("men's", "Men\u2019s"),
        ("Men\u2019s", "men's"),
        ("old town", "Old\xa0 Town"),
        ("Café", "cafe\u0301"),
        ("cafe\u0301", "CAFÉ"),
    ],
)
def test_text_that_looks_the_same_matches(kind, wanted, cell):
    table = make(**{f"tags__{kind}": ["other", cell, wanted]})
    assert matches(where("tags", "contains", wanted), table=table) == [1, 2]
    assert matches(where("tags", "lacks", wanted), table=table) == [0]
    if kind == "text":
        assert matches(where("tags", "=", wanted), table=table) == [1, 2]


def test_every_character_is_searched_for_as_itself():
    chars = [chr(code) for code in range(128) if chr(code).strip() and not chr(code).isupper()]
    table = make(tags__text=[f"a{char}b" for char in chars])
    for row, char in enumerate(chars):
        assert matches(where("tags", "contains", f"a{char}b"), table=table) == [row]


@pytest.mark.parametrize("text", ["é-' " * 78, "- " * 245, "'" * 490])
def test_the_longest_list_of_texts_can_be_searched_for(text):
    texts = [f"{n} {text}" for n in range(100)]
    assert matches(where("tags", "in", texts), table=make(tags__text=["a", texts[7]])) == [1]


@pytest.mark.parametrize(
    "cells",
    [
        ["950,50 €", "1.250 €", "1.600 €"],
        ["0,95 kg", "1,25 kg", "1,6 kg"],
        ["0.95 kg", "1.25 kg", "1.6 kg"],
    ],
)
def test_a_point_in_a_value_is_read_as_suits_the_column(cells):
    table = read_table([{"x": cell} for cell in cells])
    assert matches(where("x", "<=", "1.400"), table=table) == [0, 1]
    derive = [{"name": "y", "op": "sum", "of": ["x", "0"]}]
    assert matches(where("y", "<=", "1.400"), table=table, derive=derive) == [0, 1]
