"""The one function behind a plain run, --workers, --shard and --ray."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import pyarrow as pa

from listen_async.llm.cache import Row
from listen_async.llm.usage import Usage
from listen_async.sweep.job import Job
from listen_async.sweep.rows import Rows
from listen_async.sweep.scheduler import schedule


@dataclass
class Update:
    tally: Usage  # of the whole job so far
    rows: dict[str, pa.RecordBatch]  # of the replicates finished since the last update
    replies: list[Row]  # likewise, from a worker that cannot reach the user's cache


async def run_shard(job: Job, send: Callable[[Update], None], copy_replies: bool = False) -> None:
    rows = Rows(job.cells)

    def tick(tally: Usage, replies: list[Row]) -> None:
        send(Update(deepcopy(tally), rows.drain(), replies))

    await schedule(job, rows.add, tick, copy_replies=copy_replies)
