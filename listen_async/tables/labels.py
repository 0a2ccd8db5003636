"""Columns that hold no quantity: categories, text and ids."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from listen_async.patterns import pattern
from listen_async.tables import arrays
from listen_async.tables.context import Context
from listen_async.tables.grid import one_line
from listen_async.tables.table import Column
from listen_async.tables.units import MISSING

MAX_LEVELS = 100
MAX_LEVEL_LENGTH = 60

_MISSING = arrays.strings(MISSING)
_ID_NAME = r"(^| )(id|uuid|guid|sku|asin|isbn|ean|upc|vin)$|^id "
_ROW_NAME = (
    r"^(#|n[or]|num|number|index|idx|key|ref|(s|sr|sl|serial|row|item|line)( ?n[or]| #| number)?"
    r"|column 1|(unnamed|index level)( \d+)*)$"
)
_CODE_NAME = (
    r"(^| )(zip|zipcode|postcode|plz|code|phone|tel|telephone|mobile|fax)$"
    r"|(phone|flight|model|part|serial|order|account|house|unit|train) (no|nr|number|#)$"
)
_VERSION_NAME = (
    r"(?<!con)(versi[oó]ne?|versão|versie|wersja|firmware)($| (of|d[eiou]l?) )"
    r"|версия|版本|バージョン"
)
_ADDRESS = pattern(
    r"(?i)\s*+((https?://|www\.)\S++|[\w.+-]++@[\w-]++\.[\w.]++|[0-9a-f-]{32,64})\s*"
)


def identifier_kind(cells: pa.Array, sample: list[str], context: Context) -> str | None:
    """Gives "id" for what only identifies a row, and "label" for digits that measure nothing."""
    filled = [cell.strip() for cell in sample if cell.strip().lower() not in MISSING]
    if not filled:
        return None
    if sum(map(bool, map(_ADDRESS.fullmatch, filled))) >= 0.8 * len(filled):
        return "id"
    unique = len(set(filled)) > 0.5 * len(filled)
    if context.named(_ID_NAME):
        return "id" if unique else "label"
    if all(re.fullmatch(r"\+[0-9 ]{10,20}", cell) for cell in filled):  # phone numbers
        return "label"
    if all(re.fullmatch(r"[0-9]{1,18}(\.0?)?", cell) for cell in filled):
        numbers = [int(cell.partition(".")[0]) for cell in filled]
        headed = not context.table.grid.columns[-1].name.startswith("column ")
        named = unique and headed and context.named(_ROW_NAME)
        if named or _counts_rows(cells, numbers, context):
            return "id"
        if any(re.fullmatch("0[0-9]{4,}", cell) for cell in filled):
            return "label"
    if all(re.fullmatch(r"[0-9]{2}\.[0-9]{2}", cell) for cell in filled) and min(filled) < "1":
        return "label"  # With its leading zero, 03.27 is a month or a time rather than a number.
    # Version 3.10 follows 3.9, and "10 S" is no quantity. But 8.1 and 12 can be ranked.
    ranked = all(re.fullmatch(r"[0-9]+(\.[0-9])?", cell) for cell in filled)
    versions = context.named(_VERSION_NAME) and not ranked
    return "label" if versions or context.named(_CODE_NAME) else None


def _counts_rows(cells: pa.Array, sample: list[int], context: Context) -> bool:
    """Whether a column numbers the rows. It must be long, because 1, 2, 3 may be bedrooms."""
    first = (context.is_first and not context.named("rank|place")) or context.named(r"^column \d+$")
    rising = len(cells) >= 12 and sample[0] <= 1 and sample == sorted(set(sample))
    last = cells[-1].as_py().strip().partition(".")[0]
    return first and rising and last == str(sample[0] + len(cells) - 1)


def label(name: str, cells: pa.Array, sample: list[str], forced: str | None) -> Column:
    """A category where there are few enough different values, or else text."""
    few = len(set(sample)) <= MAX_LEVELS and sum(map(len, sample)) <= MAX_LEVEL_LENGTH * len(sample)
    if forced == "category" or (forced not in ("text", "id") and few):
        column = _category(name, cells, limit=len(cells) if forced == "category" else MAX_LEVELS)
        if column:
            return column
    short = arrays.take(cells, np.flatnonzero(arrays.sizes(cells) <= 16))
    marked = pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(short)), value_set=_MISSING)
    text = Column(name, "text", cells, missing=marked.true_count)
    return replace(text, kind="id") if forced == "id" else text


def _category(name: str, cells: pa.Array, limit: int) -> Column | None:
    encoded = cells.dictionary_encode()
    if len(encoded.dictionary) > 10 * limit:
        return None
    indices = arrays.to_numpy(encoded.indices)
    written = list(map(one_line, encoded.dictionary.to_pylist()))
    rows: Counter[str] = Counter()
    spelling: dict[str, str] = {}  # The commonest spelling names a level, so counts sort negated.
    for count, text in sorted(zip(-np.bincount(indices), written, strict=True)):
        if (key := text.casefold()) not in MISSING or _is_level(text, written):
            rows[key] -= count
            spelling.setdefault(key, text)
    if not 0 < len(rows) <= limit:
        return None
    place = {key: code for code, (key, _) in enumerate(rows.most_common())}
    codes = np.array([place.get(text.casefold(), -1) for text in written], np.int32)[indices]
    levels = tuple(spelling[key] for key in place)
    return Column(name, "category", cells, None, int((codes < 0).sum()), levels, codes)


def _is_level(marker: str, written: list[str]) -> bool:
    """Whether a word that usually marks a missing value is one of this category's own values.

    That holds for the region "NA" beside "EU", for sodium "Na" beside "Mg", and for "Unavailable"
    beside "Available".
    """
    others = [text for text in written if text.casefold() not in MISSING]
    if "available" in marker.casefold():
        return any(re.search("(?i)available|in stock", text) for text in others)
    codes = [
        text for text in others if re.fullmatch("[A-Z]{2,5}", text) and text not in ("YES", "NO")
    ]
    coded = marker in ("NA", "NAN", "NAT", "INF") and 2 * len(codes) > len(others)
    regions = (re.match(r"(?i)(?:eu|emea|apac|latam)\b", text) for text in others)
    coded = coded or (marker.upper() == "NA" and any(regions))
    return coded or (marker in ("Na", "Nan", "Nat") and any(map(str.istitle, others)))
