"""Whether a point or a comma marks decimals, and the numbers that follow from that."""

import re
from collections.abc import Sequence

import numpy as np

from listen_async.patterns import pattern
from listen_async.tables import locales
from listen_async.tables.amounts import Amount, Span
from listen_async.tables.arrays import Floats
from listen_async.tables.context import Context
from listen_async.tables.shapes import Shape
from listen_async.tables.units import BARE

POINT, COMMA = STYLES = ("decimal-point", "decimal-comma")
# Groups of two before the last three are Indian: 1,45,000.
_SPELLING = {
    style: pattern(
        rf"(?:[0-9]{{1,3}}(?:(?:{group}[0-9]{{2}})*{group}[0-9]{{3}}|(?:[{group} '][0-9]{{3}})+)"
        rf"|[0-9]*)(?:{mark}(?P<decimals>[0-9]+))?(?:[eE](?P<power>[-+]?[0-9]+))?"
    )
    for style, mark, group in ((POINT, r"\.", ","), (COMMA, ",", r"\."))
}
_ENGLISH_SCALE = pattern(
    r"(?i)[0-9] ?(?:[kmbt]n?|[a-z]+illion|thousand|lakh|cr|crore)\b(?! ?€)|[万萬億亿만억]"
)
_WHOLE_UNITS = ("mAh", "mi", "m²", "sq ft", "ml", "MHz", "W")  # never given to a thousandth
_WHOLE_HEADER = (
    r"mileage|odometer|laufleistung|km ?stand|kilometer|[kq]u?ilom[eé]tra|chilometr|przebieg"
    r"|population|einwohner|habitant|inwoners"
)
_MONEY_HEADER = (
    r"pri[cjx]|preis|pre[czç]|miete|rent|salar|gehalt|cena|loyer|alquiler|\beur\b|\bkm\b"
)


def style(amounts: Sequence[Amount], context: Context) -> str:
    """How to read the column's numbers that allow both readings, such as 1,250."""
    if context.forced in STYLES:
        return context.forced
    shown = set()  # the styles that some number allows alone
    doubtful, whole = [], []  # the amounts that allow both styles, with a mark and without one
    precise = False  # whether some number surely has three decimals or more
    for amount in amounts:
        number = _written(amount)
        fitting = [style for style in STYLES if _SPELLING[style].fullmatch(number)]
        if COMMA in fitting and amount.shape.text.startswith(",-", amount.terms[0].span[1]):
            fitting = [COMMA]  # The dash of "1.299,-" stands for its decimals.
        if len(fitting) == 1:
            shown.update(fitting)
            precise |= bool(re.search("[.,][0-9]{4}|[0-9]{4}[.,][0-9]{3}", number))
        elif fitting and ("." in number or "," in number):
            if _digits(amount).min() < 1000:  # 0.125
                shown.add(POINT if "." in number else COMMA)
                precise = True
            doubtful.append(amount)
        else:
            whole.append(amount)
    if not doubtful or (context.raw.typed and len(shown) != 1):
        return min(shown) if len(shown) == 1 else POINT
    first = doubtful[0]
    dotted = [amount for amount in doubtful if "." in _written(amount)]
    money = bool(first.currency) and first.terms[0].factor == 1
    # Beside 950, or beside €85, the number 1.200 is hardly a little over one.
    beside_whole = any(
        len(_written(a)) > 2 - money and a.terms[0][1:] == first.terms[0][1:] for a in whole
    )
    chosen = None
    if len(shown) == 1:
        # One slip such as "$12,50" must not turn every "$1,250" into a dollar and a quarter.
        decimal = shown == {POINT if dotted else COMMA} and len(dotted) in (0, len(doubtful))
        english = money and first.currency in "$£" and not dotted
        implausible = english or (beside_whole and (money or _is_padded(doubtful)))
        chosen = None if decimal and implausible and not precise else min(shown)
    elif not shown:
        choose = _for_dots if dotted else _for_commas
        chosen = choose(dotted or doubtful, beside_whole, context)
    if chosen:
        return chosen
    why = "may have decimals or thousands"
    raise context.ambiguous(first.shape, why, STYLES)


