"""A saved decision: all that is needed to show it again, revise it, or apply it to new rows.

It holds no model and no key. `docs/select.md` describes the format.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import orjson
import pyarrow.compute as pc
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.files import replacing
from listen_async.tables import arrays
from listen_async.tables.table import Table
from listen_async.validation import check_version, convert, read_text

FORMAT = "listen-async decision"
VERSION = 1


class Shown(msgspec.Struct, frozen=True):
    """A row as it was shown."""

    item: Annotated[int, msgspec.Meta(ge=0)]
    line: int
    name: str
    row: dict[str, str]
    total: float = 0.0
    match: bool = True
    note: str = ""  # the group that it led, or the words for which a playoff ruled it out


class Round(msgspec.Struct, frozen=True):
    shown: list[Shown]
    feedback: str  # what the person said on seeing them


class TableSource(msgspec.Struct, frozen=True):
    """Where a table is, and how it was read. A table that was not a file has no path."""

    path: str | None = None  # in a file, relative to the file's folder
    absolute_path: str | None = None
    sheet: str | None = None
    columns: list[str] | None = None
    kinds: dict[str, str] | None = None


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    preference: str
    table: TableSource
    top: int
    seed: int
    per: str | None = None
    earlier: list[Round] = []
    shortlist: Annotated[list[Shown], msgspec.Meta(min_length=1)]
    groups: list[Shown] = []
    unfit: list[Shown] = []
    playoff: bool = False  # whether the model ordered the shortlist
    added_since: bool = False  # whether the table has gained rows since that playoff
    proven: bool = True  # whether no unread row could have won
    why: str = ""
    problems: list[str] = []
    rubric: dict[str, Any]  # as in a rubric file, with its readings
    rubric_digest: str = ""  # tells whether the rubric has been edited since
    digest: str = ""  # of the table's cells
    identity: list[str] = []  # the columns by which a row is recognised
    rows: bytes = b""  # eight bytes for each row: a hash of those columns


def table_digest(table: Table) -> str:
    digest = hashlib.sha256()
    for column in (one for one in table.columns if one.part_of is None):
        offsets = arrays.offsets(column.cells)
        digest.update(orjson.dumps(column.name))
        digest.update(np.diff(offsets).astype("<i4").tobytes())
        digest.update(memoryview(column.cells.buffers()[2] or b"")[offsets[0] : offsets[-1]])
    return digest.hexdigest()


def rubric_digest(rubric: Mapping[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(rubric, option=orjson.OPT_SORT_KEYS)).hexdigest()


def row_hash(cells: Iterable[str]) -> np.uint64:
    digest = hashlib.blake2b("\x1f".join(cells).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def row_hashes(table: Table, names: Sequence[str]) -> NDArray[np.uint64]:
    """`row_hash` of every row, on the named columns."""
    separator, hashes = arrays.strings(["\x1f"])[0], []
    columns = [table[name].cells for name in names]
    for start in range(0, len(table), 20_000):  # in parts, so that the table is never copied whole
        parts = (cells.slice(start, 20_000) for cells in columns)
        rows = pc.binary_join_element_wise(*parts, separator).cast("binary").to_pylist()
        hashes.append(b"".join([hashlib.blake2b(row, digest_size=8).digest() for row in rows]))
    return np.frombuffer(b"".join(hashes), "<u8")


def with_fingerprints(decision: Decision, table: Table) -> Decision:
    """With what it takes to recognise the table and its rows later."""
    # Ids are left out, because a row number changes when the table is sorted.
    identity = [column.name for column in table.shown]
    return msgspec.structs.replace(
        decision,
        digest=table_digest(table),
        identity=identity,
        rows=row_hashes(table, identity).tobytes(),
    )


def write(path: Path, decision: Decision) -> None:
    if relative := decision.table.absolute_path:
        with suppress(ValueError):  # On Windows, the two may be on different drives.
            relative = Path(os.path.relpath(relative, path.absolute().parent.resolve())).as_posix()
    decision = msgspec.structs.replace(
        decision, table=msgspec.structs.replace(decision.table, path=relative)
    )
    # Only the standard library's JSON can carry a file name that is not valid UTF-8.
    text = json.dumps(msgspec.to_builtins(decision), ensure_ascii=False, indent=2)
    with replacing(path) as file:
        file.write(f"{text}\n".encode(errors="backslashreplace"))


def read(path: Path) -> Decision:
    """The decision, with `table.path` leading from the current folder."""
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a saved decision: it is not valid JSON ({error}).") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BadInput(
            f"{path} is not a saved decision. `select --save FILE.json` writes one. A rubric is "
            "applied with --rubric."
        )
    check_version(data.get("version"), VERSION, path)
    decision = convert(data, Decision, f"{path} is damaged")
    count = len(decision.rows) / 8
    rows = [*decision.shortlist, *decision.groups, *decision.unfit]
    if not (count.is_integer() and decision.identity) or any(one.item >= count for one in rows):
        raise BadInput(f"{path} is damaged: its shortlist does not fit its record of the rows.")
    source = decision.table
    beside = source.path and os.path.normpath(path.resolve().parent / source.path)
    return msgspec.structs.replace(decision, table=msgspec.structs.replace(source, path=beside))


def find_table(decision: Decision) -> str:
    """Beside the decision first, so that the two can be moved or copied together."""
    advice = (
        "Give the table too: `listen-async select TABLE --from FILE.json`, or `table` in Python."
    )
    places = list(filter(None, [decision.table.path, decision.table.absolute_path]))
    if not places:
        raise BadInput(
            f"This decision was made on a data frame or standard input, which has no path. {advice}"
        )
    for place in filter(os.path.isfile, places):
        return place
    raise BadInput(f"The table of this decision is no longer at {places[0]}. {advice}")
