"""Elicit a rubric, check and repair it, and hold a playoff of its leading rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Asking, Outcome, ask_one, best, compute
from listen_async.algorithms.questions import Weights
from listen_async.algorithms.rubric.drafts import LEADERS, Draft, Review, templates
from listen_async.algorithms.rubric.playoff import WIDTH, Playoff, playoff
from listen_async.algorithms.task import Task
from listen_async.algorithms.utility import add_shortlist
from listen_async.algorithms.views import View
from listen_async.rubric import words
from listen_async.rubric.language import Rubric
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import Place, Scores

_SAMPLES = 4
_REVIEWS = 2


def rubric(
    task: Task, dice: Dice, *, start: Rubric | None = None, feedback: str = ""
) -> Asking[Outcome]:
    """With `start` alone, apply it and ask nothing. With `feedback` too, revise it first."""
    salt = dice.integers(2**62, 1)[0]
    if feedback.strip():
        task = _with_feedback(task, feedback.strip())
    elif start is not None:
        scores, places = yield from _score(task, Rules(start, task.table), salt)
        return _outcome(task, [places[0].row], scores, Playoff([place.row for place in places]))

    write, check = yield from compute(lambda: task.once("rubric", lambda: templates(task)))
    sample = dice.batches(len(task.table), min(_SAMPLES, len(task.table)), 1)[0]
    rules = yield from ask_one(Draft(task, write, sample, start))
    if rules is None:
        return (yield from _fall_back(task, dice))
    scores, places = yield from _score(task, rules, salt)
    picks, first = [places[0].row], scores

    for _ in range(_REVIEWS):
        leaders = [place.row for place in places[:LEADERS]]
        review = yield from compute(partial(Review, task, check, len(picks) + 1, scores, leaders))
        if not review.options:  # the context has no room for a row beside the rubric
            break
        rules = yield from ask_one(review)
        corrected = rules is not None and rules is not scores.rules
        if rules and corrected:
            scores, places = yield from _score(task, rules, salt)
        picks.append(places[0].row)
        if not corrected:
            break

    verdict = yield from playoff(task, dice, len(picks) + 1, places)
    if verdict.ballots:
        picks.append(verdict.order[0])
    outcome = _outcome(task, picks, scores, verdict)
    if task.top:
        earlier = [first]
        if start is not None:
            earlier.append((yield from compute(lambda: Scores(Rules(start, task.table), salt))))
        lost = {"check": rules is None, "playoff": verdict.lost}
        outcome.why += _caveats(picks[-1], scores, earlier, [part for part in lost if lost[part]])
    return outcome


def _caveats(pick: int, scores: Scores, earlier: list[Scores], lost: list[str]) -> str:
    said = ""
    # A model that finds no match may bend a must, and the person should hear of it.
    missed = dict.fromkeys(miss for draft in earlier for miss in draft.misses(pick))
    if bent := [miss for miss in missed if miss not in scores.misses(pick)]:
        said += f" It fails what an earlier rubric required: {'; '.join(bent)}."
    if lost:
        said += f" The model gave no usable answer in the {' or the '.join(lost)}."
    return said


def _with_feedback(task: Task, feedback: str) -> Task:
    """Every question must hear the remark, or the playoff would undo it."""
    said = f"{task.problem.utterance.strip()}\n\nOn seeing a first result, they added: {feedback}"
    problem = replace(task.problem, utterance=said.strip())
    return task.once(("feedback", feedback), lambda: replace(task, problem=problem))


def _score(task: Task, rules: Rules, salt: int) -> Asking[tuple[Scores, list[Place]]]:
    def work() -> tuple[Scores, list[Place]]:
        # Rows that differ only in an id are one option.
        view = task.once("whole rows", lambda: View(task.table, "table", 10_000))
        scores = Scores(rules, salt)
        count = max(task.top, min(WIDTH, len(scores.matches) or WIDTH))
        return scores, scores.leaders(count, view.__getitem__)

    return compute(work)


def _fall_back(task: Task, dice: Dice) -> Asking[Outcome]:
    detail: dict[str, Any] = {"rubric": None, "fallback": True, "matches": None, "agreement": None}
    weights = (yield from ask_one(Weights(task, 2))) if task.table.features.names else None
    if weights is None:
        return Outcome([None], detail=detail)
    draw = dice.fraction()
    pick = yield from best(task, weights, draw)
    outcome = Outcome([None, pick], [None, weights], detail=detail)
    if task.top:
        yield from add_shortlist(outcome, task, weights, draw)
        detail |= {"plain": [], "points": [], "excluded": {}, "unfit": []}
        outcome.why = (
            "The model wrote no valid rubric, so this pick comes from linear weights, which "
            "enforce no requirement."
        )
    return outcome


def _outcome(task: Task, picks: list[int], scores: Scores, verdict: Playoff) -> Outcome:
    ballots, rules = verdict.ballots, scores.rules
    detail = {
        "rubric": msgspec.to_builtins(rules.rubric),
        "fallback": False,
        "matches": len(scores.matches),
        "agreement": len(verdict.backers) / len(ballots) if ballots else None,
    }
    if not task.top:
        return Outcome(picks, detail=detail)
    shortlist = verdict.order[: task.top]
    points = scores.points(shortlist)
    detail |= {
        "plain": words.sentences(rules.rubric),
        "points": [
            {
                "item": row,
                "total": round(float(scores.total[row]), 6),
                "terms": {label: round(earned[n], 6) + 0.0 for label, earned in points.items()},
                "misses": scores.misses(row),
            }
            for n, row in enumerate(shortlist)
        ],
        "excluded": scores.excluded(),
        "unfit": [{"item": row, "quote": quote} for row, quote in verdict.unfit.items()],
    }
    return Outcome(picks, (), shortlist, _why(scores, verdict), rules.columns, detail)


def _why(scores: Scores, verdict: Playoff) -> str:
    if misses := scores.misses(verdict.order[0]):
        return f"No row meets every requirement. This near miss fails: {'; '.join(misses)}."
    count = len(scores.matches)
    if count == 1:
        said = "It is the only row that meets every requirement."
    elif scores.rules.requirements:
        said = f"It leads the {count:,} rows that meet every requirement."
    else:
        said = f"It leads all {count:,} rows."
    said = next((ballot.reason for ballot in verdict.backers if ballot.reason), said)
    if verdict.passed_over:
        said += f" The rubric's first row was set aside for its text: “{verdict.passed_over}”."
    return said
