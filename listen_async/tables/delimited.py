"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.grid import MAX_BYTES, Grid, RawColumn, check_size
from listen_async.tables.header import HEAD, find_header

_SEPARATOR_HINT = re.compile(rb'"?sep=([ -~\t])"?[,;]*(?=[\r\n])')
_NUMBER = re.compile(r"[^\w,]{0,2}[0-9]+(?:(?:,[0-9]{3})*(?:\.[0-9]+)?|,[0-9]{1,2})[^\w,]{0,2}")
_R_HEADER = re.compile(rb'"[^"\n]*+"(?: "[^"\n]*+")++\r?\n')  # as R's write.table writes it
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n|$)")
_BLOCK = 16 << 20  # Arrow needs each row to fit in one block.


def read_delimited(data: bytes) -> Grid:
    """Reads UTF-8 text whose separator is not known yet."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    breaks = _count(data, b"\n") or _count(data, b"\r")
    check_size(rows=breaks - HEAD)
    data, separator = _find_separator(data)
    data = _as_plain_csv(data, separator)
    head = _head(data, separator)
    header = find_header(head)
    body = head[header.end :]
    width = max(len(header.names), Counter(map(len, body or head)).most_common(1)[0][0])
    check_size(rows=breaks - HEAD, columns=width)

    skipped = _lines_taken(data, separator, header.end)
    start = sum(len(line[0]) for line in islice(_LINE.finditer(data), skipped))
    columns, too_long = _parse(pa.py_buffer(data)[start:], separator, width)
    one_line_each = skipped + len(columns[0]) == breaks + (data[-1:] not in b"\r\n")
    suspect = not one_line_each and any(_may_hold_rows(c, separator, width) for c in columns)
    if suspect and (line := _first_bad_quote(data, separator)):
        raise BadInput(
            f'A quote (") on line {line} is not closed at the end of its cell. '
            'Close it, and write a quote inside a cell as "".'
        )

    commas_are_safe = separator == "\t" or data.startswith(b'"', start)
    if len(header.names) + 1 == width and _has_row_names(body, width, commas_are_safe):
        header.names.insert(0, "")
        header.abouts.insert(0, "")
    lines = header.end + 1 + np.arange(len(columns[0]))
    for cells in columns[len(header.names) :]:
        too_long += np.flatnonzero(arrays.sizes(pc.utf8_trim_whitespace(cells)))[:1].tolist()
    if too_long:
        raise BadInput(
            f"Line {lines[min(too_long)]} has more cells than the header's {len(header.names)}. "
            f"Put quotes around cells that hold {separator!r}, or name every column."
        )
    raw = map(RawColumn, header.names, columns, header.abouts)
    return Grid(list(raw), lines, header.notes, separator)


def _find_separator(data: bytes) -> tuple[bytes, str]:
    """The data without Excel's "sep=" hint, and the separator."""
    if hint := _SEPARATOR_HINT.match(data):
        return data[hint.end() :], hint[1].decode()
    if _R_HEADER.match(data):
        return data, " "
    return data, max("\t;,|", key=lambda candidate: _regularity(data, candidate))


def _as_plain_csv(data: bytes, separator: str) -> bytes:
    """Rewrites what Arrow would misread: backslash escapes, and a space after each separator."""
    widest = max(_head(data, separator) or [[""]], key=lambda row: sum(c[:1] == " " for c in row))
    spaced = len(widest) > 1 and all(cell[:1] == " " for cell in widest[1:])
    if _has_escaped_quotes(data, separator):
        data = re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else b"\\", data)
    elif not spaced:
        return data
    plain = io.StringIO()
    csv.writer(plain, delimiter=separator).writerows(_records(data, separator, spaced=spaced))
    return plain.getvalue().encode()


def _head(data: bytes, separator: str) -> list[list[str]]:
    head = list(islice(_records(data, separator), HEAD))
    check_size(columns=max(map(len, head), default=0))
    return head


def _lines_taken(data: bytes, separator: str, rows: int) -> int:
    """How many lines the first rows take, given that a cell may hold line breaks."""
    reader = _records(data, separator)
    list(islice(reader, rows))
    return int(reader.line_num)


def _has_escaped_quotes(data: bytes, separator: str) -> bool:
    """Whether a backslash escapes quotes. If the file is valid CSV as it is, it does not."""
    if b"\\" not in data or b'\\"' not in data:  # Searching for one byte is much quicker.
        return False
    return _first_bad_quote(data, separator, spaced=True) is not None


