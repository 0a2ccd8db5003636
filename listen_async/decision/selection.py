"""What `select` returns."""

import csv
import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from listen_async.algorithms.views import shorten
from listen_async.engine.result import JobResult, aligned, forecast, html, spending
from listen_async.errors import BadInput, ListenError
from listen_async.files import check_output, replacing
from listen_async.rubric.files import save_rubric, to_plain
from listen_async.rubric.rules import Rules
from listen_async.tables.table import Table
from listen_async.wording import count

_SIDE_BY_SIDE = 10  # columns of the table
_CELL = 80  # characters
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+%?")


@dataclass(kw_only=True, repr=False)
class Selection(JobResult):
    table: Table
    items: list[int] = field(default_factory=list)  # the shortlist's 0-based data rows, best first
    why: str = ""
    columns: list[str] = field(default_factory=list)  # those that mattered, most first
    weights: dict[str, float] | None = None
    votes: dict[int, int] = field(default_factory=dict)  # how many replicates picked each row
    replicates: int = 0  # that ended with a shortlist
    detail: dict[str, Any] = field(default_factory=dict)  # particular to the algorithm
    rules: Rules | None = None

    @property
    def item(self) -> int | None:
        """None where no row meets the requirements. The shortlist then holds the nearest."""
        return self.items[0] if self.items and self.detail.get("matches") != 0 else None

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
        return to_plain(self.rules) if self.rules else None

    @property
    def shortlist(self) -> pa.Table:
        """The rows as written, after their place in the list and their line in the file."""
        header, *rows = self._sheet()
        return pa.table(list(map(list, zip(*rows, strict=True))) or [[]] * len(header), header)

    def entries(self) -> list[dict[str, Any]]:
        """The shortlist as plain data, with a rubric's points and misses."""
        points = {entry["item"]: entry for entry in self.detail.get("points", ())}
        return [
            {"item": item, "line": int(self.table.lines[item]), "row": self.table.row(item)}
            | points.get(item, {})
            for item in self.items
        ]

    def to_dict(self) -> dict[str, Any]:
        own = {
            "item": self.item,
            "row": self.row,
            "shortlist": self.entries(),
            "why": self.why,
            "weights": self.weights,
            "agreement": self.agreement,
            "votes": [{"item": item, "votes": votes} for item, votes in self.votes.items()],
            "detail": {key: value for key, value in self.detail.items() if key != "points"},
        }
        return own | super().to_dict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the shortlist as CSV, with nothing in it that a spreadsheet would run."""
        check_shortlist_target(Path(path))
        text = io.StringIO()
        sheet = ([_defused(str(cell)) for cell in row] for row in self._sheet())
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(sheet)
        with replacing(Path(path)) as file:
            file.write(text.getvalue().encode("utf-8-sig"))

    def save_rubric(self, path: str | os.PathLike[str]) -> None:
        if not self.rubric:
            raise BadInput("There is no rubric to save: this pick was not made with one.")
        save_rubric(Path(path), self.rubric)

    def headline(self) -> list[str]:
        if self.estimate:
            return [forecast(self.estimate)]
        if not self.items:
            return self.problems
        lines = self.table.lines
        said = ["No row meets every requirement. These are the nearest misses."]
        if self.detail.get("proven") is False:
            said = ["No match is found yet. These rows come nearest so far."]
        if self.item is not None:
            best = "Best so far" if self.problems else "Best"
            said = [f"{best}: row {lines[self.item]} of your table."]
        said += self.problems
        said += filter(None, [self.why])
        if self.agreement:
            (_, most), *others = self.votes.items()
            rest = "".join(f" {votes} picked row {lines[item]}." for item, votes in others[:5])
            said.append(f"{most} of {self.replicates} replicates agree.{rest}")
        return said

    def side_by_side(self) -> list[list[str]]:
        """A column for each row of the shortlist, on what names it and on what mattered."""
        entries, shown = self.entries(), [column.name for column in self.table.shown]
        names = list(dict.fromkeys([*_naming(self.table), *(self.columns or shown)]))
        del names[_SIDE_BY_SIDE:]
        places = ("miss" if entry.get("misses") else n for n, entry in enumerate(entries, 1))
        rows = [["", *(f"{p}: row {e['line']}" for p, e in zip(places, entries, strict=True))]]
        rows += [[name, *(shorten(e["row"][name], _CELL) for e in entries)] for name in names]
        if any(entry.get("terms") for entry in entries):
            terms = dict.fromkeys(term for entry in entries for term in entry.get("terms", ()))
            rows += [[f"+ {t}", *(f"{e['terms'].get(t, 0):.3g}" for e in entries)] for t in terms]
            rows.append(["points", *(f"{entry['total']:.3g}" for entry in entries)])
        if any(entry.get("misses") for entry in entries):
            rows.append(["breaks", *("; ".join(entry["misses"]) for entry in entries)])
        return rows if entries else []

    def reasoning(self) -> list[str]:
        """The rubric in plain words, or the weights."""
        said = list(self.detail.get("plain", ()))
        if self.item is None:
            excluded = self.detail.get("excluded", {}).items()
            said += [f"Ruled out by “{need}”: {count(n, 'row')}" for need, n in excluded]
        if weights := sorted((self.weights or {}).items(), key=lambda pair: -abs(pair[1])):
            said.append("Weights: " + ", ".join(f"{name} {w:+g}" for name, w in weights if w))
        if self.detail.get("agreement") is not None:
            said.append(f"{self.detail['agreement']:.0%} of the playoff's rankings put it first.")
        return said

    def __repr__(self) -> str:
        table = aligned([[" ".join(c.split()) for c in row] for row in self.side_by_side()])
        lines = [*self.headline(), *table, spending(self)]
        return "\n".join("".join(filter(str.isprintable, line)) for line in lines)

    def _repr_html_(self) -> str:
        lines = [*self.headline(), *self.reasoning(), spending(self)]
        return html(lines, self.side_by_side())

    def _sheet(self) -> list[list[Any]]:
        entries, names = self.entries(), list(self.table.row(0))
        ours: dict[str, list[Any]] = {
            "place": list(range(1, len(entries) + 1)),
            "line": [entry["line"] for entry in entries],
        }
        if any(entry.get("misses") for entry in entries):
            ours["breaks"] = ["; ".join(entry["misses"]) for entry in entries]
        header = [f"shortlist {name}" if name in names else name for name in ours]
        rows = zip(zip(*ours.values(), strict=True), entries, strict=True)
        return [header + names, *([*start, *entry["row"].values()] for start, entry in rows)]


class NoPick(ListenError):
    """The model gave no pick. `selection` says what was spent."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(" ".join(selection.problems))
        self.selection = selection

    def __reduce__(self) -> tuple[Any, ...]:
        return NoPick, (self.selection,)


def check_shortlist_target(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise BadInput(f"The shortlist is saved as CSV, so give {path} the ending .csv.")
    check_output(path, rb'...("(shortlist )?place"),"(shortlist )?line"', "a shortlist")


def _naming(table: Table) -> list[str]:
    """The first column that tells most rows apart, with words before ids."""
    worded = [c for c in table.shown if c.kind == "text" or 2 * len(c.levels) > len(table)]
    return [column.name for column in worded or table.columns if column.values is None][:1]


def _defused(cell: str) -> str:
    """As OWASP advises against CSV injection."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
