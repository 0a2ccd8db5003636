"""The backend of the simulated judge. A reply depends on nothing but its request's key."""

from listen_async.algorithms.judge import Judge
from listen_async.algorithms.task import Task
from listen_async.engine.backends.base import Backend, Done
from listen_async.engine.replicate import Replicate
from listen_async.llm.request import Reply, Request
from listen_async.llm.usage import Usage


class Simulated(Backend):
    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._judges: dict[Task, Judge] = {}

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        task, ranking = replicate.cell.task, replicate.cell.scenario.ranking
        if task not in self._judges:
            self._judges[task] = Judge(task, ranking.ranks if ranking else {})
        judge = self._judges[task]
        questions = dict(zip(map(id, replicate.requests), replicate.questions, strict=True))
        for request in requests:
            question, luck = questions[id(request)], int.from_bytes(request.key[-8:])
            text = question.simulate(judge, luck)
            read = request.template.head_tokens + round(task.density * len(request.tail))
            request.reply = Reply(text, "stop", read, 0, len(text) // 4, 0, 0.0, 0.0)
            request.attempts = 1
            self._usage.calls += 1
            done(request)
