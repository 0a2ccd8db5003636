"""One selection: from its options to its replicates, and from those to the pick."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from listen_async.algorithms.answers import read_reason
from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.rubric import rubric
from listen_async.algorithms.rubric.outcome import RubricOutcome
from listen_async.algorithms.task import Task
from listen_async.axes import Prompting, Sampling
from listen_async.decision.options import SelectOptions, TableOptions
from listen_async.decision.selection import NoPick, Selection
from listen_async.engine.cell import Cell, sampling_of
from listen_async.engine.dry_run import SAMPLE
from listen_async.engine.loading import load_algorithm, load_task
from listen_async.engine.options import SessionOptions, models
from listen_async.engine.replicate import Replicate
from listen_async.engine.session import BaseSession
from listen_async.llm.endpoint import resolve
from listen_async.llm.model import SIMULATED
from listen_async.llm.usage import Usage
from listen_async.options import narrow
from listen_async.rubric.files import load_rubric, parse_rubric
from listen_async.rubric.rules import Rules
from listen_async.scenario.scenario import Problem, Scenario
from listen_async.tables.read import read_table


class Selector:
    """Making one reads the table, and sends nothing."""

    def __init__(self, options: SelectOptions) -> None:
        self.options = options
        self.table = read_table(options.table, **narrow(options, TableOptions))
        self._notes = list(self.table.notes)
        if not options.writes and options.preference.strip():
            self._notes.append(
                "The saved rubric was applied as it is, and the preference was not read. To change "
                "the rubric, give --feedback and a --model."
            )
        self._start = self._saved_rubric()
        reads = bool(self._start and self._start.answers and options.has_model)
        self.asks = options.writes or reads
        (model,) = models([options.model if self.asks else SIMULATED], options)
        endpoint = resolve(model)
        self.endpoints = [endpoint]
        problem = Problem(self.table, options.preference)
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
        if self.asks:
            await session.check(self._work, sending=options.writes and not options.dry_run)
        if options.dry_run:
            return Selection(table=self.table, estimate=await session.estimate(self._work))
        finished: list[Replicate] = []
        usage = await session.run(self._work, finished.append, options.progress or (lambda _: None))
        selection = self._select(sorted(finished, key=lambda one: one.number), usage)
        if not selection.items and not usage.exported:
            raise NoPick(selection)
        return selection

    def _own_session(self) -> BaseSession:
        options = narrow(self.options, SessionOptions) if self.asks else {}
        return BaseSession(SessionOptions(**options))

    def _fit_rounds(self, task: Task) -> Task:
        """A tournament with no more rows in a prompt than the model's context takes."""
        most = max(task.capacity, 2)
        if most >= min(max(task.batch_size, task.iterations - 1), len(self.table)):
            return task
        self._notes.append(f"Only {most} rows fit the model's context, so the rounds are smaller.")
        rounds, size = min(task.iterations - 1, most), min(task.batch_size, most)
        return replace(task, iterations=rounds + 1, batch_size=size)

    def _algorithm(self) -> Algorithm:
        given, algorithm = self.options, load_algorithm(self.options.algorithm)
        if self._start is None:
            return algorithm
        run = partial(rubric, start=self._start, feedback=given.feedback.strip(), read=self.asks)
        return replace(algorithm, run=run)

    def _saved_rubric(self) -> Rules | None:
        given = self.options.rubric
        if isinstance(given, Mapping):
            return parse_rubric(given, self.table)
        return None if given is None else load_rubric(Path(given), self.table)

    def _select(self, finished: list[Replicate], usage: Usage) -> Selection:
        """The commonest pick, as the first replicate that made it explains it."""
        selection = Selection(table=self.table, notes=list(self._notes))
        selection.add_usage(usage, self.options)
        if errors := [one.error for one in finished if one.error]:
            selection.problems.append(
                f"{len(errors)} of {usage.planned} replicates failed. {errors[0]}"
            )
        picked = [(one, one.outcome) for one in finished if one.outcome and not one.error]
        if not picked or usage.exported:
            return selection
        # A near miss is no vote for that row as a match.
        matched = [pair for pair in picked if pair[1].detail.get("matches") != 0]
        missed = [pair for pair in picked if pair[1].detail.get("matches") == 0]
        selection.replicates = len(picked)
        picked = max(matched, missed, key=len)
        votes = Counter(int(outcome.picks[-1] or 0) for _, outcome in picked)
        (winner, _), *_ = votes.most_common(1)
        replicate, outcome = next(pair for pair in picked if pair[1].picks[-1] == winner)
        last_reply = replicate.calls[-1].reply.text if replicate.calls else ""
        matter = (self.table[name].part_of or name for name in outcome.columns)
        return replace(
            selection,
            items=list(dict.fromkeys([winner, *map(int, outcome.shortlist)]))[: self.options.top],
            why=outcome.why or read_reason(last_reply),
            columns=list(dict.fromkeys(matter)),
            weights=dict(outcome.weights[-1] or {}) if outcome.weights else None,
            votes=dict(votes.most_common()),
            detail=outcome.detail,
            rules=outcome.scores.rules if isinstance(outcome, RubricOutcome) else None,
            problems=[*outcome.problems, *selection.problems],
        )
