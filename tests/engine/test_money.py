import json
import os
import pty
import subprocess
from pathlib import Path

import orjson
import pytest

from listen_async import BadInput, Model
from tests.provider import Provider
from tests.provider.answers import answer
from tests.running import COMMAND, bench, flags, picks, run, run_json

BOTH = {"algorithms": ["utility", "tournament"], "iterations": 10, "price": (1, 2)}


def billed(*providers):
    return sum(provider.ledger.input + 2 * provider.ledger.output for provider in providers) / 1e6


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("covered", [10, 33])
def test_a_budget_is_a_hard_cap_that_buys_whole_replicates_evenly(provider, covered, workers):
    options = BOTH | {"replicates": 30, "cache": False}
    whole = bench(provider, **options)
    cap = billed(provider) / 60 * covered
    provider.reset()
    options |= {"out": "out", "workers": workers}
    capped = bench(provider, budget=cap, **options)
    assert not capped.complete and "--budget" in capped.problems[0]
    assert (
        0.8 * cap
        <= sum(cell["cost_usd"] for cell in capped.cells)
        <= billed(provider) + 1e-12
        <= cap
    )
    first, second = (cell["n"] for cell in capped.cells)
    assert abs(first - second) <= workers

    bench(provider, budget=cap, **options)
    assert billed(provider) <= cap
    assert bench(provider, budget=1.0, **options).complete
    assert picks("out") == picks(whole.out) and provider.ledger.replies == 600


def test_the_cap_holds_where_every_reply_is_as_long_as_allowed():
    with Provider(chars_per_token=1, script=lambda request, n: "x" * 100_000) as provider:
        bench(provider, **BOTH, replicates=50, budget=0.2)
    assert 0 < billed(provider) <= 0.2


@pytest.mark.parametrize(("fault_rate", "share"), [(0, 0.8), (0.05, 0.7)])
def test_a_budget_buys_whole_replicates_where_a_call_could_cost_far_more(hasty, fault_rate, share):
    options = {"algorithms": "utility", "iterations": 25, "replicates": 100, "max_tokens": 4000}
    with Provider(fault_rate=fault_rate) as provider:
        done = bench(provider, price=(1, 2), budget=0.6, **options)
    assert share * 0.6 <= done.cells[0]["cost_usd"] <= billed(provider) + 1e-12 <= 0.6


def test_a_budget_that_buys_nothing_says_what_it_would_take(provider):
    assert "replicate needs $0.0" in bench(provider, price=(1, 2), budget=1e-4).notes[0]


def test_a_fast_model_leaves_a_slow_one_its_share(provider):
    with Provider(latency=0.03) as slow:
        models = ["custom/fast", Model("custom/slow", base_url=slow.url, concurrency=4)]
        done = bench(provider, models=models, price=(1, 2), replicates=100, budget=0.06)
    fast_n, slow_n = (cell["n"] for cell in done.cells)
    assert abs(fast_n - slow_n) <= 2 < slow_n and billed(provider, slow) <= 0.06


def test_what_is_cached_needs_no_budget(provider):
    bench(provider, **BOTH)
    assert bench(provider, **BOTH, budget=0).complete


def test_a_budget_needs_a_price(provider):
    with pytest.raises(BadInput, match="--price"):
        bench(provider, budget=1)


def test_a_dry_run_counts_the_calls_and_sends_and_writes_nothing(provider):
    options = BOTH | {"iterations": [4, 10], "replicates": 6, "rpm": 60_000}
    planned = bench(provider, dry_run=True, **options).estimate
    assert not provider.requests and not list(Path().iterdir())
    done = bench(provider, **options)
    assert (planned["calls"], planned["cached_calls"]) == (done.calls, done.cached_calls)
    assert planned["seconds"] == pytest.approx(done.calls / 1000)

    provider.reset()
    options["replicates"] = 20
    planned = bench(provider, dry_run=True, **options).estimate
    done = bench(provider, **options)
    assert (planned["calls"], planned["cached_calls"]) == (done.calls, done.cached_calls)
    assert planned["input_tokens"] == pytest.approx(provider.ledger.input, rel=0.2)
    assert planned["output_tokens"] == pytest.approx(provider.ledger.output, rel=0.2)
    assert planned["cost_usd"] == pytest.approx(done.cost_usd, rel=0.2)


@pytest.mark.parametrize(("reply", "status", "calls"), [(b"n\n", 1, 0), (b"y\n", 0, 6)])
def test_a_costly_run_asks_first_on_a_terminal(provider, reply, status, calls):
    ours, theirs = pty.openpty()
    os.write(ours, reply)
    words = [*COMMAND, *flags(provider, replicates=2, price="10000,10000")]
    done = subprocess.run(words, stdin=theirs, capture_output=True, text=True, timeout=60)
    assert "This will cost about $" in done.stderr
    assert (done.returncode, len(provider.requests)) == (status, calls)


def answer_batch(fail=(), tokens=1000):
    lines = []
    for n, line in enumerate(Path("requests.jsonl").read_bytes().splitlines()):
        request = json.loads(line)
        assert (request["method"], request["url"]) == ("POST", "/v1/chat/completions")
        body = request["body"]
        schema = body["response_format"]["json_schema"]["schema"]
        message = {"content": answer(body["messages"][0]["content"], body["seed"], schema)}
        usage = {"prompt_tokens": tokens, "completion_tokens": 0}
        reply = {"choices": [{"message": message}], "usage": usage}
        result = {"response": {"status_code": 200, "body": reply}, "error": None}
        if n in fail:
            result = {"response": None, "error": {"code": "batch_expired"}}
        lines.append(orjson.dumps({"custom_id": request["custom_id"], **result}))
    Path("output.jsonl").write_bytes(b"\n".join(reversed(lines)))
    return run_json("cache", "import", "output.jsonl")


def test_a_tournament_takes_two_waves_of_batch_files(provider):
    words = flags(provider, replicates=3, export_requests="requests.jsonl", out="out", price="1,0")
    assert run_json(*words, status=1)["exported"] == 6
    assert "holds requests" in run("cache", "import", "requests.jsonl", status=2).stderr
    assert answer_batch(fail=[0]) == {"replies": 5, "failed": 1, "failures": {"batch_expired": 1}}
    assert run_json(*words, status=1)["exported"] == 1 + 2
    answer_batch()
    assert run_json(*words, status=1)["exported"] == 1
    answer_batch()
    done = run_json(*words)
    assert not provider.requests and done["cells"][0]["cost_usd"] == pytest.approx(0.009)
    assert picks("out") == picks(bench(provider, replicates=3, cache=False).out)


def test_an_imported_reply_to_a_cut_prompt_is_no_pick(provider):
    options = {"algorithms": "full-batch", "export_requests": "requests.jsonl"}
    bench(provider, **options)
    answer_batch(tokens=64)
    assert "context size seems to be 64" in bench(provider, **options).cells[0]["error"]


@pytest.mark.parametrize(("budget", "too_small"), [(0.0001, True), (100, False)])
def test_a_dry_run_says_whether_the_budget_covers_it(provider, budget, too_small):
    said = repr(bench(provider, price=(1, 1), budget=budget, dry_run=True))
    assert "The budget caps the cost" in said and ("unlikely to cover" in said) == too_small
