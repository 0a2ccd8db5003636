"""What each column holds, for a model that sees only a few rows."""

from collections.abc import Sequence

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from listen_async.algorithms.views import escape, shorten
from listen_async.prompt import estimate_tokens
from listen_async.rubric import words
from listen_async.rubric.readings import ALL
from listen_async.rubric.values import values_of
from listen_async.tables import arrays
from listen_async.tables.table import Column, Table

# From the fullest profile to the barest: the percentiles that it gives, and the most values.
_DETAIL = (
    ((0, 10, 50, 90, 100), 200),
    ((0, 10, 50, 90, 100), 60),
    ((0, 10, 50, 90, 100), 20),
    ((0, 50, 100), 8),
    ((0, 100), 3),
)
_TEXT_SAMPLE = 20_000  # rows, from which a text column's common values are counted
_TEXT_SAMPLE_BYTES = 5_000_000  # fewer rows are taken of long text, which counting copies
_TEXT_VALUES = 30
_NAME_LENGTH = 80  # characters; a longer value is prose
_NAMES = {0: "min", 10: "p10", 50: "median", 90: "p90", 100: "max"}


def profile(table: Table, tokens: int) -> str:
    """The fullest profile that takes no more than `tokens`, or else the barest."""
    for percentiles, most in _DETAIL:
        lines = [
            f"The table has {len(table):,} rows. Its columns, with "
            f"{' / '.join(_NAMES[p] for p in percentiles)} for numbers, dates and times:",
            *(_line(c, percentiles, most) for c in table.columns if c.kind != "id"),
        ]
        if estimate_tokens(text := "\n".join(lines)) <= tokens:
            break
    return text


def _line(column: Column, percentiles: tuple[int, ...], most: int) -> str:
    facts = [column.kind + (f" ({escape(column.unit)})" if column.unit else "")]
    if column.part_of:
        facts.append(f"read from {_quoted(column.part_of)}")
    if column.ambiguity:
        facts.append(f"written like {_examples(column)}")
        facts.append("ambiguous, so use it only if the person's wishes depend on it")
    elif column.values is not None:
        facts += _spread(column, percentiles)
        if len(column.unread):
            facts.append(
                f"{len(column.unread)} cells like {_examples(column)} are unread, and will be read "
                "for you wherever the rubric uses this column"
            )
    elif column.codes is not None:
        counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
        if len(column.levels) > 60 and 2 * len(column.levels) > len(column.codes):
            most = min(most, 8)  # Most rows have a level of their own, as with names.
        facts.append(_common(column.levels[:most], counts.tolist(), len(column.levels)))
    else:
        facts += _text(column.cells, min(most, _TEXT_VALUES))
    if column.missing:
        facts.append(f"{column.missing} missing")
    return f"{_quoted(column.name)}: {'; '.join(facts)}"


def _text(cells: pa.Array, most: int) -> list[str]:
    """A text column's usual length and its commonest values, of which prose has few or none."""
    rows = min(_TEXT_SAMPLE, len(cells) * _TEXT_SAMPLE_BYTES // (cells.nbytes + 1) + 1)
    sampled = len(cells) > rows
    counted = pc.value_counts(arrays.sample(cells, rows))
    if not len(counted):
        return []
    counts = arrays.to_numpy(counted.field("counts"))
    length = int(np.median(arrays.to_numpy(pc.utf8_length(counted.field("values")))))
    repeated = max(int(np.count_nonzero(counts > 1)), 3)
    shown = np.argsort(-counts, stable=True)[: min(most, repeated if length < 40 else 3)]
    common = _common(
        arrays.take(counted.field("values"), shown).to_pylist(),
        counts[shown].tolist(),
        len(counted),
    )
    return [f"about {length} characters", f"in a sample, {common}" if sampled else common]


def _common(values: Sequence[str], counts: Sequence[int], distinct: int) -> str:
    pairs = zip(values, counts, strict=False)
    listed = ", ".join(f"{_quoted(shorten(value, _NAME_LENGTH))} ({n})" for value, n in pairs)
    return f"{listed} and {distinct - len(values)} more" if distinct > len(values) else listed


def _examples(column: Column) -> str:
    cells = pc.unique(arrays.take(column.cells, column.unread[:200]))[:3].to_pylist()
    return ", ".join(_quoted(shorten(cell, 60)) for cell in cells)


def _spread(column: Column, percentiles: tuple[int, ...]) -> list[str]:
    values = values_of(column, ALL)
    known = np.sort(values)
    known = known[: known.searchsorted(np.nan)]
    if not len(known):
        return []
    if np.count_nonzero(known[1:] != known[:-1]) < min(len(percentiles), len(known) // 2):
        pairs = zip(*np.unique(known, return_counts=True), strict=True)
        facts = [
            "only " + ", ".join(f"{words.quantity(x, column.kind)} ({n} rows)" for x, n in pairs)
        ]
    else:
        places = [round(p * (len(known) - 1) / 100) for p in percentiles]
        facts = [" / ".join(words.quantity(x, column.kind) for x in known[places])]
    # Where cells are not plain numbers, one of them shows how they were read.
    median = known[len(known) // 2]
    cell = column.cells[int(np.argmax(values == median))].as_py()
    if column.kind == "number" and len(percentiles) > 2 and cell.strip("-.0123456789"):
        facts.append(f"{_quoted(shorten(cell, 60))} is {words.quantity(median, column.kind)}")
    return facts


def _quoted(text: str) -> str:
    return orjson.dumps(text).decode()
