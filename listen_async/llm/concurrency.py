"""How many calls to have in flight."""

import asyncio
import math
import sys
from collections import deque
from contextlib import suppress

from listen_async.llm.attempts import NEARLY_ALL, Attempt, RecentFailures

MOST = 1024  # unless the user asks for more
_SPARE_FILES = 64
_QUICK_S = 0.1  # with replies quicker than this, a queue at the server does no harm
_TOGETHER_S = 0.02  # calls that leave this close together may arrive in any order
_LEAST_ROUND = 16  # replies; the mean of fewer latencies is mostly noise
_PAUSE_ROUNDS = 16
_HEADROOM = 8  # during start-up, the limit is this many times the slots that we have seen in use


def available_sockets(wanted: int) -> int:
    """How many sockets we can hold, up to `wanted`, after raising the soft limit if need be."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    needed = wanted + _SPARE_FILES
    trying = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    while trying > soft:
        # macOS reports no hard limit, yet refuses a soft one above a ceiling of its own.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (trying, hard))
            soft = trying
        trying //= 2
    return max(min(soft, needed) - _SPARE_FILES, 1)


class Slots:
    """A first-come, first-served semaphore whose size can change, which asyncio's cannot."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._taken = 0
        self._waiters: deque[asyncio.Future[None]] = deque()

    async def acquire(self) -> None:
        if self._taken < self.size and not self._waiters:
            self._taken += 1
            return
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # it had just been given a slot
                self.release()
            raise

    def release(self) -> None:
        """Free a slot. A change of `size` takes effect here."""
        self._taken -= 1
        while self._waiters and self._taken < self.size:
            waiter = self._waiters.popleft()
            if not waiter.cancelled():
                self._taken += 1
                waiter.set_result(None)


