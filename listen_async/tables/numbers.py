"""A column's quantities, brought to one scale."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from listen_async.tables import amounts as grammar
from listen_async.tables import arrays, decimals, units
from listen_async.tables.amounts import Amount
from listen_async.tables.context import Ambiguous, Context, Parsed
from listen_async.tables.grid import quoted
from listen_async.tables.shapes import Shape, Shapes
from listen_async.tables.units import BARE, UNITS, Unit

T = TypeVar("T")

_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_TICKS = ("x", "X", "✓", "✔", "✅")


def plain(cells: pa.Array, sample: pa.Array, context: Context) -> Parsed | None:
    """The quick way, for a column that holds bare numbers and empty cells only."""
    pointed = [cell for cell in sample.to_pylist() if "." in cell]
    doubtful = not context.typed and all(map(_THOUSANDS.fullmatch, pointed))
    if (doubtful or context.forced == decimals.COMMA) and re.search(rb"\.", cells.buffers()[2]):
        return None
    try:
        sample.cast(pa.float64())
        filled = np.flatnonzero(arrays.sizes(cells))
        some = cells if len(filled) == len(cells) else arrays.take(cells, filled)
        values = np.full(len(cells), np.nan)
        values[filled] = arrays.to_numpy(some.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return Parsed("number", values)


def yes_no(shapes: Shapes, context: Context) -> Parsed:
    values = shapes.blank()
    for shape in shapes:
        if (word := shape.text.lower()) in units.YES or word in units.NO:
            values[shape.rows] = word in units.YES
    if shapes and all(shape.text in _TICKS for shape in shapes):  # unticked means no
        values[:] = 0
        for shape in shapes:
            values[shape.rows] = 1
    return Parsed("number", values, "yes/no")


def quantities(shapes: Shapes, context: Context) -> Parsed:
    amounts = [amount for shape in shapes if (amount := grammar.parse(shape))]
    reading = measure(amounts, shapes, context)
    for shape in shapes:
        if (word := shape.text.lower()) in units.NUMBER_WORDS:
            reading.values[shape.rows] = units.NUMBER_WORDS[word]
        elif re.fullmatch(r"[★⭐]+☆*|\${1,5}|€{1,5}|£{1,5}", word):  # marks that are counted
            reading.values[shape.rows] = len(word.rstrip("☆"))
        elif amounts and word in units.ZERO_WORDS:
            reading.values[shape.rows] = 0
    return reading


def estimate(reading: Parsed, shapes: Shapes, context: Context) -> None:
    """Place ranges and "unlimited" among a column's numbers, where missing would mislead more."""

    def place(shape: Shape, values: arrays.Floats | float, how: str) -> None:
        reading.values[shape.rows] = values
        taken.setdefault(how, shape.cell)

    taken: dict[str, str] = {}
    unread = [shape for shape in shapes if np.isnan(reading.values[shape.rows[0]])]
    if ranges := [pair for shape in unread if (pair := grammar.ends(shape))]:
        single = [amount for shape in shapes if (amount := grammar.parse(shape))]
        with suppress(Ambiguous):
            low, high = (
                measure([*single, *ends], shapes, context) for ends in zip(*ranges, strict=True)
            )
            for shape in (start.shape for start, _ in ranges):
                middle = (low.values[shape.rows] + high.values[shape.rows]) / 2
                if low.unit == high.unit == reading.unit and np.isfinite(middle).all():
                    place(shape, middle, "the middle of the range")
    largest = np.fmax.reduce(reading.values)
    for shape in unread:
        if shape.text.lower() in units.UNLIMITED and largest > 0:
            place(shape, 2 * largest, "twice the largest number")
    reading.notes += [
        f"Column {quoted(context.name)}: took {quoted(cell)} as {how}."
        for how, cell in taken.items()
    ]


