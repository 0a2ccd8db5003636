"""What one process has asked and spent, and the cap on it."""

import asyncio
import math

from msgspec import Struct, field, structs


class Usage(Struct):
    planned: int = 0  # replicates to do
    replicates: int = 0  # done, failed ones included
    failed: int = 0
    planned_calls: int = 0  # roughly
    calls: int = 0  # replies got from a model
    cached_calls: int = 0
    retries: int = 0
    exported: int = 0
    spent_usd: float = 0.0  # on the replies whose cost is known
    unpriced: int = 0  # the others
    at_risk_usd: float = 0.0  # charged for calls in flight, lost or without usage
    problems: list[str] = field(default_factory=list)  # why replicates are left undone
    notes: list[str] = field(default_factory=list)
    over_budget: bool = False

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced else self.spent_usd

    @property
    def share_done(self) -> float:
        """By calls, as replicates differ in length and many finish together."""
        by_replicates = self.replicates / max(self.planned, 1)
        by_calls = (self.calls + self.cached_calls) / max(self.planned_calls, 1)
        return min(by_calls, 0.99) if self.planned_calls and by_replicates < 1 else by_replicates

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        total = Usage(*(mine + theirs for mine, theirs in pairs))
        total.problems = list(dict.fromkeys(total.problems))
        total.notes = list(dict.fromkeys(total.notes))
        return total


class Budget:
    """Spent plus at risk never passes the cap: a call's worst case is set aside before it goes."""

    def __init__(self, cap: float | None, tally: Usage) -> None:
        self.cap = math.inf if cap is None else cap
        self.tally = tally
        self._in_flight = 0
        self._reserved = self._unbilled = 0.0
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def left(self) -> float:
        """Apart from what the calls in flight will cost."""
        return self.cap - self.tally.spent_usd - self._unbilled

    async def reserve(self, worst: float, if_lost: float) -> bool:
        """False where the cap cannot cover it even after the calls in flight are settled."""
        async with self._turn:
            while self._reserved + worst > self.left:
                if not self._in_flight:
                    return False
                self._settled.clear()
                await self._settled.wait()
        self._in_flight += 1
        self._reserved += worst
        self.tally.at_risk_usd += if_lost
        return True

    def release(self, worst: float, if_lost: float, unbilled: float) -> None:
        """A call has ended. `unbilled` is charged in place of a cost that we were not told."""
        self._in_flight -= 1
        self._reserved -= worst
        self._unbilled += unbilled
        self.tally.at_risk_usd += unbilled - if_lost
        self._settled.set()
