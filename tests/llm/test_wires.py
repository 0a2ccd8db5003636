"""Each API's ways, through a loopback server that speaks it."""

import json

import pytest
from aiohttp import web

from listen_async import BadInput, Model
from listen_async.llm.endpoint import resolve
from listen_async.llm.faults import Kind, classify
from listen_async.llm.prices import Price, look_up
from listen_async.llm.providers import PROVIDERS
from listen_async.llm.wire import WIRES
from tests.provider import Provider
from tests.provider.server import STREAM_FAULTS
from tests.running import bench, picks, rows

ONE_PER_WIRE = [
    "openai/gpt-5.4-mini",
    "openai/gpt-5.5-pro",
    "anthropic/claude-sonnet-5",
    "ollama/m",
]


@pytest.fixture(autouse=True)
def keys(isolated, monkeypatch):
    for name in "OPENAI", "ANTHROPIC", "GROQ", "GEMINI", "OPENROUTER", "AZURE_OPENAI":
        monkeypatch.setenv(f"{name}_API_KEY", "test-key-123")


def serving(model, **options):
    return Provider(dialect=model.partition("/")[0], **options)


def refusal(message, status=400, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status)


def chat(content, usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": "stop"}
    return json.dumps({"choices": [choice], "usage": usage}).encode()


@pytest.mark.parametrize("model", ONE_PER_WIRE)
def test_a_streamed_reply_is_the_same_reply_and_cache_entry(model):
    with serving(model, reasoning=3, latency=0.02) as provider:
        whole = bench(provider, models=model, cache=False)
        streamed = bench(provider, models=model, stream=True)
        assert bench(provider, models=model).calls == 0
    assert streamed.complete and picks(streamed.out) == picks(whole.out)
    assert streamed.cost_usd == pytest.approx(whole.cost_usd) and provider.received == 12
    for call in rows(streamed.out, "calls"):
        assert call["ttft_s"] >= 0.02 and call["output_tokens"] > 3


@pytest.mark.parametrize("model", ONE_PER_WIRE)
def test_a_stream_that_breaks_is_a_failed_call(model, hasty):
    def script(request, n):
        return dict(enumerate(STREAM_FAULTS)).get(n / 2, "FINAL B")

    with serving(model, script=script) as provider:
        done = bench(provider, models=model, stream=True, concurrency=1)
    assert done.complete and provider.received == 6 + 3
    assert {call["reply"] for call in rows(done.out, "calls")} == {"FINAL B"}


def test_only_tokens_are_timed_wherever_the_bytes_are_split():
    deltas = [{"role": "assistant"}, {"reasoning": "a"}, {"content": "<think>b</think>\n"}]
    deltas += [{"content": "FINAL"}, {"content": " é"}]
    choices = [{"delta": delta} for delta in deltas] + [{"finish_reason": "stop"}]
    events = [json.dumps({"choices": [choice]}, ensure_ascii=False) for choice in choices]
    stream = WIRES["openai"].stream()
    for second, event in enumerate([*events, "[DONE]"]):
        for byte in f": ping\r\n\r\ndata: {event}\r\n\r\n".encode():
            stream.feed(bytes([byte]), second)
    reply = stream.reply(None)
    assert (reply.ttft_s, reply.first_answer_s, reply.last_token_s) == (1, 3, 4)
    assert reply.text.endswith("FINAL é")


@pytest.mark.parametrize(("text", "whole"), [("FINAL B", True), ("", False)])
def test_a_stream_with_no_finish_reason_needs_text_usage_and_its_end(text, whole):
    chunk = {"choices": [{"delta": {"content": text}}], "usage": {"prompt_tokens": 9}}
    stream = WIRES["openai"].stream()
    stream.feed(f"data: {json.dumps(chunk)}\n\n".encode(), 0)
    assert stream.whole(None) is None
    stream.feed(b"data: [DONE]\n\n", 0)
    assert (stream.whole(None) is not None) == whole


def test_ollama_is_told_the_context_and_refuses_a_long_prompt():
    with Provider(dialect="ollama", context=100) as provider:
        assert bench(provider, models="ollama/m").failed == 2 and not provider.ledger.replies
        assert bench(provider, models="ollama/m", context=8192).complete
    assert provider.requests[-1].body["options"]["num_ctx"] == 8192


@pytest.mark.parametrize("model", ["ollama/m", "openai/gpt-5.5-pro"])
def test_a_proxy_with_only_chat_completions_still_works(model):
    with Provider(dialect="groq") as provider:
        assert bench(provider, models=model).complete


def test_a_cut_to_half_the_context_is_no_answer():
    with Provider(context=2050) as provider:
        cut = bench(provider, algorithms="full-batch", scenarios="rosters:soft")
    assert cut.failed == 2 and "seems to be 4096" in cut.cells[0]["error"]


def test_a_model_that_has_only_responses_is_found_out_once():
    def script(request, n):
        if "chat" in request.path:
            return refusal("This model is only supported in v1/responses.", 404)
        return None

    with Provider(dialect="openai", script=script) as provider:
        assert bench(provider, models="openai/new").complete
        provider.reset()
        assert bench(provider, models="openai/new", seed=1).complete
    assert [request.body["store"] for request in provider.requests] == [False] * 6


@pytest.mark.parametrize(
    ("base", "paths"),
    [("/v1/messages", ["/v1"]), ("/anthropic", ["/anthropic/v1", "/anthropic"]), ("", ["/v1"])],
)
def test_anthropics_paths(base, paths):
    endpoint = resolve(Model("anthropic/m", base_url=f"http://127.0.0.1{base}"))
    assert [r.url for r in endpoint.routes] == [f"http://127.0.0.1{p}/messages" for p in paths]
    assert endpoint.address == f"http://127.0.0.1{paths[-1]}"


@pytest.mark.parametrize("model", ["anthropic/claude-opus-5", "gemini/gemini-3.5-flash-lite"])
def test_a_setting_that_is_known_to_be_refused_makes_no_call(model):
    with serving(model) as provider, pytest.raises(BadInput, match="--temperature default"):
        bench(provider, models=model, temperature=[0, 1])
    assert not provider.requests


def test_an_effort_is_in_the_key_and_a_refused_one_stops_the_model():
    def script(request, n):
        refused = request.body["output_config"]["effort"] == "minimal"
        return refusal("output_config.effort: should be 'low' or 'high'") if refused else None

    options = {"models": "anthropic/claude-haiku-4-5"}
    with Provider(dialect="anthropic", script=script) as provider:
        for effort, calls in ("low", 6), ("high", 6), ("low", 0), ("minimal", 0):
            done = bench(provider, reasoning_effort=effort, **options)
            assert done.calls == calls
        assert "--reasoning-effort" in done.problems[0] and "'low' or" in done.problems[0]
        with pytest.raises(BadInput, match="remembered"):
            bench(provider, reasoning_effort="minimal", **options)


def test_thinking_and_refused_settings_are_remembered():
    with Provider(reasoning=2000, refuses=("seed",)) as provider:
        bench(provider)
        provider.reset()
        assert bench(provider, seed=1).complete and provider.received == 6


def test_the_cap_fits_the_context_and_the_token_limit():
    model = "groq/openai/gpt-oss-120b"
    with serving(model) as provider:
        assert bench(provider, models=model, context=4096).complete
        assert all(r.body["max_tokens"] + len(r.prompt) / 4 < 4096 for r in provider.requests)

        def script(request, n):
            asked = request.body["max_tokens"] + len(request.prompt) // 3
            message = f"Request too large (TPM): Limit 3000, Requested {asked}"
            return refusal(message, 413) if asked > 3000 else None

        provider.script = script
        assert bench(provider, models=model, seed=1).complete
        assert "--max-tokens" in bench(provider, models=model, max_tokens=4000).cells[0]["error"]


def test_a_cut_off_that_comes_as_an_error_raises_the_cap(provider):
    fields = {"code": "json_validate_failed", "failed_generation": "max completion tokens reached"}
    provider.script = lambda request, n: (
        refusal("Failed.", **fields) if request.body["max_tokens"] < 1000 else None
    )
    assert bench(provider).complete


@pytest.mark.parametrize(
    ("status", "error", "kind", "words"),
    [
        (400, {"message": "No.", "failed_generation": "20 per day"}, Kind.INVALID, "No."),
        (400, {"message": "Bad output: 20 per day"}, Kind.INVALID, "Bad"),
        (
            400,
            {"message": "You have reached your specified API usage limits"},
            Kind.FATAL,
            "credit",
        ),
        (400, {"code": "blocked_api_access"}, Kind.FATAL, "credit"),
        (429, {"message": "It has exceeded its monthly spending cap"}, Kind.FATAL, "no credit"),
        (429, {"message": "Your prepayment credits are depleted"}, Kind.FATAL, "no credit"),
        (400, {"message": "E", "metadata": {"raw": '{"error": "no seed"}'}}, Kind.INVALID, "seed"),
        (400, {"message": "E", "metadata": {"raw": {"error": "no seed"}}}, Kind.INVALID, "seed"),
        (503, {"message": "Loading model"}, Kind.LOADING, "loading"),
    ],
)
def test_what_an_error_means(status, error, kind, words):
    fault = classify(status, {}, json.dumps({"error": error}).encode(), [])
    assert fault.kind is kind and words in str(fault)


@pytest.mark.parametrize(
    ("bill", "cost"),
    [
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 4}}, 5),
        ({"cost": 4, "is_byok": False, "cost_details": {"upstream_inference_cost": 4}}, 4),
        ({"cost": 0, "is_byok": True}, 2),
    ],
)
def test_the_users_own_key_behind_openrouter_is_billed(bill, cost):
    body = chat("B", {"prompt_tokens": 1_000_000} | bill)
    assert WIRES["openai"].read(body, Price.given(2, 2)).cost_usd == pytest.approx(cost)


