"""The replicates that one process is to do, and all that it needs for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import merge
from itertools import repeat
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from listen_async.axes import Sampling
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.request import Scope
from listen_async.sweep.driver import Replicate
from listen_async.sweep.grid import Cell


@dataclass(frozen=True)
class Job:
    cells: Sequence[Cell]
    todo: dict[str, NDArray[np.int32]]  # the numbers of each cell's replicates, ascending
    seed: int
    cache: Path | None
    replay: Path | None = None
    export: Path | None = None
    budget: float | None = None  # what this job may spend
    parts: int = 1  # it is one of so many that share the limits

    def __len__(self) -> int:
        return sum(map(len, self.todo.values()))

    @property
    def endpoints(self) -> list[Endpoint]:
        return list(dict.fromkeys(cell.endpoint for cell in self.cells))

    @property
    def typical_calls(self) -> int:
        each = (
            c.task.iterations if c.algorithm.calls is None else c.algorithm.calls
            for c in self.cells
        )
        return sum(calls * len(self.todo[c.id]) for calls, c in zip(each, self.cells, strict=True))

    @property
    def sends(self) -> bool:
        """Whether it may send requests, and so spend money."""
        offline = self.replay or self.export or all(e.simulated for e in self.endpoints)
        return not offline

    def scope(self, cell: Cell) -> Scope:
        model = cell.endpoint.model
        sampling = Sampling(
            temperature=cell.axes["temperature"],
            top_p=model.top_p,
            max_tokens=model.max_tokens,
            reasoning_effort=model.reasoning_effort,
        )
        return Scope(cell.endpoint, sampling, self.seed, cell.scenario.name)

    def part(self, index: int, count: int) -> Self:
        """One of `count` parts, from 0, with its share of the limits and the budget.

        Replicates of one number and scenario stay together, as they may share replies.
        """
        todo = {}
        for cell in self.cells:
            numbers = self.todo[cell.id]
            turns = numbers.astype(np.int64) + crc32(cell.scenario.name.encode())
            todo[cell.id] = numbers[turns // self.parts % count == index]
        budget = None if self.budget is None else self.budget / count
        return replace(self, todo=todo, budget=budget, parts=self.parts * count)

    def without(self, done: dict[str, NDArray[np.int32]]) -> Self:
        todo = {cell: n[~np.isin(n, done.get(cell, ()))] for cell, n in self.todo.items()}
        return replace(self, todo=todo)

    def replicates(self, endpoint: Endpoint, block: int) -> Iterator[Replicate]:
        """One model's, made as they are wanted. In each block of numbers the chained algorithms
        go first, so that the others fill the time that their calls leave."""
        cells = [cell for cell in self.cells if cell.endpoint is endpoint]
        scopes = [self.scope(cell) for cell in cells]

        def turn(entry: tuple[int, int]) -> tuple[int, bool, int]:
            number, place = entry
            return number // block, not cells[place].algorithm.chained, number

        queues = [zip(map(int, self.todo[c.id]), repeat(place)) for place, c in enumerate(cells)]
        for number, place in merge(*queues, key=turn):
            yield Replicate(cells[place], number, self.seed, scopes[place])
