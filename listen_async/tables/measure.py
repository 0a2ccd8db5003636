"""A column's amounts, brought to one currency, unit and period."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from listen_async.tables import decimals, locales
from listen_async.tables.amounts import HARMLESS, Amount, count_rows
from listen_async.tables.arrays import Floats
from listen_async.tables.context import Context, Parsed
from listen_async.tables.shapes import Shapes
from listen_async.tables.units import BARE, PERIODS, UNITS, Unit, known_unit

_FLOOR = (
    r"floor|stor[e]?y|level|stock|geschoss|[eé]tage|piso|planta|piano|andar|pi[eę]tro|verdieping"
    r"|våning|patro|kerros|этаж|поверх|楼|階|층|rank|place"
)
_SCALED = r"(?i)illion|thousand|lakh|crore|\b(?:mio|mrd|tsd|mn|bn|000s?)\b|[$€£] ?[kmb]\b"
_PAY = (
    r"salar|\bpay\b|wage|\bcomp(ensation)?\b|income|gehalt|lohn|salaire|rémunération|sueldo"
    r"|stipendio|wynagrodzenie|зарплат|給|薪"
)
_LARGE = rf"{_PAY}|price|preis|prix|precio|cost|budget|mileage|miles|odometer"
_DENOMINATORS = (2, 3, 4, 8, 16, 32, 64)
_RATING = r"rating|score|stars|grade|mark|note|bewertung"


def measure(amounts: Sequence[Amount], shapes: Shapes, context: Context) -> Parsed:
    """An amount that measures something else than the rest of the column stays unread."""
    amounts = _as_in_header(_in_light_of_others(amounts), context)
    amounts, currency = _in_one_currency(amounts, context)
    unit, stated = _commonest(amounts, lambda amount: amount.unit, context)
    amounts = [amount for amount in amounts if amount.unit.family in ("", unit.family)]
    per, per_stated = _commonest(amounts, lambda amount: amount.per, context)
    amounts = [amount for amount in amounts if amount.per.family in ("", per.family)]
    if context.named(_PAY):  # Nobody is paid for 365 days a year, so a day rate does not convert.
        daily = PERIODS["days"]
        amounts = [a for a in amounts if a.per == BARE or (a.per == daily) == (per == daily)]
    if unit != BARE:  # "3/4 hour" beside "2 hours" is no score.
        amounts = [a for a in amounts if not (a.out_of and a.remark[:1].isalpha())]
    if not unit.known:  # 4K is no number beside 1080p.
        amounts = [a for a in amounts if a.unit != BARE or a.terms[0].factor == 1]
    style = decimals.style([*amounts, *(a.high for a in amounts if a.high)], context)
    # Shops put every count of reviews in brackets, and accountants only what is negative.
    accounts = bool(currency) or (unit.known and not all(a.bracketed for a in amounts))
    ranged = any(amount.high for amount in amounts)
    values = shapes.blank()
    low, high = (shapes.blank(), shapes.blank()) if ranged else (values, values)
    for amount in amounts:
        rows, ends = amount.shape.rows, convert(amount, unit, per, style)
        sign = -1 if amount.bracketed and accounts and not amount.negative else 1
        values[rows] = sign * ((ends[0] + ends[1]) / 2 if amount.high else ends[0])
        if ranged:
            low[rows], high[rows] = ends
    name = _scale_scores(amounts, values, context) or unit.name
    if not stated and not _drop_misfits(values, amounts, lambda a: a.unit != BARE, 3):
        name = name if unit == BARE else ""
    if not per_stated and not _drop_misfits(values, amounts, lambda a: a.per != BARE, 1.5):
        per = BARE
    _drop_misfits(values, amounts, lambda a: bool(strange_word(a) or a.label), 5, suspect=True)
    if currency or context.named(_LARGE):
        _drop_unscaled(values, amounts)
    if currency or unit.name == "%":
        _drop_contrasts(values, amounts)
    name = f"{currency} {name}".strip() + ("" if per.name.startswith("/") else " ") + per.name
    parsed = Parsed("number", values, name.strip())
    if ranged:
        for word, end in ("from", low), ("to", high):
            end[np.isnan(values)] = np.nan
            parsed.parts[word] = Parsed("number", end, parsed.unit)
    return parsed


def convert(amount: Amount, unit: Unit, per: Unit, style: str) -> tuple[Floats, Floats]:
    """The low and the high end for each row of the amount's shape. They differ only in a range."""
    low = _total(amount, unit, per, style)
    if not amount.high:
        return low, low
    high, factor = _total(amount.high, unit, per, style), amount.high.terms[0].factor
    if amount.terms[0].factor == 1 != factor:
        # The scale belongs to both ends in "30-40k", but only to the last in "900-1.2k".
        scaled = (low * factor).round(6)
        low = np.where(scaled <= high, scaled, np.where(100 * low >= high, low, np.nan))
    return np.where(low <= high, low, np.nan), high


