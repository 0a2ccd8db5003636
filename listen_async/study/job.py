"""The part of a sweep that one process does. A plain run, --workers and --ray all run these."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Self
from zlib import crc32

import numpy as np
import pyarrow as pa
from msgspec import Struct, structs
from numpy.typing import ArrayLike

from listen_async.engine.cell import Work, size
from listen_async.engine.options import SessionOptions
from listen_async.engine.session import BaseSession
from listen_async.llm.cache import Row
from listen_async.llm.usage import Usage
from listen_async.study.rows import RowBuffer


class Update(Struct):
    """What a job reports a few times a second."""

    usage: Usage  # so far
    charged_usd: float  # what counts against the budget if the process dies now
    rows: dict[str, pa.RecordBatch]  # of the replicates that have ended since the last update
    replies: list[Row]  # the new ones, from a worker that cannot reach the user's cache
    blocks: bool = False  # the job must not go on until `charged_usd` is on disk


class Job(Struct, frozen=True):
    work: Work
    options: SessionOptions  # with this job's part of the budget
    part: tuple[int, int] = (0, 1)  # which of how many jobs it is that share the models' limits

    def __len__(self) -> int:
        return size(self.work)

    def split(self, index: int, count: int) -> Self:
        """One of `count` parts, from 0, with its share of the limits and the budget.

        Replicates of one number and scenario stay together, as they may share replies.
        """
        place, parts = self.part
        work = {}
        for cell, numbers in self.work.items():
            turns = numbers.astype(np.int64) + crc32(cell.scenario.name.encode())
            work[cell] = numbers[turns // parts % count == index]
        budget = self.options.budget
        options = replace(self.options, budget=None if budget is None else budget / count)
        return type(self)(work, options, (place + parts * index, parts * count))

    def rest(self, done: Mapping[str, ArrayLike], charged_usd: float) -> Self:
        """What is left after some replicates, by cell id, and some of the budget are gone."""
        work = {
            c: numbers[~np.isin(numbers, done.get(c.id, ()))] for c, numbers in self.work.items()
        }
        budget = self.options.budget
        options = replace(self.options, budget=None if budget is None else budget - charged_usd)
        return structs.replace(self, work=work, options=options)

    async def run(self, send: Callable[[Update], None], *, copy_replies: bool = False) -> None:
        rows = RowBuffer(list(self.work))
        replies: list[Row] = []
        async with BaseSession(self.options, self.part) as session:
            if copy_replies and session.stores.cache:
                session.stores.cache.copies = replies

            def tick(usage: Usage) -> None:
                send(Update(deepcopy(usage), session.budget.checkpoint(), rows.drain(), [*replies]))
                replies.clear()

            def record(charged_usd: float) -> None:
                send(Update(session.usage, charged_usd, {}, [], blocks=True))

            if self.options.budget is not None:
                session.budget.record = record
            await session.run(self.work, rows.add, tick)
