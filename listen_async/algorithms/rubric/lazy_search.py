"""The search for the best row by reading only rows that could still win, the best first.

A wave is the calls that are sent together. Waves grow, so that a deep search takes few of them.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from listen_async.algorithms.protocol import Asking, Unanswered, ask, compute
from listen_async.algorithms.rubric.fitting import MOST_ROWS, Batch, reading_batches
from listen_async.algorithms.rubric.read_cells import ReadCells
from listen_async.algorithms.task import Task
from listen_async.errors import BadInput
from listen_async.rubric.contenders import NO_ROWS, contenders, contenders_given, distinct
from listen_async.rubric.readings import Answers, Ask, Cells, Indices, Readings, merged
from listen_async.rubric.scores import Scores

Stop = Literal["no model", "limit", "unanswered", "unusable"]

_FIRST_ROWS = 50  # Most searches end within them.
_USUAL_ROWS = 100  # A model gets more only after it has answered this many without a re-ask.
_FEWEST_ROWS = 5
_CAREFUL_ROWS = 20  # in a second reading
_TRIES = 3  # for one cell
_LOST_WAVES = 2  # in a row, after which the model is taken to be unable to read


class LazySearch:
    """Holds the scores as readings come in. Each wave adds the leader after it to `picks`."""

    def __init__(self, task: Task, scores: Scores, picks: list[int], stop: Stop | None) -> None:
        self.task, self.scores, self.picks = task, scores, picks
        self.stop = stop  # why no more can be read
        self.overturned: list[int] = []  # leaders that a second reading set back
        self._calls = self._lost_waves = 0
        self._waves: list[int] = []  # how many calls each wave of the search had
        self._size = _USUAL_ROWS
        self._reasked = False
        self._readmitted: set[int] = set()  # Their next reading is the third, and so decides.
        self._saved = scores.rules.readings  # Readings from before this search get no second look.
        self._failures: Counter[tuple[Ask, Cells]] = Counter()

    def run(self, groups: Sequence[Indices], also: Sequence[int]) -> Asking[None]:
        """Read until no unread row could lead the table or a group. Read `also` in any case."""
        if not self.scores.rules.answers:
            return
        while wave := (yield from compute(lambda: self._next_wave(groups, also))):
            yield from self._learn((yield from self._read(wave)))
        if not self.stop and not len(self.scores.matches):
            # The nearest misses are worth one call, though not a search.
            wave = yield from compute(self._near_miss_wave)
            yield from self._learn((yield from self._read(wave)))

    def confirm(self, winners: Sequence[int], groups: Sequence[Indices]) -> Asking[bool]:
        """Read the winners again, and in the same call the best rows that a reading ruled out.

        Returns whether that set a winner back or let one of those rows in.
        """
        before = self.scores

        def changed() -> list[int]:
            return [row for row in winners if self.scores.standing(row) != before.standing(row)]

        rejected = yield from compute(lambda: self._rejected(winners, groups))
        wave = self._careful_wave(winners, rejected=rejected)
        while wave:
            second = yield from self._read(wave, careful=True)
            yield from self._learn(self._confirmed(second, winners))
            wave = self._careful_wave(winners)
        # Where two readings differ and it matters, a third decides.
        if disputed := [row for row in changed() if row not in self._readmitted]:
            wave = self._careful_wave(disputed[::-1], first=before.rules.readings)
            third = yield from self._read(wave, careful=True)
            yield from self._learn(self._confirmed(third, winners))
        self.overturned += (row for row in changed() if row not in self._readmitted)
        readmitted = rejected[self.scores.best.broken[rejected] == 0].tolist()
        self._readmitted.update(readmitted)
        return bool(changed() or readmitted)

    def _rejected(self, winners: Sequence[int], groups: Sequence[Indices]) -> Indices:
        """The rows that would win but for an answer that this search got, the best first."""
        scores, rules = self.scores, self.scores.rules
        if not self._calls or not any(check.asks for check in rules.requirements.values()):
            return NO_ROWS
        leaders = [*winners, *(one.row for one in scores.leaders(1) if not one.broken)]
        values = {s.ask: rules.readings.get(s.ask, {}) for s in rules.answers if s.unread_in}
        trusted = merged({**self._saved, **values}, self._readings_of(leaders))
        rows = contenders_given(scores, trusted, groups)
        return rows[scores.best.broken[rows] > 0]

    def _readings_of(self, rows: Sequence[int]) -> Readings:
        return {
            source.ask: {source.cells(row): one for row in rows if (one := source.reading(row))}
            for source in self.scores.rules.answers
        }

    def _confirmed(self, new: Readings, winners: Sequence[int]) -> Readings:
        """A rejected row's changed answer stays unconfirmed, so it is read again if it wins."""
        old, theirs = self.scores.rules.readings, self._readings_of(winners)
        return {
            one: {
                cells: reading._replace(
                    confirmed=cells in theirs[one] or reading.answer == old[one][cells].answer
                )
                for cells, reading in readings.items()
            }
            for one, readings in new.items()
        }

    def _next_wave(self, groups: Sequence[Indices], also: Sequence[int]) -> list[Batch]:
        rivals = contenders(self.scores, groups, ties=True)
        rules = self.scores.rules
        # An ambiguous column in these would leave every row a contender, however much is read.
        for check in rules.requirements.values():
            self._refuse_ambiguity(check.sources, rivals)
        for priority in rules.priorities[:1]:
            self._refuse_ambiguity(priority.sources, rivals)
        size = self._size if self._waves else _FIRST_ROWS
        # Each wave is as large as all before it, so a search wastes half of its calls at most.
        calls = max(sum(self._waves), len(self._waves) + 1)
        rows = distinct(np.concatenate([np.array(also, np.intp), rivals]))
        wave = self._unread(rows, size, calls)
        if wave:
            self._waves.append(min(calls, len(wave)))
        else:
            self._refuse_ambiguity(rules.answers, contenders(self.scores, groups))
        return self._within_limit(wave)

    def _near_miss_wave(self) -> list[Batch]:
        nearest = self.scores.leaders(min(_FIRST_ROWS, self._size), best_case=True)
        wave = self._unread(np.array([place.row for place in nearest]), _FIRST_ROWS, 1)
        return wave[: max(self.task.read_limit - self._calls, 0)]

    def _unread(self, rows: Indices, size: int, calls: int) -> list[Batch]:
        readable = (one for one in self.scores.rules.answers if not one.ambiguity)
        wanted = {source: source.unknown[rows] for source in readable}
        return reading_batches(self.task, rows, wanted, size, calls, self._given_up)

    def _careful_wave(
        self, rows: Sequence[int], *, rejected: Indices = NO_ROWS, first: Readings | None = None
    ) -> list[Batch]:
        """For the readings that are unconfirmed or, given the `first` ones, differ from those.

        `rejected` rows only fill up the calls.
        """

        def settled(source: Answers, row: int) -> bool:
            if (reading := source.reading(row)) is None or self._given_up(source, row):
                return True
            if first is None:
                return reading.confirmed
            return reading.answer == first[source.ask][source.cells(row)].answer

        at = np.concatenate([np.array(rows, np.intp), rejected])
        wanted = {source: source.read[at] for source in self.scores.rules.answers}
        for source in wanted:
            if source.unread_in:  # That question has other columns, so it would take another call.
                wanted[source][len(rows) :] = False
        calls = math.ceil(max(len(rows), 1) / _CAREFUL_ROWS) if len(rejected) else len(rows)
        return self._within_limit(
            reading_batches(self.task, at, wanted, _CAREFUL_ROWS, calls, settled)
        )

    def _within_limit(self, wave: list[Batch]) -> list[Batch]:
        left = self.task.read_limit - self._calls
        if wave and left <= 0:
            self.stop = self.stop or "limit"
        return [] if self.stop else wave[:left]

    def _read(self, wave: Sequence[Batch], *, careful: bool = False) -> Asking[Readings]:
        if not wave:
            return {}
        step = len(self.picks) + 1
        questions = [ReadCells(step, *batch, careful=careful) for batch in wave]
        self.picks.append(self.picks[-1])
        try:
            answers = yield from ask(questions)
        except Unanswered as stopped:
            answers, self.stop = stopped.answers, "unanswered"
        readings: Readings = {}
        for question, answer in zip(questions, answers, strict=True):
            self._calls += min(1 + question.reasks, _TRIES)
            readings = merged(readings, answer or {})
            for one in question.asks:
                known = readings.get(one, {})
                self._failures.update((one, c) for c in question.cells if c not in known)
        lost = [len(q.cells) for q, answer in zip(questions, answers, strict=True) if not answer]
        if 2 * len(lost) >= len(wave):  # Shorter lists are easier to answer in full.
            self._size = max(min(self._size, max(lost) // 4), _FEWEST_ROWS)
        self._reasked = self._reasked or any(question.reasks for question in questions)
        if not self._reasked and any(len(question.cells) >= _USUAL_ROWS for question in questions):
            self._size = MOST_ROWS
        self._lost_waves = 0 if any(answers) else self._lost_waves + 1
        if self._lost_waves == _LOST_WAVES:
            self.stop = self.stop or "unusable"
        return readings

    def _learn(self, readings: Readings) -> Asking[None]:
        def rescore() -> None:
            self.scores = Scores(self.scores.rules.with_readings(readings), self.scores.tie_seed)
            self.picks[-1] = self.scores.leaders(1)[0].row

        if any(readings.values()):
            yield from compute(rescore)

    def _given_up(self, source: Answers, row: int) -> bool:
        return bool(self._failures) and self._failures[source.ask, source.cells(row)] >= _TRIES

    @staticmethod
    def _refuse_ambiguity(sources: Sequence[Answers], rivals: Indices) -> None:
        """No model can settle a column that has two plausible meanings. Only the user can."""
        for source in sources:
            if source.ambiguity and source.unknown[rivals].any():
                raise BadInput(source.ambiguity)
