"""Cells that state one quantity with two numbers: "$40-60k", or "128GB SSD + 1TB HDD"."""

import re

from msgspec.structs import replace

from listen_async.patterns import pattern
from listen_async.tables.amounts import Amount
from listen_async.tables.parser import FRACTION, Parser
from listen_async.tables.shapes import Shape
from listen_async.tables.units import BARE, SIGN

_RANGE = pattern(
    r"[^0-9]*+[0-9].*?(?<=\S)"
    r"(?P<dash> ?(?:-|~|〜|～|\.\.+) ?"
    r"| (?:(?P<and>and|und|et|y)|to|bis|à|a|al|até|do|tot|till?|до) )"
    rf"(?!{FRACTION})(?=-?(?:{SIGN}|[A-Z]{{3}}|R[Mps]\.?)? ?[0-9])"
)
_NEXT_DRIVE = pattern(r"(?<=SSD)(?:,| &| and| plus| und| et| y| e) (?=[0-9].*HDD)")
_SUMMED = ("digital", "mass", "volume", "duration", "energy")


def parse_range(shape: Shape, parser: Parser) -> Amount | None:
    """The low end of a range, which holds the high end and takes from it what it lacks."""
    if not (found := _RANGE.match(shape.text)):
        return None
    low = parser.parse(shape, 0, found.start("dash"))
    high = low and parser.parse(shape, found.end(), currency=low.currency)
    if not (low and high) or low.remark or high.label or low.out_of or high.out_of:
        return None
    if low.unit.family not in ("", high.unit.family) or low.per not in (BARE, high.per):
        return None
    priced = re.search(f"{SIGN}|[/(]|per|pro", shape.text[found.end() :])
    if low.currency and not priced and (high.remark or high.per.family[:1] == "/"):
        return None  # "$5 - 8 pens"
    titled = low.unit.family == "digital" and (low.label or high.remark)
    if titled or (low.unit != BARE and found["and"]):
        return None  # "Edge 8GB - 256GB", or "1 hour and 30 minutes"
    terms = low.terms
    if low.unit == BARE:
        terms = [term._replace(unit=high.terms[0].unit) for term in terms]
    whole = replace(low, terms=terms, currency=low.currency or high.currency, per=high.per)
    return replace(whole, remark=high.remark, modifiers=low.modifiers | high.modifiers, high=high)


def parse_sum(shape: Shape, parser: Parser) -> Amount | None:
    """Parts of one whole. Memory and storage are not one whole, although they share a unit."""
    text = _NEXT_DRIVE.sub(lambda found: "+".ljust(len(found[0])), shape.text)
    if "+" not in text or re.search(r"(?i)\bR[AO]M\b", text):
        return None
    pieces = re.finditer(r"[^+\s](?:[^+]*[^+\s])?", text)
    parsed = [parser.parse(shape, *piece.span()) for piece in pieces]
    plain = [a for a in parsed if a and not (a.modifiers or a.several or a.negative or a.label)]
    if len(plain) < max(2, len(parsed)) or len({(a.unit.family, a.per) for a in plain}) > 1:
        return None
    if plain[0].unit.family not in _SUMMED:
        return None
    return replace(plain[0], terms=[term for a in plain for term in a.terms], several=True)
