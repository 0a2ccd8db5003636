"""Our scenario file, and the scenarios that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import orjson
from msgspec import Meta, Struct

from listen_async.errors import BadInput
from listen_async.scenario.preferences import Entry, Name, from_entries, read_preferences
from listen_async.scenario.ranking import RowFinder, ceiling, consensus, fold
from listen_async.scenario.scenario import Problem, Scenario
from listen_async.tables.grid import quoted
from listen_async.tables.read import read_table
from listen_async.tables.table import Table
from listen_async.validation import check_version, convert, read_toml, suggest

VERSION = 1

FilePath = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


class ColumnEntry(Struct, forbid_unknown_fields=True):
    about: str = ""
    better: Literal["lower", "higher"] | None = None
    kind: str | None = None
    skip: bool = False


class ScenarioFile(Struct, forbid_unknown_fields=True):
    table: FilePath
    name: Name | None = None
    version: int = VERSION
    sheet: str | None = None
    id: Name | None = None
    keep: Annotated[list[str], Meta(min_length=1)] | None = None
    persona: str = ""
    definitions: str = ""
    credit: str = ""
    synthetic: bool = False
    columns: dict[str, ColumnEntry] = {}
    preferences: dict[Name, Entry] | FilePath = {}


@dataclass(frozen=True)
class ScenarioSet:
    """A table and all its scenarios, ranked or not, by the name of their preference."""

    name: str
    table: Table
    scenarios: dict[str, Scenario]
    notes: tuple[str, ...] = ()  # what was skipped or assumed in reading the preferences


def read_file(path: Path, encoding: str | None) -> ScenarioSet:
    """`encoding` is the table's, and is detected if it is not given."""
    data = read_toml(path)
    check_version(data.get("version", VERSION), VERSION, path)
    entries = convert(data, ScenarioFile, path)
    return build(entries, read_columns(entries, path.parent, path, encoding), path)


def read_columns(entries: ScenarioFile, folder: Path, source: Path, encoding: str | None) -> Table:
    """The file's table, with its skipped columns and its id column still in it."""
    described = _described(entries)
    kinds = {name: entry.kind for name, entry in described.items() if entry.kind is not None}
    keep = entries.keep and [*entries.keep, *filter(None, [entries.id])]
    path = folder / entries.table
    try:
        table = read_table(
            path,
            sheet=entries.sheet,
            columns=keep,
            kinds=kinds,
            encoding=encoding,
            advice=_advise_key,
        )
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from None

    names = {column.name for column in table.columns}
    if unknown := [name for name in [*described, entries.id] if name not in {*names, None}]:
        lack, name = "`keep` has" if entries.keep else "the table has", str(unknown[0])
        raise BadInput(f"{source}: {lack} no column {name!r}.{suggest(name, names)}")
    return table


def build(entries: ScenarioFile, whole: Table, source: Path) -> ScenarioSet:
    table, finder = _for_model(entries, whole, source), RowFinder(whole, entries.id)
    name, folder = entries.name or source.stem, source.parent
    notes: list[str] = []
    if isinstance(entries.preferences, str):
        path = folder / entries.preferences
        preferences, folder = read_preferences(path, notes.append), path.parent
        if not entries.id and any(one.rankings for one in preferences.values()):
            notes.append(f"{source} sets no `id`, so the rankings in {path} count rows from 0.")
    else:
        preferences = from_entries(entries.preferences, source)

    scenarios = {}
    for key, preference in preferences.items():
        written = preference.rankings.values()
        found = (finder.ranking(one, f"{where}: the ranking") for where, one in written)
        rankings = list(filter(None, found))
        if preference.rule is not None:
            from listen_async.scenario.rule import rank_by_rule  # Only a rule needs `rubric`.

            what = f"{preference.where}: the rule"
            rankings = [rank_by_rule(preference.rule, whole, folder, what, notes.append)]
        scenarios[key] = Scenario(
            f"{name}:{key}",
            Problem(table, preference.text, entries.persona, entries.definitions),
            consensus(rankings) if rankings else None,
            synthetic=entries.synthetic or preference.rule is not None,
            strict=preference.strict,
            credit=entries.credit,
            tags=tuple(dict.fromkeys(map(fold, preference.tags))),
            ceiling=ceiling(rankings),
        )
    return ScenarioSet(name, table, scenarios, tuple(notes))


def _advise_key(name: str, kinds: Sequence[str]) -> str:
    keys = " or ".join(f"kind = {toml(kind)}" for kind in kinds)
    return f"{keys} under [columns.{toml(name)}] in the scenario file"


def toml(value: object) -> str:
    """A string, number or list in JSON is valid TOML, once the DEL character is escaped."""
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


def _described(entries: ScenarioFile) -> dict[str, ColumnEntry]:
    return {name.strip(): entry for name, entry in entries.columns.items()}


def _for_model(entries: ScenarioFile, table: Table, source: Path) -> Table:
    """The columns that an algorithm gets, described as the file says."""
    described = _described(entries)
    skipped = {name for name, entry in described.items() if entry.skip}
    if entries.id and entries.keep and fold(entries.id) not in map(fold, entries.keep):
        skipped.add(entries.id)
    columns = []
    for column in table.columns:
        if column.name not in skipped and column.part_of not in skipped:
            entry = described.get(column.name, ColumnEntry())
            columns.append(replace(column, about=entry.about or column.about, better=entry.better))
    about_skipped = tuple(f"Column {quoted(name)}" for name in skipped)
    notes = tuple(note for note in table.notes if not note.startswith(about_skipped))
    table = replace(table, columns=tuple(columns), notes=notes)
    if not table.shown:
        raise BadInput(f"{source}: every column that a model could see is skipped.")
    return table
