import json
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from aiohttp import web

import listen_async
from listen_async import BadInput
from listen_async.store import folder, writer
from tests.provider import Provider
from tests.running import COMMAND, assert_folders_agree, bench, flags, picks, rows, run, run_json


def start(words):
    return subprocess.Popen(
        [*COMMAND, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # in case of `nohup`
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("extra", [[], ["--no-cache"], ["--workers=2"]])
def test_kills_at_random_moments_lose_nothing(provider, extra):
    clean = bench(provider, replicates=100, cache=False)
    provider.reset()
    provider.latency = 0.02
    words = [*flags(provider, replicates=100, concurrency=4, out="out"), *extra]
    dice, allowed = random.Random(len(str(extra))), 0
    for replies in (0, dice.randrange(20, 120), dice.randrange(150, 280)):
        process = start(words)
        wait_for(lambda: provider.ledger.replies >= replies)  # noqa: B023
        time.sleep(dice.random() * (0.05 if replies else 0.6))
        process.kill()
        killed = time.monotonic()
        process.communicate()
        allowed += 4 + sum(request.time > killed - 1 for request in provider.requests)
    run(*words)
    assert picks("out") == picks(clean.out)
    assert provider.ledger.replies <= 300 + allowed and provider.ledger.replies < 550


@pytest.mark.parametrize("cut", range(3))
def test_a_crash_between_the_files_of_a_shard_leaves_none_of_it(cut, monkeypatch):
    bench(replicates=2, out="out")
    publish, published = writer.publish, []

    def crash(draft, path):
        if len(published) == cut:
            raise SystemError
        published.append(publish(draft, path))

    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(writer, "publish", crash)
        bench(replicates=5, out="out")
    assert len(rows("out")) == 2
    bench(replicates=5, out="out")
    assert picks("out") == picks(bench(replicates=5).out)


@pytest.mark.parametrize("extra", [[], ["--workers=2"]])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_keeps_the_work_and_says_how_to_resume(provider, stop, extra):
    provider.script = lambda request, n: "hang" if n >= 60 else None
    words = [*flags(provider, replicates=60, concurrency=4, out="out"), *extra]
    process = start(words)
    wait_for(lambda: provider.received >= 64)
    process.send_signal(stop)
    _, said = process.communicate(timeout=60)
    assert process.returncode == 130 and "listen-async bench --scenario=flats:soft" in said
    assert "Traceback" not in said and rows("out")
    assert_folders_agree("out")
    provider.script = None
    assert run_json(*words)["calls"] == 180 - 60


@pytest.mark.parametrize("extra", [[], ["--workers=2"]])
def test_a_second_interrupt_tells_of_the_calls_that_it_drops(provider, extra):
    provider.script = lambda request, n: "hang"
    process = start([*flags(provider, replicates=9, concurrency=4, price="1,1", budget=9), *extra])
    wait_for(lambda: provider.received >= 4)
    for _ in range(2):
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
    assert "more is unconfirmed" in process.communicate(timeout=60)[1]


def test_the_same_command_resumes_and_the_summary_covers_the_whole_run(provider):
    first = bench(provider, replicates=3, out=None, cache=False)
    more = bench(provider, replicates=5, out=None, cache=False)
    assert more.out == first.out and (more.calls, more.cells[0]["n"]) == (6, 5)
    shards = sorted(more.out.rglob("*.parquet"))
    again = bench(provider, replicates=5, out=None, cache=False)
    assert again.calls == 0 and again.cells == more.cells
    assert sorted(more.out.rglob("*.parquet")) == shards


def test_models_scenarios_and_temperatures_extend_a_run(provider):
    bench(provider, out="out", temperature=0)
    assert bench(provider, out="out", temperature=[0, 1]).calls == 6
    assert bench(provider, out="out", temperature=0, scenarios="flats").calls == 6
    done = bench(provider, out="out", models="custom/other")
    assert (done.calls, len(done.cells)) == (6, 4)


SCENARIO = 'table = "t.csv"\npersona = "Agent"\n[preferences.p]\ntext = "Cheap."\nranking = [0]'


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("t.csv", "5", "6", "table for scenario s:p"),
        ("s.toml", "Cheap", "Dear", "utterance"),
        ("s.toml", "[0]", "[1]", "ranking"),
        ("s.toml", "Agent", "Friend", "prompt"),
        ("own.toml", "Pick", "Choose", "template own"),
    ],
)
def test_an_edit_that_alters_the_meaning_is_refused(provider, file, old, new, named):
    Path("s.toml").write_text(SCENARIO)
    Path("t.csv").write_text("name,price\nx,3\ny,5\n")
    Path("own.toml").write_text('choice = "Pick: $items $format"')
    options = {"scenarios": "s.toml", "templates": "own.toml", "out": "out"}
    bench(provider, **options)
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(BadInput, match=named):
        bench(provider, **options)


