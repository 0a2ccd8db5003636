"""What `select` returns."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from listen_async.decision import saved
from listen_async.decision.display import describe
from listen_async.decision.earlier import Changes
from listen_async.decision.explanation import Entry, Group, WhyNot
from listen_async.decision.outputs import as_csv, check_target, sheet
from listen_async.decision.plot import Plot
from listen_async.decision.relaxing import Relaxation
from listen_async.decision.row_names import one_line
from listen_async.engine.result import JobResult, aligned, spending
from listen_async.errors import BadInput, ListenError
from listen_async.files import replacing
from listen_async.rubric.files import save_rubric
from listen_async.tables.table import Table
from listen_async.wording import safe


@dataclass(kw_only=True, repr=False)
class Selection(JobResult):
    table: Table
    file: Path | None = None  # of the table, if it has one
    preference: str = ""
    entries: list[Entry] = field(default_factory=list)  # the shortlist, best first
    why: str = ""  # as the model or the algorithm puts it
    reasons: list[str] = field(default_factory=list)  # the pick against its nearest rivals
    why_not: list[WhyNot] = field(default_factory=list)
    per: str | None = None
    groups: list[Group] = field(default_factory=list)
    relaxations: list[Relaxation] = field(default_factory=list)
    changes: Changes | None = None
    name_column: str | None = None  # the column that names the rows
    columns: list[str] = field(default_factory=list)  # those that mattered, most first
    plot: Plot | None = None
    weights: dict[str, float] | None = None
    votes: dict[int, int] = field(default_factory=dict)  # how many replicates picked each row
    replicates: int = 0  # that ended with a shortlist
    detail: dict[str, Any] = field(default_factory=dict)  # particular to the algorithm
    decision: saved.Decision | None = None  # where the pick was made with a rubric

    @property
    def items(self) -> list[int]:
        """The shortlist's 0-based data rows."""
        return [entry.item for entry in self.entries]

    @property
    def item(self) -> int | None:
        """None where no row meets the requirements. The shortlist then holds the nearest."""
        return self.entries[0].item if self.entries and self.detail.get("matches") != 0 else None

    @property
    def row(self) -> dict[str, str] | None:
        return None if self.item is None else self.table.row(self.item)

    @property
    def agreement(self) -> float | None:
        """The share of replicates that made this pick, where there were several."""
        return max(self.votes.values()) / self.replicates if self.replicates > 1 else None

    @property
    def rubric(self) -> dict[str, Any] | None:
        """With its readings, as a rubric file holds it."""
        return self.decision.rubric if self.decision else None

    @property
    def shortlist(self) -> pa.Table:
        """The rows as written, after their place in the list and their line in the file."""
        header, *rows = sheet(self.entries, list(self.table.row(0)))
        return pa.table(list(map(list, zip(*rows, strict=True))) or [[]] * len(header), header)

    def to_dict(self) -> dict[str, Any]:
        own = {
            "item": self.item,
            "row": self.row,
            "shortlist": [entry.to_dict() for entry in self.entries],
            "why": self.why,
            "reasons": self.reasons,
            "why_not": [one.to_dict() for one in self.why_not],
            "groups": [group.to_dict() for group in self.groups],
            "relaxations": [asdict(one) for one in self.relaxations],
            "changes": self.changes and asdict(self.changes),
            "weights": self.weights,
            "agreement": self.agreement,
            "votes": [{"item": item, "votes": votes} for item, votes in self.votes.items()],
            "detail": self.detail,
        }
        return own | super().to_dict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the shortlist (.csv), a page to send on (.html) or the decision (.json)."""
        kind = check_target(path := Path(path), self.file)
        if kind == "decision":
            if not self.decision:
                raise BadInput(
                    "There is no decision to save: this pick was not made with a rubric."
                )
            saved.write(path, saved.with_fingerprints(self.decision, self.table))
            return
        if kind == "page":
            from listen_async.decision.page import page

            content = page(self).encode(errors="replace")
        else:
            content = as_csv(sheet(self.entries, list(self.table.row(0)), self.groups))
        with replacing(path) as file:
            file.write(content)

    def save_rubric(self, path: str | os.PathLike[str]) -> None:
        if not self.rubric:
            raise BadInput("There is no rubric to save: this pick was not made with one.")
        save_rubric(Path(path), self.rubric)

    def __repr__(self) -> str:
        said = describe(self)
        lines = list(filter(None, [said.title, said.link, *said.problems, *said.summary]))
        for section in said.sections:
            cells = [[one_line(cell, 30) for cell in row] for row in section.table]
            lines += ["", section.title, *aligned(cells), *section.lines]
        return safe("\n".join([*lines, "", spending(self)]))

    def _repr_html_(self) -> str:
        from listen_async.decision.page import fragment

        return fragment(self)


class NoPick(ListenError):
    """The model gave no pick. `selection` says what was spent."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(" ".join(selection.problems))
        self.selection = selection

    def __reduce__(self) -> tuple[Any, ...]:
        return NoPick, (self.selection,)
