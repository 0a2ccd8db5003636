"""Whole commands under a budget, against the ledger of a provider that bills what it loses."""

import asyncio
import json
import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from multiprocessing import active_children
from pathlib import Path

import pytest
from aiohttp import web

import listen_async
from tests.provider import Provider
from tests.running import COMMAND, bench, flags


class Ledger:
    """A provider's script. It bills each call on arrival, and then may lose the reply."""

    def __init__(self, losses=(), share=0.0, longest=False, seed=0):
        self._losses, self._share, self._longest = losses, share, longest
        self._random = random.Random(seed)
        self.usd, self.calls = 0.0, 0

    def __call__(self, request, number):
        lost = self._losses and self._random.random() < self._share
        read = len(request.prompt) // 3
        written = request.body["max_tokens"] if lost and self._longest else 20
        self.usd += (read + 2 * written) / 1e6
        self.calls += 1
        reply = {"choices": [{"message": {"content": "FINAL A"}, "finish_reason": "stop"}]}
        match lost and self._random.choice(self._losses):
            case "504":
                return web.Response(status=504, text="Gateway Time-out")
            case "no usage":
                return reply
            case str(fault):
                return fault
        return reply | {"usage": {"prompt_tokens": read, "completion_tokens": written}}


def charged(out="out"):
    return json.loads(Path(out, "spent.json").read_text())["charged_usd"]


def on_whole_replicates(done):
    return sum(cell["cost_usd"] for cell in done.cells)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("seed", range(8))
def test_no_mix_of_lost_calls_passes_the_cap(provider, hasty, seed):
    dice = random.Random(seed)
    losses = dice.sample(["504", "reset", "cut", "no usage"], seed % 4)
    provider.script = ledger = Ledger(losses, dice.choice([0.05, 0.2]), dice.random() < 0.5, seed)
    cap = dice.choice([0.05, 0.2])
    options = {"replicates": 5000, "price": (1, 2), "max_tokens": dice.choice([None, 8000])}
    done = bench(provider, budget=cap, out="out", **options)
    assert "--budget" in done.problems[0] and ledger.usd <= charged() + 1e-9 <= cap + 2e-9
    if not losses:
        assert on_whole_replicates(done) >= 0.8 * cap and not done.unconfirmed_usd
    bench(provider, budget=cap, out="out", **options)
    assert ledger.usd <= cap


def test_lost_calls_are_reported_without_a_budget(provider, hasty):
    provider.script = ledger = Ledger(["504"], 0.2)
    done = bench(provider, replicates=20, price=(1, 2))
    assert done.lost_calls == ledger.calls - done.calls > 0 and "HTTP 504" in done.notes[0]
    assert done.cost_usd < ledger.usd < done.cost_usd + done.unconfirmed_usd


@pytest.mark.parametrize("workers", [1, 2])
def test_kills_never_leave_the_recorded_charge_behind_the_ledger(provider, workers):
    provider.script = ledger = Ledger(["504"], 0.02, longest=True)
    options = {"replicates": 5000, "budget": 0.5, "workers": workers, "out": "out"}
    words = [*COMMAND, *flags(provider, price="1,2", **options)]
    for calls in 1, 60:
        goal = ledger.calls + calls
        with subprocess.Popen(words, stderr=subprocess.PIPE, start_new_session=True) as command:
            wait_for(lambda: ledger.calls >= goal)  # noqa: B023
            os.killpg(command.pid, signal.SIGKILL) if calls > 1 else command.kill()
            command.communicate()  # until its workers have gone too
        assert ledger.usd <= charged()
    done = bench(provider, price=(1, 2), **options | {"workers": 1})
    assert ledger.usd <= 0.5 and "in flight when a command was killed" in " ".join(done.notes)


def test_a_lost_workers_calls_stay_charged(provider):
    ledger = Ledger()

    def script(request, n):
        if n == 150:
            active_children()[0].kill()
        return ledger(request, n)

    provider.script, provider.latency = script, 0.05
    done = bench(provider, replicates=5000, price=(1, 2), budget=0.2, workers=2, out="out")
    assert ledger.usd <= done.cost_usd + done.unconfirmed_usd <= 0.2 and done.unconfirmed_usd
    assert charged() == pytest.approx(done.cost_usd + done.unconfirmed_usd)


@pytest.mark.parametrize(("workers", "latency"), [(1, 0.5), (2, 0.5), (1, 60)])
def test_an_interrupt_accounts_for_every_billed_call(provider, workers, latency):
    provider.script, provider.latency = (ledger := Ledger()), latency
    words = flags(provider, price="1,2", replicates=5000, workers=workers, out="out")
    with subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True) as command:
        wait_for(lambda: ledger.calls >= 32)
        command.terminate()
        said = command.communicate()[1]
    if latency < 1:
        assert charged() == pytest.approx(ledger.usd) and "unconfirmed" not in said
    else:
        assert charged() > ledger.usd and "32 calls got no reply" in said


async def test_selections_at_once_share_one_budget():
    with Provider(latency=0.02, script=(ledger := Ledger())) as provider:
        options = {"model": "custom/judge", "base_url": provider.url, "price": (1, 2)}

        async def select(number):
            with suppress(listen_async.ListenError):
                rows = [{"flat": name, "rent": 900 + n} for n, name in enumerate("abcdefgh")]
                wanted = {"algorithm": "tournament", "iterations": 3, "batch_size": 4}
                return await session.select(rows, f"The cheapest, take {number}", **wanted)

        async with listen_async.Session(budget=0.02, **options) as session:
            picks = await asyncio.gather(*map(select, range(100)))
    whole = sum(pick.cost_usd for pick in picks if pick and not pick.problems)
    assert 0.8 * 0.02 <= whole <= ledger.usd + 1e-9 <= 0.02


def test_the_slow_end_of_a_budget_is_spent_only_if_that_finishes_the_job(provider):
    provider.script = Ledger()
    options = {"replicates": 200, "price": (1, 2), "cache": False, "max_tokens": 16_000}
    whole = bench(provider, **options).cost_usd
    assert bench(provider, budget=1.03 * whole, **options).complete
    assert 0.85 < bench(provider, budget=0.8 * whole, **options).cost_usd / (0.8 * whole) < 0.96
