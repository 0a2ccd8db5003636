"""Workers on a Ray cluster. They share no disk: replies travel with the job and its updates."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from msgspec import structs

from listen_async.engine.cell import by_endpoint
from listen_async.engine.loop import run_blocking
from listen_async.engine.session import BaseSession
from listen_async.errors import BadInput, ListenError
from listen_async.llm.cache import Cache, Row
from listen_async.study.job import Job, Update
from listen_async.study.workers import Pool, WorkerLost

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
try:
    import ray
    from ray.util.queue import Queue
except ImportError:
    raise BadInput("--ray needs the `ray` extra: pip install '.[ray]' in the checkout.") from None


async def spread_on_ray(
    job: Job, address: str, count: int | None, deliver: Callable[[Update], None]
) -> None:
    """By default there is a worker for each of the cluster's CPUs."""
    ours = not ray.is_initialized()
    try:
        if ours:
            await asyncio.to_thread(ray.init, address, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise BadInput(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        async with BaseSession(job.options) as session:
            cache = None
            for endpoint in by_endpoint(job.work):
                if found := session.stores.cache_of(endpoint):
                    cache = found
                    cache.put_source(endpoint.source, cache.profile(endpoint))

            def keep(update: Update) -> None:
                if cache:
                    cache.write(update.replies)
                deliver(update)

            count = count or int(ray.cluster_resources().get("CPU", 1))
            await Pool(job, partial(RayTask, cache), keep).run(count)
    finally:
        if ours:
            ray.shutdown()


class RayTask:
    def __init__(self, cache: Cache | None, job: Job) -> None:
        scopes = {cell: cell.scope() for cell in job.work} if cache else {}
        prefixes = {scopes[cell].prefix(int(n)) for cell in scopes for n in job.work[cell]}
        known = [row for prefix in prefixes if cache for row in cache.scan(prefix)]
        recording = Path(job.options.replay).read_bytes() if job.options.replay else None
        # Ray's own retry would start the whole part again, finished replicates included.
        task = ray.remote(max_retries=0, scheduling_strategy="SPREAD")(_work)
        # Under a budget, a worker waits to hear on this queue that its charge has been stored.
        self._stored = None if job.options.budget is None else Queue(actor_options={"num_cpus": 0})
        self._blocked = False
        self._updates = task.remote(job, known, recording, self._stored)

    def receive(self) -> Update | None:
        try:
            if self._blocked and self._stored is not None:
                self._stored.put(True)
            reference = next(self._updates, None)
            update: Update | None = reference and ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, ListenError):
                raise error.cause from None
            raise
        except ray.exceptions.RayError:
            raise WorkerLost from None
        self._blocked = bool(update and update.blocks)
        return update

    def kill(self) -> None:
        ray.cancel(self._updates, force=True)

    interrupt = kill  # a cancelled task can send no further update


def _work(
    job: Job, known: list[Row], recording: bytes | None, stored: Queue | None
) -> Iterator[Update]:
    updates: SimpleQueue[Update | None] = SimpleQueue()

    def send(update: Update) -> None:
        updates.put(update)
        if update.blocks and stored is not None:
            stored.get()

    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        cache_file, replay = Path(folder, "cache"), Path(folder, "recording")
        with closing(Cache(cache_file, print)) as cache:
            cache.write(known)
        replay.write_bytes(recording or b"")
        options = replace(job.options, cache=cache_file, replay=replay if recording else None)
        job = structs.replace(job, options=options)
        running = thread.submit(run_blocking, job.run(send, copy_replies=True))
        running.add_done_callback(lambda _: updates.put(None))
        while update := updates.get():
            yield update
        running.result()
