"""Whether a point or a comma marks decimals, and the numbers that follow from that."""

import re
from collections.abc import Sequence

import numpy as np

from listen_async.tables.amounts import Amount, Span
from listen_async.tables.arrays import Floats
from listen_async.tables.context import Context
from listen_async.tables.shapes import Shape

POINT, COMMA = STYLES = ("decimal-point", "decimal-comma")
# Groups of two before the last three are Indian: 1,45,000.
_SPELLING = {
    style: re.compile(
        rf"(?:[0-9]{{1,3}}(?:(?:{group}[0-9]{{2}})*{group}[0-9]{{3}}|(?:[{group} '][0-9]{{3}})+)"
        rf"|[0-9]*)(?:{mark}(?P<decimals>[0-9]+))?(?:[eE](?P<power>[-+]?[0-9]+))?"
    )
    for style, mark, group in ((POINT, r"\.", ","), (COMMA, ",", r"\."))
}


def _fitting(shape: Shape, span: Span) -> list[str]:
    return [style for style in STYLES if _SPELLING[style].fullmatch(shape.text, *span)]


def style(amounts: Sequence[Amount], context: Context) -> str:
    """How to read the column's cells that allow both, such as 1,250."""
    if context.forced in STYLES:
        return context.forced
    shown, doubtful, hundreds = set(), [], False
    for amount in amounts:
        shape, span = amount.shape, amount.terms[0][0]
        number, fitting = shape.text[slice(*span)], _fitting(shape, span)
        if len(fitting) == 1:
            shown.update(fitting)
        elif fitting and ("." in number or "," in number):
            if shape.digits(*span).min() < 1000:  # 0.125
                shown.add(POINT if "." in number else COMMA)
            doubtful.append((amount, "." in number))
        else:
            hundreds |= len(number) >= 3 and amount.unit == amounts[0].unit
    if len(shown) == 1 or not doubtful:
        return min(shown, default=POINT)
    if context.typed:
        return POINT
    if not shown:
        points = [amount for amount, point in doubtful if point]
        # 950 beside 1.200, or €1.200, rarely means a little over one.
        odd = any(a.currency or (hundreds and a.unit == amounts[0].unit) for a in points)
        seen = context.conventions.seen.intersection(STYLES)
        if seen == {COMMA}:
            return COMMA
        semicolons = context.conventions.grid.separator == ";"
        if semicolons and hundreds and not seen and len(points) in (0, len(doubtful)):
            return COMMA if points else POINT
        if not odd and (seen == {POINT} or not semicolons):
            return POINT
    shape = doubtful[0][0].shape
    raise context.ambiguous(shape.rows[0], shape.text, "may have decimals or thousands", STYLES)


def value(shape: Shape, span: Span, preferred: str) -> Floats:
    """NaN where the digits are grouped as no number is: 1.2.3."""
    number = _SPELLING[preferred].fullmatch(shape.text, *span)
    number = number or _SPELLING[COMMA if preferred == POINT else POINT].fullmatch(
        shape.text, *span
    )
    if not number:
        return np.full(len(shape.rows), np.nan)
    end = number.start("power") if number["power"] else span[1]
    values = shape.digits(span[0], end, decimals=len(number["decimals"] or ""))
    if number["power"]:
        power = 10.0 ** shape.digits(*number.span("power"))
        return values / power if "-" in number["power"] else values * power
    return values
