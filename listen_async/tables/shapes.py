"""Cells that differ only in their digits have one shape: "$1,250" and "$7,999" do.

A million prices have a handful of shapes. So Python parses one cell of each, and numpy takes the
digits of all the others from the same places.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from listen_async.patterns import erase, pattern
from listen_async.tables import arrays
from listen_async.tables.arrays import Floats, Indices
from listen_async.tables.units import MISSING

# A longer cell is never a quantity. This also bounds the time that any pattern takes on a cell.
MAX_LENGTH = 120
# A column of quantities never has this many shapes. Beyond it, the rarest ones stay unread.
MAX_SHAPES = 20_000

_MASK = bytes.maketrans(b"012345678", b"999999999")
# Each character is replaced by exactly one, so that positions in the text hold for the cell too.
_PLAIN = str.maketrans("\r−–—‐‑－’′″”，．￥＄％：／（）＋٫٬", "\n------''\"\",.¥$%:/()+.,")
_PLAIN |= dict.fromkeys(
    map(ord, "\t\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\u061c\ufe0f"), 32
)
_ZEROS = "０٠۰"  # of full-width, Arabic and Persian digits
_FOOTNOTE = pattern(r"(?<=\S) ?\[(?:(?:note |nb? )?[0-9]{1,3}|[a-f]|citation needed)\]")
_WRAPPED = pattern(r'\s*(?:\*\*|=?")([^"*]+)(?:\*\*|")\s*')  # bold, or kept as text by an export


class Shape(Struct):
    cell: str  # the first one of this shape
    text: str  # the same, in plain typography and trimmed
    rows: Indices
    _lead: int  # characters of `cell` before `text` starts
    _starts: Indices  # of each row's cell in `_data`
    _data: NDArray[np.uint8]  # the bytes of the whole column

    def digits(self, start: int, end: int, *, decimals: int = 0) -> Floats:
        """For each row, the number formed by the digits that stand where `text[start:end]` does."""
        first = len(self.cell[: self._lead + start].encode())
        span = self.cell[self._lead + start : self._lead + end].encode()
        places = [first + place for place, byte in enumerate(span) if 48 <= byte <= 57]
        if len(places) > 15:  # A float cannot add up more digits exactly.
            whole = self._data[self._starts[:, None] + places].view(f"S{len(places)}")[:, 0]
            return np.char.add(whole, b"e-%d" % decimals).astype(np.float64)
        value = np.zeros(len(self.rows))
        for place in places:
            value *= 10
            value += self._data[place:].take(self._starts) & 15  # ASCII digit to number
        return value / 10.0**decimals


class Shapes(list[Shape]):
    """The shapes of a column, leaving out cells that are marked as missing."""

    def __init__(self, cells: pa.Array) -> None:
        self.size = len(cells)
        data = cells.buffers()[2].to_pybytes()
        for zero in _ZEROS:
            if zero.encode()[:1] in data and zero.encode()[:-1] in data:
                for digit in range(10):
                    cells = pc.replace_substring(cells, chr(ord(zero) + digit), str(digit))
                data = cells.buffers()[2].to_pybytes()
        offsets = arrays.offsets(cells)
        masked = pa.StringArray.from_buffers(
            self.size, pa.py_buffer(offsets), pa.py_buffer(data.translate(_MASK))
        ).dictionary_encode()
        codes = arrays.to_numpy(masked.indices)
        # Narrow integers sort much faster, because numpy uses a radix sort for them.
        order = codes.astype(np.min_scalar_type(len(masked.dictionary))).argsort(kind="stable")
        starts, buffer = offsets[order].astype(np.intp), np.frombuffer(data, np.uint8)
        counts = np.bincount(codes)
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_SHAPES])
        ends = np.cumsum(counts)[common]
        firsts = ends - counts[common]
        examples = arrays.take(cells, order[firsts]).to_pylist()
        self.empty = np.zeros(self.size, bool)
        for cell, first, end in zip(examples, firsts, ends, strict=True):
            text, lead = _plain(cell)
            if text.lower() in MISSING or text.lower() == "none":
                self.empty[order[first:end]] = True
            else:
                self.append(Shape(cell, text, order[first:end], lead, starts[first:end], buffer))
        self.unparsed = self.size - int(counts[common].sum())  # rows beyond MAX_SHAPES
        self.filled = self.unparsed + sum(len(shape.rows) for shape in self)

    def blank(self) -> Floats:
        return np.full(self.size, np.nan)


def _plain(cell: str) -> tuple[str, int]:
    """The cell in plain typography and without marks, and where in the cell that text starts."""
    if len(cell) > MAX_LENGTH:
        return "…", 0
    text = cell.translate(_PLAIN)
    if ('"' in text or "*" in text) and (wrapped := _WRAPPED.fullmatch(text)):
        text = " " * wrapped.start(1) + wrapped[1]
    if "[" in text:
        text = _FOOTNOTE.sub(erase, text)
    return text.strip(), len(text) - len(text.lstrip())
