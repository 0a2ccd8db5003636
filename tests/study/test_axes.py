import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import listen_async
from listen_async import BadInput, Model
from listen_async.axes import AXES, Sampling
from listen_async.options import options_of
from tests.running import bench, flags, rows, run, run_json


@pytest.mark.parametrize("name", options_of(Sampling))
def test_a_sampling_axis_reaches_the_request_the_rows_and_the_report(provider, name):
    assert AXES[name].default is None
    values = {float: [0.5, 0.9], int: [500, 600], str: ["low", "high"]}[AXES[name].scalar]
    flag = f"--{name.replace('_', '-')}"
    done = run_json(*flags(provider, replicates=1), *(w for v in values for w in (flag, v)))
    assert done["calls"] == 6
    assert {request.body[name] for request in provider.requests} == set(values)
    assert {row[name] for row in rows(done["out"], "calls")} == set(values)
    page = listen_async.report(done["out"]).path.read_text()
    assert all(f"={value}" in page for value in values)


def test_a_models_own_setting_takes_the_place_of_the_axis(provider):
    done = bench(provider, models=["custom/a", Model("custom/b", top_p=0.1)], top_p=[0.5, 0.9])
    found = [(cell["model"], cell["top_p"]) for cell in done.cells]
    assert found == [("custom/a", 0.5), ("custom/a", 0.9), ("custom/b", 0.1)]


def test_the_word_default_undoes_a_files_value(provider):
    Path("s.toml").write_text("temperature = 0.2")
    run(*flags(provider, replicates=1), "s.toml", "--temperature", "default")
    assert not any("temperature" in request.body for request in provider.requests)


def test_a_run_from_before_an_axis_existed_has_its_default():
    bench(out="run")
    manifest = json.loads(Path("run/run.json").read_text())
    for cell in manifest["cells"].values():
        del cell["layout"]
    Path("run/run.json").write_text(json.dumps(manifest))
    for shard in Path("run").glob("*/*.parquet"):
        pq.write_table(pq.read_table(shard).drop_columns("layout"), shard)
    assert listen_async.report("run").cells[0]["layout"] == AXES["layout"].default
    assert bench(out="run", replicates=3).calls == 3
    assert [row["layout"] for row in rows("run")] == ["table"] * 3


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ({"replicates": 1.5}, "--replicates must be a whole number, at least 1"),
        ({"top_p": [0.5, 2]}, "--top-p must be a number, above 0 and at most 1, not 2"),
        ({"layout": "grid"}, "--layout must be one of records, table"),
        ({"temperature": float("nan")}, "--temperature must be a number"),
        ({"replicate": 3}, "no option 'replicate'. Did you mean 'replicates'"),
        ({"models": 3}, "A model is a name"),
        ({"iterations": []}, "The list for iterations is empty"),
    ],
)
def test_a_bad_option_is_named_in_plain_words(option, said):
    with pytest.raises(BadInput, match=said):
        bench(**option)
