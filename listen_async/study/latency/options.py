"""The options of `latency`."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from listen_async.axes import AXES
from listen_async.engine.options import File
from listen_async.errors import BadInput
from listen_async.llm.model import ModelOptions
from listen_async.options import Flag, Option, Positive, listed, options_of, parse
from listen_async.study.options import AXIS_KEYS, BenchOptions, load
from listen_async.validation import suggest

_InFlight = Annotated[int, Meta(ge=1, le=50_000)]
_Rate = Annotated[float, Meta(ge=0.001, le=100_000)]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    concurrency: Annotated[
        list[_InFlight] | None,
        Flag("A load: keep this many requests in flight.", "N", repeats=True),
    ] = None
    rate: Annotated[
        list[_Rate] | None,
        Flag("A load: requests that arrive at random.", "PER_SECOND", repeats=True),
    ] = None
    requests: Annotated[
        Annotated[int, Meta(ge=1, le=1_000_000)] | None,
        Flag("To measure at each load, without warm-up. [default: 60, more at high loads]", "N"),
    ] = None
    max_latency: Annotated[
        Positive | None, Flag("Name the highest load that keeps p95 under this.", "SECONDS")
    ] = None
    max_concurrency: Annotated[
        _InFlight, Flag("With no load given, where the search for saturation ends.", "N")
    ] = 128
    out: Annotated[File | None, Flag("The folder. [default: a new one under runs/]", "DIR")] = None


def _borrowed(name: str, help: str = "", **changes: Any) -> Option:
    """An option of `bench`, with another help text or default where given."""
    option = (options_of(BenchOptions) | AXES)[name]
    flag = replace(option.flag, help=help) if help and option.flag else option.flag
    return replace(option, flag=flag, **changes)


GRID = [
    _borrowed("models", default=None),
    _borrowed("scenarios", default="flats:soft"),
    _borrowed("algorithms", "Whose opening prompts to send.", default="tournament"),
]
# These options of `bench` set limits or shape later prompts, or `latency` has its own of that name.
_NOT_HERE = {*options_of(LoadOptions), "rpm", "tpm", "outage_wait", "iterations", "read_limit"}
SETTINGS = [
    *(
        option
        for name, option in (AXES | options_of(ModelOptions)).items()
        if name not in {*_NOT_HERE, "stream"}
    ),
    _borrowed("stream", "Stream replies, to time their tokens. [default: yes]"),
    _borrowed("seed", "Draws the prompts and arrivals. [default: a new one each time]"),
    _borrowed("dry_run", "State the most that it can send and cost; send nothing."),
    *map(_borrowed, ("budget", "progress")),
]


def read_options(given: Mapping[str, Any]) -> tuple[LoadOptions, BenchOptions]:
    """The loads, and the grid whose prompts are sent."""
    keys = {name: key for key, name in AXIS_KEYS.items()}
    own = options_of(LoadOptions)
    shared = {keys.get(option.name, option.name) for option in (*GRID, *SETTINGS)}
    for key in given.keys() - shared - own.keys():
        raise BadInput(f"There is no option {key!r}.{suggest(key, [*shared, *own])}")
    given = {name: value for name, value in given.items() if value is not None}
    if "models" not in given:
        raise BadInput("Name the model to measure with --model PROVIDER/NAME.")

    loads = {name: given[name] for name in given.keys() & own}
    loads |= {name: listed(loads[name]) for name in loads.keys() & {"concurrency", "rate"}}
    # With a fixed seed, a second run would find the first one's prompts in the server's cache.
    defaults = {"seed": secrets.randbits(31), "stream": True, "cache": False}
    defaults |= {option.name: option.default for option in GRID}
    grid = load(None, defaults | {name: given[name] for name in given.keys() & shared})
    for name, values in grid.axes.items():
        if len(values) > 1:
            raise BadInput(f"{AXES[name].spelling} takes one value here. Run once for each.")
    return parse(loads, LoadOptions), grid
