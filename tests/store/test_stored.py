"""What users stored must open in every release. Add a folder for each new format; edit none."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import listen_async
from listen_async import BadInput
from listen_async.llm import transport
from listen_async.llm.cache import Cache
from listen_async.llm.recording import Recording
from listen_async.llm.request import Reply
from listen_async.study.transcript import transcript
from tests.running import ROOT, assert_folders_agree, bench, picks, rows

REPLAY = {"sweep": ROOT / "data/recorded.toml", "replay": "recorded.jsonl"}


@pytest.fixture
def stored():
    shutil.copytree(Path(__file__).with_name("version-1"), ".", dirs_exist_ok=True)


def replies(path):
    with closing(Cache(Path(path), pytest.fail)) as cache:
        return cache.get([key for key, *_ in cache.scan(b"")])


def test_a_run_folder_reports_and_extends(stored):
    before = rows("run")
    cells = listen_async.report("run").cells
    assert [(cell["algorithm"], cell["n"], cell["calls"]) for cell in cells] == [
        ("utility", 1, 3),
        ("tournament", 1, 3),
    ]
    assert bench(algorithms="random", out="run").complete
    assert [{name: row[name] for name in before[0]} for row in rows("run")[:2]] == before


def test_a_cache_and_a_recording_hold_the_same_replies(stored):
    with closing(Recording(Path("recording.jsonl"))) as recording:
        with closing(Cache(Path("new.sqlite"), pytest.fail)) as cache:
            assert recording.copy_to(cache) == 6
        kept = replies("cache.sqlite")
        assert kept == replies("new.sqlite") == recording.get(list(kept))
    assert all(isinstance(reply, Reply) and reply.input_tokens for reply in kept.values())
    assert {reply.text for reply in kept.values()} == {row["reply"] for row in rows("run", "calls")}


# Release 0.1.0 made this sample. Its run has one replicate of each cell, and one that the model
# failed. Its cache and its recording have two. top_p was not yet an axis.
OLD = {"algorithms": ["utility", "tournament", "random"], "models": "custom/judge", "top_p": 0.9}
OLD |= {"base_url": "http://127.0.0.1:32787/v1", "price": (1, 2)}


@pytest.fixture
def released():
    shutil.copytree(Path(__file__).with_name("version-1-top-p"), ".", dirs_exist_ok=True)


def test_a_released_run_extends_from_its_cache_and_equals_its_recording(released):
    # With an export in place of a client, a miss would be counted and nothing can be sent.
    extended = bench(**OLD, cache="cache.sqlite", out="run", export_requests="misses.jsonl")
    assert extended.complete and (extended.exported, extended.cached_calls) == (0, 6)
    assert_folders_agree("run")
    replayed = bench(**OLD, replay="recording.jsonl")
    assert replayed.complete and replayed.cached_calls == 12
    for kind, found in picks(replayed.out).items():
        assert set(found) <= set(picks("run")[kind])
    settings = [(cell["algorithm"], cell["top_p"], cell["n"]) for cell in extended.cells]
    assert {("utility", 0.9, 2), ("tournament", 0.9, 2), ("random", None, 2)} < set(settings)
    assert [row["failure"] for row in rows("run") if row["error"]] == ["model"]


def test_reading_a_released_run_changes_nothing_and_shows_its_prompts(released):
    before = {file: file.read_bytes() for file in Path("run").rglob("*.*")}
    assert {cell["top_p"] for cell in listen_async.report("run", out="r.html").cells} == {0.9, None}
    assert all(
        call["prompt"] for call in transcript(Path("run"), 0, algorithm="tournament")["calls"]
    )
    assert before == {file: file.read_bytes() for file in Path("run").rglob("*.*")}


def test_newer_formats_are_refused(stored):
    with closing(sqlite3.connect("cache.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    Path("new.jsonl").write_text(json.dumps({"format": "listen-async recording", "version": 99}))
    for option in {"cache": "cache.sqlite"}, {"replay": "new.jsonl"}:
        with pytest.raises(BadInput, match="version 99, which is newer"):
            bench(models="custom/any", **option)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_recorded_model_replays_to_its_picks_with_no_client(monkeypatch, line_end):
    """After a change to a prompt, run data/record.sh."""
    monkeypatch.delattr(transport.Http, "__init__")
    text = (ROOT / "data/recorded.jsonl").read_text("utf-8")
    Path("recorded.jsonl").write_text(text, "utf-8", newline=line_end)
    done = listen_async.bench(**REPLAY)
    assert done.complete and (done.calls, done.cached_calls) == (0, 18)
    columns, *recorded = csv.reader((ROOT / "data/recorded-picks.csv").read_text().splitlines())
    assert sorted([str(row[c]) for c in columns] for row in rows(done.out, "steps")) == recorded


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda lines: lines[::-1], "out of order"), (lambda lines: [*lines[:9], b"{\n"], "Line 11")],
)
def test_a_spoilt_recording_is_named(spoil, message):
    header, *lines = (ROOT / "data/recorded.jsonl").read_bytes().splitlines(keepends=True)
    Path("recorded.jsonl").write_bytes(b"".join([header, *spoil(lines)]))
    with pytest.raises(BadInput, match=message):
        listen_async.bench(**REPLAY)
