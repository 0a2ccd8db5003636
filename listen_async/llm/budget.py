"""The cap on spending.

Every call reserves its worst case before it is sent and settles when it ends, so `charged_usd`
is never below what the provider has billed and never above the cap.
"""

import asyncio
import math
from collections.abc import Callable

# One broken connection or kill can lose every call in flight, and each is then held at its worst
# case. So only this share of the cap is put at risk at a time. A tenth would make a sweep that
# needs much of its budget take up to twice as long.
_MOST_AT_RISK = 0.25
_FEW_CALLS = 32  # so many may be in flight whatever their share, or a small budget would be slow
_RECORDED_AHEAD = 0.01  # of the cap; a kill wastes this much, and less would mean more writes


class Budget:
    def __init__(self, cap: float | None) -> None:
        self.cap = math.inf if cap is None else cap
        self.spent_usd = 0.0  # confirmed by replies
        self.unconfirmed_usd = 0.0  # the worst case of the calls whose cost we never heard
        # Whoever keeps the charge on disk sets `record`. It is called with a figure that must be
        # safely stored before it returns, and no call goes that would take the charge above that.
        self.record: Callable[[float], None] | None = None
        self._recorded_usd = 0.0
        self._reserved_usd = 0.0
        self._in_flight = self._waiting = 0
        self._queue = asyncio.Lock()  # so that cheap calls cannot overtake a costly one for ever
        self._settled = asyncio.Event()

    @property
    def left(self) -> float:
        """What is left before the calls in flight are paid for."""
        return self.cap - self.spent_usd - self.unconfirmed_usd

    @property
    def charged_usd(self) -> float:
        """The most that the provider can bill if the process dies now."""
        return self.spent_usd + self.unconfirmed_usd + self._reserved_usd

    @property
    def is_leaking(self) -> bool:
        """Whether calls of unknown cost have taken a noticeable part of the cap."""
        return self.unconfirmed_usd > 0.01 * self.cap

    def checkpoint(self) -> float:
        """The figure to store between calls of `record`. It is exact with no call in flight."""
        ahead = _RECORDED_AHEAD * self.cap if self._in_flight else 0
        self._recorded_usd = min(self._recorded_usd, self.charged_usd + ahead)
        return max(self._recorded_usd, self.charged_usd)

    def fits(self, worst: float) -> bool:
        return not worst or self._reserved_usd + worst <= self.left

    def try_reserve(self, worst: float, *, whole_cap: bool = False) -> bool:
        """Reserve a call's worst case if it fits under the cap now and no other call is waiting.
        With `whole_cap`, the calls in flight may put all of the cap at risk."""
        return not (worst and self._waiting) and self._take(worst, whole_cap)

    async def reserve(self, worst: float) -> bool:
        """Wait until a call's worst case fits. False if it does not with no call in flight."""
        self._waiting += 1
        try:
            async with self._queue:
                while not self._take(worst):
                    if not self._in_flight:
                        return False
                    self._settled.clear()
                    await self._settled.wait()
                return True
        finally:
            self._waiting -= 1

    def hold(self, worst: float, *, charged: bool = False) -> None:
        """Reserve for a batch job, whether or not it fits. The caller stores the charge itself.
        If an earlier command `charged` the job to this budget, this replaces that charge."""
        self._in_flight += 1
        self._reserved_usd += worst
        self.unconfirmed_usd -= worst * charged

    def settle(self, worst: float, cost: float | None, unconfirmed: float = 0.0) -> None:
        """Replace a reservation by the call's cost. An unknown cost is held at the worst case.
        `unconfirmed` is for a batch job whose cost is known only in part."""
        self.unconfirmed_usd += unconfirmed
        self._in_flight -= 1
        self._reserved_usd = self._reserved_usd - worst if self._in_flight else 0.0
        if cost is None:
            self.unconfirmed_usd += worst
        else:
            self.spent_usd += cost
        if self._waiting:
            self._settled.set()

    def _take(self, worst: float, whole_cap: bool = False) -> bool:
        if worst and self.cap < math.inf and not self._allows(worst, whole_cap):
            return False
        self._in_flight += 1
        self._reserved_usd += worst
        return True

    def _allows(self, worst: float, whole_cap: bool) -> bool:
        """Whether one more call may go. If so, its charge has been stored first."""
        if not self.fits(worst):
            return False
        if self._reserved_usd + worst > _MOST_AT_RISK * self.cap and not whole_cap:
            # Before the first reply, calls have their full output cap, and a few of them can hold
            # the whole budget. Where the charge is recorded, a kill would leave it so for good.
            few = 1 if self.record and not self.spent_usd else _FEW_CALLS
            if self._in_flight >= few:
                return False
        charged = self.charged_usd + worst
        if self.record and charged > self._recorded_usd:
            ahead = min(charged + _RECORDED_AHEAD * self.cap, self.cap)
            self.record(ahead)
            self._recorded_usd = ahead
        return True


def likely_cap(longest_reply: int) -> int:
    """An output cap that the next reply is very likely to fit. It is a power of two."""
    return max(1 << (2 * longest_reply).bit_length(), 64)