def _for_dots(amounts: list[Amount], beside_whole: bool, context: Context) -> str | None:
    """The style of numbers such as 1.250, when no cell of their column settles it."""
    first, seen = amounts[0], context.table.conventions.intersection(STYLES)
    digits = np.concatenate([_digits(amount) for amount in amounts])
    scaled, bare = first.terms[0].factor != 1, first.unit == BARE and not first.currency
    semicolons = context.table.grid.separator == ";"
    if seen == {COMMA} or (not scaled and _only_thousands(first, digits, context)):
        return COMMA
    if beside_whole:
        return COMMA if not bare or (not seen and (_is_padded(amounts) or semicolons)) else None
    if first.currency and not scaled:
        return None
    if seen == {POINT} or first.unit.name in ("%", "s", "stars"):
        return POINT
    if scaled:
        return POINT if _ENGLISH_SCALE.search(first.shape.text) and not semicolons else None
    step = 10 if context.named(_MONEY_HEADER) else 100
    rounded = digits.max() >= 10_000 and not (digits % step).any()
    return POINT if bare and not (semicolons or rounded) else None


def _for_commas(amounts: list[Amount], beside_whole: bool, context: Context) -> str | None:
    """The style of numbers such as 1,250. It is the English one unless something suggests not."""
    first, seen = amounts[0], context.table.conventions.intersection(STYLES)
    digits = np.concatenate([_digits(amount) for amount in amounts])
    scaled = first.terms[0].factor != 1
    thousands = beside_whole or (not scaled and _only_thousands(first, digits, context))
    if seen == {COMMA}:
        return None if beside_whole else COMMA
    continental = (
        context.table.grid.separator == ";"
        or re.search("[0-9] ?(?:€|%)", first.shape.text)
        or (scaled and not _ENGLISH_SCALE.search(first.shape.text))
    )
    return POINT if thousands or seen or not continental else None


def _only_thousands(first: Amount, digits: Floats, context: Context) -> bool:
    """Whether three decimals would make no sense. `digits` are the numbers without their mark."""
    large = digits.max() >= 10_000
    tens, hundreds = (not (digits % step).any() for step in (10, 100))  # Are they all so round?
    if first.currency:
        decimals = locales.currency_decimals(first.currency)
        # Fuel costs 1.799 € and a share $12.345, but neither is written with a closing zero.
        either = (large and tens) if first.currency in "$£" else (large or tens)
        return decimals == 0 or (decimals == 2 and bool(either) and first.per.family[:1] != "/")
    unit = first.unit
    counted = not unit.known and re.fullmatch(r"rpm|\w[^\W0-9A-Z]{4,}", unit.name)
    if counted or unit.name in _WHOLE_UNITS or context.named(_WHOLE_HEADER):
        return True
    priced = unit == BARE and context.named(_MONEY_HEADER)
    measured = priced or unit.name not in ("", "%", "s", "kg")
    pointed = unit == BARE and POINT in context.table.conventions
    return bool(large and hundreds and measured and not pointed)


def _is_padded(amounts: list[Amount]) -> bool:
    """Whether a number ends in zero. Someone who writes 950 would write 1.2, not 1.200."""
    return any((_digits(amount) % 10 == 0).any() for amount in amounts)


def _written(amount: Amount) -> str:
    return amount.shape.text[slice(*amount.terms[0].span)]


def _digits(amount: Amount) -> Floats:
    return amount.shape.digits(*amount.terms[0].span)


def value(shape: Shape, span: Span, preferred: str) -> Floats:
    """NaN where the digits are grouped as no number is: 1.2.3."""
    other = COMMA if preferred == POINT else POINT
    spellings = (_SPELLING[style].fullmatch(shape.text, *span) for style in (preferred, other))
    if not (number := next(filter(None, spellings), None)):
        return np.full(len(shape.rows), np.nan)
    end = number.start("power") if number["power"] else span[1]
    values = shape.digits(span[0], end, decimals=len(number["decimals"] or ""))
    if number["power"]:
        power = 10.0 ** shape.digits(*number.span("power"))
        return values / power if "-" in number["power"] else values * power
    return values
