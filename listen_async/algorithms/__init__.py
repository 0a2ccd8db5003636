"""The algorithms, and all that it takes to write another. Nothing here does I/O."""

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import (
    Algorithm,
    Asking,
    Outcome,
    Question,
    Unanswered,
    ask,
    ask_one,
    best,
    compute,
)
from listen_async.algorithms.questions import Choice, Weights
from listen_async.algorithms.task import Task
from listen_async.errors import Unusable

__all__ = [
    "Algorithm",
    "Asking",
    "Choice",
    "Dice",
    "Outcome",
    "Question",
    "Task",
    "Unanswered",
    "Unusable",
    "Weights",
    "ask",
    "ask_one",
    "best",
    "compute",
]
