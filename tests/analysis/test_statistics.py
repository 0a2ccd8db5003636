from itertools import product
from math import comb

import numpy as np
import pytest

from listen_async.analysis.statistics import (
    bootstrap_interval,
    bounded_interval,
    bounded_p,
    holm,
    pooled_p,
    sign_flip_p,
    wins_p,
)


def hit_or_miss(random, size, chance):
    return np.where(random.random(size) < chance, random.integers(1, 13, size) / 216, 0.53)


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (9, 2), (3, 30), (50, 0), (540, 460)])
def test_p_of_hits_and_misses_is_the_sign_tests(wins, losses):
    n = wins + losses
    exact = 2 * sum(comb(n, k) for k in range(min(wins, losses) + 1)) / 2**n
    differences = np.repeat([0.5, -0.5, 0], [wins, losses, 7])
    assert bounded_p(differences, 0.5) == pytest.approx(exact, rel=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_p_is_that_of_sampling_the_weights(seed):
    random = np.random.default_rng(seed)
    differences = random.uniform(-0.1, 0.25, 25)
    sums = random.exponential(size=(100_000, 26)) @ np.append(differences, -0.5)
    assert bounded_p(differences, 0.5) == pytest.approx(2 * np.mean(sums <= 0), rel=0.1)


@pytest.mark.parametrize("differences", [[], [0.0], [0.5, -0.5], [0.5], [0.25, 0.25 + 1e-13]])
def test_no_evidence_gives_a_p_of_one(differences):
    assert bounded_p(np.array(differences), 0.5) == 1


@pytest.mark.parametrize(("pairs", "chance"), [(8, 0.5), (50, 0.1), (50, 0.9), (400, 0.7)])
def test_false_positives_stay_at_the_level(pairs, chance):
    a, b = hit_or_miss(np.random.default_rng(0), (2, 1000, pairs), chance)
    rate = np.mean([bounded_p(differences, 0.53) <= 0.05 for differences in a - b])
    assert 0 < rate <= 0.05


@pytest.mark.parametrize("chance", [0.5, 0.9, 0.95, 0.99])
def test_a_miss_that_has_not_come_up_makes_no_false_positive(chance):
    steady = chance * 6.5 / 216 + (1 - chance) * 0.53
    picks = hit_or_miss(np.random.default_rng(0), (600, 50), chance)
    assert np.mean([bounded_p(nars - steady, 0.53) <= 0.05 for nars in picks]) <= 0.05


def test_a_whole_report_rarely_has_a_false_finding_and_finds_a_true_one():
    random = np.random.default_rng(0)

    def found(chances):
        cells = [hit_or_miss(random, 50, chance) for chance in chances]
        return min(holm([bounded_p(a - b, 0.53) for i, a in enumerate(cells) for b in cells[:i]]))

    assert np.mean([found([0.5] * 5) <= 0.05 for _ in range(200)]) <= 0.05
    assert np.mean([found([0.4] * 4 + [0.85]) <= 0.05 for _ in range(40)]) >= 0.9


@pytest.mark.parametrize("pairs", [50, 500])
def test_intervals_cover_the_truth_and_are_seeded(pairs):
    random = np.random.default_rng(0)
    samples = random.choice([-0.5, 0.0, 0.5], (200, pairs), p=[0.2, 0.4, 0.4])
    low, high = np.transpose([bootstrap_interval(sample) for sample in samples])
    assert 0.91 <= np.mean((low <= 0.1) & (high >= 0.1)) <= 0.985
    assert bootstrap_interval(samples[0]) == (low[0], high[0])


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []
    assert holm([0.01, 0.02], family=10) == pytest.approx([0.1, 0.18])


@pytest.mark.parametrize("seed", range(4))
def test_the_sign_flip_p_is_that_of_trying_every_choice_of_signs(seed):
    differences = np.append(np.random.default_rng(seed).uniform(-0.2, 0.5, 11), 0)
    sums = np.array(list(product((1, -1), repeat=12))) @ differences
    exact = np.mean(np.abs(sums) >= abs(differences.sum()) - 1e-12)
    assert (
        sign_flip_p(differences)
        == sign_flip_p(-differences)
        == pytest.approx(exact * 1.1, rel=0.13)
    )


def test_the_bounded_interval_agrees_with_the_test_and_covers_the_truth():
    samples = np.random.default_rng(0).choice([-0.5, 0.0, 0.5], (300, 40), p=[0.2, 0.4, 0.4])
    low, high = np.transpose([bounded_interval(sample, -0.5, 0.5) for sample in samples])
    assert np.mean((low <= 0.1) & (high >= 0.1)) >= 0.95
    assert np.mean((low > 0) == [bounded_p(sample, 0.5) <= 0.05 for sample in samples]) >= 0.97


def test_wins_count_only_for_the_side_with_the_lower_mean():
    assert wins_p(np.repeat([0.01, -0.01], [23, 7])) == pytest.approx(0.0052229, rel=1e-4)
    assert wins_p(np.repeat([0.01, -0.5], [23, 7])) == 1
    assert wins_p(np.repeat([0.01, -0.2], [29, 1])) > 0.05


@pytest.mark.parametrize(
    ("hits", "of", "ends"), [(0, 1, (0, 0.975)), (40, 40, (0.912, 1)), (7, 10, (0.348, 0.933))]
)
def test_the_bounded_interval_of_hits_and_misses_is_clopper_and_pearsons(hits, of, ends):
    values = np.repeat([1.0, 0.0], [hits, of - hits])
    assert bounded_interval(values, 0, 1) == pytest.approx(ends, abs=0.02)


def test_pooled_replicates_give_each_preference_the_same_weight():
    assert pooled_p([np.full(1000, 0.5), np.full(10, -0.5)], [0.5, 0.5]) == 1
    assert pooled_p([np.full(4, 0.5), np.full(4, 0.5), np.empty(0)], [0.5] * 3) < 0.01


def test_the_sign_flip_p_of_very_many_differences_is_the_sign_tests():
    exact = 2 * sum(comb(4000, k) for k in range(1931)) / 2**4000
    assert sign_flip_p(np.repeat([0.5, -0.5], [2070, 1930])) == pytest.approx(exact, rel=0.06)
