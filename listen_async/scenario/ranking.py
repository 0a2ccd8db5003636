"""Rankings from what people write: row numbers or ids, by one rater or by several."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from listen_async.errors import BadInput
from listen_async.scenario.scenario import Ranking
from listen_async.tables.grid import one_line, quoted
from listen_async.tables.table import Table
from listen_async.validation import convert, suggest

Places = list[int | str | list[int | str]]  # best first, with a tie as an inner list
Written = Places | int | str  # text is a whole ranking, such as "A > B = C"

_SEPARATORS = ">\n;|,"  # the first of these that a text holds is the one between its places
_MAX_SUGGESTED_AMONG = 5000  # ids; looking for a close one among more takes too long


class RowFinder:
    """Finds rows by their values in the table's id column or, without one, by their numbers."""

    def __init__(self, table: Table, id_column: str | None) -> None:
        self._table, self._column = table, id_column

    def ranking(self, written: Written, what: str) -> Ranking | None:
        """`what` names the ranking in errors."""
        if isinstance(written, str):
            written = self._split(written.strip(), what)
        tiers, seen = [], set()
        for place in written if isinstance(written, list) else [written]:
            tier = []
            for name in place if isinstance(place, list) else [place]:
                row = self._row(name, what)
                if row in seen:
                    shown = quoted(str(name)) if self._column else f"row {row}"
                    raise BadInput(f"{what} has {shown} more than once.")
                seen.add(row)
                tier.append(row)
            if not tier:
                raise BadInput(f"{what} has an empty tie, []. Remove it.")
            tiers.append(tuple(tier))
        return Ranking(tuple(tiers), len(self._table)) if tiers else None

    def _split(self, text: str, what: str) -> Places:
        if self._matches(text):  # An id may itself hold a separator.
            return [text]
        if text.startswith("["):
            try:
                places = ast.literal_eval(text)  # JSON's quotes, or the single ones of pandas
            except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                raise BadInput(f"{what} is not a valid list. Write it as A > B = C.") from None
            return convert(places, Places, what)
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) and self._matches(text.replace(",", "")):
            raise BadInput(
                f"{what} is {quoted(text)}, which could be one row or several. "
                "Remove the commas, or put > in their place."
            )
        separator = next((mark for mark in _SEPARATORS if mark in text), ">")
        pieces = filter(None, map(str.strip, text.split(separator)))
        return [one if self._matches(one) else [*one.split("=")] for one in pieces]

    def _row(self, name: int | str, what: str) -> int:
        if isinstance(name, int) and abs(name) >= 2**64:
            raise BadInput(f"{what} has a huge number.")
        text = str(name).strip()
        match self._matches(text):
            case [row]:
                return row
            case [first, second, *_]:
                lines = self._table.lines
                raise BadInput(
                    f"{what} has {quoted(text)}, which is the id on both line {lines[first]} and "
                    f"line {lines[second]} of the table. Give each row its own id."
                )
        if self._column:
            close = suggest(text, self._exact) if len(self._exact) <= _MAX_SUGGESTED_AMONG else ""
            raise BadInput(
                f"{what} has {quoted(text)}, which is not in column {quoted(self._column)}.{close}"
            )
        if re.fullmatch(r"-?\d{1,20}", text):
            raise BadInput(
                f"{what} has row {text}, but the table's rows are 0 to {len(self._table) - 1}. "
                "Count from 0, without the header, or set `id` to name rows by a column."
            )
        raise BadInput(
            f"{what} has {quoted(text)}, which is not a row number. "
            'To name rows by a column, add `id = "COLUMN"` to the scenario file.'
        )

    def _matches(self, text: str) -> list[int]:
        if self._column:
            return self._exact.get(text) or self._loose.get(_loosely(text), [])
        is_row = text.isdecimal() and len(text) < 20 and int(text) < len(self._table)
        return [int(text)] if is_row else []

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return self._index(str.strip)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return self._index(_loosely)

    def _index(self, key: Callable[[str], str]) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, cell in enumerate(self._table[self._column or ""].cells.to_pylist()):
            rows[key(cell)].append(row)
        rows.pop("", None)
        return rows


def fold(text: str) -> str:
    """The text without differences of letter case or spacing."""
    return one_line(text).casefold()


def _loosely(text: str) -> str:
    """Spreadsheets turn the id 007 into 7, and data frames turn 7 into 7.0."""
    whole = re.fullmatch(r"(\d+)(?:\.0)?", text := fold(text))
    return whole[1].lstrip("0") or "0" if whole else text


def consensus(rankings: Sequence[Ranking]) -> Ranking:
    """The rows that any rater ranked, in the order of their mean rank."""
    return _by_total(_totals(rankings), rankings[0].rows) if rankings[1:] else rankings[0]


def ceiling(rankings: Sequence[Ranking]) -> float | None:
    """The mean NAR of one rater's first choice against the consensus of the other raters."""
    if len(rankings) < 2:
        return None
    totals = _totals(rankings)
    raters = Counter(row for ranking in rankings for row in ranking.ranks)

    def against_others(own: Ranking) -> float:
        rows = (row for row in totals if raters[row] > (row in own.ranks))
        others = _by_total({row: totals[row] - own.rank(row) for row in rows}, own.rows)
        return float(np.mean([others.nar(row) for row in own.tiers[0]]))

    return float(np.mean([against_others(own) for own in rankings]))


def _totals(rankings: Sequence[Ranking]) -> dict[int, float]:
    """Ranks are multiples of a half, so their sums are exact and equal sums are true ties."""
    rows = sorted({row for ranking in rankings for row in ranking.ranks})
    return {row: sum(ranking.rank(row) for ranking in rankings) for row in rows}


def _by_total(totals: dict[int, float], rows: int) -> Ranking:
    tiers = groupby(sorted(totals, key=totals.__getitem__), totals.__getitem__)
    return Ranking(tuple(tuple(tier) for _, tier in tiers), rows)
