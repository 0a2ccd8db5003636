from math import sqrt

import numpy as np
import pytest

from listen_async.analysis.metrics import concordance, fit_logistic, training_pairs, utilities
from listen_async.errors import BadInput
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Problem, Ranking, Scenario
from listen_async.tables.read import read_table
from tests.shared import SHARED, needs_shared

# N, m, both concordances (from 20,000 vectors), and Kendall's tau for `aus` and `aus_paper`,
# all computed independently of this package.
REFERENCE = {
    "exam.yml:REGISTRAR": (4938, 11, 0.001, 0.000, 0.53, -0.61),
    "flights_chi_nyc.yml:Complicated_structured": (903, 16, 0.003, 0.000, 0.68, 0.05),
    "flights_ithaca_reston.yml:Complicated": (216, 12, 0.338, 0.000, 0.63, 0.45),
    "headphones.yml:SOFT": (77, 15, 0.240, 0.021, 0.70, 0.02),
    "headphones.yml:MAIN": (77, 15, 0.054, 0.000, 0.69, -0.21),
}


def scenario_of(cells, tiers, kind="number"):
    table = read_table([{"x": str(cell)} for cell in cells], kinds={"x": kind})
    return Scenario("t:p", Problem(table, ""), tiers and Ranking(tiers, len(cells)))


@needs_shared
@pytest.mark.parametrize(("name", "expected"), REFERENCE.items())
def test_the_reference_values(name, expected):
    from scipy.stats import kendalltau

    [scenario] = load_scenarios(SHARED / "paper" / "configs" / name)
    ranks = scenario.ranking.ranks
    assert (scenario.ranking.rows, len(ranks)) == expected[:2]
    found = concordance(scenario, draws=20_000)
    for share, reference in zip(
        (found.concordance, found.concordance_top), expected[2:4], strict=True
    ):
        # Three standard errors of the difference between two samples, and the rounding.
        assert share == pytest.approx(reference, abs=3 * sqrt(2 * reference / 20_000) + 0.0005)
    for metric, reference in zip(("aus", "aus_paper"), expected[4:], strict=True):
        fitted = utilities(scenario)[metric][list(ranks)]
        tau = kendalltau(-fitted, list(ranks.values())).statistic
        assert tau == pytest.approx(reference, abs=0.15)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("name", ["flats:strict", "deliveries:soft"])
def test_the_fit_is_scikit_learns(name, intercept):
    from sklearn.linear_model import LogisticRegression

    sample = training_pairs(load_scenarios(name)[0])
    x, labels = (np.repeat(part, sample[2], axis=0) for part in sample[:2])
    assert (len(x), labels.mean()) == (10_000, pytest.approx(0.975, abs=0.005))
    # The default model, solved to the end rather than to the default tolerance.
    theirs = LogisticRegression(fit_intercept=intercept, tol=1e-10, max_iter=1000).fit(x, labels)
    assert fit_logistic(*sample, intercept=intercept) == pytest.approx(theirs.coef_[0], abs=1e-3)


def test_concordance_of_one_attribute():
    found = concordance(scenario_of([1, 5, 9], ((1,), (2,))))
    assert found.concordance == pytest.approx(0.5, abs=0.05)
    assert found.concordance_2se == pytest.approx(2 * sqrt(0.25 / 1000), rel=0.01)
    assert (found.concordance_top, found.concordance_top_2se) == (0, 0)


def test_any_row_of_a_tie_for_first_is_the_top():
    assert concordance(scenario_of([1, 5, 9], ((0, 2),))).concordance_top == 1


@pytest.mark.parametrize("tiers", [((2,),), ((2,), (1,), (0,))], ids=["one ranked", "all ranked"])
@pytest.mark.parametrize("metric", ["aus", "aus_paper"])
def test_short_and_full_rankings(tiers, metric):
    scenario = scenario_of([1, 5, 9], tiers)
    low, middle, high = fitted = utilities(scenario)[metric]
    assert (low, middle) == (0, high / 2)
    assert high > 1 or metric == "aus_paper"
    assert fitted.tolist() == utilities(scenario)[metric].tolist()


@pytest.mark.parametrize("metric", ["aus", "aus_paper"])
def test_without_numbers_there_is_only_chance(metric):
    scenario = scenario_of("abcd", ((0,),), "text")
    assert concordance(scenario).concordance == pytest.approx(0.25, abs=0.05)
    assert np.array_equal(utilities(scenario)[metric], np.zeros(4))
    assert utilities(scenario_of([7], ((0,),)))[metric].tolist() == [0]


def test_an_unranked_scenario_is_refused():
    with pytest.raises(BadInput, match="no ranking"):
        concordance(scenario_of([1, 2], None))
