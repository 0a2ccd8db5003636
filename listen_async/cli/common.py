"""What the commands share: flags, errors and exit statuses."""

import sys
from collections.abc import Callable, Mapping
from functools import wraps
from importlib import import_module
from threading import Thread
from typing import Any

import click

from listen_async.errors import BadInput, ListenError

FILE = click.Path(dir_okay=False)


def running_flags(command: Any) -> Any:
    """The flags of a command that calls models, besides those of its declared options."""
    command = click.option("--yes", "-y", is_flag=True, help="Do not ask before a costly run.")(
        command
    )
    return click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")(
        command
    )


def preload_http(model: object, options: Mapping[str, Any]) -> None:
    """Start to import aiohttp if requests will be sent. Half of that import is OpenSSL reading
    certificates, which another core can do while we load the rest and read the tables."""
    if model and not (options["dry_run"] or options["replay"] or options["export_requests"]):
        (thread := Thread(target=import_module, args=["aiohttp"])).start()
        # Until it reaches the module that reads them, we would only contend for Python's lock.
        while thread.is_alive() and "aiohttp.connector" not in sys.modules:
            thread.join(0.001)


def reporting(function: Callable[..., bool | None]) -> Callable[..., None]:
    """Add --json, and turn what a command raises or returns (False: incomplete) into its exit."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    @wraps(function)
    def run(*, as_json: bool, **options: Any) -> None:
        from listen_async.cli.output import Output

        output = Output(as_json)
        try:
            status = 1 if function(output, **options) is False else 0
        except ListenError as error:
            status = output.fail(str(error), 2 if isinstance(error, BadInput) else 1)
        except (KeyboardInterrupt, click.Abort):
            status = output.fail(f"Interrupted. {output.on_interrupt}".strip(), 130)
        sys.exit(status)

    return run
