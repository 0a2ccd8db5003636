from __future__ import annotations

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from listen_async.cli import common
from listen_async.wording import dollars

if TYPE_CHECKING:
    from listen_async.cli.output import Output
    from listen_async.llm.cache import Cache

_PATH = click.Path(path_type=Path)
_cache_option = click.option("--cache", "path", type=_PATH, help="[default: your cache folder]")


@click.group("cache", short_help="Look at, clear, export or import the replies that are kept.")
@_cache_option
@click.pass_context
def command(context: click.Context, path: Path | None) -> None:
    """Every reply that was paid for is kept, so that no request is paid for twice."""
    context.obj = path


def _open(output: Output, path: Path | None) -> closing[Cache]:
    from listen_async.llm.cache import Cache, locate

    return closing(Cache(locate(_chosen(path)), output.warn))


def _chosen(path: Path | None) -> Path | None:
    """--cache may stand before the subcommand or after it."""
    before: Path | None = click.get_current_context().obj
    if path and before and path != before:
        raise click.UsageError("--cache takes one value, and was given several that differ.")
    return path or before


@command.command()
@_cache_option
@common.reporting
def stats(output: Output, path: Path | None) -> None:
    """Count the replies of each model."""
    with _open(output, path) as cache:
        names, models = cache.sources(), Counter[str]()
        for source, count in cache.counts().items():
            models[names[source].model if source in names else "unknown"] += count
    size = cache.path.stat().st_size
    output.json(
        {"path": str(cache.path), "replies": models.total(), "bytes": size, "models": models}
    )
    output.table([["model", "replies"], *([m, f"{n:,}"] for m, n in models.most_common())], words=1)
    output.say(f"{models.total():,} replies, {size / 1e6:,.1f} MB, in {cache.path}", wrap=False)


@command.command()
@_cache_option
@common.reporting
def clear(output: Output, path: Path | None) -> None:
    """Remove every reply. Run folders and recordings stay."""
    from listen_async.llm.batch.refused import RefusedRequests

    with _open(output, path) as cache:
        count = sum(cache.counts().values())
        cache.clear()
    RefusedRequests(cache.path).forget()
    output.json({"removed": count})
    output.say(f"Removed {count:,} replies from {cache.path}", wrap=False)


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--model", "models", multiple=True, metavar="M", help="Only this model's. Repeatable."
)
@_cache_option
@common.reporting
def export(output: Output, file: Path, models: tuple[str, ...], path: Path | None) -> None:
    """Write the replies as a recording, for --replay."""
    from listen_async.llm.transfer import export_cache

    count = export_cache(file, models=models, cache=_chosen(path), warn=output.warn)
    output.json({"file": str(file), "replies": count})
    output.say(f"Wrote {count:,} replies to {file}", wrap=False)


@command.command("import")
@click.argument("file", type=_PATH)
@_cache_option
@common.reporting
def import_(output: Output, file: Path, path: Path | None) -> None:
    """Keep the replies in a provider's batch output, or in a recording."""
    from listen_async.llm.transfer import import_cache

    imported = import_cache(file, cache=_chosen(path), warn=output.warn)
    failures = imported.failures
    output.json({"replies": imported.replies, "failed": failures.total(), "failures": failures})
    cost = f" They cost {dollars(imported.cost_usd)}." if imported.cost_usd else ""
    output.say(f"Imported {imported.replies:,} replies.{cost}")
    output.tell(imported.notes)
    output.tell(f"Left out {n:,}: {cause}" for cause, n in failures.most_common(5))
    if imported.refused:
        output.tell(["The next export changes the refused requests if it can, or else omits them."])
    if failures.total() > imported.refused:
        others = "the others" if imported.refused else "those requests"
        output.tell([f"The next run exports or sends {others} again."])
