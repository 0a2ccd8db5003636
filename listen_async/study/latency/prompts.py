"""An endless supply of real prompts, no two of them alike."""

from collections.abc import Iterator, Sequence
from itertools import count, cycle
from typing import Any, NamedTuple

from listen_async.algorithms.protocol import Question
from listen_async.engine.cell import Cell
from listen_async.engine.replicate import Replicate
from listen_async.errors import BadInput
from listen_async.llm.request import Request


class Prompt(NamedTuple):
    scenario: str
    question: Question[Any]
    request: Request


class Prompts:
    """All models share one supply, since two of them may be one server with one prefix cache."""

    def __init__(self) -> None:
        self._replicates = count()
        self._seen: set[int] = set()

    def of(self, cells: Sequence[Cell]) -> Iterator[Prompt]:
        """Prompts from each cell in turn, so that every load gets the same mix."""
        return map(next, cycle([self._opening(cell) for cell in cells]))

    def _opening(self, cell: Cell) -> Iterator[Prompt]:
        """What the algorithm asks before it has any answer, in one replicate after another."""
        scope = cell.scope()
        for number in self._replicates:
            replicate = Replicate(cell, number, scope)
            need = replicate.advance()
            while callable(need):
                need = replicate.advance(need())
            if not isinstance(need, list):
                raise BadInput(
                    f"{cell.algorithm.name} does not begin by asking a model, so it has no prompts "
                    "to time. Use another --algorithm, such as tournament."
                )
            for question, request in zip(replicate.questions, need, strict=True):
                # A small table has few batches, and some algorithms always open in the same way.
                if hash(request.tail) in self._seen:
                    request.tail = f"(Request {cell.seed}-{len(self._seen)})\n{request.tail}"
                self._seen.add(hash(request.tail))
                yield Prompt(cell.scenario.name, question, request)
