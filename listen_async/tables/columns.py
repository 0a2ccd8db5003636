"""Which kind of thing a column holds."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from listen_async.errors import BadInput
from listen_async.tables import arrays, dates, decimals, labels, numbers
from listen_async.tables.context import Ambiguous, Context, Parsed, TableContext
from listen_async.tables.grid import RawColumn, quoted
from listen_async.tables.parser import Parser
from listen_async.tables.parts import parts
from listen_async.tables.shapes import Shapes
from listen_async.tables.table import Column, Kind
from listen_async.tables.units import FIGURE

Found = Parsed | dict[str, Parsed]  # the column's own values, or only parts of its cells

MAX_VARIED = 5_000  # Differently worded cells are parsed one by one, so more would be slow.

_LABELS = ("category", "text", "id", "label")
_NUMBERS = ("number", *decimals.STYLES)
_DATE_HEADER = r"\b(date|datum|fecha)\b"
_EARLIEST_SERIAL = 20_000  # a spreadsheet's number for a day in 1954


def read_column(
    raw: RawColumn, forced: str | None, table: TableContext
) -> tuple[list[Column], list[str]]:
    """The column and any parts of it, with notes for the user. `forced` is one of KINDS."""
    name, cells = raw.name, raw.cells
    sample = arrays.sample(cells)
    texts = sample.to_pylist()
    context = Context(raw, forced, table)
    context.forced = forced or labels.identifier_kind(cells, texts, context)
    numeric = texts and context.forced not in _LABELS
    with np.errstate(all="ignore"):
        found = _read_values(cells, sample, context) if numeric else {}
    if isinstance(found, Parsed):
        column, notes, found = _column(name, cells, found), found.notes, found.parts
    elif forced and forced not in _LABELS and not (found and forced in decimals.STYLES):
        example = f", such as {quoted(texts[0])}" if texts else ""
        raise BadInput(f"Column {quoted(name)} cannot be read as {forced}: no cell fits{example}.")
    else:
        column, notes = labels.label(name, cells, texts, context.forced), []
    derived = [_column(f"{name} {word}", cells, part, name) for word, part in found.items()]
    notes += dict.fromkeys(c.ambiguity for c in (column, *derived) if c.ambiguity)
    if len(column.unread) and not column.ambiguity:
        notes.append(
            f"Column {quoted(name)}: {len(column.unread):,} of {len(cells):,} cells could not be "
            f"read as a {column.kind}, such as {quoted(cells[column.unread[0]].as_py())}."
        )
    return [column, *derived], notes


def _column(name: str, cells: pa.Array, parsed: Parsed, part_of: str | None = None) -> Column:
    absent = ~np.isfinite(parsed.values)
    parsed.values[absent] = np.nan
    return Column(
        name,
        parsed.kind,
        cells,
        parsed.values,
        missing=int(absent.sum()) - len(parsed.unread),
        unit=parsed.unit,
        part_of=part_of,
        unread=parsed.unread,
        ambiguity=parsed.ambiguity,
    )


def _read_values(cells: pa.Array, sample: pa.Array, context: Context) -> Found:
    forced = context.forced
    if forced != "time" and (parsed := numbers.bare_numbers(cells, sample, context)):
        dated = not forced and context.named(_DATE_HEADER)
        dated = dated and np.fmin.reduce(parsed.values) > _EARLIEST_SERIAL
        if forced in ("date", *dates.ORDERS) or dated:
            days = dates.from_serials(parsed)
            if days.count == parsed.count:
                return days
        if forced in (None, *_NUMBERS):
            return parsed if parsed.count else {}
    read: Callable[[Parser], Found] = _try_readers
    # A sample shows that a long column is text, which saves parsing all of it.
    if len(cells) > 2 * len(sample) and not forced:
        few = Parser(Shapes(sample), context)
        if few.shapes.filled and isinstance(found := _try_readers(few), dict):
            varied = len(few.shapes) > 0.9 * len(sample)
            if not found or (varied and len(cells) > MAX_VARIED):
                return {}
            if varied and found.keys() == parts(few).keys():
                read = parts
    return read(Parser(Shapes(cells), context))


def _try_readers(parser: Parser) -> Found:
    """The result of the first reader that explains the column, or else the parts of its cells."""
    shapes, context = parser.shapes, parser.context
    readers = [numbers.yes_no, dates.dates_or_times, numbers.quantities]
    if context.forced in _NUMBERS:
        readers = [numbers.quantities, numbers.yes_no]
    elif context.forced:
        readers = [dates.dates_or_times]
    for reader in readers:
        try:
            parsed = reader(parser)
        except Ambiguous as error:
            if not (context.forced or _mostly_figures(shapes)):
                continue
            kind: Kind = "date" if reader is dates.dates_or_times else "number"
            parsed = Parsed(kind, shapes.blank(), ambiguity=str(error))
        if not (parsed.ambiguity or _is_convincing(parsed, shapes, context)):
            continue
        for one in (parsed, *parsed.parts.values()):
            if one is parsed or one.count == parsed.count:
                one.unread = np.flatnonzero(~np.isfinite(one.values) & ~shapes.empty)
        if reader is numbers.quantities and not (context.forced or parsed.ambiguity):
            return _parts_instead(parsed, parser) or parsed
        return parsed
    return parts(parser)


def _parts_instead(parsed: Parsed, parser: Parser) -> dict[str, Parsed]:
    """The parts, if the cells are descriptions or if parts explain the unread ones.

    An example of the latter is "5000 mAh | 33W" among cells such as "5000 mAh".
    """
    figures = [
        shape.rows
        for shape in parser.shapes
        if np.isnan(parsed.values[shape.rows[0]]) and FIGURE.match(shape.text)
    ]
    mixed = parts(parser) if figures or parsed.incidental else {}
    for part in mixed.values():
        gained = sum(int(np.isfinite(part.values[rows]).sum()) for rows in figures)
        if part.count >= parsed.count + gained and gained >= max(2, parser.shapes.filled / 50):
            return mixed
    if parsed.incidental:
        return parsed.parts or mixed or {parsed.unit or "number": parsed}
    return {}


def _mostly_figures(shapes: Shapes) -> bool:
    """A few dates or prices among remarks do not make a column ambiguous."""
    short = (s for s in shapes if len(s.text) < 40 and re.match(r".{0,20}[0-9]", s.text))
    return 2 * sum(len(shape.rows) for shape in short) > shapes.filled


def _is_convincing(parsed: Parsed, shapes: Shapes, context: Context) -> bool:
    """Whether enough cells were read for the column to be of that kind."""
    count, unread = parsed.count, shapes.filled - parsed.count
    if not count or context.forced:
        return count > 0
    if parsed.unit == "yes/no":  # A third answer that recurs makes the column a category.
        return unread <= max(count >= 3, count / 20)
    if count >= 1.5 * unread:
        return True
    # Many different prices are convincing beside one "Call us", however often that comes.
    wordings = sum(not np.isfinite(parsed.values[shape.rows[0]]) for shape in shapes)
    different = len(np.unique(parsed.values[np.isfinite(parsed.values)]))
    return 4 * count >= unread and different >= 4 * wordings
