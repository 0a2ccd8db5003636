"""The gate that all callers of one model pass: its rate limits, told, stated or found out."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping
from time import monotonic

from aiolimiter import AsyncLimiter

from listen_async.llm.endpoint import Endpoint
from listen_async.llm.providers import METERS

_MARGIN = 0.995  # of a limit, as our clock and the network's jitter are not the provider's
_SLACK_S = 0.015  # the burst that makes up for late timers
_TICK_S = 0.001  # timers are no finer, so less than this is carried on too


class Pace:
    """Spreads amounts evenly at `rate` a second.

    The bucket holds seconds, not amounts, because aiolimiter's own rate cannot change. It has
    no refund either, so a correction is carried into the next amount.
    """

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.correction = 0.0
        self._bucket = AsyncLimiter(_SLACK_S, _SLACK_S)

    async def take(self, amount: float) -> None:
        amount += self.correction
        seconds = amount / self.rate
        if seconds < _TICK_S:
            self.correction = amount
            return
        self.correction = 0.0
        if seconds + _SLACK_S / 2 > self._bucket.max_rate:
            await self._bucket.acquire(self._bucket.max_rate)  # let the smaller one drain
            self._bucket = AsyncLimiter(seconds + _SLACK_S, seconds + _SLACK_S)
        await self._bucket.acquire(seconds)


class Learner:
    """Finds a request rate that the provider does not state, from its refusals.

    At each refusal the provider's bucket is empty, so what it accepted between two of them is
    what it grants in that time. We go a little slower than that, then ever faster to test it.
    """

    def __init__(self) -> None:
        self.sent = self._refused = 0
        self._last_refused: deque[int] = deque(maxlen=8)
        self._limited = False
        self._mark: tuple[float, int] | None = None
        self._began = monotonic()
        self._found = math.inf
        self._found_at = 0.0
        self._patience_s = 1.0

    def rate(self) -> float:
        waited = min((monotonic() - self._found_at) / self._patience_s, 30)
        return self._found * math.pow(1.02, waited**2)

    def refused(self, turn: int) -> None:
        """A limit refuses requests in a row. Scattered refusals are a busy provider, and slowing
        down would not end them."""
        self._refused += 1
        self._last_refused.append(turn)
        if self._refused >= 8 and max(self._last_refused) - min(self._last_refused) < 10:
            self._limited = True

    def measure(self, refused_at: float) -> bool:
        """Call when a pause ends. False until there is reason to think that a limit exists."""
        now, accepted = monotonic(), self.sent - self._refused
        then, before = self._mark or (math.inf, 0)
        granted = 0.0  # too short a time to tell
        if refused_at - then > 0.5:
            granted = (accepted - before) / (refused_at - then)
        if granted or self._mark is None:
            self._mark = refused_at, accepted
        if self._found == math.inf:
            granted = granted or accepted / (now - self._began)
            if not (self._limited and granted):
                return False
        current = self.rate()
        floor = 0 if current == math.inf else current / 2
        self._found = max(0.97 * min(granted or current, current), floor, 1 / 60)
        self._found_at = now
        self._patience_s = max(1, now - refused_at, 10 / self._found)
        return True


class RateLimiter:
    def __init__(self, endpoint: Endpoint, share: float) -> None:
        """`share` is this process's part of the limits."""
        model, provider = endpoint.model, endpoint.provider
        told = {"requests": model.rpm, provider.token_meter: model.tpm}
        self._share = share
        self._told = {meter: limit for meter, limit in told.items() if limit}
        self._headers = provider.limits
        self._stated: dict[str, str] = {}
        self._paces: dict[str, Pace] = {}
        for meter, limit in self._told.items():
            self._limit(meter, limit)
        self._learner = Learner()
        self._learned: Pace | None = None
        self._turn = asyncio.Lock()  # aiolimiter alone would let small amounts overtake
        self._refused_at = 0.0  # since the last pause, if at all
        self._open_at = 0.0

    async def enter(self, read: float, written: float, cap: float) -> tuple[int, dict[str, float]]:
        """Wait for room for a call of about this size. Returns its turn and its charge."""
        charged = {}
        if self._paces or self._learned or self._refused_at:
            async with self._turn:
                if self._refused_at:
                    await self._sit_out()
                for meter, pace in list(self._paces.items()):
                    charged[meter] = METERS[meter](read, written, cap)
                    await pace.take(charged[meter])
                if self._learned:
                    self._learned.rate = self._learner.rate()
                    await self._learned.take(1)
                if self._refused_at:
                    await self._sit_out()
        self._learner.sent += 1
        return self._learner.sent, charged

    def settle(self, charged: Mapping[str, float], read: float, written: float, cap: float) -> None:
        """Correct the charge from the usage that the provider reported."""
        for meter, amount in charged.items():
            self._paces[meter].correction += METERS[meter](read, written, cap) - amount

    def read(self, headers: Mapping[str, str]) -> None:
        for meter, header in self._headers.items():
            stated = headers.get(header)
            if stated != self._stated.get(meter) and stated:
                self._stated[meter] = stated
                if stated.isdecimal() and len(stated) < 16 and int(stated):
                    self._limit(meter, min(int(stated), self._told.get(meter, math.inf)))

    def refused(self, turn: int, wait: float) -> None:
        """Hold every caller back."""
        self._learner.refused(turn)
        self._refused_at = self._refused_at or monotonic()
        self._open_at = max(self._open_at, monotonic() + wait)

    def _limit(self, meter: str, per_minute: float) -> None:
        rate = per_minute / 60 * self._share * _MARGIN
        self._paces.setdefault(meter, Pace(rate)).rate = rate

    async def _sit_out(self) -> None:
        while (left := self._open_at - monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        if self._learner.measure(self._refused_at) and not self._learned:
            self._learned = Pace(self._learner.rate())
        self._refused_at = 0.0
