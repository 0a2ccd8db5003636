import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import listen_async
from listen_async import BadInput, compare, report
from listen_async.scenario.scenario import Ranking
from tests.analysis.folders import SOFT, WRONG, cell, folder, preferences
from tests.running import run, run_json


def compared(base, new, scenarios=(), **options):
    made = folder(Path("base"), base), folder(Path("new"), new, scenarios=scenarios)
    return compare(*(one.path for one in made), **options)


def saved(shard):
    return report(folder(Path("run"), shard).path).to_dict()


@pytest.mark.parametrize(
    ("base", "new", "reason"),
    [
        (cell([0] * 8), cell([WRONG] * 8), "NAR rose from 0.010 to 0.520"),
        (cell([0] * 8), cell([1] * 8), "NAR rose from 0.010 to 0.020"),
        (preferences(*[[0]] * 8), preferences(*[[1]] * 8), "NAR rose from 0.010 to 0.020"),
        (preferences(*[[0] * 3] * 3), preferences(*[[WRONG] * 3] * 3), "NAR rose"),
        (preferences([0] * 9, [WRONG] * 9), preferences([WRONG] * 9, [0] * 9), "higher on t:0"),
        (cell([0] * 4), cell([0, 0, 0, "model"]), "1 of 4 replicates failed, up from 0 of 4"),
        (cell([0] * 4), cell([0, 0, 0, "provider"]), "1 of 4 replicates failed"),
        (preferences([0], [0]), preferences([0]), r"Missing .*t:1, utility"),
        (cell([0]) + cell([0], model="n"), cell([0]), r"Missing .*utility, n"),
        (cell([0]), [], "Missing"),
        (cell([0]), cell([0], model="n", temperature=1.0), "vary in model, temperature"),
        (cell([0]) + cell([0], model="n"), cell([0], model="o"), "No cell matches"),
    ],
)
def test_what_fails(base, new, reason):
    result = compared(base, new)
    assert result.regressed and re.search(reason, " ".join(result.reasons))


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (cell([0, WRONG, "model"]), cell([0, WRONG, "model"])),
        (cell([0, WRONG] * 10), cell([WRONG, 0] * 9 + [WRONG] * 2)),
        (cell([WRONG] * 8), cell([0] * 8)),
        (cell([0, "model"]), cell([0, "model"] * 3)),
        (preferences([0]), preferences([0], [WRONG] * 9)),
        (preferences([0] * 12, *[[WRONG] * 12] * 9), preferences([WRONG] * 12, *[[0] * 12] * 9)),
    ],
    ids=["same", "noise", "better", "more replicates", "more cells", "better on the whole"],
)
def test_what_passes(base, new):
    assert not compared(base, new).regressed


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"model": "n"}, "m → n, utility"),
        ({"template": "mine"}, "template=default → template=mine, utility"),
        ({"algorithm": "tournament", "batch_size": 8}, "utility → tournament"),
        ({"top_p": 0.5}, "default top_p → top_p=0.5, utility"),
    ],
)
def test_cells_match_across_one_change(change, label):
    same = cell([1], algorithm="zscore", calls=[])
    new = cell([WRONG] * 8, **{"template": "default"} | change)
    result = compared(cell([0] * 8, template="default") + same, new + same)
    assert not result.missing
    (reason,) = result.reasons
    assert reason.startswith(f"{label}: NAR rose")


def test_thresholds_tighten_and_loosen():
    slight = cell([0, 0], cost_usd=1.0), cell([0, 2, 0, 0], cost_usd=1.1)
    assert "too few to show any loss" in compared(*slight).notes[0]
    for option, strict, lax in (("nar", 0.004, 0.005), ("cost", 9, 10)):
        assert compared(*slight, **{f"max_{option}_increase": strict}).regressed
        assert not compared(*slight, **{f"max_{option}_increase": lax}).regressed
    assert not compared(cell([0] * 8), cell([WRONG] * 8), max_nar_increase=0.6).regressed
    failing = cell([0] * 4), cell([0, 0, 0, "provider"])
    assert compared(*failing, max_failed_increase=24).regressed
    assert not compared(*failing, max_failed_increase=25).regressed
    assert compared(cell([0]), cell([0], cost_usd=0.1), max_cost_increase=500).regressed
    with pytest.raises(BadInput, match="unknown in NEW"):
        compared(cell([0]), cell([0], cost_usd=None), max_cost_increase=5)
    for wrong in (-1, float("nan"), "1"):
        with pytest.raises(BadInput, match="--max-nar-increase must be"):
            compared(*slight, max_nar_increase=wrong)


def test_an_unfinished_run_fails():
    shard = cell([0])
    folder(Path("new"), shard, asked={shard[0]["results"][0]["cell"]: 3})
    result = compare(folder(Path("base"), shard).path, "new")
    (reason,) = result.reasons
    assert reason.startswith("The new run is unfinished, with 2 replicates still to do.")
    assert f"Regressed. {reason}" in run("compare", "base", "new", status=1).stdout


def test_a_changed_or_lost_ranking_is_not_passed_over():
    other = replace(SOFT, ranking=Ranking(((5,),), 100))
    assert "ranking changed for flats:soft" in compared(cell([0]), cell([5]), [other]).notes[0]
    assert compared(cell([0]), cell([0]), [replace(SOFT, ranking=None)]).regressed


def test_a_baseline_with_no_score_is_not_passed_over():
    assert "baseline has no score" in compared(cell(["provider"]), cell([WRONG])).notes[0]


