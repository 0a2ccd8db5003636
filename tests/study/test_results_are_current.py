"""A folder never returns rows that the command as given would not produce."""

from functools import partial
from pathlib import Path

import pytest

import listen_async
from listen_async import BadInput, Model, Reply
from listen_async.algorithms import Outcome
from tests.provider import Provider
from tests.running import bench, flags, picks, rows, run

ONE_CALL = {"algorithms": "utility", "iterations": 1}
REPLAY = {"models": "custom/judge", "replay": "r.jsonl"}


def empty_the_recording():
    Path("r.jsonl").write_text(Path("r.jsonl").read_text().splitlines()[0] + "\n")


@pytest.mark.parametrize("out", [None, "replayed"])
def test_a_replay_always_plays_its_recording(provider, out):
    bench(provider, record="r.jsonl")
    assert [bench(**REPLAY, out=out).cached_calls for _ in range(2)] == [6, 6]
    empty_the_recording()
    missed = bench(**REPLAY, out=out)
    assert missed.pending == 2 and missed.cells == []


def test_a_replay_spares_the_rows_of_a_live_model(provider):
    bench(provider, out="live")
    before = picks("live")
    listen_async.export_cache("r.jsonl")
    assert picks(bench(**REPLAY, out="live").out) == before
    empty_the_recording()
    assert not bench(**REPLAY, out="live").complete and picks("live") == before


def test_figures_say_when_they_include_an_earlier_command():
    notes = [" ".join(bench(batch_size=size, out="same").notes) for size in (4, 4, 8)]
    assert ["include 1 cell that earlier" in said for said in notes] == [False, False, True]


@pytest.mark.parametrize("edited", ["mine.py", "helper.py"])
def test_an_edited_algorithm_runs_as_it_is_now(edited):
    Path("helper.py").write_text("ROW = 1\n")
    Path("mine.py").write_text(
        "from helper import ROW\nfrom listen_async.algorithms import Outcome\n"
        "def mine(task, dice):\n    return Outcome([ROW * 1])\n"
    )
    command = flags(None, algorithm="mine:mine", replicates=1)
    run(*command)
    Path(edited).write_text(Path(edited).read_text().replace(" 1", " 20"))
    run(*command)
    assert sorted(row["item"] for out in Path("runs").iterdir() for row in rows(out)) == [1, 20]


def test_a_named_folder_refuses_an_edited_algorithm():
    source = "from listen_async.algorithms import Outcome\n"
    source += "def mine(task, dice):\n    return Outcome([%d])\n"
    for row, status in (1, 0), (20, 2):
        Path("mine.py").write_text(source % row)
        done = run(*flags(None, algorithm="mine:mine", out="run"), status=status)
    assert "another source of algorithm mine" in done.stderr


def test_an_automatic_folder_has_no_more_replicates_than_were_asked_for():
    done = [bench(replicates=n, out=None) for n in (4, 2, 6, 2)]
    assert [one.cells[0]["n"] for one in done] == [4, 2, 6, 2]
    assert [one.calls for one in done] == [12, 6, 6, 0]


def test_another_cache_fills_although_the_sweep_was_run_before(provider):
    bench(provider, out=None)
    assert bench(provider, out=None, cache="mine.db").calls == 6


@pytest.mark.parametrize("out", [None, "run"])
def test_rerunning_neither_improves_a_score_nor_lowers_a_cost(provider, out):
    provider.script = lambda request, n: "I would rather not." if n % 5 else None
    options = {**ONE_CALL, "replicates": 20, "price": (1, 1), "out": out}
    first = bench(provider, **options)
    again, elsewhere = bench(provider, **options), bench(provider, **options | {"out": "new"})
    assert 0 < first.failed == again.failed == elsewhere.failed and not again.complete
    assert again.calls == elsewhere.calls == 0
    for name in "nar", "hit_rate", "failed", "cost_usd":
        assert (
            first.cells[0][name] == again.cells[0][name] == pytest.approx(elsewhere.cells[0][name])
        )
    assert first.cells[0]["cost_usd"] == pytest.approx(first.cost_usd)


