"""A table from wherever the user keeps it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa

from listen_async.errors import BadInput
from listen_async.gc_tuning import fewer_collections
from listen_async.tables import arrays, layout
from listen_async.tables.columns import read_column
from listen_async.tables.context import Advice, TableContext, advise_flags
from listen_async.tables.grid import MAX_CELL_BYTES, Grid, RawColumn, one_line, quoted
from listen_async.tables.kinds import KINDS
from listen_async.tables.sources import read_source
from listen_async.tables.table import Column, Table
from listen_async.validation import suggest

# With fewer rows than this, most of the time is spent in Python, where threads do not help.
_THREADS_FROM = 50_000


@fewer_collections()  # Locale data and JSON records are many objects without cycles.
def read_table(
    source: Any,
    *,
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    encoding: str | None = None,
    advice: Advice = advise_flags,
) -> Table:
    """Read a path, "-" for standard input, a data frame, a list of dicts or a `Table`.

    `columns` chooses columns, in that order. `kinds` corrects how some are read: see `KINDS`.
    A text file's `encoding` is detected unless it is given. `advice` words the way to settle an
    ambiguous column.
    """
    if columns is not None and (isinstance(columns, str) or not len(columns)):
        raise BadInput(f"`columns` takes a list of one or more column names, not {columns!r}.")
    for kind in (kinds or {}).values():
        if kind not in KINDS:
            raise BadInput(f"{kind!r} is not a kind: {', '.join(KINDS)}.{suggest(kind, KINDS)}")
    if not isinstance(source, Table):
        grid = _read_grid(source, sheet, encoding)
        return _read_columns(TableContext(grid, advice), columns, kinds or {}, earlier=())
    if sheet is not None:
        raise BadInput("This table has been read already, so `sheet` cannot choose another sheet.")
    if columns is None and not kinds:
        return source
    raw = [RawColumn(c.name, c.cells, c.about) for c in source.columns if c.part_of is None]
    grid = Grid(raw, source.lines, list(source.notes))
    return _read_columns(TableContext(grid, advice), columns, kinds or {}, earlier=source.columns)


def _read_grid(source: Any, sheet: str | None, encoding: str | None) -> Grid:
    try:
        grid = read_source(source, sheet, encoding)
    except RecursionError:
        raise BadInput("The table's values are nested too deeply.") from None
    layout.trim(grid)
    if layout.looks_transposed(grid):
        grid.notes.append(
            "The items seem to be the table's columns, but the choice is among its rows. "
            "Swap rows and columns, as a spreadsheet's Paste Transposed does."
        )
    taken: dict[str, int] = {}
    for place, raw in enumerate(grid.columns, 1):
        raw.name = _unique(_tidy(raw.name) or f"column {place}", taken)
    return grid


def _read_columns(
    context: TableContext,
    wanted: Sequence[str] | None,
    kinds: Mapping[str, str],
    earlier: Sequence[Column],
) -> Table:
    """A column in `earlier` has been read before, and stays as it is unless its kind changes."""
    grid = context.grid
    by_name = {raw.name: raw for raw in grid.columns}
    forced = {_find(name, by_name): kind for name, kind in kinds.items()}
    names = by_name if wanted is None else dict.fromkeys(_find(name, by_name) for name in wanted)
    before = {column.name: column for column in earlier}
    kept = {n for n in names if n in before and _stays(before[n], forced.get(n))}

    def read(name: str) -> tuple[list[Column], list[str]]:
        if name in kept:
            return [before[name], *(c for c in earlier if c.part_of == name)], []
        _check(by_name[name], grid)
        return read_column(by_name[name], forced.get(name), context)

    with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:
        results = list((pool.map if len(grid.lines) >= _THREADS_FROM else map)(read, names))
    # Notes quote cells, so those on a column that is left out or read again must go.
    outdated = tuple(f"Column {quoted(name)}" for name in before.keys() - kept)
    notes = [note for note in grid.notes if not note.startswith(outdated)]
    taken = dict.fromkeys(by_name, 1)
    typed = []
    for (column, *parts), column_notes in results:
        better = before.get(column.name, column).better
        typed.append(replace(column, about=by_name[column.name].about, better=better))
        typed += [replace(part, name=_unique(_tidy(part.name), taken)) for part in parts]
        notes += column_notes
    if all(column.kind == "id" for column in typed):  # A model must be shown something.
        typed = [replace(column, kind="text") for column in typed]
    pa.default_memory_pool().release_unused()
    return Table(tuple(typed), grid.lines, tuple(notes))


def _stays(column: Column, kind: str | None) -> bool:
    return kind is None or (kind == column.kind and not column.ambiguity)


def _tidy(name: str) -> str:
    """The name on one line, without control characters."""
    return one_line(re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]", " ", name[:500]))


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


def _check(raw: RawColumn, grid: Grid) -> None:
    if raw.fault:
        raise BadInput(raw.fault)
    sizes = arrays.sizes(raw.cells)
    if sizes.max() > MAX_CELL_BYTES:
        raise BadInput(
            f"The cell of column {quoted(raw.name)} on line {grid.lines[sizes.argmax()]} has more "
            f"than {MAX_CELL_BYTES:,} bytes. Shorten it, or choose other columns with --column."
        )
