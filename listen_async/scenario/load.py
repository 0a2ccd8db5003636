"""From what a user calls a scenario to the scenarios that it stands for."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from listen_async.errors import BadInput
from listen_async.scenario import published
from listen_async.scenario.file import ScenarioSet, read_file
from listen_async.scenario.preferences import Note
from listen_async.scenario.scenario import Scenario
from listen_async.validation import suggest
from listen_async.wording import count

BUILTIN = ("flats", "rosters", "deliveries")
SUITE = ("plans", "courses", "recipes", "laptops", "flights", "jobs", "rentals", "cars")
NAMES = (*BUILTIN, "suite", "paper")  # the scenarios that need no file of the user's
MAX_BYTES = 1_000_000  # of a scenario file; a ranking of 100,000 rows fits

_MAX_LISTED = 16  # names in one message
_PACKAGE = Path(__file__).parent
# A path may hold colons, so the preference starts after the file's ending.
_FILE = re.compile(r"(.*\.(?:toml|ya?ml))(?::(.*))?", re.IGNORECASE | re.DOTALL)


def load_scenarios(spec: str | Path, note: Note | None = None) -> list[Scenario]:
    """Every ranked preference of `S`, or the one that `S:NAME` names, ranked or not.

    `note` is told what was skipped or assumed.
    """
    sets, named = _resolve(spec)
    scenarios = [scenario for one in sets for scenario in one.scenarios.values()]
    notes = [remark for one in sets for remark in one.notes]
    chosen = [scenario for scenario in scenarios if named or scenario.ranking]
    if not chosen:
        advice = "Give a preference a `ranking`, with its best rows first, or a `rule`."
        raise BadInput(
            f"{spec} has no preference with a ranking, so there is nothing to score picks against. "
            + " ".join([advice, *notes])
        )
    if skipped := [scenario.name for scenario in scenarios if not (named or scenario.ranking)]:
        notes.append(
            f"Skipped {count(len(skipped), 'preference')} with no ranking: {_some(skipped)}. "
            "To run one without a score, add its name after a colon."
        )
    if note:
        for remark in notes:
            note(remark)
    return chosen


def load_sets(spec: str | Path) -> list[ScenarioSet]:
    """The tables of `S`, each with all its preferences or with the one that `S:NAME` names."""
    return _resolve(spec)[0]


def is_scenario(spec: object) -> bool:
    """Whether this has the form of a scenario's name, and so is not a table."""
    if not isinstance(spec, str | Path):
        return False
    return bool(_FILE.fullmatch(str(spec))) or str(spec).partition(":")[0] in NAMES


def _resolve(spec: str | Path) -> tuple[list[ScenarioSet], bool]:
    if not isinstance(spec, str | Path):
        raise BadInput(
            f"A scenario is a name or the path of a scenario file, not a {type(spec).__name__}. "
            f"Write its keys in a .toml file, or give one of {', '.join(NAMES)}."
        )
    name, _, preference = str(spec).partition(":")
    if name in BUILTIN:
        paths = [_PACKAGE / "builtin" / f"{name}.toml"]
    elif name == "suite":
        table, _, preference = preference.partition(":")
        paths = [_PACKAGE / "suite" / f"{n}.toml" for n in _tables("The suite", table, SUITE)]
    elif name == "paper":
        table, _, preference = preference.partition(":")
        paths = list(map(published.fetch, _tables("The paper's benchmark", table, published.FILES)))
    elif file := _FILE.fullmatch(str(spec)):
        paths, preference = [Path(file[1])], file[2]
    elif Path(spec).suffix.lower() in (".csv", ".tsv", ".xlsx", ".jsonl", ".json"):
        raise BadInput(
            f"{str(spec)!r} is not a scenario. Give a .toml file that names your table and your "
            'preferences, as in `table = "flats.csv"` and `preferences = "wishes.csv"`.'
        )
    else:
        raise BadInput(
            f"{str(spec)!r} is not a scenario. Give a .toml or .yml file, or one of "
            f"{', '.join(NAMES)}.{suggest(name, NAMES)}"
        )
    sets = [_read(path) for path in paths]
    return [_only(f, preference) for f in sets] if preference else sets, bool(preference)


def _tables(owner: str, table: str, known: Collection[str]) -> Collection[str]:
    if table and table not in known:
        raise _unknown(f"{owner} has no table", table, list(known))
    return [table] if table else known


def _read(path: Path) -> ScenarioSet:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is too large for a scenario file: over {MAX_BYTES:,} bytes.")
    if path.suffix.lower() == ".toml":
        return read_file(path, "utf-8-sig" if path.is_relative_to(_PACKAGE) else None)
    from listen_async.scenario.paper import read_yaml  # importing YAML takes 10 ms

    return read_yaml(path)


def _only(whole: ScenarioSet, preference: str) -> ScenarioSet:
    if preference not in whole.scenarios:
        raise _unknown(f"{whole.name} has no preference", preference, list(whole.scenarios))
    return replace(whole, scenarios={preference: whole.scenarios[preference]})


def _unknown(lack: str, word: str, known: list[str]) -> BadInput:
    return BadInput(f"{lack} {word!r}. It has {_some(known)}.{suggest(word, known)}")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return (", ".join(names[:_MAX_LISTED]) or "none") + more
