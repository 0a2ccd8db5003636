"""Columns of numbers: bare ones, yes and no, and quantities with words around them."""

import re

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from listen_async.patterns import pattern
from listen_async.tables import arrays, decimals, units
from listen_async.tables.amounts import Amount, count_rows
from listen_async.tables.context import Context, Parsed
from listen_async.tables.measure import measure, strange_word
from listen_async.tables.parser import Parser
from listen_async.tables.parts import is_prose, parts
from listen_async.tables.ranges import parse_range, parse_sum
from listen_async.tables.shapes import Shape, Shapes
from listen_async.tables.units import BARE, LETTER

# A point that may group thousands, or stand between a month and a year.
_DOUBTFUL = pattern(r"-?[1-9][0-9]{0,2}\.[0-9]{3}|[01][0-9]\.(?:19|20)[0-9]{2}")
_LABEL = pattern(rf"{LETTER}(?:{LETTER}|[ .'&()-])*(?<!-):?")
_SCORE = r"[^0-9]*(?:[0-9]|10)[.,][0-9](?: [A-Z][^\W0-9]{3,}[^0-9]*)?"
_WORD = pattern(r"\w\w+")
_CODE = pattern("[0-9]{3}-[0-9]{4}|0[0-9]+-[0-9]+")  # a phone number, or a day and a month
_STARS = pattern("[★⭐]+☆*")
_PRICE_LEVEL = pattern(r"\${1,5}|€{1,5}|£{1,5}")
_TICKS = ("x", "X", "✓", "✔", "✅")


def bare_numbers(cells: pa.Array, sample: pa.Array, context: Context) -> Parsed | None:
    """The quick way, for a column that holds only bare numbers and empty cells."""
    texts = sample.to_pylist()
    pointed = [cell for cell in texts if "." in cell]
    doubtful = not context.raw.typed and all(map(_DOUBTFUL.fullmatch, pointed))
    if len(pointed) < len(texts):  # Beside 950, the number 1.200 is doubtful whatever the rest.
        doubtful |= any(cell.endswith("0") and _DOUBTFUL.fullmatch(cell) for cell in pointed)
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


def yes_no(parser: Parser) -> Parsed:
    shapes = parser.shapes
    values = shapes.blank()
    for shape in shapes:
        if (word := shape.text.lower()) in units.YES or word in units.NO:
            values[shape.rows] = word in units.YES
    if shapes and all(shape.text in _TICKS for shape in shapes):  # An empty cell then means no.
        values[:] = ~shapes.empty
    return Parsed("number", values, "yes/no")


def quantities(parser: Parser) -> Parsed:
    """Reads each cell as one quantity, and brings them all to one scale."""
    shapes, context = parser.shapes, parser.context
    ranks = context.named(r"rank|place|^pos")

    def read(shape: Shape) -> Amount | None:
        tied = re.match("T-?", shape.text) if ranks else None  # "T3" is a shared third place.
        whole = parse_range(shape, parser) or parse_sum(shape, parser)
        return whole or parser.parse(shape, tied.end() if tied else 0)

    figures = [shape for shape in shapes if re.search("[0-9¼-¾⅓⅔⅛]", shape.text)]
    skipped = not figures or _are_pairs(shapes, context) or is_prose(shapes)
    amounts = [] if skipped else list(filter(None, map(read, figures)))
    amounts = _in_usual_wording(amounts, shapes, context)
    parsed = measure(amounts, shapes, context)
    _read_words(parsed, shapes, context, has_amounts=bool(amounts))
    ranges = count_rows(amounts, lambda amount: bool(amount.high))
    if ranges[True]:
        cell = next(amount.shape.cell for amount in amounts if amount.high)
        parsed.notes.insert(0, context.took(cell, "the middle of the range"))
    if ranges[True] <= ranges[False] / 2:  # A few ranges earn no columns for their ends.
        parsed.parts = {}
    if any(amount.several for amount in amounts) and len(mixed := parts(parser)) > 1:
        parsed.parts |= mixed
    parsed.incidental = not context.forced and _is_incidental(amounts)
    return parsed


def _are_pairs(shapes: Shapes, context: Context) -> bool:
    """Whether dashes join codes, scores such as "2-1" or feet and inches, and make no ranges."""
    if not all(re.fullmatch("[0-9]+-[0-9]+", shape.text) for shape in shapes):
        return False
    ends = [(s.digits(0, at := s.text.index("-")), s.digits(at, len(s.text))) for s in shapes]
    falling = sum(int((low > high).sum()) for low, high in ends)
    feet = context.named("height|^ht$") and all(re.match("[4-7]-", s.text) for s in shapes)
    return feet or 10 * falling > shapes.filled or all(_CODE.fullmatch(s.text) for s in shapes)


