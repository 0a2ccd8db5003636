"""Conversions between Arrow, numpy and Python.

These go through buffers because `pa.array`, `pa.scalar` and `to_numpy` import pandas where it is
installed. That costs 0.16 s of CPU and 53 MB at each start, far more than reading most tables.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from listen_async.tables.grid import check_size

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]


def strings(texts: Iterable[str]) -> pa.Array:
    texts = list(texts)
    lengths = list(map(len, texts))
    check_size(size=sum(lengths))  # One long text may stand in many cells.
    data = "".join(texts).encode("utf-8", "replace")
    check_size(size=len(data))
    if len(data) > sum(lengths):  # Some letters take several bytes.
        lengths = [len(text.encode("utf-8", "replace")) for text in texts]
    ends = np.cumsum([0, *lengths], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(data))


def from_numpy(numbers: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def from_list(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Converts numbers, booleans, strings or dicts of numbers. None becomes null."""
    known = [value for value in values if value is not None] if None in values else values
    if not known:
        return pa.nulls(len(values), kind)
    if kind == pa.string():
        array = strings(known)
    elif pa.types.is_map(kind):
        ends = from_numpy(np.cumsum([0, *map(len, known)], dtype=np.int32))
        items = np.fromiter(chain.from_iterable(one.values() for one in known), float)
        # The rows mostly have the same keys, so each distinct list of them is encoded once.
        keys = {names: strings(names) for names in set(map(tuple, known))}
        all_keys = pa.concat_arrays([keys[tuple(one)] for one in known])
        array = pa.MapArray.from_arrays(ends, all_keys, from_numpy(items).cast(kind.item_type))
    else:
        array = from_numpy(np.array(known, float)).cast(kind)
    if known is values:
        return array
    present = np.array([value is not None for value in values])
    validity = pa.py_buffer(np.packbits(present, bitorder="little"))
    places = [validity, pa.py_buffer(np.cumsum(present, dtype=np.int64) - 1)]
    return array.take(pa.Array.from_buffers(pa.int64(), len(values), places))


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Converts numbers or booleans that have no nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def take(array: pa.Array, rows: Indices) -> pa.Array:
    return array.take(from_numpy(np.asarray(rows, np.int64)))


def offsets(cells: pa.Array) -> NDArray[np.int32]:
    """Where each cell starts in the array's data buffer, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def sizes(cells: pa.Array) -> NDArray[np.int32]:
    return np.diff(offsets(cells))


def sample(cells: pa.Array, count: int = 128) -> pa.Array:
    """Filled cells from all over a column. Golden-ratio steps avoid any repeating pattern."""
    rows = np.flatnonzero(sizes(cells))
    if len(rows) > count:
        places = (np.arange(count) * 0.6180339887 % 1 * len(rows)).astype(int)
        rows = rows[sorted(set(places.tolist()))]
    return take(cells, rows)
