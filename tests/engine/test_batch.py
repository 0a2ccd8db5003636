"""`bench --batch` against loopback batch servers."""

import json
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from aiohttp import web

from listen_async import BadInput
from listen_async.llm.batch import formats, jobs
from tests import running
from tests.provider.batches import BatchProvider
from tests.running import COMMAND, picks, run

MODELS = {
    "openai": "openai/gpt-5.4-mini",
    "anthropic": "anthropic/claude-haiku-4-5",
    "groq": "groq/openai/gpt-oss-120b",
}
BOTH = pytest.mark.parametrize("dialect", ["openai", "anthropic"])
PRICE = (1, 4)
RESPONSES = "/v1/responses"


@pytest.fixture
def serve(monkeypatch):
    for dialect in MODELS:
        monkeypatch.setenv(f"{dialect.upper()}_API_KEY", "secret-key")
    monkeypatch.setattr(jobs, "_FIRST_WAIT_S", 0.002)
    monkeypatch.setattr(jobs, "_LISTED_AFTER_ERROR_S", 0.01)
    monkeypatch.setattr(jobs, "_LISTED_AFTER_SILENCE_S", 0.01)
    with ExitStack() as stack:
        yield lambda dialect="openai", **options: stack.enter_context(
            BatchProvider(dialect=dialect, key="secret-key", **options)
        )


def bench(server, **options):
    given = {"models": MODELS[server.dialect], "batch": True, "replicates": 4, "out": "out"}
    return running.bench(server, **given | options)


def command(server, **options):
    given = {"model": MODELS[server.dialect], "replicates": 4, "out": "out", "price": "1,4"}
    return [*running.flags(server, **given | options), "--batch"]


def start(server, **options):
    words = [*COMMAND, *command(server, **options)]
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def bill(server):
    return (server.ledger.input * PRICE[0] + server.ledger.output * PRICE[1]) / 1e6


def charged():
    return json.loads(Path("out/spent.json").read_text())["charged_usd"]


def assert_clean(server):
    """Nothing was paid for twice, and nothing is left behind, here or there."""
    assert set(server.billed.values()) == {1} and not server.received
    assert not server.files and not list(Path("user-cache").glob("*.job-*.json"))


@pytest.mark.parametrize("dialect", MODELS)
def test_a_batch_gives_the_picks_of_live_calls_at_half_the_price(serve, dialect):
    server, options = serve(dialect, min_cached=10**6), {"algorithms": ["tournament", "utility"]}
    batched = bench(server, **options)
    assert batched.complete and batched.calls == server.ledger.replies == 24
    assert [len(job.lines) for job in server.ran] == [12, 8, 4]
    assert_clean(server)
    live = bench(server, batch=False, cache=False, out="live", **options)
    assert picks("out") == picks("live")
    assert batched.cost_usd == pytest.approx(live.cost_usd / 2) == charged()


def test_every_replicate_is_in_every_wave_and_each_model_has_its_own_jobs(serve):
    server, models = serve(), [MODELS["openai"], "openai/gpt-6-luna"]
    assert bench(server, models=models, algorithms="utility", replicates=1100).complete
    assert [len(job.lines) for job in server.jobs.values()] == [1100] * 6


@BOTH
def test_a_flaky_provider_is_paid_once(serve, dialect):
    tries = Counter()

    def line(custom_id, body, job):
        tries[custom_id] += 1
        trouble = {0: (500, "Oops."), 1: "expired", 2: "missing", 3: (429, "Slow down.")}
        return trouble.get(int(custom_id[-1], 16)) if tries[custom_id] < 3 else None

    server = serve(dialect, fault_rate=0.3, line=line, page=2)
    result = bench(server, algorithms="utility", replicates=20, price=PRICE)
    assert result.complete and result.retries
    assert result.cost_usd == pytest.approx(bill(server)) == charged()
    assert_clean(server)


