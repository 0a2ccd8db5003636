"""Keeps calls under an endpoint's rate limits: given by the user, stated in headers or learned."""

import asyncio
import math
from collections.abc import Callable, Mapping

from listen_async.llm.attempts import NEARLY_ALL, Attempt, RecentFailures
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.providers import METERS

_MARGIN = 0.995  # of a limit, because the provider's clock and ours differ
_BURST_S = 0.015  # this much unused time may be made up, so that late timers cost no throughput
_PROBE_S = 0.5  # a refusal comes back within this time
_TICK_S = 0.001  # timers are no finer than this


class RateLimiter:
    """Spreads calls evenly under every limit, in the order in which they come."""

    def __init__(self, endpoint: Endpoint, share: float, clock: Callable[[], float]) -> None:
        """`share` is this process's part of each limit."""
        model, self._provider = endpoint.model, endpoint.provider
        self._share, self._clock = share, clock
        given = {"requests": model.rpm, self._provider.token_meter: model.tpm}
        self._given = {meter: limit for meter, limit in given.items() if limit}
        self._stated: dict[str, str] = {}  # the last header seen for each meter
        self._buckets: dict[str, _Bucket] = {}
        for meter, per_minute in self._given.items():
            self._set_limit(meter, per_minute)
        self._estimator = _RateEstimator()
        self._learned = _Bucket()
        self._queue = asyncio.Lock()
        self._waiting = 0
        self._refused_at: float | None = None  # the first refusal since the last pause
        self._paused_until = 0.0
        self.active = bool(self._given)  # if not, callers need not `acquire`

    async def acquire(self, read: float, written: float, cap: float) -> dict[str, float]:
        """Wait until a call of about this many tokens may go. Returns what each meter counted."""
        now = self._clock()
        if self._waiting or self._free_at() > now + _TICK_S:
            await self._wait()
            now = self._clock()
        if self._refused_at is not None:
            if not self._estimator.update(self._refused_at, now):
                # Nothing has been accepted lately, so see how one call fares before the rest.
                self._paused_until = now + _PROBE_S
            self._refused_at = None
        if self._estimator.found < math.inf:
            self._learned.rate = self._estimator.rate(now)
            self._learned.take(1, now)
        metered = {}
        for meter, bucket in self._buckets.items():
            metered[meter] = amount = METERS[meter](read, written, cap)
            bucket.take(amount, now)
        return metered

    def sent(self, attempt: Attempt) -> None:
        self._estimator.sent = attempt.number
        if attempt.number == 1:
            self._estimator.began = attempt.started

    def correct(self, metered: Mapping[str, float], read: int, written: int, cap: int) -> None:
        """Replace the tokens that we estimated by those that the provider reported."""
        for meter, amount in metered.items():
            if error := METERS[meter](read, written, cap) - amount:
                self._buckets[meter].free_at += error / self._buckets[meter].rate

    def read_headers(self, headers: Mapping[str, str]) -> None:
        for meter, header in self._provider.limits.items():
            stated = headers.get(header)
            if stated and stated != self._stated.get(meter):
                self._stated[meter] = stated
                period_s = _whole_number(headers.get(self._provider.periods.get(meter, ""), ""))
                if limit := _whole_number(stated):
                    per_minute = limit * 60 / (period_s or 60)
                    self._set_limit(meter, min(per_minute, self._given.get(meter, math.inf)))

    def refused(self, attempt: Attempt, pause_s: float) -> None:
        """The provider answered 429. Hold every caller back."""
        now = self._clock()
        self._estimator.refused(attempt)
        if self._refused_at is None:
            self._refused_at = now
        self._paused_until = max(self._paused_until, now + pause_s)
        self.active = True

    async def _wait(self) -> None:
        self._waiting += 1
        try:
            async with self._queue:
                while (delay := self._free_at() - self._clock()) > _TICK_S:  # noqa: ASYNC110
                    await asyncio.sleep(delay)
        finally:
            self._waiting -= 1

    def _free_at(self) -> float:
        free_at = self._paused_until
        for bucket in self._learned, *self._buckets.values():
            if bucket.free_at > free_at:
                free_at = bucket.free_at
        return free_at

    def _set_limit(self, meter: str, per_minute: float) -> None:
        self._buckets.setdefault(meter, _Bucket()).rate = per_minute / 60 * self._share * _MARGIN
        self.active = True


def _whole_number(header: str) -> int:
    return int(header) if header.isdecimal() and len(header) < 16 else 0


class _Bucket:
    """A leaky bucket. aiolimiter's cannot change its rate or take a correction."""

    def __init__(self) -> None:
        self.rate = math.inf  # per second
        self.free_at = -math.inf

    def take(self, amount: float, now: float) -> None:
        if self.free_at < now - _BURST_S:
            self.free_at = now - _BURST_S
        self.free_at += amount / self.rate


class _RateEstimator:
    """Finds a request rate that the provider does not state, from its refusals.

    At each refusal the provider's allowance is used up, so what it accepted between two refusals
    is what it grants in that time. We go a little slower than that, then ever faster to test it.
    """

    def __init__(self) -> None:
        self.sent = self._refused = 0
        self.began = 0.0
        self._refusals = RecentFailures()
        self._limit_exists = False
        self._mark: tuple[float, int] | None = None  # a refusal's time, and calls accepted by then
        self._accepted_before = 0
        self.found = math.inf
        self._found_at = 0.0
        self._first_grant = 0.0  # since we last kept to an estimate without being refused
        self._step_s = 1.0  # the rate is 2% higher after one step, 8% after two, and so on

    def rate(self, now: float) -> float:
        steps = min((now - self._found_at) / self._step_s, 30)
        return self.found * math.pow(1.02, steps**2)

    def refused(self, attempt: Attempt) -> None:
        self._refused += 1
        self._limit_exists |= self._refusals.add(attempt) >= NEARLY_ALL

    def update(self, refused_at: float, now: float) -> bool:
        """Call at the end of a pause. False if no call was accepted since the one before."""
        accepted = self.sent - self._refused
        before, self._accepted_before = self._accepted_before, accepted
        if accepted <= before:  # a provider that accepts nothing does not show its rate
            return False
        marked_at, accepted_then = self._mark or (math.inf, 0)
        granted = 0.0  # unknown, as the marks are too close together
        if refused_at - marked_at > 0.5:
            granted = (accepted - accepted_then) / (refused_at - marked_at)
        if granted or self._mark is None:
            self._mark = refused_at, accepted
        if self.found == math.inf:
            if not self._limit_exists:
                return True
            granted = granted or accepted / max(now - self.began, _TICK_S)
        current = self.rate(now)
        if granted and (current > 1.03 * self.found or not self._first_grant):
            self._first_grant = granted
        # A real limit grants the same however slowly we send. If the grant keeps falling with our
        # rate, the refusals are scattered ones that slowing down will not end.
        if granted and current < self._first_grant / 4:
            self.found, self._limit_exists, self._first_grant = math.inf, False, 0.0
            return True
        floor = 0 if current == math.inf else current / 2
        self.found = max(0.97 * min(granted or current, current), floor, 1 / 60)
        self._found_at = now
        self._step_s = max(1, now - refused_at, 10 / self.found)
        return True
