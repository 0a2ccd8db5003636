import subprocess
import sys
from pathlib import Path

import pytest

import listen_async
from listen_async import BadInput, Model, Reply
from listen_async.algorithms import Choice, Outcome, ask_one
from listen_async.study.transcript import transcript
from tests.provider import Provider
from tests.running import COMMAND, assert_folders_agree, bench, flags, picks, rows
from tests.shared import SHARED, needs_shared


def duel(task, dice):
    winner = yield from ask_one(Choice(task, 1, dice.batches(len(task.table), 2, 1)[0]))
    return Outcome([winner])


def answering(label):
    async def judge(prompt):
        return Reply(f"FINAL {label}", input_tokens=1000, output_tokens=0)

    return judge


async def test_the_async_form_and_the_tables_of_a_result():
    done = await listen_async.bench_async(scenarios="flats", replicates=2, iterations=3, out="out")
    assert done.complete and len(done.summary) == 10 and len(done.results) == 20
    assert len(done.replies) == done.calls and "Simulated" in done._repr_html_()
    assert_folders_agree("out")


def test_your_own_algorithm_and_model_get_the_cache_limits_and_shards():
    options = {"algorithms": duel, "price": (1, 1), "rpm": 60_000, "replicates": 3}
    first = bench(models=Model("mine", function=answering("A")), **options)
    assert (first.calls, first.cost_usd) == (3, pytest.approx(0.003))
    assert {(row["algorithm"], row["position"]) for row in rows(first.out, "calls")} == {
        ("duel", 0)
    }
    assert bench(models=Model("mine", function=answering("A")), **options).calls == 0
    assert bench(models=Model("mine", function=answering("B")), **options).calls == 3


def test_an_algorithm_that_picks_no_row_of_the_table_is_stopped():
    with pytest.raises(TypeError, match="rows from 0 to 99"):
        bench(algorithms=lambda task, dice: Outcome([100]))


def test_every_axis_makes_cells_only_for_the_algorithms_that_heed_it():
    axes = {"iterations": [3, 4], "batch_size": [2, 4], "layout": ["table", "records"]}
    done = bench(algorithms=["tournament", "utility", "random", "zscore"], replicates=1, **axes)
    names = [cell["algorithm"] for cell in done.cells]
    assert [names.count(name) for name in ("tournament", "utility", "random", "zscore")] == [
        *(8, 4, 2, 1)
    ]


def test_a_sweep_file_holds_each_models_endpoint_and_options_override_it(provider):
    with Provider() as other:
        Path("study.toml").write_text(f"""
            scenarios = ["flats:soft"]
            algorithms = ["utility"]
            iterations = 2
            replicates = 9
            [[models]]
            name = "custom/a"
            base_url = "{provider.url}"
            max_tokens = 700
            [[models]]
            name = "custom/b"
            base_url = "{other.url}"
        """)
        assert listen_async.bench("study.toml", replicates=3).complete
        assert (len(provider.requests), len(other.requests)) == (6, 6)
        assert provider.requests[0].body["max_tokens"] == 700
        assert listen_async.bench("study.toml", models="custom/b", replicates=4).calls == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replicats = 3", "Did you mean 'replicates'"),
        ('[[models]]\nname = "custom/a"\nrmp = 5', "Did you mean 'rpm'"),
        ('algorithms = ["tornament"]', "Did you mean 'tournament'"),
        ("iterations = []", "empty"),
        ("replicates = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_sweep_file_is_named(text, message):
    Path("study.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        listen_async.bench("study.toml")


@needs_shared
def test_the_papers_protocol(provider, monkeypatch):
    monkeypatch.setenv("LISTEN_PAPER_DIR", str(SHARED / "paper"))
    model = Model("custom/judge", base_url=provider.url)
    done = listen_async.bench("paper", models=model, replicates=1, iterations=3)
    assert done.complete and len(done.cells) == 5 * (3 * 2 + 2)
    assert {(r.body["temperature"], r.body["top_p"]) for r in provider.requests} == {(0.2, 0.95)}


def test_a_table_that_exceeds_the_context_is_refused_for_full_batch():
    with pytest.raises(BadInput, match=r"full-batch on rosters:soft.*context of 8,000"):
        bench(scenarios="rosters:soft", algorithms="full-batch", context=8000)


@pytest.mark.parametrize("algorithm", ["utility", "tournament"])
def test_a_replicate_is_read_back_with_the_prompts_that_were_sent(provider, algorithm):
    provider.script = lambda request, n: "Hm." if n == 1 else None
    done = bench(provider, algorithms=algorithm, replicates=1, concurrency=1)
    found = transcript(done.out, 0)
    assert [call["prompt"] for call in found["calls"]] == [r.prompt for r in provider.requests]
    assert found["steps"][-1]["item"] == found["result"]["item"]


def test_the_command_line_and_the_api_give_the_same_rows_and_import_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        *flags(None, replicates=2, out="a"),
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert picks("a") == picks(bench().out)
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "numpy" in names and not names & {"pandas", "matplotlib", "aiohttp", "genai_prices"}


def test_a_dry_run_of_many_preferences_has_one_line_for_each_setting():
    options = {"scenarios": "suite:plans", "models": "custom/any", "price": (1, 1), "dry_run": True}
    (line,) = (line for line in repr(bench(**options)).splitlines() if "tournament" in line)
    assert line.split()[:4] == ["all", "16", "tournament", "96"]


@pytest.mark.parametrize(("name", "label"), [("simulated", "large"), ("custom/x", "simulated")])
def test_a_label_cannot_hide_or_feign_the_simulated_judge(provider, name, label):
    with pytest.raises(BadInput, match="cannot have the label"):
        bench(provider, models=Model(name, label=label))


@pytest.mark.parametrize("pick", [1.5, "a", -1, 100])
def test_a_pick_that_is_no_row_names_the_algorithm(pick):
    def wayward(task, dice):
        yield from ()
        return Outcome([pick])

    with pytest.raises(TypeError, match="wayward must return"):
        bench(algorithms=wayward)


def test_a_result_stands_for_its_folder():
    done = bench()
    assert listen_async.report(done).path.parent == done.out
    assert not listen_async.compare(done, done).regressed
