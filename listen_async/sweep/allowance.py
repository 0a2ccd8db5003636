"""Which replicates a budget can see through, so that it buys whole ones, evenly over the cells."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto

from listen_async.llm.budget import Budget
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.usage import Usage
from listen_async.sweep.driver import Replicate
from listen_async.sweep.grid import Cell
from listen_async.sweep.job import Job
from listen_async.sweep.rehearsal import Estimate
from listen_async.wording import dollars

_MARGIN = 2  # times the mean, while others compete: re-asks and lost calls must not strand them


class Verdict(Enum):
    GO = auto()
    WAIT = auto()
    NO = auto()


class Allowance:
    """A replicate is admitted at its first request that the cache cannot answer.

    Until one of its cell has finished it is held at its worst case, and then at the cell's mean.
    """

    def __init__(
        self, purse: Budget, job: Job, one_each: Mapping[Cell, Estimate], usage: Usage
    ) -> None:
        self._job_usage = usage
        self._purse, self._job, self._rehearsed = purse, job, one_each
        self._held: dict[Replicate, float] = {}
        self._finished: Counter[Cell] = Counter()
        self._cost: dict[Cell, float] = dict.fromkeys(one_each, 0.0)
        self._reached: dict[Endpoint, int] = dict.fromkeys(job.endpoints, 0)  # replicate numbers

    def admit(self, replicate: Replicate) -> Verdict:
        if replicate in self._held:
            return Verdict.GO
        cell, rehearsed = replicate.cell, self._rehearsed[replicate.cell]
        if cell.endpoint not in self._reached:
            return Verdict.NO
        self._reached[cell.endpoint] = replicate.number
        had = replicate.cost_usd
        careful = _MARGIN * self._expected(cell) if self._finished[cell] else rehearsed.worst_usd
        # The last call's worst case has to fit too.
        needed = max(self._expected(cell) - had, 0) + rehearsed.headroom_usd
        if not needed:
            return Verdict.GO
        owed = self._owed_to_slower_models(replicate.number)
        free = self._purse.left - sum(self._held.values()) - owed
        if free >= (careful - had + rehearsed.headroom_usd if self._held else needed):
            self._held[replicate] = max(careful - had, 0)
            return Verdict.GO
        if self._held or owed:
            return Verdict.WAIT
        if not self._finished:
            self._job_usage.note(
                f"The next replicate needs {dollars(needed)} of the budget: its expected cost, and "
                "the worst case of one call, which --max-tokens lowers."
            )
        self.retire(cell.endpoint)
        return Verdict.NO

    def spend(self, replicate: Replicate, cost: float | None) -> None:
        if replicate in self._held:
            self._held[replicate] = max(self._held[replicate] - (cost or 0), 0)

    def release(self, replicate: Replicate) -> None:
        self._held.pop(replicate, None)
        if replicate.outcome and replicate.cost_usd:
            self._finished[replicate.cell] += 1
            self._cost[replicate.cell] += replicate.cost_usd

    def retire(self, endpoint: Endpoint) -> None:
        """A model will start no more replicates, so nothing is kept back for it."""
        self._reached.pop(endpoint, None)

    def _expected(self, cell: Cell) -> float:
        count = self._finished[cell]
        return self._cost[cell] / count if count else self._rehearsed[cell].cost_usd or 0

    def _owed_to_slower_models(self, number: int) -> float:
        owed = 0.0
        for cell in self._rehearsed:
            if (reached := self._reached.get(cell.endpoint, number)) < number:
                first, last = self._job.todo[cell.id].searchsorted([reached, number])
                owed += int(last - first) * self._expected(cell)
        return owed
