import pytest

from listen_async.analysis.report.comparisons import comparisons
from listen_async.analysis.summary import summarise
from tests.analysis.folders import BEST, CHANCE, WRONG, cell, folder


def compared(path, *cells):
    return comparisons(summarise([folder(path, [row for rows in cells for row in rows])]).cells)


def test_a_providers_fault_leaves_its_pair_out_and_the_models_does_not(tmp_path):
    (one,) = compared(
        tmp_path,
        cell(["model"] * 15 + [0] * 6, model="x"),
        cell([0] * 20 + ["provider", 0], model="y"),
    )
    assert (one.axis, one.a, one.b, one.shown) == ("model", "x", "y", True)
    assert one.difference == pytest.approx(0.75 * (CHANCE - BEST))
    assert one.sentence == (
        "On flats:soft, y has a lower NAR than x, by 0.371 (95% interval 0.272 to 0.470; "
        "corrected p < 0.001; 20 pairs; 1 more left out as failed; synthetic)."
    )


@pytest.mark.parametrize(
    ("a", "b", "shown", "words"),
    [
        ([0], [WRONG], False, "too few pairs to tell (1 pair;"),
        ([0] * 5, [WRONG] * 5, False, "too few pairs"),
        ([0, "provider"], ["provider", 1], False, "0 pairs; 2 more left out as failed"),
        ([0] * 9, [0] * 9, False, "they scored the same in every pair"),
        ([0] * 9, [1] * 9, False, "0.010 is too small for so few pairs to show (the same in"),
        ([0] * 6, [WRONG] * 6, True, "by 0.510 (the same in every pair; corrected p = 0.03"),
    ],
)
def test_little_or_unvarying_evidence_has_no_interval(tmp_path, a, b, shown, words):
    (one,) = compared(tmp_path, cell(a, model="x"), cell(b, model="y"))
    assert (one.shown, one.low, one.high) == (shown, None, None)
    assert words in one.sentence
    assert ("no difference shown" in one.sentence) != shown


def test_only_cells_that_differ_in_one_axis_are_compared(tmp_path):
    cells = [{"algorithm": a, "model": m, "calls": []} for a in ("zscore", "random") for m in "xy"]
    cells += [{"model": model, "utterance": True} for model in ("x", "y", "simulated")]
    cells += [{"model": "x", "utterance": False}, {"utterance": True, "scenario": "t:p"}]
    found = compared(tmp_path, *(cell([0], **axes) for axes in cells))
    assert sorted((one.a, one.b, one.setting) for one in found) == [
        *(
            ("utility", baseline, setting)
            for baseline in ("random", "zscore")
            for setting in ("x, no utterance", "x, with utterance", "y, with utterance")
        ),
        ("with utterance", "no utterance", "utility, x"),
        ("x", "y", "utility, with utterance"),
        ("zscore", "random", ""),
    ]


def test_pairs_that_are_not_listed_still_count_in_the_correction(tmp_path):
    cells = (cell([0 if n == 3 else WRONG] * 12, top_p=1 / (n + 1)) for n in range(20))
    found = compared(tmp_path, *cells)
    assert len(found) == 19 and found[0].p_holm == pytest.approx(190 * found[0].p)
