"""From the outcomes of a selection's replicates to its result."""

from collections import Counter
from collections.abc import Sequence

from listen_async.algorithms.answers import read_reason
from listen_async.algorithms.rubric.outcome import RubricOutcome
from listen_async.decision import saved
from listen_async.decision.explanation import Entry, Explainer, plain_entry
from listen_async.decision.inputs import Inputs
from listen_async.decision.memory import Changes, rubric_changes
from listen_async.decision.plot import plot
from listen_async.decision.selection import Selection
from listen_async.engine.replicate import Replicate
from listen_async.llm.usage import Usage
from listen_async.rubric.files import to_plain
from listen_async.tables.table import Column


def conclude(inputs: Inputs, finished: Sequence[Replicate], usage: Usage) -> Selection:
    """The commonest pick, as the first replicate that made it explains it."""
    options, table, naming = inputs.options, inputs.table, inputs.rows.naming
    selection = Selection(
        table=table,
        file=inputs.file,
        preference=options.preference,
        per=inputs.per,
        naming=naming.name if naming else None,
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
    # A near miss is no vote for that row as a match.
    matched = [pair for pair in picked if pair[1].detail.get("matches") != 0]
    missed = [pair for pair in picked if pair[1].detail.get("matches") == 0]
    selection.replicates = len(picked)
    picked = max(matched, missed, key=len)
    votes = Counter(int(outcome.picks[-1] or 0) for _, outcome in picked)
    (winner, _), *_ = votes.most_common(1)
    replicate, outcome = next(pair for pair in picked if pair[1].picks[-1] == winner)

    items = list(dict.fromkeys([winner, *map(int, outcome.shortlist)]))[: options.top]
    last_reply = replicate.calls[-1].reply.text if replicate.calls else ""
    selection.why = outcome.why or read_reason(last_reply)
    selection.columns = list(dict.fromkeys(table[c].part_of or c for c in outcome.columns))
    selection.weights = dict(outcome.weights[-1] or {}) if outcome.weights else None
    selection.votes = dict(votes.most_common())
    selection.detail = {key: part for key, part in outcome.detail.items() if key != "points"}
    selection.problems[:0] = outcome.problems
    if isinstance(outcome, RubricOutcome):
        _add_rubric(selection, inputs, outcome, items)
        return selection
    selection.entries = [plain_entry(inputs.rows, item) for item in items]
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
    options, memory, scores = inputs.options, inputs.memory, outcome.scores
    rubric, feedback = to_plain(scores.rules), options.feedback.strip()
    playoff = outcome.detail["agreement"] is not None
    unfit = {one["item"]: one["quote"] for one in outcome.detail["unfit"]}
    best, doubts = dict(outcome.groups), list(outcome.problems)
    added_since = False
    if memory and inputs.start and not feedback:
        earlier, read_on = memory.decision, scores.rules.readings != inputs.start.readings
        if order := memory.restore(scores, items, read_on=read_on):
            playoff, unfit, items = earlier.playoff, memory.unfit(), order[: options.top]
            added_since = playoff and (earlier.added_since or memory.has_new_rows)
            selection.votes = {items[0]: 1}
            if inputs.per:
                best = _as_listed(best, inputs.table[inputs.per], order)
            if playoff and memory.unchanged and not read_on:
                selection.why = earlier.why
            elif playoff and items[0] != outcome.picks[-1]:
                selection.why = ""  # It speaks of the rubric's own first row.
            if memory.was_first(items[0]) and earlier.proven and not (read_on and not playoff):
                again = [one for one in earlier.problems if one not in doubts]
                doubts += again
                selection.problems[:0] = again

    explainer = Explainer(
        scores, inputs.rows, items, playoff=playoff, unfit=unfit, added_since=added_since
    )
    selection.entries = explainer.entries(items)
    selection.reasons = explainer.reasons()
    selection.why_not = [explainer.why_not(row) for row in inputs.explained]
    selection.groups = explainer.groups(best)
    selection.relaxations = explainer.relaxer.smallest()
    selection.plot = plot(inputs.table, items, outcome.columns, scores)
    if inputs.start and feedback:
        selection.changes = rubric_changes(inputs.start, scores.rules)
    if memory:
        selection.changes = memory.changes(inputs.rows, items, selection.changes or Changes())

    rounds = memory.rounds(feedback) if memory else [saved.Round([], feedback)] * bool(feedback)
    path = str(inputs.file) if inputs.file else None
    selection.decision = saved.Decision(
        preference=options.preference,
        table=saved.Source(
            path,
            path,
            options.sheet,
            list(options.columns or ()) or None,
            dict(options.kinds or {}) or None,
        ),
        top=options.top,
        seed=options.seed,
        per=inputs.per,
        earlier=rounds,
        shortlist=[_shown(entry) for entry in selection.entries],
        groups=[_shown(group.best, group.value) for group in selection.groups],
        unfit=[_shown(plain_entry(inputs.rows, row), quote) for row, quote in unfit.items()],
        playoff=playoff,
        added_since=added_since,
        proven=outcome.proven,
        why=selection.why,
        problems=doubts,
        rubric=rubric,
        rubric_digest=saved.rubric_digest(rubric),
    )


def _as_listed(best: dict[str, int], column: Column, order: Sequence[int]) -> dict[str, int]:
    """The best row of each group is its first on the shortlist, if it has one there."""
    listed = {column.cells[row].as_py().strip().lower(): row for row in reversed(order)}
    return {value: listed.get(value.lower(), row) for value, row in best.items()}


def _shown(entry: Entry, note: str = "") -> saved.Shown:
    total, match = entry.total or 0.0, not entry.misses
    return saved.Shown(entry.item, entry.line, entry.name, entry.row, total, match, note)
