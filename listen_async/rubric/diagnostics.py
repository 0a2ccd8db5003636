"""Signs that a valid rubric is mistaken: how many rows pass each test, and misspelt values."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from listen_async.rubric import words
from listen_async.rubric.conditions import as_texts, check
from listen_async.rubric.language import Condition, Rubric, tests
from listen_async.rubric.readings import ALL
from listen_async.rubric.scores import Scores
from listen_async.rubric.values import Case, search
from listen_async.tables import arrays
from listen_async.tables.table import Column
from listen_async.validation import suggest

_NAME_LENGTH = 60  # in bytes; a longer cell is prose, which no value is a misspelling of


def passes(scores: Scores) -> dict[str, int]:
    """How many rows pass each single test, for the tests that need no reader."""
    counts = {}
    for test in _tests(scores.rules.rubric):
        bound = check(test, scores.rules.measures)
        if not bound.asks:
            holds = bound.holds(ALL, Case(False, scores.pool))
            counts[words.condition(test)] = int(np.count_nonzero(holds))
    return counts


def absent_values(scores: Scores) -> list[str]:
    """A sentence for each text that the rubric looks for in vain, with the nearest that exists."""
    found = []
    first = np.arange(min(len(scores.total), 1000))  # Most texts are found without a full search.
    for test in _tests(scores.rules.rubric):
        whole = test.op in ("=", "!=", "in", "not in")
        if not (whole or test.op in ("contains", "lacks")) or test.value is None:
            continue
        if whole and scores.rules.measures.find(test.column).numeric:
            continue
        column = scores.rules.measures.column(test.column)
        if whole and column.codes is not None:
            continue  # Binding has checked the levels of a category.
        wanted = as_texts(test.values)
        # A list for `contains` holds synonyms, so it is in vain only if all of them are absent.
        for some in ([text] for text in wanted) if whole else [wanted]:
            if not any(search(column, rows, some, whole=whole).any() for rows in (first, ALL)):
                said = " or ".join(map(repr, some))
                verb = "is" if whole else "contains"
                found.append(
                    f"No cell of {column.name!r} {verb} {said}.{_nearest(some[0], column)}"
                )
    return list(dict.fromkeys(found))


def _tests(rubric: Rubric) -> Iterator[Condition]:
    yield from tests(test for derived in rubric.derive for test in derived.count)
    yield from tests(rubric.require)
    yield from tests(priority for priority in rubric.priorities if not priority.best)
    yield from tests(test for curve in rubric.curves for test in curve.when)
    yield from tests(test for bonus in rubric.bonuses for test in bonus.when)


def _nearest(text: str, column: Column) -> str:
    short = arrays.take(column.cells, np.flatnonzero(arrays.sizes(column.cells) <= _NAME_LENGTH))
    cells = pc.unique(short)[:20_000].to_pylist()
    return suggest(text, {part.strip(): 0 for cell in cells for part in (cell, *cell.split(","))})