def _total(amount: Amount, unit: Unit, per: Unit, style: str) -> Floats:
    shape, total = amount.shape, np.zeros(len(amount.shape.rows))
    fraction: Floats | float = amount.fraction
    if amount.ratio:
        over, under = (shape.digits(*span) for span in amount.ratio)
        fraction = np.where((over < under) & np.isin(under, _DENOMINATORS), over / under, np.nan)
    for term in amount.terms:
        part = decimals.value(shape, term.span, style) + fraction * (term is amount.terms[0])
        part = part if term.factor == 1 else (part * term.factor).round(6)
        total += part if term.unit in (BARE, unit) else part * term.unit.scale / unit.scale
    if amount.fee:
        total[decimals.value(shape, amount.fee, style) > amount.fee_share * total] = np.nan
    if re.search("[0-9]", shape.text[slice(*amount.unit_span)]):
        digits = shape.digits(*amount.unit_span)
        total[digits != digits[0]] = np.nan
    if amount.per not in (BARE, per):
        total = total * amount.per.scale / per.scale
    return -total if amount.negative else total


def _in_light_of_others(amounts: Sequence[Amount]) -> list[Amount]:
    """Takes "4 stars" beside "4/5" as a score, and "59:30" beside "1:02:10" as under an hour."""
    scores = any(amount.out_of for amount in amounts)
    seconds = any(len(a.terms) == 3 and ":" in a.shape.text for a in amounts)

    def settle(amount: Amount) -> Amount:
        units = [term.unit for term in amount.terms]
        if scores and amount.unit.family == "stars":
            units = [BARE]
        elif seconds and len(units) == 2 and re.match("[0-9]+:", amount.shape.text):
            units = [UNITS["min"], UNITS["s"]]
        terms = [term._replace(unit=unit) for term, unit in zip(amount.terms, units, strict=False)]
        return replace(amount, terms=terms)

    return list(map(settle, amounts) if scores or seconds else amounts)


def _as_in_header(amounts: list[Amount], context: Context) -> list[Amount]:
    """Bare numbers are in the header's currency and scale, so a cell in others cannot join them."""
    if all(amount.currency or amount.terms[0].factor != 1 for amount in amounts):
        return amounts
    if re.search(_SCALED, context.header) and any(
        amount.terms[0].factor == 1 for amount in amounts
    ):
        amounts = [amount for amount in amounts if amount.terms[0].factor == 1]
    if not any(amount.currency for amount in amounts):
        return amounts
    signs = re.findall(r"[€£¥₹]|\b[A-Z]{3}\b", context.header)
    if not (codes := frozenset().union(*map(locales.currency_codes, signs))):
        return amounts
    fitting = ("", "$") if any(code.endswith("D") for code in codes) else ("",)  # CAD, AUD, NZD
    return [
        a for a in amounts if a.currency in fitting or codes & locales.currency_codes(a.currency)
    ]


def _in_one_currency(amounts: list[Amount], context: Context) -> tuple[list[Amount], str]:
    """Keeps money or things with a unit, whichever is commoner. Gives the currency's sign too."""
    written = count_rows(amounts, lambda amount: amount.currency)
    del written[""]
    if written.total() <= count_rows(amounts, lambda amount: amount.unit != BARE)[True]:
        return [amount for amount in amounts if not amount.currency], ""
    amounts = [amount for amount in amounts if amount.unit == BARE]
    usual = written.most_common(1)[0][0]
    signs = {a.high.currency for a in amounts if a.high and a.high.currency} | written.keys()
    if len(signs) > 1 and context.forced not in ("number", *decimals.STYLES):
        codes, same = locales.currency_codes(usual), {""}
        for sign in sorted(signs, key=lambda sign: (-written[sign], sign)):
            if shared := codes & locales.currency_codes(sign):
                codes, same = shared, same | {sign}
        foreign = [a for a in amounts if not {a.currency, (a.high or a).currency} <= same]
        if 20 * sum(len(amount.shape.rows) for amount in foreign) > written.total():
            example = next(a.shape.text for a in amounts if a.currency == usual)
            why = f"is in another currency than {example!r}, and no rate is known"
            raise context.ambiguous(foreign[0].shape, why, ("text", "number"))
        amounts = [a for a in amounts if {a.currency, (a.high or a).currency} <= same]
    return amounts, locales.currency_sign(usual)


def _commonest(
    amounts: Sequence[Amount], key: Callable[[Amount], Unit], context: Context
) -> tuple[Unit, bool]:
    """The column's unit or period, and whether it comes from the header."""
    written = count_rows(amounts, key)
    bare = written.pop(BARE, 0)
    if not written:
        return BARE, False
    families = count_rows((a for a in amounts if key(a) != BARE), lambda a: key(a).family)
    family, count = families.most_common(1)[0]
    unit = max((u for u in written if u.family == family), key=lambda u: (written[u], -u.scale))
    for word in reversed(re.findall(r"[^\W_]+|%", context.header)) if bare else ():
        found = known_unit(word)
        for stated in (found, PERIODS.get(found.name if found else word.lower())):
            if stated and stated.family == family:
                return stated, True
    # One "3 left" among bare numbers is a stray remark, and does not give them all its unit.
    suffix = len(unit.name) == 1 and unit.name.isupper() and bare > 0  # "10 S" beside 10 is a name.
    return BARE if not unit.known and (count == 1 < bare or suffix) else unit, False