class ConcurrencyLimit(Slots):
    """Finds the fewest calls in flight that get all the throughput that a server has.

    During start-up, each reply moves the limit towards a multiple of the slots that the server has
    been seen to use. After that it moves in rounds of one reply for each slot: it tries a higher
    limit and keeps it if throughput rose, or a lower one and keeps it if throughput did not fall.
    A limit that the user has set is lowered only while the server refuses or loses calls.
    """

    def __init__(self, first: int, most: int, *, fixed: bool) -> None:
        super().__init__(most if fixed else min(first, most))
        self._first, self._most, self._fixed = self.size, most, fixed
        self._start_up = None if fixed else _StartUp()
        self._sent = self._sent_earlier = 0
        self._sent_at = 0.0
        self._refusals = RecentFailures()
        self._cut_after = 0  # the number of the last attempt that was sent before the last cut
        self._capacity = 0  # the calls in flight when the server last refused nearly all others
        self._growth = 2.0
        self._up = True
        self._trial: tuple[int, float] | None = None  # the limit that we left, and its throughput
        self._pause = 0  # rounds until the next trial
        self._next_pause = 1
        self._new_round(self.size)

    def sent(self, attempt: Attempt) -> None:
        if attempt.started > self._sent_at + _TOGETHER_S:
            self._sent_earlier = self._sent
        attempt.behind = self._sent_earlier
        self._sent, self._sent_at = attempt.number, attempt.started
        if attempt.in_flight >= self.size:
            self._reached = True

    def replied(self, attempt: Attempt, now: float, in_flight: int) -> None:
        if self._fixed and self.size == self._most:
            return
        if self._start_up:
            ended = self._sent - in_flight
            size = self._start_up.next_limit(self.size, attempt, now, in_flight, ended)
            if (size := min(size, self._most)) != self.size:
                self._up = size > self.size
                self._new_round(size)
        if attempt.number > self._round_after:
            self._replies += 1
            self._seconds += now - attempt.started
            if self._replies >= max(self.size, _LEAST_ROUND):
                self._new_round(self._next_limit() if self._reached else self.size)

    def overloaded(self, attempt: Attempt, in_flight: int) -> None:
        """The server refused a call as too many. It has accepted those that are still in flight."""
        refused = self._refusals.add(attempt)
        if refused >= NEARLY_ALL or attempt.number <= self._cut_after:
            self._cut(attempt, in_flight, growth=1.25)
            self._capacity = self.size
        elif refused >= 5 and 0.95 * self._capacity < in_flight < 1.25 * self._capacity:
            self._cut(attempt, in_flight, growth=1.25)  # near a known capacity, less proof will do

    def losing_calls(self, attempt: Attempt) -> None:
        """Many calls in a row got no reply, perhaps because they waited too long at the server."""
        if attempt.number > self._cut_after:
            self._cut(attempt, self.size // 4, growth=2)

    def rate_limited(self) -> None:
        self._start_up = None

    def restart(self) -> None:
        """Forget the cuts that an outage caused, as they say nothing of the server's capacity."""
        if self._cut_after:
            self._start_up = None if self._fixed else _StartUp()
            self._cut_after, self._pause, self._next_pause, self._growth = 0, 0, 1, 2
            self._new_round(max(self.size, self._first))

    def _cut(self, attempt: Attempt, size: int, growth: float) -> None:
        if attempt.number > self._cut_after:
            self._cut_after = self._sent
            self._pause, self._next_pause = self._next_pause, min(4 * self._next_pause, 64)
        self._start_up, self._trial, self._up, self._growth = None, None, True, growth
        self._new_round(max(min(size, self.size), 1))

    def _new_round(self, size: int) -> None:
        self.size = size
        self._round_after = self._sent  # earlier calls were sent under another limit
        self._replies, self._seconds = 0, 0.0
        self._reached = False  # a limit that holds no call back cannot be judged

    def _next_limit(self) -> int:
        latency = max(self._seconds / self._replies, 1e-6)  # a coarse clock can measure zero
        throughput = self.size / latency  # Little's law
        if self._start_up:
            queued = latency > 2 * max(self._start_up.quickest, _QUICK_S)
            self._up = not queued or self.size < 2 * self._start_up.slots_seen
            self._start_up = None
        if self._trial:
            (before, throughput_before), self._trial = self._trial, None
            noise = 0.4 / math.sqrt(self._replies)
            needed = 1 + 0.2 * (self.size / before - 1) if self.size > before else 0.95 - noise
            if throughput < needed * throughput_before and not self._fixed:
                self._up = not self._up
                self._pause, self._next_pause = self._next_pause - 1, _PAUSE_ROUNDS
                return before
            self._growth, self._next_pause = 2, 1
        if self._pause:
            self._pause -= 1
            return self.size
        if not self._up and (latency < _QUICK_S or self.size == 1):
            self._up, self._pause = True, _PAUSE_ROUNDS
            return self.size
        size = min(math.ceil(self._growth * self.size), self._most) if self._up else self.size // 2
        if size != self.size:
            self._trial = self.size, throughput
        return size


class _StartUp:
    """Sets the limit from single replies, since rounds take too long on a slow server."""

    def __init__(self) -> None:
        self.quickest = math.inf
        self.slots_seen = 1  # the server has worked on at least this many calls at once
        self._reply_times: deque[float] = deque()

    def next_limit(self, size: int, call: Attempt, now: float, in_flight: int, ended: int) -> int:
        latency = now - call.started
        self.quickest = min(self.quickest, latency)

        # One slot cannot finish two calls in less time than the quickest call took.
        self._reply_times.append(now)
        while now - self._reply_times[0] > 0.9 * self.quickest:
            self._reply_times.popleft()
        self.slots_seen = max(self.slots_seen, len(self._reply_times))
        # Each earlier call that this one has overtaken must be in a slot of its own.
        self.slots_seen = max(self.slots_seen, call.behind - ended + 2)

        target = _HEADROOM * (self.slots_seen - 1) + 2
        if target > size:
            # Rounds are short on a quick server, and a leap there would only meet its rate limit.
            step = min(int(_HEADROOM * latency), _HEADROOM) - 1
            return min(size + max(step, 0), target)
        queued = target < size <= in_flight + 1 and latency > max(3.5 * self.quickest, _QUICK_S)
        return size - 1 if queued else size
