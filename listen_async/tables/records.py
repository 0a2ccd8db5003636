"""Tables of Python values: JSON and lists of dicts."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, time, timedelta
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.grid import Grid, RawColumn, check_size

_BATCH = 10_000  # records held as Python objects at a time


def text(value: object) -> str:
    """A typed value as a person would write it."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return "" if value != value else str(value).removesuffix(".0")
        case datetime() if value == value and value.time() == time():
            return str(value.date())
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            sign = "-" if value < timedelta() else ""
            return f"{sign}{minutes // 60}h {minutes % 60}m" + (f" {seconds}s" if seconds else "")
        case list() | tuple():
            return ", ".join(map(text, value))
        case bytes():
            return value.decode(errors="replace")
    return str(value)


def has_fractions(values: Iterable[object]) -> bool:
    return any(value % 1 > 0 for value in values if type(value) is float)


def _flat(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Gives nested keys names such as `outer.inner`."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[Any, Any] = {}
    for key, value in record.items():
        inner = _flat(value) if isinstance(value, dict) else None
        flat |= {key: value} if inner is None else {f"{key}.{k}": v for k, v in inner.items()}
    return flat


def read_records(numbered: Iterable[tuple[int, Any]]) -> Grid:
    """Reads mappings from column names to values, each given with its line."""
    numbered = iter(numbered)
    chunks: dict[str, list[pa.Array]] = {}
    typed: set[str] = set()
    lines: list[int] = []
    size = 0
    while batch := list(islice(numbered, _BATCH)):
        for line, record in batch:
            if not isinstance(record, Mapping):
                raise BadInput(f"Record {line} is not an object of column names and values.")
        rows = [_flat(record) for _, record in batch]
        new = [name for name in dict.fromkeys(chain.from_iterable(rows)) if name not in chunks]
        check_size(rows=len(lines) + len(rows), columns=len(chunks) + len(new))
        chunks |= {name: [arrays.strings([""] * len(lines))] for name in new}
        for name, column in chunks.items():
            values = [row.get(name) for row in rows]
            column.append(arrays.strings([v if type(v) is str else text(v) for v in values]))
            size += int(arrays.offsets(column[-1])[-1])
            check_size(size=size)
            if has_fractions(values):
                typed.add(name)
        lines += [line for line, _ in batch]
    columns = [
        RawColumn(str(name), pa.concat_arrays(c), typed=name in typed) for name, c in chunks.items()
    ]
    return Grid(columns, np.array(lines, np.int64))


def read_json(data: bytes) -> Grid:
    """A list of objects, bare or under a key; an object of columns; or an object on each line."""
    try:
        document = json.loads(data, strict=False)
    except ValueError as error:
        if "Extra data" not in str(error):
            raise BadInput(f"The table is not valid JSON: {error}.") from None
        return read_records(_json_lines(data))
    if isinstance(document, dict):
        document = _unwrap(document)
    if not isinstance(document, list):
        raise BadInput("The JSON holds no list of objects.")
    return read_records(enumerate(document, 1))


def _json_lines(data: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except ValueError as error:
            raise BadInput(f"Line {number} is not valid JSON: {error}.") from None


def _unwrap(document: dict[str, Any]) -> list[Any]:
    """The records in an object: under a key, as columns, one under each key, or itself."""
    lists = {key: v for key, v in document.items() if isinstance(v, list)}
    tables = {key: v for key, v in lists.items() if v and isinstance(v[0], dict)}
    if len(tables) > 1:
        raise BadInput(f"The JSON holds several tables: {list(tables)[:5]}. Keep one of them.")
    if tables:
        return next(iter(tables.values()))
    if len(lists) == len(document) and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    inner = [value for value in document.values() if isinstance(value, dict)]
    if len(inner) == len(document) > 1:
        if all(map(str.isdigit, inner[0])):  # columns by row number, as pandas writes them
            return [{name: cells.get(row) for name, cells in document.items()} for row in inner[0]]
        return [{"": key, **record} for key, record in document.items()]
    nested = [d for d in inner if any(isinstance(value, list) for value in d.values())]
    return _unwrap(nested[0]) if len(nested) == 1 else [document]
