"""Numbers inside mixed cells, such as "8 GB RAM | 128 GB Storage", as columns of their own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from listen_async.tables import amounts, numbers
from listen_async.tables.amounts import NUMBER, Amount
from listen_async.tables.context import Ambiguous, Context, Parsed
from listen_async.tables.shapes import Shape, Shapes
from listen_async.tables.units import BARE, CURRENCY

MAX_PARTS = 6
MIN_SHARE = 0.3  # of filled cells that must hold a part
MAX_WORDS = 4  # for each number; more is prose

_SEGMENT = re.compile(r"(?:[^|;\n()·•,/]|(?<=[0-9]),(?=[0-9])|(?<! )/)+")
_LABEL = re.compile(r"\s*+(?:([^\W0-9][^0-9:=]*)[:=]\s*)?")
# "50+8 MP" counts as its first number, and "30 x 20 cm" as none.
_NUMBER = re.compile(
    rf"(?<![^\s])(?<! [x×] )(?:{CURRENCY} ?)?-?({NUMBER})(?P<more>(?:\+{NUMBER})*+)(?!:)"
)
_WORD = re.compile(r"[^\W0-9]{2,}")


def parts(shapes: Shapes, context: Context) -> dict[str, Parsed]:
    """By the word that tells each from the others."""
    if shapes.unparsed:
        return {}
    ranges = [amounts.ends(shape) for shape in shapes]
    if any(ranges):
        ends = [
            pair or [amounts.parse(shape)] * 2 for shape, pair in zip(shapes, ranges, strict=True)
        ]
        low, high = ([a for a in side if a] for side in zip(*ends, strict=True))
        if 2 * sum(len(amount.shape.rows) for amount in low) > shapes.filled:
            return {"from": _measure(low, shapes, context), "to": _measure(high, shapes, context)}
    found = [pair for shape in shapes for pair in _amounts(shape)]
    settled = numbers.in_context([amount for amount, _ in found], context)
    words = sum(len(_WORD.findall(s.text)) * len(s.rows) for s in shapes)
    if words > (MAX_WORDS + 1) * sum(len(amount.shape.rows) for amount in settled):
        return {}
    # A family that comes twice in a cell is forced apart by the next word: GB RAM, GB Storage.
    seen = Counter((id(amount.shape), _family(amount)) for amount in settled)
    twice = numbers.tally(settled, lambda a: (_family(a), seen[id(a.shape), _family(a)] > 1))
    groups: dict[str, dict[int, Amount]] = defaultdict(dict)
    labels = {}
    for amount, (_, label) in zip(settled, found, strict=True):
        family = _family(amount)
        if not label and twice[family, True] * 4 > twice[family, False]:
            label = amount.after.partition(" ")[0] or amount.unit.name
        key = label.lower() or family
        labels[key] = label
        groups[key].setdefault(id(amount.shape), amount)
    readings: dict[str, Parsed] = {}
    for key, group in groups.items():
        rows = sum(len(amount.shape.rows) for amount in group.values())
        if rows < max(2, MIN_SHARE * shapes.filled) or len(readings) == MAX_PARTS:
            continue
        reading = _measure(list(group.values()), shapes, context)
        if reading.notes or np.fmin.reduce(reading.values) < np.fmax.reduce(reading.values):
            readings[labels[key] or reading.unit or "number"] = reading
    return readings


def _measure(group: list[Amount], shapes: Shapes, context: Context) -> Parsed:
    try:
        return numbers.measure(group, shapes, context)
    except Ambiguous as error:
        # The cells are still shown whole, so this is no reason to refuse the table.
        return Parsed("number", shapes.blank(), notes=[str(error)])


def _family(amount: Amount) -> str:
    return amount.unit.family or ("money" if amount.currency else "")


def _amounts(shape: Shape) -> Iterator[tuple[Amount, str]]:
    """Each with the label before it, as in "Beds: 3"."""
    for segment in _SEGMENT.finditer(shape.text):
        end = segment.start() + len(segment[0].rstrip())
        label = _LABEL.match(shape.text, segment.start(), end)
        assert label
        name, start = (label[1] or "").strip(), label.end()
        if whole := amounts.parse(shape, start, end):
            # A word that clings to its number makes a name: 4wd, 5G.
            clings = not whole.unit.known and " " not in segment[0].strip()
            if name or whole.currency or not (whole.unit == BARE or clings):
                yield _first_word(whole), name
            continue
        text = shape.text[start:end]
        found = list(_NUMBER.finditer(text))
        for number, stop in zip(found, [*(n.start() for n in found[1:]), None], strict=False):
            # Among other words, only a known unit shows that a number measures something.
            tail = re.match(r" ?\S*(?: \S+)?", text[number.end() : stop])
            assert tail
            first = start + (number.end() - len(number["more"].rpartition("+")[2]))
            begin = first if number["more"] else start + number.start()
            amount = amounts.parse(shape, begin, start + number.end() + tail.end())
            if amount and amount.unit.known and amount.unit != BARE:
                span = start + number.start(1), start + number.end(1)
                yield replace(amount, terms=[(span, amount.unit)]), ""


def _first_word(amount: Amount) -> Amount:
    """Both "3 bed flat" and "2 bed house" count beds."""
    span, unit = amount.terms[0]
    if unit.known:
        return amount
    word = unit._replace(family=unit.family.partition(" ")[0], name=unit.name.partition(" ")[0])
    return replace(amount, terms=[(span, word)])
