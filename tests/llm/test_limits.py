"""What the limits refuse. How close to them we get is in benchmarks/limits.py."""

from itertools import pairwise

import pytest
from aiohttp import web

from tests.provider import Provider
from tests.running import bench


@pytest.mark.parametrize("limit", [{"rpm": 6000}, {"tpm": 3_000_000}])
@pytest.mark.parametrize("told", [True, False])
def test_a_told_or_stated_limit_is_kept(limit, told):
    with Provider(**limit, burst_s=0.6, latency=0.02, headers=not told) as provider:
        done = bench(provider, replicates=50, **limit if told else {})
    assert done.calls == 150 and provider.refused == 0


def test_an_unstated_limit_fails_no_replicate():
    with Provider(rpm=6000, burst_s=0.1, headers=False) as provider:
        done = bench(provider, replicates=30)
    assert done.complete and 0 < provider.refused < 90


def test_an_unstated_limit_is_learned_where_replies_take_longer_than_refusals():
    with Provider(rpm=12_000, burst_s=0.1, latency=0.2, headers=False) as provider:
        assert bench(provider, replicates=20, iterations=25, concurrency=64).complete
    assert provider.refused < 150


def test_all_callers_wait_out_one_refusal(provider):
    refusal = {"status": 429, "headers": {"Retry-After": "1"}}
    provider.script = lambda request, n: web.Response(**refusal) if n == 20 else None
    provider.latency = 0.02
    assert bench(provider, replicates=40, concurrency=4).complete
    times = [request.time for request in provider.requests]
    assert len([at for at in times if times[20] < at < times[20] + 1]) <= 8


def test_a_slow_limit_lets_the_first_call_go_and_spaces_the_rest(provider):
    bench(provider, replicates=1, rpm=120)
    assert all(b.time - a.time > 0.25 for a, b in pairwise(provider.requests))


def test_concurrency_is_a_bound(provider):
    provider.latency = 0.05
    bench(provider, replicates=10, concurrency=5)
    assert provider.peak_in_flight == 5


def test_a_tournaments_rounds_are_in_flight_together(provider):
    provider.latency = 0.5
    bench(provider, replicates=1, iterations=25)
    assert provider.peak_in_flight == 24


def test_chains_start_before_the_rest(provider):
    bench(provider, algorithms=["tournament", "utility"], replicates=5, concurrency=1)
    assert all("to weigh" in request.prompt for request in provider.requests[:5])
