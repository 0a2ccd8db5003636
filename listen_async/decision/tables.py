"""Reading the table of a selection, once for all the selections of a session."""

import os
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import orjson

from listen_async.tables.read import read_table
from listen_async.tables.table import Table

_KEPT = 4  # tables, the most recently used


def file_of(source: object) -> Path | None:
    """None for a data frame, standard input or a pipe, none of which can be read again."""
    if not isinstance(source, str | os.PathLike) or source in ("-", "/dev/stdin"):
        return None
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path raises for an unknown user)
    return path.parent.resolve() / path.name if os.path.isfile(path) else None  # noqa: PTH113


class Tables:
    """A file is read again once it has changed. Safe to use from several threads."""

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
    return read_table(source, **orjson.loads(options))
