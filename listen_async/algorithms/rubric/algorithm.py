"""The steps of `rubric`: write, check, read, hold a playoff, and confirm the winner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Asking, Outcome, Unanswered, ask_one, compute
from listen_async.algorithms.questions import Weights
from listen_async.algorithms.rubric.drafts import Draft, Review, templates
from listen_async.algorithms.rubric.lazy_search import LazySearch, Stop
from listen_async.algorithms.rubric.outcome import Progress, build_outcome
from listen_async.algorithms.rubric.playoff import WIDTH, Playoff, hold_playoff
from listen_async.algorithms.task import Task
from listen_async.algorithms.utility import add_shortlist, best_row
from listen_async.algorithms.views import View
from listen_async.rubric.groups import groups_of
from listen_async.rubric.readings import Indices
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import RankedRow, Scores

_SAMPLES = 4
_REVIEWS = 2
_PLAYOFFS = 2  # A second is held only if a second reading overturns the winner of the first.


def rubric(
    task: Task,
    dice: Dice,
    *,
    start: Rules | None = None,
    feedback: str = "",
    history: str = "",
    read: bool = False,
    per: str | None = None,
    explain: Sequence[int] = (),
) -> Asking[Outcome]:
    """Pick a row. The keywords are for `select`.

    With `start` alone, apply that rubric and its readings, and ask nothing unless `read` says that
    a model is there to read more rows. With `feedback` too, revise it first; `history` tells the
    model what was said and shown before. `per` names a column, to find the best row for each of its
    values. The rows in `explain` are read even if they cannot win.
    """
    tie_seed = dice.integers(2**62, 1)[0]
    progress = Progress()
    writes = start is None or bool(feedback.strip())
    if feedback.strip():
        task = _with_feedback(task, feedback.strip(), history.strip())
    if start is not None:
        yield from _score(progress, start, tie_seed)
    if writes and not (yield from _write(task, dice, progress, tie_seed)):
        return (yield from _fall_back(task, dice))

    stop: Stop | None = None if writes or read else "no model"
    if progress.check_cut_short:
        stop = "unanswered"
    search = LazySearch(task, progress.drafts[-1], progress.picks, stop)
    groups = (yield from compute(lambda: groups_of(task.table[per]))) if per else {}
    group_rows = list(groups.values())
    playoffs = _PLAYOFFS if writes and not per else 0
    while True:  # until a second reading leaves the winners as they are
        yield from search.run(group_rows, explain)
        scores = search.scores
        places = yield from compute(partial(_leaders, task, scores))
        progress.playoff = Playoff([place.row for place in places])
        if playoffs and not search.stop:
            progress.playoff = yield from hold_playoff(task, dice, len(progress.picks) + 1, places)
        if progress.playoff.asked:
            playoffs -= 1
            progress.picks.append(progress.playoff.order[0])
            search.stop = "unanswered" if progress.playoff.cut_short else None
        if groups:
            progress.groups = yield from compute(partial(_best_of_each, scores, groups))
        leaders = dict.fromkeys([progress.playoff.order[0], *progress.groups.values()])
        winners = [row for row in leaders if not scores.worst.broken[row]]
        if not (yield from search.confirm(winners, group_rows)):
            break
    progress.picks[-1] = progress.playoff.order[0]
    return (yield from compute(lambda: build_outcome(progress, search, group_rows)))


def _write(task: Task, dice: Dice, progress: Progress, tie_seed: int) -> Asking[bool]:
    """Draft a rubric and let the model correct it. Returns whether there is a valid one."""
    write, check = yield from compute(lambda: task.once("rubric", lambda: templates(task)))
    sample = dice.batches(len(task.table), min(_SAMPLES, len(task.table)), 1)[0]
    start = progress.drafts[0].rules if progress.drafts else None
    progress.picks.clear()
    rules = yield from ask_one(Draft(task, write, sample, start))
    if rules is None:
        return False
    yield from _score(progress, rules, tie_seed)

    for _ in range(_REVIEWS):
        scores = progress.drafts[-1]
        step = len(progress.picks) + 1
        review = yield from compute(partial(Review, task, check, step, scores, _identity(task)))
        if not review.fits:
            break
        try:
            rules = yield from ask_one(review)
        except Unanswered:
            progress.check_cut_short = True
            break
        progress.check_unusable = rules is None
        if rules is None or rules is scores.rules:
            progress.picks.append(progress.picks[-1])
            break
        yield from _score(progress, rules, tie_seed)
    return True


def _score(progress: Progress, rules: Rules, tie_seed: int) -> Asking[None]:
    def work() -> None:
        progress.drafts.append(scores := Scores(rules, tie_seed))
        progress.picks.append(scores.leaders(1)[0].row)

    return compute(work)


def _leaders(task: Task, scores: Scores) -> list[RankedRow]:
    count = max(task.top, min(WIDTH, len(scores.matches) or WIDTH))
    return scores.leaders(count, _identity(task))


def _best_of_each(scores: Scores, groups: Mapping[str, Indices]) -> dict[str, int]:
    return {value: scores.leaders(1, among=rows)[0].row for value, rows in groups.items()}


def _identity(task: Task) -> Callable[[int], str]:
    """Rows that differ only in an id are one option."""
    return task.once("whole rows", lambda: View(task.table, "table", 10_000)).__getitem__


def _with_feedback(task: Task, feedback: str, history: str) -> Task:
    """The feedback joins the preference in every question, or the playoff would undo it."""
    parts = task.problem.utterance.strip(), history, f"On seeing the result, they added: {feedback}"
    problem = replace(task.problem, utterance="\n\n".join(filter(None, parts)))
    return task.once(("feedback", feedback, history), lambda: replace(task, problem=problem))


def _fall_back(task: Task, dice: Dice) -> Asking[Outcome]:
    detail: dict[str, Any] = {"rubric": None, "fallback": True, "matches": None, "agreement": None}
    weights = (yield from ask_one(Weights(task, 2))) if task.table.features.names else None
    if weights is None:
        return Outcome([None], detail=detail)
    draw = dice.fraction()
    pick = yield from best_row(task, weights, draw)
    outcome = Outcome([None, pick], [None, weights], detail=detail)
    if task.top:
        yield from add_shortlist(outcome, task, weights, draw)
        detail |= {"plain": [], "points": [], "excluded": {}, "unfit": []}
        outcome.why = (
            "The model wrote no valid rubric, so this pick comes from weights on the numeric "
            "columns, which enforce no requirement. Check it yourself, or use a stronger model."
        )
    return outcome
