"""One replicate: its algorithm's questions as requests, and the replies as answers.

This is the only place where an algorithm runs, whichever backend answers. It does no I/O.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from heapq import merge
from itertools import repeat
from numbers import Integral
from typing import Any, Literal

from msgspec import Struct

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Outcome, Question, Search, Unanswered
from listen_async.engine.cell import Cell, Work
from listen_async.errors import Unusable
from listen_async.llm.request import Reply, Request, Scope
from listen_async.llm.tokens import cut_error, is_cut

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


class Call(Struct, gc=False):
    """A reply that a replicate used. It becomes a row of `calls/`."""

    reply: Reply
    step: int
    reask: int  # 0 for the first asking
    kind: str
    cached: bool
    attempts: int
    queued_s: float
    rejected: str | None  # why the reply was no answer
    options: int | None  # how many rows were shown
    position: int | None  # where the chosen one stood


class Replicate:
    """Call `advance` until it returns None. The replicate then has an `outcome`, an `error`, or
    neither, which means that a request went unanswered and a later run must do it."""

    def __init__(self, cell: Cell, number: int, scope: Scope) -> None:
        self.cell, self.number = cell, number
        self.outcome: Outcome | None = None
        self.error: str | None = None
        self.calls: list[Call] = []
        self.whole = True  # whether all its requests were answered
        self.lost_steps = 0
        self.seconds = 0.0
        self.cost_usd = 0.0  # of the replies so far whose cost is known, cached ones included
        self.unusable: list[Request] = []  # every try at the questions that got no usable answer
        # The wave, which is the questions that are waiting for replies together.
        self.questions: Sequence[Question[Any]] = ()
        self.requests: list[Request] = []
        self.unanswered = 0  # the runner counts these down
        self.reask = 0
        self._scope = scope
        self._last_problem = ""
        self._run = self._drive(Dice(cell.seed, cell.scenario.name, number))

    @property
    def failure(self) -> Literal["model", "provider"] | None:
        """Whose fault the error is. The algorithm reaches its end unless the provider fails."""
        if self.error is None:
            return None
        return "model" if self.outcome else "provider"

    def advance(self, result: Any = None) -> Need | None:
        """Go on, given the result of the last need. Requests carry their own replies."""
        try:
            return self._run.send(result)
        except StopIteration:
            return None
        except Unanswered:
            self.error = self._request_error()
            return None

    def _drive(self, dice: Dice) -> Generator[Need, Any, None]:
        run: Any = self.cell.algorithm.run(self.cell.task, dice)
        result: Any = None
        problems: list[str] = []
        asks = isinstance(run, Generator)
        while asks:
            try:
                need = run.throw(result) if type(result) is Unanswered else run.send(result)
            except StopIteration as end:
                run = end.value
                break
            try:
                result = (yield from self._ask(need)) if type(need) is list else (yield need)
            except Unanswered as unanswered:
                if not self.cell.task.is_select:  # in a sweep it would pass for a real pick
                    raise
                result = unanswered
                problems += filter(None, [self._request_error()])
        self._conclude(run)
        run.problems += problems

    def _conclude(self, outcome: Outcome) -> None:
        rows = len(self.cell.task.table)
        picks = [pick for pick in getattr(outcome, "picks", ()) if pick is not None]
        whole = all(issubclass(kind, Integral) for kind in set(map(type, picks)))
        are_rows = whole and (not picks or 0 <= min(picks) <= max(picks) < rows)
        if not (isinstance(outcome, Outcome) and are_rows):
            raise TypeError(
                f"{self.cell.algorithm.name} must return an Outcome whose picks are rows from 0 to "
                f"{rows - 1}, not {outcome!r}"
            )
        self.outcome = outcome
        if not outcome.picks or outcome.picks[-1] is None:
            problem = _ADVICE.get(self._last_problem, self._last_problem)
            tried = f"No usable reply in {REASKS + 1} tries: {problem}"
            self.error = tried if problem else "The algorithm made no pick."

    def _request_error(self) -> str | None:
        return next((request.error for request in self.requests if request.error), None)

    def _ask(self, questions: list[Question[Any]]) -> Generator[Need, Any, list[Any]]:
        answers: list[Any] = [None] * len(questions)
        make, number = self._scope.request, self.number
        places: Sequence[int] = range(len(questions))
        requests = [make(number, q.template, q.tail, q.step, 0, 0) for q in questions]
        rejected: dict[int, list[Request]] = {}
        for self.reask in range(REASKS + 1 if questions else 0):
            self.questions = [questions[place] for place in places] if self.reask else questions
            self.requests = requests
            yield requests
            again, slowest, whole = {}, 0.0, True
            for place, request in zip(places, requests, strict=True):
                question = questions[place]
                if (reply := request.reply) is None:
                    whole = False
                    continue
                self.cost_usd += reply.cost_usd or 0
                if (seconds := (reply.latency_s or 0) + (reply.failed_s or 0)) > slowest:
                    slowest = seconds
                answers[place], problem = self._read(question, request, reply)
                if request.error:
                    whole = False
                elif problem:
                    rejected.setdefault(place, []).append(request)
                    tail = question.again(reply.text, problem)
                    cut_off = request.cut_off + (problem is _CUT_OFF)
                    step, reask = question.step, self.reask + 1
                    again[place] = make(number, question.template, tail, step, reask, cut_off)
            self.seconds += slowest
            if not whole:
                self.whole = False
                raise Unanswered(answers)
            if not again:
                return answers
            places, requests = list(again), list(again.values())
        self.lost_steps += len({questions[place].step for place in places})
        self.unusable += [request for place in places for request in rejected[place]]
        return answers

    def _read(self, question: Question[Any], request: Request, reply: Reply) -> tuple[Any, Any]:
        """The answer, or what is wrong with the reply. The call is recorded either way."""
        answer, problem = read_answer(question, request, reply)
        if problem:
            self._last_problem = problem
        call = Call(
            reply,
            step=question.step,
            reask=self.reask,
            kind=question.template.kind,
            cached=request.cached,
            attempts=request.attempts,
            queued_s=request.queued_s,
            rejected=problem,
            options=len(question.options) or None,
            position=None if problem is not None else question.position(answer),
        )
        self.calls.append(call)
        return answer, problem


def read_answer(question: Question[Any], request: Request, reply: Reply) -> tuple[Any, str | None]:
    """The answer, or what is wrong with the reply. A prompt that was cut fails the request."""
    if is_cut(request):
        request.error = cut_error(request)
        return None, request.error
    if reply.finish == "length":
        return None, _CUT_OFF  # "FINAL A" may be the start of "FINAL AB"
    if reply.finish == "refusal":
        return None, _REFUSED
    if not reply.text or reply.text.isspace():
        return None, _EMPTY
    try:
        return question.parse(reply.text), None
    except Unusable as unusable:
        return None, str(unusable)


def replicates(work: Work, block: int = 256) -> Iterator[Replicate]:
    """The work's replicates, each made when it is wanted.

    Within each `block` of numbers, algorithms whose calls follow one another go first, so that the
    others can fill the time in which they wait. With a block of 1, the cells take turns.
    """
    cells = list(work)
    scopes = [cell.scope() for cell in cells]

    def turn(entry: tuple[int, int]) -> tuple[int, bool, int]:
        number, place = entry
        return number // block, not cells[place].algorithm.chained, number

    queues = [zip(map(int, work[cell]), repeat(place)) for place, cell in enumerate(cells)]
    for number, place in merge(*queues, key=turn):
        yield Replicate(cells[place], number, scopes[place])
