import json
import resource
from contextlib import suppress
from email.utils import formatdate
from time import time

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from msgspec import DecodeError

from listen_async.llm.faults import Kind, classify, retry_after
from listen_async.llm.wire import WIRES, NoReply
from tests.provider import Provider
from tests.running import assert_folders_agree, bench, flags, picks, rows, run_json

ONE_CALL = {"algorithms": "utility", "iterations": 1}


def chat(content, finish="stop", **message):
    return {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}


def test_mixed_faults_leave_the_rows_of_a_clean_run(provider, hasty):
    options = {"algorithms": ["utility", "tournament"], "iterations": 6, "replicates": 30}
    clean = bench(provider, **options)
    with Provider(fault_rate=0.15) as flaky:
        rough = bench(flaky, **options)
    assert rough.complete and picks(rough.out) == picks(clean.out)
    assert (
        sum(cell["retries"] for cell in rough.cells) == rough.retries == flaky.received - 360 > 30
    )


def test_the_rows_are_the_same_at_any_concurrency(provider):
    options = {"algorithms": ["utility", "tournament"], "replicates": 20, "cache": False}
    one, many = (bench(provider, concurrency=n, **options) for n in (1, 200))
    assert picks(one.out) == picks(many.out)


@pytest.mark.parametrize(
    ("status", "error", "cause"),
    [
        (401, {"message": "Incorrect API key"}, "rejected the key"),
        (400, {"message": "API key not valid. Please pass a valid API key."}, "rejected the key"),
        (404, {"message": "The model does not exist"}, "does not know the model"),
        (400, {"message": "Gone", "code": "model_decommissioned"}, "does not know the model"),
        (429, {"message": "You exceeded your quota", "type": "insufficient_quota"}, "no credit"),
        (402, {"message": "Insufficient credits"}, "no credit"),
        (429, {"message": "Limit reached on requests per day (RPD)"}, "daily quota"),
        (429, {"details": [{"quotaId": "RequestsPerDay"}, {"retryDelay": "2s"}]}, "daily quota"),
        (429, {"message": "Please try again in 9m38.016s."}, "wait 578 s"),
    ],
)
def test_a_lasting_refusal_stops_the_model_and_the_run_resumes(provider, status, error, cause):
    provider.script = lambda request, n: web.json_response({"error": error}, status=status)
    stopped = bench(provider, replicates=200, out="out")
    assert stopped.pending == 200 and cause in stopped.problems[0]
    assert len(provider.requests) <= 32
    provider.script = None
    assert bench(provider, replicates=200, out="out").complete


def test_a_provider_that_always_fails_is_given_up(provider, hasty):
    provider.script = lambda request, n: "5xx"
    stopped = bench(provider, replicates=500)
    assert "was stopped" in stopped.problems[0] and len(provider.requests) < 700


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_silent_reply_is_cut_at_the_deadline_and_retried(provider, hasty, fault):
    provider.script = lambda request, n: fault if n == 0 else None
    done = bench(provider, **ONE_CALL, replicates=1, timeout=0.5)
    assert [call["attempts"] for call in rows(done.out, "calls")] == [2]


def test_our_own_queue_is_part_of_neither_deadline_nor_latency(provider):
    done = bench(provider, **ONE_CALL, replicates=7, rpm=240, timeout=1)
    last = max(rows(done.out, "calls"), key=lambda call: call["queued_s"])
    assert done.retries == 0 and last["latency_s"] < 1 < last["queued_s"]


def test_a_concurrency_above_the_descriptor_limit_finishes():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with Provider(latency=0.2) as provider:
        words = flags(provider, concurrency=1000, replicates=40, iterations=25)
        done = run_json(*words, preexec_fn=limit)
    assert (done["calls"], done["retries"]) == (1000, 0)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (chat(None), "empty. Raise --max-tokens"),
        ({"choices": []}, "empty"),
        (chat(None, refusal="I will not."), "refused"),
        ({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, "filtered"),
        (chat('{"rent": -1}', "length"), "cut off at the output cap. Raise --max-tokens"),
    ],
)
def test_a_reply_with_no_answer_touches_only_its_replicate(provider, body, advice):
    bad = {0}

    def script(request, n):
        return body if n in bad or "could not be used" in request.prompt else None

    provider.script = script
    done = bench(provider, **ONE_CALL, replicates=4, out="out")
    (failed,) = (row for row in rows("out") if row["status"] == "failed")
    assert done.failed == 1 and advice in failed["error"] and failed["item"] is None
    assert bench(provider, **ONE_CALL, replicates=4, out="out").failed == 1
    assert_folders_agree("out")


def test_a_reply_with_no_usage_is_an_answer_of_unknown_cost(provider):
    provider.script = lambda request, n: chat("FINAL A")
    done = bench(provider, price=(1, 1))
    assert done.complete and done.cost_usd is None


def test_a_model_that_thinks_is_given_room_from_then_on():
    with Provider(reasoning=2000) as provider:
        done = bench(provider, concurrency=1, replicates=5)
    assert done.complete and done.calls == 15 + 1


