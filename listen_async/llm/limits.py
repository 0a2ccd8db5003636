"""All the flow control of one endpoint: outages, concurrency, rate limits and time-outs.

An attempt goes through `acquire`, `start`, then `replied` or `failed`, and always `release`.
"""

from collections.abc import Callable
from time import perf_counter

from listen_async.llm.attempts import Attempt
from listen_async.llm.concurrency import MOST, ConcurrencyLimit, available_sockets
from listen_async.llm.deadlines import Deadlines
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.outages import CircuitBreaker
from listen_async.llm.rates import RateLimiter
from listen_async.llm.usage import Usage
from listen_async.wording import duration

_RATE_LIMIT_WAIT_S = 150  # any limit per minute has lifted by then
_LONGEST_PAUSE_S = 8
_WORTH_A_NOTICE_S = 3

# What a failure costs a request out of its attempts, outside an outage. Other kinds cost nothing.
_ATTEMPTS_USED = {
    Kind.PASSING: 1,
    Kind.BROKEN: 1,
    Kind.UNREACHABLE: 1,
    Kind.LATE: 2,
    Kind.OVERLOADED: 0.25,
    Kind.LOADING: 0,
}


class Limits:
    """Shared by every `Client` of an endpoint, all on one event loop."""

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        part: tuple[int, int] = (0, 1),
        models: int = 1,
        clock: Callable[[], float] = perf_counter,
    ) -> None:
        """This process is number `part[0]`, from 0, of the `part[1]` that share the limits.
        It calls `models` endpoints, which share its file descriptors."""
        index, count = part

        def share(total: int) -> int:
            return max(total // count + (index < total % count), 1)

        given = endpoint.model.concurrency
        most = max(available_sockets((share(given) if given else MOST) * models) // models, 1)
        self.clock = clock
        self.rates = RateLimiter(endpoint, 1 / count, clock)
        self._slots = ConcurrencyLimit(
            share(endpoint.provider.first_concurrency), most, fixed=given is not None
        )
        self._breaker = CircuitBreaker(endpoint, clock)
        self.deadlines = Deadlines(endpoint.timeout_s, clock)
        self._in_flight = self.deadlines.in_flight
        self._sent = 0
        self._refused_since: float | None = None  # 429s with no reply since
        self._refused_until = 0.0
        self._notice = f"Waiting for the rate limit of {endpoint.name}."
        self._notified: dict[int, Usage] = {}  # the jobs that show that notice, by identity

    @property
    def concurrency(self) -> int:
        """How many calls may be in flight at present."""
        return self._slots.size

    async def acquire(self, attempt: Attempt) -> None:
        """Wait for a slot, and for the end of an outage. Raises a fatal `Fault` if none comes."""
        while True:
            if self._breaker.outage:
                await self._breaker.outage.wait(attempt)
            await self._slots.acquire()
            if attempt.is_probe or not self._breaker.outage:
                attempt.has_slot = True
                return
            self._slots.release()

    def start(self, attempt: Attempt) -> bool:
        """Count the attempt as sent. False if it must queue again, because an outage began or the
        concurrency limit fell while it waited for a rate limit or the budget."""
        in_flight = len(self._in_flight)
        if in_flight >= self._slots.size or (self._breaker.outage and not attempt.is_probe):
            return False
        self._sent += 1
        attempt.number, attempt.in_flight = self._sent, in_flight + 1
        attempt.started = self.clock()
        self.deadlines.add(attempt)
        self._slots.sent(attempt)
        self.rates.sent(attempt)
        return True

    def replied(self, attempt: Attempt, now: float) -> None:
        self.deadlines.replied(attempt, now)
        self._slots.replied(attempt, now, len(self._in_flight) - 1)
        self._answered(attempt, replied=True)
        self._refused_since = None
        if self._notified and now >= self._refused_until:
            self._clear_notice()

    def failed(self, attempt: Attempt, fault: Fault) -> float:
        """Returns how many of its request's attempts the failure uses up.
        Raises a fatal `Fault` when there is no point in waiting any longer."""
        if fault.kind not in _ATTEMPTS_USED:
            self._answered(attempt, replied=False)
            if fault.kind is Kind.LIMIT:
                self._rate_limited(attempt, fault)
            return 0

        breaker, others = self._breaker, len(self._in_flight) - 1
        _check_wait(fault, max(breaker.wait_s, _RATE_LIMIT_WAIT_S))
        was_down = breaker.outage is not None
        if fault.kind is Kind.OVERLOADED and others and not was_down:
            self._slots.overloaded(attempt, others)
        else:
            breaker.failed(attempt, fault, others)
        if breaker.outage and not was_down and fault.maybe_billed and breaker.streak >= 4:
            self._slots.losing_calls(attempt)
        return 0 if breaker.outage else _ATTEMPTS_USED[fault.kind]

    def release(self, attempt: Attempt) -> None:
        if attempt.number:
            self.deadlines.remove(attempt)
        if attempt.has_slot:
            self._slots.release()
        if attempt.is_probe and self._breaker.outage:
            self._breaker.outage.probe_ended()

    def _answered(self, attempt: Attempt, *, replied: bool) -> None:
        ended = self._breaker.answered(attempt, replied=replied)
        if ended and not ended.lost_calls:
            self._slots.restart()

    def _rate_limited(self, attempt: Attempt, fault: Fault) -> None:
        _check_wait(fault, _RATE_LIMIT_WAIT_S)
        now = self.clock()
        if self._refused_since is None or now > self._refused_until + _RATE_LIMIT_WAIT_S:
            self._refused_since = now
        lasted = now - self._refused_since
        if lasted > max(_RATE_LIMIT_WAIT_S, self._breaker.newest_reply and self._breaker.wait_s):
            self._refused_since = None
            self._clear_notice()
            raise Fault(Kind.FATAL, f"{fault} That has lasted {duration(lasted)}")
        # The longer the refusals last, the longer we pause, whatever the provider says.
        least = min(lasted / 2, _LONGEST_PAUSE_S) + (0.1 if fault.wait is None else 0.01)
        pause_s = max(fault.wait or 0, least)
        self._refused_until = max(self._refused_until, now + pause_s)
        self.rates.refused(attempt, pause_s)
        self._slots.rate_limited()
        if pause_s > _WORTH_A_NOTICE_S:
            self._notified[id(attempt.usage)] = attempt.usage
            attempt.usage.notice = self._notice

    def _clear_notice(self) -> None:
        for usage in self._notified.values():
            if usage.notice == self._notice:
                usage.notice = ""
        self._notified.clear()


def _check_wait(fault: Fault, longest_s: float) -> None:
    if fault.wait and fault.wait > longest_s:
        raise Fault(Kind.FATAL, f"{fault} It asks us to wait {fault.wait:.0f} s")
