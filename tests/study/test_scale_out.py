import os
import signal
import subprocess
import sys
from multiprocessing import active_children
from pathlib import Path

import pytest

import listen_async
from listen_async.algorithms import Algorithm
from listen_async.algorithms.tournament import tournament
from tests.provider import Provider
from tests.running import ROOT, assert_folders_agree, bench, picks

GRID = {"scenarios": "flats", "algorithms": ["utility", "tournament", "random"], "replicates": 7}


def test_workers_give_the_rows_of_one_process_and_fill_the_cache(provider):
    spread = bench(provider, **GRID, workers=2)
    assert spread.calls == len(provider.requests) == 84
    assert picks(spread.out) == picks(bench(provider, **GRID, cache=False).out)
    assert bench(provider, **GRID).calls == 0


def test_shards_give_the_rows_of_one_process_and_report_as_one():
    outs = [bench(**GRID, shard=f"{part}/3", out=None).out for part in (1, 2, 3)]
    whole = bench(**GRID)
    assert len(set(outs)) == 3 and picks(*outs) == picks(whole.out)
    merged = listen_async.report(outs).cells
    for name in "nar", "input_tokens":
        assert [c[name] for c in merged] == pytest.approx([c[name] for c in whole.cells], abs=1e-9)


def test_a_shard_takes_its_part_of_the_budget(provider):
    bench(provider, shard="1/4", replicates=400, price=(1, 0), budget=0.1)
    assert 0.015 < provider.ledger.input / 1e6 <= 0.025


def test_the_rate_limit_holds_for_all_workers_together():
    with Provider(rpm=6000, burst_s=0.3, headers=False) as provider:
        assert bench(provider, replicates=50, workers=2, rpm=6000).complete
    assert provider.refused == 0


def test_a_lost_workers_replicates_are_redone(provider):
    def script(request, n):
        if n == 100:
            active_children()[0].kill()

    provider.script, provider.latency = script, 0.01
    done = bench(provider, replicates=100, workers=2, concurrency=4)
    assert done.complete and picks(done.out) == picks(bench(provider, replicates=100).out)


def test_a_worker_is_replaced_only_once():
    Path("crashing.py").write_text(
        "import multiprocessing, os\n"
        "from listen_async.algorithms import Outcome\n"
        "def crash(task, dice):\n"
        "    return os._exit(9) if multiprocessing.parent_process() else Outcome([0])\n"
    )
    done = bench(algorithms="crashing:crash", workers=2)
    assert done.pending == 2 and "worker was lost" in done.problems[0]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Two Ray nodes on loopback, and their address."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only, on Linux too
    # Without this file, Ray asks the clouds' metadata addresses where it is, statistics or not.
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    pytest.importorskip("ray", reason="needs the ray extra")
    command = [sys.executable, str(ROOT / "tests/study/ray_nodes.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as nodes:
        yield nodes.stdout.readline().strip()


def test_ray_gives_the_same_rows_through_a_killed_worker(provider, cluster, tmp_path):
    import ray

    def signed(task, dice):
        if ray.is_initialized() and (context := ray.get_runtime_context()).get_task_id():
            (tmp_path / f"worker-{os.getpid()}").write_text(context.get_node_id())
        return tournament(task, dice)

    nodes = []

    def kill_one(usage):
        workers = sorted(tmp_path.glob("worker-*"))
        if usage.calls > 50 and len(workers) == 2 and not nodes:
            nodes.extend(worker.read_text() for worker in workers)
            os.kill(int(workers[0].name.removeprefix("worker-")), signal.SIGKILL)

    options = {"algorithms": ["utility", Algorithm("signed", signed)], "replicates": 100}
    bench(provider, **options | {"replicates": 10})
    provider.reset()
    provider.latency = 0.03
    capped = {"price": (1, 2), "budget": 5}
    done = bench(provider, **options, **capped, ray=cluster, concurrency=4, progress=kill_one)
    billed = (provider.ledger.input + 2 * provider.ledger.output) / 1e6
    assert billed - 1e-9 <= done.cost_usd + done.unconfirmed_usd < billed + 0.1
    assert done.complete and len(set(nodes)) == 2 and done.cached_calls >= 60
    assert 540 <= provider.ledger.replies < 600
    assert_folders_agree(done.out)
    warm = bench(provider, **options)
    assert warm.calls == 0 and picks(done.out) == picks(warm.out)
