"""A scenario file for a user to start from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from listen_async.errors import BadInput
from listen_async.scenario.file import VERSION, toml
from listen_async.scenario.ranking import fold
from listen_async.tables.table import Table

_PREFERENCE = """
# Remove the # before these lines, and fill them in. `bench` scores picks against the ranking:
# rows counted from 0 without the header, best first, with a tie as an inner list.
# To name rows by a column's values instead, add `id = "COLUMN"` at the top of this file.
# [preferences.mine]
# text = "What you want, in your own words."
# ranking = [0]
"""


@dataclass(frozen=True)
class TableSource:
    """A table's file, and the options that it was read with."""

    path: Path
    sheet: str | None
    columns: Sequence[str] | None
    kinds: Mapping[str, str]


def write_starter(path: Path, source: TableSource, table: Table) -> None:
    if path.suffix.lower() != ".toml":
        raise BadInput(f"A scenario file's name ends in .toml, and {path} does not.")
    settings = {
        "version": VERSION,
        "name": path.stem,
        "table": _relative(source.path, path.parent),
        "sheet": source.sheet,
        "keep": source.columns and list(source.columns),
    }
    lines = [f"{key} = {toml(value)}" for key, value in settings.items() if value]
    lines.append('# persona = "You are an expert on ..."')
    # Options may spell a header loosely, and a scenario file may not.
    names = {column.name for column in table.columns}
    folded = {fold(name): name for name in names}
    kinds = {n if n in names else folded.get(fold(n)): k for n, k in source.kinds.items()}
    for column in table.columns:
        lines += [f"\n[columns.{toml(column.name)}]  # read as {column.kind}", 'about = ""']
        if column.name in kinds:
            lines.append(f"kind = {toml(kinds[column.name])}")
        if column.values is not None:
            lines.append('# better = "lower"  # or "higher"')
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([*lines, _PREFERENCE]))
    except FileExistsError:
        raise BadInput(f"{path} exists already. Choose another name, or remove it.") from None
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def _relative(file: Path, folder: Path) -> str:
    # Links are resolved first, because `..` starts from where a linked folder really is.
    real = file.parent.resolve() / file.name
    same_drive = real.drive == folder.resolve().drive
    return Path(os.path.relpath(real, folder.resolve()) if same_drive else real).as_posix()