@pytest.mark.parametrize(
    ("dialect", "step", "when"),
    [
        ("openai", "create_files", "after"),
        ("openai", "create_batches", "before"),
        ("openai", "create_batches", "after"),
        ("groq", "content_files", "after"),
        ("openai", "delete_files", "after"),
        ("anthropic", "create_batches", "before"),
        ("anthropic", "create_batches", "after"),
    ],
)
def test_a_killed_command_pays_for_nothing_twice(serve, dialect, step, when):
    def kill(*now):
        if now == (step, when) and process.poll() is None:
            process.kill()
            process.wait()
            # Somebody else's job of the same size must not be taken for ours.
            body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "?"}]}
            server.add_job([(f"other-{n}", body) for n in range(8)]).state = "completed"
            return "reset"
        return None

    server = serve(dialect, on=kill)
    with start(server, budget=1) as process:
        assert process.wait(60) != 0
    assert charged() >= bill(server)
    assert bench(server, budget=1, price=PRICE).complete
    assert_clean(server)
    assert len(server.billed) == 12 and not any(
        job.deleted for job in server.jobs.values() if job.lines[0][0] == "other-0"
    )
    assert charged() == pytest.approx(bill(server))


@BOTH
def test_an_interrupt_leaves_jobs_running_until_they_are_cancelled(serve, dialect):
    server = serve(dialect, held=True)
    with start(server, budget=1) as process:
        until(lambda: server.jobs)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    (job,) = server.jobs.values()
    assert job.state == "in_progress" and job.id in said and "--batch --cancel-batch" in said
    worst = charged()
    with pytest.raises(BadInput, match="paid for twice"):
        bench(server, batch=False, price=PRICE)

    cancelled = bench(server, cancel_batch=True, price=PRICE)
    assert (job.state, cancelled.calls, len(server.jobs)) == ("cancelled", 4, 1)
    assert worst > charged() == pytest.approx(bill(server))
    server.held = False
    assert bench(server, price=PRICE).complete
    assert_clean(server)


def test_another_sweep_waits_for_the_job_that_holds_its_requests(serve):
    server = serve(held=True)

    def progress(usage):
        if "another command" in usage.notice:
            process.kill()
            server.held = False

    with start(server) as process:
        until(lambda: server.jobs)
        assert bench(server, out="other", replicates=6, progress=progress).complete
    assert_clean(server)


def test_a_job_that_is_cancelled_elsewhere_is_not_sent_again(serve):
    def cancel(step, when):
        if (step, when) == ("get_batches", "after") and server.ran[0].state == "in_progress":
            server.ran[0].state = "cancelling"

    server = serve(held=True, on=cancel)
    result = bench(server)
    assert (result.calls, len(server.jobs)) == (4, 1) and "was cancelled" in result.problems[0]


@BOTH
def test_a_budget_holds_and_buys_whole_replicates(serve, dialect):
    server, options = serve(dialect), {"replicates": 60, "price": PRICE, "max_tokens": 200}
    worst = []
    server.on = lambda *_: worst.append(charged() if Path("out/spent.json").exists() else 0)
    result = bench(server, budget=0.05, **options)
    assert 0.04 < bill(server) <= max(worst) <= 0.05 + 1e-9
    assert result.pending and result.calls == 3 * (60 - result.pending)
    assert bench(server, budget=1, **options).complete
    assert_clean(server)


@pytest.mark.parametrize(
    ("dialect", "limits"),
    [
        ("openai", {"queue_tokens": 3000}),
        ("openai", {"queue_tokens": 3000, "states_limit": False}),
        ("anthropic", {"queue_tokens": 3000}),
        ("groq", {"most_lines": 7}),
        ("anthropic", {"most_lines": 7}),
    ],
)
def test_jobs_shrink_to_limits_that_only_a_refusal_shows(serve, dialect, limits):
    server = serve(dialect, **limits)
    assert bench(server, replicates=20).complete
    assert 4 < len(server.ran) < 30 and len(server.jobs) < 45
    assert_clean(server)


def test_a_wave_is_split_by_lines_and_bytes(serve, monkeypatch):
    server, sizes = serve(), []
    server.on = lambda *_: sizes.extend(
        file["bytes"] for file, _ in server.files.values() if file["purpose"] == "batch"
    )
    real = formats.Format
    monkeypatch.setattr(formats, "Format", lambda *given: real(*given, most_lines=3))
    assert bench(server).complete
    assert [len(job.lines) for job in server.jobs.values()].count(3) == 3
    most = max(sizes) * 3 // 4
    sizes.clear()
    monkeypatch.setattr(formats, "Format", lambda *given: real(*given, most_bytes=most))
    assert bench(server, seed=1, out="other").complete
    assert most / 2 < max(sizes) <= most


