import asyncio
import pickle
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import listen_async
from listen_async import BadInput, ListenError, Session
from listen_async.algorithms import Outcome, Question, ask_one
from listen_async.errors import Unusable
from tests.provider import Provider
from tests.running import COMMAND, bench, flags

TABLE = [{"name": name, "rent": 900 + 10 * n} for n, name in enumerate("abcdef")]
WISHES = [f"At most {1000 + n}" for n in range(20)]


@pytest.fixture
def slow():
    with Provider(latency=0.05) as provider:
        yield provider


def given(provider, **more):
    return {"model": "custom/judge", "base_url": provider.url, "algorithm": "full-batch"} | more


async def test_a_session_shares_its_limit_and_adds_up_its_cost(slow):
    async with Session(**given(slow, concurrency=2, price=(1, 1))) as session:
        picks = await asyncio.gather(*(session.select(TABLE, wish) for wish in WISHES))
    assert slow.peak_in_flight == 2 and [pick.calls for pick in picks] == [1] * 20
    billed = (slow.ledger.input + slow.ledger.output) / 1e6
    assert session.cost_usd == pytest.approx(billed) == sum(pick.cost_usd for pick in picks)
    with pytest.raises(ListenError, match="closed"):
        await session.select(TABLE, "Cheap")


async def test_a_session_has_one_budget(slow):
    async with Session(**given(slow, price=(1000, 1000), budget=3)) as session:
        asking = (session.select(TABLE, wish) for wish in WISHES)
        picks = await asyncio.gather(*asking, return_exceptions=True)
        with pytest.raises(BadInput, match="Give it to Session"):
            await session.select(TABLE, "Cheap", budget=9)
    refused = [pick for pick in picks if isinstance(pick, ListenError)]
    assert 0 < len(refused) < 20 and "budget" in str(refused[0])
    assert (slow.ledger.input + slow.ledger.output) / 1000 <= 3
    assert str(pickle.loads(pickle.dumps(refused[0]))) == str(refused[0])


async def test_plain_calls_share_a_limit_across_loops_and_threads(slow):
    options = given(slow, concurrency=2)
    with ThreadPoolExecutor(10) as threads:
        blocking = [threads.submit(listen_async.select, TABLE, w, **options) for w in WISHES[:10]]
        waiting = [listen_async.select_async(TABLE, wish, **options) for wish in WISHES[10:]]
        await asyncio.gather(*waiting, *map(asyncio.wrap_future, blocking))
    assert (slow.received, slow.peak_in_flight) == (20, 2)


async def test_a_request_that_two_selections_share_survives_the_first_being_cancelled():
    with Provider(latency=0.5) as provider:
        async with Session(**given(provider)) as session:
            first, *others = (asyncio.create_task(session.select(TABLE, "Cheap")) for _ in "abc")
            while not provider.received:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            first.cancel()
            picks = await asyncio.gather(*others)
    assert picks[0].item == picks[1].item and provider.received <= 2


async def test_a_function_runs_on_the_callers_loop():
    loop = asyncio.get_running_loop()

    async def judge(prompt):
        return "FINAL A" if asyncio.get_running_loop() is loop else "Another loop."

    assert (
        await listen_async.select_async(TABLE, "Cheap", judge, algorithm="full-batch")
    ).calls == 1


async def test_a_function_that_is_cancelled_from_within_is_tried_again():
    outcomes = iter([None, "FINAL A"])

    async def judge(prompt):
        if reply := next(outcomes):
            return reply
        raise asyncio.CancelledError

    async with asyncio.timeout(30):
        pick = await listen_async.select_async(TABLE, "Cheap", judge, algorithm="full-batch")
    assert (pick.calls, pick.retries) == (1, 1)


class Score(Question):
    def __init__(self, task, step):
        template = task.once("score", lambda: task.prompt_template("score", "1 to 5?", None, 20))
        super().__init__(step, template, task.view(1).show([step]) + template.after)

    def parse(self, reply):
        if not reply.strip().isdecimal():
            raise Unusable("it is not a number.")
        return int(reply)


def scoring(task, dice):
    scores = []
    for row in range(1, 5):
        scores.append((yield from ask_one(Score(task, row))) + 0)
    return Outcome([scores.index(max(scores)) + 1])


def test_a_users_own_question_works_in_a_dry_run_and_under_a_budget(provider):
    provider.script = lambda request, n: "3"
    options = {"algorithms": scoring, "price": (1, 1)}
    assert bench(provider, **options, dry_run=True).estimate["calls"] == 8
    done = bench(provider, **options, budget=1)
    assert done.complete and done.calls == 8


def test_a_dry_run_counts_exactly_from_a_sample(provider):
    options = {"algorithms": ["utility", "tournament"], "iterations": [3, 4]}
    bench(provider, **options, replicates=15)
    estimate = bench(provider, **options, replicates=60, dry_run=True).estimate
    done = bench(provider, **options, replicates=60)
    assert (estimate["calls"], estimate["cached_calls"]) == (done.calls, done.cached_calls)
    assert estimate["replicates"] == 240


def interrupted(provider, signals, **options):
    words = flags(provider, replicates=40, concurrency=16, price="1,1", out="run", **options)
    with subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True) as process:
        while provider.received < 16:
            assert process.poll() is None
            time.sleep(0.01)
        for one in signals:
            process.send_signal(one)
            time.sleep(0.3)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in said
    return said


@pytest.mark.parametrize("workers", [1, 2])
def test_the_first_interrupt_keeps_the_calls_in_flight(workers):
    with Provider(latency=1) as provider:
        said = interrupted(provider, [signal.SIGTERM], workers=workers)
        sent = provider.received
        assert f"{sent} calls," in said and "unconfirmed" not in said
        provider.latency = 0
        assert bench(provider, replicates=40, out="run").calls == 120 - sent


def test_the_second_interrupt_leaves_at_once_and_says_what_may_be_billed():
    with Provider(latency=100) as provider:
        said = interrupted(provider, [signal.SIGINT] * 2)
    assert "16 calls got no reply" in said and "unconfirmed" in said


async def test_leaving_a_session_stops_its_selections_and_keeps_their_replies():
    with Provider(script=lambda request, n: "hang" if n == 1 else None) as provider:
        options = given(provider, algorithm="tournament", iterations=3, batch_size=2, price=(1, 1))
        async with Session(**options, concurrency=1) as session:
            running = asyncio.create_task(session.select(TABLE, "Cheap"))
            while provider.received < 2:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        with pytest.raises(ListenError, match="closed"):
            await running
        assert session.cost_usd and session.unconfirmed_usd
        assert (await listen_async.select_async(TABLE, "Cheap", **options)).cached_calls == 1


async def test_a_session_that_would_never_write_its_recording_is_refused(slow):
    with pytest.raises(BadInput, match="async with"):
        await Session(**given(slow, record="picks.jsonl")).select(TABLE, "Cheap")
    assert not slow.received


def test_an_answer_does_not_wait_for_other_calls_that_block_the_loop():
    seen, progress = [], []

    def ask():
        deadline = time.monotonic() + 5
        while seen and not any(progress) and time.monotonic() < deadline:
            time.sleep(0.01)
        seen.append(any(progress))
        time.sleep(0.1)  # the other calls arrive meanwhile, and are then all ready at once
        progress.clear()
        return "FINAL A"

    async def blocking(prompt):
        return ask()

    def watch(usage):
        progress.append(usage.calls >= len(seen) > 0)

    bench(models=blocking, algorithms="full-batch", replicates=4, progress=watch)
    assert seen == [False, True, True, True]
