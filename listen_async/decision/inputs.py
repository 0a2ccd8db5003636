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
from listen_async.options import narrow, options_of, parse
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
        reading = narrow(self.options, TableOptions)
        in_memory = isinstance(earlier, Selection)
        reuses = in_memory and source is None and not (earlier.file and any(reading.values()))
        if source is None and not reuses:
            source = saved.find_table(decision)
        self.file = earlier.file if reuses else file_of(source)

        kept = {name: getattr(decision.table, name) for name in options_of(TableOptions)}
        if self.file and self.file.suffix.lower() in (".csv", ".tsv", ".json", ".parquet"):
            kept["sheet"] = None
        merged = kept | {name: value for name, value in reading.items() if value}
        merged["kinds"] = {**(kept["kinds"] or {}), **(reading["kinds"] or {})} or None
        defaults = {"top": decision.top, "seed": decision.seed, "per": decision.per}
        self.options = parse(
            defaults | given | merged | {"preference": decision.preference}, SelectOptions
        )
        self.table = (
            tables.read(earlier.table, **reading) if reuses else tables.read(source, **merged)
        )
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


def _decision(given: object) -> Decision:
    if isinstance(given, str | os.PathLike):
        return saved.read(Path(given).expanduser())
    if not isinstance(given, Selection):
        raise BadInput("`from_` is the path of a saved decision, or a Selection.")
    if given.decision is None:
        raise BadInput("`from_` takes a Selection that was made with a rubric.")
    return given.decision
