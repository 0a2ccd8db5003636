"""Numbers inside mixed cells, such as "8 GB RAM | 128 GB Storage", as columns of their own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from listen_async.patterns import pattern
from listen_async.tables.amounts import Amount, count_rows
from listen_async.tables.context import Ambiguous, Parsed
from listen_async.tables.measure import measure
from listen_async.tables.parser import NEGATION, NUMBER, Parser
from listen_async.tables.shapes import Shape, Shapes
from listen_async.tables.units import BARE, CURRENCY

MAX_PARTS = 6
MIN_SHARE = 0.3  # of filled cells that must hold a part
MAX_WORDS = 5  # lower-case words for each number, beyond which the cells are prose

_SEGMENT = pattern(r"(?:[^|;\n()·•,/]|(?<=[0-9]),(?=[0-9])|(?<! )/)+")
_LABEL = pattern(r"\s*+(?:([^\W0-9][^0-9:=]*)[:=]\s*)?")
# "50+8 MP" counts as its first number, and "30 x 20 cm" as none.
_NUMBER = pattern(
    rf"(?<![^\s])(?<! [x×] )(?:{CURRENCY} ?)?-?({NUMBER})(?P<more>(?:\+{NUMBER})*+)(?!:)"
)
_CHANGES_NEXT = pattern(rf"(?:[0-9] ?(?:(?:-|to) ?|[x×](?: [^0-9|,;]*)?)|\b(?i:{NEGATION}) )$")
_ONE_AMOUNT = pattern(r"(?:[^0-9:]*: ?)?\S*[0-9]\S*(?: \S+){0,2}")
_LOWER_CASE = pattern(r"(?<!\S)[a-zß-öø-ÿа-я]{2,}")


def is_prose(shapes: Shapes) -> bool:
    """Words that every cell shares are not prose, so a column with one wording never is."""
    texts = [(shape.text, len(shape.rows)) for shape in shapes if re.search("[0-9]", shape.text)]
    wordings = [tuple(_LOWER_CASE.findall(text)) for text, _ in texts]
    words = sum(len(found) * rows for found, (_, rows) in zip(wordings, texts, strict=True))
    numbers = sum(len(re.findall(NUMBER, text)) * rows for text, rows in texts)
    return len(set(wordings)) > 1 and words > MAX_WORDS * numbers


def parts(parser: Parser) -> dict[str, Parsed]:
    """Each part under the word that tells it from the others."""
    shapes, context = parser.shapes, parser.context
    if shapes.unparsed or is_prose(shapes):
        return {}
    found = [amount for shape in shapes for amount in _amounts(shape, parser)]
    # A family that comes twice in a cell is told apart by the next word: GB RAM, GB Storage.
    seen = Counter((id(amount.shape), _family(amount)) for amount in found)
    twice = count_rows(found, lambda a: (_family(a), seen[id(a.shape), _family(a)] > 1))
    # Titles give the memory of some items and the storage of others, in the same unit.
    memory = count_rows((a for a in found if a.unit.family == "digital"), _is_memory)
    groups: dict[str, dict[int, Amount]] = defaultdict(dict)
    labels = {}
    for amount in found:
        family, label = _family(amount), amount.label
        if not label and twice[family, True] * 4 > twice[family, False]:
            label = amount.remark.partition(" ")[0] if amount.unit.known else ""
            label = label or amount.unit.name
        label = label or ("RAM" if len(memory) > 1 and _is_memory(amount) else "")
        key = label.lower() or family
        labels[key] = label
        groups[key].setdefault(id(amount.shape), replace(amount, label=""))
    columns: dict[str, Parsed] = {}
    for key, group in groups.items():
        rows = np.sort(np.concatenate([amount.shape.rows for amount in group.values()]))
        if len(rows) < max(2, MIN_SHARE * shapes.filled) or len(columns) == MAX_PARTS:
            continue
        try:
            part = measure(list(group.values()), shapes, context)
        except Ambiguous as error:
            part = Parsed("number", shapes.blank(), ambiguity=str(error))
        part.unread = rows[np.isnan(part.values[rows])]
        if part.ambiguity or np.fmin.reduce(part.values) < np.fmax.reduce(part.values):
            columns[labels[key] or part.unit or "number"] = part
    _mark_unread(list(columns.values()), shapes)
    return columns


def _mark_unread(found: list[Parsed], shapes: Shapes) -> None:
    """Tells the cells that lack a part from those that may give it in a form we cannot read."""
    given = sum((np.isfinite(part.values) for part in found), np.zeros(shapes.size, int))
    silent = [s for s in shapes if not given[s.rows[0]] and re.search("[0-9]", s.text)]
    doubtful = silent if 2 * sum(len(shape.rows) for shape in silent) <= shapes.filled else []
    if given.max() == 1:  # "500 IU" among "5 mg" states the same thing in another way.
        doubtful += [s for s in shapes if _ONE_AMOUNT.fullmatch(s.text)]
    for part in found if doubtful else ():
        rows = np.concatenate([shape.rows for shape in doubtful])
        part.unread = np.union1d(part.unread, rows[np.isnan(part.values[rows])])


def _is_memory(amount: Amount) -> bool:
    before = amount.shape.text[: amount.terms[0].span[0]]
    return amount.remark.upper().startswith("RAM") or bool(re.search(r"(?<!B )\bRAM $", before))


def _family(amount: Amount) -> str:
    return amount.unit.family or ("money" if amount.currency else "")


def _amounts(shape: Shape, parser: Parser) -> Iterator[Amount]:
    """The amounts in a cell. One that follows a word and a colon, as in "Beds: 3", has a label."""
    for segment in _SEGMENT.finditer(shape.text):
        end = segment.start() + len(segment[0].rstrip())
        label = _LABEL.match(shape.text, segment.start(), end)
        assert label
        name, start = (label[1] or "").strip(), label.end()
        text = shape.text[start:end]
        whole = re.match(rf"\W*+(?:{CURRENCY} ?)?[0-9]", text) and parser.parse(shape, start, end)
        if whole and not (whole.label or whole.several or whole.modifiers):
            # A word that is joined to its number makes a name: 4wd, 5G.
            named = not whole.unit.known and (" " not in text or whole.remark[:1].isupper())
            if name or whole.currency or whole.out_of or not (whole.unit == BARE or named):
                yield replace(whole, label=name)
            continue
        numbers = list(_NUMBER.finditer(text))
        for number, stop in zip(numbers, [*(n.start() for n in numbers[1:]), None], strict=False):
            # Among other words, only a known unit shows that a number measures something.
            tail = re.match(r" ?\S*(?: \w\S*)?", text[number.end() : stop])
            assert tail
            first = start + (number.end() - len(number["more"].rpartition("+")[2]))
            begin = first if number["more"] else start + number.start()
            grouped = " " in number[1] and number.start()  # "Nord 4 256GB" is not 4,256 GB.
            if grouped or _CHANGES_NEXT.search(shape.text, 0, start + number.start()):
                continue
            amount = parser.parse(shape, begin, start + number.end() + tail.end())
            if not amount or amount.modifiers or amount.unit.name in ("", "B"):
                continue
            # In "Dryer -6 kg" the dash may be no minus.
            if amount.unit.known and not (amount.negative and number.start()):
                span = start + number.start(1), start + number.end(1)
                yield replace(amount, terms=[amount.terms[0]._replace(span=span)])