def test_a_queue_that_takes_nothing_is_explained(serve):
    server = serve(queue_tokens=10)
    assert "Not even one request fits" in bench(server).problems[0]
    assert len(server.jobs) < 10 and not server.files


@pytest.mark.parametrize(
    ("outcome", "jobs_run", "said"),
    [("expired", 3, "expired"), ((400, "Not that."), 1, "Not that."), ((500, "Oops."), 9, "Oops.")],
)
@BOTH
def test_a_line_that_never_succeeds_is_explained(serve, dialect, outcome, jobs_run, said):
    server = serve(dialect, line=lambda *_: outcome)
    result = bench(server)
    assert (result.failed, len(server.jobs)) == (4, jobs_run) and said in result.problems[0]


def test_a_refused_setting_is_dropped_in_the_next_wave(serve):
    server = serve(refuses=("seed",))
    assert bench(server).complete and len(server.jobs) == 3
    assert bench(server, seed=1, out="other").complete and len(server.jobs) == 5


def test_a_refused_temperature_stops_the_model(serve):
    server = serve(refuses=("temperature",))
    result = bench(server, temperature=0.5)
    assert "refuses this temperature" in result.problems[0] and len(server.jobs) == 1


def test_a_job_that_the_provider_cannot_find_is_kept_until_it_is_given_up(serve):
    server = serve(on=lambda step, _: web.Response(status=404) if step == "get_batches" else None)
    for _ in range(2):
        assert "--cancel-batch" in bench(server).problems[0] and len(server.jobs) == 1
    assert "given up" in " ".join(bench(server, cancel_batch=True).notes)
    server.on = None
    assert bench(server).complete


def test_a_wrong_key_stops_it_and_is_charged_nothing(serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("OPENAI_API_KEY", "wrong-key")
    assert "rejected the key" in bench(server, budget=1).problems[0]
    assert charged() == 0 and not list(Path("user-cache").glob("*.job-*"))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"models": "custom/judge"}, "--export-requests"),
        ({"models": "simulated"}, "needs a --model"),
        ({"workers": 2}, "--workers"),
        ({"stream": True}, "--stream"),
        ({"service_tier": "flex"}, "--service-tier"),
        ({"export_requests": "requests.jsonl"}, "--export-requests"),
    ],
)
def test_what_cannot_be_batched_is_refused(serve, options, said):
    with pytest.raises(BadInput, match=said):
        bench(serve(), **options)
    assert not Path("out").exists()


def test_a_dry_run_prices_the_batch_and_counts_its_waves(serve):
    server, options = serve(), {"algorithms": "utility", "iterations": 5, "dry_run": True}
    ordinary, batched = (bench(server, batch=b, **options) for b in (False, True))
    half = pytest.approx(ordinary.estimate["cost_usd"] / 2)
    assert ordinary.estimate["batch"]["saving_usd"] == half == batched.estimate["cost_usd"]
    assert "--batch would save about $" in repr(ordinary) and "in 5 waves" in repr(ordinary)
    assert "It takes 5 waves" in repr(batched) and not server.jobs
    assert "not halved" in run(*command(server), "--dry-run").stdout.replace("\n", " ")
    unlisted = bench(server, models="groq/llama-3.3-70b-versatile", **options)
    assert "No batch rate is known" in repr(unlisted)


def test_a_tight_budget_lowers_the_cap_and_asks_again_for_what_that_cuts_off(serve):
    def line(custom_id, body, job):
        server.reasoning = 900 if len(server.billed) >= 59 else 0

    server, options = serve(line=line), {"replicates": 20, "price": PRICE}
    result = bench(server, budget=0.1, **options)
    assert result.complete and len(server.jobs) < 12
    assert sorted(server.billed.values()) == [1] * 59 + [2] and result.calls == 60
    assert charged() == pytest.approx(bill(server))
    assert not any(row["reask"] for row in running.rows("out", "calls"))


