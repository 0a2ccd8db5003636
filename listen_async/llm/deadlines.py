"""The calls in flight to one endpoint, and the time-out on each."""

import asyncio
import math
from collections.abc import Callable

from listen_async.llm.attempts import Attempt


class Deadlines:
    """Interrupts the calls that have had no reply in time.

    A server with few slots queues our calls behind one another. Giving up on a call in that queue
    would only add a second copy of it, so a call's time starts again at each reply, until a call
    that was sent after it has been answered. That shows that it is no longer waiting its turn.
    """

    def __init__(self, timeout_s: float, clock: Callable[[], float]) -> None:
        self.timeout_s, self._clock = timeout_s, clock
        self.in_flight: dict[Attempt, None] = {}  # oldest first
        self._tick_s = min(timeout_s / 20, 1)
        self._timer: asyncio.TimerHandle | None = None  # one for all calls, which saves CPU
        self._last_reply_at = self._newest_answered = -math.inf

    def add(self, attempt: Attempt) -> None:
        self.in_flight[attempt] = None
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._tick_s, self._check)

    def remove(self, attempt: Attempt) -> None:
        del self.in_flight[attempt]
        if self._timer and not self.in_flight:
            self._timer.cancel()
            self._timer = None

    def replied(self, attempt: Attempt, now: float) -> None:
        self._last_reply_at = now
        if attempt.started > self._newest_answered:
            self._newest_answered = attempt.started

    def _check(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._tick_s, self._check)
        overdue = self._clock() - self.timeout_s
        for attempt in self.in_flight:
            # Calls that leave within a tick of one another may reach the server in any order.
            overtaken = self._newest_answered > attempt.started + self._tick_s
            if attempt.started > overdue or (self._last_reply_at > overdue and not overtaken):
                break
            attempt.interrupt()
