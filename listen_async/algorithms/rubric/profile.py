"""What each column holds, for a model that sees only a few rows."""

from datetime import timedelta

import numpy as np
import orjson

from listen_async.algorithms.views import escape, shorten
from listen_async.prompt import estimate_tokens
from listen_async.rubric.measures import EPOCH
from listen_async.tables.table import Column, Table

# From the fullest profile to the barest: the percentiles, and the most levels, that it gives.
_DETAIL = (((0, 10, 50, 90, 100), 60), ((0, 10, 50, 90, 100), 20), ((0, 50, 100), 8), ((0, 100), 3))
_NAMES = {0: "min", 10: "p10", 50: "median", 90: "p90", 100: "max"}


def profile(table: Table, tokens: int) -> str:
    """The fullest profile that takes no more than `tokens`, or else the barest."""
    for percentiles, levels in _DETAIL:
        lines = [
            f"The table has {len(table):,} rows. Its columns, with "
            f"{' / '.join(_NAMES[p] for p in percentiles)} for numbers, dates and times:",
            *(_line(c, percentiles, levels) for c in table.columns if c.kind != "id"),
        ]
        if estimate_tokens(text := "\n".join(lines)) <= tokens:
            break
    return text


def _line(column: Column, percentiles: tuple[int, ...], levels: int) -> str:
    facts = [column.kind + (f" ({escape(column.unit)})" if column.unit else "")]
    if column.part_of:
        facts.append(f"read from {_quoted(column.part_of)}")
    if column.values is not None:
        facts += _spread(column, column.values, percentiles)
    elif column.codes is not None:
        counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
        if 2 * len(column.levels) > len(column.codes):  # mostly one to a row, like names
            levels = min(levels, 8)
        named = zip(column.levels[:levels], counts, strict=False)
        facts.append(", ".join(f"{_quoted(shorten(level, 80))} ({n})" for level, n in named))
        if len(column.levels) > levels:
            facts[-1] += f" and {len(column.levels) - levels} more"
    if column.missing:
        facts.append(f"{column.missing} missing")
    return f"{_quoted(column.name)}: {'; '.join(facts)}"


def _spread(column: Column, values: np.ndarray, percentiles: tuple[int, ...]) -> list[str]:
    known = np.sort(values)
    known = known[: known.searchsorted(np.nan)]
    if not len(known):
        return []
    if np.count_nonzero(known[1:] != known[:-1]) < min(len(percentiles), len(known) // 2):
        pairs = zip(*np.unique(known, return_counts=True), strict=True)
        facts = ["only " + ", ".join(f"{_shown(column, x)} ({n} rows)" for x, n in pairs)]
    else:
        places = [round(p * (len(known) - 1) / 100) for p in percentiles]
        facts = [" / ".join(_shown(column, x) for x in known[places])]
    # Where cells are not plain numbers, one of them shows how they were read.
    median = known[len(known) // 2]
    cell = column.cells[int(np.argmax(values == median))].as_py()
    if column.kind == "number" and len(percentiles) > 2 and cell.strip("-.0123456789"):
        facts.append(f"{_quoted(shorten(cell, 60))} is {_shown(column, median)}")
    return facts


def _shown(column: Column, value: float) -> str:
    if column.kind == "number":
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
    moment = EPOCH + timedelta(seconds=value)
    if column.kind == "time":
        return f"{moment:%H:%M}"
    return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _quoted(text: str) -> str:
    return orjson.dumps(text).decode()
