"""How many rows fit in a prompt beside a rubric's own text, and how much of their cells."""

from collections.abc import Sequence
from functools import cache

from listen_async.algorithms.task import Task
from listen_async.algorithms.views import View
from listen_async.prompt import PromptTemplate, estimate_tokens

MARGIN = 1.15  # Some tokenizers make more tokens than our estimate.
_REASK_TOKENS = 150


def spare(task: Task, template: PromptTemplate) -> int:
    """The tokens that the model's context leaves for a question's own part of the prompt."""
    if task.context is None:
        return 10**9
    fixed = task.once(template, lambda: estimate_tokens(template.head + template.after))
    return int((task.context - template.answer_tokens) / MARGIN) - fixed - _REASK_TOKENS


def fit(task: Task, rows: Sequence[int], tokens: int, longest: int) -> tuple[View, int]:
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
