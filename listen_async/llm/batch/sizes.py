"""How large a provider lets jobs be. It shows its queue's limit only by refusing a job."""

import math
import re
import sys
from time import monotonic

from msgspec.structs import replace

from listen_async.llm.batch.formats import Format
from listen_async.llm.batch.jobs import Jobs, is_queue_full
from listen_async.llm.faults import Fault, Kind

_TOO_LARGE = re.compile(r"too (large|big)|too.many.(tasks|lines)|maximum|at most|exceed", re.I)
_STATED = re.compile(r"limit:? (?:of )?(\d[\d,]{0,20}) (?:enqueued )?tokens", re.IGNORECASE)
_MARGIN = 0.9  # of a stated limit, as we only estimate a request's tokens
_GROWTH = 1.25
_MOST_JOBS = 100
_MOST_IDLE_REFUSALS = 3  # of a single request by an empty queue, after which it will never fit


class SizeLimits:
    """They start unknown, shrink with each refusal, and grow again as jobs succeed."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._most_lines = sys.maxsize
        self.most_jobs = _MOST_JOBS  # running at once
        self.most_tokens = math.inf  # of input, in all our running jobs together
        self._stated_tokens = math.inf
        self._refused_since: float | None = None
        self._idle_refusals = 0

    def limit(self, file_format: Format) -> Format:
        return replace(file_format, most_lines=min(file_format.most_lines, self._most_lines))

    def grow(self) -> None:
        """A job has run. Other jobs may have left the queue meanwhile, so try a little more."""
        self.most_tokens = min(self.most_tokens * _GROWTH, self._stated_tokens)
        self.most_jobs, self._refused_since, self._idle_refusals = _MOST_JOBS, None, 0

    async def shrink(self, fault: Fault, lines: int, tokens: float, alone: bool) -> bool:
        """Learn from a refused job. False if its size was not the cause. Raises if no size fits.

        `tokens` is what we would have had in the queue with this job, and `alone` says that we have
        no other job there.
        """
        if is_queue_full(fault):
            await self._wait_for_queue(fault, tokens, smallest=lines == 1 and alone)
            return True
        named = fault.kind is Kind.INVALID and _TOO_LARGE.search(str(fault))
        if not (named or fault.kind is Kind.TOO_LONG):
            return False
        if lines == 1:
            raise fault
        self.most_jobs = 1  # until we know a size that it takes
        self._most_lines = min(self._most_lines, (lines + 1) // 2)
        return True

    async def _wait_for_queue(self, fault: Fault, tokens: float, smallest: bool) -> None:
        if stated := _STATED.search(str(fault)):
            self._stated_tokens = _MARGIN * int(stated[1].replace(",", ""))
        # Below the stated limit, either our count is low or other people's jobs fill the queue.
        fits = self._stated_tokens if tokens > self._stated_tokens else tokens / 2
        self.most_tokens = min(self.most_tokens, fits)
        if smallest:
            if await self._jobs.is_busy():
                self.most_tokens = self._stated_tokens
            else:
                self._idle_refusals += 1
            if self._idle_refusals >= _MOST_IDLE_REFUSALS:
                raise Fault(Kind.FATAL, f"Not even one request fits its batch queue. {fault}")
        self._refused_since = began = self._refused_since or monotonic()
        self._jobs.tell(f"Waiting for room in the batch queue. {fault}")
        await self._jobs.pause(fault.wait or 0)
        await self._jobs.pause_since(began)
