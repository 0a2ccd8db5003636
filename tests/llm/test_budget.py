"""What calls are charged, against the ledger of a simulated server."""

import asyncio
import random

import pytest

from listen_async.llm.budget import Budget
from listen_async.llm.client import OverBudget
from listen_async.llm.request import Reply
from tests.llm.simulation import PROMPT, Job, Server, run, simulate

LEAST_WORST = (len(PROMPT.head) + 2 * PROMPT.answer_tokens) / 1e6


@pytest.mark.parametrize("seed", range(40))
def test_no_mix_of_faults_passes_the_cap_or_the_recorded_charge(seed):
    dice = random.Random(seed)
    losses = dice.sample(["504", "reset", "hang", "no usage"], dice.randint(0, 4))
    max_tokens = dice.choice([None, 2000])
    server = Server(
        seed=seed,
        latency=dice.choice([0.1, (2, 8)]),
        loses={name: dice.choice([0.02, 0.2, 0.6]) for name in losses},
        flaky={name: dice.choice([0, 0.05]) for name in ("500", "503", "429")},
        outages=[(dice.uniform(0, 20), 30, dice.choice(["refused", "reset", "504"]))],
        crashes=True,
        input_tokens=dice.choice([300, len(PROMPT.head)]),
        output_tokens=dice.choice([(20, 60), (20, 3000), (5000, 5000)]),
    )
    cap = dice.choice([0.01, 0.1, 0.3])
    job = Job(server, budget=cap, max_tokens=max_tokens, concurrency=dice.choice([None, 4, 300]))
    stored = [0.0]
    job.budget.record = stored.append

    async def watched():
        running = asyncio.create_task(job.run(100_000))
        while not (await asyncio.wait([running], timeout=0.2))[0]:
            assert server.billed_usd <= stored[-1] + 1e-12 <= cap + 2e-12  # a kill at this moment
            stored.append(job.budget.checkpoint())
        running.result()

    simulate(watched())
    usage = job.usage
    assert usage.spent_usd - 1e-12 <= server.billed_usd <= job.budget.checkpoint() + 1e-12
    assert job.budget.checkpoint() == pytest.approx(usage.spent_usd + usage.unconfirmed_usd)
    assert job.budget.checkpoint() <= cap + 1e-12


@pytest.mark.parametrize("budget", [None, 1])
@pytest.mark.parametrize("loss", ["504", "reset", "hang"])
def test_a_lost_call_is_held_at_its_worst_case_and_explained(loss, budget):
    job = run(Server(script=lambda _, n: None if n else loss), 1, budget=budget)
    assert job.usage.lost_calls == 1 and job.usage.spent_usd == job.server.billed_usd
    assert LEAST_WORST < job.usage.unconfirmed_usd == job.budget.unconfirmed_usd < 2 * LEAST_WORST
    assert "were lost" in job.usage.notes[0]


@pytest.mark.parametrize("refusal", ["refused", "500", "503", "429", "loading"])
def test_a_call_that_was_turned_away_costs_nothing(refusal):
    job = run(Server(script=lambda _, n: None if n else refusal), 1)
    assert job.answered == 1 and not (job.usage.lost_calls or job.usage.unconfirmed_usd)


def test_a_reply_with_no_usage_is_held_at_its_worst_case():
    job = run(Server(loses={"no usage": 1}), 1000, budget=10 * LEAST_WORST)
    assert isinstance(job.ended, OverBudget) and 5 <= job.answered == job.usage.unpriced < 10
    assert job.usage.cost_usd is None and not job.usage.lost_calls
    assert job.usage.unconfirmed_usd > job.answered * LEAST_WORST


def test_a_cancelled_call_is_unconfirmed_only_if_it_was_sent():
    async def cancelled():
        job = Job(Server(), concurrency=2)
        asks = [asyncio.create_task(job.ask(job.new_request())) for _ in range(5)]
        await asyncio.sleep(0.5)
        in_flight_usd = job.budget.charged_usd
        for ask in asks:
            ask.cancel()
        await asyncio.wait(asks)
        assert job.usage.lost_calls == 2
        assert job.usage.unconfirmed_usd == job.budget.charged_usd == in_flight_usd > 0
        assert (await Job(job.server, shared=job).run(4)).seconds < 2.1

    simulate(cancelled())


