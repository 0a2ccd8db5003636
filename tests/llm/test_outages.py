"""Outages and retries, on a simulated server and clock."""

import asyncio
from itertools import pairwise

import pytest

from listen_async.llm.client import Stopped
from listen_async.llm.faults import Fault, Kind
from tests.llm.simulation import FAULTS, Job, Server, now, run, simulate

DOWN = ["refused", "loading", "503", "500", "504", "reset"]
FOR_EVER = 1e9


def sent_between(server, start, end):
    return sum(start < time < end for time in server.times)


@pytest.mark.parametrize("fault", DOWN)
def test_all_callers_wait_out_an_outage_behind_one_probe(fault):
    server = Server(latency=(0.5, 1.5), outages=[(5, 605, fault)], crashes=True)
    job = run(server, 1000, concurrency=32)
    assert job.answered == 1000 and not job.ended
    billed = FAULTS[fault]().maybe_billed
    assert 10 < sent_between(server, 6, 605) < (30 if billed else 140)
    assert job.seconds < 600 + 35 + (65 if billed else 10)
    assert job.notices[0][0] < 7 and "30 min for custom/judge" in job.notices[0][1]
    assert job.usage.notice == "" and "was down for about 1" in job.usage.notes[-1]


@pytest.mark.parametrize("fault", DOWN)
def test_a_lone_chain_of_calls_survives_a_short_outage_and_says_why_it_waits(fault):
    job = run(Server(outages=[(2.5, 27.5, fault)]), 10, at_once=1)
    assert job.answered == 10 and job.notices[0][0] < 5


@pytest.mark.parametrize(("given", "waited"), [(None, 1800), (100, 100), (0, 0)])
def test_an_outage_is_waited_for_as_long_as_asked(given, waited):
    job = run(Server(outages=[(2.5, FOR_EVER, "refused")]), 5000, outage_wait=given)
    assert waited <= job.seconds < waited + 6 and "--outage-wait" in str(job.ended)
    assert not job.failed and job.usage.notice == ""


def test_an_address_that_never_answered_fails_in_seconds():
    job = run(Server(outages=[(0, FOR_EVER, "refused")]), 100)
    assert job.seconds < 3 and "loading its model" in str(job.ended) and not job.failed


def test_a_model_that_is_loading_is_waited_for_from_the_first_call():
    job = run(Server(outages=[(0, 600, "loading")]), 1)
    assert job.answered == 1 and job.notices[0][0] < 1


def test_a_server_that_has_only_ever_failed_is_given_up_within_a_minute():
    server = Server(outages=[(0, FOR_EVER, "500")])
    job = run(server, 500)
    assert 30 < job.seconds < 60 and "HTTP 500" in str(job.ended) and len(server.times) < 60


@pytest.mark.parametrize(("bad", "calls", "at_once"), [(3, 200, None), (3, 4, 1)])
def test_a_request_that_always_fails_is_no_outage(bad, calls, at_once):
    def script(request, n):
        return FAULTS["500"]() if job.requests.index(request) == bad else None

    job = Job(Server(script=script), concurrency=4)
    simulate(job.run(calls, at_once=at_once))
    assert job.failed == [job.requests[bad]] and job.answered == calls - 1
    assert not job.ended and job.seconds < 70
    assert at_once or (job.failed[0].attempts == 8 and not job.notices)


def test_requests_that_met_an_overload_are_not_blamed_for_a_later_outage():
    assert run(Server(capacity=8, outages=[(1.5, 90, "500")]), 32).answered == 32


def test_old_replies_do_not_end_an_outage_of_new_connections():
    server = Server(latency=(5, 15), outages=[(20, 30, "reset")])
    job = run(server, 2000, concurrency=200)
    assert job.answered == 2000 and job.usage.lost_calls < 25


def test_a_later_job_tries_a_model_again_and_gets_the_whole_wait():
    async def jobs():
        server = Server(outages=[(2.5, 130, "refused"), (140, 5050, "refused")])
        first = await Job(server, outage_wait=100).run(5000)
        second = await Job(server, outage_wait=100, shared=first).run(10)
        await asyncio.sleep(145 - now())
        third = Job(server, outage_wait=100, shared=first)
        asyncio.get_running_loop().call_later(10, third.client.stop, "Interrupted")
        await third.run(10)
        await asyncio.sleep(5000 - now())
        return first, second, await Job(server, outage_wait=100, shared=first).run(10)

    first, second, fourth = simulate(jobs())
    assert isinstance(first.ended, Stopped) and second.answered == fourth.answered == 10


