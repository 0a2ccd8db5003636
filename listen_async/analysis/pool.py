"""Several run folders read as one, in which each (cell, replicate) counts once.

Columns reach numpy without `to_numpy`, which imports pandas where that is installed. That takes
longer than summarising a small run.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from listen_async.errors import BadInput
from listen_async.store.run import Run
from listen_async.store.schema import AXES, FIELDS

Cell = dict[str, Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

ALGORITHMS = ("rubric", "utility", "tournament", "full-batch", "zscore", "random")
_MEASURES = [
    "replicate",
    *(name for name, kind in FIELDS["results"].items() if kind != pa.string()),
]
_REPEATED = {*(axis.name for axis in AXES if axis.type == pa.string()), "status", "error"}


def numbers(column: pa.Array) -> Floats:
    """A column of numbers with NaN for null, or of booleans, where null has no set value."""
    if column.type == pa.bool_():
        bits = np.unpackbits(np.frombuffer(column.buffers()[1], np.uint8), bitorder="little")
        return bits[column.offset :][: len(column)].astype(float)
    tensor = pa.RecordBatch.from_arrays([column], [""]).to_tensor(null_to_nan=True)
    return np.asarray(tensor.to_numpy()[:, 0], float)


def coded(column: pa.DictionaryArray, codes: dict[str, int]) -> Ints:
    """Each row's code, or -1 for null. New values are added to `codes`."""
    known = [codes.setdefault(value, len(codes)) for value in column.dictionary.to_pylist()]
    places = numbers(column.indices) if column.null_count else np.from_dlpack(column.indices)
    return np.array([*known, -1], np.int64)[np.nan_to_num(places, nan=-1).astype(np.intp)]


def groups(codes: Ints) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each code that occurs, with the places where it does."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    counts = np.bincount(codes)
    ends = np.cumsum(counts)
    for code in np.flatnonzero(counts):
        yield int(code), order[ends[code] - counts[code] : ends[code]]


def position(cell: Cell) -> tuple[Any, ...]:
    """Cells sort by their axes: known algorithms in a set order, and the ablation second."""
    algorithm = cell["algorithm"]
    place = ALGORITHMS.index(algorithm) if algorithm in ALGORITHMS else -1
    axes = cell | {"algorithm": (place, algorithm), "utterance": cell["utterance"] is False}
    return tuple((axes[name] is not None, axes[name]) for name in AXES.names)


@dataclass
class Rows:
    """A batch of steps or calls, less the rows whose result is in another shard or in none."""

    batch: pa.RecordBatch
    kept: NDArray[np.bool_]
    cell: Ints  # places in `Pool.cells`
    result: NDArray[np.intp]  # places in `Pool.results`

    def __getitem__(self, name: str) -> Floats:
        return numbers(self.batch[name])[self.kept]


class Pool:
    """The shards that were there when it was made. An ok replicate wins over a failed one."""

    def __init__(self, runs: Sequence[Run]) -> None:
        _check_meaning(runs)
        self.runs = runs
        self.shards = [shard for run in runs for shard in run.shards("results")]
        self.errors: dict[str, int] = {}
        axes: dict[str, Cell] = {}
        codes: dict[str, int] = {}
        columns: dict[tuple[str, Any], bytearray] = {}  # which grow in place, unlike arrays
        for number, shard in enumerate(self.shards):
            for batch in Run(shard.parents[1]).read(
                shard, [*AXES.names, "status", "error", *_MEASURES], _REPEATED
            ):
                cell = coded(batch["cell"], codes)
                for first in np.unique(cell, return_index=True)[1].tolist():
                    if (name := batch["cell"][first].as_py()) not in axes:
                        axes[name] = batch.select(AXES.names).slice(first, 1).to_pylist()[0]
                found = {
                    "cell": cell,
                    "shard": np.full(len(batch), number, np.int32),
                    "ok": coded(batch["status"], {"ok": 0}) == 0,
                    "error": coded(batch["error"], self.errors).astype(np.int32),
                }
                measures = ((name, numbers(batch[name])) for name in _MEASURES)
                for name, values in chain(found.items(), measures):
                    columns.setdefault((name, values.dtype), bytearray()).extend(values.tobytes())

        self.cells = sorted(axes.values(), key=position)
        self._codes = {cell["cell"]: place for place, cell in enumerate(self.cells)}
        self.results: dict[str, NDArray[Any]] = {}  # in order of cell, then replicate
        if not self.cells:
            return
        rows = {name: np.frombuffer(columns.pop((name, kind)), kind) for name, kind in [*columns]}
        rows["cell"] = np.array([self._codes.get(name, -1) for name in codes])[rows["cell"]]
        keys = _keys(rows["cell"], rows["replicate"])
        order = np.lexsort((~rows["ok"], keys))
        first = np.diff(keys[order], prepend=-1) != 0
        self._keys = keys[order[first]]
        self.results = {name: rows.pop(name)[order[first]] for name in list(rows)}

    @cached_property
    def spans(self) -> list[slice]:
        """Where each cell's replicates are in `results`."""
        edges = np.searchsorted(self.results.get("cell", []), np.arange(len(self.cells) + 1))
        return [slice(start, stop) for start, stop in pairwise(edges.tolist())]

    def replicates(self, cell: int) -> dict[str, NDArray[Any]]:
        return {name: values[self.spans[cell]] for name, values in self.results.items()}

    def progress(self) -> list[dict[str, Any]]:
        """For each folder, the replicates asked for, how many have yet to end, and whose."""
        found = []
        for run in self.runs:
            asked = run.manifest.replicates
            ended = Counter(run.table("results", ["cell"])["cell"].to_pylist())
            short = {cell: n - ended[cell] for cell, n in asked.items() if n > ended[cell]}
            models = dict.fromkeys(run.manifest.cells[cell]["model"] for cell in short)
            counts = {"asked": sum(asked.values()), "missing": sum(short.values())}
            found.append({"name": run.path.resolve().name, **counts, "models": list(models)})
        return found

    def rows(self, kind: str, columns: Sequence[str]) -> Iterator[Rows]:
        for number, shard in enumerate(self.shards if self.cells else ()):
            file = shard.parent.parent / kind / shard.name
            for batch in Run(shard.parents[1]).read(
                file, ["cell", "replicate", *columns], ["cell"]
            ):
                keys = _keys(coded(batch["cell"], dict(self._codes)), numbers(batch["replicate"]))
                place = np.searchsorted(self._keys[:-1], keys)
                kept = (self._keys[place] == keys) & (self.results["shard"][place] == number)
                yield Rows(batch, kept, keys[kept] >> 32, place[kept])


def _keys(cell: Ints, replicate: Floats) -> Ints:
    return np.asarray(cell << 32 | replicate.astype(np.int64))


def _check_meaning(runs: Sequence[Run]) -> None:
    seen: dict[str, tuple[Run, Any]] = {}
    for run in runs:
        for key, value in run.manifest.meaning.items():
            other, known = seen.setdefault(key, (run, value))
            # Shards on several nodes may each have asked a server of their own.
            if known != value and not key.endswith(": endpoint"):
                raise BadInput(
                    f"{other.path} and {run.path} cannot be pooled: they differ in {key!r} "
                    f"({known!r:.80} and {value!r:.80}). Report on each alone."
                )
