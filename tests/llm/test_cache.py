import json
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from listen_async import BadInput
from listen_async.llm import recording
from listen_async.llm.cache import Cache, locate
from listen_async.llm.request import Reply
from tests.provider import Provider
from tests.running import COMMAND, bench, flags, picks, rows, run, run_json

ONE_CALL = {"algorithms": "utility", "iterations": 1}


def export(path="replies.jsonl"):
    with closing(Cache(locate(None), pytest.fail)) as cache:
        recording.export(cache, Path(path))
    return path


def test_replicates_of_one_prompt_each_keep_their_own_reply(provider):
    provider.script = lambda request, n: json.dumps({"rent": n})
    first = bench(provider, **ONE_CALL, replicates=20)
    assert first.calls == 20 and len({request.prompt for request in provider.requests}) == 1
    assert len({request.body["seed"] for request in provider.requests}) == 20
    again = bench(provider, **ONE_CALL, replicates=20)
    assert (again.calls, again.cached_calls) == (0, 20) and picks(again.out) == picks(first.out)
    assert bench(provider, **ONE_CALL, replicates=30).calls == 10


def test_a_prompt_repeated_within_a_replicate_is_asked_again(provider):
    provider.script = lambda request, n: '{"rent": -1}'
    assert bench(provider, algorithms="utility", iterations=4, replicates=1).calls == 4


@pytest.mark.parametrize(
    "change",
    [
        {"models": "custom/other"},
        {"temperature": 0},
        {"seed": 1},
        {"top_p": 0.5},
        {"max_tokens": 900},
    ],
)
def test_what_can_change_a_reply_misses(provider, change):
    bench(provider)
    assert bench(provider, **change).cached_calls == 0


def test_another_address_misses(provider):
    bench(provider)
    with Provider() as other:
        assert bench(other).cached_calls == 0


def test_a_query_is_part_of_the_address_but_a_key_in_it_is_not(provider):
    queries = ["deployment=a&api-key=one", "deployment=b&api-key=one", "api-key=two&deployment=a"]
    assert [bench(provider, base_url=f"{provider.url}?{q}").calls for q in queries] == [6, 6, 0]


def test_another_cell_misses(provider):
    Path("s.toml").write_text('table = "t.csv"\n[preferences.p]\ntext = "Cheap."\nranking = [0]')
    for price, calls in (5, 2), (5, 0), (6, 2):
        Path("t.csv").write_text(f"name,price\nx,3\ny,{price}\n")
        assert bench(provider, scenarios="s.toml", algorithms="full-batch").calls == calls


def test_what_cannot_change_a_reply_hits(provider, monkeypatch):
    bench(provider, temperature=0)
    monkeypatch.setenv("LISTEN_API_KEY", "another-key")
    assert bench(provider, temperature=0.0, timeout=9, concurrency=3, rpm=50).calls == 0


def test_a_longer_tournament_reuses_the_rounds_of_a_shorter_one(provider):
    bench(provider, iterations=10, replicates=1)
    assert bench(provider, iterations=25, replicates=1).cached_calls == 9


def test_cells_that_share_a_request_pay_once(provider):
    provider.latency = 0.05
    run = bench(provider, iterations=[4, 6], replicates=3)
    assert run.calls == len(provider.requests) == 3 * (6 + 1)


def test_an_error_inside_a_200_is_never_cached(provider, hasty):
    provider.script = lambda request, n: "error in 200"
    assert not bench(provider, **ONE_CALL, replicates=1).complete
    provider.script = None
    assert bench(provider, **ONE_CALL, replicates=1).calls == 1


def test_a_reask_reaches_the_server_is_billed_and_is_replayed(provider):
    provider.script = lambda request, n: "I cannot decide." if n == 0 else None
    live = bench(provider, **ONE_CALL, replicates=1, price=(1e6, 0))
    assert "could not be used" in provider.requests[1].prompt
    assert (live.calls, live.cost_usd) == (2, provider.ledger.input)
    assert [(row["calls"], row["reasks"]) for row in rows(live.out)] == [(2, 1)]
    replayed = bench(provider, **ONE_CALL, replicates=1, replay=export())
    assert picks(replayed.out) == picks(live.out) and len(provider.requests) == 2


@pytest.mark.parametrize("out", ["failed", "elsewhere"])
def test_a_failed_replicate_stays_failed_and_replays_as_it_was(provider, out):
    provider.script = lambda request, n: "I cannot decide."
    failed = bench(provider, **ONE_CALL, out="failed")
    assert (failed.failed, failed.calls) == (2, 6)
    assert picks(bench(provider, **ONE_CALL, replay=export()).out) == picks("failed")
    provider.script = None
    assert bench(provider, **ONE_CALL, out=out).calls == 0
    assert [row["status"] for row in rows(out)] == ["failed"] * 2 and len(rows(out, "calls")) == 6


