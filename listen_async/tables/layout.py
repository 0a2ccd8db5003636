"""Where the table is among the rows: below titles and headers, above totals, without blanks."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.patterns import pattern
from listen_async.tables import arrays
from listen_async.tables.grid import Grid, RawColumn, quoted
from listen_async.tables.units import CURRENCY, FIGURE, MISSING, known_unit

HEAD = 60  # rows in which the header is looked for

_MEASURE = pattern(rf"[-−+( ]*+(?:{CURRENCY}\s*)?[-0-9.,/:\s]++(?:%|{CURRENCY})?")
_UNIT = pattern(rf"[(\[].*[)\]]|{CURRENCY}(?:/.*)?|units?")
_REMARK = pattern(r"(?i)[*†]|# |(?:source|note)s?:")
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
TOTAL = pattern(
    r"(?i)\W*+(?:(?:grand |sub-?)?(?P<sum>total[set]?|totaal|sum|summ[ae]|somme|suma|razem|celkem"
    r"|(?:ins)?gesamt(?:summe)?|toplam|yhteensä|összesen|итого|всего|[合总總][计計]|합계)"
    r"|average|avg|mean|median|durchschnitt|mittelwert|promedio|gemiddelde|średnia|среднее|平均"
    r"|평균|std\.? ?dev|standard deviation)(?: ?\(.*\)|:? [0-9]+ \w+| general)?\W*"
)
_EXTREME = pattern(r"(?i)(?:(?P<low>min(?:imum)?|lowest|worst)|max(?:imum)?|highest|best)\W*")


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


def trim(grid: Grid) -> None:
    """Drop the rows that are not items, and columns with neither a name nor a cell."""
    blank = np.arange(len(grid.lines))
    for column in grid.columns:
        if len(blank):
            blank = blank[
                arrays.sizes(pc.utf8_trim_whitespace(arrays.take(column.cells, blank))) == 0
            ]
    kept = np.delete(np.arange(len(grid.lines)), blank)
    tail = _rows(grid, kept[-HEAD:])
    if closing := max(_count_totals(tail), _count_footnotes(tail, kept[-HEAD:])):
        grid.notes.append(f"Skipped totals or remarks from line {grid.lines[kept[-closing]]} on.")
        kept = kept[:-closing]
    if len(kept) and (between := _section_rows(grid)[kept]).any():
        line = grid.lines[kept[between.argmax()]]
        grid.notes.append(f"Skipped subtotals or repeated headers, the first on line {line}.")
        kept = kept[~between]
    if not len(kept):
        raise BadInput("The table has no rows below its header.")
    if len(kept) < len(grid.lines):
        grid.lines = grid.lines[kept]
        for column in grid.columns:
            column.cells = arrays.take(column.cells, kept)
    grid.columns = [c for c in grid.columns if c.name.strip() or arrays.sizes(c.cells).any()]


def _rows(grid: Grid, places: arrays.Indices) -> list[list[str]]:
    columns = (arrays.take(column.cells, places).to_pylist() for column in grid.columns)
    return [[cell[:200].strip() for cell in row] for row in zip(*columns, strict=True)]


def _section_rows(grid: Grid) -> NDArray[np.bool_]:
    """Which rows close a section with a subtotal, or open one with the header again."""

    def among(column: RawColumn, *words: str) -> NDArray[np.bool_]:
        return arrays.to_numpy(pc.is_in(column.cells, value_set=arrays.strings(words)))

    named = [column for column in grid.columns if column.name][:3]
    subtotals = among(grid.columns[0], "Subtotal", "Sub-total", "SUBTOTAL", "subtotal")
    if len(named) < 2 or not among(named[0], named[0].name).any():
        return subtotals
    headers = np.logical_and.reduce([among(column, column.name) for column in named])
    return np.where(headers, True, subtotals)


def _count_footnotes(rows: list[list[str]], places: arrays.Indices) -> int:
    """How many of the last rows are remarks: lone first cells, marked or below a blank row."""
    count = 0
    for place in range(len(rows) - 1, 0, -1):
        if any(rows[place][1:]):
            return count
        if places[place] > places[place - 1] + 1 or _REMARK.match(rows[place][0]):
            count = len(rows) - place
    return 0


def _count_totals(rows: list[list[str]]) -> int:
    """How many of the last rows are totals, or remarks below them."""
    count = 0
    for place in range(len(rows) - 1, 0, -1):
        cells = [cell for cell in rows[place] if cell.lower() not in MISSING]
        words = [cell for cell in cells if not FIGURE.match(cell)]
        name = words[0] if len(words) == 1 < len(rows[place]) else ""
        total = TOTAL.fullmatch(name)
        is_total = total and not (total["sum"] and _is_item(rows[place], rows[:place]))
        if is_total or (_EXTREME.fullmatch(name) and _has_extremes(rows)):
            count = len(rows) - place
        elif len(cells) > 1:
            break
    return count


def _has_extremes(rows: list[list[str]]) -> bool:
    """Whether the table ends in its Min and Max. One of them alone may be an item's name."""
    found = (_EXTREME.fullmatch(row[0]) for row in rows[2:][-6:])
    return len({bool(extreme["low"]) for extreme in found if extreme}) == 2


def _is_item(row: list[str], above: list[list[str]]) -> bool:
    """Whether a row called Total is an item: it is full, and its figures are too small for sums."""

    def size(cell: str) -> tuple[int, str]:
        whole = re.sub(r"[.,][0-9]{1,2}(?![0-9]).*|[^0-9]", "", cell).lstrip("0")
        return len(whole), whole

    columns = [place for place, cell in enumerate(row) if FIGURE.match(cell)]
    signed = any(re.search("[-−(]", other[place]) for other in above for place in columns)
    small = all(size(row[i]) <= max(size(other[i]) for other in above) for i in columns)
    return all(row) and small and not signed and len(above) > 1


def looks_transposed(grid: Grid) -> bool:
    """Whether each row has one unit all along it, as when the items stand side by side."""
    if not (2 < len(grid.lines) <= HEAD and 2 < len(grid.columns) <= HEAD):
        return False
    units = set()
    for row in _rows(grid, np.arange(len(grid.lines))):
        found = {re.sub(r"[0-9.,\s]", "", cell) for cell in row[1:]}
        if len(found) == 1 and all(map(FIGURE.match, row[1:])):
            units |= found
    return len(units) > 2