def test_ten_seconds_of_closed_connections_cost_little():
    job = run(Server(latency=(0.2, 0.8), outages=[(3, 13, "reset")]), 100_000, budget=2)
    assert job.usage.unconfirmed_usd < 0.05 * 2 and job.usage.spent_usd > 0.9 * 2


def test_one_crash_cannot_take_the_whole_budget():
    server = Server(latency=5, outages=[(1, 2, "refused")], crashes=True)
    assert run(server, 100_000, budget=1, concurrency=1024).usage.unconfirmed_usd <= 0.25


@pytest.mark.parametrize("concurrency", [8, 1024])
def test_a_kill_cannot_hold_most_of_the_budget_through_a_large_output_cap(concurrency):
    job = Job(Server(latency=(2, 8)), budget=1, max_tokens=32_000, concurrency=concurrency)
    held = []
    job.budget.record = lambda charged: held.append(charged - job.server.billed_usd)
    assert simulate(job.run(200)).answered == 200 and max(held) <= 0.26


def test_a_large_output_cap_does_not_slow_the_end_of_a_budget():
    job = run(Server(), 100_000, budget=0.2, max_tokens=32_000)
    assert job.usage.spent_usd > 0.98 * 0.2 and job.seconds < 40
    assert job.server.caps[0] == 32_000


def test_the_output_cap_is_the_users_while_the_budget_is_ample():
    assert set(run(Server(), 200, budget=1000, max_tokens=32_000).server.caps) == {32_000}


def test_a_reply_cut_by_a_lowered_cap_is_paid_for_and_asked_again():
    def script(request, n):
        wanted, cap = 900 if job.requests.index(request) == 20 else 20, server.caps[-1]
        finish = "length" if wanted > cap else "stop"
        return Reply("FINAL A", finish, 300, 0, min(wanted, cap), 0, 0.0001)

    server = Server(script=script)
    job = Job(server, budget=0.1, max_tokens=16_000)
    simulate(job.run(40))
    long = job.requests[20]
    assert (long.attempts, long.reply.finish, long.reply.output_tokens) == (2, "stop", 900)
    assert job.usage.calls == 40 and job.usage.spent_usd == pytest.approx(41 * 0.0001)


def test_a_provider_that_bills_above_the_given_price_is_still_kept_under_the_cap():
    reply = ("FINAL A", "stop", 300, 0, 20, 0, 0.01)
    job = run(Server(script=lambda *_: Reply(*reply)), 1000, budget=0.505)
    assert 0.4 < job.usage.spent_usd <= 0.505 and "Check --price" in job.usage.notes[0]


async def test_cheap_calls_do_not_overtake_a_costly_one():
    budget = Budget(10)
    assert budget.try_reserve(6)
    costly = asyncio.create_task(budget.reserve(8))
    await asyncio.sleep(0)
    assert not budget.try_reserve(1) and budget.try_reserve(0)
    budget.settle(6, 2)
    assert await costly and (budget.left, budget.charged_usd) == (8, 10)


def test_no_call_goes_if_its_charge_cannot_be_recorded():
    def full_disk(charged_usd):
        raise OSError

    budget = Budget(10)
    budget.record = full_disk
    with pytest.raises(OSError):
        budget.try_reserve(1)
    assert budget.charged_usd == 0


def test_calls_keep_their_lower_cap_once_the_budget_has_been_tight():
    caps = run(Server(latency=(1, 3)), 300, budget=0.5, max_tokens=32_000, at_once=10).server.caps
    assert caps.count(32_000) < 12


def test_lost_calls_do_not_use_up_a_budget_through_a_large_output_cap():
    job = run(Server(loses={"504": 0.05}), 100_000, budget=1, max_tokens=8000, concurrency=4)
    assert job.usage.spent_usd > 0.8


@pytest.mark.parametrize(("effort", "lowered"), [(None, True), ("low", False)])
def test_a_cap_that_sets_how_long_a_model_thinks_is_never_lowered(effort, lowered):
    options = {"name": "openrouter/a/b", "max_tokens": 16_000, "effort": effort}
    assert (min(run(Server(), 20, budget=0.1, **options).server.caps) < 16_000) == lowered
