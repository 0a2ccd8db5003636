"""Where a table's header is among its first rows, and the names that it gives the columns."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from listen_async.errors import BadInput
from listen_async.patterns import pattern
from listen_async.tables.grid import quoted
from listen_async.tables.units import CURRENCY, FIGURE, MISSING, known_unit

HEAD = 60  # rows in which the header is looked for

_MEASURE = pattern(rf"[-−+( ]*+(?:{CURRENCY}\s*)?[-0-9.,/:\s]++(?:%|{CURRENCY})?")
_UNIT = pattern(rf"[(\[].*[)\]]|{CURRENCY}(?:/.*)?|units?")
_NOTE_LABEL = pattern(
    r"(?i).*:|#.*|(?:data |last )?(?:source|note|date|title|year|updated|author|version|report"
    r"|units?|currency|(?:created|exported|generated|prepared|downloaded|published|retrieved)"
    r"(?: \w+)?|as of|quelle|stand|erstellt.*|fuente|fonte|bron"
    r"|källa|źródło|источник|来源|出典|mise? à jour|aktualisiert|a[ct]+ualizado|aggiornato"
    r"|bijgewerkt|обновлено|更新.*|datum|fecha|einheit|unidad|rows|period)s?"
)
_NO_NAME = pattern(
    r"(?i)\b(?:call|ask|request|contact|free|sold|poa|none|unlimited"
    r"|anfrage|demande|consult)"
)


class Header(Struct):
    names: list[str]
    abouts: list[str]
    end: int  # rows before the data
    notes: list[str]


def find_header(head: Sequence[Sequence[str]]) -> Header:
    width = max(map(len, head), default=0)
    cleaned = ([c[:500].replace("\0", "").strip() for c in row] for row in head)
    rows = {i: row + [""] * (width - len(row)) for i, row in enumerate(cleaned) if any(row)}
    if not rows:
        raise BadInput("The table is empty.")
    places = list(rows)
    filled = {i: sum(map(bool, row)) for i, row in rows.items()}
    usual = sorted(filled.values())[-2:][0]  # the second fullest row's, as the fullest may be odd

    def is_title(i: int) -> bool:
        if filled[i] == 1 and usual > 1:
            return usual > 2 or bool(rows[i][0])  # If not, it is a header beside an index.
        apart = any(j not in rows for j in range(i, min(i + 8, places[-1])))
        labelled = _is_detail(rows[i]) or apart
        narrow = not any(rows[i][usual - 1 :])
        return 2 * filled[i] <= usual or (filled[i] == 2 and narrow and labelled)

    # `first` and `last` are the header's rows, counted among those that are not blank.
    first = next((n for n, i in enumerate(places) if not is_title(i)), 0)
    notes_above = _count_notes({i: rows[i] for i in places[first:]})
    first += notes_above
    last = first
    while last + 2 < len(places) and _continues([rows[i] for i in places[last:]]):
        last += 1
    stack = [rows[i] for i in places[first : last + 1]]
    ruled = last + 1 < len(places) and _is_rule(rows[places[last + 1]])
    end = places[last + ruled] + 1
    notes = []
    groups = rows.get(places[first] - 1, [])  # Names of groups of columns look like a title.
    if any(groups[1:]) and not (notes_above or _is_detail(groups)):
        first -= 1
        stack.insert(0, groups)
    if first:
        title = quoted(next(filter(None, rows[places[0]])))
        notes.append(f"Skipped what stands above line {places[first] + 1}: {title}.")
    if len(stack) == 1 and _is_data(stack[0], [rows[i] for i in places[first + 1 :]]):
        notes.append("Found no header, so the columns are numbered.")
        return Header([""] * len(head[places[first]]), [""] * width, places[first], notes)
    names, abouts = _names(stack)
    return Header(names[: max(len(head[i]) for i in places[first : last + 1])], abouts, end, notes)


def _count_notes(by_line: dict[int, list[str]]) -> int:
    """How many rows such as "Source, Tenant survey" stand above the header of a narrow table.

    The header is the last row of words above the figures. But an item may have words there too,
    such as "call us", so the rows above must also read like notes.
    """
    lines, rows = list(by_line), list(by_line.values())
    for place in range(min(12, len(rows) - 2), 0, -1):
        columns = _numeric(rows[place + 1 :])
        if not columns or not all(_could_be_name(rows[place][column]) for column in columns):
            continue
        first, *others = rows[:place]
        unlabelled = [row for row in others if not _NOTE_LABEL.fullmatch(row[0])]
        if any(FIGURE.match(row[column]) for row in unlabelled for column in columns):
            continue
        # "source,price" is a header, and "Source,Tenant survey" is a note.
        worded = first[0].endswith(":") or re.search("[ 0-9]", "".join(first[1:2]))
        labelled = _NOTE_LABEL.fullmatch(first[0]) and first[0].lower() not in ("title", "date")
        below = [row[column] for row in rows[place + 1 :] for column in columns]
        varied = len({row[columns[0]] for row in rows[: place + 1]}) > place > 1
        alone = varied and len(below) > 2 and not any(map(_could_be_name, below))
        apart = lines[place] > lines[place - 1] + 1
        if len(unlabelled) < len(others) or ((worded or apart) and (labelled or alone)):
            return place if not _is_units(rows[place]) else 0
    return 0


def _could_be_name(cell: str) -> bool:
    return not (FIGURE.match(cell) or cell.lower() in MISSING or _NO_NAME.search(cell))


def _is_detail(row: Sequence[str]) -> bool:
    """Whether a row is a detail of an export, such as "Exported by:" and a name."""
    return row[0].endswith(":") or row[0].startswith("# ") or any(map(FIGURE.match, row))


def _numeric(rows: Sequence[Sequence[str]]) -> list[int]:
    """The columns that mostly hold figures."""
    return [
        place
        for place, cells in enumerate(zip(*rows[:10], strict=True))
        if 2 * sum(map(bool, map(FIGURE.match, cells))) > sum(map(bool, cells))
    ]


def _is_data(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a first row is an item. Of figures, only years and 0, 1, 2 are likely headers."""
    cells = [row[place] for place in _numeric(body)]
    years = all(re.search("(19|20)[0-9]{2}", cell) for cell in cells)
    counting = len(cells) > 1 and all(map(str.isdecimal, cells))
    counting = counting and set(np.diff([int(cell[:9]) for cell in cells])) == {1}
    figures = all(FIGURE.match(cell) or cell.lower() in MISSING for cell in cells)
    return figures and any(map(_MEASURE.fullmatch, cells)) and not (years or counting)