@pytest.mark.parametrize(
    ("thinking", "taken"),
    [
        ("So:\nFINAL D", True),
        ("FINAL D, or", False),
        ("FINAL D? {A, B}", False),
        ('{"w": {"a": 1}}', True),
    ],
)
def test_thinking_is_taken_only_if_it_ends_in_an_answer(thinking, taken):
    assert WIRES["openai"].read(chat(None, reasoning=thinking), None).text == thinking * taken


@pytest.mark.parametrize(
    ("name", "model"), [("openai", "gpt-5.4-mini"), ("gemini", "gemini-2.5-pro")]
)
def test_flex_and_batches_cost_half(name, model):
    terms = {}, {"batch": True}, {"service_tier": "flex"}
    full, batch, flex = (look_up(PROVIDERS[name], model, None, **t)[0] for t in terms)
    assert batch.cost(900, 90) == flex.cost(900, 90) == pytest.approx(full.cost(900, 90) / 2)
    assert flex.served_at("default" if name == "openai" else "standard") == full


def test_extras_and_labels_enter_the_key_and_do_not_leak(provider, tmp_path):
    extras = [{}, {"extra_body": {"user": "hidden-1"}}, {"headers": {"X-Team": "hidden-2"}}]
    for options in extras:
        assert bench(provider, **options).calls == 6
    assert provider.requests[6].body["user"] == "hidden-1"
    assert provider.requests[12].headers["X-Team"] == "hidden-2"
    assert bench(provider, models=Model("custom/judge", label="q4")).calls == 6
    provider.script = lambda request, n: refusal("hidden-1 hidden-2")
    assert bench(provider, **extras[1] | extras[2]).failed == 2
    assert not any(b"hidden-" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    with pytest.raises(BadInput, match="--max-tokens"):
        bench(provider, extra_body={"max_tokens": 9})
