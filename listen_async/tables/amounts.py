"""A quantity as it is written in the cells of one shape, before any conversion."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from msgspec import Struct

from listen_async.patterns import pattern
from listen_async.tables.shapes import Shape
from listen_async.tables.units import BARE, Unit

T = TypeVar("T")
Span = tuple[int, int]  # of the shape's text

# Remarks that leave the number as it is.
HARMLESS = pattern(
    r"(?i)(?:each|ea|only|ono|obo|vb|neg|negotiable|approx|est|incl|excl|inc|inkl|zzgl|ttc|ht"
    r"|plus|with|or more|and up|onwards|以[上下内]|未満|左右|起)\b"
)


class Term(NamedTuple):
    span: Span
    unit: Unit = BARE
    factor: float = 1  # of a scale word


class Amount(Struct):
    shape: Shape
    terms: list[Term]  # They add up: "2h 50m".
    label: str = ""
    currency: str = ""
    negative: bool = False
    bracketed: bool = False
    fraction: float = 0  # of "1½"
    ratio: tuple[Span, Span] | None = None  # of "1 1/2"
    per: Unit = BARE
    out_of: re.Match[str] | None = None
    remark: str = ""
    modifiers: frozenset[str] = frozenset()  # words of the label or remark that may matter
    unit_span: Span = (0, 0)  # Digits here belong to the unit, as in "l/100km".
    fee: Span | None = None  # a second sum of money, which must be much smaller than the first
    fee_share: float = 0.5  # how large it may be
    high: "Amount | None" = None  # the upper end of a range
    several: bool = False  # whether the cell holds other quantities too

    @property
    def unit(self) -> Unit:
        return self.terms[-1].unit


def count_rows(amounts: Iterable[Amount], key: Callable[[Amount], T]) -> Counter[T]:
    counts: Counter[T] = Counter()
    for amount in amounts:
        counts[key(amount)] += len(amount.shape.rows)
    return counts
