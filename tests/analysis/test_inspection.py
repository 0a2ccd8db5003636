import csv
import json
import re

import pytest

from listen_async.analysis.inspection import inspect, inspect_each
from listen_async.errors import BadInput
from listen_async.scenario.load import load_scenarios
from tests.shared import SHARED, needs_shared


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "my flats.csv"
    path.write_text("rent,floor,side\n900,2,North\n,1,South\n700,2,North\n")
    return path


def test_a_table(table):
    found = json.loads(json.dumps(inspect(table, kinds={"side": "category"}).to_dict()))
    assert (found["rows"], found["preferences"]) == (3, [])
    rent, _, side = found["columns"]
    assert [rent[key] for key in ("kind", "min", "max", "missing")] == ["number", 700, 900, 1]
    assert (rent["examples"], rent["min_cell"]) == (["900", "700"], "700")
    assert (side["min"], side["levels"]) == (None, ["North", "South"])


def test_a_scenario():
    [strict] = inspect("flats:strict").to_dict()["preferences"]
    assert [strict[key] for key in ("name", "rows", "ranked")] == ["strict", 100, 15]
    assert 0 < strict["concordance_2se"] < strict["concordance"]
    with pytest.raises(BadInput, match="in its file"):
        inspect("flats", columns=["rent"])


@needs_shared
def test_advice_on_the_papers_scenarios(monkeypatch):
    monkeypatch.setenv("LISTEN_PAPER_DIR", str(SHARED / "paper"))
    preferences = [p for one in inspect_each("paper") for p in one.to_dict()["preferences"]]
    linear = [p["name"] for p in preferences if "Try utility" in p["advice"]]
    assert linear == ["Complicated", "SOFT"]
    assert [p["concordance"] for p in preferences if p["name"] == "BASE"] == [None] * 4
    with pytest.raises(BadInput, match="paper:exam"):
        inspect("paper")


def test_a_starter_reads_the_table_in_the_same_way(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    path = tmp_path / "elsewhere" / "start.toml"
    before = inspect(table.name, columns=["rent", "floor"], kinds={"Floor ": "category"})
    before.write_scenario("elsewhere/start.toml")
    assert inspect(path).to_dict()["columns"] == before.to_dict()["columns"]
    assert 'table = "../my flats.csv"' in path.read_text()

    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ =)", "", path.read_text()))
    [scenario] = load_scenarios(path)
    assert (scenario.name, scenario.problem.table["rent"].better) == ("start:mine", "lower")


def test_a_starter_escapes_any_header(tmp_path):
    headers = ['say "hi"', "a.b]", "back\\slash", "two\nlines", "del\x7f", "m² 🏠", "# x = 1"]
    with (tmp_path / "odd.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([headers, range(3, 10), range(13, 20)])
    before = inspect(tmp_path / "odd.csv")
    before.write_scenario(tmp_path / "odd.toml")
    assert inspect(tmp_path / "odd.toml").to_dict()["columns"] == before.to_dict()["columns"]


def test_a_starter_never_overwrites(table, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text("mine")
    with pytest.raises(BadInput, match="exists already"):
        inspect(table).write_scenario(path)
    assert path.read_text() == "mine"


def test_a_starter_needs_a_table_in_a_file(tmp_path):
    with pytest.raises(BadInput, match="Save the table"):
        inspect([{"rent": 900}, {"rent": 700}]).write_scenario(tmp_path / "mine.toml")
    with pytest.raises(BadInput, match="scenario already"):
        inspect("flats").write_scenario(tmp_path / "mine.toml")