def measure(amounts: Sequence[Amount], shapes: Shapes, context: Context) -> Parsed:
    """Amounts that measure something else than the rest of the column are left out."""
    values = shapes.blank()
    amounts = in_context(amounts, context)
    if 2 * tally(amounts, lambda amount: bool(amount.currency))[True] > shapes.filled:
        amounts = [a for a in amounts if a.currency or a.unit.family in ("", "period")]
    target = _target(amounts, context)
    amounts = [a for a in amounts if a.unit == BARE or a.unit.family == target.family]
    if target.family not in ("", "period") and not any(
        a.currency for a in amounts if a.unit != BARE
    ):
        amounts = [a for a in amounts if not a.currency]  # $5,000 beside 10%
    if not target.known:  # 4K beside 1080p
        amounts = [a for a in amounts if a.unit != BARE or a.currency or not a.magnitude]
    if not amounts:
        return Parsed("number", values)
    money = [amount for amount in amounts if amount.currency]
    other = next((a.shape for a in money if a.currency != money[0].currency), None)
    if other and context.forced not in ("number", *decimals.STYLES):
        why = f"is in another currency than {money[0].shape.text!r}, and no rate is known"
        raise context.ambiguous(other.rows[0], other.text, why, ("text", "number"))
    style = decimals.style(amounts, context)
    # Shops bracket every count of reviews; accountants bracket only what is negative.
    accounts = bool(money) or (target.known and not all(a.bracketed for a in amounts))
    for amount in amounts:
        shape = amount.shape
        total = np.zeros(len(shape.rows))
        for span, unit in amount.terms:
            part = decimals.value(shape, span, style) + amount.fraction
            total += part if unit in (BARE, target) else part * unit.scale / target.scale
        if amount.out_of:
            total[shape.digits(*amount.out_of) != int(amount.unit.name)] = np.nan
        if amount.magnitude:
            total = (total * units.MAGNITUDES[amount.magnitude]).round(6)
        negative = amount.negative or (amount.bracketed and accounts)
        values[shape.rows] = -total if negative else total
    name = f"out of {target.name}" if target.name.isdigit() else target.name
    return Parsed("number", values, f"{money[0].currency if money else ''} {name}".strip())


def in_context(amounts: Sequence[Amount], context: Context) -> list[Amount]:
    """Settle the letters that only the rest of the column can explain."""
    found = {amount.unit.family for amount in amounts}
    timed = "time" in found or context.named("duration|time")
    large = any(amount.magnitude and amount.unit == BARE for amount in amounts)
    scales = [amount.unit for amount in amounts if amount.out_of]
    seconds = any(len(a.terms) == 3 and ":" in a.shape.text for a in amounts)

    def settled(amount: Amount) -> Amount:
        span, unit = amount.terms[0]
        if timed and (unit.name == "m" or amount.magnitude == "m") and not amount.currency:
            return replace(amount, terms=[(span, UNITS["min"])], magnitude="")
        if large and unit.name == "m":  # 1.5m beside 900k
            return replace(amount, terms=[(span, BARE)], magnitude="m")
        if unit.name == "l" and amount.after:  # 1.2L Ratings beside 900 Ratings: a lakh
            counted = units.split_unit(amount.after)[0]
            if counted.family in found:
                return replace(amount, terms=[(span, counted)], magnitude="l", after="")
        if unit.name == "stars" and scales:
            return replace(amount, terms=[(span, BARE)])
        if seconds and len(amount.terms) == 2 and ":" in amount.shape.text:  # 59:30 by 1:02:10
            return replace(amount, terms=[(span, UNITS["min"]), (amount.terms[1][0], UNITS["s"])])
        return amount

    return [settled(amount) for amount in amounts]


def tally(amounts: Iterable[Amount], key: Callable[[Amount], T]) -> Counter[T]:
    """Rows by key."""
    counts: Counter[T] = Counter()
    for amount in amounts:
        counts[key(amount)] += len(amount.shape.rows)
    return counts


def _target(amounts: Sequence[Amount], context: Context) -> Unit:
    """The unit of the column, which is also that of its bare numbers."""
    families = tally(amounts, lambda amount: amount.unit.family)
    bare = families.pop("", 0)
    if not families:
        return BARE
    family, count = families.most_common(1)[0]
    written = tally((a for a in amounts if a.unit.family == family), lambda amount: amount.unit)
    unit = max(written, key=lambda unit: (written[unit], -unit.scale))
    header = re.findall(r"[^\W_]+|%", f"{context.name} {context.about}"[:200])
    stated = [u for word in header if (u := units.split_unit(word)[0]).family == family]
    if bare and stated:
        return stated[-1] if unit.known else unit
    # Among bare numbers, "3 left" is debris and "900 g" is on an unknown scale.
    belongs = count >= bare or ((unit.known or count > 1) and _fits(unit, amounts))
    return unit if belongs else BARE


def _fits(unit: Unit, amounts: Sequence[Amount]) -> bool:
    """Whether the numbers written with the unit are about as large as the bare ones."""

    def sizes(wanted: Unit) -> arrays.Floats:
        chosen = (amount for amount in amounts if amount.unit == wanted)
        return np.concatenate(
            [decimals.value(a.shape, a.terms[0][0], decimals.POINT) for a in chosen]
        )

    bare, written = sizes(BARE), sizes(unit)
    return bool(bare.min() / 3 <= written.min() and written.max() <= bare.max() * 3)
