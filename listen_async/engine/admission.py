"""Starts only the replicates that a budget can pay for to their end.

`llm/budget.py` keeps the cap itself. This makes sure that the money buys whole replicates, evenly
over the cells and the models.
"""

from collections.abc import Mapping
from functools import partial

from listen_async.engine.backends.base import Backend, Done, Wrapper, leave_unanswered
from listen_async.engine.cell import Cell, Work
from listen_async.engine.dry_run import Estimate
from listen_async.engine.replicate import Replicate
from listen_async.llm.budget import Budget, likely_cap
from listen_async.llm.request import Reply, Request
from listen_async.llm.usage import Usage
from listen_async.wording import dollars

# We set aside this many times a replicate's expected cost, so that long replies and re-asks do
# not strand it: the first until a replicate of its cell has finished, the second from then on.
_EARLY_MARGIN, _MARGIN = 2, 1.2
_MOST_LOSS_MARGIN = 3  # a further factor, for calls that are lost at the rate seen so far
NOT_WORTH_WAITING_FOR = 0.1  # the last part of a budget, which could only be spent slowly


class CellCost:
    """What one replicate of a cell costs, and what those under way have cost so far."""

    def __init__(self, cell: Cell, estimate: Estimate, usage: Usage) -> None:
        self._price, self._estimate, self._usage = cell.endpoint.price, estimate, usage
        self.running: dict[Replicate, float] = {}
        self._running_usd = 0.0
        self.replies = self.finished = self._longest_reply = 0
        self._replies_usd = self._finished_usd = 0.0

    @property
    def expected(self) -> float:
        if self.finished:
            return self._finished_usd / self.finished
        by_replies = self._replies_usd / max(self.replies, 1) * self._estimate.calls
        return max(self._estimate.cost_usd or 0, by_replies)

    @property
    def careful(self) -> float:
        """What to set aside for one. Before the first reply, that is its worst case."""
        if not self.replies:
            return self._estimate.worst_usd
        usage = self._usage
        losses = 1 + usage.unconfirmed_usd / usage.spent_usd if usage.spent_usd else 1
        margin = _MARGIN if self.finished else _EARLY_MARGIN
        return self.expected * margin * min(losses, _MOST_LOSS_MARGIN)

    @property
    def dearest_call(self) -> float:
        """What the budget must have left for the last call to go."""
        dearest = self._estimate.dearest_call_usd
        if not (self._price and self._longest_reply):
            return dearest
        cap = likely_cap(self._longest_reply)
        return min(self._price.worst(self._estimate.longest_body, cap), dearest)

    def still_to_pay(self, each: float) -> float:
        return max(len(self.running) * each - self._running_usd, 0)

    def start(self, replicate: Replicate) -> None:
        self.running[replicate] = replicate.cost_usd  # what its cached replies once cost
        self._running_usd += replicate.cost_usd

    def add(self, replicate: Replicate, reply: Reply) -> None:
        cost = self.dearest_call if reply.cost_usd is None else reply.cost_usd
        self.replies += 1
        self._replies_usd += cost
        self._longest_reply = max(self._longest_reply, reply.output_tokens or 0)
        self.running[replicate] += cost
        self._running_usd += cost

    def finish(self, replicate: Replicate) -> None:
        cost = self.running.pop(replicate)
        self._running_usd -= cost
        if replicate.outcome:
            self.finished += 1
            self._finished_usd += max(cost, replicate.cost_usd)


