"""The event loop on which every session does its work, and ways to wait for it.

There is one such loop in a process, in a thread of its own. Calls from any thread or loop can
therefore share a model's limits without locks, and no caller's own loop is held up by our work.
"""

import asyncio
import os
import sys
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, wraps
from threading import Lock, Thread
from typing import Any, ParamSpec, TypeVar

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

P = ParamSpec("P")
T = TypeVar("T")

# The message of the cancellation that a first Ctrl-C causes. It lets the calls in flight finish.
INTERRUPT = "interrupt"
GRACE_S = 3.5

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, as a fork leaves threads behind
_starting = Lock()


def engine_loop() -> asyncio.AbstractEventLoop:
    def serve(loop: asyncio.AbstractEventLoop) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # the task that raised it reports it
                loop.run_forever()

    with _starting:
        if (process := os.getpid()) not in _loops:
            _loops[process] = new_event_loop()
            Thread(target=serve, args=[_loops[process]], name="listen-async", daemon=True).start()
    return _loops[process]


async def run_on(
    loop: asyncio.AbstractEventLoop, job: Coroutine[Any, Any, T], *, shield: bool = False
) -> T:
    """Await a coroutine on another loop. If we are cancelled, so is it, unless `shield` is set,
    and we still wait for it to clean up."""
    ended, cancel = _start(loop, job)
    waiting, cancelled = asyncio.wrap_future(ended), None
    while not waiting.done():
        try:
            await asyncio.wait([waiting])
        except asyncio.CancelledError as error:
            cancelled = error
            if not shield:
                cancel(*error.args)
    outcome = ended.result()
    if cancelled and (outcome.cancelled() or not outcome.exception()):
        raise cancelled
    return outcome.result()


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work on tables and files. More than two threads would keep the caller's loop waiting
    for Python's lock, and be no quicker."""
    return await asyncio.wrap_future(_threads(os.getpid()).submit(function, *args, **kwargs))


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2)


def on_engine_loop(
    function: Callable[P, Coroutine[Any, Any, T]],
) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(function)
    async def moved(*args: P.args, **kwargs: P.kwargs) -> T:
        return await run_on(engine_loop(), function(*args, **kwargs))

    return moved


def run_blocking(job: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end from plain code, even where a loop is running, as in Jupyter.

    It gets a loop and a thread of its own. Ctrl-C arrives in the waiting thread, so it never cuts
    a write short: it cancels the coroutine, gently the first time.
    """
    loop = new_event_loop()
    ended, cancel = _start(loop, job)

    async def until_ended() -> None:
        await asyncio.wrap_future(ended)

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner, suppress(SystemExit):
            runner.run(until_ended())

    Thread(target=serve, daemon=True).start()
    interrupts = 0
    while not ended.done():
        try:
            wait([ended], timeout=0.2)  # on Windows, Ctrl-C cannot end a wait with no time-out
        except KeyboardInterrupt:
            interrupts += 1
            if interrupts > 2:
                raise
            with suppress(RuntimeError):  # the loop has just closed
                cancel(INTERRUPT if interrupts == 1 else None)
    if interrupts:
        raise KeyboardInterrupt
    return ended.result().result()


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The plain form of a function whose name ends in `_async`."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(function(*args, **kwargs))

    call.__name__ = call.__qualname__ = function.__name__.removesuffix("_async")
    return call


@contextmanager
def first_error() -> Iterator[None]:
    """Raise the first error of a task group by itself, so that callers can catch its class."""
    try:
        yield
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__


def _start(
    loop: asyncio.AbstractEventLoop, job: Coroutine[Any, Any, T]
) -> tuple[Future[asyncio.Future[T]], Callable[..., object]]:
    """A future of the task's outcome, and a function that cancels the task.

    `run_coroutine_threadsafe` would not do: it drops a cancellation's message, and reports the end
    before the task has cleaned up.
    """
    ended: Future[asyncio.Future[T]] = Future()
    tasks: list[asyncio.Task[T]] = []

    async def run() -> T:
        outcome: asyncio.Future[T] = loop.create_future()
        outcome.set_result(await job)
        # A task's callbacks wait behind all the tasks that are ready. If those block the loop, as
        # a model's function may, this result would time out although it is here.
        ended.set_result(outcome)
        return outcome.result()

    def end(task: asyncio.Task[T]) -> None:
        job.close()  # a task that is cancelled at once never starts it
        if not ended.done():
            ended.set_result(task)

    def start() -> None:
        tasks.append(loop.create_task(run()))
        tasks[0].add_done_callback(end)

    loop.call_soon_threadsafe(start)
    return ended, lambda *message: loop.call_soon_threadsafe(lambda: tasks[0].cancel(*message))
