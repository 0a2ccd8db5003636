"""Arrow columns as numpy arrays, and the grouping of rows and objects.

Arrow's own `to_numpy` and `group_by` import pandas where it is installed, which costs `bench`
more time and memory than its whole closing summary.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def numbers(column: pa.Array) -> Floats:
    """A column of numbers, with NaN for null, or of booleans that has no nulls."""
    if column.type == pa.bool_():
        bits = np.unpackbits(np.frombuffer(column.buffers()[1], np.uint8), bitorder="little")
        return bits[column.offset :][: len(column)].astype(float)
    tensor = pa.RecordBatch.from_arrays([column], [""]).to_tensor(null_to_nan=True)
    return np.asarray(tensor.to_numpy()[:, 0], float)


def text_codes(column: pa.Array, codes: dict[str, int]) -> Ints:
    """The code of each row's text, or -1 for null. A text that is new is added to `codes`."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    known = [codes.setdefault(value, len(codes)) for value in column.dictionary.to_pylist()]
    places = np.nan_to_num(numbers(column.indices), nan=-1).astype(np.intp)
    return np.array([*known, -1], np.int64)[places]


def places_by_code(codes: Ints) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each code that occurs, with the places where it does."""
    # numpy sorts small integer types in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    counts = np.bincount(codes)
    ends = np.cumsum(counts)
    for code in np.flatnonzero(counts):
        yield int(code), order[ends[code] - counts[code] : ends[code]]


def grouped(things: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The things of each key, in the order in which they first occur."""
    found: dict[K, list[T]] = {}
    for thing in things:
        found.setdefault(key(thing), []).append(thing)
    return found
