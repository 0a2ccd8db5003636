"""What kind of thing a column holds."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from listen_async.errors import BadInput
from listen_async.tables import arrays, dates, decimals, labels, numbers
from listen_async.tables.context import Ambiguous, Context, Conventions, Parsed
from listen_async.tables.grid import RawColumn, quoted
from listen_async.tables.parts import parts
from listen_async.tables.shapes import MAX_SHAPES, Shape, Shapes
from listen_async.tables.table import Column, Kind
from listen_async.tables.units import FIGURE, UNLIMITED

Reader = Callable[[Shapes, Context], Parsed]
Found = Parsed | dict[str, Parsed]  # the column's own values, or the parts of its cells

_READERS: tuple[Reader, ...] = (numbers.yes_no, dates.moments, numbers.quantities)
_LABELS = ("category", "text", "id", "label")


def read_column(
    raw: RawColumn, forced: str | None, conventions: Conventions
) -> tuple[list[Column], list[str]]:
    """The column and any parts of it, with notes for the user."""
    name, cells = raw.name, raw.cells
    sample = arrays.sample(cells)
    texts = sample.to_pylist()
    context = Context(name, raw.about, forced, raw.typed, conventions)
    context.forced = forced or labels.role(cells, texts, context)
    with np.errstate(all="ignore"):
        found = {} if context.forced in _LABELS or not texts else _find(cells, sample, context)
    if isinstance(found, Parsed):
        return [_column(name, cells, found)], found.notes
    if forced and forced not in _LABELS and not (found and forced in decimals.STYLES):
        example = f", such as {quoted(texts[0])}" if texts else ""
        raise BadInput(f"Column {quoted(name)} cannot be read as {forced}: no cell fits{example}.")
    columns = [labels.label(name, cells, texts, context.forced)]
    columns += [
        _column(f"{name} {w}", cells, part, name) for w, part in found.items() if part.count
    ]
    return columns, [note for part in found.values() for note in part.notes]


def _column(name: str, cells: pa.Array, reading: Parsed, part_of: str | None = None) -> Column:
    values, missing = reading.values, ~np.isfinite(reading.values)
    values[missing] = np.nan
    return Column(
        name,
        reading.kind,
        cells,
        values,
        int(missing.sum()) - len(reading.unread),
        unit=reading.unit,
        part_of=part_of,
        unread=reading.unread,
        ambiguity=reading.ambiguity,
    )


def _find(cells: pa.Array, sample: pa.Array, context: Context) -> Found:
    if context.forced != "time" and (reading := numbers.plain(cells, sample, context)):
        dated = (
            not context.forced
            and context.named(r"\bdate\b")
            and np.fmin.reduce(reading.values) > 2e4
        )
        if context.forced in ("date", *dates.ORDERS) or dated:
            days = dates.from_serials(reading)
            if days.count == reading.count:
                return days
        if context.forced in (None, "number", *decimals.STYLES):
            return reading if reading.count else {}
    # The sample spares a long column of text the parsing. Only the whole can be ambiguous.
    if len(cells) > 2 * len(sample) and not context.forced:
        with suppress(Ambiguous):
            found = _choose(few := Shapes(sample), context)
            varied = len(cells) > MAX_SHAPES and len(few) > 0.9 * len(sample)
            if few.filled and isinstance(found, dict) and (varied or not found):
                return {}
    return _choose(Shapes(cells), context)


def _choose(shapes: Shapes, context: Context) -> Found:
    readers = _READERS
    if context.forced in ("number", *decimals.STYLES):
        readers = (numbers.quantities, numbers.yes_no)
    elif context.forced:
        readers = (dates.moments,)
    for reader in readers:
        try:
            reading = reader(shapes, context)
        except Ambiguous as error:
            if context.forced or _mostly_digits(shapes):
                kind: Kind = "date" if reader is dates.moments else "number"
                rows = np.sort(np.concatenate([shape.rows for shape in shapes]))
                return Parsed(kind, shapes.blank(), "", [str(error)], rows, str(error))
            continue
        if not _convincing(reading, shapes, context):
            continue
        if reader is numbers.quantities and reading.count < shapes.filled:
            if not context.forced and (mixed := _richer(reading, shapes, context)):
                return mixed
            numbers.estimate(reading, shapes, context)
        if strays := _strays(reading, shapes):
            rows = np.sort(np.concatenate([shape.rows for shape in strays]))
            reading.unread = rows[~np.isfinite(reading.values[rows])]
            count = shapes.filled - reading.count
            reading.notes.append(
                f"Column {quoted(context.name)}: {count:,} of {shapes.size:,} cells could not be "
                f"read as a {reading.kind}, such as {quoted(strays[0].cell)}."
            )
        return reading
    return parts(shapes, context)


def _strays(reading: Parsed, shapes: Shapes) -> list[Shape]:
    return [shape for shape in shapes if not np.isfinite(reading.values[shape.rows]).all()]


def _richer(reading: Parsed, shapes: Shapes, context: Context) -> dict[str, Parsed]:
    """The parts, where they explain the strays: "5000 mAh | 33W" among "5000 mAh"."""
    figures = [shape.rows for shape in _strays(reading, shapes) if FIGURE.match(shape.text)]
    mixed = parts(shapes, context) if figures else {}
    for part in mixed.values():
        gained = sum(int(np.isfinite(part.values[rows]).sum()) for rows in figures)
        if part.count >= reading.count + gained and gained >= max(2, shapes.filled / 50):
            return mixed
    return {}


def _mostly_digits(shapes: Shapes) -> bool:
    """A few dates or prices among remarks are no reason to refuse a table."""
    starts = (s for s in shapes if len(s.text) < 40 and re.match(r".{0,5}[0-9]", s.text))
    return 2 * sum(len(shape.rows) for shape in starts) > shapes.filled


def _convincing(reading: Parsed, shapes: Shapes, context: Context) -> bool:
    count, strays = reading.count, shapes.filled - reading.count
    if not count or context.forced:
        return count > 0
    if reading.unit == "yes/no":  # a third answer that recurs makes it a category
        return strays <= max(count >= 3, count / 20)
    if reading.kind == "number":
        strays -= sum(len(shape.rows) for shape in shapes if shape.text.lower() in UNLIMITED)
    if count >= 1.5 * strays:
        return True
    # Many different prices beside one "Call us", however often that comes.
    unread = sum(not np.isfinite(reading.values[shape.rows[0]]) for shape in shapes)
    return (
        4 * count >= strays and len(set(reading.values[np.isfinite(reading.values)])) >= 4 * unread
    )