def test_changed_picks_are_listed_worst_first_and_markdown_keeps_text_as_text():
    name = "a|b <img> [x](http://y) @all\n# z"
    result = compared(cell([1, 0, 0], model=name), cell([0, "model", 0]), markdown="out/pr.md")
    assert [(c["replicate"], c["base_item"], c["new_item"]) for c in result.changes] == [
        (1, 0, None),
        (0, 1, 0),
    ]
    text = Path("out/pr.md").read_text("utf-8")
    assert text.startswith("### listen-async: Regressed\n\n- ") and "2 picks changed" in text
    assert "a\\|b \\<img\\> \\[x\\]" in text and "no usable answer" in text
    assert not re.search(r"@all|http://|^# z", text, re.MULTILINE)


def test_markdown_fits_a_comment_however_much_changed():
    assert len(compared(cell([0] * 3000), cell([1] * 3000)).markdown) < 10_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_report_stands_for_its_folder(encoding):
    data = saved(preferences([0, "model", 1], [0] * 8, temperature=0.0))
    Path("base.json").write_text(json.dumps(data, indent=1), encoding)
    folder(Path("new"), preferences([1, 0, 1], [WRONG] * 8, temperature=0.0))
    result = compare("base.json", "new")
    assert result.regressed and result == compare("run", "new")


def test_a_baseline_of_format_1_still_opens():
    stored = Path(__file__).with_name("baseline-1.json")
    result = compare(stored, folder(Path("new"), cell([0, "model", 1], cost_usd=0.5)).path)
    assert (result.regressed, result.changes, len(result.settings)) == (False, [], 1)


def test_a_bad_baseline_is_named_with_its_line():
    text = json.dumps(saved(cell([0])) | {"leaderboard": []}, indent=1)

    def line(of):
        return text[: text.index(of)].count("\n") + 1

    for spoilt, message in {
        "": "line 1: it is empty",
        "[]": "line 1: the file should be an object",
        '{"error": "no key"}': r"that wrote it failed \(no key\)",
        text.replace('"n": 1', "<<<<<<< HEAD"): "line {}: it is not valid".format(line('"n"')),
        text.replace('"n": 1', '"n": "one"'): r"line {}: cells\[0\].n should".format(line('"n"')),
        text.replace('"n": 1,', ""): r"cells\[0\] has no 'n'",
        '{"cells": []}': "it has no picks",
        text.replace('"picks"', '"x"'): "from release 0.1.*Its run folder still opens",
        text.replace('"format": 1', '"format": 9'): "newer than this release",
    }.items():
        Path("base.json").write_text(spoilt)
        with pytest.raises(BadInput, match=rf"base\.json.*{message}"):
            compare("base.json", "run")
    with pytest.raises(BadInput, match="Cannot read"):
        compare("absent.json", "run")
    with pytest.raises(BadInput, match="would overwrite"):
        compare("base.json", "run", markdown="base.json")


def test_any_wrong_value_in_a_baseline_is_refused_or_harmless():
    data = saved(cell([0, 1], temperature=0.5, iterations=2))
    text = json.dumps(
        {key: data[key] for key in ("cells", "unfinished", "format", "scenarios", "picks")}
    )
    values = [found.span() for found in re.finditer(r'(?<=[ \[])("[^"]*"(?!:)|[\d.]+|null)', text)]

    @settings(max_examples=200)
    @given(
        st.sampled_from(values),
        st.sampled_from(['"x"', "null", "-1", "0", "[]", "{}", "NaN", "1e99"]),
    )
    def check(span, value):
        Path("base.json").write_text(text[: span[0]] + value + text[span[1] :])
        try:
            assert compare("base.json", "run").markdown
        except BadInput as error:
            assert "base.json" in str(error)

    check()


def test_the_command():
    folder(Path("base"), cell([0] * 8))
    folder(Path("new"), cell([WRONG] * 8))
    Path("base.json").write_text(run("report", "base", "--json").stdout)
    assert "Regressed. utility: NAR rose" in run("compare", "base.json", "new", status=1).stdout
    assert run_json("compare", "new", "base", "--max-cost-increase", "5%")["regressed"] is False
    assert "not a run folder" in run("compare", "base", ".", status=2).stderr


def test_a_gain_on_one_preference_or_a_loss_that_chance_explains_among_many_passes():
    steady = [[0, WRONG] * 4] * 19
    swapped = [[WRONG, 0] * 4] * 19
    assert not compared(
        preferences([WRONG] * 12, *steady), preferences([0] * 12, *swapped)
    ).regressed
    assert not compared(preferences([0] * 6, *steady), preferences([WRONG] * 6, *swapped)).regressed


def test_runs_that_share_no_replicate_number_are_still_tested():
    assert compared(cell([0] * 16)[:8], cell([WRONG] * 16)[8:]).regressed


def test_older_cells_in_a_folder_do_not_hide_a_changed_setting():
    options = {"scenarios": "flats", "algorithms": "tournament", "replicates": 4}
    for out in "base", "new":
        listen_async.bench(**options, out=out)
    listen_async.bench(**options, iterations=3, out="new")
    (setting,) = listen_async.compare("base", "new").settings
    assert setting["setting"].startswith("T=25 → T=3")
    listen_async.bench(**options, iterations=[3, 25], out="new")
    assert "→" not in listen_async.compare("base", "new").settings[0]["setting"]