def strange_word(amount: Amount) -> str:
    """A word after the number that we do not know, where a scale or a period could stand."""
    plain = amount.unit != BARE or amount.out_of or HARMLESS.match(amount.remark)
    return "" if plain or not amount.remark[:1].isalpha() else amount.remark.split()[0]


def _drop_misfits(
    values: Floats,
    amounts: Sequence[Amount],
    marked: Callable[[Amount], bool],
    factor: float,
    *,
    suspect: bool = False,
) -> bool:
    """Splits the cells by a mark, such as having a unit, and checks the smaller group's sizes.

    A value beyond `factor` times the other group's range becomes NaN, as "900 g" does among 1.2
    and 1.4. Zero fits any scale. With `suspect`, the marked cells are the ones checked unless they
    are nearly all. Returns whether any marked cell is left.
    """
    groups = [[a.shape.rows for a in amounts if marked(a) == wanted] for wanted in (True, False)]
    if not all(groups):
        return bool(groups[0])
    with_mark, without = (rows[np.abs(values[rows]) > 0] for rows in map(np.concatenate, groups))
    check_marked = len(with_mark) < (4 if suspect else 1) * len(without)
    few, many = (with_mark, without) if check_marked else (without, with_mark)
    if len(few):
        sizes, usual = np.abs(values[few]), np.abs(values[many])
        values[few[(sizes < usual.min() / factor) | (sizes > usual.max() * factor)]] = np.nan
    return any(np.isfinite(values[rows]).any() for rows in groups[0])


def _drop_unscaled(values: Floats, amounts: Sequence[Amount]) -> None:
    """Among salaries such as 110k and 135k, a plain 120 has probably been typed without its k."""
    groups = [[a.shape.rows for a in amounts if a.terms[0].factor == f] for f in (1, 1000)]
    if all(groups):
        plain, scaled = map(np.concatenate, groups)
        sizes, smallest = np.abs(values[plain]), np.fmin.reduce(np.abs(values[scaled]))
        if 100 * np.fmax.reduce(sizes) < smallest:
            values[plain[1000 * sizes > smallest / 3]] = np.nan


def _drop_contrasts(values: Floats, amounts: Sequence[Amount]) -> None:
    """Where each cell has one of a few wordings, doubts all but the commonest.

    Single words tell kinds apart, like "profit" and "loss" in whatever language. Phrases often do
    not, so their numbers only have to match in size. Words that never recur are names.
    """

    def wording(amount: Amount) -> str:
        remark = amount.remark
        worded = remark[:2].isalpha() and not (remark.isupper() or HARMLESS.match(remark))
        return (amount.label or remark * worded).lower()

    counts = count_rows(amounts, wording)
    if "" not in counts and 1 < len(counts) <= min(3, counts.total() - 1):
        usual = counts.most_common(1)[0][0]
        _drop_misfits(values, amounts, lambda amount: wording(amount) != usual, 3)
        for amount in amounts:
            if wording(amount) != usual and " " not in wording(amount):
                values[amount.shape.rows] = np.nan


def _scale_scores(amounts: Sequence[Amount], values: Floats, context: Context) -> str:
    """Brings "8/10" to the scale of "4 out of 5", and names that scale.

    A place such as floor "3 out of 4" is no score, and stays 3.
    """
    scores = [(amount.shape, amount.out_of) for amount in amounts if amount.out_of]
    if not scores:
        return ""
    rows = np.concatenate([shape.rows for shape, _ in scores])
    most = np.concatenate([shape.digits(*found.span("most")) for shape, found in scores])
    scales, counts = np.unique(most, return_counts=True)
    if context.named(_FLOOR):
        return ""
    values[rows[values[rows] > most]] = np.nan
    if len(scales) == 1 or set(scales) <= {5, 10, 100} or context.named(_RATING):
        usual = scales[counts.argmax()]
        values[rows] = np.where(most == usual, values[rows], values[rows] * usual / most)
        for bare in (amount.shape.rows for amount in amounts if not amount.out_of):
            plain = values[bare]  # 8 beside "4/5", or 4.2 beside "85/100", is on another scale.
            values[bare[(plain > usual) | ((plain > 0) & (10 * plain < usual))]] = np.nan
        return f"out of {usual:g}"
    for shape, found in scores:
        if found["how"] == "/":  # It may as well be a fraction or a day.
            values[shape.rows] = np.nan
    return ""
