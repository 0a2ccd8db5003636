import subprocess
import sys
from collections import Counter

import pytest

from data.suite import build, jobs_text, rentals_text
from listen_async import BadInput, bench
from listen_async.scenario.load import SUITE, load_scenarios

KINDS = ["requirements", "tiers", "trade-offs", "negation", "arithmetic", "dates", "untidy", "text"]


@pytest.fixture(scope="module")
def suite():
    return load_scenarios("suite")


@pytest.fixture(scope="module")
def drawn():
    return {table.name: build.draw_rows(table) for table in build.TABLES}


@pytest.mark.parametrize("table", build.TABLES, ids=lambda table: table.name)
def test_what_ships_is_what_the_generator_gives(table, drawn):
    for name, content in build.files(table, drawn[table.name]).items():
        assert (build.FOLDER / name).read_bytes() == content.encode(), name


def test_the_loaded_answers_are_the_oracles(suite, drawn):
    expected = {
        f"suite:{table.name}:{preference.name}": (
            tuple(map(drawn[table.name].index, preference.answer(drawn[table.name]))),
        )
        for table in build.TABLES
        for preference in table.preferences
    }
    assert {scenario.name: scenario.ranking.tiers for scenario in suite} == expected


def test_the_oracle_imports_nothing_from_the_package():
    code = "import sys, data.suite.build; sys.exit('listen_async' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=build.FOLDER.parents[2], check=True)


def test_size_and_kinds(suite):
    sizes = [len(table) for table in {scenario.problem.table for scenario in suite}]
    assert (len(suite), len(sizes), min(sizes), max(sizes)) == (128, len(SUITE), 50, 5000)
    kinds = Counter(tag for scenario in suite for tag in scenario.tags)
    assert set(kinds) == set(KINDS)
    assert min(kinds.values()) >= 12


@pytest.mark.parametrize(
    ("table", "fact"), [("jobs", jobs_text.REMOTE), ("rentals", rentals_text.DOGS)]
)
def test_a_rare_fact_cannot_be_found_by_keywords(table, fact, drawn):
    true = {row for row in drawn[table] if fact.name in row.facts}
    found = set(filter(fact.mentioned, drawn[table]))
    assert 0.005 < len(true) / len(drawn[table]) < 0.015
    assert len(true - found) > len(true) / 4
    assert len(found - true) > 10 * len(true)


def test_ignoring_the_words_solves_at_most_a_tenth(suite, tmp_path):
    result = bench(scenarios="suite", algorithms="zscore", replicates=1, out=tmp_path / "run")
    answers = {scenario.name: scenario.ranking for scenario in suite}
    cells = result.to_dict()["cells"]
    solved = [c for c in cells if c["nar"] < 2 / answers[c["scenario"]].rows]
    assert len(cells) == len(suite)
    assert len(solved) <= len(suite) / 10
    assert any("not human taste" in note for note in result.notes)


def test_a_table_or_a_preference_can_be_named():
    assert len(load_scenarios("suite:plans")) == 16
    assert [s.name for s in load_scenarios("suite:plans:village")] == ["suite:plans:village"]
    with pytest.raises(BadInput, match=r"no table 'plan'.*Did you mean 'plans'"):
        load_scenarios("suite:plan")
