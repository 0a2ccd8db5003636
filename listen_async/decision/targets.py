"""The files that a selection can be saved as, and the check that none of another kind is lost."""

from pathlib import Path
from typing import Literal

from listen_async.errors import BadInput
from listen_async.files import check_output

Kind = Literal["shortlist", "page", "decision"]

_KINDS: dict[str, Kind] = {
    ".csv": "shortlist",
    ".html": "page",
    ".htm": "page",
    ".json": "decision",
}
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
    """The table is checked apart, because it may itself be a saved shortlist."""
    kind = kind_of(path)
    if table and table.exists() and path.exists() and path.samefile(table):
        raise BadInput(f"--save needs a file of its own, and {path} is the table.")
    check_output(path, _STARTS[kind], f"a {kind}" + " from `select`" * (kind == "page"))
    return kind
