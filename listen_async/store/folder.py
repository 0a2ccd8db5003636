"""Changes to a run folder. Only the one command that holds its lock may make them."""

import math
import shutil
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from filelock import FileLock, Timeout
from msgspec import Struct, field
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.files import replacing, writing
from listen_async.scenario import snapshot
from listen_async.scenario.scenario import Scenario
from listen_async.store import manifest as manifests
from listen_async.store.latency import is_latency_folder
from listen_async.store.manifest import Manifest
from listen_async.store.run import DamagedShard, Run, is_outdated
from listen_async.store.schema import SCHEMAS
from listen_async.store.writer import DRAFTS, KINDS, rewrite
from listen_async.tables.arrays import from_list

Replicates = dict[str, NDArray[np.int32]]  # their numbers, by cell
_PriceChanges = Mapping[str, tuple[list[float] | None, list[float]]]  # by model: old and new

_TEXTS = {kind: [f.name for f in SCHEMAS[kind] if f.type == pa.string()] for kind in KINDS}


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the folder's lock. The system releases it if we die, so it is never left stale."""
    lock = FileLock(path / ".lock")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise BadInput(
            f"Another command is writing to {path}. Wait, or give another --out."
        ) from None
    except OSError as error:
        raise BadInput(f"Cannot use {path} as a run folder: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


class Contents(Struct):
    """What a folder holds. Reading this changes nothing."""

    run: Run
    written: list[int]  # when its files were last changed
    manifest: Manifest = field(default_factory=Manifest)
    # A replicate that the model failed is done: trying it again would improve the model's score.
    done: Replicates = field(default_factory=dict)
    failed: Replicates = field(default_factory=dict)  # those of them that the model failed
    to_retry: dict[str, set[tuple[str, int]]] = field(default_factory=dict)  # by shard
    discarded: set[str] = field(default_factory=set)  # cells whose rows are all to be made again
    damaged: list[Path] = field(default_factory=list)

    def discard(self, cells: Iterable[str]) -> None:
        for cell in self.manifest.cells.keys() & cells:
            self.discarded.add(cell)
            for by_cell in self.done, self.failed, self.manifest.replicates:
                by_cell.pop(cell, None)

    @property
    def spending(self) -> "Spending":
        """Of the commands before this one."""
        file = self.run.path / "spent.json"
        try:
            stored = orjson.loads(file.read_bytes()) if file.exists() else {"charged_usd": 0}
            return Spending(float(stored["charged_usd"]), float(stored.get("unconfirmed_usd", 0)))
        except (LookupError, TypeError, ValueError):
            raise BadInput(f"{file} is damaged. Delete it to count spending afresh.") from None


@dataclass(frozen=True)
class Spending:
    charged_usd: float  # what counts against a budget
    unconfirmed_usd: float  # the part of it that no reply has confirmed


def read(path: Path) -> Contents:
    found = Contents(Run(path), _last_written(path))
    if not (path / "run.json").exists():
        if is_latency_folder(path):
            raise BadInput(f"{path} holds a run of `latency`. Give another --out.")
        if any(next((path / kind).glob("*.parquet"), None) for kind in KINDS):
            raise BadInput(f"{path} holds Parquet files but no run.json. Give another --out.")
        return found
    found.manifest = deepcopy(found.run.manifest)
    done, failed = defaultdict(list), defaultdict(list)
    for shard in found.run.shards("results"):
        try:
            for kind in KINDS:
                batches = found.run.read(path / kind / shard.name, coded=_TEXTS[kind])
                deque(batches, maxlen=0)  # reading every page verifies its checksum
        except DamagedShard as error:
            found.damaged.append(error.shard)
            continue
        for batch in found.run.read(shard, ["cell", "replicate", "failure"]):
            columns = (column.to_pylist() for column in batch.columns)
            for cell, number, failure in zip(*columns, strict=True):
                if failure == "provider":
                    found.to_retry.setdefault(shard.name, set()).add((cell, number))
                    continue
                done[cell].append(number)
                if failure:
                    failed[cell].append(number)
    found.done = {cell: np.array(numbers, np.int32) for cell, numbers in done.items()}
    found.failed = {cell: np.array(numbers, np.int32) for cell, numbers in failed.items()}
    return found


def is_current(found: Contents) -> bool:
    """False if another command has written to the folder since it was read."""
    return found.written == _last_written(found.run.path)


def _last_written(path: Path) -> list[int]:
    files = [path / "run.json", *sorted((path / "results").glob("*.parquet"))]
    return [file.stat().st_mtime_ns for file in files if file.exists()]


def prepare(
    found: Contents,
    manifest: Manifest,
    scenarios: Iterable[Scenario],
    todo: Replicates,
    warn: Callable[[str], None],
) -> None:
    """Make a locked folder ready for the replicates `todo`. Each step can be cut off and redone."""
    path = found.run.path
    with writing(path):
        shutil.rmtree(path / DRAFTS, ignore_errors=True)
        for folder in (*KINDS, "scenarios"):
            (path / folder).mkdir(exist_ok=True)
        for shard in found.damaged:
            _set_aside(path, shard.name)
            warn(
                f"{shard} was damaged. It is now in {path / 'damaged'}; its replicates are redone."
            )
        for kind in KINDS:
            for shard in (path / kind).glob("part-*.parquet"):
                if not (path / "results" / shard.name).exists():
                    shard.unlink()
        # The rows change first, so that the manifest never claims what they do not hold.
        for shard in found.run.shards("results"):
            _update_shard(found, shard.name, todo, _new_prices(found.manifest, manifest))
        for scenario in scenarios:
            snapshot.save(path / "scenarios", scenario)
        manifests.save(path, manifest)


def record_spending(path: Path, spending: Spending) -> None:
    with replacing(path / "spent.json") as file:
        file.write(orjson.dumps(spending))


def _set_aside(path: Path, name: str) -> None:
    (path / "damaged").mkdir(exist_ok=True)
    for kind in reversed(KINDS):
        if (path / kind / name).exists():
            (path / kind / name).replace(path / "damaged" / f"{kind}-{name}")


def _new_prices(old: Manifest, new: Manifest) -> _PriceChanges:
    """The old and the new --price of each model whose stored rows were priced with another."""
    models = old.settings.keys() & {cell["model"] for cell in old.cells.values()}
    prices = {model: list(new.settings[model]["price"] or ()) for model in models}
    changes = {m: (old.settings[m]["price"], price) for m, price in prices.items()}
    return {
        m: (before, after) for m, (before, after) in changes.items() if after and after != before
    }


def _update_shard(found: Contents, name: str, todo: Replicates, prices: _PriceChanges) -> None:
    """Drop the rows that will be made again, and bring the rest to today's columns and prices."""
    failed = found.to_retry.get(name, set())
    wanted = {cell: set(todo[cell].tolist()) for cell in {c for c, _ in failed} & todo.keys()}
    retried = {(cell, number) for cell, number in failed if number in wanted.get(cell, ())}

    def updated(batch: pa.RecordBatch) -> pa.RecordBatch:
        owners = zip(batch["cell"].to_pylist(), batch["replicate"].to_pylist(), strict=True)
        kept = [owner not in retried and owner[0] not in found.discarded for owner in owners]
        return _repriced(batch.filter(from_list(kept, pa.bool_())), prices)

    # When finished rows are deleted, `results/` is rewritten first. A crash then cannot leave a
    # finished replicate without its calls.
    for kind in reversed(KINDS) if found.discarded else KINDS:
        shard = found.run.path / kind / name
        if retried or found.discarded or prices or is_outdated(shard):
            rewrite(found.run.path, shard, map(updated, found.run.read(shard)))


def _repriced(batch: pa.RecordBatch, prices: _PriceChanges) -> pa.RecordBatch:
    if not prices or "cost_usd" not in batch.schema.names:
        return batch
    rows = batch.select(["model", "input_tokens", "output_tokens", "cost_usd"]).to_pylist()
    for row in rows:
        if (change := prices.get(row["model"])) and (read := row["input_tokens"]):
            written, cost = row["output_tokens"] or 0, row["cost_usd"]
            before, after = ((read * p[0] + written * p[1]) / 1e6 if p else 0 for p in change)
            # A cost that did not come from a price is the provider's own figure, and stays.
            unlisted = row["model"].startswith(("openrouter/", "custom/"))
            if cost is None or (math.isclose(cost, before) if change[0] else not unlisted):
                row["cost_usd"] = after
    costs = from_list([row["cost_usd"] for row in rows], pa.float64())
    return batch.set_column(batch.schema.get_field_index("cost_usd"), "cost_usd", costs)
