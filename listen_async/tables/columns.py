"""What kind of thing a column holds."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from listen_async.errors import BadInput
from listen_async.tables import arrays, dates, decimals, labels, numbers
from listen_async.tables.grid import Raw, quoted
from listen_async.tables.hints import Ambiguous, Habits, Hints, Reading
from listen_async.tables.parts import parts
from listen_async.tables.shapes import MAX_SHAPES, Shape, Shapes
from listen_async.tables.table import Column, Kind
from listen_async.tables.units import FIGURE, UNLIMITED

Reader = Callable[[Shapes, Hints], Reading]
Found = Reading | dict[str, Reading]  # the column's own values, or the parts of its cells

_READERS: tuple[Reader, ...] = (numbers.yes_no, dates.moments, numbers.quantities)
_LABELS = ("category", "text", "id", "label")


def read_column(raw: Raw, told: str | None, habits: Habits) -> tuple[list[Column], list[str]]:
    """The column and any parts of it, with notes for the user."""
    name, cells = raw.name, raw.cells
    sample = arrays.sample(cells)
    texts = sample.to_pylist()
    hints = Hints(name, raw.about, told, raw.typed, habits)
    hints.told = told or labels.role(cells, texts, hints)
    with np.errstate(all="ignore"):
        found = {} if hints.told in _LABELS or not texts else _find(cells, sample, hints)
    if isinstance(found, Reading):
        return [_column(name, cells, found)], found.notes
    if told and told not in _LABELS and not (found and told in decimals.STYLES):
        example = f", such as {quoted(texts[0])}" if texts else ""
        raise BadInput(f"Column {quoted(name)} cannot be read as {told}: no cell fits{example}.")
    columns = [labels.label(name, cells, texts, hints.told)]
    columns += [
        _column(f"{name} {w}", cells, part, name) for w, part in found.items() if part.count
    ]
    return columns, [note for part in found.values() for note in part.notes]


def _column(name: str, cells: pa.Array, reading: Reading, part_of: str | None = None) -> Column:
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


def _find(cells: pa.Array, sample: pa.Array, hints: Hints) -> Found:
    if hints.told != "time" and (reading := numbers.plain(cells, sample, hints)):
        dated = not hints.told and hints.named(r"\bdate\b") and np.fmin.reduce(reading.values) > 2e4
        if hints.told in ("date", *dates.ORDERS) or dated:
            days = dates.from_serials(reading)
            if days.count == reading.count:
                return days
        if hints.told in (None, "number", *decimals.STYLES):
            return reading if reading.count else {}
    # The sample spares a long column of text the parsing. Only the whole can be ambiguous.
    if len(cells) > 2 * len(sample) and not hints.told:
        with suppress(Ambiguous):
            found = _choose(few := Shapes(sample), hints)
            varied = len(cells) > MAX_SHAPES and len(few) > 0.9 * len(sample)
            if few.filled and isinstance(found, dict) and (varied or not found):
                return {}
    return _choose(Shapes(cells), hints)


def _choose(shapes: Shapes, hints: Hints) -> Found:
    readers = _READERS
    if hints.told in ("number", *decimals.STYLES):
        readers = (numbers.quantities, numbers.yes_no)
    elif hints.told:
        readers = (dates.moments,)
    for reader in readers:
        try:
            reading = reader(shapes, hints)
        except Ambiguous as error:
            if hints.told or _mostly_digits(shapes):
                kind: Kind = "date" if reader is dates.moments else "number"
                rows = np.sort(np.concatenate([shape.rows for shape in shapes]))
                return Reading(kind, shapes.blank(), "", [str(error)], rows, str(error))
            continue
        if not _convincing(reading, shapes, hints):
            continue
        if reader is numbers.quantities and reading.count < shapes.filled:
            if not hints.told and (mixed := _richer(reading, shapes, hints)):
                return mixed
            numbers.estimate(reading, shapes, hints)
        if strays := _strays(reading, shapes):
            rows = np.sort(np.concatenate([shape.rows for shape in strays]))
            reading.unread = rows[~np.isfinite(reading.values[rows])]
            count = shapes.filled - reading.count
            reading.notes.append(
                f"Column {quoted(hints.name)}: {count:,} of {shapes.size:,} cells could not be "
                f"read as a {reading.kind}, such as {quoted(strays[0].cell)}."
            )
        return reading
    return parts(shapes, hints)


def _strays(reading: Reading, shapes: Shapes) -> list[Shape]:
    return [shape for shape in shapes if not np.isfinite(reading.values[shape.rows]).all()]


def _richer(reading: Reading, shapes: Shapes, hints: Hints) -> dict[str, Reading]:
    """The parts, where they explain the strays: "5000 mAh | 33W" among "5000 mAh"."""
    figures = [shape.rows for shape in _strays(reading, shapes) if FIGURE.match(shape.text)]
    mixed = parts(shapes, hints) if figures else {}
    for part in mixed.values():
        gained = sum(int(np.isfinite(part.values[rows]).sum()) for rows in figures)
        if part.count >= reading.count + gained and gained >= max(2, shapes.filled / 50):
            return mixed
    return {}


def _mostly_digits(shapes: Shapes) -> bool:
    """A few dates or prices among remarks are no reason to refuse a table."""
    starts = (s for s in shapes if len(s.text) < 40 and re.match(r".{0,5}[0-9]", s.text))
    return 2 * sum(len(shape.rows) for shape in starts) > shapes.filled


def _convincing(reading: Reading, shapes: Shapes, hints: Hints) -> bool:
    count, strays = reading.count, shapes.filled - reading.count
    if not count or hints.told:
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
