"""The cap on spending.

Every call reserves its worst case before it is sent and settles when it ends, so `charged_usd`
is never below what the provider has billed and never above the cap.
"""

import asyncio
import math


class Budget:
    def __init__(self, cap: float | None) -> None:
        self.cap = math.inf if cap is None else cap
        self.spent_usd = 0.0  # confirmed by replies
        self.unconfirmed_usd = 0.0  # the worst case of the calls whose cost we never heard
        self._reserved_usd = 0.0
        self._in_flight = 0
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

    def try_reserve(self, worst: float) -> bool:
        """Reserve a call's worst case if it fits under the cap now."""
        if worst and self._reserved_usd + worst > self.left:
            return False
        self._in_flight += 1
        self._reserved_usd += worst
        return True

    async def reserve(self, worst: float) -> bool:
        """Wait until a call's worst case fits. False if it does not with no call in flight."""
        async with self._queue:
            while not self.try_reserve(worst):
                if not self._in_flight:
                    return False
                self._settled.clear()
                await self._settled.wait()
        return True

    def settle(self, worst: float, cost: float | None) -> None:
        """Replace a reservation by the call's cost. An unknown cost is held at the worst case."""
        self._in_flight -= 1
        self._reserved_usd = self._reserved_usd - worst if self._in_flight else 0.0
        if cost is None:
            self.unconfirmed_usd += worst
        else:
            self.spent_usd += cost
        self._settled.set()
