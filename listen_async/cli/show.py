from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from listen_async.cli import common
from listen_async.cli.flags import given

if TYPE_CHECKING:
    from listen_async.cli.output import Output

_NOT_REBUILT = "(Another release made it, or your own algorithm: give --algorithm MODULE:NAME.)"


@click.command("show", short_help="Read one replicate back: prompts, replies and picks.")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--scenario", metavar="TABLE:PREFERENCE")
@click.option("--algorithm", metavar="A")
@click.option("--model", metavar="M")
@click.option("--cell", metavar="ID", help="Where the other axes vary.")
@click.option(
    "--replicate", type=click.IntRange(0, 2**31 - 1), metavar="N", default=0, show_default=True
)
@common.reporting
def command(output: Output, run: Path, replicate: int, **axes: Any) -> None:
    """Print each prompt, reply and pick of one replicate in a run folder."""
    from listen_async.study.transcript import transcript

    found = transcript(run, replicate, **given(axes))
    output.json(found)
    steps = {step["step"]: step for step in found["steps"]}
    for number in sorted(steps.keys() | {call["step"] for call in found["calls"]}):
        for call in (call for call in found["calls"] if call["step"] == number):
            again = f", re-ask {call['reask']}" if call["reask"] else ""
            lines = [f"━━ Step {number}{again}: prompt", call["prompt"] or _NOT_REBUILT]
            lines += ["── Reply", call["reply"]]
            lines += [f"── Rejected: {call['rejected']}"] if call["rejected"] else []
            output.say(*lines, wrap=False)
        if (step := steps.get(number)) and step["row"]:
            cells = "; ".join(f"{name}: {cell}" for name, cell in step["row"].items())
            output.say(f"── Pick at step {number}: item {step['item']} ({cells})", "")
    result = found["result"]
    nar = "" if result["nar"] is None else f", NAR {result['nar']:.4f}"
    output.say(
        f"Failed: {result['error']}" if result["error"] else f"Result: item {result['item']}{nar}"
    )
