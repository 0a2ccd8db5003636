import json
import re
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import listen_async
from listen_async import report
from listen_async.analysis.metrics import utilities
from listen_async.analysis.report.behaviour import position_bias
from listen_async.analysis.report.charts import Charts, pareto_front
from listen_async.analysis.report.details import Details
from listen_async.errors import BadInput
from listen_async.scenario.load import load_scenarios
from tests.analysis.folders import (
    BEST,
    CHANCE,
    MISS,
    SOFT,
    STRICT,
    cell,
    folder,
    preferences,
    replicate,
)
from tests.shared import SHARED, needs_shared

HOSTILE = '_<script>"$\\frac{$\x1b'


def charts(*runs):
    return {chart.name: chart for chart in Charts(Details(runs)) if chart.panels}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += f" {data}"


def text_of(run):
    return Page(report(run.path).path.read_text("utf-8")).text


def test_curves_carry_the_last_pick_and_score_no_pick_at_chance(tmp_path):
    rounds = {"algorithm": "tournament", "iterations": 4}
    shard = [
        replicate(0, steps=[None, 9, None, 0], **rounds),
        replicate(1, steps=[0, 0, 0, None], failure="model", **rounds),
        replicate(2, steps=[9, 9, 9, 9], failure="provider", **rounds),
        replicate(0, steps=[9, 0], algorithm="rubric"),
        replicate(1, steps=[9, 9, 2], algorithm="rubric"),
        replicate(0, 1, algorithm="zscore"),
        replicate(0, steps=[9, 9], algorithm="random", iterations=2),
    ]
    found = charts(folder(tmp_path, shard))
    (panel,) = found["nar"].panels
    rubric, tournament, zscore, random = panel.traces
    assert tournament.y == pytest.approx((np.array([CHANCE, MISS, MISS, BEST]) + CHANCE) / 2)
    assert tournament.spread[[0, 3]] == pytest.approx([0, CHANCE - BEST])
    assert rubric.y == pytest.approx([MISS, (MISS + BEST) / 2, 0.02, 0.02])
    assert (list(zscore.y), list(random.y)) == ([0.02] * 4, [MISS] * 2)
    assert found["hit_rate"].panels[0].traces[1].y == pytest.approx([0.03, 0.015, 0.015, 0.515])
    assert panel.warning == "Synthetic ranking · 2 of 7 failed"


def test_aus_is_the_mean_utility_of_the_final_picks(tmp_path):
    (found,) = report(folder(tmp_path, cell([7, "model", "provider"])).path).cells
    for name, values in utilities(SOFT).items():
        a, b = values[7], values.mean()
        assert (found[name], found[f"{name}_2se"]) == pytest.approx(((a + b) / 2, abs(a - b)))


def test_steps_and_calls_of_a_replicate_in_two_folders_count_once(tmp_path):
    chose = [{"options": 4, "position": 0}]
    first = replicate(0, steps=[0, 0], weights=[{"a": -10, "b": 5}, {"a": -3}], calls=chose)
    cut = replicate(1, steps=[9, 9], weights=[{"c": 1}] * 2, failure="provider", calls=[])
    again = replicate(1, steps=[1, 1], weights=[{"b": 0.1}, {"a": 0, "b": 0}])
    details = Details(
        [folder(tmp_path / "a", [cut, first]), folder(tmp_path / "b", [first, again])]
    )
    (steps,) = details.steps.values()
    assert steps.picks.tolist() == [[0, 0], [1, 1]]
    assert {k: list(v) for k, v in steps.weights.items()} == {"a": [-0.5, -0.5], "b": [0.75, 0]}
    assert list(details.positions.values()) == [{(4, 0): 1}]


def test_position_bias_is_flat_for_fair_choices_from_lists_of_any_length():
    assert position_bias(
        Counter({(n, p): 1 for n in (2, 3, 13) for p in range(n)})
    ) == pytest.approx(1)
    assert position_bias(Counter({(4, 0): 7})) == pytest.approx([4, 4, 0, 0, 0, 0, 0, 0])


