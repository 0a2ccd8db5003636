"""How many requests to have in flight."""

import asyncio
import math
import sys
from collections import deque
from time import monotonic

_MOST = 1024
_SPARE_FILES = 64
_REST_ROUNDS = 16
_QUICK_S = 0.1  # below this latency, a queue at the server does no harm


def socket_room(wanted: int) -> int:
    """How many sockets we can hold, up to `wanted`, after raising the soft limit if need be."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted + _SPARE_FILES
    if soft != resource.RLIM_INFINITY and soft < needed:
        needed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    return max(needed - _SPARE_FILES, 1)


class ConcurrencyLimit:
    """Fixed where the user set it. Otherwise it doubles while that raises the throughput, and
    halves while that does not lower it, which finds the slots of a local server.

    A round is one window's worth of replies, and its throughput is size / latency (Little's law).
    """

    def __init__(self, fixed: int | None, first: int, models: int) -> None:
        self._most = max(socket_room((fixed or _MOST) * models) // models, 1)
        self._fixed = fixed is not None
        self.size = min(fixed or first, self._most)
        self.in_flight = self._taken = 0
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._full = False  # whether the size has held us back in this round
        self._up: bool | None = None
        self._trial: tuple[int, float] | None = None  # the size that we left, and its throughput
        self._rest = self._misses = 0
        self._begin(self.size)

    async def acquire(self) -> None:
        if self._taken < self.size and not self._waiters:
            self._taken += 1
            return
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._taken -= 1
        while self._waiters and self._taken < self.size:
            waiter = self._waiters.popleft()
            if not waiter.cancelled():
                self._taken += 1
                waiter.set_result(None)

    def sent(self) -> None:
        self.in_flight += 1
        self._full = self._full or self.in_flight >= self.size

    def ended(self, started: float, latency: float | None) -> None:
        """`latency` is None where no reply came."""
        self.in_flight -= 1
        if self._fixed or latency is None or started < self._since:
            return
        self._latencies.append(latency)
        if len(self._latencies) >= max(self.size, 4):
            self._begin(self._next() if self._full else self.size)

    def timed_out(self, started: float) -> None:
        if not self._fixed and started >= self._since:
            self._trial, self._up = None, False
            self._begin(max(self.size // 2, 1))

    def _begin(self, size: int) -> None:
        self.size, self._since, self._full = size, monotonic(), False
        self._latencies: list[float] = []

    def _next(self) -> int:
        latency = math.fsum(self._latencies) / len(self._latencies)
        if self._up is None:
            # The first round left all at once, so a queue shows as a spread of latencies.
            self._up = latency < max(3 * min(self._latencies), _QUICK_S)
            return self.size
        throughput = self.size / latency
        if self._trial:
            (size, before), self._trial = self._trial, None
            if throughput < before * (1.25 if self.size > size else 0.85):
                self._up, self._misses = not self._up, self._misses + 1
                self._rest = _REST_ROUNDS * (self._misses > 1)
                return size
        if self._rest:
            self._rest -= 1
            return self.size
        if not self._up and (latency < _QUICK_S or self.size == 1):
            self._up, self._rest = True, _REST_ROUNDS
            return self.size
        size = min(2 * self.size, self._most) if self._up else self.size // 2
        if size != self.size:
            self._trial = self.size, throughput
        return size
