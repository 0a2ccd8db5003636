"""What the runner needs of whoever answers its requests."""

import math
from collections.abc import Awaitable, Callable

from listen_async.engine.replicate import Replicate
from listen_async.llm.request import Request

Done = Callable[[Request], None]


class Backend:
    """Answers one model's requests during one job. A subclass need only define `submit`."""

    @property
    def capacity(self) -> float:
        """The runner starts new replicates while fewer requests than this are open."""
        return math.inf

    def start(self, until_idle: Callable[[], Awaitable[None]]) -> None:
        """Called before the first `submit`. Awaiting `until_idle()` lets the runner submit all
        that it can without a further reply."""

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        """Set each request's `reply` or `error`, now or later, and then pass it to `done`.

        A request that is done with neither leaves its replicate for a later run.
        """
        raise NotImplementedError

    def finish(self, replicate: Replicate) -> None:
        """Called when a replicate has ended, whether it succeeded, failed or was left undone."""

    def stop(self) -> None:
        """The user has interrupted the job: send nothing more, but let calls in flight end."""

    def close(self) -> None:
        """Called once, when the runner ends for any reason."""


class Wrapper(Backend):
    """A backend that adds something to another. By default it passes everything on."""

    def __init__(self, inner: Backend) -> None:
        self.inner = inner

    @property
    def capacity(self) -> float:
        return self.inner.capacity

    def start(self, until_idle: Callable[[], Awaitable[None]]) -> None:
        self.inner.start(until_idle)

    def finish(self, replicate: Replicate) -> None:
        self.inner.finish(replicate)

    def stop(self) -> None:
        self.inner.stop()

    def close(self) -> None:
        self.inner.close()


def leave_unanswered(requests: list[Request], done: Done) -> None:
    for request in requests:
        done(request)
