"""From the outcomes of a selection's replicates to its result."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from listen_async.algorithms.answers import read_reason
from listen_async.algorithms.rubric.outcome import RubricOutcome
from listen_async.decision import saved
from listen_async.decision.earlier import Changes, rubric_changes
from listen_async.decision.explanation import Entry, Explainer, Shortlist, plain_entry
from listen_async.decision.inputs import Inputs
from listen_async.decision.plot import plot
from listen_async.decision.selection import Selection
from listen_async.engine.replicate import Replicate
from listen_async.llm.usage import Usage
from listen_async.rubric.files import to_plain
from listen_async.rubric.groups import groups_of
from listen_async.tables.table import Column


def build_selection(inputs: Inputs, finished: Sequence[Replicate], usage: Usage) -> Selection:
    """The pick is the commonest one. The first replicate that made it gives the explanation."""
    options, table, name_column = inputs.options, inputs.table, inputs.names.name_column
    selection = Selection(
        table=table,
        file=inputs.file,
        preference=options.preference,
        per=inputs.per,
        name_column=name_column.name if name_column else None,
        notes=list(inputs.notes),
    )
    selection.add_usage(usage, options)
    if errors := [one.error for one in finished if one.error]:
        selection.problems.append(
            f"{len(errors)} of {usage.planned} replicates failed. {errors[0]}"
        )
    picked = [(one, one.outcome) for one in finished if one.outcome and not one.error]
    if not picked or usage.exported:
        return selection
    # Replicates that found a match and those that found none vote apart. The larger side wins.
    matched = [pair for pair in picked if pair[1].detail.get("matches") != 0]
    missed = [pair for pair in picked if pair[1].detail.get("matches") == 0]
    selection.replicates = len(picked)
    picked = max(matched, missed, key=len)
    votes = Counter(int(outcome.picks[-1] or 0) for _, outcome in picked)
    winner = votes.most_common(1)[0][0]
    replicate, outcome = next(pair for pair in picked if pair[1].picks[-1] == winner)

    items = list(dict.fromkeys([winner, *map(int, outcome.shortlist)]))[: options.top]
    last_reply = replicate.calls[-1].reply.text if replicate.calls else ""
    selection.why = outcome.why or read_reason(last_reply)
    selection.columns = list(dict.fromkeys(table[c].part_of or c for c in outcome.columns))
    selection.weights = dict(outcome.weights[-1] or {}) if outcome.weights else None
    selection.votes = dict(votes.most_common())
    selection.detail = dict(outcome.detail)
    selection.problems[:0] = outcome.problems
    if isinstance(outcome, RubricOutcome):
        _add_rubric(selection, inputs, outcome, items)
        return selection
    selection.entries = [plain_entry(inputs.names, item) for item in items]
    selection.plot = plot(table, items, outcome.columns, None)
    if inputs.explained or inputs.per or options.feedback:
        selection.problems.append(
            "The model wrote no valid rubric, and --why, --per and --feedback need one. Try "
            "another model."
        )
    return selection


def _add_rubric(
    selection: Selection, inputs: Inputs, outcome: RubricOutcome, items: list[int]
) -> None:
    options, earlier, scores = inputs.options, inputs.earlier, outcome.scores
    shortlist, best = Shortlist(items, outcome.playoff, outcome.unfit), outcome.groups
    doubts = list(outcome.problems)
    if earlier and inputs.start and not options.writes:
        before, read_on = earlier.decision, scores.rules.readings != inputs.start.readings
        if order := earlier.restore(scores, items, read_on=read_on):
            items = order[: options.top]
            added_since = before.playoff and (before.added_since or earlier.has_new_rows)
            shortlist = Shortlist(items, before.playoff, earlier.unfit(), added_since)
            selection.votes = {items[0]: 1}
            if inputs.per:
                best = _as_listed(best, inputs.table[inputs.per], order)
            if before.playoff and earlier.unchanged and not read_on:
                selection.why = before.why
            elif before.playoff and items[0] != outcome.picks[-1]:
                selection.why = ""  # That sentence is about the rubric's own first row.
            # What the playoff held against the pick still stands, as no new playoff was held.
            if earlier.was_first(items[0]) and before.proven and (before.playoff or not read_on):
                again = [one for one in before.problems if one not in doubts]
                doubts += again
                selection.problems[:0] = again

    explainer = Explainer(scores, inputs.names, shortlist)
    selection.entries = explainer.entries(items)
    selection.reasons = explainer.reasons()
    selection.why_not = [explainer.why_not(row) for row in inputs.explained]
    selection.groups = explainer.groups(best)
    selection.relaxations = explainer.relaxer.smallest()
    selection.plot = plot(inputs.table, items, outcome.columns, scores)
    selection.detail["points"] = [
        {"item": one.item, "total": one.total, "terms": one.terms, "misses": one.misses}
        for one in selection.entries
    ]
    if inputs.start and options.writes:
        selection.changes = rubric_changes(inputs.start, scores.rules)
    if earlier:
        changes = selection.changes or Changes()
        selection.changes = earlier.changes(inputs.names, items, options.top, changes)
    selection.decision = _decision(selection, inputs, outcome, shortlist, doubts)


def _decision(
    selection: Selection,
    inputs: Inputs,
    outcome: RubricOutcome,
    shortlist: Shortlist,
    doubts: list[str],
) -> saved.Decision:
    options, rubric = inputs.options, to_plain(outcome.scores.rules)
    feedback, path = options.feedback.strip(), str(inputs.file) if inputs.file else None
    rounds = [saved.Round([], feedback)] if feedback else []
    columns, kinds = list(options.columns or ()), dict(options.kinds or {})
    return saved.Decision(
        preference=options.preference,
        table=saved.TableSource(path, path, options.sheet, columns or None, kinds or None),
        top=options.top,
        seed=options.seed,
        per=inputs.per,
        earlier=inputs.earlier.rounds(feedback) if inputs.earlier else rounds,
        shortlist=[_shown(entry) for entry in selection.entries],
        groups=[_shown(group.best, group.value) for group in selection.groups],
        unfit=[_shown(plain_entry(inputs.names, row), q) for row, q in shortlist.unfit.items()],
        playoff=shortlist.playoff,
        added_since=shortlist.added_since,
        proven=outcome.proven,
        why=selection.why,
        problems=doubts,
        rubric=rubric,
        rubric_digest=saved.rubric_digest(rubric),
    )


def _as_listed(best: dict[str, int], column: Column, order: Sequence[int]) -> dict[str, int]:
    """The best row of each group is its first on the shortlist, if it has one there."""
    return {
        value: next(compress(order, np.isin(order, rows)), best[value])
        for value, rows in groups_of(column).items()
    }


def _shown(entry: Entry, note: str = "") -> saved.Shown:
    total, match = entry.total or 0.0, not entry.misses
    return saved.Shown(entry.item, entry.line, entry.name, entry.row, total, match, note)
