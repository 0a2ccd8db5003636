"""Every option, once: the keywords of the Python API, the keys of a sweep file, and the flags."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import numpy as np
from msgspec import Meta, Struct

from listen_async.errors import BadInput
from listen_async.llm.model import SIMULATED, Model, ModelOptions
from listen_async.options import Count, Dollars, Positive, parse
from listen_async.validation import convert, read_toml

S = TypeVar("S", bound=Struct)

# msgspec checks the plain forms. The others are checked where they are used.
if TYPE_CHECKING:
    from listen_async.algorithms.protocol import Algorithm, Procedure
    from listen_async.llm.request import Reply
    from listen_async.llm.usage import Usage
    from listen_async.scenario.scenario import Scenario

    File = str | os.PathLike[str]
    AnyModel = str | Model | Mapping[str, Any] | Callable[[str], Awaitable[str | Reply]]
    AnyAlgorithm = str | Algorithm | Procedure
    AnyScenario = File | Scenario
    Watcher = Callable[[Usage], None] | None
else:
    File = str
    AnyModel = AnyAlgorithm = AnyScenario = Watcher = Any

Replicates = Annotated[int, Meta(ge=1, le=10_000_000)]
Iterations = Annotated[int, Meta(ge=1, le=10_000)]
BatchSize = Annotated[int, Meta(ge=2, le=100_000)]
Temperature = Annotated[float, Meta(ge=0, le=2)]
Layout = Literal["table", "records"]

_STUDIES = Path(__file__).with_name("studies")
_FILES = ("out", "cache", "replay", "export_requests", "templates", "scenarios")


class Shared(Struct, kw_only=True, forbid_unknown_fields=True):
    """The options of both jobs."""

    base_url: str | None = None
    rpm: Positive | None = None
    tpm: Positive | None = None
    concurrency: Annotated[int, Meta(ge=1, le=50_000)] | None = None
    timeout: Positive | None = None
    outage_wait: float | None = None
    top_p: Annotated[float, Meta(gt=0, le=1)] | None = None
    max_tokens: Count | None = None
    price: tuple[Dollars, Dollars] | None = None
    context: Count | None = None
    structured: bool | None = None
    reasoning_effort: str | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    cache: File | bool = True  # a file, the user's own cache, or none
    replay: File | None = None
    budget: Dollars | None = None
    export_requests: File | None = None
    dry_run: bool = False
    progress: Watcher = None  # called a few times a second, perhaps from another thread


class Settings(Shared, forbid_unknown_fields=True):
    """A sweep. Each option that takes a list is an axis of its grid."""

    sweep: File | None = None  # a file of these options, which those given here override
    scenarios: AnyScenario | Sequence[AnyScenario] = ("flats", "rosters", "deliveries")
    algorithms: AnyAlgorithm | Sequence[AnyAlgorithm] = (
        "utility",
        "tournament",
        "rubric",
        "random",
        "zscore",
    )
    models: AnyModel | Sequence[AnyModel] = SIMULATED
    iterations: Iterations | Sequence[Iterations] = 25
    batch_size: BatchSize | Sequence[BatchSize] = 32
    temperature: Temperature | Sequence[Temperature] | None = None
    utterance: bool | Sequence[bool] = True
    order: str | Sequence[str] = "persona,attributes,utterance,items,format"
    layout: Layout | Sequence[Layout] = "table"
    reasoning: bool | Sequence[bool] = True
    templates: File | Sequence[File] = "default"
    replicates: Replicates = 50
    out: File | None = None
    workers: Annotated[int, Meta(ge=1, le=4096)] | None = None
    shard: str | None = None
    ray: str | None = None

    @property
    def part(self) -> tuple[int, int]:
        """I and N of `shard`."""
        given = re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.shard or "1/1")
        if not given or not 1 <= int(given[1]) <= int(given[2]):
            raise BadInput(f"--shard is I/N with I from 1 to N, such as 1/3, not {self.shard!r}.")
        return int(given[1]), int(given[2])


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def checked(options: Mapping[str, Any], shape: type[S]) -> S:
    plain = {key: value if key == "table" else _plain(value) for key, value in options.items()}
    try:
        return convert(plain, shape, "Bad option")
    except BadInput as error:
        fault = re.fullmatch(r"Bad option: (.*) - at `(\w+)[^`]*`\.", str(error))
        if not fault:
            raise
        flag = fault[2].replace("_", "-")
        raise BadInput(f"Bad option --{flag}: {fault[1]}.") from None


def load(options: Mapping[str, Any]) -> Settings:
    """The settings of a sweep file, if `options` names one, overridden by the other options."""
    if options.get("sweep") is None:
        return checked(options, Settings)
    study = _read(Path(options["sweep"]))
    # An option overrides a model's own setting too, and a model chosen by name keeps the rest.
    tables = {
        table["name"]: {key: value for key, value in table.items() if key not in options}
        for table in listed(study.get("models"))
        if isinstance(table, dict)
    }
    merged = study | dict(options)
    named = (m["name"] if isinstance(m, dict) and m in listed(study.get("models")) else m
             for m in listed(merged.get("models", SIMULATED)))  # fmt: skip
    merged["models"] = [tables.get(m, m) if isinstance(m, str) else m for m in named]
    return checked(merged, Settings)


def models(given: Any, defaults: Shared) -> list[Model]:
    """Each model with the shared options where it has none of its own."""
    found = [_model(one) for one in listed(given)]
    shared = {
        name: getattr(defaults, name, None)
        for name in (*vars(ModelOptions()), "top_p", "max_tokens", "reasoning_effort")
    }
    # Beside a custom/ model, --base-url is that model's, and must not draw other providers' keys.
    custom = any(model.name.startswith("custom/") and not model.base_url for model in found)
    for model in found:
        for name, value in shared.items():
            theirs = name == "base_url" and custom and not model.name.startswith("custom/")
            if getattr(model, name) is None and not theirs:
                object.__setattr__(model, name, value)
    return found


def _model(given: Any) -> Model:
    if isinstance(given, Model):
        given = vars(given)
    elif isinstance(given, str):
        given = {"name": given}
    elif callable(given):
        name = getattr(getattr(given, "func", given), "__name__", type(given).__name__)
        given = {"name": f"python/{name}", "function": given}
    model = parse(given, Model)
    if not (model.function is None or callable(model.function)):
        raise BadInput(f"The function of model {model.name!r} is not callable.")
    return model


def _read(path: Path) -> dict[str, Any]:
    shipped = _STUDIES / f"{path.stem}.toml"
    if not path.is_file() and path.name == str(path) and shipped.is_file():
        path = shipped
    study = read_toml(path)
    convert(study, Settings, path)
    for table in listed(study.get("models")):
        if isinstance(table, dict):
            parse(table, Model)
    # A file's paths start from its own folder. Names such as `flats` are not paths.
    for key in study.keys() & _FILES:
        named = key in ("scenarios", "templates")
        moved = [
            str(path.parent / v) if isinstance(v, str) and ("." in v or not named) else v
            for v in listed(study[key])
        ]
        study[key] = moved if named else moved[0]
    return study


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(part) for part in value] if isinstance(value, list | tuple | range) else value
