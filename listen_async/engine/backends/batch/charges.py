"""Keeps the budget and the journal of jobs in step.

A job counts at its worst case from before it is sent until its results are stored. A kill
between two of the steps here can leave too much charged, but never too little.
"""

from collections.abc import Callable, Collection

from listen_async.llm.batch.formats import Result
from listen_async.llm.batch.journal import BatchJob, Journal
from listen_async.llm.budget import Budget
from listen_async.llm.cache import Cache
from listen_async.llm.usage import Usage


class Charges:
    """`payer` names the run folder, and `save` must put the budget's charge on disk there."""

    def __init__(
        self,
        payer: str,
        budget: Budget,
        journal: Journal,
        cache: Cache,
        usage: Usage,
        save: Callable[[], None],
    ) -> None:
        self.payer, self._budget, self._journal = payer, budget, journal
        self._cache, self._usage, self._save = cache, usage, save
        self.open: set[BatchJob] = set()  # the jobs whose worst case the budget holds

    def add(self, job: BatchJob) -> None:
        """Charge a new job, whose worst case fits in the budget."""
        self._journal.claim(job)
        self._budget.hold(job.worst_usd)
        self.open.add(job)
        self._save()
        self._journal.save(job)

    def take_over(self, job: BatchJob) -> None:
        """Charge a job that an earlier command has left, unless this folder has paid for it."""
        self._budget.hold(job.worst_usd, charged=job.payer == self.payer)
        self.open.add(job)
        if job.payer != self.payer:
            self._save()
            job.payer = self.payer
            self._journal.save(job)

    def settle(self, job: BatchJob, results: Collection[Result] = (), succeeded: int = 0) -> None:
        """Replace a job's worst case by its cost. Its replies must have been put in the cache.

        `succeeded` is the provider's count of the requests that it bills. Those that are not among
        the `results` are lost.
        """
        used = Usage()
        for result in results:
            used.charge(job.worst_request_usd, result.reply, maybe_billed=result.billed)
        for _ in range(succeeded - sum(result.billed for result in results)):
            used.charge(job.worst_request_usd, None, maybe_billed=True)
        unconfirmed = min(used.unconfirmed_usd, max(job.worst_usd - used.spent_usd, 0))
        self._usage.spent_usd += used.spent_usd
        self._usage.unconfirmed_usd += unconfirmed
        self._usage.unpriced += used.unpriced
        self._usage.lost_calls += used.lost_calls

        self._cache.flush()
        worst, job.worst_usd, job.stored = job.worst_usd, 0, True
        self._journal.save(job)
        self.open.remove(job)
        self._budget.settle(worst, used.spent_usd, unconfirmed)
        self._save()

    def leave(self, job: BatchJob) -> None:
        """The job stays in the journal for a later command, and stays charged."""
        if job in self.open:
            self.open.remove(job)
            self._budget.settle(job.worst_usd, None)
            if job.may_be_running:
                self._usage.jobs_left.append(job.id or "its id unknown")
