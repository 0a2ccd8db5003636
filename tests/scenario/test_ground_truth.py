import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from listen_async import BadInput, bench, latency
from listen_async.scenario.load import load_scenarios

ROWS = [
    "A1,900,North,Dogs welcome",
    "007,1200,South,No pets",
    '"Elm, 4",1500,North,No pets',
    "b2,700,South,No pets",
    "C3,900,North,No pets",
]
HEAD = 'table = "homes.csv"\nid = "Ref"\n'
CHEAP = {"priorities": [{"column": "rent", "best": "lowest"}]}
DOGS = {"require": [{"ask": "Are dogs allowed?", "of": ["notes"]}]}


@pytest.fixture
def homes(write):
    def homes(rows=ROWS):
        write("\n".join(["Ref,rent,district,notes", *rows]), "homes.csv")

    homes()
    return homes


@pytest.fixture
def load(write, homes):
    """Loads a file of preferences, and keeps what was said of it in `load.notes`."""

    def load(content, name="wishes.csv", head=HEAD):
        write("", name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_scenarios(write(f'{head}preferences = "{name}"'), load.notes.append)

    load.notes = []
    return load


def jsonl(*records):
    return "\n".join(map(json.dumps, records))


def test_ids_follow_their_rows_when_the_table_is_sorted(write, homes):
    path = write(HEAD + 'preferences.p = {text = "", ranking = ["B2", [7, "Elm, 4"]]}')
    assert load_scenarios(path)[0].ranking.tiers == ((3,), (1, 2))
    homes(ROWS[::-1])
    assert load_scenarios(path)[0].ranking.tiers == ((1,), (3, 2))


@pytest.mark.parametrize("hidden", ['keep = ["rent", "notes"]', "columns.Ref.skip = true"])
def test_the_id_column_need_not_be_kept(write, homes, hidden):
    [one] = load_scenarios(write(f'{HEAD}{hidden}\npreferences.p = {{text = "", ranking = "C3"}}'))
    assert one.ranking.tiers == ((4,),)
    assert "Ref" not in one.problem.table.row(0)


def test_an_id_on_two_rows_is_refused(load, homes):
    homes([*ROWS, "C3,1,North,No pets"])
    with pytest.raises(BadInput, match=r"line 2: .* 'C3', .* both line 6 and line 7"):
        load("text,ranking\nCheap,C3")


@pytest.mark.parametrize(
    "cell",
    [
        "b2 > A1 = C3",
        "b2,A1=C3",
        "B2; a1=c3;",
        "b2 | A1=C3",
        "b2\nA1 = C3",
        "['b2', ['A1', 'C3']]",
        '[""b2"", [""A1"", ""C3""]]',
    ],
)
def test_ways_to_write_a_ranking_in_a_cell(load, cell):
    assert load(f'text,ranking\nCheap,"{cell}"')[0].ranking.tiers == ((3,), (0, 4))


CLEAN = 'name,text,ranking,tags,strict\na,"Café, near",b2 > A1 = C3,"x, y",yes\nb,Big,"Elm, 4",,\n'
UNTIDY = (
    "Our wishes;;;;\r\n;;;;\r\nName;TEXT;Ranking ;Tags;Strict\r\n"
    "a;Café, near;b2 > A1 = C3;X|y;TRUE\r\n;;;;\r\nb; Big ;Elm, 4;;\r\n"
)
RECORDS = [
    {"name": "a", "text": "Café, near", "ranking": ["b2", ["A1", "C3"]]}
    | {"tags": ["x", "y"], "strict": True},
    {"name": "b", "text": "Big", "ranking": "Elm, 4", "tags": None, "rule": None},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w.csv", CLEAN),
        ("w.csv", UNTIDY.encode("utf-8-sig")),
        ("w.txt", UNTIDY.replace(";", "\t").encode("utf-16")),
        ("w.jsonl", "\ufeff" + jsonl(*RECORDS).replace("\n", "\r\n\r\n")),
        ("w.json", json.dumps(RECORDS, indent=2)),
    ],
    ids=["clean", "untidy", "utf-16", "lines", "list"],
)
def test_a_file_as_people_save_it(load, name, content):
    assert [
        (s.name, s.problem.utterance, s.ranking.tiers, s.tags, s.strict)
        for s in load(content, name)
    ] == [
        ("mine:a", "Café, near", ((3,), (0, 4)), ("x", "y"), True),
        ("mine:b", "Big", ((2,),), (), None),
    ]