class Admission:
    """The replicates that are under way in all the jobs of a session."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.running: set[CellCost] = set()  # the cells that have any
        self.backends: list[Budgeted] = []  # those that may still start replicates

    def retry(self) -> None:
        """Some money may be free now, so look again at the replicates that wait."""
        for backend in list(self.backends):
            backend.retry()


class Budgeted(Wrapper):
    """Admits a replicate at its first request that costs money.

    `estimates` describes one replicate of each cell.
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
        self._costs = {cell: CellCost(cell, estimates[cell], usage) for cell in work}
        self._reached = 0  # the number of the latest replicate
        self._waiting: list[tuple[Replicate, list[Request], Done]] = []
        self._open = True
        # The job's other models, including those that have stopped.
        self._models: list[Budgeted] = [
            other for other in admission.backends if other._usage is usage
        ]
        for other in self._models:
            other._models.append(self)
        admission.backends.append(self)

    @property
    def capacity(self) -> float:
        return self.inner.capacity if self._open and not self._waiting else 0

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if replicate in self._costs[replicate.cell].running or self._admit(replicate):
            self.inner.submit(replicate, requests, partial(self._answered, replicate, done))
        elif self._open:
            self._waiting.append((replicate, requests, done))
        else:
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
        cost = self._costs[replicate.cell]
        if replicate in cost.running:
            cost.finish(replicate)
            if not cost.running:
                self._admission.running.discard(cost)
            self._admission.retry()

    def stop(self) -> None:
        super().stop()
        self._retire()

    def close(self) -> None:
        self._admission.running -= set(self._costs.values())
        self._retire()
        self._admission.retry()
        super().close()

    def _admit(self, replicate: Replicate) -> bool:
        """If not, the replicate waits, unless this has also closed the backend to new ones."""
        if not self._open:
            return False
        cost, running = self._costs[replicate.cell], self._admission.running
        owed = self._owed(replicate.number)
        left = self._admission.budget.left - owed
        free = left - sum(other.still_to_pay(other.careful) for other in running)
        # With no other replicate under way, nothing is gained by keeping a margin.
        needed = max((cost.careful if running else cost.expected) - replicate.cost_usd, 0)
        needed += cost.dearest_call
        tight = free < needed + cost.dearest_call * self.inner.capacity / 2
        if needed and tight and not owed and self._at_the_end(replicate, left):
            self._refuse(needed)
        elif not needed or needed <= free:
            cost.start(replicate)
            running.add(cost)
            return True
        elif not (running or owed):
            self._refuse(needed)
        return False

    def _at_the_end(self, replicate: Replicate, left: float) -> bool:
        """Whether what is left is little, and cannot finish the job anyway. Spending it would take
        long, as fewer and fewer calls fit in it at once."""
        admission = self._admission
        left -= sum(cost.still_to_pay(cost.expected) for cost in admission.running)
        behind = any(other._reached > replicate.number for other in self._models)
        if behind or left > NOT_WORTH_WAITING_FOR * admission.budget.cap:
            return False
        settled = all(cost.finished for cost in admission.running)
        return settled and self._cost_of(replicate.number + 1, 2**31 - 1) > max(left, 0)

    def _owed(self, number: int) -> float:
        """What the slower models of this job need to get as far as replicate `number`."""
        slower = (other for other in self._models if other._open and other._reached < number)
        return sum(other._cost_of(other._reached, number) for other in slower)

    def _cost_of(self, first: int, end: int) -> float:
        """The expected cost of this model's replicates with numbers from `first` up to `end`."""
        total = 0.0
        for cell, numbers in self._work.items():
            start, stop = numbers.searchsorted([first, end])
            total += int(stop - start) * self._costs[cell].expected
        return total

    def _answered(self, replicate: Replicate, done: Done, request: Request) -> None:
        cost = self._costs[replicate.cell]
        if request.reply:
            cost.add(replicate, request.reply)
            if cost.replies == 1:
                self._admission.retry()
        done(request)

    def _refuse(self, needed: float) -> None:
        self._usage.over_budget = True
        if not (self._usage.spent_usd or self._admission.running):
            self._usage.note(
                f"The next replicate needs {dollars(needed)} of the budget: its expected cost, "
                "and the worst case of one call, which --max-tokens lowers."
            )
        self._retire()

    def _retire(self) -> None:
        """Start no more replicates, so that other models need keep nothing back for this one."""
        if self._open:
            self._open = False
            self._admission.backends.remove(self)
            self.retry()
            self._admission.retry()
