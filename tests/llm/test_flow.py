"""Concurrency, rate limits and time-outs, on a simulated server and clock."""

import asyncio
import resource

import pytest
from msgspec import structs

from listen_async.llm.concurrency import Slots, available_sockets
from listen_async.llm.endpoint import resolve
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.limits import Limits
from listen_async.llm.model import Model
from listen_async.llm.providers import PROVIDERS
from listen_async.llm.request import Reply
from tests.llm.simulation import Job, Server, mixed_server, now, run, simulate

REQUESTS = "x-ratelimit-limit-requests"


def test_concurrency_grows_quickly_on_a_slow_healthy_server():
    told = run(Server(latency=(2, 8)), 5000, concurrency=1024)
    assert run(Server(latency=(2, 8)), 5000).seconds < 1.35 * told.seconds


def test_concurrency_grows_on_a_quick_server_too():
    assert run(Server(latency=0.05), 3000).server.peak >= 256


@pytest.mark.parametrize("given", [None, 200])
@pytest.mark.parametrize("latency", [1, (0.2, 1.8)])
def test_overload_lowers_the_concurrency(latency, given):
    server = Server(latency=latency, capacity=100)
    job = run(server, 5000, concurrency=given)
    assert job.answered == 5000 and job.seconds < 1.1 * 50 and server.refused < 400
    assert not job.notices and not job.usage.lost_calls


def test_concurrency_comes_back_when_the_overload_is_over():
    async def relieved():
        server = Server(latency=(0.5, 1.5), capacity=10)
        asyncio.get_running_loop().call_later(5, setattr, server, "capacity", 1e9)
        return await Job(server, concurrency=100).run(4000)

    assert simulate(relieved()).server.peak == 100


def test_an_outage_of_503s_leaves_the_concurrency_as_it_was():
    server = Server(latency=(0.5, 1.5), outages=[(5, 30, "503")])
    assert run(server, 2000, concurrency=100).seconds < 20 + 25 + 8


def test_scattered_faults_do_not_slow_the_rest():
    flaky = dict.fromkeys(["503", "500", "reset"], 0.05)
    job = run(Server(latency=(2, 8), flaky=flaky), 5000)
    assert job.answered == 5000 and job.seconds < 45 and not job.notices


def test_scattered_refusals_are_not_taken_for_a_rate_limit():
    assert run(Server(flaky={"429": 0.3}), 3000).seconds < 60


def test_a_server_with_one_slot_gets_no_call_twice():
    server = Server(latency=8, slots=1)
    job = run(server, 100)
    assert job.answered == len(server.times) == 100 and job.seconds < 1.02 * 800
    assert job.requests[50].reply.in_flight <= 2


@pytest.mark.parametrize("slots", [4, 16, 64])
def test_the_concurrency_settles_near_a_servers_slots(slots):
    calls = 60 * slots + 200
    job = run(Server(latency=(2, 8), slots=slots), calls)
    assert job.seconds < 1.1 * 5 * calls / slots and job.limits.concurrency <= 3 * slots


def test_a_gateway_that_drops_queued_calls_gets_fewer():
    job = run(Server(latency=8, slots=1, gateway_s=60), 200)
    assert job.answered == 200 and job.usage.lost_calls < 80


@pytest.mark.parametrize("calls", [1, 400])
def test_a_silent_call_is_cut_at_its_deadline(calls):
    server = Server(script=lambda _, n: "hang" if n == 0 else None)
    job = run(server, calls, timeout=20, concurrency=8)
    (again,) = (request for request in job.requests if request.attempts == 2)
    assert 20 <= again.reply.failed_s <= 21 and job.usage.lost_calls == 1


def test_a_request_gets_four_time_outs():
    job = Job(Server(script=lambda r, _: "hang" if r is job.requests[0] else None), timeout=5)
    simulate(job.run(100, at_once=2))
    assert "5 s (--timeout) (tried 4 times)" in job.requests[0].error


@pytest.mark.parametrize("given", [None, 3000, 12_000])
def test_the_lower_of_a_given_and_a_stated_limit_holds(given):
    server = Server(latency=0.2, rpm=6000, headers={REQUESTS: "6000"})
    ideal = 2000 * 60 / min(given or 6000, 6000)
    assert 0.97 < run(server, 2000, rpm=given).seconds / ideal < 1.02 and not server.refused


