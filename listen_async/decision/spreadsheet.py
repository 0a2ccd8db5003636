"""The shortlist as rows of cells, and as a CSV file."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from listen_async.decision.explanation import Entry, Group

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+%?")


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
    defused = ([_defused(str(cell)) for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(defused)
    return text.getvalue().encode("utf-8-sig")


def _defused(cell: str) -> str:
    """As OWASP advises against CSV injection."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
