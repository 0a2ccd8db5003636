"""The result of `rubric`: the pick, what is known of it, and any reason to doubt it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import msgspec
import numpy as np

from listen_async.algorithms.protocol import Outcome
from listen_async.algorithms.rubric.batches import fits
from listen_async.algorithms.rubric.playoff import Playoff
from listen_async.algorithms.rubric.reader import LazyReader
from listen_async.algorithms.views import shorten
from listen_async.rubric import diagnostics, words
from listen_async.rubric.contenders import contenders
from listen_async.rubric.readings import NOT_STATED, Answers, Indices, Mask
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import Scores
from listen_async.wording import count

_NAMED_ROWS = 3
_STOPS = {
    "no model": "Give a --model to read on.",
    "limit": "Reading stopped at its limit. Raise --read-limit to read on.",
    "unanswered": "The budget or the provider stopped the reading. Run it again to read on.",
    "unusable": "The model's readings were not usable. Try another model.",
    None: "The model gave no reading with a true quote. Look yourself, or try another model.",
}


@dataclass(slots=True)
class Trace:
    """What a replicate has done so far."""

    picks: list[int] = field(default_factory=list)  # after each wave
    drafts: list[Scores] = field(default_factory=list)  # each rubric in turn, before any reading
    lost_check: bool = False  # The check got no usable answer.
    unchecked: bool = False  # The budget or the provider stopped the check.
    playoff: Playoff = field(default_factory=lambda: Playoff([]))
    groups: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class RubricOutcome(Outcome):
    scores: Scores = field(compare=False)  # under the last rubric, with all readings
    groups: dict[str, int]  # the best row for each value of the `per` column
    proven: bool  # No unread row could beat the pick, or the best of a group.
    proof: str = ""  # what was read, in a sentence


def conclude(trace: Trace, reader: LazyReader, groups: Sequence[Indices]) -> Outcome:
    task, scores, playoff = reader.task, reader.scores, trace.playoff
    rules, pick = scores.rules, playoff.order[0]
    rivals = contenders(scores, groups)
    rows_read = int(np.count_nonzero(_read(scores, rules.answers)))
    detail = {
        "rubric": msgspec.to_builtins(rules.rubric),
        "fallback": False,
        "matches": len(scores.matches),
        "agreement": len(playoff.backers) / len(playoff.ballots) if playoff.ballots else None,
        "proven": not len(rivals),
        "rows_read": rows_read,
    }
    if not task.top:
        return Outcome(trace.picks, detail=detail)

    shortlist = playoff.order[: task.top]
    detail |= {
        "plain": words.sentences(rules.rubric),
        "points": [
            {
                "item": one.row,
                "total": one.total,
                "terms": one.terms,
                "misses": one.misses + [f"{name} (not read)" for name in one.undecided],
            }
            for one in scores.explain(shortlist)
        ],
        "excluded": scores.excluded(),
        "unfit": [{"item": row, "quote": quote} for row, quote in playoff.unfit.items()],
    }
    proof = _proof(scores, pick, rows_read) if rows_read and not len(rivals) else ""
    why = [_why(scores, playoff, proven=not len(rivals)), *_caveats(trace, reader), proof]
    return RubricOutcome(
        trace.picks,
        shortlist=shortlist,
        why=" ".join(filter(None, why)),
        columns=rules.columns,
        detail=detail,
        problems=list(_problems(trace, reader, rivals)),
        scores=scores,
        groups=trace.groups,
        proven=not len(rivals),
        proof=proof,
    )


def _why(scores: Scores, playoff: Playoff, *, proven: bool) -> str:
    matches = len(scores.matches)
    if not matches and not proven:
        return "No row is known to meet every requirement, but some are not read yet."
    if not matches:
        return "No row meets every requirement."
    meet = "known to meet" if (scores.best.broken == 0).sum() > matches else "that meet"
    if matches == 1:
        said = f"It is the only row {meet.replace('that meet', 'that meets')} every requirement."
    elif scores.rules.requirements:
        said = f"It leads the {matches:,} rows {meet} every requirement."
    else:
        said = f"It leads all {matches:,} rows."
    said = next((ballot.reason for ballot in playoff.backers if ballot.reason), said)
    if playoff.passed_over:
        said += f" The rubric's first row was set aside for its text: “{playoff.passed_over}”."
    return said


def _proof(scores: Scores, pick: int, rows_read: int) -> str:
    rules = scores.rules
    if len(scores.matches) and rules.tiers and not rules.tiers[0].within:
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


def _caveats(trace: Trace, reader: LazyReader) -> Iterator[str]:
    scores, pick = reader.scores, trace.picks[-1]
    # A model that finds no match may bend a must, and the person should hear of it.
    missed = dict.fromkeys(miss for draft in trace.drafts[:-1] for miss in draft.misses(pick))
    if bent := [miss for miss in missed if miss not in scores.misses(pick)]:
        yield f"It fails what an earlier rubric required: {'; '.join(bent)}."
    lost = {"check": trace.lost_check, "playoff": trace.playoff.lost}
    if any(lost.values()):
        yield f"The model gave no usable answer in the {' or the '.join(filter(lost.get, lost))}."
    if overturned := [row for row in reader.overturned if row != pick]:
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
            before = Rules(rules.rubric, rules.table, {**rules.readings, source.ask: stated})
            rows = contenders(Scores(before, scores.salt))
            if len(rows := rows[source.read[rows] & np.isnan(source.numbers[rows])]):
                cells = _rows(scores, rows.tolist(), [source])
                yield f"These state no value, and might otherwise have won: {cells}."


def _problems(trace: Trace, reader: LazyReader, rivals: Indices) -> Iterator[str]:
    scores, playoff, pick = reader.scores, trace.playoff, trace.picks[-1]
    sources = scores.rules.answers
    if trace.unchecked or playoff.cut_short:
        part = "check of the rubric" if trace.unchecked else "playoff"
        yield f"The pick is unproven: the budget or the provider stopped the {part}."
    if len(rivals):
        others = rivals[rivals != pick].tolist() or [pick]
        advice = _STOPS[reader.stop]
        if not reader.stop and not all(fits(reader.task, [one], others[0]) for one in sources):
            advice = "The text is too long for the model's context. Use a model with a larger one."
        ended = reader.stop == "no model" and any(not one.unread_in for one in sources)
        yield (
            f"The pick is unproven{', because the saved readings end here' * ended}: "
            f"{count(len(others), 'unread row')} could still win, "
            f"{'first' if others[_NAMED_ROWS:] else 'namely'} "
            f"{_rows(scores, others[:_NAMED_ROWS], sources)}. {advice}"
        )
    elif reader.stop != "no model":
        winners = [row for row in {pick, *trace.groups.values()} if not scores.worst.broken[row]]
        readings = [one for row in winners for source in sources if (one := source.reading(row))]
        if not all(reading.confirmed for reading in readings):
            yield f"The pick is unproven: no second reading confirmed it. {_STOPS[reader.stop]}"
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
        named.append(f"row {scores.rules.table.lines[row]}" + f" ({shown})" * bool(shown))
    return ", ".join(named) + f" and {len(rows) - len(named):,} more" * (len(rows) > len(named))
