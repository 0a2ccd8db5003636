import asyncio
import time
from itertools import groupby
from pathlib import Path

import pytest
from aiohttp import web

import listen_async
from listen_async import BadInput, Model
from tests.provider import Provider
from tests.provider.server import STREAM_FAULTS
from tests.running import bench, rows


def latency(provider, **options):
    given = {"models": "custom/judge", "base_url": provider.url, "batch_size": 4, "requests": 8}
    return listen_async.latency(**given | options)


def measured(result):
    return [row for row in result.requests.to_pylist() if row["phase"] == "measured"]


def billed(provider):
    return (provider.ledger.input + 2 * provider.ledger.output) / 1e6


def test_each_load_is_held_and_every_request_is_a_row():
    with Provider(latency=0.03) as provider:
        result = latency(provider, concurrency=[4, 1], rate=100, requests=12, price=(1, 2))
    loads = [(one.concurrency, one.rate, one.requests, one.usable_rate) for one in result.levels]
    assert loads == [(1, None, 12, 1), (4, None, 12, 1), (None, 100, 12, 1)]
    assert [level.peak_in_flight for level in result.levels[:2]] == [1, 4]
    assert all(level.latency_p50_s >= 0.029 for level in result.levels)
    stored = rows(result.out, "requests")
    assert len(stored) == provider.received == result.calls > len(measured(result)) == 36
    assert result.cost_usd == pytest.approx(billed(provider))
    assert sum(row["cost_usd"] for row in stored) == pytest.approx(billed(provider))
    assert result.complete and "usable/s" in repr(result)


@pytest.mark.parametrize("algorithm", ["tournament", "utility", "rubric", "full-batch"])
def test_no_prompt_is_sent_twice_in_a_run_or_in_the_next(provider, algorithm):
    for _ in range(2):
        latency(provider, models=["custom/a", "custom/b"], algorithms=algorithm, concurrency=2)
    # The very first one may be an algorithm's fixed opening, and it only warms the model up.
    assert len({request.prompt for request in provider.requests[1:]}) == 47
    assert not Path("user-cache").exists()


def test_a_tiny_unranked_table_gives_distinct_prompts(provider):
    Path("t.csv").write_text("name,price\na,1\nb,2\n")
    Path("t.toml").write_text('table = "t.csv"\n[preferences.cheap]\ntext = "Cheap."\n')
    assert latency(provider, scenarios="t.toml", concurrency=1).levels[0].usable_rate == 1
    assert len({request.prompt for request in provider.requests}) == provider.received


def test_a_seed_repeats_the_prompts(provider):
    for _ in range(2):
        latency(provider, concurrency=1, seed=5)
    prompts = [request.prompt for request in provider.requests]
    assert prompts[:11] == prompts[11:]


def test_a_refusal_is_a_result_and_is_not_retried(provider):
    def script(_, number):
        refusal = web.Response(status=429, headers={"Retry-After": "60"})
        return [refusal, "Hm.", None, None][number % 4] if number > 2 else None

    provider.script = script
    result = latency(provider, concurrency=1, requests=20, price=(1, 2), max_latency=100)
    (level,) = result.levels
    assert (provider.received, level.requests, level.failed) == (23, 20, 5)
    assert level.usable_rate == pytest.approx(10 / 15) and "Rate limit" in level.error
    assert level.cost_per_1000_usable_usd == pytest.approx(100 * level.cost_usd)
    assert result.complete and not result.capacity[0].within_max_latency


def test_a_refused_setting_is_learned_in_the_warm_up():
    with Provider(refuses=("seed", "response_format")) as provider:
        result = latency(provider, concurrency=4)
    assert result.levels[0].failed == 0
    assert [request.status for request in provider.requests].count(400) == 2


