"""Which format a source has. A file's first bytes decide, since standard input has no name."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from listen_async.errors import BadInput
from listen_async.tables import frames, records
from listen_async.tables.delimited import read_delimited
from listen_async.tables.grid import MAX_BYTES, Grid, check_size

_FORMATS = "CSV, TSV, xlsx, xls, xlsb, ods, Parquet, JSON or JSON Lines"
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # xlsx, xlsb and ods are zip files; xls is not
_OTHER_FORMATS = (b"%PDF", b"\x1f\x8b", b"\x89PNG", b"\xff\xd8", b"SQLite f")
_ENCODINGS = [  # what spreadsheets write
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949", "big5"),
]
_FENCE = re.compile(rb"```\w*(?=[\r\n])")  # around a table copied from a chat
_JSON = re.compile(rb'\s*+(?:\{\s*+["}]|\[\s*+[\[\]{])')


def read_source(source: Any, sheet: str | None, encoding: str | None) -> Grid:
    data = _bytes(source) if isinstance(source, str | os.PathLike) else None
    if data and data.startswith(_WORKBOOKS):
        from listen_async.tables.workbook import read_workbook

        return read_workbook(data, sheet)
    if sheet is not None:
        raise BadInput("--sheet chooses a sheet of a workbook, and this table is not one.")
    if data is None:
        return _from_memory(source)
    if data.startswith(b"PAR1") and b"\0" in data:
        return frames.read_parquet(data)
    if data.startswith(_OTHER_FORMATS):
        raise BadInput(f"Cannot read {source}. Save it as {_FORMATS}.")
    if not data:
        raise BadInput("The table is empty.")
    data, notes = _to_utf8(data, encoding)
    if fence := _FENCE.match(data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    is_json = _JSON.match(data) or str(source).lower().endswith((".json", ".jsonl", ".ndjson"))
    grid = records.read_json(data) if is_json else read_delimited(data)
    grid.notes += notes
    return grid


def _from_memory(source: Any) -> Grid:
    if isinstance(source, list | tuple):
        return records.read_records(enumerate(source, 1))
    if isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
        return frames.read_frame(source)
    raise BadInput(
        f"A table is a path, a data frame or a list of dicts, not a {type(source).__name__}."
    )


def _bytes(source: str | os.PathLike[str]) -> bytes:
    try:
        if source == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(source).expanduser().open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                check_size(size=size)
                data = file.read(size or MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise BadInput(f"Cannot read {source}: {error.strerror}.") from None
    check_size(size=len(data))
    return data


def _to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text as UTF-8, and a note if it was not in a UTF."""
    if encoding is None:
        import chardet  # takes 0.1 s and 20 MB, and only text needs it

        found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8-sig"  # It names none for control characters.
    # Converting would triple a large file's memory. chardet has checked all but the last letter.
    if encoding in ("ascii", "utf-8") and data[-1:].isascii():
        return data, []
    try:
        data = data.decode(encoding).encode()
    except UnicodeError:
        raise BadInput(
            f"The table is not text in a known encoding. Save it as {_FORMATS} (UTF-8)."
        ) from None
    check_size(size=len(data))
    if encoding.lower().startswith("utf"):
        return data, []
    return data, [f"Read the text as {encoding}. If letters look wrong, save it as UTF-8."]
