"""Dates and clock times, as seconds on the clock as written."""

import os.path
import re
from collections import Counter

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from listen_async.patterns import erase, pattern
from listen_async.tables import locales
from listen_async.tables.arrays import Floats
from listen_async.tables.context import Context, Parsed
from listen_async.tables.grid import quoted
from listen_async.tables.parser import Parser
from listen_async.tables.shapes import Shape, Shapes
from listen_async.tables.units import LETTER, known_unit

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = ORDERS = ("day-first", "month-first", "year-first")
DAY = 86_400
# The years that a date without one may get. They are fixed, so that a table means the same
# whenever it is read, and there are 28 because weekdays then repeat.
_YEARS = range(2027, 1999, -1)

# English is spelt out here so that most tables load no locale data.
_ENGLISH = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_ENGLISH.split(), 1) for n in (3, 4, 9)}
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_WEEKDAY = pattern(r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)(?:s|r|rs|(?:s|nes|rs|ur)?day)?\b")
_CLOCK = pattern(
    r"(?i)(?:(?:(?P<am>午前|上午|오전)|(?P<pm>午後|下午|오후)) ?|(?<=[0-9])T|(?<![\w.:]))"
    r"(?P<h>[0-9]{1,2})"
    r"(?=:|(?:\.[0-9]{2})? ?(?:[ap]\.?m|Uhr)\b)"
    r"(?:[:.](?P<m>[0-9]{2})(?::(?P<s>[0-9]{2})(?:[.,][0-9]+)?)?)?"
    r"(?: ?(?P<half>[ap])(?:(?:\. ?)?m\b\.?|$))?"
    r"(?: ?(?:Z|UTC|GMT|Uhr|(?-i:[A-Z]{1,2}[SDE]T))\b)?"
    r"(?: ?\(?\+(?P<later>[1-3])(?: ?(?:d|days?|Tag|j|jour))?\b\)?"
    r"|(?(s) ?[-+][0-9]{2}(?::?[0-9]{2})?|\+[0-9]{2}:[0-9]{2}))?"
)
_FILLER = pattern(
    r"(?i)\b(?:on|at|of|le|el)\b|\bd'|\((?:aged? [0-9]+|[-0-9]{10})\)"
    r"|(?<=[0-9])(?:st|nd|rd|th|er|[º°])(?!\w)|,|\(.\)|.曜日|星期.|.요일"
)
_Y, _Y2, _D = r"(?P<y>[12][0-9]{3})", r"'?(?P<y>[12][0-9]{3}|[0-9]{2})", r"(?P<d>[0-9]{1,2})"
_M, _NAME, _GAP = r"(?P<m>[0-9]{1,2})", rf"(?P<name>{LETTER}{{3,}}+)", r"[-/. ]*+"
_DATES = [
    pattern(rf"(?:[ .]|(?<= )-)*+{fields}[ .]*")
    for fields in (
        rf"{_Y}[-/.年년] ?{_M}[-/.月월] ?{_D}[日일]?",
        rf"{_Y}[-/](?P<m>[0-9]{{2}})",
        rf"{_Y}[年년] ?{_M}[月월]",
        rf"(?P<m>[0-9]{{2}}|[0-9](?=/|-19|-20))[-/.]{_Y}",
        rf"(?P<dotted>{_D}\. ?{_M})\. ?{_Y}?",
        rf"{_D} (?:thg|tháng) {_M}(?: năm)? +{_Y}",
        r"(?P<dotted>(?P<d>[0-9]{2})\.(?P<m>[0-9]{2}))\.(?P<y>[0-9]{2})",
        rf"(?P<slashed>{_D}[-/]{_M})[-/]{_Y2}",
        rf"{_D}{_GAP}{_NAME}(?:{_GAP}{_Y2})?",
        rf"{_NAME}(?:-| ?')(?P<y>[0-9]{{2}})",  # Spreadsheets write March 2011 as Mar-11.
        rf"{_NAME}{_GAP}{_Y}",
        rf"{_NAME}[-/. ]++{_D}(?:[-/. ]++{_Y2})?",
        rf"{_Y}{_GAP}{_NAME}(?:{_GAP}{_D})?",
    )
]
_PAST = r"born|birth|\bdob\b|built|founded|geburt|naissance|nacimiento"
_DURATION = "duration|length|runtime"
_WORD = pattern(rf"{LETTER}+")
_FOREIGN_DATE = pattern(
    rf"(?<![0-9.,])(?:19|20)[0-9]{{2}}(?![0-9])|(?:^|, )[0-9]{{1,2}}\.?[ -]{LETTER}{{3}}"
)


class _Date(Struct):
    shape: Shape
    year: Floats | None
    month: Floats
    day: Floats
    seconds: Floats
    weekday: int | None
    # If its numbers could stand in another order, "dotted" (1.2.2027) or "slashed" (1/2/2027).
    style: str
    short_year: bool