def test_an_option_that_alters_the_meaning_is_refused(provider):
    bench(provider, out="out")
    before = picks("out")
    for name, value in {"seed": 1, "temperature": 0.5, "top_p": 0.5, "max_tokens": 99}.items():
        with pytest.raises(BadInput, match=f"another {name}.*now {value}"):
            bench(provider, out="out", **{name: value})
    with Provider() as other, pytest.raises(BadInput, match="endpoint"):
        bench(other, out="out")
    assert picks("out") == before and len(provider.requests) == 6


def test_a_mistyped_address_can_be_put_right(provider):
    options = {"algorithms": ["tournament", "random"], "out": "out"}
    assert not bench(provider, base_url=f"{provider.url}/wrong", **options).complete
    assert bench(provider, **options).complete


def test_a_second_command_on_one_folder_is_refused():
    with folder.locked(Path("out")):
        assert "Another command" in run(*flags(None, out="out"), status=2).stderr


@pytest.mark.parametrize("kind", ["results", "steps", "calls"])
@pytest.mark.parametrize("damage", ["truncated", "flipped", "gone"])
def test_a_damaged_shard_is_named_and_only_its_replicates_are_redone(kind, damage):
    bench(replicates=2, out="out")
    whole = bench(replicates=5, out="out")
    before, shard = picks("out"), Path("out", kind, "part-00001.parquet")
    data = bytearray(shard.read_bytes())
    data[35] ^= 0xFF
    shard.write_bytes(data[:100] if damage == "truncated" else data)
    if damage == "gone":
        shard.unlink()
    mended = bench(replicates=5, out="out")
    assert mended.calls == 6 and picks("out") == before and mended.cells == whole.cells
    assert any(str(shard) in note for note in mended.notes) != (
        (kind, damage) == ("results", "gone")
    )


@pytest.mark.parametrize("live", [False, True])
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(provider, live):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    model = provider if live else None
    bench(model, out="out", iterations=25)
    words = flags(model, out="out", iterations=25, replicates=60 if live else 2000)
    assert "Cannot" in run(*words, status=1, preexec_fn=limit).stderr
    assert len(rows("out")) >= 2
    run(*words)
    assert_folders_agree("out")


def test_a_long_run_leaves_few_shards(monkeypatch):
    batches = {kind: t.to_batches()[0] for done in [bench()] for kind, t in [
        ("results", done.results), ("steps", done.steps), ("calls", done.replies)]}  # fmt: skip
    for kind in batches:
        Path("out", kind).mkdir(parents=True)
    now = 0
    monkeypatch.setattr(writer, "monotonic", lambda: now)
    shards = writer.ShardWriter(Path("out"))
    for now in range(0, 86_400, 60):  # noqa: B007
        shards.add(batches)
    shards.close()
    assert len(list(Path("out/results").iterdir())) < 40 and len(rows("out")) == 2 * 1440


def test_a_newer_run_folder_is_refused():
    manifest = bench(out="out").out / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(BadInput, match="version 99, which is newer"):
        bench(out="out")


def test_a_mistyped_command_does_not_leave_a_folder_unfinished():
    def script(request, n):
        unknown = request.body["model"] != "judge"
        return web.json_response({"error": "No such model"}, status=404) if unknown else None

    with Provider(script=script) as provider:
        assert bench(provider, models="custom/jugde", out="run").pending == 2
        assert bench(provider, out="run").complete
    assert not listen_async.compare("run", "run").regressed


def test_a_reworded_prompt_is_refused_with_a_way_to_go_on():
    bench(algorithms=["tournament", "utility"], out="run")
    stored = json.loads(Path("run/run.json").read_text())
    (fact,) = (fact for fact in stored["meaning"] if fact.startswith("prompt of utility"))
    stored["meaning"][fact] = "as it was"
    Path("run/run.json").write_text(json.dumps(stored))
    with pytest.raises(BadInput, match=r"prompt of utility.*Leave that algorithm out"):
        bench(algorithms=["tournament", "utility"], replicates=3, out="run")
    assert bench(replicates=3, out="run").complete
