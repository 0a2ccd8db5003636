"""Run folders with rows of a test's own choosing."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from listen_async.axes import NAMES, cell_id
from listen_async.scenario import snapshot
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Ranking
from listen_async.store import manifest
from listen_async.store.run import Run
from listen_async.store.schema import SCHEMAS

# A table of 100 rows, of which rows 0, 1 and 2 are ranked, in that order.
SOFT, STRICT = (
    replace(scenario, ranking=Ranking(((0,), (1,), (2,)), 100), tags=())
    for scenario in load_scenarios("flats")
)
BEST, MISS, CHANCE = 0.01, 0.52, 0.505
WRONG = 9  # an unranked row


def replicate(number, item=0, *, steps=None, weights=(), calls=({},), failure=None, **fields):
    """One replicate's rows. `steps` has the pick at each step, and `calls` each call's fields."""
    axes = dict.fromkeys(NAMES) | {"scenario": SOFT.name, "algorithm": "utility", "model": "m"}
    axes |= {name: fields.pop(name) for name in NAMES if name in fields}
    axes |= {"cell": cell_id(axes), "replicate": number}
    steps = [{"item": pick} for pick in steps or [item]]
    for step, given in zip(steps, weights, strict=False):
        step["weights"] = given
    result = {"status": "failed" if failure else "ok", "failure": failure}
    result |= {"item": None if failure else steps[-1]["item"], "cost_usd": 0.0, "seconds": 0.0}
    result |= {"calls": len(calls), "cached_calls": sum("cached" in call for call in calls)}
    return {
        "results": [axes | result | fields],
        "steps": [axes | {"step": step} | row for step, row in enumerate(steps, 1)],
        "calls": [axes | {"cached": False} | row for row in calls],
    }


def cell(items, **fields):
    """A replicate for each item. In place of an item, "model" or "provider" is whose failure."""
    return [
        replicate(number, failure=item, **fields)
        if isinstance(item, str)
        else replicate(number, item, **fields)
        for number, item in enumerate(items)
    ]


def preferences(*cells, first=0, **fields):
    """One setting on several preferences, with a list of items for each."""
    return [
        row
        for number, items in enumerate(cells, first)
        for row in cell(items, scenario=f"t:{number}", **fields)
    ]


def folder(path, *shards, scenarios=(), meaning=None, asked=None):
    """A run folder with a shard for each list of replicates. A scenario is `SOFT` under another
    name, unless it is among `scenarios`."""
    for kind, schema in SCHEMAS.items():
        (path / kind).mkdir(parents=True, exist_ok=True)
        for number, shard in enumerate(shards):
            rows = [row for one in shard for row in one[kind]]
            pq.write_table(pa.Table.from_pylist(rows, schema), path / kind / f"{number}.parquet")
    given = {scenario.name: scenario for scenario in scenarios}
    for name in {row["scenario"] for shard in shards for one in shard for row in one["results"]}:
        snapshot.save(path / "scenarios", given.get(name) or replace(SOFT, name=name))
    axes = dict.fromkeys(NAMES) | {"model": "m", "rests_on": []}
    cells = {name: axes | {"cell": name} for name in asked or {}}
    facts = manifest.Manifest(meaning=meaning or {"seed": 0}, replicates=asked or {}, cells=cells)
    manifest.save(path, facts)
    return Run(path)
