"""Our scenario file, and the scenarios that it stands for."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from listen_async.errors import BadInput
from listen_async.scenario.scenario import Problem, Ranking, Scenario
from listen_async.tables.read import read_table
from listen_async.tables.table import Table
from listen_async.validation import check_version, convert, read_toml, suggest

VERSION = 1

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Tiers = list[int | list[int]]


class ColumnEntry(Struct, forbid_unknown_fields=True):
    about: str = ""
    better: Literal["lower", "higher"] | None = None
    kind: str | None = None
    skip: bool = False


class Preference(Struct, forbid_unknown_fields=True):
    text: str
    ranking: list[int | str | list[int | str]] = []
    tags: list[Name] = []
    strict: bool | None = None


class ScenarioFile(Struct, forbid_unknown_fields=True):
    table: Annotated[str, Meta(pattern=r"^[^\x00]+$")]
    name: Name | None = None
    version: int = VERSION
    sheet: str | None = None
    id: str | None = None
    keep: Annotated[list[str], Meta(min_length=1)] | None = None
    persona: str = ""
    definitions: str = ""
    credit: str = ""
    synthetic: bool = False
    columns: dict[str, ColumnEntry] = {}
    preferences: dict[Name, Preference] = {}


@dataclass(frozen=True)
class Family:
    """A table and all its scenarios, ranked or not, by the name of their preference."""

    name: str
    table: Table
    scenarios: dict[str, Scenario]


def read_file(path: Path, encoding: str | None) -> Family:
    data = read_toml(path)
    check_version(data.get("version", VERSION), VERSION, path)
    entries = convert(data, ScenarioFile, path)
    return build(entries, read_columns(entries, path.parent, path, encoding), path)


def read_columns(entries: ScenarioFile, folder: Path, source: Path, encoding: str | None) -> Table:
    """The file's table, read and described as the file says."""
    described = {name.strip(): entry for name, entry in entries.columns.items()}
    kinds = {name: entry.kind for name, entry in described.items() if entry.kind is not None}
    skipped = {name: "text" for name, entry in described.items() if entry.skip}
    read = partial(
        read_table,
        folder / entries.table,
        sheet=entries.sheet,
        columns=entries.keep,
        encoding=encoding,
    )
    table = None
    if skipped:
        # As text, a skipped column is not refused as ambiguous. But a part of one takes no kind.
        with suppress(BadInput):
            table = read(kinds=kinds | skipped)
    try:
        table = table or read(kinds=kinds)
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from None

    names = {column.name for column in table.columns}
    if unknown := [name for name in described if name not in names]:
        lack = "`keep` has" if entries.keep else "the table has"
        raise BadInput(f"{source}: {lack} no column {unknown[0]!r}.{suggest(unknown[0], names)}")
    columns = []
    for column in table.columns:
        if column.name not in skipped and column.part_of not in skipped:
            entry = described.get(column.name, ColumnEntry())
            columns.append(replace(column, about=entry.about or column.about, better=entry.better))
    table = replace(table, columns=tuple(columns))
    if not table.shown:
        raise BadInput(f"{source}: every column that a model could see is skipped.")
    return table


def build(entries: ScenarioFile, table: Table, source: Path) -> Family:
    name = entries.name or source.stem
    ids = table[entries.id].cells.to_pylist() if entries.id else range(len(table))
    rows = {cell: row for row, cell in enumerate(ids)}
    scenarios = {
        key: Scenario(
            f"{name}:{key}",
            Problem(table, preference.text, entries.persona, entries.definitions),
            _ranking(_numbered(preference, rows), len(table), f"{source}: the ranking of {key!r}"),
            entries.synthetic,
            preference.strict,
            entries.credit,
            tuple(preference.tags),
        )
        for key, preference in entries.preferences.items()
    }
    return Family(name, table, scenarios)


def _ranking(places: Tiers, rows: int, what: str) -> Ranking | None:
    tiers = tuple((place,) if isinstance(place, int) else tuple(place) for place in places)
    if () in tiers:
        raise BadInput(f"{what} has an empty tie, []. Remove it.")
    for row, times in Counter(row for tier in tiers for row in tier).items():
        if not 0 <= row < rows:
            shown = f"row {row}" if abs(row) < 2**64 else "a huge number"
            raise BadInput(
                f"{what} has {shown}, but the table's rows are 0 to {rows - 1}. "
                "Count from 0, without the header."
            )
        if times > 1:
            raise BadInput(f"{what} has row {row} more than once.")
    return Ranking(tiers, rows) if tiers else None


def _numbered(preference: Preference, rows: dict[int | str, int]) -> Tiers:
    tiers = (place if isinstance(place, list) else [place] for place in preference.ranking)
    return [[rows[one] if isinstance(one, str) else one for one in tier] for tier in tiers]
