"""The result of `rubric`: the pick, what is known of it, and any reason to doubt it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import msgspec
import numpy as np

from listen_async.algorithms.protocol import Outcome
from listen_async.algorithms.rubric.fitting import fits
from listen_async.algorithms.rubric.lazy_search import LazySearch
from listen_async.algorithms.rubric.playoff import Playoff
from listen_async.algorithms.views import shorten
from listen_async.rubric import diagnostics, words
from listen_async.rubric.contenders import contenders, contenders_given
from listen_async.rubric.readings import NOT_STATED, Answers, Indices, Mask
from listen_async.rubric.scores import Scores
from listen_async.wording import count

NO_MATCH = "No row meets every requirement."
_NAMED_ROWS = 3
_GROUPS = "The best row of at least one group"
_STOPS = {
    "no model": "Give a --model to read on.",
    "limit": "Reading stopped at its limit. Raise --read-limit to read on.",
    "unanswered": "The budget or the provider stopped the reading. Run it again to read on.",
    "unusable": "The model's readings were not usable. Try another model.",
    None: "The model gave no reading with a true quote. Look yourself, or try another model.",
}


@dataclass(slots=True)
class Progress:
    """What a replicate has done so far."""

    picks: list[int] = field(default_factory=list)  # after each wave
    drafts: list[Scores] = field(default_factory=list)  # each rubric in turn, before any reading
    check_unusable: bool = False  # The check got no usable answer.
    check_cut_short: bool = False  # The budget or the provider stopped the check.
    playoff: Playoff = field(default_factory=lambda: Playoff([]))
    groups: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class RubricOutcome(Outcome):
    scores: Scores = field(compare=False)  # under the last rubric, with all readings
    groups: dict[str, int]  # the best row for each value of the `per` column
    proven: bool  # No unread row could beat the pick, or the best of a group.
    playoff: bool  # whether the model ordered the shortlist
    unfit: dict[int, str]  # the rows that the playoff ruled out, with the words that it quoted


def build_outcome(progress: Progress, search: LazySearch, groups: Sequence[Indices]) -> Outcome:
    task, scores, playoff = search.task, search.scores, progress.playoff
    rules, pick = scores.rules, playoff.order[0]
    rivals = contenders(scores, groups)
    rows_read = int(np.count_nonzero(_read(scores, rules.answers)))
    detail = {
        "rubric": msgspec.to_builtins(rules.rubric),
        "fallback": False,
        "matches": len(scores.matches),
        "agreement": len(playoff.for_winner) / len(playoff.ballots) if playoff.ballots else None,
        "proven": not len(rivals),
        "rows_read": rows_read,
    }
    if not task.top:
        return Outcome(progress.picks, detail=detail)

    detail |= {
        "plain": words.sentences(rules.rubric),
        "excluded": scores.excluded(),
        "unfit": [{"item": row, "quote": quote} for row, quote in playoff.unfit.items()],
    }
    proof = _proof(scores, pick, rows_read) if rows_read and not len(rivals) else ""
    why = [_why(scores, playoff, proven=not len(rivals)), *_caveats(progress, search), proof]
    return RubricOutcome(
        progress.picks,
        shortlist=playoff.order[: task.top],
        why=" ".join(filter(None, why)),
        columns=rules.columns,
        detail=detail,
        problems=list(_problems(progress, search, rivals)),
        scores=scores,
        groups=progress.groups,
        proven=not len(rivals),
        playoff=bool(playoff.ballots),
        unfit=playoff.unfit,
    )


def _why(scores: Scores, playoff: Playoff, *, proven: bool) -> str:
    matches = len(scores.matches)
    if not matches and not proven:
        return "No row is known to meet every requirement, but some are not read yet."
    if not matches:
        return NO_MATCH
    certain = (scores.best.broken == 0).sum() == matches
    if matches == 1:
        meets = "that meets" if certain else "known to meet"
        said = f"It is the only row {meets} every requirement."
    elif scores.rules.requirements:
        meet = "that meet" if certain else "known to meet"
        said = f"It leads the {matches:,} rows {meet} every requirement."
    else:
        said = f"It leads all {matches:,} rows."
    said = next((ballot.reason for ballot in playoff.for_winner if ballot.reason), said)
    if playoff.passed_over:
        said += f" The rubric's first row was set aside for its text: “{playoff.passed_over}”."
    return said


def _proof(scores: Scores, pick: int, rows_read: int) -> str:
    """A sentence on what was read, for a pick that no unread row could beat."""
    rules = scores.rules
    if len(scores.matches) and rules.priorities and not rules.priorities[0].within:
        first, key = rules.rubric.priorities[0], scores.worst.order.cuts[0].key
        ahead = key < key[pick]
        for name, check in rules.requirements.items():
            ahead &= ~scores.best.fails[name] | _read(scores, check.sources)
        if first.best and (number := int(np.count_nonzero(ahead))):
            better = f"with a {'lower' if first.best == 'lowest' else 'higher'} {first.column}"
            if number == 1:
                return f"The one candidate {better} was read, and does not qualify."
            return f"The {number:,} candidates {better} were read, and none qualifies."
    said = f"{count(rows_read, 'row')} {'was' if rows_read == 1 else 'were'} read"
    if scores.best is scores.worst:
        return f"{said}, and nothing is left to read."
    return f"{said}, and no unread row could {'beat it' if len(scores.matches) else 'qualify'}."


def _caveats(progress: Progress, search: LazySearch) -> Iterator[str]:
    scores, pick = search.scores, progress.picks[-1]
    # A model that finds no match may weaken a requirement, and the person should hear of it.
    missed = dict.fromkeys(miss for draft in progress.drafts[:-1] for miss in draft.misses(pick))
    if dropped := [miss for miss in missed if miss not in scores.misses(pick)]:
        yield f"It fails what an earlier rubric required: {'; '.join(dropped)}."
    steps = {"check": progress.check_unusable, "playoff": progress.playoff.unusable}
    if failed := [step for step, unusable in steps.items() if unusable]:
        yield f"The model gave no usable answer in the {' or the '.join(failed)}."
    if overturned := [row for row in search.overturned if row != pick]:
        yield f"A second reading went against {_rows(scores, overturned)}."
    yield from diagnostics.absent_values(scores)
    yield from _without_value(scores)


def _without_value(scores: Scores) -> Iterator[str]:
    """Names the rows that could have won, but for an unread cell that proved to hold no value."""
    rules = scores.rules
    for source in rules.answers:
        known = rules.readings.get(source.ask, {}) if source.unread_in else {}
        stated = {cells: one for cells, one in known.items() if one.answer != NOT_STATED}
        if len(stated) < len(known):
            rows = contenders_given(scores, {**rules.readings, source.ask: stated})
            if len(rows := rows[source.read[rows] & np.isnan(source.numbers[rows])]):
                cells = _rows(scores, rows.tolist(), [source])
                yield f"These state no value, and might otherwise have won: {cells}."


def _problems(progress: Progress, search: LazySearch, rivals: Indices) -> Iterator[str]:
    scores, playoff, pick = search.scores, progress.playoff, progress.picks[-1]
    sources = scores.rules.answers
    if progress.check_cut_short or playoff.cut_short:
        part = "check of the rubric" if progress.check_cut_short else "playoff"
        yield f"The pick is unproven: the budget or the provider stopped the {part}."
    if len(rivals):
        others = rivals[rivals != pick].tolist() or [pick]
        advice = _STOPS[search.stop]
        if not search.stop and not all(fits(search.task, [one], others[0]) for one in sources):
            advice = "The text is too long for the model's context. Use a model with a larger one."
        ended = search.stop == "no model" and any(not one.unread_in for one in sources)
        cause = ", because the saved readings end here" if ended else ""
        subject = "The pick" if len(contenders(scores)) else _GROUPS
        yield (
            f"{subject} is unproven{cause}: {count(len(others), 'unread row')} could still win, "
            f"{'first' if len(others) > _NAMED_ROWS else 'namely'} "
            f"{_rows(scores, others[:_NAMED_ROWS], sources)}. {advice}"
        )
    elif search.stop != "no model":
        for row in [pick, *progress.groups.values()]:
            readings = filter(None, (source.reading(row) for source in sources))
            if not scores.worst.broken[row] and not all(one.confirmed for one in readings):
                subject = "The pick" if row == pick else _GROUPS
                advice = _STOPS[search.stop]
                yield f"{subject} is unproven: no second reading confirmed it. {advice}"
                break
    if playoff.objection is not None:
        quote = playoff.objection and f" (“{playoff.objection}”)"
        yield (
            f"Most of the playoff's rankings rejected this pick{quote}, and the rubric has no "
            "better row to offer. Look at the row yourself, or say what is wrong with --feedback."
        )


def _read(scores: Scores, sources: Sequence[Answers]) -> Mask:
    none = np.zeros(len(scores.total), bool)
    return reduce(np.logical_or, (source.read for source in sources), none)


def _rows(scores: Scores, rows: Sequence[int], sources: Sequence[Answers] = ()) -> str:
    """Rows by their place in the file, each with any cell of it that could not be read."""
    named = []
    for row in rows[:_NAMED_ROWS]:
        cells = (
            f"{column.name} “{shorten(source.cells(row)[0], 60)}”"
            for source in sources
            if (column := source.unread_in) and row in column.unread
        )
        shown = ", ".join(cells)
        named.append(f"row {scores.rules.table.lines[row]}" + (f" ({shown})" if shown else ""))
    more = len(rows) - len(named)
    return ", ".join(named) + (f" and {more:,} more" if more else "")