def test_replay_needs_no_address_key_or_socket(provider, monkeypatch):
    live = bench(provider, algorithms=["utility", "tournament"])
    lines = Path(export()).read_text().splitlines()
    assert lines == sorted(lines) and provider.url not in "".join(lines)
    monkeypatch.setattr(socket.socket, "connect", pytest.fail)
    options = {"models": "custom/judge", "replay": "replies.jsonl"}
    assert picks(bench(algorithms=["utility", "tournament"], **options).out) == picks(live.out)
    missed = bench(replicates=3, **options)
    assert missed.pending == 1 and "--record" in missed.problems[0]


def test_export_import_stats_and_clear(provider):
    provider.script = lambda request, n: "A private remark. FINAL A"
    bench(provider)
    assert run_json("cache", "export", "r.jsonl")["replies"] == 6
    assert run_json("cache", "stats")["models"] == {"custom/judge": 6}
    assert run_json("cache", "clear") == {"removed": 6}
    assert not any(b"private" in file.read_bytes() for file in Path("user-cache").iterdir())
    assert run_json("cache", "import", "r.jsonl", "--cache", "other.db")["replies"] == 6
    assert bench(provider, cache="other.db").calls == 0


def test_no_cache_leaves_nothing_behind(provider):
    first = bench(provider, cache=False)
    assert not Path("user-cache").exists() and not list(first.out.glob("*.sqlite*"))
    assert bench(provider, cache=False).calls == 6


def test_simulated_replies_are_not_cached():
    assert bench().calls == bench().calls == 6
    assert not Path("user-cache").exists()


def test_eight_processes_start_together_on_a_new_cache(provider):
    commands = ([*COMMAND, *flags(provider, replicates=20, out=n, seed=n % 4)] for n in range(8))
    started = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait(120) for process in started] == [0] * 8
    assert run_json("cache", "stats")["replies"] == 4 * 20 * 3


@pytest.mark.parametrize("damage", ["a page", "the end", "part of the last page"])
def test_a_damaged_cache_is_named_and_its_sound_replies_kept(damage):
    path, keys, warnings = Path("c.db"), [n.to_bytes(32) for n in range(1, 5001)], []
    with closing(Cache(path, pytest.fail)) as cache:
        for key in keys:
            cache.put(key, Reply(key.hex()))
    with path.open("r+b") as file:
        if damage == "a page":
            file.seek(4096 * 40)
            file.write(b"\xff" * 4096)
        else:
            file.truncate(path.stat().st_size - (16384 * 2 if damage == "the end" else 12288))
    with closing(Cache(path, warnings.append)) as cache:
        found = cache.get(keys)
    assert 4500 < len(found) < 5000 and all(found[key].text == key.hex() for key in found)
    if damage == "part of the last page":  # some builds of SQLite leave this to our checksums
        assert warnings and all("damaged" in warning for warning in warnings)
        return
    assert len(warnings) == 1 and "c.db was damaged" in warnings[0]


def test_a_file_that_is_not_a_cache_is_left_alone(provider):
    Path("notes.txt").write_text("precious " * 100)
    with closing(sqlite3.connect("theirs.db")) as db:
        db.execute("CREATE TABLE theirs (x)")
    for name in "notes.txt", "theirs.db":
        before = Path(name).read_bytes()
        with pytest.raises(BadInput, match=name):
            bench(provider, cache=name)
        assert Path(name).read_bytes() == before
    assert "not overwritten" in run("cache", "export", "notes.txt", status=2).stderr


def test_a_reply_whose_bytes_have_changed_is_asked_again(provider):
    provider.script = lambda request, n: "FINAL A"
    first = bench(provider, cache="c.db")
    Path("c.db").write_bytes(Path("c.db").read_bytes().replace(b"FINAL A", b"FINAL B", 1))
    again = bench(provider, cache="c.db")
    assert again.calls == 1 and picks(again.out) == picks(first.out)
    assert any("damaged reply" in note for note in again.notes)


def test_a_cache_on_a_network_disk_keeps_no_write_ahead_log(provider, monkeypatch):
    modes = []
    for kinds in ("nfs",), ("",):  # with the second, every disk counts as one
        monkeypatch.setattr("listen_async.llm.cache._NETWORK_DISKS", kinds)
        assert bench(provider, cache="c.db").complete
        with closing(sqlite3.connect("c.db")) as db:
            modes += db.execute("PRAGMA journal_mode").fetchone()
    assert modes == ["wal", "delete"] and len(provider.requests) == 6
