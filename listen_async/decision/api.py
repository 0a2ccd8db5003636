"""`select`, alone or many at once in a `Session`, and the job that makes one selection."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.rubric import rubric
from listen_async.algorithms.task import Task
from listen_async.axes import Prompting, Sampling
from listen_async.decision.inputs import Inputs, TableCache
from listen_async.decision.options import SelectOptions, tidied
from listen_async.decision.results import build_selection
from listen_async.decision.selection import NoPick, Selection
from listen_async.engine.cell import Cell, sampling_of
from listen_async.engine.dry_run import SAMPLE
from listen_async.engine.loading import load_algorithm, load_task
from listen_async.engine.loop import blocking, in_thread
from listen_async.engine.options import AnyModel, SessionOptions, models
from listen_async.engine.replicate import Replicate
from listen_async.engine.session import BaseSession
from listen_async.errors import BadInput
from listen_async.llm.endpoint import resolve
from listen_async.llm.model import SIMULATED
from listen_async.options import check, narrow, options_of, parse
from listen_async.scenario.scenario import Problem, Scenario


class SelectJob:
    """One selection. Making the job reads the table and checks the options, and sends nothing."""

    def __init__(self, given: Mapping[str, Any], tables: TableCache) -> None:
        self.inputs = inputs = Inputs(given, tables)
        self.options, self.table = options, table = inputs.options, inputs.table
        self.uses_model = options.writes or (options.has_model and inputs.may_need_reading)
        (model,) = models([options.model if self.uses_model else SIMULATED], options)
        endpoint = resolve(model)
        self.endpoints = [endpoint]
        problem = Problem(table, options.preference)
        task = load_task(problem, narrow(options, Prompting), endpoint.context, options.top)
        self._cell = Cell(
            Scenario("select", problem, None),
            self._algorithm(),
            endpoint,
            self._fit_rounds(task) if options.algorithm == "tournament" else task,
            sampling_of(endpoint, narrow(options, Sampling)),
            options.seed,
        )
        count = options.replicates if options.writes else 1
        self._work = {self._cell: np.arange(count, dtype=np.int32)}

    async def estimate(self, sample: int = SAMPLE) -> dict[str, Any]:
        async with self._own_session() as session:
            return await session.estimate(self._work, sample)

    async def run_alone(self) -> Selection:
        async with self._own_session() as session:
            return await self.run(session)

    async def run(self, session: BaseSession) -> Selection:
        options = self.options
        if self.uses_model:
            await session.check(self._work, sending=options.writes and not options.dry_run)
        if options.dry_run:
            return Selection(table=self.table, estimate=await session.estimate(self._work))
        finished: list[Replicate] = []
        usage = await session.run(self._work, finished.append, options.progress or (lambda _: None))
        finished.sort(key=lambda one: one.number)
        selection = await in_thread(build_selection, self.inputs, finished, usage)
        if not selection.items and not usage.exported:
            raise NoPick(selection)
        return selection

    def _own_session(self) -> BaseSession:
        options = narrow(self.options, SessionOptions) if self.uses_model else {}
        return BaseSession(SessionOptions(**options))

    def _fit_rounds(self, task: Task) -> Task:
        """A tournament with no more rows in a prompt than the model's context takes."""
        most = max(task.capacity, 2)
        if most >= min(max(task.batch_size, task.iterations - 1), len(self.table)):
            return task
        self.inputs.notes.append(
            f"Only {most} rows fit the model's context, so the rounds are smaller."
        )
        rounds, size = min(task.iterations - 1, most), min(task.batch_size, most)
        return replace(task, iterations=rounds + 1, batch_size=size)

    def _algorithm(self) -> Algorithm:
        inputs, algorithm = self.inputs, load_algorithm(self.options.algorithm)
        if not (inputs.start or inputs.per or inputs.explained):
            return algorithm
        feedback = self.options.feedback.strip()
        run = partial(
            rubric,
            start=inputs.start,
            feedback=feedback,
            history=inputs.earlier.history() if inputs.earlier and feedback else "",
            read=self.uses_model,
            per=inputs.per,
            explain=inputs.explained,
        )
        return replace(algorithm, run=run)


class Session(BaseSession):
    """Selections that share connections, a model's limits, the cache, tables and one budget.

    It takes any option of `select`, as the default for its selections.
    """

    def __init__(self, model: AnyModel = "", **options: Any) -> None:
        self._defaults = {"model": model, **options}
        check(tidied(options), SelectOptions)
        own = {name: options[name] for name in options.keys() & options_of(SessionOptions)}
        super().__init__(parse(own, SessionOptions))
        self._tables = TableCache()

    async def __aexit__(self, *error: Any) -> None:
        self._tables.clear()
        await super().__aexit__(*error)

    @property
    def cost_usd(self) -> float | None:
        """What its selections have spent so far; None if a price or a usage was unknown."""
        return self.usage.cost_usd

    async def select(self, table: Any = None, preference: str = "", **options: Any) -> Selection:
        """As `select_async`."""
        if name := min(options.keys() & options_of(SessionOptions), default=""):
            raise BadInput(f"All the selections of a session share `{name}`. Give it to Session().")
        given = self._defaults | options | {"table": table, "preference": preference}
        return await (await in_thread(SelectJob, given, self._tables)).run(self)


async def select_async(
    table: Any = None, preference: str = "", model: AnyModel = "", **options: Any
) -> Selection:
    """Pick the row of a table that suits a preference. `options` are those of the command.

    Raises `BadInput` before any call if it cannot start, and `ListenError` if there is no pick.
    """
    given = {"table": table, "preference": preference, "model": model} | options
    return await (await in_thread(SelectJob, given, TableCache())).run_alone()


select = blocking(select_async)