def test_hundreds_without_names_keep_their_names_when_sorted(load):
    lines = [f"I would like the one numbered {n},{['A1', 'b2'][n % 2]}" for n in range(600)]
    first, second = (
        {s.name: s.ranking for s in load("\n".join(["text,ranking", *some]))}
        for some in (lines, lines[::-1])
    )
    assert len(first) == 600
    assert first == second


def test_raters_give_a_consensus_and_a_ceiling(load, write):
    [lines] = load("name,text,rater,ranking\np,Cheap,x,A1 > b2\np,,y,A1 > C3\np,Cheap,z,b2 > A1")
    raters = '{x = ["A1", "b2"], y = "A1 > C3", z = ["b2", "A1"]}'
    [entry] = load_scenarios(write(f'{HEAD}preferences.p = {{text = "", raters = {raters}}}'))
    for scenario in lines, entry:
        assert scenario.ranking.tiers == ((0,), (3,), (4,))
        # A1 is first without x, and ties with b2 without y. Without z, b2 ties for second.
        assert scenario.ceiling == pytest.approx((1 + 1.5 + 2.5) / 3 / 5)


def test_a_first_choice_that_no_other_rater_ranked_counts_as_unranked(load):
    [split] = load("text,rater,ranking\nCheap,1,A1\nCheap,2,b2")
    assert (split.ranking.tiers, split.ceiling) == (((0, 3),), 3.5 / 5)
    assert load("text,rater,ranking\nCheap,1,A1")[0].ceiling is None


def test_a_rule_ranks_the_rows_that_meet_it(load, write):
    rule = CHEAP | {"require": [{"column": "district", "op": "=", "value": "North"}]}
    write(json.dumps({"version": 2} | rule), "north.json")
    records = ({"name": n, "text": "t", "rule": r} for n, r in enumerate([rule, "north.json"]))
    cell = json.dumps(rule).replace('"', '""')
    for scenario in *load(jsonl(*records), "w.jsonl"), *load(f'text,rule\nt,"{cell}"'):
        assert (scenario.ranking.tiers, scenario.synthetic) == (((0, 4), (2,)), True)


def test_a_rule_keeps_a_tie_whole_and_may_test_a_skipped_column(load, homes):
    homes([f"R{n},{100 + min(n, 10) + (n > 29)},North,x" for n in range(40)])
    [one] = load(jsonl({"text": "t", "rule": CHEAP}), "w.jsonl", HEAD + "columns.rent.skip=true\n")
    assert one.ranking.tiers == (*((n,) for n in range(10)), tuple(range(10, 30)))


def test_a_rule_that_asks_needs_its_readings(load):
    readings = [
        {"ask": "Are dogs allowed?", "cells": {"notes": cell}, "answer": answer}
        for cell, answer in [("Dogs welcome", "yes"), ("No pets", "no")]
    ]
    [one] = load(jsonl({"text": "t", "rule": DOGS | {"readings": readings}}), "w.jsonl")
    assert one.ranking.tiers == ((0,),)
    with pytest.raises(BadInput, match=r"line 1: the rule asks .* 4 rows, first on line 3"):
        load(jsonl({"text": "t", "rule": DOGS | {"readings": readings[:1]}}), "w.jsonl")


def test_a_rule_over_an_unread_cell_is_refused(load, homes):
    homes([*(f"R{n},{100 + n},North,x" for n in range(40)), "Z,ask the agent,North,x"])
    with pytest.raises(BadInput, match=r"'rent', .* line 42 .*ask the agent"):
        load(jsonl({"text": "t", "rule": CHEAP}), "w.jsonl")


