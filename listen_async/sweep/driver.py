"""One replicate: its algorithm's questions as requests, and the replies as answers.

This is the only place where an algorithm runs, whoever answers: a provider, the cache, a
recording or the simulated judge. It does no I/O.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any

from msgspec import structs

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Outcome, Question, Search
from listen_async.errors import Unusable
from listen_async.llm.request import Reply, Request, Scope
from listen_async.llm.tokens import cut_error, is_cut
from listen_async.sweep.grid import Cell

REASKS = 2

Need = list[Request] | Search | Callable[[], Any]

_CUT_OFF = "it was cut off at the output cap. Be brief."
_REFUSED = "it was a refusal."
_EMPTY = "it was empty."
_ADVICE = {
    _CUT_OFF: "it was cut off at the output cap. Raise --max-tokens, or use --reasoning no.",
    _REFUSED: "the model refused, or its provider filtered it. Reword the preference, leave out "
    "the text column at fault, or use another model.",
    _EMPTY: "it was empty. Raise --max-tokens if the model thinks first, or use another model.",
}


class _CallFailed(Exception):
    pass


class Replicate:
    """Call `advance` until it returns None. Then there is an `outcome`, an `error`, or neither,
    where a request was left unanswered and the replicate is for a later run to do."""

    def __init__(self, cell: Cell, number: int, seed: int, scope: Scope) -> None:
        self.cell, self.number = cell, number
        self.outcome: Outcome | None = None
        self.error: str | None = None
        self.calls: list[tuple[Any, ...]] = []  # as `calls/` has them
        self.lost_steps = 0
        self.seconds = 0.0
        self.cost_usd = 0.0  # of the replies so far whose cost is known, cached ones included
        self.fruitless: list[Request] = []  # those of the questions that were lost
        # The wave that waits for replies.
        self.questions: Sequence[Question[Any]] = ()
        self.requests: list[Request] = []
        self.reask = 0
        self._scope = scope
        self._last_problem = ""
        self._run = self._drive(Dice(seed, cell.scenario.name, number))

    def advance(self, result: Any = None) -> Need | None:
        """Go on, with the result of the last need. Requests carry their own replies."""
        try:
            return self._run.send(result)
        except StopIteration:
            return None
        except _CallFailed as failure:
            self.error = failure.args[0]
            return None

    def _drive(self, dice: Dice) -> Generator[Need, Any, None]:
        run = self.cell.algorithm.run(self.cell.task, dice)
        result = None
        while isinstance(run, Generator):
            try:
                need = run.send(result)
            except StopIteration as end:
                run = end.value
            else:
                result = (yield from self._ask(need)) if type(need) is list else (yield need)
        self._conclude(run)

    def _conclude(self, outcome: Outcome) -> None:
        rows = len(self.cell.task.table)
        picks = [pick for pick in getattr(outcome, "picks", ()) if pick is not None]
        if not isinstance(outcome, Outcome) or (picks and not 0 <= min(picks) <= max(picks) < rows):
            raise TypeError(
                f"{self.cell.algorithm.name} must return an Outcome whose picks are rows from 0 to "
                f"{rows - 1}, not {outcome!r}"
            )
        self.outcome = outcome
        if not outcome.picks or outcome.picks[-1] is None:
            problem = _ADVICE.get(self._last_problem, self._last_problem)
            tried = f"No usable reply in {REASKS + 1} tries: {problem}"
            self.error = tried if problem else "The algorithm made no pick."

    def _ask(self, questions: list[Question[Any]]) -> Generator[Need, Any, list[Any]]:
        answers: list[Any] = [None] * len(questions)
        make, number = self._scope.request, self.number
        places: Sequence[int] = range(len(questions))
        requests = [make(number, q.template, q.tail, q.step, 0, 0) for q in questions]
        rejected: dict[int, list[Request]] = {}

        for self.reask in range(REASKS + 1):
            if not requests:
                break
            self.questions, self.requests = [questions[place] for place in places], requests
            yield requests
            again, slowest = {}, 0.0
            for place, question, request in zip(places, self.questions, requests, strict=True):
                if (reply := request.reply) is None:
                    continue
                self.cost_usd += reply.cost_usd or 0
                if reply.latency_s and reply.latency_s > slowest:
                    slowest = reply.latency_s
                answers[place], problem = self._read(question, request, reply)
                if request.error:
                    self.fruitless.append(request)
                elif problem:
                    rejected.setdefault(place, []).append(request)
                    tail = question.again(reply.text, problem)
                    cut_off = request.cut_off + (problem is _CUT_OFF)
                    step, reask = question.step, self.reask + 1
                    again[place] = make(number, question.template, tail, step, reask, cut_off)
            self.seconds += slowest
            if unanswered := [r.error for r in requests if r.reply is None or r.error]:
                raise _CallFailed(next(filter(None, unanswered), None))
            places, requests = list(again), list(again.values())

        self.lost_steps += len({questions[place].step for place in places})
        self.fruitless += [request for place in places for request in rejected[place]]
        return answers

    def _read(self, question: Question[Any], request: Request, reply: Reply) -> tuple[Any, Any]:
        """The answer, or what is wrong with the reply. Either way the call gets its row."""
        answer = problem = position = None
        if is_cut(request):
            problem = request.error = cut_error(request)
        elif reply.finish == "length":
            problem = _CUT_OFF  # "FINAL A" may be the start of "FINAL AB"
        elif reply.finish == "refusal":
            problem = _REFUSED
        elif not reply.text or reply.text.isspace():
            problem = _EMPTY
        else:
            try:
                answer = question.parse(reply.text)
                position = question.position(answer)
            except Unusable as unusable:
                problem = str(unusable)
        if problem:
            self._last_problem = problem
        self.calls.append(
            (
                question.step,
                self.reask,
                question.template.kind,
                request.cached,
                request.attempts,
                request.queued_s,
                problem,
                len(question.options) or None,
                position,
                *structs.astuple(reply)[:9],
            )
        )
        return answer, problem