@pytest.mark.parametrize(
    ("dialect", "model"),
    [("custom", "custom/m"), ("anthropic", "anthropic/m"), ("ollamachat", "ollama/m")],
)
def test_tokens_are_timed_and_counted_on_each_wire(dialect, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-made-up")
    with Provider(dialect=dialect, latency=0.05, token_s=0.004, reasoning=8) as provider:
        result = latency(provider, models=model, concurrency=4, rate=100)
    assert sum(result.requests["output_tokens"].to_pylist()) == provider.ledger.output
    for level in result.levels:
        assert 0.049 < level.ttft_p50_s < level.first_answer_p50_s < level.latency_p50_s
        assert 0.002 < level.inter_token_p50_s < 0.02 and level.usable_rate == 1


@pytest.mark.parametrize("fault", STREAM_FAULTS)
def test_a_broken_stream_is_a_failed_request(provider, fault):
    provider.script = lambda _, number: fault if number == 5 else None
    result = latency(provider, concurrency=1, price=(1, 2))
    assert (result.levels[0].failed, result.levels[0].usable_rate) == (1, 1)
    assert result.cost_usd < billed(provider) <= result.cost_usd + result.unconfirmed_usd


def test_a_reply_that_comes_in_an_error_is_held_at_its_worst_case(provider):
    error = {"error": {"code": "json_validate_failed", "message": "Not JSON."}}
    provider.script = lambda *_: web.json_response(error, status=400)
    result = latency(provider, concurrency=1, price=(1, 2))
    assert result.lost_calls == provider.received and result.unconfirmed_usd > 0


def test_a_load_that_the_budget_cannot_hold_is_not_begun(provider):
    result = latency(provider, concurrency=[2, 200], price=(1, 2), budget=0.1)
    assert [(level.concurrency, level.complete) for level in result.levels] == [(2, True)]
    assert provider.received == 12 and "budget" in result.problems[0]


def test_unforeseen_thinking_is_not_paid_for_without_a_budget():
    with Provider(reasoning=2000) as provider:
        stopped = latency(provider, concurrency=2, price=(1, 2))
        assert provider.received == 2 and "--budget" in stopped.problems[0]
        assert latency(provider, concurrency=2, price=(1, 2), budget=1).levels[0].usable_rate == 1


def test_a_long_prompt_after_a_short_one_is_not_taken_for_unforeseen_thinking(provider):
    mixed = {"scenarios": "rosters:soft", "algorithms": ["tournament", "full-batch"]}
    assert latency(provider, concurrency=1, price=(1, 2), **mixed).complete


def test_a_reply_that_never_comes_fails_at_the_timeout(provider):
    provider.script = lambda _, n: "hang" if n == 20 else None  # well after the warm-up
    result = latency(provider, concurrency=2, requests=30, timeout=1)
    assert (result.levels[0].failed, result.lost_calls) == (1, 1)
    assert "--timeout" in result.levels[0].error


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"key": "right"}, "key"),
        ({"context": 64}, "context"),
        ({"refuses": ("temperature",)}, "--temperature"),
        ({"refuses": ("stream",)}, "--no-stream"),
    ],
)
def test_a_model_that_cannot_work_is_stopped_and_the_others_go_on(provider, server, cause):
    with Provider(**server) as broken:
        models = [Model("custom/bad", base_url=broken.url), "custom/good"]
        result = latency(provider, models=models, concurrency=2, temperature=0.5)
    assert [level.model for level in result.levels] == ["custom/good"]
    assert broken.received == 1 and cause in result.problems[0] and not result.complete


def test_a_server_that_refuses_everything_ends_the_search(provider):
    provider.script = lambda *_: web.Response(status=429)
    result = latency(provider)
    assert [(level.failed, level.latency_p50_s) for level in result.levels] == [(8, None)]
    assert "Every request" in result.problems[0]


def test_the_search_ends_where_throughput_stops_rising():
    with Provider(latency=0.1, slots=2) as provider:
        result = latency(provider, requests=10)
    assert [level.concurrency for level in result.levels][:3] == [1, 2, 4]
    assert result.capacity[0].saturation.concurrency == result.levels[-2].concurrency <= 8


def test_the_search_is_bounded():
    with Provider(latency=0.1) as provider:
        result = latency(provider, requests=4, max_concurrency=3)
    assert [level.concurrency for level in result.levels] == [1, 2, 3]
    assert "--max-concurrency" in result.verdicts[0]


def test_arrivals_do_not_wait_for_replies():
    with Provider(latency=0.05, slots=1) as provider:
        result = latency(provider, rate=200, requests=12, max_latency=100)
    (level,) = result.levels
    assert provider.peak_in_flight > 8 and level.requests_per_s < 30
    assert not result.capacity[0].within_max_latency
    assert any("did not keep up" in note for note in result.notes)


