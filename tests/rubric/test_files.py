from pathlib import Path

import pytest

import listen_async
from listen_async.algorithms import Task
from listen_async.errors import BadInput
from listen_async.rubric.files import load_rubric, parse_rubric, save_rubric
from listen_async.scenario.scenario import Problem
from listen_async.tables.read import read_table
from tests.rubric.drive import TRIPS, drive, scored

HERE = Path(__file__).parent


def applied(path, table):
    return drive(Task(Problem(table, ""), top=3), None, start=load_rubric(path, table))[0]


def test_a_stored_version_1_rubric_keeps_its_meaning_and_is_saved_as_version_2(tmp_path):
    outcome = applied(HERE / "version-1.json", TRIPS)
    rows = [(one.row, one.total, one.unmet) for one in scored(outcome)]
    assert rows == [(2, 6, []), (1, -2.5, []), (0, 11.5, [])]
    save_rubric(tmp_path / "again.json", outcome.detail["rubric"])
    assert (tmp_path / "again.json").read_text().startswith('{\n  "version": 2,')
    assert applied(tmp_path / "again.json", TRIPS) == outcome


def test_the_example():
    examples = HERE.parents[1] / "examples"
    table = read_table(examples / "flats.csv")
    pick = applied(examples / "rubric.json", table).picks[-1]
    assert table.row(pick)["Address"] == "27 Linden Walk"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read"),
        ('{\n"version": 1,}', "not valid JSON.*line 2"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "must be a JSON object"),
        ('{"require": []}', 'add "version": 2'),
        ('{"version": 3, "novelty": 1}', "newer than this release"),
        ('{"version": 1, "require": [{"column": "x", "op": "present"}]}', r"r.json: require\[0\]"),
        ('{"version": 2, "readings": [{"ask": "A?"}]}', r"readings\[0\] must have"),
        ('{"version": 2, "readings": [{"ask": "A?", "cells": {}, "answer": 1}]}', "not a yes/no"),
    ],
    ids=range(9),
)
def test_a_bad_file(tmp_path, text, message):
    if text:
        (tmp_path / "r.json").write_text(text, encoding="utf-8-sig")
    with pytest.raises(BadInput, match=message):
        load_rubric(tmp_path / "r.json", TRIPS)


@pytest.mark.parametrize("seed", range(4))
def test_an_unread_cell_may_lie_past_the_end_of_a_relative_curve(seed):
    table = [{"speed": cell} for cell in ("5 GFLOPS", "very fast", "2 TFLOPS", "9 GFLOPS")]
    rubric = {"curves": [{"column": "speed", "points": [["min", 0], ["max", 10]]}]}
    unproven = listen_async.select(table, rubric=rubric, seed=seed)
    assert unproven.item == 2 and "very fast" in unproven.problems[0]
    ask = next(iter(parse_rubric(rubric, read_table(table)).answers)).ask
    for answer, pick in (3000, 1), (1999, 2):
        reading = {"ask": ask.question, "type": "number", "cells": table[1], "answer": answer}
        found = listen_async.select(table, rubric=rubric | {"readings": [reading]}, seed=seed)
        assert (found.item, found.problems) == (pick, [])
