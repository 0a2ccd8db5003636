"""LISTEN-U (Jovine et al., Algorithm 1): refine a linear utility by looking at what it picks."""

from collections.abc import Mapping

from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Asking, Outcome, ask_one, best, compute
from listen_async.algorithms.questions import Weights
from listen_async.algorithms.task import Task
from listen_async.tables.unread import Contribution, refuse_ambiguous, unread_rivals


def utility(task: Task, dice: Dice) -> Asking[Outcome]:
    # One draw breaks every tie, so the same weights always give the same pick.
    draw = dice.fraction()
    weights = yield from ask_one(Weights(task, step=1))
    if weights is None:
        return Outcome([None])
    pick = yield from best_row(task, weights, draw)
    picks, history = [pick], [weights]

    for step in range(2, task.iterations + 1):
        refined = yield from ask_one(Weights(task, step, (weights, pick)))
        if refined is not None and refined != weights:
            weights = refined
            pick = yield from best_row(task, weights, draw)
        picks.append(pick)
        history.append(weights)

    outcome = Outcome(picks, history)
    if task.top:
        yield from add_shortlist(outcome, task, weights, draw)
    return outcome


def best_row(task: Task, weights: Mapping[str, float], draw: float) -> Asking[int]:
    """The row with the highest weighted sum. Weight on an ambiguous column stops the choice."""
    features = task.table.features
    if features.ambiguous:
        refuse_ambiguous(features.column(name) for name in weights if weights[name])
    return best(task, weights, draw)


def add_shortlist(
    outcome: Outcome, task: Task, weights: Mapping[str, float], draw: float
) -> Asking[None]:
    """Adds the leading rows, the columns that weigh most, and any unread row that could win."""
    features = task.table.features
    count = min(task.top, len(task.table))
    top = yield from compute(lambda: features.kernel.top([features.vector(weights)], count, [draw]))
    outcome.shortlist = top[0].tolist()
    heaviest = sorted((name for name in weights if weights[name]), key=lambda n: -abs(weights[n]))
    outcome.columns = [features.column(name).name for name in heaviest]
    refuse_ambiguous(map(features.column, heaviest))

    def check_unread() -> list[str]:
        terms = []
        for name in heaviest:
            if len((column := features.column(name)).unread):
                alone = features.kernel.scores(features.vector({name: weights[name]}))
                terms.append(Contribution(column, alone, abs(weights[name])))
        if not terms:
            return []
        scores = features.kernel.scores(features.vector(weights))
        return unread_rivals(task.table, scores, outcome.shortlist[0], terms)

    outcome.problems += yield from compute(check_unread)