def test_the_pareto_front(tmp_path):
    assert pareto_front([(2, 0.5), (0, 0.5), (3, 0.1), (3, 0.2), (9, 0.1)]) == [(0, 0.5), (3, 0.1)]
    shard = [
        *cell([1, "provider"], model="paid", cost_usd=1.5),
        replicate(0, model="unpriced", cost_usd=None),
        replicate(0, model="simulated"),
    ]
    (panel,) = charts(folder(tmp_path, shard))["cost"].panels
    assert {(x, y) for t in panel.traces for x, y in zip(t.x, t.y, strict=True)} == {(3, 0.02)}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A report with every figure, in which every name that a user chooses is hostile."""
    problem = replace(SOFT.problem, utterance=HOSTILE)
    scenarios = [
        replace(s, name=f"{HOSTILE}:{s.strict}", problem=problem, credit=HOSTILE, tags=(HOSTILE,))
        for s in (SOFT, STRICT)
    ]
    fields = {"model": "simulated", "algorithm": HOSTILE, "cost_usd": 0.1, "seconds": 1.0}
    fields |= {"weights": [{HOSTILE: 1, "東京": 1}] * 2, "error": HOSTILE}
    fields |= {"calls": [{"latency_s": 0.5, "options": 3, "position": 1}]}
    shard = [
        replicate(
            n,
            steps=[9, n + told],
            scenario=scenario.name,
            utterance=told,
            failure=None if n else "model",
            **fields,
        )
        for scenario in scenarios
        for told in (True, False)
        for n in range(4)
    ]
    path = tmp_path_factory.mktemp("run #1")
    folder(path, shard, scenarios=scenarios)
    return report([path])


@pytest.mark.parametrize(("preferences", "drawn"), [(2, True), (16, False)])
def test_strictness_is_drawn_only_where_its_labels_fit(tmp_path, preferences, drawn):
    scenarios = [replace(SOFT, name=f"t:{n}", strict=bool(n % 2)) for n in range(preferences)]
    folder(tmp_path, [replicate(0, scenario=s.name) for s in scenarios], scenarios=scenarios)
    report([tmp_path])
    assert (tmp_path / "report-figures/strictness.svg").exists() == drawn


def test_every_figure_is_written_and_says_what_it_rests_on(full):
    files = sorted((full.path.parent / "report-figures").iterdir())
    names = (
        "ablation aus aus_paper cost hit_rate latency nar overall position strictness time weights"
    )
    assert [f.name for f in files] == [f"{n}.{k}" for n in names.split() for k in ("pdf", "svg")]
    for pdf, svg in zip(files[::2], files[1::2], strict=True):
        assert pdf.read_bytes().startswith(b"%PDF")
        text = "".join(ElementTree.parse(svg).getroot().itertext())
        assert re.search(r"Simulated judge · Synthetic ranking · \d+ of \d+ failed", text)
        assert HOSTILE[:-1] in text or svg.stem == "position"
    assert "東京" in text


def test_the_page_is_self_contained_and_text_stays_text(full):
    found = Page(full.path.read_text(encoding="utf-8"))
    assert not found.tags & {"script", "link", "img", "iframe"}
    assert f"Data: {HOSTILE}" in found.text
    files = [link for link in found.links if not link.startswith("#")]
    assert len(files) == 24 and all((full.path.parent / link).is_file() for link in files)
    assert found.text.index("cannot be told from it") < found.text.index("NAR at each iteration")


def test_the_result_is_plain_json(full):
    result = json.loads(json.dumps(full.to_dict(), allow_nan=False))
    assert result["path"].endswith("report.html")
    assert [(cell["n"], cell["failed"]) for cell in result["cells"]] == [(3, 1)] * 4
    assert [one["axis"] for one in result["comparisons"]] == ["utterance"] * 2
    assert result["comparisons"][0]["sentence"].endswith("simulated; synthetic).")


def test_runs_with_nothing_to_score(tmp_path):
    unranked = replace(SOFT, ranking=None)
    shards = {
        "No results yet": [],
        "it broke": cell(["provider"], error="it broke"),
        "100% row 3": cell([3]),
    }
    out = tmp_path / "out/report-figures"
    out.mkdir(parents=True)
    for number, (words, shard) in enumerate(shards.items()):
        (out / "nar.svg").write_text("stale")
        made = folder(tmp_path / str(number), shard, scenarios=[unranked])
        assert words in Page(report([made.path], out=out.parent).path.read_text("utf-8")).text
        assert not list(out.iterdir())


def test_an_unfinished_run_says_how_much_is_done(tmp_path):
    shard = cell([0, 0])
    name = shard[0]["results"][0]["cell"]
    assert "Unfinished" not in text_of(folder(tmp_path / "a", shard, asked={name: 2}))
    unfinished = folder(tmp_path / "b", shard, asked={name: 5, "not begun": 5})
    assert "Unfinished: b has 2 of 10 replicates" in text_of(unfinished)


def test_a_page_of_many_preferences_stays_small(tmp_path):
    rows = [[n % 5] for n in range(120)]
    shard = [r for m in "abcdef" for r in preferences(*rows, model=m, iterations=25, cost_usd=1.0)]
    html = report(folder(tmp_path, shard).path).path.read_text("utf-8")
    assert len(html) < 3e6 and "the first 24 of 720 panels" in html
    assert (tmp_path / "report-figures/nar.svg").read_text("utf-8").count(">t:119<") == 6


@needs_shared
def test_published_results_stand_beside_ours_for_the_papers_scenarios_only(tmp_path):
    (real,) = load_scenarios(f"{SHARED}/paper/configs/headphones.yml:MAIN")

    def text(name, scenario=real, **axes):
        shard = cell([66], scenario=real.name, algorithm="tournament", **axes)
        return text_of(folder(tmp_path / name, shard, scenarios=[scenario]))

    assert "tournament 1 0 0.604 0.076 0.219" in text("same", utterance=True)
    assert "published" not in text("ablation", utterance=False)
    assert "published" not in text("namesake", replace(SOFT, name=real.name))


def test_bad_input_is_named(tmp_path):
    with pytest.raises(BadInput, match="at least one"):
        report([])
    with pytest.raises(BadInput, match="not a run folder"):
        report([tmp_path])
    assert not list(tmp_path.iterdir())
    folder(tmp_path)
    with pytest.raises(BadInput, match="Cannot write"):
        report([tmp_path], out=tmp_path / "run.json/x.html")


def test_the_shards_of_a_real_sweep_pool_to_the_whole(tmp_path):
    sweep = {"scenarios": ["flats:strict"], "replicates": 8, "iterations": [5]}
    whole = listen_async.bench(**sweep, out=tmp_path / "whole")
    parts = [listen_async.bench(**sweep, shard=f"{n}/2", out=tmp_path / str(n)) for n in (1, 2)]
    alone, pooled = report(whole.out), report([part.out for part in parts])
    assert (pooled.comparisons, pooled.unfinished) == (alone.comparisons, [])
    for key in ("cell", "n", "nar", "nar_2se", "aus", "calls"):
        assert [one[key] for one in pooled.cells] == [one[key] for one in alone.cells]
    for reported, closing in zip(alone.cells, whole.cells, strict=True):
        assert reported.items() >= closing.items()
    with pytest.raises(BadInput, match="seed"):
        report([whole.out, listen_async.bench(**sweep, seed=1, out=tmp_path / "other").out])
