import shlex
from dataclasses import replace

import pytest

import listen_async
from benchmarks import verdicts
from listen_async.analysis import text
from listen_async.analysis.summary import summarise
from listen_async.scenario.scenario import Ranking
from tests.analysis.folders import BEST, MISS, SOFT, WRONG, cell, folder, preferences
from tests.running import bench, run, run_json


def summary(path, *settings, **options):
    return summarise([folder(path, [row for rows in settings for row in rows], **options)])


def right_on(wins, of, replicates=1, **fields):
    return preferences(*([0 if n < wins else WRONG] * replicates for n in range(of)), **fields)


def test_each_preference_counts_once_whatever_its_replicates(tmp_path):
    (entry,) = summary(tmp_path, preferences([0] * 9, [1], [WRONG], cost_usd=1.0)).leaderboard
    assert (entry.preferences, entry.cost_usd, entry.cost_per_pick_usd) == (3, 11, 1)
    assert entry.nar == pytest.approx((BEST + 0.02 + MISS) / 3)
    assert (entry.hit_rate, entry.best_rate) == pytest.approx((2 / 3, 1 / 3))
    assert BEST <= entry.nar_low < entry.nar < entry.nar_high <= MISS


def test_a_model_that_writes_no_rubric_is_named_with_how_often(provider, tmp_path):
    def script(request, n):
        return '{"rent": -1}' if request.body["model"] == "weak" else None

    provider.script = script
    found = listen_async.bench(
        scenarios="flats",
        algorithms="rubric",
        models=["custom/weak", "simulated"],
        base_url=provider.url,
        replicates=2,
        out=tmp_path / "run",
    )
    counts = {(cell["model"], cell["fallbacks"]) for cell in found.cells}
    assert counts == {("custom/weak", 2), ("simulated", 0)}
    assert any(n.startswith("No valid rubric: custom/weak in 4 of 4 picks. ") for n in found.notes)


def test_a_lead_that_no_single_preference_shows_is_shown_over_all(tmp_path):
    lead = [[0, 0, WRONG]] * 23 + [[WRONG] * 3] * 7
    found = summary(
        tmp_path, preferences(*[[0, WRONG, WRONG]] * 30, model="a"), preferences(*lead, model="b")
    )
    assert [entry.label for entry in found.leaderboard] == ["b", "a"]
    (one,) = found.to_dict()["overall"]
    assert (one["axis"], one["a"], one["b"], one["preferences"]) == ("model", "a", "b", 30)
    assert (one["a_better"], one["b_better"], one["shown"]) == (7, 23, True)
    assert one["p_wins"] == pytest.approx(0.0052229, rel=1e-4)  # the sign test's, for 23 of 30
    assert 0 < one["low"] < one["difference"] == pytest.approx(16 / 90 * 0.51)
    assert one["sentence"].startswith(
        "Over 30 preferences, b has a lower NAR than a, by 0.091 (b is"
    )
    assert found.verdict.sentence.startswith("Over 30 preferences, b is best")


def test_a_small_steady_lead_is_claimed_for_most_preferences_and_not_for_the_mean(tmp_path):
    found = summary(
        tmp_path,
        preferences(*[[0]] * 10, model="a", cost_usd=1.0),
        preferences(*[[1]] * 10, model="b", cost_usd=0.1),
    )
    (one,) = found.overall
    assert (one.shown, one.shown_mean, one.shown_wins) == (True, False, True)
    assert one.low < 0 < one.high and one.p == one.p_wins
    assert "a wins more preferences than it loses to b, but" in one.sentence
    verdict = found.verdict
    assert (verdict.tied, verdict.usually_worse, verdict.cheapest) == ([], ["b"], "a")
    assert verdict.sentence == (
        "Over 10 preferences, a leads with a NAR of 0.010. Against b, a wins more preferences than "
        "it loses, but a rare large loss could cancel its lead in mean NAR."
    )


