"""How an algorithm talks to whatever runs it.

An algorithm is a generator function of a task and dice. It yields what it needs through `ask`,
`best` and `compute`, and returns an `Outcome`. It does no I/O, and makes the same requests when
it is given the same answers.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from msgspec import Struct

from listen_async.algorithms.placeholders import common_replies
from listen_async.axes import OWN, heeds

if TYPE_CHECKING:
    from listen_async.algorithms.dice import Dice
    from listen_async.algorithms.judge import Judge
    from listen_async.algorithms.task import Task
    from listen_async.prompt import PromptTemplate

T = TypeVar("T")
Asking: TypeAlias = Generator[Any, Any, T]


class Question(Generic[T]):
    """One prompt, `template.head + tail`, and how to read the reply to it.

    A subclass must define `parse`. The other methods have defaults that will do.
    """

    __slots__ = ("options", "step", "tail", "template")

    def __init__(
        self, step: int, template: PromptTemplate, tail: str, options: Sequence[int] = ()
    ) -> None:
        self.step = step
        self.template = template
        self.tail = tail
        self.options = options  # the rows on offer, in the order shown

    def parse(self, reply: str) -> T:
        """The answer, which is never None. Raises `Unusable` with what was wrong."""
        raise NotImplementedError

    def position(self, answer: T) -> int | None:
        """Where among the options the favourite stood, to measure position bias."""
        return None

    def again(self, reply: str, problem: str) -> str:
        """The tail with which to ask again after an unusable reply."""
        return f"{self.tail}\n\nYour last reply could not be used: {problem} Answer again."

    def simulate(self, judge: Judge, luck: int) -> str:
        """The simulated judge's reply, which lets a dry run follow the algorithm to its end.

        It must depend on `luck` and the question alone. By default it is the first of some common
        forms of answer that `parse` accepts.
        """
        for reply in common_replies(self.template.schema, len(self.options), luck):
            with suppress(Exception):  # a user's parser may raise anything at a form it never meets
                self.parse(reply)
                return reply
        return f"The simulated judge cannot answer a {self.template.kind} question."


class Unanswered(Exception):
    """Raised at `ask`, in `select` only, where the budget or the provider stopped a wave.

    An algorithm may catch it to return the best that it has so far.
    """

    def __init__(self, answers: list[Any]) -> None:
        super().__init__(answers)
        self.answers = answers  # None where there was no usable reply


class Search(Struct):
    weights: Sequence[float]
    draw: float


def ask(questions: Sequence[Question[T]]) -> Asking[list[T | None]]:
    """Ask all at once. An answer is None where the model gave nothing usable in three tries."""
    answers: list[T | None] = yield list(questions)
    return answers


def ask_one(question: Question[T]) -> Asking[T | None]:
    answers: list[T | None] = yield [question]
    return answers[0]


def best(task: Task, weights: Mapping[str, float], draw: float) -> Asking[int]:
    """The row with the highest weighted sum. Replicates that wait here are scored together."""
    item: int = yield Search(task.table.features.vector(weights), draw)
    return item


def compute(work: Callable[[], T]) -> Asking[T]:
    """Work that grows with the table. On a large one it runs in a thread."""
    result: T = yield work
    return result


@dataclass(slots=True)
class Outcome:
    """`picks` has the pick at each step. The last is the result; None there is a failure."""

    picks: Sequence[int | None]
    weights: Sequence[Mapping[str, float] | None] = ()  # at each step, where there are some
    # The rest is for `select`, and is worth working out only where `task.top` is set.
    shortlist: Sequence[int] = ()  # best first, from the result on
    why: str = ""  # by default, the reason given in the last reply
    columns: Sequence[str] = ()  # those that mattered, most first
    detail: dict[str, Any] = field(default_factory=dict)  # plain JSON data; `bench` stores it
    problems: list[str] = field(default_factory=list)  # reasons to doubt the pick; `select` exits 1


Procedure: TypeAlias = "Callable[[Task, Dice], Asking[Outcome] | Outcome]"


@dataclass(frozen=True)
class Algorithm:
    name: str
    run: Procedure  # one that asks nothing may be a plain function
    built_in: bool = False
    chained: bool = False  # its calls follow one another, so it is started early
    typical_calls: int | None = None  # for the progress display; by default one an iteration

    def heeds(self, axis: str) -> bool:
        return heeds(axis, self.name if self.built_in else OWN, asks=self.typical_calls != 0)

    def calls(self, task: Task) -> int:
        return task.iterations if self.typical_calls is None else self.typical_calls