def test_every_job_that_shares_an_endpoint_hears_of_its_outage_and_of_the_end():
    async def jobs():
        server = Server(outages=[(1.5, FOR_EVER, "refused")])
        first = Job(server, concurrency=2, outage_wait=20)
        return await asyncio.gather(first.run(50), Job(server, shared=first).run(50))

    for job in simulate(jobs()):
        assert job.notices and job.seconds < 25 and "That has lasted" in str(job.ended)


@pytest.mark.parametrize("calls", [1, 100])
@pytest.mark.parametrize("kind", [Kind.PASSING, Kind.OVERLOADED])
def test_a_wait_that_comes_with_a_server_error_is_kept(kind, calls):
    times = []

    def script(request, n):
        if request is job.requests[0]:
            times.append(now())
            return Fault(kind, "Busy", wait=20) if len(times) == 1 else None
        return None

    job = Job(Server(script=script))
    simulate(job.run(calls))
    assert job.answered == calls and 20 <= times[1] - times[0] < 21
    assert job.requests[0].reply.failed_s == pytest.approx(0.02)
    assert job.requests[0].queued_s < 1


def test_a_probe_keeps_the_wait_that_the_server_asks_for():
    server = Server(script=lambda _, n: Fault(Kind.LOADING, "Loading", 30) if n < 35 else None)
    assert run(server, 100).answered == 100
    assert all(b - a >= 30 for a, b in pairwise(server.times[31:36]))


def test_a_wait_beyond_our_patience_stops_the_model_at_once():
    job = run(Server(script=lambda *_: Fault(Kind.PASSING, "Maintenance", wait=7200)), 5)
    assert job.seconds < 1 and "wait 7200 s" in str(job.ended)


@pytest.mark.parametrize(("start", "waited"), [(0, 150), (2.5, 1800)])
def test_lasting_refusals_for_the_rate_stop_the_model_in_the_end(start, waited):
    server = Server(outages=[(start, FOR_EVER, "429")])
    job = run(server, 5000, concurrency=32)
    assert waited < job.seconds < waited + 15 and "That has lasted" in str(job.ended)
    assert "rate limit" in job.notices[0][1] and job.usage.notice == ""
    assert server.refused < 100 + waited / 4


def test_the_notice_of_a_rate_limit_goes_with_it():
    job = run(Server(outages=[(2.5, 60, "429")]), 500, concurrency=8)
    assert job.answered == 500 and job.notices[-1][0] < 72


def test_requests_that_are_all_refused_as_invalid_stop_the_model():
    job = run(Server(script=lambda *_: Fault(Kind.INVALID, "No")), 5000)
    assert len(job.failed) < 100 and str(job.ended) == "No"
    job = run(Server(script=lambda _, n: Fault(Kind.INVALID, "No") if n % 4 == 0 else None), 400)
    assert len(job.failed) == 100 and not job.ended


@pytest.mark.parametrize(
    ("server", "options"),
    [
        ({}, {"concurrency": 2}),
        ({}, {"rpm": 6}),
        ({}, {"budget": 0.01, "max_tokens": 2000}),
        ({"outages": [(0, FOR_EVER, "loading")]}, {}),
        ({"script": lambda _, n: Fault(Kind.PASSING, "Busy", wait=99) if n else None}, {}),
    ],
    ids=["slot", "rate", "budget", "outage", "backoff"],
)
def test_a_stop_ends_every_wait_at_once_and_lets_calls_in_flight_finish(server, options):
    async def stopped():
        job = Job(Server(latency=3, **server), **options)
        asyncio.get_running_loop().call_later(1, job.client.stop, "Interrupted")
        return await job.run(20)

    job = simulate(stopped())
    assert job.seconds < 3.1 and str(job.ended) == "Interrupted" and max(job.server.times) < 1
    assert job.answered == len(job.server.times) - job.server.refused
    assert job.budget.charged_usd == pytest.approx(job.server.billed_usd)


def test_a_call_that_gets_its_slot_at_the_moment_of_a_stop_is_not_sent():
    async def stopped():
        job = Job(Server(), concurrency=1)

        async def first():
            await job.ask(job.new_request())
            job.client.stop("Interrupted")

        await asyncio.gather(first(), job.ask(job.new_request()))
        return job

    job = simulate(stopped())
    assert sum(request.attempts for request in job.requests) == 1 and not job.usage.lost_calls


def test_the_waits_between_attempts_grow():
    times = []

    def script(request, n):
        return (times.append(now()) or "500") if request is job.requests[0] else None

    job = Job(Server(latency=0.01, script=script), concurrency=2)
    simulate(job.run(50))
    waits = [b - a for a, b in pairwise(times)]
    assert waits[0] < 1 and 4 <= waits[-1] < 8.1


def test_calls_that_wait_for_a_rate_limit_do_not_go_into_an_outage():
    server = Server(latency=0.1, outages=[(3, 13, "reset")])
    assert run(server, 200, rpm=600).usage.lost_calls < 12
