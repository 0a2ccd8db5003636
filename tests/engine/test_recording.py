from pathlib import Path

import pytest

import listen_async
from listen_async import BadInput
from tests import judge
from tests.running import bench, flags, picks, run, run_json

FILE = Path("replies.jsonl")


def lines():
    return FILE.read_bytes().splitlines(keepends=True)[1:]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_recording_again_makes_no_call_and_changes_no_byte(provider, line_end):
    first = bench(provider, record=FILE, cache=False, out=None)
    FILE.write_bytes(before := FILE.read_bytes().replace(b"\n", line_end))
    again = bench(provider, record=FILE, cache=False, out=None)
    assert (first.calls, again.calls, again.cached_calls, len(lines())) == (6, 0, 6, 6)
    assert FILE.read_bytes() == before
    assert picks(bench(models="custom/judge", replay=FILE).out) == picks(again.out)


def test_new_replies_join_and_unused_ones_go(provider):
    bench(provider, record=FILE, replicates=2, out="run")
    two = lines()
    assert bench(provider, record=FILE, replicates=3, cache=False, out="run").calls == 3
    assert set(two) < set(lines()) and lines() == sorted(lines())
    bench(provider, record=FILE, replicates=1, out="run")
    assert len(lines()) == 3 and set(lines()) < set(two)


def test_a_live_run_does_not_take_replayed_rows_for_its_own(provider):
    bench(provider, record=FILE, cache=False, out=None)
    bench(models="custom/judge", replay=FILE, out="run")
    live = bench(provider, out="run")
    assert (live.calls, len(picks(live.out))) == (6, 3)
    assert any("from a recording" in note for note in live.notes)
    again = bench(provider, out="run", cache=False)
    assert again.calls == 0 and not any("from a recording" in note for note in again.notes)


def test_cached_replies_are_recorded_without_a_call(provider):
    bench(provider, out="run")
    assert bench(provider, record=FILE, out="run", workers=2).calls == 0 and len(lines()) == 6


def test_a_command_that_stops_short_drops_nothing(provider):
    bench(provider, record=FILE)
    before = lines()
    assert not bench(provider, record=FILE, seed=1, price=(1, 1), budget=0).complete
    assert bench(provider, record=FILE, seed=1, dry_run=True).estimate["calls"] == 6
    assert bench(provider, record=FILE, cache=False, dry_run=True).estimate["calls"] == 0
    assert lines() == before


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"models": "custom/other"}, "The model differs: it has custom/judge"),
        ({"temperature": 0.7}, "temperature is 0.7, and was 0.2"),
        ({"replicates": 3}, "The replicate count differs: it has 2 replicates"),
        ({"batch_size": 5}, "The prompt differs"),
        ({"seed": 4}, "seed"),
    ],
)
def test_a_miss_says_what_differs(provider, change, said, exported):
    bench(provider, temperature=0.2, record=None if exported else FILE)
    if exported:
        assert listen_async.export_cache(FILE) == 6
    missed = bench(**{"models": "custom/judge", "temperature": 0.2, "replay": FILE} | change)
    assert not missed.complete and said in missed.problems[0]


def test_a_recording_joins_a_cache(provider):
    bench(provider, record=FILE, cache=False)
    assert listen_async.import_cache(FILE, cache="other.db").replies == 6
    assert bench(provider, cache="other.db").calls == 0


def test_select_records_and_replays(provider):
    provider.script = judge.writing()
    given = {"model": "custom/judge", "cache": False}
    live = listen_async.select(judge.flats(), "Roomy", base_url=provider.url, record=FILE, **given)
    assert listen_async.select("flats.csv", "Roomy", replay=FILE, **given).item == live.item


def test_what_cannot_be_recorded_is_refused(provider):
    Path("notes.txt").write_text("precious")
    assert "not overwritten" in run(*flags(provider, record="notes.txt"), status=2).stderr
    for other in {"shard": "1/2"}, {"replay": FILE}:
        with pytest.raises(BadInput, match=r"do not go together|Cannot read"):
            bench(provider, record=FILE, **other)
    assert run_json(*flags(provider, record=FILE, replicates=1))["calls"] == 3


def test_a_function_never_gets_the_recorded_replies_of_another():
    def saying(words):
        async def model(prompt):
            return words[0]

        return model

    async def edited(prompt):
        return "FINAL B"

    def named(function):
        return listen_async.Model("python/model", function=function)

    assert bench(models=saying(["FINAL A"]), record=FILE).calls == 6
    before = lines()
    with pytest.raises(BadInput, match=r"no name.*python/model"):
        bench(models=saying(["FINAL B"]), record=FILE)
    with pytest.raises(BadInput, match="has changed"):
        bench(models=named(edited), record=FILE)
    assert bench(models=named(saying(["FINAL A"])), record=FILE).calls == 0
    assert bench(models=named(edited), replay=FILE).complete and lines() == before
