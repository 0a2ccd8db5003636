"""A table from wherever the user keeps it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa

from listen_async.errors import BadInput
from listen_async.tables import arrays, layout
from listen_async.tables.columns import read_column
from listen_async.tables.grid import MAX_CELL_BYTES, Grid, Raw, quoted
from listen_async.tables.hints import Habits
from listen_async.tables.kinds import KINDS
from listen_async.tables.sources import read_source
from listen_async.tables.table import Column, Table
from listen_async.validation import suggest

_THREADS_FROM = 50_000  # rows; below it the time goes to Python, which threads do not share


def read_table(
    source: Any,
    *,
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
) -> Table:
    """Read a path, "-" for standard input, a data frame or a list of dicts.

    `columns` chooses columns, in that order. `kinds` corrects how some are read: see `KINDS`.
    """
    if isinstance(source, Table):
        return source
    for kind in (kinds or {}).values():
        if kind not in KINDS:
            raise BadInput(f"{kind!r} is not a kind: {', '.join(KINDS)}.{suggest(kind, KINDS)}")
    try:
        grid = read_source(source, sheet)
    except RecursionError:
        raise BadInput("The table's values are nested too deeply.") from None
    layout.trim(grid)
    taken: dict[str, int] = {}
    for place, raw in enumerate(grid.columns, 1):
        raw.name = _unique(_tidy(raw.name) or f"column {place}", taken)
    by_name = {raw.name: raw for raw in grid.columns}
    told = {_find(name, by_name): kind for name, kind in (kinds or {}).items()}
    names = dict.fromkeys(_find(name, by_name) for name in columns) if columns else by_name
    habits = Habits(grid)

    def read(name: str) -> tuple[list[Column], list[str]]:
        _check(by_name[name], grid)
        return read_column(by_name[name], told.get(name), habits)

    with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:
        results = list((pool.map if len(grid.lines) >= _THREADS_FROM else map)(read, names))
    typed = []
    for (column, *parts), notes in results:
        typed.append(replace(column, about=by_name[column.name].about))
        typed += [replace(part, name=_unique(_tidy(part.name), taken)) for part in parts]
        grid.notes += notes
    if all(column.kind == "id" for column in typed):  # a model must have something to go by
        typed = [replace(column, kind="text") for column in typed]
    pa.default_memory_pool().release_unused()
    return Table(tuple(typed), grid.lines, tuple(grid.notes))


def _tidy(name: str) -> str:
    """On one line, without control characters."""
    visible = re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]", " ", name[:500])
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def _unique(name: str, taken: dict[str, int]) -> str:
    unique = name
    while unique in taken:
        taken[name] += 1
        unique = f"{name} {taken[name]}"
    taken[unique] = 1
    return unique


def _find(wanted: str, names: Iterable[str]) -> str:
    if (name := _tidy(wanted)) in names:
        return name
    alike = [other for other in names if other.casefold() == name.casefold()]
    if len(alike) != 1:
        raise BadInput(f"The table has no column {quoted(wanted)}.{suggest(name, names)}")
    return alike[0]


def _check(raw: Raw, grid: Grid) -> None:
    if raw.fault:
        raise BadInput(raw.fault)
    sizes = arrays.sizes(raw.cells)
    if sizes.max() > MAX_CELL_BYTES:
        raise BadInput(
            f"The cell of column {quoted(raw.name)} on line {grid.lines[sizes.argmax()]} has more "
            f"than {MAX_CELL_BYTES:,} bytes. Shorten it, or choose other columns with --column."
        )