def test_a_collapse_that_the_sample_lacks_makes_no_false_positive():
    assert verdicts.share(verdicts.any_shown, verdicts.collapses(0.1), (10, 50), 100) <= 0.05


def test_the_verdict_names_the_ties_and_the_cheapest_of_them(tmp_path):
    found = summary(
        tmp_path,
        right_on(20, 20, model="large", cost_usd=1.0),
        right_on(19, 20, model="unpriced", cost_usd=None),
        right_on(18, 20, model="small", cost_usd=0.1),
        right_on(2, 20, model="tiny", cost_usd=0.01),
    )
    assert found.verdict.sentence == (
        "Over 20 preferences, large leads with a NAR of 0.010, but unpriced and small cannot be "
        "told from it. The cheapest of those with a known price is small, at $0.100 a pick."
    )


@pytest.mark.parametrize("count", [1, 2, 5])
def test_few_preferences_give_a_verdict_on_them_alone(tmp_path, count):
    good, bad = right_on(count, count, 30, model="a"), right_on(0, count, 30, model="b")
    found = summary(tmp_path, good, bad)
    (one,) = found.overall
    assert (one.shown, one.shown_here, found.verdict.general) == (False, True, False)
    assert one.low <= one.difference < -0.01 < one.high
    assert " alone, a is best" in found.verdict.sentence
    assert found.verdict.sentence.endswith("holds for other preferences takes at least 6 of them.")


def test_thin_evidence_names_no_winner_and_recommends_no_baseline(tmp_path):
    shard = cell([0], cost_usd=2.0), cell([1], model="n", cost_usd=1.0)
    found = summary(tmp_path, *shard, cell([WRONG], algorithm="random", calls=[])).verdict
    assert (found.tied, found.cheapest) == (["utility, n", "random"], "utility, n")
    assert "is best" not in found.sentence


def test_a_setting_gains_nothing_by_missing_the_hard_preferences(tmp_path):
    whole = preferences(*[[0]] * 10, *[[WRONG]] * 10, model="whole")
    partial = preferences(*[[1]] * 10, *[["provider"]] * 10, model="partial")
    found = summary(tmp_path, whole, partial)
    assert [(e.label, e.preferences) for e in found.leaderboard] == [("whole", 20), ("partial", 10)]
    assert found.overall[0].preferences == 10
    assert found.notes[-1].startswith("Uneven")


def test_settings_with_no_preference_in_common_are_not_compared(tmp_path):
    found = summary(tmp_path, right_on(9, 9, model="a"), right_on(0, 9, first=9, model="b"))
    assert not found.overall
    assert found.verdict.sentence.endswith("with b, so they cannot be compared.")


def test_refusing_is_no_way_to_win(tmp_path):
    refuses = preferences(*[[0, *["model"] * 4]] * 10, model="refuses")
    found = summary(tmp_path, refuses, preferences(*[[0, 0, 0, WRONG, WRONG]] * 10, model="tries"))
    assert (found.verdict.best, found.verdict.tied) == ("tries", [])


def test_a_setting_that_never_picks_neither_leads_nor_ties(tmp_path):
    silent = preferences(*[["model"]] * 8, model="silent")
    found = summary(tmp_path / "two", silent, right_on(0, 8, model="wrong")).verdict
    assert (found.best, found.tied) == ("wrong", [])
    assert found.sentence.endswith("No pick came from silent.")
    assert summary(tmp_path / "one", silent).verdict is None


def test_a_simulated_judge_never_leads_and_a_baseline_is_listed_once(tmp_path):
    baselines = (right_on(0, 9, algorithm="zscore", model=m, calls=[]) for m in "ab")
    models = (right_on(n, 9, model=m) for m, n in (("a", 5), ("b", 4), ("simulated", 9)))
    found = summary(tmp_path, *baselines, *models)
    assert len(found.leaderboard) == 5
    names = [row[0] for row in text.leaderboard_rows(found)[1:]]
    assert names == ["#1 utility, a", "#2 utility, b", "#3 zscore", "#4 utility, simulated"]
    assert "simulated" not in found.verdict.sentence and len(found.overall) == 3


