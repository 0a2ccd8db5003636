"""Replies from the simulated judge. A reply depends on nothing but the request's key."""

import random
from typing import Any

from listen_async.algorithms.judge import Judge as SimulatedJudge
from listen_async.algorithms.protocol import Question
from listen_async.algorithms.task import Task
from listen_async.llm.request import Reply, Request
from listen_async.sweep import simulated_rubric
from listen_async.sweep.grid import Cell


class Judge:
    def __init__(self) -> None:
        self._judges: dict[Task, SimulatedJudge] = {}

    def reply(self, cell: Cell, question: Question[Any], request: Request) -> Reply:
        if cell.task not in self._judges:
            ranking = cell.scenario.ranking
            self._judges[cell.task] = SimulatedJudge(cell.task, ranking.ranks if ranking else {})
        judge, luck = self._judges[cell.task], int.from_bytes(request.key[-8:])
        text = None
        if question.template.kind in ("rubric", "check", "ranking"):
            text = simulated_rubric.reply(question, cell.task, judge.merit, random.Random(luck))
        text = text or question.simulate(judge, luck)
        read = request.template.head_tokens + round(cell.task.density * len(request.tail))
        return Reply(text, "stop", read, 0, len(text) // 4, 0, 0.0, 0.0)
