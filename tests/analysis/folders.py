"""Run folders with rows of a test's own choosing."""

import hashlib

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from listen_async.store.run import Run
from listen_async.store.schema import AXES, SCHEMAS


def replicate(number, *, steps=(), calls=(), **fields):
    """One replicate's rows. `steps` and `calls` hold the fields of each."""
    axes = dict.fromkeys(AXES.names) | {"scenario": "s:p", "algorithm": "utility", "model": "m"}
    axes |= {name: fields.pop(name) for name in AXES.names if name in fields}
    axes |= {"cell": hashlib.sha256(orjson.dumps(axes)).hexdigest()[:16], "replicate": number}
    result = {"status": "ok", "calls": len(calls), "cost_usd": 0.0, "seconds": 0.0} | fields
    return {
        "results": [axes | result],
        "steps": [axes | {"step": step} | row for step, row in enumerate(steps, 1)],
        "calls": [axes | row for row in calls],
    }


def folder(path, *shards, meaning=None, asked=None):
    """A run folder with a shard for each list of replicates."""
    for kind, schema in SCHEMAS.items():
        (path / kind).mkdir(parents=True, exist_ok=True)
        for number, shard in enumerate(shards):
            rows = [row for one in shard for row in one[kind]]
            pq.write_table(pa.Table.from_pylist(rows, schema), path / kind / f"{number}.parquet")
    manifest = {"format": 2, "meaning": meaning or {"seed": 0}, "replicates": asked or {}}
    manifest["cells"] = {
        cell: {
            "model": "m",
            "algorithm": "utility",
            "scenario": "s",
            "cell": cell,
            "rests_on": [],
            "own_algorithm": False,
        }
        for cell in asked or {}
    }
    (path / "run.json").write_bytes(orjson.dumps(manifest))
    return Run(path)