def _in_usual_wording(amounts: list[Amount], shapes: Shapes, context: Context) -> list[Amount]:
    """Drops amounts whose label or remark could change them, unless the column shares it."""
    if not amounts:
        return []
    # Scores have decimals, and any word beside them: "8.4 Very good", "Superb 9.1".
    scores = all(re.fullmatch(_SCORE, amount.shape.text) for amount in amounts)
    if scores and len({amount.unit.family for amount in amounts}) > 1:
        amounts = [
            replace(a, terms=[a.terms[0]._replace(unit=BARE)]) if not a.unit.known else a
            for a in amounts
        ]
    label, count = count_rows(amounts, lambda amount: amount.label.lower()).most_common(1)[0]
    shared = label if 5 * count >= 3 * shapes.filled else ""
    if shared and not context.forced and _are_names(amounts, context):
        return []
    uniform = len({amount.modifiers for amount in amounts}) == 1 and len(amounts) == len(shapes)
    dashed = all(amount.label.endswith("-") for amount in amounts)
    # If every cell is a sum, as in "8GB + 128GB", its terms are probably different things.
    sums = all(amount.several and len(amount.terms) > 1 for amount in amounts)

    # Two lower-case words that we do not know may be "monthly" and "yearly" in some language.
    strange = count_rows(amounts, strange_word).most_common()
    other_adverbs = [word for word, _ in strange if word.islower() and word.isalpha()][1:]

    def is_usual(amount: Amount) -> bool:
        marked = amount.currency or amount.unit != BARE or amount.label.endswith(":") or scores
        label = amount.label.rstrip("- ") if dashed else amount.label
        # In "Dryer -6 kg" the dash may be no minus.
        signed = amount.negative and not label.endswith(":")
        free = marked and not signed and _LABEL.fullmatch(label)
        labelled = bool(free) or amount.label.lower() in ("", shared)
        safe = (uniform or not amount.modifiers) and strange_word(amount) not in other_adverbs
        return labelled and safe

    return [] if sums else list(filter(is_usual, amounts))


def _is_bare_integer(amount: Amount) -> bool:
    bare = amount.unit == BARE and not (amount.currency or amount.out_of or amount.high)
    return bare and amount.shape.text[slice(*amount.terms[0].span)].isdigit()


def _are_names(amounts: list[Amount], context: Context) -> bool:
    """Whether the numbers only tell rows apart, as in "Flat 1", "Flat 2"."""
    if not all(_is_bare_integer(a) and not a.label.endswith(":") for a in amounts):
        return False
    found = np.concatenate([a.shape.digits(*a.terms[0].span) for a in amounts])
    named = context.is_first or context.named("name|title|model|item|product|label")
    return named or (len(found) > 20 and len(np.unique(found)) > 0.9 * len(found))


def _is_incidental(amounts: list[Amount]) -> bool:
    """Whether the cells are names or descriptions that hold a number: "Zone 2", "2 bed flat"."""
    labels_differ = len({amount.label for amount in amounts}) > 1

    def wording(amount: Amount) -> str:
        remark = re.sub(r"\(.*\)", "", amount.remark)
        remark = remark if len(_WORD.findall(remark)) > 1 else ""
        names_price = amount.currency and amount.label.endswith(":")
        label = amount.label if labels_differ and not names_price else ""
        return f"{label} {remark}".strip().lower()

    def is_name(amount: Amount) -> bool:
        opening_hours = bool(amount.high) and ":" in amount.shape.text[amount.terms[0].span[0] :]
        return opening_hours or (amount.label[-1:].isalpha() and _is_bare_integer(amount))

    wordings = count_rows(amounts, wording)
    varied = len(wordings) > 2 or (len(wordings) == 2 and "" not in wordings)
    names = count_rows(amounts, is_name)
    return names[True] > names[False] or (varied and 2 * wordings[""] < wordings.total())


def _read_words(parsed: Parsed, shapes: Shapes, context: Context, *, has_amounts: bool) -> None:
    """Reads cells such as "two", "★★★", "free" and "unlimited"."""
    largest = np.fmax.reduce(parsed.values)
    for shape in shapes:
        if (word := shape.text.lower()) in units.NUMBER_WORDS:
            parsed.values[shape.rows] = units.NUMBER_WORDS[word]
        elif _STARS.fullmatch(word) or (_PRICE_LEVEL.fullmatch(word) and not has_amounts):
            parsed.values[shape.rows] = len(word.rstrip("☆"))
        elif has_amounts and units.ZERO_WORDS.fullmatch(word):
            parsed.values[shape.rows] = 0
        elif word in units.UNLIMITED and largest > 0:
            parsed.values[shape.rows] = 2 * largest
            parsed.notes[:] = [context.took(shape.cell, "twice the largest number")]
