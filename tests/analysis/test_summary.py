import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from listen_async.analysis.settings import labels
from listen_async.analysis.summary import summarise
from listen_async.analysis.text import usage_rows
from listen_async.errors import BadInput
from listen_async.store.run import Run
from tests.analysis.folders import BEST, CHANCE, MISS, SOFT, WRONG, cell, folder, replicate
from tests.running import bench


def timed(*seconds, **fields):
    return [{"latency_s": value, **fields} for value in seconds]


def cells(*runs):
    return json.loads(json.dumps(summarise(runs).to_dict(), allow_nan=False))["cells"]


def assert_has(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_cell_is_summarised(tmp_path):
    usage = {"cost_usd": 0.5, "input_tokens": 10, "retries": 1, "queued_s": 2.0}
    run = folder(
        tmp_path,
        [replicate(0, 1, seconds=1.0, calls=timed(*range(1, 51)), **usage)],
        [
            replicate(1, WRONG, seconds=3.0, calls=timed(*range(51, 101)), **usage),
            replicate(2, failure="provider", error="rare", seconds=8.0, calls=[], **usage),
            *(replicate(n, failure="provider", error="common") for n in (3, 4)),
        ],
    )
    (found,) = cells(run)
    assert_has(found, n=2, failed=3, model_failed=0, nar=0.27, nar_2se=0.5, hit_rate=0.5)
    assert_has(found, best_rate=0, seconds=6, calls=102, retries=3, input_tokens=30, cost_usd=1.5)
    assert_has(found, queued_s=6, latency_p50_s=50, latency_p95_s=95, latency_p99_s=99)
    assert_has(found, error="common", simulated=False, algorithm="utility", batch_size=None)


def test_a_replicate_that_the_model_lost_is_a_pick_at_chance(tmp_path):
    shard = cell([0, "model", "model", "model", "provider"], cost_usd=1.0, seconds=2.0)
    summary = summarise([folder(tmp_path, shard)])
    for found in (summary.cells[0].to_dict(), summary.leaderboard[0].to_dict()):
        assert_has(found, nar=(BEST + 3 * CHANCE) / 4, hit_rate=1.09 / 4, best_rate=1.03 / 4)
        assert_has(found, n=1, failed=4, cost_usd=5, seconds=2.5)
    assert "No usable answer: 3 replicates, each scored as a pick at chance." in summary.notes
    assert "Provider faults: 1 replicate, left out of the scores." in summary.notes


def test_what_is_unknown_is_none(tmp_path):
    shard = [
        replicate(0, scenario="a:one", cost_usd=None),
        *cell([0, "model"], scenario="b:unranked"),
        replicate(0, scenario="c:failed", failure="provider"),
    ]
    bare = replace(SOFT, name="b:unranked", ranking=None)
    one, unranked, failed = cells(folder(tmp_path, shard, scenarios=[bare]))
    assert_has(one, nar=BEST, nar_2se=None, cost_usd=None)
    assert_has(unranked, n=1, nar=None, hit_rate=None)
    assert_has(failed, n=0, nar=None, seconds=None, latency_p50_s=None)


def test_equal_picks_have_exactly_no_spread(tmp_path):
    (found,) = cells(folder(tmp_path, cell([2] * 7)))
    assert (found["nar"], found["nar_2se"]) == (0.03, 0.0)


@pytest.mark.parametrize("shards", [[], [[]]])
def test_a_run_with_no_rows_has_no_cells(tmp_path, shards):
    summary = summarise([folder(tmp_path, *shards)])
    assert (summary.cells, summary.leaderboard, summary.verdict) == ([], [], None)


def test_independent_runs_are_more_evidence_in_any_order(tmp_path):
    a = folder(tmp_path / "a", cell([0, 0, 0, "model"], calls=timed(0.11), cost_usd=1.0))
    b = folder(tmp_path / "b", cell([0, WRONG, WRONG, 0], calls=timed(0.12), cost_usd=1.0))
    (found,) = cells(a, b)
    assert_has(found, n=7, failed=1, cost_usd=8, nar=(5 * BEST + 2 * MISS + CHANCE) / 8)
    assert cells(b, a) == [found]


def test_runs_that_only_repeat_each_other_do_not_narrow_the_error(tmp_path):
    a, b = (folder(tmp_path / str(s), cell([0, WRONG, 1], calls=timed(s))) for s in (1, 2))
    assert_has(cells(a, b)[0], n=6, nar_2se=cells(a)[0]["nar_2se"])


def test_copies_and_cached_replays_count_once_but_fresh_calls_do_not(provider):
    first, replayed = (bench(provider, replicates=4).out for _ in range(2))
    fresh = bench(provider, replicates=4, cache=False).out
    copy = shutil.copytree(first, first.with_name("a-copy"))
    assert cells(*map(Run, (replayed, copy, first))) == cells(Run(first))
    assert_has(cells(*map(Run, (replayed, first, fresh)))[0], n=8, calls=24, cached_calls=0)


def test_a_try_cut_short_is_dropped_only_where_its_replies_were_reused(tmp_path):
    cut = cell(["provider"] * 2, calls=timed(1), cost_usd=1.0)
    again = [
        replicate(0, calls=[*timed(1, cached=True), *timed(2)], cost_usd=2.0),
        replicate(1, calls=timed(3, 4), cost_usd=2.0),
    ]
    (found,) = cells(folder(tmp_path / "a", cut), folder(tmp_path / "b", again))
    assert_has(found, n=2, failed=1, cost_usd=5, nar=BEST)


def test_cached_latencies_stand_apart_and_fresh_ones_state_their_load(tmp_path):
    fresh = [{"latency_s": s, "ttft_s": s / 4, "in_flight": 8 * s} for s in (1, 2, 3)]
    cached = timed(50, 60, 70, 80, cached=True, ttft_s=9.0, in_flight=1)
    shard = [replicate(0, calls=fresh + cached), replicate(0, model="n", calls=cached)]
    run = folder(tmp_path, shard)
    mixed, replayed = cells(run)
    assert_has(mixed, latency_p50_s=2, latency_p99_s=3, ttft_p50_s=0.5, cached_latency_p50_s=60)
    assert_has(mixed, in_flight_p50=16, in_flight_max=24)
    assert_has(replayed, latency_p50_s=None, ttft_p50_s=None, in_flight_p50=None)
    _, mixed, replayed = usage_rows(summarise([run]).cells)
    assert {"2.00/3.00/3.00 at 16 in flight", "0.50"} < set(mixed) and "all cached" in replayed


def test_a_change_of_served_model_is_noted(tmp_path):
    shard = [replicate(n, calls=[{"served_model": f"v{n}"}]) for n in (1, 2)]
    shard += cell([0, 0], model="steady", calls=[{"served_model": "v1"}, {}])
    notes = summarise([folder(tmp_path, shard)]).notes
    assert notes[1:] == ["Mixed models: for m, the server answered as v1 and v2."]


def test_calls_without_a_result_are_left_out(tmp_path):
    """As when a resume is stopped while it takes failed replicates out of a shard."""
    orphans = [replicate(n, model=m, calls=timed(9)) for m in ("m", "gone") for n in (0, 2)]
    shard = [replicate(1, calls=timed(1)), *(one | {"results": []} for one in orphans)]
    assert cells(folder(tmp_path, shard))[0]["latency_p99_s"] == 1


def test_runs_that_mean_different_things_are_not_pooled(tmp_path):
    a = folder(tmp_path / "a", meaning={"seed": 0, "scenario x: table": "1"})
    b = folder(tmp_path / "b", meaning={"seed": 0, "scenario y: table": "2"})
    c = folder(tmp_path / "c", meaning={"seed": 0, "scenario x: table": "2"})
    assert cells(a, b) == []
    with pytest.raises(BadInput, match="scenario x: table"):
        summarise([a, b, c])


def test_a_damaged_shard_is_named(tmp_path):
    run = folder(tmp_path, [replicate(0)])
    (tmp_path / "calls/0.parquet").write_bytes(b"half a shard")
    with pytest.raises(BadInput, match=r"0\.parquet is damaged"):
        summarise([run])


def test_order_and_labels(tmp_path):
    shard = [
        replicate(0, algorithm="random", iterations=5),
        replicate(0, algorithm="tournament", iterations=5, batch_size=8, utterance=False),
        replicate(0, algorithm="tournament", iterations=5, batch_size=8, utterance=True),
        replicate(0, iterations=5, utterance=True, temperature=0.0),
        replicate(0, iterations=5, utterance=True),
    ]
    found = cells(folder(tmp_path, shard))
    assert labels(found) == [
        "utility, with utterance",
        "utility, with utterance, temp=0",
        "tournament, with utterance",
        "tournament, no utterance",
        "random",
    ]
    assert labels(found[2:3] + found[4:], without=["algorithm"]) == ["", ""]


def test_nothing_heavy_is_imported(tmp_path):
    folder(tmp_path, cell([0, "model"], error="x", calls=timed(1)) + cell([1, 2], model="n"))
    code = """if True:
        import pathlib, sys
        from listen_async.analysis.summary import Run, summarise
        assert summarise([Run(pathlib.Path(sys.argv[1]))]).overall
        print(*{"jinja2", "pandas", "pyarrow.acero", "reportlab", "scipy"} & set(sys.modules))
    """
    assert not subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip()


def test_of_a_run_and_its_replay_the_fresh_calls_are_kept(tmp_path):
    replay = folder(tmp_path / "a", cell([0], calls=timed(2, cached=True)))
    fresh = folder(tmp_path / "b", cell([0], calls=timed(2)))
    assert_has(cells(replay, fresh)[0], n=1, cached_calls=0, latency_p50_s=2)