def test_a_lost_round_or_refinement_is_counted_and_the_replicate_goes_on(provider):
    provider.script = lambda request, n: (
        "Hm." if n == 1 or "not be used" in request.prompt else None
    )
    for algorithm in "tournament", "utility":
        provider.reset()
        done = bench(provider, algorithms=algorithm, replicates=1, iterations=4, concurrency=1)
        (row,) = rows(done.out)
        assert (row["status"], row["lost_steps"], row["reasks"], row["calls"]) == ("ok", 1, 2, 6)


def test_a_network_failure_loses_no_step(provider, hasty):
    provider.script = lambda request, n: (
        "reset" if request.prompt == provider.requests[0].prompt else None
    )
    assert bench(provider, replicates=1, out="out").failed == 1
    provider.script = None
    assert bench(provider, replicates=1, out="out").calls == 2
    assert [(row["status"], row["lost_steps"]) for row in rows("out")] == [("ok", 0)]


@pytest.mark.parametrize(
    ("context", "table"), [(600, "rosters"), (2048, "rosters"), (1024, "flats")]
)
def test_a_prompt_that_the_server_cut_is_an_error_and_never_a_pick(context, table):
    with Provider(context=context) as provider:
        options = {"algorithms": "full-batch", "scenarios": f"{table}:soft"}
        cut = bench(provider, **options)
        assert cut.failed == 2 and f"context size seems to be {context}" in cut.cells[0]["error"]
        assert cut.cells[0]["input_tokens"] == provider.ledger.input
        provider.context = 0
        assert bench(provider, **options).calls == 2


def test_a_count_that_is_a_context_size_by_chance_is_no_cut_until_it_repeats():
    def script(request, n):
        tokens = 512 if n < cut else len(request.prompt) // 4
        return chat("FINAL A") | {"usage": {"prompt_tokens": tokens, "completion_tokens": 2}}

    options = {"batch_size": 32, "iterations": 10, "concurrency": 1, "cache": False}
    with Provider(script=script) as provider:
        for cut, failed in (1, 0), (99, 2):  # noqa: B007
            provider.reset()
            assert bench(provider, **options).failed == failed


def test_a_server_that_cuts_every_prompt_is_not_paid_for_long():
    with Provider(context=100) as provider:
        stopped = bench(provider, replicates=200)
    assert "was stopped. The provider read only 100" in stopped.problems[0]
    assert len(provider.requests) < 100


@pytest.mark.parametrize("cost", [{"total": 1}, -1, "free"])
def test_half_an_emoji_or_an_odd_bill_spoils_no_reply(provider, cost):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "cost": cost}
    body = json.dumps(chat("\ud83d \\ud83d 🙂 FINAL A") | {"usage": usage})
    provider.script = lambda request, n: web.Response(text=body)
    done = bench(provider, price=(1, 0))
    assert done.retries == 0 and done.cost_usd == pytest.approx(0.006)
    assert rows(done.out, "calls")[0]["reply"] == "\ufffd \\ud83d 🙂 FINAL A"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, b'{"error": {"message": "You exceeded your current quota"}}', Kind.LIMIT),
        (429, b'{"error": {"message": "Request too large for gpt on tokens"}}', Kind.TOO_LONG),
        (400, b'{"error": {"code": "context_length_exceeded"}}', Kind.TOO_LONG),
        (400, b'{"error": {"code": "content_filter"}}', Kind.FILTERED),
        (200, b'{"error": {"code": 429, "message": "Slow down"}}', Kind.LIMIT),
        (200, b"<html>", Kind.BROKEN),
        (503, b"<html>Open 24 hours per day</html>", Kind.OVERLOADED),
        (529, b'[{"error": "Overloaded"}]', Kind.OVERLOADED),
    ],
)
def test_what_a_failure_means(status, body, kind):
    assert classify(status, {}, body, []).kind is kind


def test_the_ways_to_say_when_to_retry():
    assert retry_after({"retry-after-ms": "250", "retry-after": "9"}, "") == 0.25
    assert retry_after({"retry-after": "1.5"}, "") == 1.5
    assert retry_after({"retry-after": formatdate(time() + 60, usegmt=True)}, "") > 30
    assert retry_after({"retry-after": "soon"}, '"retryDelay": "26s"') == 26
    assert retry_after({"retry-after": "nan"}, "try again in 1h2m3s500ms") == 3723.5
    assert retry_after({"retry-after": "-1"}, "") is None


KEYS = ["error", "code", "message", "choices", "content", "usage", "prompt_tokens", "text"]
JSON = st.recursive(
    st.sampled_from(["null", "1", "-5", '"x"', "1e400", "true"]),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda parts: f"[{','.join(parts)}]")
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3).map(
            lambda pairs: "{" + ",".join(f'"{k}":{v}' for k, v in pairs.items()) + "}"
        )
    ),
)


@given(st.integers(100, 999), st.text(max_size=40), JSON.map(str.encode) | st.binary())
def test_any_response_is_a_reply_or_a_fault(status, header, body):
    fault = classify(status, {"retry-after": header}, body, [])
    assert fault.wait is None or 0 <= fault.wait < 1e9
    for wire in WIRES.values():
        with suppress(DecodeError, UnicodeDecodeError, NoReply):
            assert isinstance(wire.read(body, None).text, str)