@pytest.mark.parametrize(("rpm", "calls", "refused"), [(6000, 2000, 120), (30, 100, 60)])
def test_an_unstated_limit_is_learned(rpm, calls, refused):
    server = Server(latency=0.2, rpm=rpm)
    assert run(server, calls).seconds < 1.1 * calls * 60 / rpm and server.refused < refused


def test_a_limit_is_read_with_its_period(monkeypatch):
    periods = PROVIDERS["azure"].periods
    monkeypatch.setitem(PROVIDERS, "custom", structs.replace(PROVIDERS["custom"], periods=periods))
    server = Server(latency=0.2, rpm=6000, headers={REQUESTS: "1000", periods["requests"]: "10"})
    assert run(server, 2000).seconds < 1.02 * 20 and not server.refused


@pytest.mark.parametrize("header", ["0", "-5", "1e3", "9" * 5000, "²"])
def test_a_header_that_states_no_limit_is_ignored(header):
    assert run(Server(headers={REQUESTS: header}), 100).seconds < 5


def test_token_estimates_are_corrected_from_reported_usage():
    """Replies grow all the time, so an estimate from the earlier ones is always too low."""

    def script(request, n):
        return Reply("FINAL A", "stop", 300, 0, 10 * n, 0, 0.0)

    job = run(Server(script=script), 200, tpm=60_000, max_tokens=4000)
    tokens = sum(300 + 10 * n for n in range(199))
    assert job.seconds == pytest.approx(tokens / 1000, rel=0.02)


def test_one_refusal_holds_back_every_caller():
    server = Server(script=lambda _, n: Fault(Kind.LIMIT, "Slow", wait=10) if n == 50 else None)
    job = run(server, 200, concurrency=4)
    refused_at = server.times[50]
    assert not [time for time in server.times if refused_at + 0.1 < time < refused_at + 10]
    assert job.answered == 200 and job.usage.retries == 1


def test_workers_share_a_rate_limit():
    assert run(Server(), 100, rpm=600, part=(1, 4)).seconds == pytest.approx(41, rel=0.02)


@pytest.mark.parametrize(("given", "workers"), [(1, 1), (3, 2), (4, 3), (100, 7), (None, 5)])
def test_the_workers_shares_add_up_to_the_concurrency(given, workers):
    endpoint = resolve(Model("custom/judge", concurrency=given))
    shares = [Limits(endpoint, part=(n, workers)).concurrency for n in range(workers)]
    assert sum(shares) == (given or 32) and min(shares) >= 1


def test_a_reply_says_how_it_was_got():
    job = run(Server(latency=2), 6, concurrency=3)
    assert [request.reply.in_flight for request in job.requests[:3]] == [1, 2, 3]
    last = job.requests[-1]
    assert (last.reply.latency_s, last.queued_s) == pytest.approx((2.02, 2.02))


def test_a_clock_that_does_not_tick_divides_nothing_by_zero():
    job = Job(Server(latency=0.01, rpm=3000), clock=lambda: now() // 1)
    assert simulate(job.run(1000)).answered == 1000


async def test_a_slot_given_to_a_cancelled_waiter_goes_to_the_next():
    slots = Slots(1)
    await slots.acquire()
    first, second, third = (asyncio.create_task(slots.acquire()) for _ in range(3))
    await asyncio.sleep(0)
    first.cancel()
    slots.release()
    second.cancel()
    await asyncio.wait_for(third, 5)


def test_a_system_that_refuses_a_high_descriptor_limit_gives_what_it_can(monkeypatch):
    granted = []

    def set_limit(_, limits):
        if limits[0] > 10_240:
            raise ValueError("not allowed to raise maximum limit")
        granted.append(limits[0])

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", set_limit)
    assert 5000 < available_sockets(50_000) < granted[-1]


@pytest.mark.parametrize("seed", range(25))
def test_any_mix_of_slots_limits_and_outages_finishes_in_good_time(seed):
    server, calls, ideal_s = mixed_server(seed, most_calls=1000)
    job = run(server, calls)
    assert job.answered == calls and job.seconds < 1.5 * ideal_s + 15  # start-up takes a while
    assert job.usage.lost_calls <= 0.1 * calls


def test_calls_that_wait_for_a_rate_limit_heed_a_lowered_concurrency():
    server = Server(latency=20, capacity=10)
    assert run(server, 30, rpm=600, concurrency=100).answered == 30 and server.refused < 15
