"""The options that `bench` and `select` have in common."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from listen_async.errors import BadInput
from listen_async.llm.model import SIMULATED, Model, ModelOptions
from listen_async.options import Dollars, Flag, narrow, parse

# `parse` checks plain values only. The others are checked where they are used.
if TYPE_CHECKING:
    from listen_async.algorithms.protocol import Algorithm, Procedure
    from listen_async.llm.request import Reply
    from listen_async.llm.usage import Usage

    File = str | os.PathLike[str]
    AnyModel = str | Model | Mapping[str, Any] | Callable[[str], Awaitable[str | Reply]]
    AnyAlgorithm = str | Algorithm | Procedure
    Watcher = Callable[[Usage], None] | None
else:
    File = str
    AnyModel = AnyAlgorithm = Watcher = Any


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SessionOptions:
    """Where replies come from, and what they may cost."""

    budget: Annotated[Dollars | None, Flag("A hard cap on spending.", "USD")] = None
    cache: Annotated[
        File | bool, Flag("Where replies are kept. [default: your cache folder]", "PATH")
    ] = True
    replay: Annotated[File | None, Flag("Answer only from this recording.", "FILE")] = None
    record: Annotated[
        File | None, Flag("Answer from this recording, ask for the rest, and update it.", "FILE")
    ] = None
    export_requests: Annotated[
        File | None, Flag("Write the requests for a batch API; send nothing.", "FILE")
    ] = None

    @property
    def offline(self) -> bool:
        return bool(self.replay or self.export_requests)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SweepOptions(SessionOptions):
    """Of a session that fills a run folder. The folder's budget also covers its batch work."""

    folder: Path = Path()
    batch: bool = False
    cancel_batch: bool = False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class JobOptions(SessionOptions, ModelOptions):
    dry_run: Annotated[bool, Flag("Estimate calls, tokens, cost and time; send nothing.")] = False
    seed: Annotated[
        Annotated[int, Meta(ge=0, le=2**63 - 1)], Flag("Changes every random draw.", "N")
    ] = 0
    progress: Watcher = None  # called a few times a second, from another thread


class Unnamed(Model):
    """A function that was given with no name. Nothing tells it safely from another function of
    the same code, so its replies are never cached."""


def models(given: Sequence[Any], shared: ModelOptions) -> list[Model]:
    """Each model, with the shared options where it has none of its own."""
    found = [_model(one) for one in given]
    # Beside a custom/ model, --base-url is that model's, and must not draw other providers' keys.
    custom = any(model.name.startswith("custom/") and not model.base_url for model in found)

    def completed(model: Model) -> Model:
        options = narrow(shared, ModelOptions)
        if custom and not model.name.startswith("custom/"):
            del options["base_url"]
        return replace(model, **{k: v for k, v in options.items() if getattr(model, k) is None})

    return [completed(model) for model in found]


def _model(given: Any) -> Model:
    if isinstance(given, str):
        return Model(given)
    if callable(given):
        name = getattr(getattr(given, "func", given), "__name__", type(given).__name__)
        return Unnamed(f"python/{name}", function=given)
    fields = vars(given) if isinstance(given, Model) else given
    if not isinstance(fields, Mapping) or "name" not in fields:
        raise BadInput("A model is a name such as ollama/NAME, a Model, or an async function.")
    model = parse(fields, Model)
    if not (model.function is None or callable(model.function)):
        raise BadInput(f"The function of model {model.name!r} is not callable.")
    if model.label and (model.label == SIMULATED) != (model.name == SIMULATED):
        raise BadInput(
            f"{model.name} cannot have the label {model.label!r}: results know the simulated judge "
            f"by the name {SIMULATED!r}."
        )
    return model
