"""What fits in a prompt: which cells go into which reading, and how many rows can be shown."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from listen_async.algorithms.rubric.read_cells import answer_tokens
from listen_async.algorithms.task import Task
from listen_async.algorithms.views import View, escape
from listen_async.prompt import PromptTemplate, estimate_tokens
from listen_async.rubric.readings import Answers, Indices, Mask
from listen_async.tables import arrays

MOST_ROWS = 175  # in a call; the answers to one ask about more would pass `_ANSWER_TOKENS`
_CELL_TOKENS = 20_000  # in a call, unless one row has more
_ANSWER_TOKENS = 8000  # which nearly every hosted model can write
_FIXED_TOKENS = 600  # for the instructions and a re-ask


class Batch(NamedTuple):
    sources: tuple[Answers, ...]  # the asks, all about the same columns
    rows: list[int]


class Ceiling(NamedTuple):
    calls: int
    input_tokens: int  # of one call
    output_tokens: int


def reading_batches(
    task: Task,
    rows: Indices,
    wanted: Mapping[Answers, Mask],
    size: int,
    calls: int,
    skip: Callable[[Answers, int], bool],
) -> list[Batch]:
    """For each set of asks, up to `calls` batches of `size` rows, taken from the start of `rows`.

    `wanted` says, for each ask, which of `rows` it is to be put to, and `skip` can still refuse
    one. Equal cells go once, and no cell is cut.
    """
    by_columns: dict[tuple[str, ...], list[Answers]] = {}
    for source in wanted:
        by_columns.setdefault(source.ask.columns, []).append(source)
    found: list[Batch] = []
    for sources in by_columns.values():
        places = np.flatnonzero(reduce(np.logical_or, map(wanted.__getitem__, sources)))
        codes = arrays.to_numpy(sources[0].joined(rows[places]).dictionary_encode().indices)
        firsts = places[np.unique(codes, return_index=True)[1]]
        jobs = (
            (asks, row)
            for place, row in zip(firsts, map(int, rows[firsts]), strict=True)
            if (asks := tuple(s for s in sources if wanted[s][place] and not skip(s, row)))
            and fits(task, asks, row)
        )
        by_asks: dict[tuple[Answers, ...], list[int]] = {}
        for asks, row in islice(jobs, size * calls):
            by_asks.setdefault(asks, []).append(row)
        for asks, some in by_asks.items():
            found += islice(_split(task, asks, some, size), calls)
    return found


def fits(task: Task, sources: Sequence[Answers], row: int) -> bool:
    """Whether the model's context can hold the row's cells whole."""
    if task.context is None:
        return True
    free = _free(task, sources) - answer_tokens(5, len(sources))
    return sum(map(len, sources[0].cells(row))) < free / 2 or _tokens(sources[0], row) <= free


def reading_ceiling(task: Task) -> Ceiling:
    """The most that reading could take in one replicate, however the rubric turns out."""
    columns = [column for column in task.table.shown if column.values is None or len(column.unread)]
    if not columns:
        return Ceiling(0, 0, 0)
    sizes = sum(arrays.sizes(column.cells) + 2 for column in columns)
    longest = np.sort(sizes)[-MOST_ROWS:] * task.density * MARGIN
    cells = max(min(longest.sum(), _CELL_TOKENS), longest[-1])
    answer = min(answer_tokens(len(longest), 4), _ANSWER_TOKENS)
    context = task.context or np.inf
    return Ceiling(
        task.read_limit, int(min(cells + _FIXED_TOKENS, context)), int(min(answer, context))
    )


def _split(task: Task, sources: tuple[Answers, ...], rows: list[int], size: int) -> Iterator[Batch]:
    batch, tokens, free = Batch(sources, []), 0, _free(task, sources)
    for row in rows:
        tokens += (own := _tokens(sources[0], row))
        answer = answer_tokens(len(batch.rows) + 5, len(sources))
        too_long = tokens > _CELL_TOKENS or answer > _ANSWER_TOKENS or tokens + answer > free
        if batch.rows and (too_long or len(batch.rows) == size):
            yield batch
            batch, tokens = Batch(sources, []), own
        batch.rows.append(row)
    yield batch


def _tokens(source: Answers, row: int) -> int:
    return 3 + sum(estimate_tokens(escape(cell)) + 1 for cell in source.cells(row))


def _free(task: Task, sources: Sequence[Answers]) -> float:
    """The tokens that the context leaves for cells and answers."""
    if task.context is None:
        return np.inf
    questions = sum(len(source.ask.question) // 3 + 60 for source in sources)
    return task.context / MARGIN - _FIXED_TOKENS - questions


MARGIN = 1.15  # Some tokenizers make more tokens than our estimate.
_REASK_TOKENS = 150


def spare_tokens(task: Task, template: PromptTemplate) -> int:
    """The tokens that the model's context leaves for a question's own part of the prompt."""
    if task.context is None:
        return 10**9
    fixed = task.once(template, lambda: estimate_tokens(template.head + template.after))
    return int((task.context - template.answer_tokens) / MARGIN) - fixed - _REASK_TOKENS


def fit_rows(task: Task, rows: Sequence[int], tokens: int, longest: int) -> tuple[View, int]:
    """A view, and how many of `rows` it can show in `tokens`.

    Cells are cut to 400 characters before any row is dropped. They are cut further only where
    more than half of the rows would be.
    """
    for width, least in ((longest, 1.0), (400, 0.5), (100, 0.5), (30, 0.0)):
        view = task.view(1, min(width, longest))
        if sum(len(view[row]) + 30 for row in rows) + len(view.show(())) <= tokens:
            return view, len(rows)  # No token is shorter than a character.
        measure = task.once(("tokens", id(view)), lambda: cache(estimate_tokens))
        count, left = 0, tokens - measure(view.show(()))
        while count < len(rows) and (left := left - measure(view[rows[count]]) - 8) >= 0:
            count += 1
        if count >= least * len(rows):
            break
    return view, count
