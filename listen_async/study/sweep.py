"""A sweep and its folder: what is left to do, what that would take, and doing it."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from listen_async.engine.cell import by_endpoint
from listen_async.engine.dry_run import SAMPLE
from listen_async.engine.loop import in_thread
from listen_async.engine.options import SessionOptions, SweepOptions
from listen_async.engine.session import BaseSession
from listen_async.llm.usage import Usage
from listen_async.options import narrow
from listen_async.store import folder
from listen_async.store.writer import ShardWriter
from listen_async.study import batch, grid, meaning
from listen_async.study.job import Job, Update
from listen_async.study.naming import default_folder, runs_unknown_code
from listen_async.study.options import BenchOptions
from listen_async.wording import dollars

_OWN_CACHE = "pending.sqlite"


class Sweep:
    """Making one checks the options and reads the scenarios, and writes nothing."""

    def __init__(self, options: BenchOptions) -> None:
        self.options = options
        self.notes: list[str] = []
        self.cells = batch.as_batched(grid.cells(options, self.notes.append), options)
        numbers = np.arange(options.replicates, dtype=np.int32)
        session = SessionOptions(**narrow(options, SessionOptions))
        self.job = Job(dict.fromkeys(self.cells, numbers), session).split(*options.part)
        self.endpoints = list(by_endpoint(self.job.work))
        self.failed_before = 0  # replicates of this sweep that a model failed in earlier commands
        # With a recording, every replicate is played again, whatever the folder holds.
        self._plays_all = bool(options.replay or options.record)
        self._facts = meaning.facts(self.cells, recorded=self._plays_all)
        self.out = Path(options.out or default_folder(options, self.job.work, self._facts))
        if self._plays_all and options.out:
            self._spare_paid_rows()

    async def estimate(self, sample: int = SAMPLE) -> dict[str, Any]:
        """Of what a run would have to do now."""
        job = self._pending(folder.read(self.out))
        async with BaseSession(job.options, job.part) as session:
            await session.check(self.cells, sending=False)
            return await session.estimate(job.work, sample)

    async def run(self) -> Usage:
        found = await in_thread(folder.read, self.out)
        job = self._pending(found)
        async with BaseSession(job.options) as session:
            await session.check(self.cells, sending=bool(len(job)))
        with folder.locked(self.out):
            if not folder.is_current(found):
                found = await in_thread(folder.read, self.out)
                job = self._pending(found)
            batch.check_running_jobs(job.options)
            if batch.charge_imports(job.options, found.spending):
                job = self._pending(found)
            manifest = meaning.extended(found, self.job.work, self._facts)
            scenarios = dict.fromkeys(cell.scenario for cell in self.cells)
            todo = {cell.id: numbers for cell, numbers in job.work.items()}
            folder.prepare(found, manifest, scenarios, todo, self.notes.append)
            self.failed_before = len(self.job) - len(self.job.rest(found.failed, 0))
            usage = await self._run(job, found.spending)
            if not self.options.cache and usage.replicates - usage.failed == len(job):
                for leftover in self.out.glob(f"{_OWN_CACHE}*"):
                    leftover.unlink()
        return usage

    def _spare_paid_rows(self) -> None:
        """Rows that are made again must not take the place of those from a live model."""
        found = folder.read(self.out)
        stored = (found.manifest.cells[cell.id] for cell in self.cells if cell.id in found.done)
        if any(meaning.names_endpoint(cell["rests_on"]) for cell in stored):
            meaning.check(found, self.cells, self._facts)
            self.notes.append(
                f"{self.out} holds rows from a live model, which stay as they are. The rows from "
                f"the recording are in {self.out / 'replay'}."
            )
            self.out /= "replay"

    def _discard_replayed_rows(self, found: folder.Contents) -> None:
        """A recording's rows must not pass for those of the model that is to be asked now."""
        replayed = [
            cell
            for cell in found.done.keys() & self._facts
            if meaning.names_endpoint(self._facts[cell])
            and not meaning.names_endpoint(found.manifest.cells[cell]["rests_on"])
        ]
        found.discard(replayed)
        note = f"The rows in {self.out} that came from a recording give way to the model's own."
        if replayed and note not in self.notes:
            self.notes.append(note)

    def _pending(self, found: folder.Contents) -> Job:
        if self._plays_all:
            found.discard(cell.id for cell in self.cells)
        elif not self.options.out:
            found.discard(cell.id for cell in self.cells if runs_unknown_code(cell))
        self._discard_replayed_rows(found)
        meaning.check(found, self.cells, self._facts)
        job = self.job.rest(found.done, found.spending.charged_usd)
        cancel = self.options.cancel_batch
        given = narrow(job.options, SessionOptions)
        given["batch"] = self.options.batch or cancel
        if not (job.options.cache or job.options.offline):
            # Without the user's cache, an unfinished run still keeps what it has paid for.
            given["cache"] = self.out / _OWN_CACHE
        options = SweepOptions(**given, folder=self.out, cancel_batch=cancel)
        return structs.replace(job, options=options)

    async def _run(self, job: Job, before: folder.Spending) -> Usage:
        options, usage, recorded = self.options, Usage(), before

        def deliver(update: Update) -> None:
            nonlocal usage, recorded
            usage = update.usage
            spending = folder.Spending(
                before.charged_usd + update.charged_usd,
                round(before.unconfirmed_usd + update.charged_usd - usage.spent_usd, 12),
            )
            try:
                if spending != recorded:
                    folder.record_spending(self.out, spending)
                    recorded = spending
                writer.add(update.rows)
            finally:
                if options.progress:
                    options.progress(usage)

        with closing(ShardWriter(self.out)) as writer:
            writes_one_file = options.export_requests or options.record
            if writes_one_file or not (len(job) and (options.ray or options.workers)):
                await job.run(deliver)
            elif options.ray:
                from listen_async.study.cluster import spread_on_ray

                await spread_on_ray(job, options.ray, options.workers, deliver)
            else:
                from listen_async.study.workers import spread_on_processes

                await spread_on_processes(job, options.workers or 1, deliver)
        if usage.over_budget and before.charged_usd:
            usage.note(_charged_earlier(before))
        return usage


def _charged_earlier(spending: folder.Spending) -> str:
    said = f"Earlier commands on this folder used {dollars(spending.charged_usd)} of the budget."
    if spending.unconfirmed_usd:
        said += (
            f" Of that, {dollars(spending.unconfirmed_usd)} is unconfirmed: the most that calls "
            "can have cost which were lost, or in flight when a command was killed."
        )
    return said
