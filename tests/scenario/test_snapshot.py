import json
import pickle
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from listen_async.errors import BadInput
from listen_async.scenario import snapshot
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Problem, Ranking, Scenario
from listen_async.tables.table import Column, Table

RENT = Column(
    "rent", "number", pa.array(["€9", "", "€7"]), np.array([9, np.nan, 7]), 1,
    unit="€", about="a month", better="lower",
)  # fmt: skip
SIDE = Column(
    "side", "category", pa.array(["N", "S", ""]), None, 1, ("N", "S"), np.int32([0, 1, -1]),
    part_of="rent",
)  # fmt: skip


def make(rent=RENT, lines=(2, 3, 5), tiers=((2,), (0, 1)), utterance="Cheap.", persona="Agent."):
    table = Table((rent, SIDE), np.array(lines), ("Skipped a blank row.",))
    problem = Problem(table, utterance, persona, "Prose.")
    return Scenario("flats:p", problem, tiers and Ranking(tiers, 3), True, False, "Invented.")


def plain(thing):
    """Every field, so that one that is added and not stored fails the test."""
    if isinstance(thing, Scenario | Problem | Table | Column):
        return {field.name: plain(getattr(thing, field.name)) for field in fields(thing)}
    if isinstance(thing, tuple):
        return tuple(map(plain, thing))
    return thing.to_pylist() if isinstance(thing, pa.Array) else repr(thing)


@pytest.mark.parametrize("scenario", [make(), make(tiers=None)])
def test_a_snapshot_is_whole(tmp_path, scenario):
    snapshot.save(tmp_path / "new", scenario)
    loaded = snapshot.load(tmp_path / "new", scenario.name)
    assert plain(loaded) == plain(scenario)
    assert snapshot.fingerprint(loaded) == snapshot.fingerprint(scenario)
    assert loaded.problem.table.features.kernel.best([[-1, 0, 0]], [0]).tolist() == [2]
    assert plain(pickle.loads(pickle.dumps(loaded))) == plain(scenario)


def test_any_names_share_one_table_and_saving_again_writes_nothing(tmp_path):
    names = ["a:b", "A:B", "a/b", "../up", "con", "é" * 300]
    for name in names:
        snapshot.save(tmp_path, replace(make(), name=name))
    written = {path: path.stat().st_ino for path in tmp_path.iterdir()}
    assert len({path.name.lower() for path in written}) == len(names) + 1
    loaded = [snapshot.load(tmp_path, name) for name in names]
    assert [scenario.name for scenario in loaded] == names
    assert len({scenario.problem.table for scenario in loaded}) == 1
    snapshot.save(tmp_path, loaded[0])
    assert {path: path.stat().st_ino for path in tmp_path.iterdir()} == written


@pytest.mark.parametrize(
    ("other", "changed"),
    [
        (make(lines=(1, 2, 3), tiers=((2,), (1, 0))), set()),
        (make(replace(RENT, cells=pa.array(["x", "€9", "", "€7"], pa.large_string())[1:])), set()),
        (make(replace(RENT, values=np.array([9, 0, -np.nan, 0, 7])[::2])), set()),
        (make(replace(RENT, cells=pa.array(["€", "9", "€7"]))), {"table"}),
        (make(replace(RENT, values=np.array([9.0, 0, 7]))), {"table"}),
        (make(replace(RENT, kind="time")), {"table"}),
        (make(replace(RENT, about="a week")), {"prompt"}),
        (make(replace(RENT, better="higher")), {"prompt"}),
        (make(persona=""), {"prompt"}),
        (make(utterance="Dear."), {"utterance"}),
        (make(tiers=((2,), (0,), (1,))), {"ranking"}),
    ],
)
def test_a_fingerprint_names_what_changed(other, changed):
    before, after = snapshot.fingerprint(make()), snapshot.fingerprint(other)
    assert {key for key in before if before[key] != after[key]} == changed


def test_fingerprints_never_change():
    """Stored runs hold them, and would no longer resume."""
    assert snapshot.fingerprint(make()) == {
        "table": "9a0c4da85f89ee3d",
        "utterance": "6bc5e8d5ecd4178d",
        "ranking": "de8fbd0ee40067e7",
        "prompt": "6a99da2d6f43b681",
    }


@pytest.mark.parametrize("suffix", ["json", "arrow"])
@pytest.mark.parametrize("content", [b"", b"[]", None])
def test_a_damaged_snapshot_is_named(tmp_path, suffix, content):
    snapshot.save(tmp_path, make())
    [path] = tmp_path.glob(f"*.{suffix}")
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInput, match="missing or damaged"):
        snapshot.load(tmp_path, "flats:p")


def test_a_later_format_is_refused(tmp_path):
    snapshot.save(tmp_path, make())
    [path] = tmp_path.glob("*.json")
    path.write_text('{"version": 2}')
    with pytest.raises(BadInput, match="Upgrade"):
        snapshot.load(tmp_path, "flats:p")


def test_tags_and_ceiling_are_kept_and_change_no_fingerprint(tmp_path):
    (plain,) = load_scenarios("flats:soft")
    snapshot.save(tmp_path, tagged := replace(plain, tags=("tiers", "dates"), ceiling=0.25))
    loaded = snapshot.load(tmp_path, plain.name)
    assert (loaded.tags, loaded.ceiling) == (("tiers", "dates"), 0.25)
    assert snapshot.fingerprint(tagged) == snapshot.fingerprint(plain)


def test_unread_cells_and_ambiguity_are_kept(tmp_path):
    scenario = make(replace(RENT, missing=0, unread=np.array([1]), ambiguity="Which currency?"))
    snapshot.save(tmp_path, make())
    snapshot.save(tmp_path, scenario)
    assert plain(snapshot.load(tmp_path, scenario.name)) == plain(scenario)
    assert snapshot.fingerprint(scenario) == snapshot.fingerprint(make())


@pytest.mark.parametrize("suffix", ["json", "arrow"])
def test_saving_again_restores_a_damaged_snapshot(tmp_path, suffix):
    snapshot.save(tmp_path, make())
    [path] = tmp_path.glob(f"*.{suffix}")
    whole = path.read_bytes()
    altered = whole.replace("€9".encode(), "€8".encode()).replace(b"Cheap", b"Cheep")
    for damaged in (b"", whole[:-9], altered):
        assert damaged != whole
        path.write_bytes(damaged)
        snapshot.save(tmp_path, make())
        assert path.read_bytes() == whole


def test_a_released_snapshot_opens_and_is_saved_under_the_same_name(tmp_path):
    stored = Path(__file__).parents[1] / "store/version-1/run/scenarios"
    for path in stored.glob("*.json"):
        snapshot.save(tmp_path, snapshot.load(stored, json.loads(path.read_bytes())["name"]))
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in stored.iterdir()}
