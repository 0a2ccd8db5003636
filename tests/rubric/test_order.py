from collections import Counter
from random import Random

import pytest

from tests.rubric.drive import TRIPS, apply, make, scored, where

CHEAPEST = {"column": "fare", "best": "lowest"}
QUICKEST = {"column": "hours", "best": "lowest"}


@pytest.mark.parametrize(
    ("priorities", "order"),
    [
        ([CHEAPEST], [5, 0, 1, 2, 3, 4]),
        ([CHEAPEST | {"best": "Highest"}], [3, 2, 1, 0, 5, 4]),
        ([CHEAPEST | {"within": 20}, QUICKEST], [1, 0, 5, 2, 3, 4]),
        ([CHEAPEST | {"within": "12%"}, QUICKEST], [0, 5, 1, 2, 3, 4]),
        ([CHEAPEST | {"within": 500}], [5, 0, 1, 2, 3, 4]),
        ([where("line", "=", "Red"), QUICKEST], [2, 0, 3, 4, 1, 5]),
    ],
)
def test_priorities(priorities, order):
    assert apply(TRIPS, {"priorities": priorities}).shortlist == order


def by_hand(rows, tiers):
    """The documented order, on dicts."""
    if not tiers or not rows:
        return sorted(rows, key=lambda row: -row["points"])
    (name, sign, within, percent), *later = tiers
    known = [row for row in rows if row[name] is not None]
    if not known:
        return by_hand(rows, later)
    top = min(sign * row[name] for row in known)
    reach = top + (within * abs(top) / 100 if percent else within) + 1e-9
    band = [row for row in known if sign * row[name] <= reach]
    return by_hand(band, later) + by_hand([row for row in rows if row not in band], tiers)


@pytest.mark.parametrize("seed", range(60))
def test_the_shortlist_is_the_start_of_the_documented_order(seed):
    rng = Random(seed)
    size, top = rng.choice([3, 40, 300]), rng.choice([1, 5, 30])
    columns = {
        name: [rng.randint(-spread, spread) if rng.random() > 0.1 else None for _ in range(size)]
        for name, spread in zip("abc", rng.choices([1, 5, 200], k=3), strict=True)
    } | {"points": rng.sample(range(size), size)}
    tiers = [
        (name, rng.choice([1, -1]), rng.choice([0, 2, 30, 150]), rng.random() < 0.5)
        for name in "ab"[: rng.randint(0, 2)]
    ]
    rubric = {
        "require": [where("c", ">=", 0)],
        "priorities": [
            {"column": n, "best": "lowest" if s > 0 else "highest", "within": f"{w}{'%' * p}"}
            for n, s, w, p in tiers
        ],
        "curves": [{"column": "points", "points": [[0, 0], [size, size]]}],
    }
    rows = [{name: cells[i] for name, cells in columns.items()} | {"i": i} for i in range(size)]
    expected = by_hand([row for row in rows if row["c"] is not None and row["c"] >= 0], tiers)
    outcome = apply(make(**columns), rubric, top)
    assert outcome.shortlist[: len(expected)] == [row["i"] for row in expected[:top]]
    assert len(set(outcome.shortlist)) == min(top, size)
    assert outcome.detail["matches"] == len(expected)


@pytest.mark.parametrize("size", [4, 2000])
def test_ties_fall_to_the_dice(size):
    table = make(a=[1] * size, b=list(range(size)))
    picks = [apply(table, {"require": [where("a", "=", 1)]}, 0, r).picks[-1] for r in range(200)]
    quarters = Counter(4 * pick // size for pick in picks)
    assert all(30 < quarters[quarter] < 70 for quarter in range(4))


def test_a_shortlist_has_no_duplicates():
    table = make(a=[1] * 200 + [2, 2, 3], url__id=[f"u{i}" for i in range(203)])
    shortlist = apply(table, {"priorities": [{"column": "a", "best": "lowest"}]}, 5).shortlist
    assert [table["a"].values[row] for row in shortlist] == [1, 2, 3]


def test_without_a_match_the_nearest_rows_are_offered_as_misses():
    require = [where("fare", "<", 105), where("hours", "<", 4), where("line", "present")]
    outcome = apply(TRIPS, {"require": require}, 6)
    assert outcome.detail["matches"] == 0
    assert outcome.detail["excluded"] == {
        "fare is under 105": 4,
        "hours is under 4": 4,
        "line is given": 1,
    }
    broken = [len(one.unmet) for one in scored(outcome)]
    assert broken == [1, 1, 1, 2, 2, 2]
    assert outcome.shortlist[:3] == [0, 3, 5]  # 5 hours over, then 195 over, then unknown
    assert outcome.why == "No row meets every requirement."
