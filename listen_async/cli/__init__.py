"""The command line. It parses and prints; each command imports what it needs when it runs."""

import errno
import gc
import os
import signal
import sys
from contextlib import ExitStack, suppress
from importlib import import_module

import click

from listen_async.cli.conflicts import refuse_conflicts
from listen_async.gc_tuning import fewer_collections
from listen_async.version import __version__

# Each is the `command` of the module of that name, which is imported only when it is wanted.
_COMMANDS = ("select", "bench", "report", "compare", "show", "latency", "inspect", "cache")


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS, *super().list_commands(ctx)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return super().get_command(ctx, cmd_name)
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_conflicts(command, words)
        return name, command, words


@click.group(
    cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="listen-async")
def commands() -> None:
    """Pick the best row of a table from a preference in plain language, with an LLM as the judge,
    and evaluate that at scale.

    \b
    Try it with no key:  listen-async bench --replicates 50
    On your own table:   listen-async select flats.xlsx "quiet, under 1,400" --model ollama/NAME
    """


@commands.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script for tab completion.

    \b
    In ~/.bashrc:  eval "$(listen-async completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(commands, {}, "listen-async", "_LISTEN_ASYNC_COMPLETE", f"{shell}_source")


def main() -> None:
    # Set both, as a shell starts a background job with SIGINT ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # A closed terminal is an interrupt too, unless `nohup` has said to go on.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # Idle BLAS threads spin, and take the core from the event loop or from another worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to some 40 MB that it has finished with.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Arrow's Parquet module loads its cloud storage clients if it can. They take 10 MB, and all
    # our files are local. None in `sys.modules` is how Python marks a module as unavailable.
    for name in ("_s3fs", "_gcsfs", "_azurefs"):
        sys.modules.setdefault(f"pyarrow.{name}", None)  # type: ignore[arg-type]
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with fewer_collections(), ExitStack() as on_exit:
            on_exit.callback(gc.freeze)  # spares a last search for cycles, which takes 20 ms
            commands(prog_name="listen-async")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        with suppress(OSError):
            sys.stdout.close()  # or Python would try to write the rest as it exits
        sys.exit(f"Error: Cannot write the output: {error.strerror}.")
