"""All that a selection starts from, read and checked before any call."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from listen_async.decision import saved
from listen_async.decision.memory import Memory
from listen_async.decision.options import SelectOptions, TableOptions, tidied
from listen_async.decision.rows import Rows
from listen_async.decision.saved import Decision
from listen_async.decision.selection import Selection
from listen_async.decision.tables import Tables, file_of
from listen_async.errors import BadInput
from listen_async.options import narrow, parse
from listen_async.rubric.files import load_rubric, parse_rubric
from listen_async.rubric.rules import Rules

_MOST_GROUPS = 1000


class Inputs:
    """`given` holds the options that the user gave. A saved decision fills in the others."""

    def __init__(self, given: Mapping[str, Any], tables: Tables) -> None:
        given = tidied(given)
        self.options = options = parse(given, SelectOptions)
        self.notes: list[str] = []
        self.memory: Memory | None = None
        if options.from_ is None:
            self.table = tables.read(options.table, **narrow(options, TableOptions))
            self.file = file_of(options.table)
        else:
            self._resume(given, tables)
        self.notes += self.table.notes
        self.rows = Rows(self.table)
        self.start = self._rubric()
        self.explained = list(dict.fromkeys(map(self.rows.find, options.why)))
        self.per = self._per(self.options.per) if self.options.per else None

    @property
    def may_need_reading(self) -> bool:
        """Whether the rubric that was given leaves anything to a reader."""
        if not (self.start and self.start.answers):
            return False
        return bool(self.explained) or not (self.memory and self.memory.settles(self.per))

    def _resume(self, given: dict[str, Any], tables: Tables) -> None:
        earlier, source = self.options.from_, self.options.table
        decision = _decision(earlier)
        if self.options.preference.strip() not in ("", decision.preference.strip()):
            raise BadInput("A saved decision keeps its preference. To add to it, use --feedback.")
        stated, in_memory = narrow(self.options, TableOptions), isinstance(earlier, Selection)
        reading = _reading(decision.table, stated, source)
        if in_memory and source is None and not (earlier.file and any(stated.values())):
            self.table, self.file = tables.read(earlier.table, **stated), earlier.file
        else:
            source = saved.find_table(decision) if source is None else source
            self.table, self.file = tables.read(source, **reading), file_of(source)
        defaults = {"top": decision.top, "seed": decision.seed, "per": decision.per}
        kept = reading | {"preference": decision.preference}
        self.options = parse(defaults | given | kept, SelectOptions)
        same_table = in_memory and self.table is earlier.table
        if in_memory and not same_table:
            decision = saved.sealed(decision, earlier.table)
        self.memory = Memory(decision, self.table, same_table=same_table)

    def _rubric(self) -> Rules | None:
        options, given = self.options, self.options.rubric
        if self.memory:
            return parse_rubric(self.memory.decision.rubric, self.table, "The decision's rubric")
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
        column = self.rows.column(name, "--per")
        if (values := len(column.cells.unique())) > _MOST_GROUPS:
            raise BadInput(
                f"--per: {column.name} has {values:,} different values, and the limit is "
                f"{_MOST_GROUPS:,}. Choose a column that groups the rows, such as a brand."
            )
        return column.name


def _reading(before: saved.Source, stated: Mapping[str, Any], table: object) -> dict[str, Any]:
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
