"""A single value, such as one in a rubric, read as a cell of a given column would be."""

import math

import numpy as np

from listen_async.errors import BadInput
from listen_async.tables import arrays
from listen_async.tables.read import read_table
from listen_async.tables.table import Column


def read_literal(text: str, column: Column) -> float | None:
    """What "1 TB" or "3 March 2027" is on the scale of `column.values`, or None if unreadable."""
    if column.values is None:
        return None
    rows = np.flatnonzero(~np.isnan(column.values[:1000]))[:30]
    cells = [*arrays.take(column.cells, rows).to_pylist(), text]
    try:
        values = read_table([{"x": cell} for cell in cells], kinds={"x": column.kind})["x"].values
    except BadInput:
        return None
    if values is None or not np.array_equal(values[:-1], column.values[rows]):
        return None
    return None if math.isnan(values[-1]) else float(values[-1])
