"""The rows that share each value of a column, for `select --per`."""

import numpy as np

from listen_async.rubric.readings import Indices
from listen_async.tables import arrays
from listen_async.tables.table import Column
from listen_async.tables.units import MISSING


def groups_of(column: Column) -> dict[str, Indices]:
    """Cells that mean the same, such as "2" and "two", make one group.

    Its name is its commonest spelling. Rows whose value is missing are in no group.
    """
    spellings = arrays.to_numpy(column.cells.dictionary_encode().indices)
    by_spelling = np.split(spellings.argsort(stable=True), np.bincount(spellings).cumsum()[:-1])
    names: dict[str | float, str] = {}
    groups: dict[str, list[Indices]] = {}
    for rows in sorted(by_spelling, key=len, reverse=True):
        text = " ".join(column.cells[rows[0]].as_py().split())
        if (meaning := _meaning(column, rows[0], text)) is not None:
            groups.setdefault(names.setdefault(meaning, text), []).append(rows)
    return {name: np.sort(np.concatenate(parts)) for name, parts in groups.items()}


def _meaning(column: Column, row: int, text: str) -> str | float | None:
    if column.codes is not None:
        return column.levels[column.codes[row]] if column.codes[row] >= 0 else None
    if column.values is not None and not np.isnan(column.values[row]):
        return float(column.values[row])
    return text.casefold() if text and text.casefold() not in MISSING else None
