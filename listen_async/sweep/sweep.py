"""A sweep and its folder: what is left to do, what that would take, and doing it."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync

from listen_async.llm.usage import Usage
from listen_async.store import folder
from listen_async.store.writer import ShardWriter
from listen_async.sweep import manifest
from listen_async.sweep.job import Job
from listen_async.sweep.plan import check_reach, plan
from listen_async.sweep.settings import Settings
from listen_async.sweep.shard import Update, run_shard

_OWN_CACHE = "pending.sqlite"


class Sweep:
    """Making one checks the settings and reads the scenarios, and writes nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.job, prompts = plan(settings)
        self._meanings = manifest.meaning(self.job, prompts)
        self.out = Path(
            settings.out or manifest.default_folder(self.job, self._meanings, settings.shard)
        )
        self._notes: list[str] = []

    def pending(self) -> Job:
        """What a run would have to do now."""
        return self._fit(folder.survey(self.out))[0]

    async def run(self) -> Usage:
        check_reach(self.job)
        with folder.locked(self.out):
            found = await run_sync(folder.survey, self.out)
            job, described = self._fit(found)
            scenarios = dict.fromkeys(cell.scenario for cell in job.cells)
            folder.prepare(found, described, scenarios, job.todo, self._notes.append)
            tally = await self._do(job, found.charged_usd)
            if tally.replicates - tally.failed == len(job):
                for leftover in self.out.glob(f"{_OWN_CACHE}*") if not self.job.cache else ():
                    leftover.unlink()
        tally.notes += self._notes
        return tally

    def _fit(self, found: folder.Survey) -> tuple[Job, dict[str, Any]]:
        asked = {cell: len(numbers) for cell, numbers in self.job.todo.items()}
        described = manifest.extend(found, self.job, self._meanings, asked)
        job = self.job.without(found.done)
        budget = None if job.budget is None else job.budget - found.charged_usd
        # Without the user's cache, an unfinished run still keeps what it has paid for.
        return replace(job, budget=budget, cache=job.cache or self.out / _OWN_CACHE), described

    async def _do(self, job: Job, charged_before: float) -> Usage:
        settings, tally, recorded = self.settings, Usage(), 0.0

        def deliver(update: Update) -> None:
            nonlocal tally, recorded
            tally = update.tally
            if (charged := tally.spent_usd + tally.unconfirmed_usd) != recorded:
                folder.record_spending(self.out, charged_before + charged)
                recorded = charged
            writer.add(update.rows)
            if settings.progress:
                settings.progress(tally)

        with closing(ShardWriter(self.out)) as writer:
            if job.export or not len(job) or not (settings.ray or (settings.workers or 1) > 1):
                await run_shard(job, deliver)
            elif settings.ray:
                from listen_async.sweep.cluster import spread_on_ray

                await spread_on_ray(
                    job, settings.ray, settings.workers, deliver, self._notes.append
                )
            else:
                from listen_async.sweep.workers import Process, spread

                await spread(job, settings.workers or 1, Process, deliver)
        return tally
