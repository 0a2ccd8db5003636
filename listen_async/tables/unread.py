"""What a choice by weighted sum owes to cells that could not be read."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from listen_async.errors import BadInput
from listen_async.tables.arrays import Floats
from listen_async.tables.grid import quoted
from listen_async.tables.table import Column, Table

_NAMED = 5  # rows that a message names


class Contribution(NamedTuple):
    """One column's part in a sum. An unread cell has been given the worst score."""

    column: Column
    scores: Floats
    span: float  # from the worst score to the best


def refuse_ambiguous(columns: Iterable[Column]) -> None:
    for column in columns:
        if column.ambiguity:
            raise BadInput(column.ambiguity)


def unread_rivals(
    table: Table, scores: Floats, pick: int, terms: Sequence[Contribution]
) -> list[str]:
    """A sentence that names the rows whose unread cells could make them beat the pick, if any.

    An unread value may lie far beyond all the others. Its row would then get the column's best
    score, and the pick its worst.
    """
    lead = scores - scores[pick]
    for column, part, span in terms:
        lead[column.unread] += span + part[pick] - part.min()
    lead[pick] = 0
    rivals = np.flatnonzero(lead > 1e-9 * max((term.span for term in terms), default=np.inf))
    named = []
    for row in rivals[np.argsort(-lead[rivals], kind="stable")[:_NAMED]].tolist():
        column = next(term.column for term in terms if row in term.column.unread)
        cell = quoted(column.cells[row].as_py())
        named.append(f"item {row} on line {table.lines[row]} ({quoted(column.name)} is {cell})")
    more = f", and {len(rivals) - _NAMED:,} more" if len(rivals) > _NAMED else ""
    advice = "Write such cells like the rest of their column, and choose again."
    sentence = f"A row with a cell that could not be read might have won: {', '.join(named)}{more}."
    return [f"{sentence} {advice}"] if named else []
