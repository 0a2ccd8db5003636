"""What a ranking says of a table: how linear the preference is, and a utility that fits it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import prod, sqrt

import numpy as np
from numpy.typing import NDArray

from listen_async.algorithms.dice import Dice
from listen_async.analysis.columns import Floats, Ints, grouped
from listen_async.analysis.scores import score
from listen_async.errors import BadInput
from listen_async.kernel import BLOCK
from listen_async.scenario.scenario import Ranking, Scenario

PAIRS = 5000  # of each of the two kinds, as in the paper's Algorithm 3
AGREEMENT = 0.95  # how often a pair of ranked rows is labelled in the ranking's order


@dataclass(frozen=True)
class Concordance:
    """The share of random linear utilities that pick a ranked row, and that pick the top one."""

    concordance: float
    concordance_2se: float
    concordance_top: float
    concordance_top_2se: float


def concordance(scenario: Scenario, draws: int = 1000) -> Concordance:
    return concordances([scenario], draws)[scenario.name]


def concordances(scenarios: Iterable[Scenario], draws: int = 1000) -> dict[str, Concordance]:
    """By scenario name. Scenarios of one table share the search for each utility's best row."""
    found = {}
    for table, own in grouped(scenarios, lambda scenario: scenario.problem.table).items():
        kernel = table.numeric.kernel
        uniform = _fractions("concordance", draws, kernel.attributes + 1)
        picks = kernel.best(2 * uniform[:, 1:] - 1, uniform[:, 0])
        for scenario in own:
            scores = score(_ranking(scenario), picks)
            ranked, top = float(scores["hit_rate"].mean()), float(scores["best_rate"].mean())
            errors = _two_se(ranked, draws), _two_se(top, draws)
            found[scenario.name] = Concordance(ranked, errors[0], top, errors[1])
    return found


def utilities(scenario: Scenario) -> dict[str, Floats]:
    """Each row's fitted utility, as `aus` and, from a fit with an intercept, as `aus_paper`.

    The intercept belongs to the model of which row wins a pair, so it is no part of a utility.
    """
    kernel, sample = scenario.problem.table.numeric.kernel, training_pairs(scenario)
    weights = np.array([fit_logistic(*sample, intercept=with_it) for with_it in (False, True)])
    blocks = np.array_split(np.arange(kernel.rows), 1 + kernel.rows // BLOCK)
    found = np.hstack([weights @ kernel.scaled(rows).T for rows in blocks])
    return {"aus": found[0], "aus_paper": found[1]}


def training_pairs(scenario: Scenario) -> tuple[Floats, NDArray[np.bool_], Ints]:
    """The distinct pairs of rows that were drawn: the better row's scaled attributes less the
    worse one's, whether the pair is labelled in that order, and how often it was drawn."""
    ranking = _ranking(scenario)
    ranked, ranks = np.array(list(ranking.ranks)), np.array(list(ranking.ranks.values()))
    unranked = np.delete(np.arange(ranking.rows), ranked)
    uniform = _fractions("aus", 5, PAIRS)

    # Two rows that tie stay in the order in which they were drawn, which is random.
    first, second, third = (uniform[:3] * len(ranked)).astype(np.intp)
    swap = ranks[first] > ranks[second]
    better, worse = ranked[np.where(swap, second, first)], ranked[np.where(swap, first, second)]
    labels = uniform[3] < AGREEMENT
    if len(unranked):
        better = np.concatenate([better, ranked[third]])
        worse = np.concatenate([worse, unranked[(uniform[4] * len(unranked)).astype(np.intp)]])
        labels = np.concatenate([labels, np.ones(PAIRS, bool)])
    codes, counts = np.unique((better * ranking.rows + worse) * 2 + labels, return_counts=True)
    better, worse = np.divmod(codes // 2, ranking.rows)
    kernel = scenario.problem.table.numeric.kernel
    return kernel.scaled(better) - kernel.scaled(worse), codes % 2 == 1, counts


def fit_logistic(x: Floats, labels: NDArray[np.bool_], counts: Ints, *, intercept: bool) -> Floats:
    """The weights that scikit-learn's default model would find, without its start-up time.

    That model has an L2 penalty with C = 1 on every weight but the intercept.
    """
    attributes = x.shape[1]
    signed = np.hstack([x, np.ones((len(x), int(intercept)))]) * np.where(labels, 1, -1)[:, None]
    penalty = (np.arange(signed.shape[1]) < attributes).astype(float)

    def loss(weights: Floats) -> float:
        return float(counts @ np.logaddexp(0, -(signed @ weights)) + penalty @ weights**2 / 2)

    weights = np.zeros(signed.shape[1])
    current = loss(weights)
    for _ in range(100):
        wrong = (1 - np.tanh(signed @ weights / 2)) / 2  # the chance given to the other label
        gradient = penalty * weights - (counts * wrong) @ signed
        curvature = (signed.T * (counts * wrong * (1 - wrong))) @ signed + np.diag(penalty)
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-9:
            break
        while (after := loss(weights - step)) > current:  # a full Newton step can overshoot
            step /= 2
        weights, current = weights - step, after
    return weights[:attributes]


def _ranking(scenario: Scenario) -> Ranking:
    if scenario.ranking is None:
        raise BadInput(f"{scenario.name} has no ranking to measure against.")
    return scenario.ranking


@lru_cache(maxsize=2)
def _fractions(purpose: str, *shape: int) -> Floats:
    """Random numbers from 0 to 1, which are the same for every scenario and in every run."""
    dice = Dice(0, purpose, 0)
    return np.ldexp(dice.integers(2**53, prod(shape)), -53, dtype=np.float64).reshape(shape)


def _two_se(share: float, draws: int) -> float:
    return 2 * sqrt(share * (1 - share) / draws)
