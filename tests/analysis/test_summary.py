import json
import subprocess
import sys

import pytest

from listen_async.analysis.labels import labels
from listen_async.analysis.summary import summarise
from listen_async.errors import BadInput
from tests.analysis.folders import folder, replicate


def timed(*seconds):
    return [{"latency_s": value} for value in seconds]


def test_a_cell_is_summarised(tmp_path):
    usage = {"cost_usd": 0.5, "input_tokens": 10, "retries": 1, "queued_s": 2.0}
    run = folder(
        tmp_path,
        [replicate(0, nar=0.1, hit=True, seconds=1.0, calls=timed(*range(1, 51)), **usage)],
        [
            replicate(1, nar=0.5, hit=False, seconds=3.0, calls=timed(*range(51, 101)), **usage),
            replicate(2, status="failed", error="rare", seconds=99.0, **usage),
            *(replicate(n, status="failed", error="common", calls=timed(None)) for n in (3, 4)),
        ],
    )
    (cell,) = json.loads(json.dumps(summarise([run]), allow_nan=False))
    expected = {"n": 2, "failed": 3, "nar": 0.3, "nar_2se": 0.4, "hit_rate": 0.5, "seconds": 2.0}
    expected |= {"calls": 102, "retries": 3, "input_tokens": 30, "cost_usd": 1.5, "queued_s": 6.0}
    expected |= {"latency_p50_s": 50, "latency_p95_s": 95, "latency_p99_s": 99}
    expected |= {"error": "common", "simulated": False, "algorithm": "utility", "batch_size": None}
    assert {name: cell[name] for name in expected} == pytest.approx(expected)


def test_what_is_unknown_is_none(tmp_path):
    shard = [
        replicate(0, scenario="a:one", nar=0.1, hit=True, cost_usd=None),
        replicate(0, scenario="b:unranked"),
        replicate(0, scenario="c:failed", status="failed"),
    ]
    one, unranked, failed = summarise([folder(tmp_path, shard)])
    assert (one["nar"], one["nar_2se"], one["cost_usd"]) == (0.1, None, None)
    assert (unranked["n"], unranked["nar"], unranked["hit_rate"]) == (1, None, None)
    assert (failed["n"], failed["seconds"], failed["latency_p50_s"]) == (0, None, None)


def test_equal_picks_have_exactly_no_spread(tmp_path):
    (cell,) = summarise([folder(tmp_path, [replicate(n, nar=0.1) for n in range(7)])])
    assert (cell["nar"], cell["nar_2se"]) == (0.1, 0.0)


@pytest.mark.parametrize("shards", [[], [[]]])
def test_a_run_with_no_rows_has_no_cells(tmp_path, shards):
    assert summarise([folder(tmp_path, *shards)]) == []


def test_a_replicate_in_two_folders_counts_once_and_ok_wins(tmp_path):
    shared = replicate(0, nar=0.2, calls=timed(1))
    a = folder(tmp_path / "a", [shared, replicate(1, status="failed", calls=timed(9, 9, 9))])
    b = folder(tmp_path / "b", [shared, replicate(1, nar=0.4, calls=timed(2))])
    (cell,) = summarise([a, b, a])
    assert (cell["n"], cell["failed"], cell["calls"]) == (2, 0, 2)
    assert (cell["latency_p50_s"], cell["latency_p99_s"]) == (1, 2)
    assert summarise([b, a]) == [cell] == summarise([b])


def test_calls_without_a_result_are_left_out(tmp_path):
    """As when a resume is stopped while it takes failed replicates out of a shard."""
    orphans = [replicate(n, model=m, calls=timed(9)) for m in ("m", "gone") for n in (0, 2)]
    shard = [replicate(1, calls=timed(1)), *(one | {"results": []} for one in orphans)]
    (cell,) = summarise([folder(tmp_path, shard)])
    assert cell["latency_p99_s"] == 1


def test_runs_that_mean_different_things_are_not_pooled(tmp_path):
    a = folder(tmp_path / "a", meaning={"seed": 0, "model x: top_p": None})
    b = folder(tmp_path / "b", meaning={"seed": 0, "model y: top_p": 0.9})
    c = folder(tmp_path / "c", meaning={"seed": 0, "model x: top_p": 0.9})
    assert summarise([a, b]) == []
    with pytest.raises(BadInput, match="model x: top_p"):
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
    cells = summarise([folder(tmp_path, shard)])
    assert labels(cells) == [
        "utility, with utterance",
        "utility, with utterance, temp=0",
        "tournament, with utterance",
        "tournament, no utterance",
        "random",
    ]
    assert labels(cells[2:3] + cells[4:], without=["algorithm"]) == ["", ""]


def test_nothing_heavy_is_imported(tmp_path):
    folder(tmp_path, [replicate(0, nar=0.5, hit=True, error="x", calls=timed(1)), replicate(1)])
    code = """if True:
        import pathlib, sys
        from listen_async.analysis.summary import Run, summarise
        assert summarise([Run(pathlib.Path(sys.argv[1]))])
        print(*{"matplotlib", "pandas", "pyarrow.acero", "pyarrow.dataset"} & set(sys.modules))
    """
    assert not subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip()
