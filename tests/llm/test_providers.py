import json
from pathlib import Path

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

from listen_async import BadInput, Model
from listen_async.llm.prices import look_up
from listen_async.llm.providers import PROVIDERS
from tests.provider import Provider
from tests.running import bench, flags, rows, run

KEY = "sk-test-0123456789abcdef"
BOTH = ["utility", "tournament"]
MODELS = {
    "openai": "gpt-5.4-mini",
    "azure": "gpt-4.1-mini",
    "groq": "openai/gpt-oss-120b",
    "gemini": "gemini-2.5-flash-lite",
    "anthropic": "claude-haiku-4-5",
    "openrouter": "openai/gpt-4o-mini",
    "ollama": "small",
    "custom": "served",
}


def through(provider, monkeypatch, model=None, **options):
    for variable in PROVIDERS[provider.dialect].key_variables[:1]:
        monkeypatch.setenv(variable, KEY)
    name = f"{provider.dialect}/{model or MODELS[provider.dialect]}"
    return bench(provider, models=name, **options)


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_each_dialect_is_spoken_right_at_the_first_attempt(dialect, monkeypatch):
    with Provider(dialect=dialect, key="" if dialect == "ollama" else KEY) as provider:
        done = through(provider, monkeypatch, algorithms=BOTH, temperature=0.2)
    assert done.complete and [request.status for request in provider.requests] == [200] * 12
    assert {r.headers["Content-Type"] for r in provider.requests} == {"application/json"}
    assert all(
        {"response_format", "output_config", "format"} & r.body.keys() for r in provider.requests
    )
    assert {json.loads(call["sent"])["temperature"] for call in rows(done.out, "calls")} == {0.2}


def test_sampling_is_the_providers_own_unless_set(provider):
    bench(provider, structured=False)
    assert provider.requests[0].body.keys() == {"model", "messages", "seed", "max_tokens"}


@pytest.mark.parametrize("dialect", ["openai", "groq", "gemini", "anthropic"])
def test_the_cost_is_the_providers_ledger_and_a_warm_run_spends_nothing(dialect, monkeypatch):
    reasoning = 0 if dialect == "anthropic" else 40
    with Provider(dialect=dialect, min_cached=100, reasoning=reasoning) as provider:
        provider.script = lambda request, n: "Hard to say." if n == 3 else None
        cold = through(provider, monkeypatch, algorithms=BOTH)
        warm = through(provider, monkeypatch, algorithms=BOTH)
    ledger = provider.ledger
    usage = Usage(
        input_tokens=ledger.input,
        cache_read_tokens=ledger.cached,
        cache_write_tokens=ledger.written,
        output_tokens=ledger.output,
    )
    bill = calc_price(usage, MODELS[dialect], provider_id=PROVIDERS[dialect].prices).total_price
    assert cold.calls == 13 and cold.cost_usd == pytest.approx(float(bill))
    assert (warm.calls, warm.cost_usd) == (0, 0)
    for result in cold, warm:
        total = {
            name: sum(c[name] for c in result.cells)
            for name in result.cells[0]
            if "tokens" in name and name != "max_tokens"
        }
        assert list(total.values()) == [
            ledger.input,
            ledger.cached,
            ledger.output,
            ledger.reasoning,
        ]
        assert sum(cell["cost_usd"] for cell in result.cells) == pytest.approx(float(bill))


def test_anthropic_is_told_which_prefix_to_cache(monkeypatch):
    with Provider(dialect="anthropic", min_cached=100) as provider:
        through(provider, monkeypatch, concurrency=1)
    assert provider.ledger.cached == 5 * provider.ledger.written > 0


@pytest.mark.parametrize("tokens", [1000, 200_000, 200_001, 900_000])
def test_long_prompts_are_priced_by_their_tier(tokens):
    price, _ = look_up(PROVIDERS["gemini"], "gemini-2.5-pro", None)
    usage = Usage(input_tokens=tokens, cache_read_tokens=500, output_tokens=70)
    listed = calc_price(usage, "gemini-2.5-pro", provider_id="google").total_price
    assert price.cost(tokens, 70, cached=500) == pytest.approx(float(listed))


