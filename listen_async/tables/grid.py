"""The grid of strings that every format is read into, and the limits on its size."""

import unicodedata

import numpy as np
import pyarrow as pa
from msgspec import Struct, field
from numpy.typing import NDArray

from listen_async.errors import BadInput

MAX_BYTES = 1_000_000_000  # of a file, and of what it unpacks to
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_CELL_BYTES = 250_000


class RawColumn(Struct):
    name: str
    cells: pa.Array
    about: str = ""  # from further header rows: a group's name, a unit
    typed: bool = False  # the source held fractions as numbers, so a point is a decimal point
    fault: str = ""  # why this column cannot be used


class Grid(Struct):
    columns: list[RawColumn]
    lines: NDArray[np.int64]  # each row's place in the user's file, counted from 1
    notes: list[str] = field(default_factory=list)
    separator: str = ""


def check_size(*, rows: int = 0, columns: int = 0, cells: int = 0, size: int = 0) -> None:
    for found, limit, what in (
        (size, MAX_BYTES, "bytes when unpacked"),
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells or rows * columns, MAX_CELLS, "cells"),
    ):
        if found > limit:
            raise BadInput(f"The table has more than {limit:,} {what}. Keep only what you need.")


def quoted(cell: str) -> str:
    """A cell as it can stand in a message: short, and with no control characters."""
    return repr(cell if len(cell) <= 40 else cell[:39] + "…")


def one_line(text: str) -> str:
    """The text with single spaces between its words, and one encoding for each accented letter."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
