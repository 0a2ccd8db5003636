"""Levels from invented requests, whose right figures can be worked out by hand."""

import heapq
import json
from pathlib import Path

import pyarrow as pa
import pytest

from listen_async import BadInput, report
from listen_async.analysis.capacity.levels import least_replies
from listen_async.store import latency as store
from listen_async.store.latency import Load
from tests.running import bench


def request(start, seconds, phase="measured", **more):
    row = {"started": round(1e6 * (1e9 + start)), "latency_s": seconds, "phase": phase}
    usual = {"status": "ok", "usable": True, "late_s": 0, "in_flight": 1, "output_tokens": 10}
    return row | usual | more


def closed(concurrency, requests, slots):
    """Workers that start together, on a server that takes a second for each request in a slot."""
    workers, free, rows = [0] * concurrency, [0] * slots, []
    for number in range(concurrency + requests):
        start = heapq.heappop(workers)
        end = max(start, heapq.heappop(free)) + 1
        heapq.heappush(free, end)
        heapq.heappush(workers, end + 1e-5 * number)
        rows.append(request(start, end - start, "warm-up" if number < concurrency else "measured"))
    return rows


def reported(rounds, max_latency_s=None, cpu=0.1):
    run = store.Measurement("now", "0", {"m": "here"}, [], [], {}, 0, False, max_latency_s, True)
    for number, (load, rows) in enumerate(rounds.items()):
        store.write_rows(Path("out"), f"{number}.parquet", pa.Table.from_pylist(rows, store.SCHEMA))
        run.rounds.append(store.Round(f"{number}.parquet", "m", load, True, cpu, 0.0))
    store.save(Path("out"), store.Manifest(runs=[run]))
    return report("out")


@pytest.mark.parametrize("requests", [16, 20, 41, 64])
@pytest.mark.parametrize("slots", [4, 16])
def test_ramp_and_drain_are_left_out_of_throughput(requests, slots):
    (level,) = reported({Load(16): closed(16, requests, slots)}).levels
    assert level.requests_per_s == pytest.approx(slots, rel=0.01)
    assert level.output_tokens_per_s == pytest.approx(10 * slots, rel=0.01)
    assert level.latency_p50_s == pytest.approx(16 / slots, rel=0.01)


@pytest.mark.parametrize(("service_s", "served"), [(0, 10), (0.25, 4)])
def test_arrivals_give_the_rate_that_was_served(service_s, served):
    ends = [2 + max(n / 10, n * service_s) for n in range(240)]
    phases = ["warm-up"] * 40 + ["measured"] * 200
    rows = [request(n / 10, ends[n] - n / 10, phase) for n, phase in enumerate(phases)]
    (level,) = reported({Load(rate=10): rows}).levels
    assert level.requests_per_s == pytest.approx(served, rel=0.02)
    assert level.falls_behind == (served < 10)


def test_saturation_and_the_highest_load_within_a_latency():
    found = reported({Load(n): closed(n, 64, 4) for n in (1, 2, 4, 8, 16)}, max_latency_s=2.5)
    (capacity,) = found.capacity
    assert capacity.saturation.concurrency == 4
    assert [level.concurrency for level in capacity.within_max_latency] == [8]
    assert "client" not in " ".join(found.notes + found.verdicts)


def test_a_saturated_client_is_not_passed_off_as_the_server():
    found = reported({Load(n): closed(n, 8, 1) for n in (1, 2)}, cpu=0.97)
    assert "client" in found.verdicts[0] and "bottleneck" in found.notes[0]


@pytest.mark.parametrize(("first_answer_s", "gap_s"), [(1.0, 0.1), (1.5, 0.01)])
def test_only_streamed_thinking_counts_between_tokens(first_answer_s, gap_s):
    times = {"ttft_s": 1.0, "first_answer_s": first_answer_s, "last_token_s": 2.0}
    rows = [request(2 * n, 2, output_tokens=101, reasoning_tokens=90, **times) for n in range(3)]
    assert reported({Load(1): rows}).levels[0].inter_token_p50_s == pytest.approx(gap_s)


def test_thin_percentiles_are_named():
    assert [least_replies(percent) for percent in (50, 95, 99)] == [5, 59, 299]
    levels = reported({Load(1): closed(1, 58, 1), Load(2): closed(2, 59, 2)}).levels
    assert [level.too_few_for for level in levels] == [["p95", "p99"], ["p99"]]


def test_a_stored_folder_of_version_1_opens():
    (level,) = report(Path(__file__).with_name("version-1"), out="page.html").levels
    assert (level.concurrency, level.requests, level.usable_rate) == (2, 4, 1)
    assert level.ttft_p50_s == pytest.approx(0.05, abs=0.02)


def test_a_folder_that_cannot_be_reported_says_why():
    reported({Load(1): closed(1, 4, 1)})
    with pytest.raises(BadInput, match="its own report"):
        report(["out", bench().out])
    Path("out/requests/0.parquet").write_bytes(b"PAR1")
    with pytest.raises(BadInput, match=r"0\.parquet is missing or damaged"):
        report("out")
    Path("out/latency.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(BadInput, match="Upgrade"):
        report("out")
