"""The axes of a sweep: the settings whose values it combines. One combination is a cell.

To add an axis, add a field below. Its flag, its key in a sweep file, its Parquet column and its
label in reports follow, and runs from before it existed are read as having its default.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import orjson
from msgspec import Meta

from listen_async.options import Axis, Count, options_of

OWN = "own"  # in `heeded_by`, stands for any algorithm that a user wrote
PARTS = ("persona", "attributes", "utterance", "items", "format")


@dataclass(frozen=True, kw_only=True, eq=False)
class Prompting:
    """The axes that algorithms read, as attributes of their `Task`."""

    iterations: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)],
        Axis(
            "Steps of utility or tournament.",
            "T",
            label="T={}",
            heeded_by=("utility", "tournament", "random", OWN),
        ),
    ] = 25
    batch_size: Annotated[
        Annotated[int, Meta(ge=2, le=100_000)],
        Axis("Rows in a tournament's round.", "B", label="B={}", heeded_by=("tournament", OWN)),
    ] = 32
    read_limit: Annotated[
        Annotated[int, Meta(ge=0, le=100_000)],
        Axis("The most calls in which rubric reads rows' text.", "CALLS", heeded_by=("rubric",)),
    ] = 40
    utterance: Annotated[bool, Axis("Show the model the preference; no is the ablation.")] = True
    order: Annotated[str, Axis("The order of a prompt's parts.", "PARTS")] = ",".join(PARTS)
    layout: Annotated[Literal["table", "records"], Axis("How a prompt shows rows.")] = "table"
    reasoning: Annotated[bool, Axis("Ask for a short reason before the answer.")] = True
    template: Annotated[str, Axis("Your own prompts.", "FILE", key="templates")] = "default"


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The axes that go to the provider with each request. Each defaults to None: not sent."""

    temperature: Annotated[
        Annotated[float, Meta(ge=0, le=2)] | None,
        Axis("[default: the provider's]", "T", label="temp={:g}"),
    ] = None
    top_p: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None, Axis("[default: the provider's]", "P")
    ] = None
    max_tokens: Annotated[
        Count | None, Axis("The output cap. [default: to suit the question]", "N")
    ] = None
    reasoning_effort: Annotated[
        str | None, Axis("For models that think first, such as low.", "LEVEL", label="effort={}")
    ] = None


AXES = options_of(Prompting) | options_of(Sampling)
NAMES = ("scenario", "algorithm", "model", *AXES)  # all that tells one cell from another

# Any other axis is part of a cell's id only when its value is not the default. That way, adding an
# axis does not change the ids of stored cells.
_IN_EVERY_ID = (
    *("scenario", "algorithm", "model", "iterations", "batch_size"),
    *("utterance", "order", "layout", "reasoning", "template"),
)


def axis(name: str) -> Axis:
    flag = AXES[name].flag
    assert isinstance(flag, Axis)
    return flag


def heeds(name: str, algorithm: str, *, asks: bool) -> bool:
    """Whether an algorithm, which may be `OWN`, gives different results along an axis."""
    heeded_by = axis(name).heeded_by
    return algorithm in heeded_by if heeded_by else asks


def label(name: str, value: Any) -> str:
    """One axis of a cell, as reports name it. Empty where it has no value."""
    if value is None or name not in AXES:
        return value or ""
    if isinstance(value, bool):
        return f"{'with' if value else 'no'} {name}"
    return (axis(name).label or f"{name}={{}}").format(value)


def cell_id(axes: Mapping[str, Any]) -> str:
    """A digest of a cell's axes, which is the same in every run."""
    given = {name: axes[name] for name in NAMES if axes[name] is not None}
    return digest({k: v for k, v in given.items() if k in _IN_EVERY_ID or v != AXES[k].default})


def digest(data: object) -> str:
    return hashlib.sha256(orjson.dumps(data, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]