def test_a_busy_client_is_named_and_its_delay_counts_from_when_a_request_was_due(monkeypatch):
    from listen_async.study.latency import sender

    def slowly(*given, read=sender.read_answer):
        time.sleep(0.05)
        return read(*given)

    monkeypatch.setattr(sender, "read_answer", slowly)
    with Provider() as provider:
        result = latency(provider, rate=50, requests=16)
    assert result.levels[0].client_bound and "the client was the bottleneck" in result.notes[0]
    late = max(measured(result), key=lambda row: row["late_s"])
    assert late["latency_s"] > late["late_s"] > 0.02


def test_models_take_turns_back_and_forth(provider):
    latency(provider, models=["custom/a", "custom/b"], concurrency=1, requests=16)
    turns = groupby(request.body["model"] for request in provider.requests[4:])
    assert [(name, len([*own])) for name, own in turns] == [
        *(("a", 5), ("b", 10), ("a", 10), ("b", 10), ("a", 5))
    ]


def test_the_prefix_cache_is_reported():
    with Provider(min_cached=50) as provider:
        result = latency(provider, concurrency=1)
    cached, read = (sum(r[k] for r in measured(result)) for k in ("cached_tokens", "input_tokens"))
    assert 0 < result.levels[0].prefix_cache_share == pytest.approx(cached / read)


@pytest.mark.parametrize("load", [{"concurrency": 8}, {"rate": 500}, {}])
def test_a_budget_holds(provider, load):
    result = latency(provider, requests=400, price=(1, 2), budget=0.04, **load)
    assert 0.01 < billed(provider) <= 0.04
    assert "budget" in result.problems[0] and not result.levels[-1].complete


@pytest.mark.parametrize(
    "load", [{"concurrency": [2, 40]}, {"rate": 400}, {"max_concurrency": 4, "requests": 16}]
)
def test_a_dry_run_sends_nothing_and_its_most_is_a_budget_that_suffices(load):
    with Provider(latency=0.02) as provider:
        options = {"models": ["custom/a", "custom/b"], "price": (1, 2), "requests": 40} | load
        most = latency(provider, dry_run=True, **options).to_dict()
        assert not provider.received and not Path("runs").exists()
        assert latency(provider, budget=most["most_cost_usd"], **options).complete
    assert provider.received <= most["calls"] and billed(provider) <= most["most_cost_usd"]


def test_a_dry_run_sees_every_scenario_and_algorithm(provider, monkeypatch):
    monkeypatch.setattr("listen_async.study.latency.plan._SAMPLED_PROMPTS", 1)
    options = {"scenarios": "rosters:soft", "price": (1, 2), "dry_run": True}
    alone, last = (
        latency(provider, algorithms=algorithms, **options).estimate["most_cost_usd"]
        for algorithms in ("full-batch", ["tournament", "full-batch"])
    )
    assert last == pytest.approx(alone, rel=0.1)


async def test_a_function_is_measured_on_the_callers_loop():
    loops = set()

    async def judge(prompt):
        loops.add(asyncio.get_running_loop())
        return "FINAL A"

    (level,) = (await listen_async.latency_async(judge, concurrency=2, requests=6)).levels
    assert loops == {asyncio.get_running_loop()}
    assert (level.usable_rate, level.ttft_p50_s, level.output_tokens_per_s) == (1, None, None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": None}, "--model"),
        ({"models": "simulated"}, "simulated"),
        ({"concurrency": [1, 0]}, "--concurrency"),
        ({"rate": float("nan")}, "--rate"),
        ({"algorithms": "zscore"}, "no prompts"),
        ({"temperature": [0, 1]}, "one value"),
        ({"request": 5}, "'requests'"),
        ({"budget": 1}, "--price"),
        ({"models": Model("custom/judge", rpm=5)}, "limits"),
    ],
)
def test_bad_input_is_refused_before_any_request(provider, options, cause):
    with pytest.raises(BadInput, match=cause):
        latency(provider, **options)
    assert not provider.received and not Path("runs").exists()


def test_a_folder_holds_one_kind_of_run(provider):
    with pytest.raises(BadInput, match="bench"):
        latency(provider, out=bench().out)
    with pytest.raises(BadInput, match="run of `latency`"):
        bench(out=latency(provider, concurrency=1).out)
