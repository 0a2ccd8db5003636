"""The files that a selection is saved as: which kind a path names, and the shortlist as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from listen_async.decision.explanation import Entry, Group
from listen_async.errors import BadInput
from listen_async.files import check_output

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+%?")


Kind = Literal["shortlist", "page", "decision"]

_KINDS: dict[str, Kind] = {
    ".csv": "shortlist",
    ".html": "page",
    ".htm": "page",
    ".json": "decision",
}
# How a file of each kind starts. Only such a file may be replaced.
_STARTS = {
    "shortlist": rb'...("(shortlist )?place"),"(shortlist )?line"',
    "page": rb'(?s).*<meta name="generator" content="listen-async select">',
    "decision": rb'(?s).*"format"\s*:\s*"listen-async decision"',
}


def kind_of(path: Path) -> Kind:
    if path.suffix.lower() not in _KINDS:
        raise BadInput(
            f"Give {path} an ending that says what to save: .csv for the shortlist, .html for a "
            "page to send on, or .json for the decision."
        )
    return _KINDS[path.suffix.lower()]


def check_target(path: Path, table: Path | None) -> Kind:
    """Refuse a path that holds another kind of file, or the table, which may be a shortlist too."""
    kind = kind_of(path)
    if table and table.exists() and path.exists() and path.samefile(table):
        raise BadInput(f"--save needs a file of its own, and {path} is the table.")
    check_output(path, _STARTS[kind], "a page from `select`" if kind == "page" else f"a {kind}")
    return kind


def sheet(
    shortlist: Sequence[Entry], names: list[str], groups: Sequence[Group] = ()
) -> list[list[Any]]:
    """A header, then each row as written, after its place in the list and its line in the file.
    The best of a group that is not on the shortlist follows it, with no place."""
    listed = {entry.item for entry in shortlist}
    leading = {group.best.item: group.value for group in groups if not group.best.misses}
    others = [g.best for g in groups if g.best.item in leading and g.best.item not in listed]
    entries = [*shortlist, *others]
    ours: dict[str, list[Any]] = {
        "place": [*range(1, len(shortlist) + 1), *[""] * len(others)],
        "line": [entry.line for entry in entries],
    }
    if groups:
        ours["best of"] = [leading.get(entry.item, "") for entry in entries]
    if any(entry.misses for entry in entries):
        ours["breaks"] = ["; ".join(entry.lacks) for entry in entries]
    header = [f"shortlist {name}" if name in names else name for name in ours]
    rows = zip(zip(*ours.values(), strict=True), entries, strict=True)
    return [header + names, *([*start, *entry.row.values()] for start, entry in rows)]


def as_csv(rows: Sequence[Sequence[object]]) -> bytes:
    """With nothing in it that a spreadsheet would run."""
    text = io.StringIO()
    harmless = ([_as_text(str(cell)) for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(harmless)
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """A leading quote keeps a spreadsheet from running the cell, as OWASP advises."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