def test_an_unknown_price_is_unknown(provider):
    done = bench(provider)
    assert done.cost_usd is None and done.cells[0]["cost_usd"] is None


@pytest.mark.parametrize("setting", ["seed", "response_format"])
def test_a_refused_setting_is_left_out_and_that_is_recorded(setting, monkeypatch):
    with Provider(dialect="openai", refuses=(setting,)) as provider:
        done = through(provider, monkeypatch, temperature=0.2, concurrency=1)
    assert done.complete and len(provider.requests) == 7
    sent = {"response_format": "schema"}.get(setting, setting)
    assert not any(sent in json.loads(call["sent"]) for call in rows(done.out, "calls"))


def test_a_temperature_out_of_range_is_not_quietly_dropped(provider):
    error = {"error": {"message": "temperature: range: 0..1"}}
    provider.script = lambda request, n: web.json_response(error, status=400)
    assert "range: 0..1" in bench(provider, temperature=1.5).problems[0]
    assert all(request.body["temperature"] == 1.5 for request in provider.requests)


def test_a_missing_key_or_address_is_bad_input():
    with pytest.raises(BadInput, match="set GROQ_API_KEY"):
        bench(models="groq/any", base_url="http://127.0.0.1:9/v1")
    with pytest.raises(BadInput, match="needs --base-url"):
        bench(models="custom/any")
    with pytest.raises(BadInput, match="Did you mean 'openai'"):
        bench(models="opnai/any")


def test_a_custom_server_gets_its_own_key_and_no_other(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Provider(dialect="openai", key=KEY) as openai:
        monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
        assert bench(provider, models=["custom/judge", "openai/any"]).complete
    assert len(provider.requests) == len(openai.requests) == 6
    assert not any("Authorization" in request.headers for request in provider.requests)
    monkeypatch.setenv("LISTEN_API_KEY", "own-key-123")
    bench(provider, seed=1)
    assert provider.requests[-1].headers["Authorization"] == "Bearer own-key-123"


def test_a_key_reaches_no_output_or_file(provider, monkeypatch):
    monkeypatch.setenv("LISTEN_API_KEY", KEY)
    echo = {"error": {"message": f"Bad request with {KEY} at ?token=url-secret-9"}}
    provider.script = lambda request, n: (
        web.json_response(echo, status=400) if n == 0 else f"{KEY} FINAL A"
    )
    url = f"{provider.url}?token=url-secret-9"
    done = run(*flags(provider, base_url=url, replicates=2, out="out"), status=1)
    run("cache", "export", "out/replies.jsonl")
    assert "[key]" in done.stderr
    texts = [done.stdout, done.stderr, str(rows("out")), str(rows("out", "calls"))]
    texts += [file.read_text("latin-1") for file in Path().rglob("*") if file.is_file()]
    assert not any(KEY in text or "url-secret" in text for text in texts)


def test_a_key_follows_no_redirect(monkeypatch):
    with Provider(dialect="azure") as provider, Provider(dialect="azure") as elsewhere:
        moved = {"Location": f"{elsewhere.url}/chat/completions"}
        provider.script = lambda request, n: web.Response(status=307, headers=moved)
        done = through(provider, monkeypatch)
    assert "redirect" in done.problems[0] and not elsewhere.requests


def test_proxy_variables_are_heeded(provider, monkeypatch):
    with Provider() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert bench(provider).complete
        assert (len(proxy.requests), len(provider.requests)) == (6, 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        bench(provider, seed=1)
        assert (len(proxy.requests), len(provider.requests)) == (6, 6)


def test_a_stalled_or_dead_model_holds_up_no_other(provider):
    with Provider() as closed:
        pass
    with Provider(
        script=lambda request, n: "hang" if provider.ledger.replies < 30 else None
    ) as slow:
        others = [
            Model("custom/slow", base_url=slow.url),
            Model("custom/dead", base_url=closed.url),
        ]
        done = bench(provider, models=[*others, "custom/judge"], replicates=10, timeout=2)
    assert {cell["model"]: cell["n"] for cell in done.cells} == {
        "custom/slow": 10,
        "custom/judge": 10,
    }
    assert done.pending == 10 and "custom/dead was stopped. Cannot reach" in done.problems[0]
    assert provider.requests[-1].time < slow.requests[-1].time
