import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from listen_async import kernel as module
from listen_async.kernel import Kernel

NAN = float("nan")


def reference_scores(columns, weights):
    total = np.zeros(len(columns[0]))
    for column, weight in zip(columns, weights, strict=True):
        known = column[~np.isnan(column)]
        if len(known) and known.min() < known.max():
            worst = known.min() if weight > 0 else known.max()
            filled = np.where(np.isnan(column), worst, column)
            total += weight * ((filled - known.min()) / (known.max() - known.min()))
    return total


def check(columns, weights, draws, k):
    kernel = Kernel(columns)
    picks, tops = kernel.best(weights, draws), kernel.top(weights, k, draws)
    for vector, draw, pick, top in zip(weights, draws, picks, tops, strict=True):
        scores = reference_scores(columns, vector)
        tied = np.flatnonzero(scores == scores.max())
        assert pick == top[0] == tied[int(draw * len(tied))]
        assert scores[top].tolist() == np.sort(scores)[::-1][:k].tolist()
        assert len(set(top)) == len(top)
        assert kernel.scores(vector).tolist() == scores.tolist()
        assert kernel.top([vector], k, [draw])[0].tolist() == top.tolist()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(1, 120),
    attributes=st.integers(1, 12),
    levels=st.sampled_from([1, 2, 4, 1000]),
    noise=st.sampled_from([0, 1e-15, 1e-9, 1e-7]),
    gaps=st.sampled_from([0, 0.1, 0.9]),
    sizes=st.sampled_from([(), (16, 64, 100, 200), (7, 7, 7, 7), (2, 500, 500, 500)]),
    k=st.integers(1, 20),
)
def test_picks_are_those_of_the_reference(seed, rows, attributes, levels, noise, gaps, sizes, k):
    rng = np.random.default_rng(seed)
    shape = attributes, rows
    columns = rng.integers(levels, size=shape) + noise * rng.normal(size=shape)
    columns[rng.random(shape) < gaps] = NAN
    weights = np.concatenate(
        [
            rng.uniform(-1, 1, (3, attributes)),
            rng.integers(-1, 2, (3, attributes)) / 10,
            rng.normal(size=(3, attributes)) * 10.0 ** rng.integers(-200, 200, (3, attributes)),
            np.zeros((1, attributes)),
        ]
    )
    with pytest.MonkeyPatch.context() as patch:
        for name, size in zip(("BLOCK", "TILE", "CROWD", "PANEL"), sizes, strict=False):
            patch.setattr(module, name, size)
        check(list(columns), rng.permutation(weights), rng.random(10), k)


def test_rows_that_float32_cannot_tell_apart():
    rng = np.random.default_rng(0)
    columns = 0.9 + 1e-7 * rng.random((40, 20_000))
    columns[:, 0], columns[:, 1] = 0, np.arange(40) % 2
    check(list(columns), rng.random((4, 40)), rng.random(4), 5)


@pytest.mark.parametrize("shape", ["normal", "uniform", "lognormal"])
@pytest.mark.parametrize("attributes", [1, 3, 16])
def test_skipping_ordinary_rows_loses_no_pick(shape, attributes):
    rng = np.random.default_rng(0)
    columns = getattr(rng, shape)(size=(attributes, 50_000)).round(2)
    columns[0, ::50] = NAN
    check(list(columns), rng.normal(size=(12, attributes)), rng.random(12), 3)


def test_a_winner_at_the_very_edge_of_an_inner_block(monkeypatch):
    """On a ring, every block reaches almost as far as the first, and each row wins somewhere."""
    monkeypatch.setattr(module, "BLOCK", 50)
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    ring = np.array([np.cos(angles), np.sin(angles)])
    weights = ring.T * np.ptp(ring, axis=1)
    assert Kernel(list(ring)).best(weights, np.zeros(500)).tolist() == list(range(500))


def test_a_missing_value_never_helps():
    kernel = Kernel([np.array([NAN, 1, 2, 3]), np.array([0.0, 1, 1, 1])])
    assert kernel.best([[1, 0.01], [-1, 0.01]], [0, 0]).tolist() == [3, 1]
    assert kernel.scores([2, 0]).tolist() == [0, 0, 1, 2]
    assert kernel.scores([-2, 0]).tolist() == [-2, 0, -1, -2]


def test_constant_and_empty_columns_add_nothing():
    kernel = Kernel([np.array([5, NAN, 5]), np.full(3, NAN), np.array([1.0, 3, 2])])
    assert kernel.best([[1e308, -1e308, 1e-308]], [0]).tolist() == [1]
    assert kernel.scaled().tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 0.5]]


def test_scaled_rows():
    kernel = Kernel([np.array([10, NAN, 30, np.inf])])
    assert kernel.scaled([2, 1, 3], missing=0.25).tolist() == [[1], [0.25], [0.25]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [1.7e308, 5e-324])
@pytest.mark.parametrize("value", [1.7e308, 5e-324])
def test_extreme_numbers(weight, value):
    column = np.array([0, value, -value])
    kernel = Kernel([column] * 3)
    assert kernel.top([[weight] * 3, [-weight] * 3], 3, [0, 0]).tolist() == [[1, 0, 2], [2, 0, 1]]


@pytest.mark.parametrize("weight", [NAN, np.inf])
def test_weights_must_be_finite(weight):
    with pytest.raises(ValueError, match="finite"):
        Kernel([np.arange(3.0)]).best([[weight]], [0])


def test_without_attributes_all_rows_tie():
    kernel = Kernel([], rows=4)
    assert kernel.best([[], []], [0.1, 1 - 2**-53]).tolist() == [0, 3]
    assert kernel.scaled().shape == (4, 0)
    assert kernel.best([], []).tolist() == []


def test_ties_are_uniform_at_every_place():
    draws = np.random.default_rng(0).random(3000)
    tops = Kernel([np.array([1.0, 1, 0, 1])]).top(np.ones((3000, 1)), 3, draws)
    orders = Counter(map(tuple, tops.tolist()))
    assert len(orders) == 6
    assert all(420 < count < 580 for count in orders.values())


def test_a_million_ties_take_bounded_memory():
    kernel = Kernel([np.arange(1e6) % 2, np.arange(1e6)])
    weights, draws = [[0, 0], [1, 0]] * 6, [0.5] * 12
    tracemalloc.start()
    picks, tops = kernel.best(weights, draws), kernel.top(weights[:2], 3, draws[:2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert picks.tolist() == tops[:, 0].tolist() * 6 == [500_000, 500_001] * 6
    assert peak < 100e6


def test_threads_share_a_kernel():
    rng = np.random.default_rng(0)
    kernel = Kernel(list(rng.integers(5, size=(4, 20_000)).astype(float)))
    jobs = [(rng.normal(size=(20, 4)), rng.random(20)) for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: kernel.best(*job).tolist(), jobs))
    assert together == [kernel.best(*job).tolist() for job in jobs]
