"""Putting a load on a model: a fixed number of requests in flight, or Poisson arrivals."""

import asyncio
from contextlib import suppress
from itertools import accumulate, chain, repeat
from random import Random
from time import perf_counter, thread_time
from typing import Self

from listen_async.llm.concurrency import available_sockets
from listen_async.study.latency.sender import Sender

_PROBE_S = 0.02


async def hold_in_flight(sender: Sender, concurrency: int, requests: int) -> None:
    """Each worker's first request is warm-up, as it opens a connection and meets no queue."""
    phases = chain(
        repeat("warm-up", concurrency),
        repeat("measured", requests),
        repeat("cool-down", concurrency - requests),  # keeps up the load around a few requests
    )
    one_ended = asyncio.Event()

    async def work() -> None:
        for phase in phases:
            await sender.send(phase)
            one_ended.set()
            if sender.stopped:
                return

    # Workers that start together stay in step, and hit the server in bursts that real traffic does
    # not have. So they start one by one, over the time that a request takes.
    began = perf_counter()
    async with asyncio.TaskGroup() as tasks:
        for worker in range(concurrency):
            wait = began + worker / concurrency * sender.unloaded_s - perf_counter()
            if wait > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(one_ended.wait(), wait)
            tasks.create_task(work())


async def arrive(sender: Sender, rate: float, requests: int, random: Random) -> None:
    """Requests are sent when they are due, whether or not earlier ones have been answered."""
    warm_up = min(int(2 * rate * sender.unloaded_s) + 1, requests)
    arrivals = [
        *(("warm-up", seconds) for seconds in _poisson(warm_up, rate, random)),
        *(("measured", warm_up / rate + seconds) for seconds in _poisson(requests, rate, random)),
    ]
    sockets = asyncio.Semaphore(available_sockets(len(arrivals)))

    async def send(phase: str, due: float) -> None:
        async with sockets:
            await sender.send(phase, due)

    began = perf_counter()
    async with asyncio.TaskGroup() as tasks:
        for phase, seconds in arrivals:
            if sender.stopped:
                break
            if (wait := began + seconds - perf_counter()) > 0:
                await asyncio.sleep(wait)
            tasks.create_task(send(phase, began + seconds))


def _poisson(count: int, rate: float, random: Random) -> list[float]:
    """The times of a Poisson process, given that `count` arrivals take just as long as they should.
    Left to chance, the rate of 60 arrivals would typically be 13% off the one asked for."""
    times = list(accumulate(random.expovariate(1) for _ in range(count)))
    return [time / times[-1] * count / rate for time in times]


class ClientMonitor:
    """Measures how busy the event loop is, since a busy one sees each token late."""

    def __enter__(self) -> Self:
        self.cpu = self.lag_s = 0.0
        self._began, self._cpu_before = perf_counter(), thread_time()
        self._probes, self._late_s = 0, 0.0
        self._schedule()
        return self

    def __exit__(self, *error: object) -> None:
        self._timer.cancel()
        self.cpu = min((thread_time() - self._cpu_before) / (perf_counter() - self._began), 1)
        self.lag_s = self._late_s / max(self._probes, 1)

    def _schedule(self) -> None:
        due = perf_counter() + _PROBE_S
        self._timer = asyncio.get_running_loop().call_later(_PROBE_S, self._probe, due)

    def _probe(self, due: float) -> None:
        self._probes += 1
        self._late_s += max(perf_counter() - due, 0)
        self._schedule()