def test_baselines_alone_are_not_called_simulated():
    done = bench(scenarios="flats", algorithms=["zscore", "random"], out="run")
    page = listen_async.report("run").path.read_text("utf-8")
    said = [*done.notes, *listen_async.compare("run", "run").notes, page]
    assert "simulated" not in " ".join(said).lower()


def test_the_first_sweep_fits_one_screen_and_its_report_lists_the_cells():
    assert len(run("bench", "--replicates=1", "--out=run").stdout.splitlines()) <= 20
    assert run("report", "run").stdout.count("\nflats:soft ") == 5


def test_kinds_and_the_ceiling(tmp_path):
    scenarios = [
        replace(SOFT, name="t:0", tags=("dates", "tiers"), ceiling=0.1),
        replace(SOFT, name="t:1", tags=("dates",), ranking=Ranking(((0, 1),), 100)),
    ]
    found = summary(tmp_path, preferences([1], [1], [WRONG]), scenarios=scenarios)
    (entry,) = found.to_dict()["leaderboard"]
    assert text.tag_rows(found, 6)[1:] == [["dates", "50%"], ["tiers", "0%"]]
    assert entry["by_tag"]["dates"]["nar"] == pytest.approx((0.02 + 0.015) / 2)
    assert (entry["ceiling"], entry["rated"]["nar"]) == (0.1, 0.02)
    assert (
        "a NAR of 0.100 against the others, and [utility, m] has 0.020"
        in text.verdict_lines(found)[1]
    )


def test_many_values_of_one_axis_are_compared_with_the_best_alone(tmp_path):
    shard = [right_on(n == 7, 1, temperature=n / 100) for n in range(40)]
    found = summary(tmp_path, *shard).overall
    assert len(found) == 39 and all("temp=0.07" in (one.a, one.b) for one in found)


def test_the_leaderboard_comes_first_and_its_show_command_works():
    done = bench(scenarios="flats", algorithms=["tournament", "random"], out="a run")
    lines = run("report", done.out).stdout.splitlines()
    assert lines[0].split()[:2] == ["setting", "NAR"]
    assert run_json("report", done.out)["leaderboard"] == done.leaderboard
    command = next(line for line in lines if "listen-async show" in line)
    assert "Result: item" in run(*shlex.split(command)[1:]).stdout


def test_false_positives_are_rare_and_a_real_gap_is_found():
    equal, apart = verdicts.steady(0.65, 0.65), verdicts.steady(0.8, 0.5)
    assert (
        verdicts.share(verdicts.any_shown_or_wins, verdicts.own_strengths(4), (12, 5), 100) <= 0.05
    )
    assert verdicts.share(verdicts.second_regresses, equal, (10, 5), 200) <= 0.05
    assert verdicts.share(verdicts.first_beats_second, apart, (40, 3), 50) >= 0.9


def test_the_correction_counts_every_pair_of_settings(tmp_path):
    grid = [{"model": m, "temperature": t} for m in "ab" for t in (0.0, 1.0)]
    found = summary(tmp_path, *(right_on(9 * (n == 0), 9, **axes) for n, axes in enumerate(grid)))
    assert min(one.p_holm for one in found.overall) == pytest.approx(6 * 2 / 2**9, rel=0.08)


def test_a_setting_that_beats_the_leader_where_both_ran_is_not_called_worse(tmp_path):
    found = summary(
        tmp_path,
        preferences(*[[1]] * 9, *[[0]] * 9, model="a"),
        preferences(*[[0]] * 9, model="b") + preferences(*[[WRONG]] * 9, first=18, model="b"),
        preferences(*[[WRONG]] * 9, *[[0]] * 9, first=9, model="c"),
    )
    assert (found.verdict.best, found.verdict.tied) == ("a", ["b"])