def test_a_wave_that_the_budget_splits_shares_its_last_job_with_the_next(serve):
    server, options = serve("anthropic", min_cached=10**6), {"iterations": 5, "batch_size": 8}
    cost = bench(server, replicates=60, cache=False, out="ample", **options).cost_usd
    server.jobs.clear()
    assert bench(server, replicates=60, budget=1.3 * cost, **options).complete
    assert len(server.jobs) <= 7


def test_a_model_that_is_listed_as_responses_only_is_batched_there(serve):
    server, model = serve(reasoning=100, min_cached=10**6), "openai/gpt-5-pro"
    batched = bench(server, models=model)
    assert batched.complete and [job.asked["endpoint"] for job in server.ran] == [RESPONSES] * 2
    assert_clean(server)
    live = bench(server, models=model, batch=False, cache=False, out="live")
    assert picks("out") == picks("live") and batched.cost_usd == pytest.approx(live.cost_usd / 2)


def no_chat(custom_id, body, job):
    return None if "input" in body else (404, "This model is only supported in v1/responses.")


def test_a_model_that_turns_out_to_be_responses_only_moves_there_for_good(serve):
    server = serve(line=no_chat)
    result = bench(server, budget=1, price=PRICE)
    assert result.complete and result.cost_usd == pytest.approx(bill(server)) == charged()
    assert bench(server, seed=1, out="other").complete
    assert [job.asked["endpoint"] for job in server.ran[1:]] == [RESPONSES] * 4
    assert_clean(server)


@pytest.mark.parametrize("refusal", [{"line": no_chat}, {"refuses": ("seed",)}])
def test_a_resumed_job_is_not_blamed_for_a_refusal_that_has_been_learned_since(serve, refusal):
    server = serve(on=lambda step, _: web.Response(status=404) if step == "get_batches" else None)
    vars(server).update(refusal)
    assert not bench(server).complete  # its job is left running
    server.on = None
    assert bench(server, seed=1, out="other").complete
    assert bench(server).complete
    assert_clean(server)


def test_replies_that_cannot_be_downloaded_yet_are_not_paid_for_again(serve):
    hidden = {}

    def hide_the_output(step, when):
        output = server.ran[0].files.get("output_file_id") if server.ran else None
        if output in server.files:
            hidden[output] = server.files.pop(output)

    def fail_one(custom_id, body, job):  # so that there is an error file, which does come
        return (500, "Oops.") if job is server.ran[0] and custom_id == job.lines[0][0] else None

    server = serve(on=hide_the_output, line=fail_one)
    assert "only 0 of the 7 replies" in bench(server).problems[0] and len(server.jobs) == 1
    server.on = None
    server.files |= hidden
    assert bench(server).complete
    assert_clean(server)


def test_a_reply_that_comes_in_an_error_is_unconfirmed_as_in_a_live_run(serve):
    def cut_one(custom_id, body, job):
        is_first = job is server.ran[0] and custom_id == job.lines[0][0]
        return (400, "max completion tokens reached") if is_first else None

    server = serve(line=cut_one)
    result = bench(server, price=PRICE)
    assert result.cost_usd == pytest.approx(bill(server))
    assert result.lost_calls == 1 and result.unconfirmed_usd > 0


def test_a_late_job_does_not_replace_replies_that_later_requests_rest_on(serve):
    server = serve(on=lambda step, _: web.Response(status=404) if step == "get_batches" else None)
    server.line = lambda *_: "FINAL B"
    assert not bench(server).complete  # its job is left running
    server.on = None
    assert bench(server, batch=False, out="live").calls == 12
    assert bench(server).complete
    assert bench(server, batch=False, out="again").calls == 0
    assert picks("live") == picks("again")


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.parametrize(("first", "then"), [(False, True), (True, False), ("a.db", "b.db")])
def test_running_jobs_are_not_forgotten_when_the_cache_changes(serve, first, then, batch):
    server = serve(on=lambda step, _: web.Response(status=404) if step == "get_batches" else None)
    assert not bench(server, cache=first).complete  # its job is left running
    server.on = None
    with pytest.raises(BadInput, match="another cache"):
        bench(server, cache=then, batch=batch)
    assert bench(server, cache=first).complete
    assert bench(server, cache=then, batch=batch).complete
    assert_clean(server)