def _has_row_names(body: list[list[str]], width: int, commas_are_safe: bool) -> bool:
    """R writes a name before each row, and no header cell above those names."""
    rows = [row for row in body if row]
    if any(len(row) != width for row in rows) or not any(row[-1] for row in rows):
        return False
    # An unquoted comma in "1,250", "12,5" or "Leeds, UK" also makes each row one cell too long.
    points = any(re.fullmatch(r"-?[0-9]*\.[0-9]+", cell) for row in rows for cell in row)
    split = re.compile(rf".*, .*|\D*[0-9]+,[0-9]{{{3 if points else '1,3'}}}(?![0-9.]).*")
    pairs = ([",".join(row[i : i + 2]) for row in rows] for i in range(width - 1))
    names = [row[0] for row in rows]
    sure = commas_are_safe or names == [str(number) for number in range(1, len(rows) + 1)]
    return len(set(names)) == len(rows) and (
        sure or not any(all(map(split.fullmatch, cells)) for cells in pairs)
    )


def _count(data: bytes, byte: bytes) -> int:
    """Several times quicker than `data.count`."""
    view = np.frombuffer(data, np.uint8)
    steps = range(0, len(view), 1 << 18)
    return sum(int(np.count_nonzero(view[at : at + (1 << 18)] == byte[0])) for at in steps)


def _records(data: bytes, separator: str, *, spaced: bool = False, strict: bool = False) -> Any:
    # Callers may cut the data in the middle of a letter, which is then ignored.
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "ignore", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)


def _regularity(data: bytes, separator: str) -> tuple[int, int]:
    """How many of the first rows agree on a width. csv.Sniffer fails on titles and on prose."""
    rows = list(islice(_records(data[: 1 << 20], separator, spaced=True), HEAD))
    if rows and len(rows[0]) == 1 and all(_NUMBER.fullmatch(separator.join(r)) for r in rows[1:]):
        return 0, 0  # one column of numbers such as 1,200
    widths = Counter(len(row) for row in rows if len(row) > 1)
    agreed = max(((count, width) for width, count in widths.items()), default=(0, 0))
    count = sum(map(any, rows))
    if widths.total() >= count or (agreed[0] > 1 and 3 * widths.total() >= count):
        return agreed
    return 0, 0  # If no separator is regular the first one wins, and the file has one column.


def _may_hold_rows(cells: pa.Array, separator: str, width: int) -> bool:
    """A quote that is never closed puts the rows below it, separators and all, into one cell."""
    if not re.search(rb"[\r\n]", cells.buffers()[2]):
        return False
    multiline = cells.filter(pc.match_substring_regex(cells, r"[\r\n]"))
    return bool((arrays.to_numpy(pc.count_substring(multiline, separator)) >= width - 1).any())


def _first_bad_quote(data: bytes, separator: str, *, spaced: bool = False) -> int | None:
    """The line of the first row whose quotes break the rules of CSV."""
    reader, line = _records(data, separator, spaced=spaced, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        return line + 1
    return None


def _parse(body: pa.Buffer, separator: str, width: int) -> tuple[list[pa.Array], list[int]]:
    """The columns, and the rows that hold more than fits in them."""
    names = [str(place) for place in range(width)]
    ragged: dict[int, list[str]] = {}  # the rows of another width, by their place

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = next(csv.reader(io.StringIO(row.text, ""), delimiter=separator))
        return "skip"

    def read(*, even: bool) -> list[pa.ChunkedArray]:
        block = 1 << 20 if even else _BLOCK
        # Arrow numbers ragged rows only with one thread, and a small file gains nothing from more.
        threads = even and body.size > 4 * block
        table = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=names, use_threads=threads, block_size=block),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=None if even else set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        return list(table.columns)

    if not body.size:
        raise BadInput("The table has no rows below its header.")
    try:
        columns = read(even=True)
    except pa.ArrowInvalid:
        try:
            columns = read(even=False)
        except pa.ArrowInvalid:
            raise BadInput(
                f'A row is longer than {_BLOCK:,} bytes. Is a quote (") not closed?'
            ) from None
    # The ragged rows are appended to each column, and `order` then puts them back in their places.
    even = len(columns[0])
    order = np.insert(
        np.arange(even),
        np.array(list(ragged), int) - np.arange(len(ragged)),
        np.arange(even, even + len(ragged)),
    )
    for place in range(width):
        chunks = columns[place].chunks
        if ragged:
            extra = (row[place] if place < len(row) else "" for row in ragged.values())
            chunks = [arrays.take(pa.concat_arrays([*chunks, arrays.strings(extra)]), order)]
        columns[place] = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
        if body.size > _BLOCK:
            pa.default_memory_pool().release_unused()
    return columns, [number for number, row in ragged.items() if "".join(row[width:]).strip()]