def _is_rule(row: Sequence[str]) -> bool:
    """Whether a row is only a line drawn below the header, as in Markdown."""
    return not "".join(row).strip("-–=:")


def _is_units(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell.lower() not in MISSING]
    known = [_UNIT.fullmatch(c) or known_unit(c) or c.startswith("per ") for c in cells]
    return 2 * sum(map(bool, known)) > len(cells)


def _continues(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the second row is more of the header that the first row starts."""
    upper, lower, *body = rows
    worded = [place for place in _numeric(body) if lower[place].lower() not in MISSING]
    if not worded or _is_rule(lower) or any(FIGURE.match(lower[place]) for place in worded):
        return False
    grouped = any(lower[i] and upper[i] in ("", upper[i - 1]) for i in range(1, len(upper)))
    # An item may have words such as "call us" in place of figures, but rarely three different ones.
    enough = 3 if lower[0] and upper[0] else 2
    return grouped or _is_units(lower) or len({lower[place] for place in worded}) >= enough


def _names(stack: list[list[str]]) -> tuple[list[str], list[str]]:
    """Each column's name, from the lowest header row, and what the other rows say about it.

    A group's name joins the column's own only where that would repeat.
    """
    units = [""] * len(stack[0])
    complete = len(stack) > 1 and len(set(stack[-2]) - {""}) == len(units)
    if (complete and not all(stack[-1])) or (len(stack) > 1 and _is_units(stack[-1])):
        units = stack.pop()
    for upper in stack[:-1]:  # A group's name stands only above its first column.
        for i in range(1, len(upper)):
            if not upper[i] and stack[-1][i] and stack[-1][i - 1]:
                upper[i] = upper[i - 1]
    paths = [list(dict.fromkeys(filter(None, cells))) or [""] for cells in zip(*stack, strict=True)]
    repeats = Counter(path[-1] for path in paths)
    names = [" ".join(path) if repeats[path[-1]] > 1 else path[-1] for path in paths]
    abouts = [
        ", ".join(filter(None, [*(word for word in path if word not in name), unit]))
        for name, path, unit in zip(names, paths, units, strict=True)
    ]
    return names, abouts