def dates_or_times(parser: Parser) -> Parsed:
    shapes, context = parser.shapes, parser.context
    dates, times, undated = [], shapes.blank(), 0
    foreign = _foreign_months(shapes)
    # Words that every cell starts with, such as "Released", may be a label or else a month.
    shared = os.path.commonprefix([shape.text for shape in shapes])  # noqa: RUF071
    label = re.match("[^0-9]*[ :]", shared)
    for shape in shapes:
        if shape.text.lower() == "noon":
            times[shape.rows] = DAY / 2
        if not re.search("[0-9]", shape.text):
            continue
        clock = _CLOCK.search(shape.text)
        date = _date(shape, clock, foreign)
        if not date and label and re.search("(?:19|20)[0-9]{2}", shape.text):
            unlabelled = replace(shape, text=erase(label) + shape.text[label.end() :])
            date = _date(unlabelled, clock, foreign)
        if date:
            dates.append(date)
        if clock and (date or clock[0] == shape.text):
            times[shape.rows] = date.seconds if date else _seconds(shape, clock)
            undated += 0 if date else len(shape.rows)
    # Timetables add the date only to what falls on another day: 13:15, then 01:10 22 Mar.
    clocks = Parsed("time", times)
    timetable = 4 * undated > clocks.count and not _are_durations(shapes, times, context)
    if clocks.count and (timetable or context.forced == "time"):
        return clocks
    parsed = Parsed("date", shapes.blank())
    _order_months(_order_years(dates, context), context)
    _give_centuries(dates, context)
    if yearless := [date for date in dates if date.year is None]:
        year = _give_years(yearless, [date.year for date in dates if date.year is not None])
        parsed.notes.append(
            f"Column {quoted(context.raw.name)} has dates without a year; took {year}."
        )
    for date in dates:
        parsed.values[date.shape.rows] = _days(date.year, date.month, date.day) * DAY + date.seconds
    return parsed


def _are_durations(shapes: Shapes, times: Floats, context: Context) -> bool:
    """One cell such as 36:10, which is no time of day, shows that a column holds durations."""
    digital = (shape for shape in shapes if re.fullmatch(r"[0-9]+:[0-9:]+", shape.text))
    return context.named(_DURATION) or any(np.isnan(times[s.rows]).any() for s in digital)


def from_serials(parsed: Parsed) -> Parsed:
    """Spreadsheets count days from the end of 1899."""
    days = np.where((parsed.values > 0) & (parsed.values < 1e5), parsed.values, np.nan)
    return Parsed("date", ((days - 25_569) * DAY).round())


def _seconds(shape: Shape, clock: re.Match[str] | None) -> Floats:
    if not clock:
        return np.zeros(len(shape.rows))
    hour, minute, second, later = (
        shape.digits(*clock.span(field)) for field in ("h", "m", "s", "later")
    )
    valid = (hour <= 24) & (minute < 60) & (second <= 60)
    if clock["half"] or clock["am"] or clock["pm"]:
        hour = hour % 12 + (12 if clock["pm"] or clock["half"] in ("p", "P") else 0)
    return np.where(valid, later * DAY + hour * 3600 + minute * 60 + second, np.nan)


def _without_clock(text: str) -> str:
    """Spaces replace the clock time, English weekdays and small words, so digits stay in place."""
    return _FILLER.sub(erase, _WEEKDAY.sub(erase, _CLOCK.sub(erase, text, 1)))


def _foreign_months(shapes: Shapes) -> dict[str, int | None]:
    """The column's month names, if it seems to hold dates in another language than English."""
    words: Counter[str] = Counter()
    for shape in shapes:
        if _FOREIGN_DATE.search(shape.text):
            found = _WORD.findall(_without_clock(shape.text).lower())
            words.update(dict.fromkeys(found if len(found) < 7 else (), len(shape.rows)))
    strange = [w for w in words if len(w) > 2 and w not in _MONTHS and not known_unit(w)]
    if 10 * sum(words[word] for word in strange) < max(1, shapes.filled):
        return {}
    months = locales.agreed_meanings(words, locales.MONTHS.__getitem__)
    # "2 set" and "4 pro" are dates only beside other months or with a year.
    dated = any(re.search("[0-9]{4}", shape.text) for shape in shapes)
    return months if dated or len(months) > 1 or any(len(word) > 4 for word in months) else {}


def _date(
    shape: Shape, clock: re.Match[str] | None, foreign: dict[str, int | None]
) -> _Date | None:
    text, months = _without_clock(shape.text), foreign or _MONTHS
    if foreign and (names := [w for w in _WORD.findall(text) if w.lower() in foreign]):
        # Only the last name is kept, because Spanish "mar" is Tuesday as well as March.
        for word in _WORD.finditer(text):
            if word.start() != text.rindex(names[-1]) and locales.DATE_WORDS[word[0]]:
                text = text[: word.start()] + erase(word) + text[word.end() :]
    if not (match := next(filter(None, (date.fullmatch(text) for date in _DATES)), None)):
        return None
    fields = match.groupdict()
    if "name" in fields and not months.get(fields["name"].lower()):
        return None

    def field(name: str, default: int) -> Floats:
        written = fields.get(name)
        return shape.digits(*match.span(name)) if written else np.full(len(shape.rows), default)

    year = field("y", 0) if fields["y"] else None
    short_year = len(fields["y"] or "") == 2
    month = field("m", months.get(fields.get("name", "").lower()) or 0)
    named = None if foreign else _WEEKDAY.search(shape.text)
    weekday = _WEEKDAYS.index(named[1].casefold().replace("ı", "i")[:3]) if named else None
    style = next((style for style in ("dotted", "slashed") if style in fields), "")
    seconds = _seconds(shape, clock)
    return _Date(shape, year, month, field("d", 1), seconds, weekday, style, short_year)


