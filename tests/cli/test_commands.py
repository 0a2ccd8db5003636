import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from listen_async import __version__
from listen_async.algorithms.catalogue import ALGORITHMS
from listen_async.llm.providers import PROVIDERS
from listen_async.scenario.load import BUILTIN
from tests.judge import FLATS, flats, writing
from tests.running import COMMAND, flags, run, run_json


def selecting(provider, table):
    provider.script = writing()
    return "select", table, "Large, at most 1,400.", "--model=custom/j", "--base-url", provider.url


def on_a_terminal(words, columns, **variables):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    kept = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR", "FORCE_COLOR")}
    env, seen = kept | {"TERM": "xterm-256color"} | variables, b""
    with subprocess.Popen([*COMMAND, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal with an error
            while chunk := os.read(ours, 65536):
                seen += chunk
    os.close(ours)
    return seen.decode()


def test_bench_is_simulated_whatever_keys_are_set_and_says_so(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    said = run("bench", "--replicates=2", "--out=out").stdout
    assert "Simulated" in said and len(re.findall(r"^#\d ", said, re.MULTILINE)) == 5
    cell = run_json("report", "out")["cells"][0]
    assert cell.keys() >= {"scenario", "algorithm", "model", "n", "nar", "nar_2se", "aus"}
    assert Path("out/report.html").exists()
    assert "--cell" in run("show", "out", status=2).stderr
    shown = run("show", "out", "--scenario=flats:soft", "--algorithm=rubric").stdout
    assert "Write the rubric" in shown and "Result: item" in shown


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bench --scenario flat", "Did you mean 'flats'"),
        ("bench --scenario none.toml", "Cannot read none.toml"),
        ("bench --batch-size 1", "--batch-size must be a whole number, at least 2"),
        ("bench --algorithm tournament --iterations 2", "at least 3 iterations"),
        ("bench --shard 0/3", "from 1 to N"),
        ("bench --price 3", "--price must be 2 values"),
        ("bench --model custom/x --replay none.jsonl", "Cannot read none.jsonl"),
        ("select none.csv cheap --model custom/x", "Cannot read none.csv"),
        ("select flats.csv cheap", "ollama pull"),
        ("select flats.csv cheap --model custom/x --save flats.csv", "a file of its own"),
        ("select - cheap --model custom/x --save flats.csv", "not a shortlist"),
        ("select - cheap --model custom/x --save-rubric flats.csv", "not a rubric"),
        ("select - cheap --model custom/x --save flats.csv/x.csv", "Cannot write"),
        ("bench --model custom/x --export-requests flats.csv", "not a file of requests"),
        ("report nowhere", "not a run folder"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(words, message):
    flats()
    done = run(*words.split(), status=2)
    assert message in done.stderr and not done.stdout
    assert [file.name for file in Path().iterdir()] == ["flats.csv"]


def test_select_from_standard_input_as_json(provider):
    found = run_json(*selecting(provider, "-"), "--top=2", "--save=s.csv", input=FLATS)
    assert (found["item"], found["row"]["name"], found["calls"]) == (3, "Dune", 2)
    assert len(found["shortlist"]) == 2 == len(Path("s.csv").read_text().splitlines()) - 1
    for _ in range(2):
        run(*selecting(provider, flats()), "--save=s.csv", "--save-rubric=r.json")
    assert len(Path("s.csv").read_text().splitlines()) == 5


def test_report_names_the_model_that_a_run_waits_for(provider):
    provider.key = "another"
    run(*flags(provider, replicates=3, out="out"), "--model=simulated", status=1)
    assert "3 of 6 replicates are still to do, on custom/judge" in run("report", "out").stdout


def test_select_says_where_the_rows_go_and_no_cell_drives_the_terminal(provider):
    done = run(*selecting(provider, flats(FLATS.replace("Dune", "\x1b[2J[bold]Dune\x07"))))
    assert f"Rows of your table go to custom/j at {provider.url}" in done.stderr
    assert "[bold]Dune\ufffd (row 8)" in done.stdout.splitlines()[0]
    assert not set("\x1b\x07") & set(done.stdout + done.stderr)


def test_inspect_a_table_and_start_a_scenario_from_it():
    found = run_json("inspect", flats(), "--kind=note=text", "--write-scenario=s.toml")
    assert found["rows"] == 4 and [c["kind"] for c in found["columns"]][1:] == [
        *("number", "number", "text")
    ]
    assert "980 to 1,600" in run("inspect", "s.toml").stdout


@pytest.mark.parametrize("columns", [50, 160])
def test_a_terminal_gets_progress_and_lines_that_fit(provider, columns):
    provider.latency = 0.3
    for words in flags(provider, replicates=2, out="o"), selecting(provider, flats()):
        seen = on_a_terminal(words, columns, NO_COLOR="1")
        lines = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", seen).splitlines()
        assert "calls/s" in seen and not re.search(r"\x1b\[[0-9;]*(3[0-8]|9[0-7])[;m]", seen)
        assert max(map(len, lines)) <= columns
    assert all(name in seen for name in ("Dune", "Alder", "Birch", "Cedar"))


def test_version_and_completion():
    assert __version__ in run("--version").stdout
    assert "_LISTEN_ASYNC_COMPLETE" in run("completion", "zsh").stdout
    asking = {"COMP_WORDS": "listen-async bench --algorithm tou", "COMP_CWORD": "3"}
    env = os.environ | asking | {"_LISTEN_ASYNC_COMPLETE": "bash_complete"}
    assert run(env=env).stdout == "plain,tournament\n"


def test_the_names_in_the_help_are_those_that_exist():
    text = " ".join(run("bench", "--help").stdout.split())
    for names in ALGORITHMS, PROVIDERS, BUILTIN:
        assert ", ".join(names) in text


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
@pytest.mark.parametrize("extra", [[], ["--json"]])
def test_output_to_a_full_disk_ends_in_one_line(extra):
    with Path("/dev/full").open("w") as full:
        words = [*COMMAND, "inspect", "flats", *extra]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"
