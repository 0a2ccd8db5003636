"""A selection in words and tables. The terminal, the page and the notebook all show this."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from listen_async.algorithms.rubric.outcome import NO_MATCH
from listen_async.decision.comparison import number
from listen_async.decision.earlier import Changes
from listen_async.decision.explanation import Entry
from listen_async.decision.row_names import label
from listen_async.engine.result import forecast
from listen_async.wording import count

if TYPE_CHECKING:
    from listen_async.decision.selection import Selection

_SIDE_BY_SIDE = 10  # columns of the table
_BY_GROUP = 3


@dataclass(frozen=True)
class Section:
    title: str
    table: list[list[str]] = field(default_factory=list)  # a header, then rows
    lines: list[str] = field(default_factory=list)
    side_by_side: bool = False  # whether each column of the table is a row of the shortlist


@dataclass(frozen=True)
class Description:
    title: str = ""
    link: str = ""
    problems: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def describe(selection: Selection) -> Description:
    if selection.estimate:
        return Description(forecast(selection.estimate))
    if not selection.entries:
        return Description(problems=selection.problems)
    entries, first = selection.entries, selection.entries[0]
    if selection.item is not None:
        best = "Best so far" if selection.problems else "Best"
        title = f"{best}: {label(first.name, first.line, 200)}"
    else:
        title = NO_MATCH if selection.detail.get("proven", True) else "No match is found yet."
    misses = [f"{_capitalized(e.label)}: {'; '.join(e.lacks)}." for e in entries if e.misses]
    sections = [
        Section("What changed", lines=list(_changes(selection.changes, entries))),
        *why_not(selection),
        _groups(selection),
        Section("Shortlist", _side_by_side(selection), side_by_side=True),
        Section("Near misses", lines=misses),
        Section(
            "If you relaxed a requirement", lines=[one.sentence for one in selection.relaxations]
        ),
        Section("How it was judged", lines=list(_method(selection))),
    ]
    return Description(
        title,
        first.link if selection.item is not None else "",
        selection.problems,
        list(filter(None, _summary(selection))),
        [section for section in sections if section.table or section.lines],
    )


def why_not(selection: Selection) -> list[Section]:
    return [
        Section(
            f"Why{'' if one.entry.item == selection.item else ' not'} {one.entry.label}?",
            lines=[one.reason],
        )
        for one in selection.why_not
    ]


def _summary(selection: Selection) -> Iterator[str]:
    first = selection.entries[0]
    why = selection.why.removeprefix(NO_MATCH).strip()
    if selection.item is None and first.lacks:
        yield f"The nearest is {first.label}: {'; '.join(first.lacks)}."
    yield from selection.reasons
    yield why
    if selection.item is not None:
        yield from (
            f"{ask} {_capitalized(said)}." for ask, said in first.answers.items() if "“" in said
        )
    if selection.agreement:
        (_, most), *others = selection.votes.items()
        lines = selection.table.lines
        rest = "".join(f" {votes} picked row {lines[item]}." for item, votes in others[:5])
        yield f"{most} of {selection.replicates} replicates agree.{rest}"


def _side_by_side(selection: Selection) -> list[list[str]]:
    """A column for each row of the shortlist, on what names it and on what mattered."""
    entries, first = selection.entries, selection.entries[0]
    names = _columns(selection)[:_SIDE_BY_SIDE]
    heads = (f"{n}: row {e.line}{' (miss)' if e.misses else ''}" for n, e in enumerate(entries, 1))
    rows = [["", *heads]]
    rows += [[name, *(entry.row[name] for entry in entries)] for name in names]
    rows += [[name, *(entry.derived[name] for entry in entries)] for name in first.derived]
    for ask in dict.fromkeys(ask for entry in entries for ask in entry.answers):
        rows.append([ask, *(entry.answers.get(ask, "").partition(" (“")[0] for entry in entries)])
    rows += [[f"+ {term}", *(_short(e.terms[term]) for e in entries)] for term in first.terms]
    if first.terms:
        rows.append(["= Points", *(_short(entry.total or 0) for entry in entries)])
    return rows


def _columns(selection: Selection) -> list[str]:
    mattered = selection.columns or [column.name for column in selection.table.shown]
    if not selection.name_column:  # The first columns must then say which row is which.
        texts = [column.name for column in selection.table.shown if column.values is None]
        mattered = [*mattered, *texts][: max(len(mattered), 5)]
    return list(dict.fromkeys(filter(None, [selection.name_column, *mattered])))


def _groups(selection: Selection) -> Section:
    per = selection.per or ""
    names = [name for name in _columns(selection) if name not in (per, selection.name_column)]
    del names[_BY_GROUP:]
    if selection.name_column and selection.name_column != per:
        names.insert(0, selection.name_column)
    rows = [
        [group.value, str(group.best.line), *(group.best.row[name] for name in names)]
        for group in selection.groups
        if not group.best.misses
    ]
    none = "no match" if selection.detail.get("proven", True) else "no match yet"
    lines = [
        f"{group.value}: {none}. The nearest is {group.best.label}: {'; '.join(group.best.lacks)}."
        for group in selection.groups
        if group.best.misses
    ]
    return Section(f"Best by {per}", [[per, "Row", *names], *rows] if rows else [], lines)


def _changes(changes: Changes | None, entries: Sequence[Entry]) -> Iterator[str]:
    if changes is None:
        return
    labels = {entry.item: entry.label for entry in entries}
    if changes.new_rows is None:
        yield "The table's columns have changed, so its new rows cannot be told from the old."
    elif changes.new_rows or changes.gone_rows:
        gone = f", and lost {count(changes.gone_rows, 'row')}" if changes.gone_rows else ""
        edits = " An edited row counts as both." if changes.new_rows and gone else ""
        yield f"The table has {count(changes.new_rows, 'new row')}{gone}.{edits}"
    yield from (f"Dropped from the rubric: {one}" for one in changes.rubric_removed)
    yield from (f"Added to the rubric: {one}" for one in changes.rubric_added)
    if changes.revised and not (changes.rubric_added or changes.rubric_removed):
        yield "The model left the rubric as it was. Say more exactly what should change."
    if changes.earlier_pick:
        yield f"The pick was {changes.earlier_pick}."
    if changes.entered:
        new = dict.fromkeys(changes.new_items, ", a new row")
        entered = "; ".join(labels[item] + new.get(item, "") for item in changes.entered)
        yield f"Now on the shortlist: {entered}."
    if changes.left:
        yield f"No longer on it: {'; '.join(changes.left)}."
    if changes.same_shortlist is not None and not (changes.entered or changes.left):
        yield f"The shortlist {'is the same' if changes.same_shortlist else 'has a new order'}."


def _method(selection: Selection) -> Iterator[str]:
    """The rubric in plain words, or the weights."""
    detail = selection.detail
    yield from detail.get("plain", ())
    if selection.item is None:
        for need, rows in detail.get("excluded", {}).items():
            yield f"The requirement “{need}” rules out {count(rows, 'row')}."
    if weights := sorted((selection.weights or {}).items(), key=lambda pair: -abs(pair[1])):
        yield "Weights: " + ", ".join(f"{name} {weight:+g}" for name, weight in weights if weight)
    if detail.get("agreement") is not None:
        yield (
            "In a playoff, the model ranked the leading rows itself. "
            f"{detail['agreement']:.0%} of its rankings put the pick first."
        )


def _capitalized(text: str) -> str:
    """Only our own words get a capital. A row's name stays as the table spells it."""
    return (
        text[0].upper() + text[1:] if re.match(r"row \d+$|(yes|no|not stated) \(“", text) else text
    )


def _short(points: float) -> str:
    return number(round(points, 1) + 0.0 if abs(points) >= 1 else round(points, 3) + 0.0)
