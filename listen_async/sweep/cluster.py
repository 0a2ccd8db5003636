"""Workers on a Ray cluster. They share no disk: replies travel with the job and its updates."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from anyio.to_thread import run_sync

from listen_async.errors import BadInput, ListenError
from listen_async.llm.cache import Cache, Row
from listen_async.sweep.job import Job
from listen_async.sweep.loop import run_blocking
from listen_async.sweep.scheduler import open_store
from listen_async.sweep.shard import Update, run_shard
from listen_async.sweep.workers import WorkerLost, spread

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
try:
    import ray
except ImportError:
    raise BadInput("--ray needs the `ray` extra: pip install '.[ray]' in the checkout.") from None


async def spread_on_ray(
    job: Job,
    address: str,
    count: int | None,
    deliver: Callable[[Update], None],
    warn: Callable[[str], None],
) -> None:
    """By default there is a worker for each of the cluster's CPUs."""
    ours = not ray.is_initialized()
    try:
        if ours:
            connect = partial(ray.init, address, logging_level="ERROR", log_to_driver=False)
            await run_sync(connect, abandon_on_cancel=True)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise BadInput(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        with open_store(job, warn) as store:
            cache = store if isinstance(store, Cache) else None
            for endpoint in job.endpoints:
                if cache and not endpoint.simulated:
                    source = cache.profile(endpoint)
                    cache.put_source(endpoint.source, source)

            def keep(update: Update) -> None:
                if cache:
                    cache.write(update.replies)
                deliver(update)

            count = count or max(int(ray.cluster_resources().get("CPU", 1)), 1)
            await spread(job, count, partial(RayTask, cache), keep)
    finally:
        if ours:
            ray.shutdown()


class RayTask:
    def __init__(self, cache: Cache | None, job: Job) -> None:
        scopes = {cell: job.scope(cell) for cell in job.cells} if cache else {}
        prefixes = {scopes[cell].prefix(int(n)) for cell in scopes for n in job.todo[cell.id]}
        known = [row for prefix in prefixes if cache for row in cache.scan(prefix)]
        recording = job.replay and job.replay.read_bytes()
        # Ray's own retry would start the whole part again, finished replicates included.
        task = ray.remote(max_retries=0, scheduling_strategy="SPREAD")(_work)
        self._updates = task.remote(job, known, recording)

    def receive(self) -> Update | None:
        try:
            reference = next(self._updates, None)
            update: Update | None = reference and ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, ListenError):
                raise error.cause from None
            raise
        except ray.exceptions.RayError:
            raise WorkerLost from None
        return update

    def stop(self) -> None:
        ray.cancel(self._updates, force=True)


def _work(job: Job, known: list[Row], recording: bytes | None) -> Iterator[Update]:
    updates: SimpleQueue[Update | None] = SimpleQueue()
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        cache_file, replay = Path(folder, "cache"), Path(folder, "recording")
        with closing(Cache(cache_file, print)) as cache:
            cache.write(known)
        replay.write_bytes(recording or b"")
        job = replace(job, cache=cache_file, replay=replay if recording else None)
        running = thread.submit(run_blocking, partial(run_shard, job, updates.put, True))
        running.add_done_callback(lambda _: updates.put(None))
        while update := updates.get():
            yield update
        running.result()
