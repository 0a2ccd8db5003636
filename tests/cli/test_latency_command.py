import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.provider import Provider
from tests.running import COMMAND, rows, run, run_json

FIELDS = {
    *("model", "concurrency", "rate", "requests", "failed", "ttft_p50_s", "ttft_p95_s"),
    *("latency_p50_s", "latency_p95_s", "latency_p99_s", "inter_token_p50_s"),
    *("output_tokens_per_s", "requests_per_s", "usable_rate", "cost_usd"),
}


def words(provider, *more):
    return ["latency", "--model=custom/<b>", f"--base-url={provider.url}", "--out=out", *more]


def test_the_report_repeats_the_figures_and_keeps_two_runs_apart(provider):
    first = run_json(*words(provider, "--concurrency=1", "--rate=200.5", "--requests=6"))
    assert first["out"] == "out" and all(level.keys() >= FIELDS for level in first["levels"])
    assert run_json("report", "out")["levels"] == first["levels"]
    page = Path("out/report.html").read_text("utf-8")
    assert "custom/&lt;b&gt;" in page and "custom/<b>" not in page and "<svg" in page

    said = run(*words(provider, "--concurrency=2", "--requests=6")).stdout
    assert "p95 needs 59" in said and "2 in flight" in said and "1 in flight" not in said
    assert "custom/<b> (run 2)" in run("report", "out").stdout
    assert len(rows("out", "requests")) == provider.received


def test_an_interrupt_keeps_the_requests_so_far():
    with Provider(latency=0.05) as provider:
        command = [*COMMAND, *words(provider, "--concurrency=2", "--requests=9999", "--price=1,1")]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while provider.received < 12 and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=30)[1]
    assert process.returncode == 130 and "spent" in said and "are in out" in said
    assert len(rows("out", "requests")) >= provider.received
    report = run_json("report", "out")
    assert report["notes"][0].startswith("Unfinished") and report["levels"][0]["failed"] == 0


@pytest.mark.parametrize(("reply", "status", "calls"), [(b"n\n", 1, 0), (b"y\n", 0, 5)])
def test_a_costly_run_asks_first_on_a_terminal(provider, reply, status, calls):
    ours, theirs = pty.openpty()
    os.write(ours, reply)
    given = words(provider, "--concurrency=1", "--requests=2", "--price=1000,1000")
    assert "This will cost about $" in run(*given, status=status, stdin=theirs).stderr
    assert provider.received == calls


def test_a_dry_run_states_the_most_that_it_can_cost(provider):
    assert " at most." in run(*words(provider, "--dry-run", "--price=1,1")).stdout
    assert not provider.received
