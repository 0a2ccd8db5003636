"""The algorithms by name."""

from listen_async.algorithms.baselines import full_batch, random, zscore
from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.rubric import rubric
from listen_async.algorithms.tournament import tournament
from listen_async.algorithms.utility import utility

ALGORITHMS = {
    algorithm.name: algorithm
    for algorithm in (
        Algorithm("utility", utility, built_in=True, chained=True),
        Algorithm("tournament", tournament, built_in=True),
        Algorithm("rubric", rubric, built_in=True, typical_calls=5),
        Algorithm("full-batch", full_batch, built_in=True, typical_calls=1),
        Algorithm("random", random, built_in=True, typical_calls=0),
        Algorithm("zscore", zscore, built_in=True, typical_calls=0),
    )
}

# The kinds of question that they ask, each of which a template can reword.
KINDS = ("choice", "weights", "rubric", "check", "ranking")
