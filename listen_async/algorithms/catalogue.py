"""The algorithms by name."""

from listen_async.algorithms.baselines import full_batch, random, zscore
from listen_async.algorithms.dice import Dice
from listen_async.algorithms.protocol import Algorithm, Asking, Outcome
from listen_async.algorithms.task import Task
from listen_async.algorithms.tournament import tournament
from listen_async.algorithms.utility import utility


def _rubric(task: Task, dice: Dice) -> Asking[Outcome]:
    from listen_async.algorithms.rubric import rubric  # large, and many sweeps do not use it

    return rubric(task, dice)


ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm("utility", utility, built_in=True, chained=True),
        Algorithm("tournament", tournament, built_in=True),
        Algorithm("rubric", _rubric, built_in=True, typical_calls=5),
        Algorithm("full-batch", full_batch, built_in=True, typical_calls=1),
        Algorithm("random", random, built_in=True, typical_calls=0),
        Algorithm("zscore", zscore, built_in=True, typical_calls=0),
    )
}

# The kinds of question that they ask, each of which a template can reword.
KINDS = ("choice", "weights", "rubric", "check", "ranking")