def _give_centuries(dates: list[_Date], context: Context) -> None:
    """Two-digit years run from 1969, as in POSIX, or from 1930 in a column that looks back."""
    short = [(date, date.year) for date in dates if date.short_year and date.year is not None]
    past = context.named(_PAST) or any(year.max() >= 69 for _, year in short)
    for date, year in short:
        date.year = year + np.where(year < (30 if past else 69), 2000, 1900)


def _order_years(dates: list[_Date], context: Context) -> list[_Date]:
    """Swaps day and year in dates such as 27/03/15, if the user says so. Returns the others."""
    short = [(d, d.year) for d in dates if d.style and d.short_year and d.year is not None]
    if context.forced == YEAR_FIRST:
        for date, last in short:
            date.year, date.day = date.day, last
        return [date for date in dates if not (date.style and date.short_year)]
    if short and context.forced not in ORDERS:
        first = np.concatenate([date.day for date, _ in short])
        last = np.concatenate([last for _, last in short])
        # The same two days in many years are less likely than many days in the same two years.
        narrow = len(first) > 2 and first.min() > 12 and np.ptp(first) <= 2
        if narrow and np.ptp(last) > 5 and 1 <= last.min() <= last.max() <= 31:
            why = "may start with the day or the year"
            raise context.ambiguous(short[0][0].shape, why, (DAY_FIRST, YEAR_FIRST))
    return dates


def _order_months(dates: list[_Date], context: Context) -> None:
    """Swaps day and month where the column, or else the table, puts the month first."""

    def show(dates: list[_Date]) -> set[str]:
        pairs = [(DAY_FIRST, d.day, d.month) for d in dates]
        pairs += [(MONTH_FIRST, d.month, d.day) for d in dates]
        return {
            name for name, day, month in pairs if ((day > 12) & (day <= 31) & (month <= 12)).any()
        }

    # Dates with dots start with the day, unless one of them or the user says otherwise.
    dotted = [date for date in dates if date.style == "dotted"]
    either = [date for date in dates if date.style == "slashed"]
    if (context.forced == MONTH_FIRST and not either) or MONTH_FIRST in show(dotted):
        either += dotted
    doubtful = [d for d in either if ((d.day != d.month) & (d.day <= 12) & (d.month <= 12)).any()]
    shown = {context.forced} if context.forced in (DAY_FIRST, MONTH_FIRST) else show(either)
    if doubtful and len(shown := shown or context.table.conventions.intersection(ORDERS)) != 1:
        why = "may start with the day or the month"
        raise context.ambiguous(doubtful[0].shape, why, (DAY_FIRST, MONTH_FIRST))
    for date in either:
        swap = np.full(len(date.day), MONTH_FIRST in shown) if len(shown) == 1 else date.month > 12
        date.day, date.month = np.where(swap, [date.month, date.day], [date.day, date.month])


def _give_years(dates: list[_Date], stated: list[Floats]) -> int:
    """Picks a year that fits the weekdays: that of the other dates, or else the latest.

    The dates may run into a new year, so they are taken to start after their longest gap.
    """
    months = sorted({int(date.month[0]) for date in dates})
    gaps = {month: (month - months[i - 1]) % 12 for i, month in enumerate(months)}
    first = max(gaps, key=lambda month: gaps[month])
    month, day, weekday = np.array(
        [(d.month[0], d.day.max(), np.nan if d.weekday is None else d.weekday) for d in dates]
    ).T

    def fit(year: int) -> int:
        days = _days(year + (month < first), month, day)
        weekdays = (days + 3) % 7  # 1970 began on a Thursday.
        return int(np.isfinite(days).sum() + (weekdays == weekday).sum())

    year = max([*(int(years.max()) for years in stated[-1:]), *_YEARS], key=fit)
    for date in dates:
        date.year = np.where(date.month < first, year + 1.0, year)
    return year


def _days(year: Floats | None, month: Floats, day: Floats) -> Floats:
    """Days since 1970, or NaN for a day that the calendar does not have."""
    assert year is not None
    months = ((year - 1970) * 12 + month - 1).astype(np.int64)
    # Converting each month once is much quicker than converting each row.
    span = np.arange(months.min(), months.max() + 2)
    starts = span.astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
    days = starts[months - span[0]] + day - 1
    in_month = (day >= 1) & (days < starts[months - span[0] + 1])
    return np.where((year < 2200) & (month >= 1) & (month <= 12) & in_month, days, np.nan)