def test_select_asks_again_where_the_model_gave_nothing_usable(provider):
    provider.script = lambda request, n: "No." if n < 3 else None
    given = {"model": "custom/judge", "base_url": provider.url, "algorithm": "full-batch"}
    table = [{"rent": 1}, {"rent": 2}]
    with pytest.raises(listen_async.ListenError, match="No usable reply"):
        listen_async.select(table, "Cheap", **given)
    assert listen_async.select(table, "Cheap", **given).calls == 1


def test_seconds_include_failed_attempts():
    with Provider(latency=0.2) as provider:
        provider.script = lambda request, n: "5xx" if n == 0 else None
        done = bench(provider, **ONE_CALL, replicates=1)
    assert rows(done.out)[0]["seconds"] >= 0.4 > 0.2 <= rows(done.out, "calls")[0]["latency_s"]


@pytest.mark.parametrize("out", [None, "run", "new"])
def test_a_given_price_holds_for_replies_that_are_stored(provider, out):
    bench(provider, price=(1, 1), out=out and "run")
    tokens = provider.ledger.input + provider.ledger.output
    done = bench(provider, price=(30, 30), out=out)
    assert done.calls == 0 and done.cells[0]["cost_usd"] == pytest.approx(tokens * 30e-6)
    assert sum(row["cost_usd"] for row in rows(done.out, "calls")) == pytest.approx(tokens * 30e-6)


def test_functions_that_differ_only_in_an_object_share_nothing():
    def answering(answers):
        async def judge(prompt):
            return Reply(answers[0])

        return judge

    first, second = (bench(models=answering([label]), out=None) for label in "AB")
    assert first.out != second.out and not Path("user-cache").exists()
    positions = [{row["position"] for row in rows(one.out, "calls")} for one in (first, second)]
    assert positions == [{0}, {1}]
    named = Model("mine", function=answering(["A"]))
    assert [bench(models=named).calls for _ in range(2)] == [6, 0]


def fixed(task, dice, row):
    return Outcome([row])


def test_two_partials_of_one_algorithm_are_two_algorithms():
    done = bench(algorithms=[partial(fixed, row=3), partial(fixed, row=4)], replicates=1)
    assert {(r["algorithm"], r["item"]) for r in rows(done.out)} == {
        ("fixed(row=3)", 3),
        ("fixed(row=4)", 4),
    }


def test_two_models_of_one_name_need_labels(provider):
    entry = '[[models]]\nname = "custom/m"\nbase_url = "%s"\n%s\n'
    with Provider() as other:
        Path("s.toml").write_text(entry % (provider.url, "") + entry % (other.url, ""))
        for chosen in {}, {"models": "custom/m"}:
            with pytest.raises(BadInput, match=r"twice.*label"):
                bench(sweep="s.toml", **chosen)
        Path("s.toml").write_text(entry % (provider.url, "") + entry % (other.url, 'label = "q4"'))
        done = bench(sweep="s.toml", record="r.jsonl")
    assert sorted(cell["model"] for cell in done.cells) == ["custom/m", "q4"]
    assert len(provider.requests) == len(other.requests) == 6
    assert len(Path("r.jsonl").read_text().splitlines()) == 13


@pytest.mark.parametrize(
    "words",
    [
        "bench --replicates 2 --replicates=3",
        "bench --structured --no-structured",
        "select t.csv cheap --model a/b --model a/c",
        "select t.csv cheap --temperature 0 --temperature 1",
        "report run --out a.html --out b.html",
        "cache stats --cache a --cache b",
    ],
)
def test_a_flag_that_takes_one_value_refuses_two(words):
    assert "takes one value" in run(*words.split(), status=2).stderr


def test_a_flag_may_repeat_its_value():
    run(*flags(None, replicates=1), "--replicates", "1")
