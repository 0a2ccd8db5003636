"""All that a selection starts from, read and checked before any call."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import orjson

from listen_async.decision import saved
from listen_async.decision.earlier import EarlierDecision
from listen_async.decision.options import SelectOptions, TableOptions, tidied
from listen_async.decision.row_names import RowNames
from listen_async.decision.saved import Decision
from listen_async.decision.selection import Selection
from listen_async.errors import BadInput
from listen_async.options import narrow, parse
from listen_async.rubric.files import load_rubric, parse_rubric
from listen_async.rubric.rules import Rules
from listen_async.tables.read import read_table
from listen_async.tables.table import Table

_MOST_GROUPS = 1000


_KEPT = 4  # tables, the most recently used


def file_of(source: object) -> Path | None:
    """None for a data frame, standard input or a pipe, none of which can be read again."""
    if not isinstance(source, str | os.PathLike) or source in ("-", "/dev/stdin"):
        return None
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path raises for an unknown user)
    return path.parent.resolve() / path.name if os.path.isfile(path) else None  # noqa: PTH113


class TableCache:
    """The selections of a session read a file once, unless it changes. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._read = lru_cache(_KEPT)(_read)

    def read(self, source: Any, **options: Any) -> Table:
        if (path := file_of(source)) is None:
            return read_table(source, **options)
        found = path.stat()
        state = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        with self._lock:
            return self._read(source, orjson.dumps(options), (path, *state))

    def clear(self) -> None:
        self._read.cache_clear()


def _read(source: Any, options: bytes, state: object) -> Table:
    """`state` is only there to be part of the cache's key."""
    return read_table(source, **orjson.loads(options))


class Inputs:
    """`given` holds the options that the user gave. A saved decision fills in the others."""

    def __init__(self, given: Mapping[str, Any], tables: TableCache) -> None:
        given = tidied(given)
        self.options = options = parse(given, SelectOptions)
        self.notes: list[str] = []
        self.earlier: EarlierDecision | None = None
        if options.from_ is None:
            self.table = tables.read(options.table, **narrow(options, TableOptions))
            self.file = file_of(options.table)
        else:
            self._resume(given, tables)
        self.notes += self.table.notes
        self.names = RowNames(self.table)
        self.start = self._rubric()
        self.explained = list(dict.fromkeys(map(self.names.find, options.why)))
        self.per = self._per(self.options.per) if self.options.per else None

    @property
    def may_need_reading(self) -> bool:
        """Whether the rubric that was given leaves anything to a reader."""
        if not (self.start and self.start.answers):
            return False
        return bool(self.explained) or not (self.earlier and self.earlier.is_complete(self.per))

    def _resume(self, given: dict[str, Any], tables: TableCache) -> None:
        """Take up a saved decision, or a Selection, with its table and its options."""
        earlier, source = self.options.from_, self.options.table
        decision = _decision(earlier)
        if self.options.preference.strip() not in ("", decision.preference.strip()):
            raise BadInput("A saved decision keeps its preference. To add to it, use --feedback.")
        stated, in_memory = narrow(self.options, TableOptions), isinstance(earlier, Selection)
        table_options = _table_options(decision.table, stated, source)
        if in_memory and source is None and not (earlier.file and any(stated.values())):
            self.table, self.file = tables.read(earlier.table, **stated), earlier.file
        else:
            source = saved.find_table(decision) if source is None else source
            self.table, self.file = tables.read(source, **table_options), file_of(source)
        defaults = {"top": decision.top, "seed": decision.seed, "per": decision.per}
        kept = table_options | {"preference": decision.preference}
        self.options = parse(defaults | given | kept, SelectOptions)
        same_table = in_memory and self.table is earlier.table
        if in_memory and not same_table:
            decision = saved.with_fingerprints(decision, earlier.table)
        self.earlier = EarlierDecision(decision, self.table, same_table=same_table)

    def _rubric(self) -> Rules | None:
        options, given = self.options, self.options.rubric
        if self.earlier:
            return parse_rubric(self.earlier.decision.rubric, self.table, "The decision's rubric")
        if given is None:
            return None
        if not options.writes and options.preference.strip():
            self.notes.append(
                "The saved rubric was applied as it is, and the preference was not read. To change "
                "the rubric, give --feedback and a --model."
            )
        if isinstance(given, Mapping):
            return parse_rubric(given, self.table)
        return load_rubric(Path(given), self.table)

    def _per(self, name: str) -> str:
        column = self.names.column(name, "--per")
        if (values := len(column.cells.unique())) > _MOST_GROUPS:
            raise BadInput(
                f"--per: {column.name} has {values:,} different values, and the limit is "
                f"{_MOST_GROUPS:,}. Choose a column that groups the rows, such as a brand."
            )
        return column.name


def _table_options(
    before: saved.TableSource, stated: Mapping[str, Any], table: object
) -> dict[str, Any]:
    """The saved options for reading the table, under any that were stated now."""
    name = str(table).lower() if isinstance(table, str | os.PathLike) else ""
    workbook = table is None or Path(name).suffix.startswith((".xls", ".ods"))
    return {
        "sheet": stated["sheet"] or (before.sheet if workbook else None),
        "columns": stated["columns"] or before.columns,
        "kinds": {**(before.kinds or {}), **(stated["kinds"] or {})} or None,
    }


def _decision(given: object) -> Decision:
    if isinstance(given, str | os.PathLike):
        return saved.read(Path(given).expanduser())
    if not isinstance(given, Selection):
        raise BadInput("`from_` is the path of a saved decision, or a Selection.")
    if given.decision is None:
        raise BadInput("`from_` takes a Selection that was made with a rubric.")
    return given.decision
