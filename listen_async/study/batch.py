"""The checks and charges that batch jobs and batch files need before a sweep runs."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from listen_async.engine.cell import Cell
from listen_async.engine.options import SessionOptions, SweepOptions
from listen_async.errors import BadInput
from listen_async.llm.batch.account import Account
from listen_async.llm.batch.pricing import BATCH_PROVIDERS, for_batch, has_batch_api
from listen_async.llm.cache import Cache, locate
from listen_async.store import folder
from listen_async.study.options import BenchOptions
from listen_async.wording import count


def as_batched(cells: list[Cell], options: BenchOptions) -> list[Cell]:
    """The cells at batch prices, if the options ask for batches. Refuses what cannot be batched."""
    if not (options.batch or options.cancel_batch or options.export_requests):
        return cells
    endpoints = {cell.endpoint: for_batch(cell.endpoint) for cell in cells}
    if options.batch or options.cancel_batch:
        _check(cells, options)
    return [replace(cell, endpoint=endpoints[cell.endpoint]) for cell in cells]


def _check(cells: list[Cell], options: BenchOptions) -> None:
    for name in "replay", "export_requests", "workers", "ray":
        if getattr(options, name):
            problem = f"--batch and --{name.replace('_', '-')} do not go together."
            if name in ("workers", "ray"):
                problem += " The provider does the work, so one process is enough."
            raise BadInput(problem)
    real = dict.fromkeys(cell.endpoint for cell in cells if not cell.endpoint.simulated)
    providers = f"{', '.join(BATCH_PROVIDERS[:-1])} or {BATCH_PROVIDERS[-1]}"
    if not real:
        raise BadInput(f"--batch needs a --model from {providers}.")
    for endpoint in real:
        if not has_batch_api(endpoint):
            raise BadInput(
                f"--batch cannot run {endpoint.name}: it needs a model from {providers}. For "
                "another batch service, write the requests to a file with --export-requests."
            )
        if endpoint.model.stream:
            raise BadInput("--batch and --stream do not go together: a batch is not streamed.")
        if endpoint.model.service_tier:
            raise BadInput("--batch and --service-tier do not go together: a batch has no tier.")
        if options.cancel_batch and endpoint.lacks:
            raise BadInput(endpoint.lacks)


def check_running_jobs(options: SessionOptions) -> None:
    """Refuse a command that would not find the folder's running jobs, and so pay for their
    requests again. It finds them only with --batch, and with the cache that they were sent with."""
    assert isinstance(options, SweepOptions)
    account = Account(options.folder)
    if not (payer := account.name) or options.replay:
        return
    from listen_async.llm.batch.journal import Journal  # few folders have ever had a batch job

    def refuse_if_running(cache_file: Path, advice: str) -> None:
        jobs = Journal(cache_file).jobs()
        if running := [job for job in jobs if job.payer == payer and job.may_be_running]:
            raise BadInput(
                f"{options.folder} is waiting for {count(len(running), 'batch job')}, whose "
                f"requests would be paid for twice. {advice}"
            )

    current, earlier = _cache_file(options).resolve(), account.cache_file
    if earlier and earlier != current:
        refuse_if_running(earlier, f"They went with another cache: give --batch --cache {earlier}")
    if not options.batch:
        refuse_if_running(current, "Add --batch to take the results, or --cancel-batch.")


def charge_imports(options: SessionOptions, before: folder.Spending) -> bool:
    """Count against the folder's budget the replies that were imported for its exports."""
    assert isinstance(options, SweepOptions)
    account = Account(options.folder)
    if not (account.exported() and options.cache and _cache_file(options).exists()):
        return False
    with closing(Cache(_cache_file(options), lambda _: None)) as cache:
        cost, unanswered = account.imported(cache)
    folder.record_spending(options.folder, replace(before, charged_usd=before.charged_usd + cost))
    account.set_exported(unanswered)
    return True


def _cache_file(options: SweepOptions) -> Path:
    return locate(None if isinstance(options.cache, bool) else Path(options.cache))
