"""Starts only the replicates that a budget can pay for to their end.

`llm/budget.py` keeps the cap itself. This makes sure that the money buys whole replicates, evenly
over the cells and the models.
"""

from collections import Counter
from collections.abc import Mapping
from functools import partial

from listen_async.engine.backends.base import Backend, Done, Wrapper, leave_unanswered
from listen_async.engine.cell import Cell, Work
from listen_async.engine.dry_run import Estimate
from listen_async.engine.replicate import Replicate
from listen_async.llm.budget import Budget
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage
from listen_async.wording import dollars

_MARGIN = 2  # times a cell's mean cost, so that re-asks and lost calls do not strand a replicate


class Admission:
    """What all the jobs of a session have set aside for the replicates that they have started."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.set_aside: dict[Replicate, float] = {}
        self.backends: list[Budgeted] = []  # those that may still start replicates

    def retry(self) -> None:
        """Some money may be free now, so look again at the replicates that wait."""
        for backend in list(self.backends):
            backend.retry()


class Budgeted(Wrapper):
    """Admits a replicate at its first request that costs money.

    We set aside its worst case until a replicate of its cell has finished, and from then on a
    multiple of the cell's mean. `estimates` describes one replicate of each cell.
    """

    def __init__(
        self,
        inner: Backend,
        admission: Admission,
        work: Work,
        estimates: Mapping[Cell, Estimate],
        usage: Usage,
    ) -> None:
        super().__init__(inner)
        self._admission, self._work, self._usage = admission, work, usage
        self._estimates = estimates
        self._finished: Counter[Cell] = Counter()
        self._cost = dict.fromkeys(work, 0.0)
        self._reached = 0  # the number of the latest replicate
        self._waiting: list[tuple[Replicate, list[Request], Done]] = []
        self._open = True
        admission.backends.append(self)

    @property
    def capacity(self) -> float:
        return self.inner.capacity if self._open and not self._waiting else 0

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        set_aside = self._admission.set_aside
        if replicate in set_aside or (self._open and self._admit(replicate)):
            self.inner.submit(replicate, requests, partial(self._answered, replicate, done))
        elif self._open and (set_aside or self._owed(replicate.number)):
            self._waiting.append((replicate, requests, done))
        else:
            self._refuse(replicate)
            leave_unanswered(requests, done)
        if replicate.number > self._reached:
            self._reached = replicate.number
            self._admission.retry()

    def retry(self) -> None:
        waiting, self._waiting = self._waiting, []
        for submitted in waiting:
            self.submit(*submitted)

    def finish(self, replicate: Replicate) -> None:
        super().finish(replicate)
        if replicate.outcome and replicate.cost_usd:
            self._finished[replicate.cell] += 1
            self._cost[replicate.cell] += replicate.cost_usd
        if self._admission.set_aside.pop(replicate, None) is not None:
            self._admission.retry()

    def stop(self) -> None:
        super().stop()
        self._retire()

    def close(self) -> None:
        set_aside = self._admission.set_aside
        for replicate in [one for one in set_aside if one.cell in self._work]:
            del set_aside[replicate]
        self._retire()
        self._admission.retry()
        super().close()

    def _admit(self, replicate: Replicate) -> bool:
        cell, set_aside = replicate.cell, self._admission.set_aside
        estimate = self._estimates[cell]
        careful = _MARGIN * self._expected(cell) if self._finished[cell] else estimate.worst_usd
        careful = max(careful - replicate.cost_usd, 0)
        # With no other replicate under way, nothing is gained by keeping a margin.
        needed = careful + estimate.dearest_call_usd if set_aside else self._needed(replicate)
        free = self._admission.budget.left - sum(set_aside.values()) - self._owed(replicate.number)
        if needed and needed > free:
            return False
        set_aside[replicate] = careful
        return True

    def _needed(self, replicate: Replicate) -> float:
        """What is left of its expected cost, and the worst case of its last call."""
        rest = max(self._expected(replicate.cell) - replicate.cost_usd, 0)
        return rest + self._estimates[replicate.cell].dearest_call_usd

    def _expected(self, cell: Cell) -> float:
        count = self._finished[cell]
        return self._cost[cell] / count if count else self._estimates[cell].cost_usd or 0

    def _owed(self, number: int) -> float:
        """What the slower models of this job need to get as far as replicate `number`."""
        owed = 0.0
        for other in self._admission.backends:
            if other is not self and other._usage is self._usage and other._reached < number:
                for cell, numbers in other._work.items():
                    first, last = numbers.searchsorted([other._reached, number])
                    owed += int(last - first) * other._expected(cell)
        return owed

    def _answered(self, replicate: Replicate, done: Done, request: Request) -> None:
        set_aside = self._admission.set_aside
        if request.reply and not request.cached and replicate in set_aside:
            set_aside[replicate] = max(set_aside[replicate] - (request.reply.cost_usd or 0), 0)
        done(request)

    def _refuse(self, replicate: Replicate) -> None:
        if not self._open:
            return
        self._usage.over_budget = True
        if not self._usage.spent_usd:
            self._usage.note(
                f"The next replicate needs {dollars(self._needed(replicate))} of the budget: its "
                "expected cost, and the worst case of one call, which --max-tokens lowers."
            )
        self._retire()

    def _retire(self) -> None:
        """Start no more replicates, so that other models need keep nothing back for this one."""
        if self._open:
            self._open = False
            self._admission.backends.remove(self)
            self.retry()
            self._admission.retry()
