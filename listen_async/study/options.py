"""The options of `bench`, from keywords, flags or a sweep file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from listen_async.axes import AXES, axis
from listen_async.engine.options import File, JobOptions
from listen_async.errors import BadInput
from listen_async.llm.model import SIMULATED, Model
from listen_async.options import Count, Flag, listed, options_of, parse, plain
from listen_async.validation import read_toml, suggest

_STUDIES = Path(__file__).with_name("studies")
AXIS_KEYS = {axis(name).key or name: name for name in AXES}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BenchOptions(JobOptions):
    scenarios: Annotated[
        Any,
        Flag(
            "{names}, or a scenario file; S:NAME for one preference.",
            "S",
            name="scenario",
            repeats=True,
        ),
    ] = ("flats", "rosters", "deliveries")
    algorithms: Annotated[
        Any, Flag("{names}, or MODULE:NAME.", "A", name="algorithm", repeats=True)
    ] = ("utility", "tournament", "rubric", "random", "zscore")
    models: Annotated[
        Any, Flag("PROVIDER/NAME, from {names}.", "M", name="model", repeats=True)
    ] = SIMULATED
    replicates: Annotated[Count, Flag("How many times to run each cell.", "N")] = 50
    out: Annotated[File | None, Flag("The run folder. [default: under runs/]", "DIR")] = None
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=4096)] | None, Flag("Spread over this many processes.", "N")
    ] = None
    shard: Annotated[str | None, Flag("Do one of N independent parts, from 1.", "I/N")] = None
    ray: Annotated[str | None, Flag("Spread over a Ray cluster.", "ADDRESS")] = None
    batch: Annotated[bool, Flag("Use the provider's batch API: half price, and hours.")] = False
    cancel_batch: Annotated[
        bool, Flag("Cancel this sweep's batch jobs, and keep what they have answered.")
    ] = False
    axes: Any = field(default_factory=dict)  # the values of each axis that was given, by its name

    def __post_init__(self) -> None:
        if self.record and self.shard:
            raise BadInput(
                "--record and --shard do not go together: a recording covers a whole sweep."
            )
        if self.ray and self.ray.startswith("ray://"):
            raise BadInput(
                "--ray cannot use a ray:// address, as Ray Client does not stream results. Give "
                "the head node as HOST:6379, or run this command with `ray job submit`."
            )

    @property
    def part(self) -> tuple[int, int]:
        """Which of how many shards this is, counted from 0."""
        given = re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.shard or "1/1")
        if not given or not 1 <= int(given[1]) <= int(given[2]):
            raise BadInput(f"--shard is I/N with I from 1 to N, such as 1/3, not {self.shard!r}.")
        return int(given[1]) - 1, int(given[2])


def load(sweep: File | None, given: Mapping[str, Any]) -> BenchOptions:
    """The options in a sweep file, if there is one, overridden by those that are given."""
    if sweep is None:
        return _parse(given)
    study = _read(Path(sweep))
    # A given option overrides a model's own setting too. A model chosen by name keeps the rest.
    entries = [
        {key: value for key, value in entry.items() if key not in given}
        if isinstance(entry, dict)
        else entry
        for entry in listed(study.get("models", SIMULATED))
    ]

    def called(name: object) -> list[Any]:
        tables = (entry for entry in entries if isinstance(entry, dict))
        return [t for t in tables if name in (t.get("name"), t.get("label", ...))] or [name]

    if "models" in given:
        entries = [entry for name in listed(given["models"]) for entry in called(name)]
    return _parse({**study, **given, "models": entries})


def _parse(given: Mapping[str, Any]) -> BenchOptions:
    known = options_of(BenchOptions).keys() - {"axes"} | AXIS_KEYS.keys()
    for key in given.keys() - known:
        raise BadInput(f"There is no option {key!r}.{suggest(key, known)}")
    axes = {}
    for key in given.keys() & AXIS_KEYS:
        option = AXES[AXIS_KEYS[key]]
        axes[option.name] = list(dict.fromkeys(map(option.check, listed(given[key]))))
        if not axes[option.name]:
            raise BadInput(f"The list for {key} is empty.")
    others = {key: value for key, value in given.items() if key not in AXIS_KEYS}
    return parse(others | {"axes": axes}, BenchOptions)


def _read(path: Path) -> dict[str, Any]:
    shipped = _STUDIES / f"{path.stem}.toml"
    if not path.is_file() and path.name == str(path) and shipped.is_file():
        path = shipped
    study = read_toml(path)
    try:
        _parse(study)
        for entry in listed(study.get("models")):
            if isinstance(entry, dict):
                parse(entry, Model)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    # A file's paths start from its own folder. Names such as `flats` are not paths.
    for key in study.keys() & {"scenarios", "templates"}:
        values = listed(study[key])
        study[key] = [
            plain(path.parent / v) if isinstance(v, str) and "." in v else v for v in values
        ]
    for key, option in options_of(BenchOptions).items():
        if option.is_path and isinstance(study.get(key), str):
            study[key] = plain(path.parent / study[key])
    return study
