"""One attempt at a request, and what can be read from the order in which attempts fail."""

import asyncio
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from listen_async.llm.usage import Usage

NEARLY_ALL = 8  # of ten attempts; with 15% failing at random, that is one run in 100,000
_REMEMBERED = 1024


class Attempt(Struct, eq=False):
    usage: Usage  # of the job that makes it
    task: asyncio.Task[Any]
    first_failed: int = 0  # the number of the first failure that this request may have caused
    interrupted: bool = False
    is_probe: bool = False  # the one attempt that may go during an outage
    has_slot: bool = False
    metered: Mapping[str, float] | None = None  # what it counted towards each rate limit
    # These are set when it is sent.
    number: int = 0  # from 1, among all attempts at its endpoint
    started: float = 0.0
    in_flight: int = 0  # itself included
    behind: int = 0  # how many attempts are sure to have reached the server before it

    def interrupt(self) -> None:
        """End its wait at a stop, or its call at the deadline, by cancelling its task."""
        if not self.interrupted:
            self.interrupted = True
            self.task.cancel()


class RecentFailures:
    """Tells a server that turns everything away from one that fails now and then.

    Sending less helps with the first kind only. Attempts are compared in the order in which they
    were sent, because failures tend to come back sooner than replies and so arrive in clumps.
    """

    def __init__(self) -> None:
        self._numbers: set[int] = set()

    def add(self, attempt: Attempt) -> int:
        """Note a failure. Returns the most failures in any ten consecutive attempts around it."""
        number = attempt.number
        if len(self._numbers) > 2 * _REMEMBERED:
            self._numbers = set(sorted(self._numbers)[-_REMEMBERED:])
        self._numbers.add(number)
        failed = [near in self._numbers for near in range(number - 9, number + 10)]
        return max(sum(failed[start : start + 10]) for start in range(10))
