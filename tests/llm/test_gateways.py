"""Proxies, routers and certificates between us and a model, and what they add to a bill."""

import asyncio
import socket
import ssl
import subprocess
import sys
from shutil import which

import pytest
from msgspec import structs

from listen_async import Model
from listen_async.llm import endpoint, transport
from listen_async.llm.cache import Cache, locate
from listen_async.llm.endpoint import redact, resolve
from listen_async.llm.limits import Limits
from listen_async.llm.providers import PROVIDERS
from tests.llm.test_wires import keys, refusal, serving  # noqa: F401
from tests.provider import Provider
from tests.running import bench, flags, rows, run


def completion(request, model="m", **usage):
    choice = {"message": {"content": "FINAL B"}, "finish_reason": "stop"}
    counts = {"prompt_tokens": len(request.prompt) // 3, "completion_tokens": 5}
    return {"model": model, "choices": [choice], "usage": counts | usage}


@pytest.mark.parametrize("status", [200, 302, 403, 404, 501])
def test_ollama_behind_a_proxy_that_passes_on_only_v1(status):
    def script(request, n):
        if request.path.startswith("/v1"):
            return None
        return completion(request) if status == 200 else refusal("See /v1/models", status)

    with Provider(dialect="ollama", script=script) as provider:
        assert bench(provider, models="ollama/m", outage_wait=1).complete


@pytest.mark.parametrize("kept", [2050, 2051])
def test_ollamas_cut_to_half_is_noticed_on_v1(kept):
    def script(request, n):
        only_v1 = request.path.startswith("/v1")
        return completion(request, prompt_tokens=kept) if only_v1 else refusal("Not found", 404)

    with Provider(dialect="ollama", script=script) as provider:
        done = bench(provider, models="ollama/m", scenarios="rosters:soft", batch_size=70)
    assert done.failed == 2 and "seems to be 4096" in done.cells[0]["error"]


def test_a_gateway_without_the_responses_api_is_named_as_the_cause(provider):
    provider.script = lambda request, n: refusal(
        "This is not a chat model" if "chat" in request.path else "Invalid URL", 404
    )
    assert "only in the Responses API" in bench(provider).problems[0]


@pytest.mark.skipif(not which("openssl"), reason="it makes the certificate")
def test_an_untrusted_certificate_stops_at_once_and_ssl_cert_file_mends_it(monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    with Provider(tls=tls) as provider:
        done = bench(provider)
        assert "Set SSL_CERT_FILE" in done.problems[0] and not done.retries
        monkeypatch.setenv("SSL_CERT_FILE", "cert")
        run(*flags(provider, replicates=1))  # aiohttp reads the variable when it is imported
    assert provider.received == 3


@pytest.mark.skipif(sys.platform != "linux", reason="Linux ignores callers of a full backlog")
def test_an_address_that_never_answers_fails_long_before_the_time_out(monkeypatch):
    monkeypatch.setattr(transport, "_CONNECT_S", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        url = f"http://127.0.0.1:{full.getsockname()[1]}"
        done = bench(models="custom/m", base_url=url, timeout=20, outage_wait=0)
    assert "Cannot reach" in done.problems[0]


@pytest.mark.parametrize(
    ("name", "options", "seconds"),
    [
        ("openai/gpt-4o", {}, 180),
        ("anthropic/claude-opus-5", {}, 600),
        ("openai/gpt-4o", {"service_tier": "flex"}, 900),
        ("ollama/qwen3", {}, 900),
        ("anthropic/claude-opus-5", {"timeout": 7}, 7),
    ],
)
def test_the_default_time_out(name, options, seconds):
    assert resolve(Model(name, base_url="http://127.0.0.1", **options)).timeout_s == seconds


def test_an_effort_on_the_sweep_gets_the_time_out_of_a_thinker(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "custom", structs.replace(PROVIDERS["custom"], timeout_s=0.05))
    monkeypatch.setattr(endpoint, "_THINKING_S", 30)
    with Provider(latency=0.2) as provider:
        done = bench(provider, reasoning_effort="high", replicates=1, outage_wait=0)
    assert done.complete and provider.received == 3


@pytest.mark.parametrize(("name", "marked"), [("judge", 1), ("gpt-5.6", 1), ("gpt-4o-eu", 0)])
def test_azure_marks_the_prefix_unless_the_name_is_an_older_models(name, marked):
    with Provider(dialect="azure") as provider:
        assert bench(provider, models=f"azure/{name}").complete
    assert ("prompt_cache_options" in provider.requests[0].body) == marked


def test_azure_goes_without_a_refused_prefix_mark():
    with Provider(dialect="azure", refuses=("prompt_cache_options",)) as provider:
        assert bench(provider, models="azure/judge", concurrency=1).complete
    assert provider.received == 7


async def test_azures_limit_is_per_its_stated_period():
    rates = Limits(resolve(Model("azure/judge", base_url="http://127.0.0.1"))).rates
    period = {"x-ratelimit-renewalperiod-requests": "1"}
    rates.read_headers({"x-ratelimit-limit-requests": "60"} | period)
    async with asyncio.timeout(10):  # at 60 a minute these would take half a minute
        for _ in range(30):
            await rates.acquire(1, 1, 1)
    assert rates.active


def test_flex_is_sent_costs_half_and_is_priced_as_served():
    model = "openai/gpt-5.4-mini"
    with serving(model, script=lambda request, n: completion(request)) as provider:
        full = bench(provider, models=model, cache=False)
        flex = bench(provider, models=model, cache=False, service_tier="flex")
        provider.script = lambda request, n: completion(request) | {"service_tier": "default"}
        upgraded = bench(provider, models=model, cache=False, service_tier="flex")
    assert [r.body.get("service_tier") for r in provider.requests] == [None] * 6 + ["flex"] * 12
    assert 2 * flex.cost_usd == pytest.approx(full.cost_usd) == upgraded.cost_usd


def test_a_change_of_the_served_model_is_noted(provider):
    assert not any("came from" in note for note in bench(provider, seed=1).notes)
    provider.script = lambda request, n: completion(request, f"v{1 + (n > 8)}")
    assert any("came from v1 and v2" in note for note in bench(provider).notes)


def test_a_budget_holds_where_the_bill_is_far_above_the_list_price():
    bill = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.002}}
    model = "openrouter/openai/gpt-4o-mini"
    with serving(model, script=lambda request, n: completion(request, **bill)) as provider:
        done = bench(provider, models=model, replicates=100, budget=0.05)
    assert 0.03 <= done.cost_usd == pytest.approx(provider.received * 0.002)
    assert done.cost_usd <= 0.05


@pytest.mark.parametrize("model", ["openrouter/x/y", "custom/m"])
@pytest.mark.parametrize("first", [None, (1, 1)])
def test_a_stated_cost_outlasts_any_price(model, first):
    with serving(model, script=lambda request, n: completion(request, cost=0.5)) as provider:
        bench(provider, models=model, price=first, out="kept")
        for out in "kept", "new":
            bench(provider, models=model, price=(2, 2), out=out)
            assert [row["cost_usd"] for row in rows(out)] == [1.5, 1.5]
    assert provider.received == 6


@pytest.mark.parametrize(
    ("sent", "calls"), [('{"max_tokens":332,"seed":true}', 6), ('{"batch":true}', 0), (None, 0)]
)
def test_a_reply_that_was_cached_without_its_setting_is_asked_again(provider, sent, calls):
    bench(provider, temperature=0.5)
    cache = Cache(locate(None), print)
    for key, reply in list(cache.replies(b"")):
        reply.sent = sent
        cache.put(key, reply)
    cache.close()
    assert [bench(provider, temperature=0.5).calls for _ in range(2)] == [calls, 0]


def test_extras_that_a_server_echoes_reach_no_file(provider, tmp_path):
    provider.script = lambda request, n: "hiddenorg hidden/2 hiddenkey together FINAL B"
    body = {"meta": {"user": "hidden/2", "api_key": "hiddenkey"}, "order": ["together"]}
    done = bench(provider, headers={"X-Org": "hiddenorg"}, extra_body=body, record="r.jsonl")
    assert rows(done.out, "calls")[0]["reply"] == "[key] [key] [key] together FINAL B"
    assert not any(b"hidden" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_a_secret_is_hidden_as_json_spells_it():
    model = Model("custom/m", base_url="http://127.0.0.1", extra_body={"a": 'sé/cr"et'})
    for spelling in r"sé/cr\"et", r"s\u00e9\/cr\"et":
        assert redact(spelling, resolve(model).secrets) == "[key]"


def test_output_that_the_provider_rejected_is_no_answer(provider):
    fields = {"code": "json_validate_failed", "failed_generation": "Maybe FINAL A. {"}
    provider.script = lambda request, n: None if n else refusal("Failed.", **fields)
    done = bench(provider, replicates=1, price=(1, 1))
    assert done.complete and rows(done.out)[0]["reasks"] == 1
    billed = (provider.ledger.input + provider.ledger.output) / 1e6
    assert done.cost_usd == pytest.approx(billed) and done.unconfirmed_usd > 0