NONE = {"require": [{"column": "rent", "op": "<", "value": 1}]}
OK = '{"text": "t", "ranking": "A1"}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,ranking\nCheap,A1\nBig,C33", "csv, line 3: .*'C33', .* 'Ref'. Did you mean 'C3'"),
        ("text,ranking\nCheap,A1 > a1", "line 2: .* more than once"),
        ("text,ranking\nCheap,[A1", "line 2: .* not a valid list"),
        ("name,text,ranking\na,Big,b2\nb,,A1", "line 3: there is no `text`"),
        ("text,ranking\ncheap, quiet,14 Alder Row\nview,2 Quay Steps", "quotes around a cell"),
        ("wish,ranking\nCheap,A1", "no `text`, only 'wish', 'ranking'"),
        ("text,rankng\nCheap,A1", "no preference with a ranking.*Did you mean 'ranking'"),
        ("text,ranking\nCheap,A1\nCheap,b2", "line 3: .* line 2 already"),
        ("text,rater,ranking\nCheap,x,A1\nCheap,X,b2", "line 3: 'X' has ranked this already"),
        ("text,rater,ranking\nCheap,,A1\nCheap,x,b2", "line 3: .* needs a rater's name"),
        ("name,text,rater,ranking\np,Cheap,x,A1\np,Big,y,b2", "line 3: 'p' has other text"),
        ("text,ranking,strict\nCheap,A1,maybe", "line 2: `strict` must be true or false"),
        ("text,ranking,rule\nCheap,A1,r.json", "line 2: .* both a ranking and a rule"),
        ("text,rule\nCheap,gone.json", "line 2: the rule: Cannot read .*gone.json"),
        ("text,rule\nCheap,lowest rent", "line 2: the rule must be a rubric"),
        (OK + '\n{"text": ', "jsonl, line 3: it is not valid JSON"),
        (OK + "4", "line 2: it must be an object"),
        (OK + '{"text": "u", "ranking": [1.5]}', r"line 2: `ranking\[0\]` must be"),
        (jsonl({"text": "t", "rule": NONE}), "line 1: .* no row meets"),
        (jsonl({"text": "t", "rule": {}}), "line 1: the rule"),
        (jsonl({"text": "t", "rule": CHEAP}).replace("rent", "rnet"), "(?s)line 1: .*'rent'"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(load, content, message):
    with pytest.raises(BadInput, match=message):
        load(content, "w.jsonl" if content.startswith("{") else "w.csv")


def test_without_an_id_column(load, homes):
    head = 'table = "homes.csv"\n'
    assert load('text,ranking\nCheap,"3, 0"', head=head)[0].ranking.tiers == ((3,), (0,))
    assert any("count rows from 0" in note for note in load.notes)
    with pytest.raises(BadInput, match='add `id = "COLUMN"`'):
        load("text,ranking\nCheap,A1", head=head)
    homes([f"R{n},1,North,x" for n in range(1300)])
    with pytest.raises(BadInput, match="one row or several"):
        load('text,ranking\nCheap,"1,234"', head=head)


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    file=st.sampled_from([(CLEAN, "w.csv"), (jsonl(*RECORDS), "w.jsonl")]),
    start=st.integers(0, 130),
    length=st.integers(0, 6),
    piece=st.sampled_from([*"[]{}\"'=>,;:\\\n\0", "", "-1", "1e999", "null", "²", "\\ud800"]),
)
def test_a_mangled_file_loads_or_is_refused(load, file, start, length, piece):
    text, name = file
    with contextlib.suppress(BadInput):
        for scenario in load(text[:start] + piece + text[start + length :], name):
            assert set(scenario.ranking.ranks) <= set(range(len(ROWS)))


def test_bench_says_what_it_skipped(load, tmp_path):
    load("name,text,ranking,remark\na,Cheap,b2,\nb,Big,,later")
    path = tmp_path / "mine.toml"
    result = bench(scenarios=path, algorithms="random", replicates=1, out=tmp_path / "run")
    assert "Skipped 1 preference with no ranking: mine:b." in " ".join(result.notes)
    assert "'remark' is not a known column" in " ".join(result.notes)


@pytest.mark.parametrize("command", [bench, latency])
def test_a_dict_is_not_a_scenario(command, tmp_path):
    with pytest.raises(BadInput, match="not a dict"):
        command(scenarios={"table": "homes.csv"}, models="simulated", out=tmp_path / "run")


def test_a_built_in_scenario_loads_without_rubric_or_chardet():
    code = (
        "import sys; from listen_async.scenario.load import load_scenarios as load;"
        "load('flats'); load('suite:plans');"
        "assert not {'listen_async.rubric', 'chardet'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
