"""A scenario as a run keeps it, and digests that tell whether it has changed.

A snapshot is a JSON file for the scenario and an Arrow file for its table. The table is stored as
it was read, cells beside values, so that no later release can read it differently.
"""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.files import replacing
from listen_async.scenario.scenario import Problem, Ranking, Scenario
from listen_async.tables.arrays import from_numpy
from listen_async.tables.table import Column, Table
from listen_async.validation import check_version

VERSION = 1

# Fields are named one by one: a new field must not change the digests of stored runs.
_HOW_READ = ("name", "kind", "levels", "unit", "part_of", "weighed")
_COLUMN = (*_HOW_READ, "missing", "about", "better")
_PROBLEM = ("utterance", "persona", "definitions")
_SCENARIO = ("name", "synthetic", "strict", "credit")

_DAMAGE = (OSError, LookupError, TypeError, ValueError, pa.ArrowException)

_digests: WeakKeyDictionary[Table, str] = WeakKeyDictionary()
_loaded: WeakValueDictionary[Path, Table] = WeakValueDictionary()


def fingerprint(scenario: Scenario) -> dict[str, str]:
    """A short digest of each thing that gives a run's rows their meaning."""
    problem, ranking = scenario.problem, scenario.ranking
    described = [(c.name, c.about, c.better) for c in problem.table.columns if c.about or c.better]
    return {
        "table": _table_digest(problem.table),
        "utterance": _digest(problem.utterance),
        "ranking": _digest(ranking and [sorted(tier) for tier in ranking.tiers]),
        "prompt": _digest([problem.persona, problem.definitions, described]),
    }


def save(folder: Path, scenario: Scenario) -> None:
    table = scenario.problem.table
    about = {"columns": [_column_fields(c) for c in table.columns], "notes": table.notes}
    arrow = folder / _table_name(table, about)
    try:
        _read_table(arrow)
    except _DAMAGE:
        _write_table(arrow, table, about)
    record = orjson.dumps(
        {
            "version": VERSION,
            **_fields(scenario, _SCENARIO),
            **_fields(scenario.problem, _PROBLEM),
            "ranking": scenario.ranking and scenario.ranking.tiers,
            "table": arrow.name,
            # These are left out when unset, so that saving leaves an older snapshot as it is.
            **({"tags": scenario.tags} if scenario.tags else {}),
            **({} if scenario.ceiling is None else {"ceiling": scenario.ceiling}),
        },
        option=orjson.OPT_APPEND_NEWLINE,
    )
    path = _path(folder, scenario.name)
    if not path.exists() or path.read_bytes() != record:
        with replacing(path) as file:
            file.write(record)


def load(folder: Path, name: str) -> Scenario:
    path = _path(folder, name)
    try:
        record = orjson.loads(path.read_bytes())
        check_version(record["version"], VERSION, path)
        arrow = folder.absolute() / Path(record["table"]).name
        table = _loaded.get(arrow) or _loaded.setdefault(arrow, _read_table(arrow))
        tiers = record["ranking"]
        return Scenario(
            problem=Problem(table, **{key: record[key] for key in _PROBLEM}),
            ranking=Ranking(tuple(map(tuple, tiers)), len(table)) if tiers else None,
            tags=tuple(record.get("tags", ())),
            ceiling=record.get("ceiling"),
            **{key: record[key] for key in _SCENARIO},
        )
    except _DAMAGE as error:
        raise BadInput(
            f"The snapshot of {name!r} in {folder} is missing or damaged ({error}). "
            "Run the same `bench` command again to restore it."
        ) from None


def _path(folder: Path, name: str) -> Path:
    # The digest tells apart names that differ only in case, in punctuation or near their end.
    return folder / f"{re.sub('[^a-z0-9]+', '_', name.lower())[:60]}-{_digest(name)}.json"


def _fields(thing: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(thing, name) for name in names}


def _column_fields(column: Column) -> dict[str, Any]:
    """An ambiguity is left out when there is none, so that older snapshots keep their names."""
    return _fields(column, (*_COLUMN, "ambiguity") if column.ambiguity else _COLUMN)


def _table_name(table: Table, about: dict[str, Any]) -> str:
    """A digest of all that the file holds, so that the name also serves as its checksum."""
    rows = hashlib.sha256(np.ascontiguousarray(table.lines, "<i8").data)
    for column in table.columns:
        rows.update(np.ascontiguousarray(column.unread, "<i8").data)
    return f"table-{_digest([_table_digest(table), about, rows.hexdigest()])}.arrow"


def _digest(data: object) -> str:
    return hashlib.sha256(orjson.dumps(data)).hexdigest()[:16]


def _table_digest(table: Table) -> str:
    if table not in _digests:
        digest = hashlib.sha256(orjson.dumps([_fields(c, _HOW_READ) for c in table.columns]))
        for column in table.columns:
            for array in _content(column):
                digest.update(np.ascontiguousarray(array).data)
        _digests[table] = digest.hexdigest()[:16]
    return _digests[table]


def _content(column: Column) -> Iterator[NDArray[Any]]:
    """A column's data, the same however Arrow has laid it out and whatever the bits of a NaN."""
    cells = column.cells
    if cells.type != pa.string():
        cells = cells.cast(pa.large_string())
    _, ends, text = cells.buffers()
    width = np.int32 if cells.type == pa.string() else np.int64
    offsets = np.frombuffer(ends, width, cells.offset + len(cells) + 1)[cells.offset :]
    yield np.diff(offsets).astype("<u4")
    yield np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
    if column.values is not None:
        yield np.where(np.isnan(column.values), np.inf, column.values + 0.0).astype(
            "<f8", copy=False
        )
    if column.codes is not None:
        yield column.codes.astype("<i4", copy=False)


def _write_table(path: Path, table: Table, about: dict[str, Any]) -> None:
    arrays = {"lines": from_numpy(table.lines)}
    for column in table.columns:
        arrays[f"cells:{column.name}"] = column.cells
        for part in ("values", "codes"):
            if (numbers := getattr(column, part)) is not None:
                arrays[f"{part}:{column.name}"] = from_numpy(numbers)
        if len(column.unread):
            marks = np.bincount(column.unread, minlength=len(table)).astype(np.uint8)
            arrays[f"unread:{column.name}"] = from_numpy(marks)
    metadata = {"table": orjson.dumps(about)}
    batch = pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays), metadata=metadata)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with replacing(path) as file, pa.ipc.new_file(file, batch.schema, options=options) as writer:
        writer.write_batch(batch)


def _read_table(path: Path) -> Table:
    with path.open("rb") as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    batch.validate(full=True)
    about = orjson.loads(batch.schema.metadata[b"table"])
    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))

    def numbers(key: str) -> Any:
        return np.from_dlpack(arrays[key]) if key in arrays else None

    columns = (
        Column(
            cells=arrays[f"cells:{fields['name']}"],
            values=numbers(f"values:{fields['name']}"),
            codes=numbers(f"codes:{fields['name']}"),
            unread=np.flatnonzero(numbers(f"unread:{fields['name']}")),
            **fields | {"levels": tuple(fields["levels"])},
        )
        for fields in about["columns"]
    )
    table = Table(tuple(columns), numbers("lines"), tuple(about["notes"]))
    if _table_name(table, about) != path.name:
        raise ValueError("its table no longer matches its checksum")
    return table
